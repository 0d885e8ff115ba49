"""The dual of the marginal MIP's relaxation: an upper bound, a good assignment and an exact presolve.

Value moves between linked tables without changing their sum, so the tables' separate maxima
always add up to an upper bound. Sweeps back and forth lower it (sequential reweighted message
passing). An entry further below its table's maximum than the gap between bound and best
assignment is in no better assignment, and is dropped. The bound need not close. The bottleneck
is a few passes over every table in each sweep, with all of them in memory.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from instances.arrays import Ints
from planner.core.control import Control
from planner.core.stopping import require_running
from planner.factored.broadcast import soft_maximum_onto, spread, strides_along
from planner.factored.elimination import plan_elimination
from planner.factored.sums import (
    LocalSum,
    links,
    original_values,
    scope_size,
    sweep_order,
    tables_by_variable,
)

# Relative to the sum of the tables' largest magnitudes: a gap this small is rounding.
_ROUNDING = 1e-11
# The sweeps have stalled when this many rounds leave more than this share of the gap.
_PATIENCE, _STALLED = 6, 0.95
# Shares of the gap, and of the entries, that the last reheating or a shrinking must have got below.
_WORTH_REHEATING, _WORTH_SHRINKING = 0.7, 0.8
# As shares of the gap for each table; the last is used first.
_TEMPERATURES = np.geomspace(0.03, 1.0, 32)
_NEAR_SHARES, _NEAR_WORK = 0.25 ** np.arange(1, 7), 100


@dataclass(frozen=True, eq=False)
class _Message:
    """From one table to `target`, over `size` combinations of the variables they share."""

    target: int
    size: int
    from_strides: Ints
    to_strides: Ints


class Dual:
    """`total` equals the given sum on `domains`, the values that could still be optimal.

    `best` is the best assignment found, in `total`'s numbering. Methods raise `StoppedError` when
    `control` stops; `value`, `upper_bound` and `assignment` then remain valid.
    """

    def __init__(self, total: LocalSum, control: Control | None = None) -> None:
        self._control = control
        self.domains: list[Ints] = [np.arange(size) for size in total.sizes]
        self._adopt(total)
        self._slack = _ROUNDING * sum(float(max(table.max(), -table.min())) for table in self.total.tables)
        self.best: Ints = np.zeros(len(total.sizes), dtype=np.int64)
        self.value, self.upper_bound = self.total.value(self.best), math.inf
        self._gaps: list[float] = []
        self._cooling: list[float] = []
        self._gap_when_heated, self._exhausted = math.inf, False

    @property
    def assignment(self) -> Ints:
        """The best assignment, in the values of the given sum."""
        return original_values(self.domains, self.best)

    @property
    def closed(self) -> bool:
        return self.upper_bound - self.value <= self._slack

    @property
    def finished(self) -> bool:
        """Whether more rounds would be wasted."""
        return self.closed or self._exhausted

    def improve(self) -> bool:
        """One round: sweep both ways, look for a better assignment, and drop values. True if `total` shrank."""
        temperature = self._cooling.pop() if self._cooling else 0.0
        self._sweep(self._order, self._onward, self._back, temperature)
        self._sweep(self._order[::-1], self._back, self._onward, temperature)
        self.upper_bound = min(self.upper_bound, math.fsum(table.max() for table in self.total.tables))
        self._try(self._greedy())
        self._gaps = [] if temperature else [*self._gaps, self.upper_bound - self.value]
        if len(self._gaps) > _PATIENCE and self._gaps[-1] > _STALLED * self._gaps[-1 - _PATIENCE]:
            self._reheat()
        if self._control:
            self._control.report(self.value, self.upper_bound)
        return self._shrink()

    def contenders(self) -> LocalSum:
        """`total` with minus infinity for every entry that no assignment as good as `best` uses."""
        pairs = zip(self.total.tables, self._floors(), strict=True)
        tables = [np.where(table >= floor, table, -np.inf) for table, floor in pairs]
        return LocalSum(self.total.sizes, self.total.scopes, tables)

    def _adopt(self, total: LocalSum) -> None:
        sizes, scopes, tables = total.sizes, total.scopes, []
        for table in total.tables:
            require_running(self._control)
            tables.append(np.array(table, order="C"))
        self.total = LocalSum(sizes, scopes, tables)
        self._order, self._holders = sweep_order(len(sizes), scopes), tables_by_variable(len(sizes), scopes)
        self._lengths = [np.array(table.shape, dtype=np.int64) for table in tables]
        self._onward: list[list[_Message]] = [[] for _ in scopes]
        self._back: list[list[_Message]] = [[] for _ in scopes]
        for later, earlier, shared in links(len(sizes), scopes):
            if earlier is not None:
                here, there = (np.array(strides_along(sizes, shared, scopes[t])) for t in (earlier, later))
                self._onward[earlier].append(_Message(later, scope_size(sizes, shared), here, there))
                self._back[later].append(_Message(earlier, scope_size(sizes, shared), there, here))

    def _sweep(
        self, order: list[int], sent: list[list[_Message]], received: list[list[_Message]], temperature: float
    ) -> None:
        """A table passes on how far each shared combination falls short of its best."""
        for t in order:
            require_running(self._control)
            table, lengths = self.total.tables[t].ravel(), self._lengths[t]
            peaks = [soft_maximum_onto(table, each.size, lengths, each.from_strides, temperature) for each in sent[t]]
            for message, peak in zip(sent[t], peaks, strict=True):
                moved = (peak - peak.max()) / max(len(sent[t]), len(received[t]))
                target = self.total.tables[message.target].ravel()
                spread(table, -moved, lengths, message.from_strides, False)
                spread(target, moved, self._lengths[message.target], message.to_strides, False)

    def _greedy(self) -> Ints:
        """Each table in turn takes its best entry that agrees with the choices so far."""
        chosen: dict[int, int] = {}
        for t in self._order:
            scope = self.total.scopes[t]
            if free := [v for v in scope if v not in chosen]:
                part = self.total.tables[t][tuple(chosen.get(v, slice(None)) for v in scope)]
                chosen.update(zip(free, map(int, np.unravel_index(part.argmax(), part.shape)), strict=True))
        return np.array([chosen.get(v, 0) for v in range(len(self.total.sizes))], dtype=np.int64)

    def _climbed(self, start: Ints) -> Ints:
        """Change one variable at a time while that helps."""
        values, scopes = start.tolist(), self.total.scopes
        waiting = {v for v, tables in enumerate(self._holders) if tables}
        while waiting:
            v = waiting.pop()
            lines = [tuple([slice(None) if u == v else values[u] for u in scopes[t]]) for t in self._holders[v]]
            scores = np.add.reduce(
                [self.total.tables[t][line] for t, line in zip(self._holders[v], lines, strict=True)]
            )
            if scores.max() > scores[values[v]] + self._slack:
                values[v] = int(scores.argmax())
                waiting.update(u for t in self._holders[v] for u in scopes[t])
        return np.array(values, dtype=np.int64)

    def _try(self, start: Ints) -> None:
        found = self._climbed(start)
        if (value := self.total.value(found)) > self.value:
            self.best, self.value = found, value

    def _reheat(self) -> None:
        """Plain sweeps stall short of the relaxation's optimum; smoothed ones, slowly cooled, get past that."""
        self._search_near_maxima()
        gap = self.upper_bound - self.value
        self._exhausted = gap > _WORTH_REHEATING * self._gap_when_heated
        self._cooling = (gap / len(self._order) * _TEMPERATURES).tolist()
        self._gap_when_heated = gap

    def _search_near_maxima(self) -> None:
        """Solve exactly over the values that come nearest each table's maximum, as many as is quick."""
        for share in _NEAR_SHARES:
            kept = self._values_within(share)
            near = self.total.restricted(kept)
            plan = plan_elimination(near.sizes, near.scopes)
            if plan and plan.work <= _NEAR_WORK * self.total.entries and plan.largest <= self.total.entries:
                self._try(original_values(kept, plan.maximise(near.tables, self._control)[1]))
                return

    def _floors(self, share: float = 1.0) -> list[float]:
        peaks = [float(table.max()) for table in self.total.tables]
        gap = max(math.fsum(peaks) - self.value, 0.0) + self._slack
        return [peak - share * gap for peak in peaks]

    def _values_within(self, share: float) -> list[Ints]:
        """Those of `best`, and those that no table puts more than this share of the gap below its maximum."""
        alive = [np.ones(size, dtype=bool) for size in self.total.sizes]
        for scope, table, floor in zip(self.total.scopes, self.total.tables, self._floors(share), strict=True):
            rest: Any = table >= floor
            for v in scope:
                rest = rest.reshape(len(alive[v]), -1)
                alive[v] &= rest.any(axis=1)
                rest = rest.any(axis=0)
        for values, chosen in zip(alive, self.best, strict=True):
            values[chosen] = True
        return [np.flatnonzero(values) for values in alive]

    def _shrink(self) -> bool:
        kept = self._values_within(1.0)
        smaller = self.total.restricted(kept)
        if smaller.entries > _WORTH_SHRINKING * self.total.entries:
            return False
        self._adopt(smaller)
        self.best = np.array([np.searchsorted(own, v) for own, v in zip(kept, self.best, strict=True)], dtype=np.int64)
        self.domains = [domain[own] for domain, own in zip(self.domains, kept, strict=True)]
        return True
