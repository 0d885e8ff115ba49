"""Writes episodes as a CSV log."""

import csv
import gzip
import io
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from estimation.episodes import ABSENT, Episodes, logged_agents
from estimation.logs.cells import BUDGET_PREFIX, TEAM_REWARD, guarded
from instances.arrays import Floats, Ints
from instances.files import FilePath, replacing
from instances.models.checks import Names
from instances.models.knapsack import KnapsackModel

_ROWS_AT_ONCE = 100_000


def write_log(episodes: Episodes, path: FilePath) -> None:
    """One row for each episode, step and agent, with episodes and steps counted from 1. A .gz name packs it."""
    with replacing(path) as draft, draft.open("wb") as file:
        packed = str(path).lower().endswith(".gz")
        with gzip.GzipFile("", "wb", 4, file, mtime=0) if packed else file as stream:
            for text in _pieces(episodes):
                stream.write(text.encode())


def _pieces(episodes: Episodes) -> Iterator[str]:
    """Each distinct cell is formatted once and rows are joined from those, ten times faster than row by row."""
    like, team = episodes.like, logged_agents(episodes.like)
    budgets = [BUDGET_PREFIX + budget.name for budget in like.budgets] if isinstance(like, KnapsackModel) else []
    extra = budgets if like.observes_first else [TEAM_REWARD]
    yield "episode" + "".join(_cells(["step", "agent", "observation", "action", "reward", *extra])) + "\n"
    _, horizon, agents = episodes.actions.shape
    step_cells, agent_cells = _cells(map(str, range(1, horizon + 1))), _cells(agent.name for agent in team)
    observations, actions = _Labels([a.observations for a in team]), _Labels([a.actions for a in team])
    size = max(_ROWS_AT_ONCE // (horizon * agents), 1)
    for first in range(0, len(episodes), size):
        batch = episodes[first : first + size]
        numbers = np.array([str(first + 1 + offset) for offset in range(len(batch))], dtype=object)
        rewards = _number_cells(batch.rewards)
        columns = [
            numbers[:, None, None],
            step_cells[:, None],
            agent_cells,
            observations.cells(batch.observations),
            actions.cells(batch.actions),
            # The team's reward stands in its first agent's row, so that the column adds up.
            *([rewards] if like.observes_first else [",", np.where(np.arange(agents) == 0, rewards, ",")]),
            *(_number_cells(batch.budgets[:, :, [index]]) for index in range(len(budgets))),
            "\n",
        ]
        rows = np.empty((*batch.actions.shape, len(columns)), dtype=object)
        for index, column in enumerate(columns):
            rows[..., index] = column
        yield "".join((rows[batch.actions != ABSENT] if budgets else rows).ravel().tolist())


class _Labels:
    """Every agent's names as cells, in one array."""

    def __init__(self, names: Sequence[Names]) -> None:
        self._cells = _cells(name for own in names for name in own)
        self._first = np.cumsum([0, *map(len, names[:-1])])

    def cells(self, indices: Ints) -> np.ndarray:
        return self._cells[indices + self._first]


def _cells(names: Iterable[str]) -> np.ndarray:
    """Names as CSV cells, each after its comma."""
    return np.array([_cell(guarded(name)) for name in names], dtype=object)


def _cell(text: str) -> str:
    line = io.StringIO()
    # Readers skip spaces after a comma, unless they are quoted.
    csv.writer(line, quoting=csv.QUOTE_ALL if text.startswith(" ") else csv.QUOTE_MINIMAL).writerow([text])
    return "," + line.getvalue().removesuffix("\r\n")


def _number_cells(values: Floats | Ints) -> np.ndarray:
    distinct = np.unique(values)
    cells = np.array(["," + repr(value).removesuffix(".0") for value in distinct.tolist()], dtype=object)
    return cells[np.searchsorted(distinct, values)]
