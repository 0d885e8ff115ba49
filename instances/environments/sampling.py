"""Draws from many rows of probabilities at once, by inverting their running sums."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from instances.arrays import Floats, Ints

# Up to this width, counting without branches beats bisection.
_SHORT_ROW = 8
_NO_OFFSET = np.zeros(1, dtype=np.int64)


class Sampler:
    """Rows of any widths: row r holds `columns[starts[r]:starts[r + 1]]` with those `probabilities`."""

    def __init__(self, starts: Ints, columns: Ints, probabilities: Floats) -> None:
        self._starts = starts.astype(np.int64)
        self._columns = columns.astype(np.int32)
        self._sums = _running_sums(self._starts, np.ascontiguousarray(probabilities, dtype=np.float64))

    @classmethod
    def sparse(cls, table: csr_array) -> "Sampler":
        return cls(table.indptr, table.indices, table.data)

    @classmethod
    def dense(cls, tables: Sequence[Floats]) -> "Sampler":
        """The rows (last axes) of all `tables`, one table after another."""
        widths = np.repeat([t.shape[-1] for t in tables], [t.size // t.shape[-1] for t in tables])
        starts = np.concatenate([[0], widths.cumsum()])
        columns = np.arange(starts[-1]) - np.repeat(starts[:-1], widths)
        return cls(starts, columns, np.concatenate(tables, axis=None))

    def draw(self, rows: Ints, rng: np.random.Generator) -> Ints:
        """One column for each entry of `rows[episode]`."""
        return self.draw_each(rows[:, None], _NO_OFFSET, rng)[:, 0]

    def draw_each(self, rows: Ints, offsets: Ints, rng: np.random.Generator) -> Ints:
        """`[episode, agent]`: from row `offsets[agent] + rows[episode, agent]`, or from a single column of `rows`."""
        chances = rng.random((len(rows), len(offsets)))
        return _draw(self._starts, self._columns, self._sums, np.ascontiguousarray(rows, np.int64), offsets, chances)


class TeamRows:
    """Numbers the rows of several agents' stacked tables, each with a leading axis of 1 or more steps."""

    def __init__(self, tables: Sequence[Floats], rows_per_step: Sequence[int]) -> None:
        steps, rows = np.array([len(table) for table in tables]), np.array(rows_per_step)
        self._first = (steps * rows).cumsum() - steps * rows
        self._stride = np.where(steps > 1, rows, 0)
        self._shared = steps.max() == 1

    def at(self, step: int) -> Ints:
        """Each agent's first row at this step."""
        return self._first if self._shared else self._first + step * self._stride


class TeamSampler:
    """Each agent's own `table[step, ..., column]`, drawn from for a whole batch in one call."""

    def __init__(self, tables: Sequence[Floats]) -> None:
        self._rows = TeamRows(tables, [table[0].size // table.shape[-1] for table in tables])
        self._sampler = Sampler.dense(tables)

    def draw(self, step: int, rows: Ints, rng: np.random.Generator) -> Ints:
        """`rows[episode, agent]` count within the agent's own table for the step."""
        return self._sampler.draw_each(rows, self._rows.at(step), rng)


class TeamRewards:
    """Each agent's own `reward[step, o]`."""

    def __init__(self, tables: Sequence[Floats]) -> None:
        self._rows = TeamRows(tables, [table.shape[1] for table in tables])
        self._values = np.concatenate(tables, axis=None)

    def earned(self, step: int, observations: Ints) -> Floats:
        return self._values.take(observations + self._rows.at(step))


@njit(cache=True, nogil=True)
def _running_sums(starts: Ints, probabilities: Floats) -> Floats:
    sums = np.empty(len(probabilities))
    for row in range(len(starts) - 1):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += probabilities[entry]
            sums[entry] = total
        # Exactly 1 from the last possible column on, so that rounding never draws an impossible one.
        for entry in range(starts[row], starts[row + 1]):
            sums[entry] /= total
    return sums


@njit(cache=True, nogil=True)
def _draw(starts: Ints, columns: Ints, sums: Floats, rows: Ints, offsets: Ints, chances: Floats) -> Ints:
    drawn = np.empty(chances.shape, np.int64)
    for episode in range(len(rows)):
        for agent in range(len(offsets)):
            row, chance = offsets[agent] + rows[episode, min(agent, rows.shape[1] - 1)], chances[episode, agent]
            low, high = starts[row], starts[row + 1] - 1
            while high - low > _SHORT_ROW:
                middle = (low + high) >> 1
                if sums[middle] <= chance:
                    low = middle + 1
                else:
                    high = middle
            found = low
            for entry in range(low, high):
                found += sums[entry] <= chance
            drawn[episode, agent] = columns[found]
    return drawn
