"""One step of a program's layout: the moves that can occur, what they earn and where they come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Bools, Floats, Ints
from planner.core.process import Process
from planner.formulations.cases import Cases, entry_rows, played_weights
from planner.formulations.dominance import drop_dominated, prospects
from planner.programs.program import require_program_size


@dataclass(frozen=True, eq=False)
class Stage:
    """Moves are sorted by case. `arrival[previous move, source]` leads here; `reward` is discounted.

    `standing[m][seen, a]` is the action that stands in for `a`: itself, unless it was dropped.
    """

    arrival: csr_array
    cases: Cases
    standing: list[Ints]
    case: Ints
    action: Ints
    reward: Floats

    @property
    def source_count(self) -> int:
        return self.arrival.shape[1]

    @cached_property
    def move_source(self) -> Ints:
        return self.cases.source[self.case]

    def own_actions(self) -> Sequence[Ints]:
        return np.unravel_index(self.action, [table.shape[1] for table in self.standing])


def surviving(standing: Ints) -> Bools:
    return standing == np.arange(standing.shape[1])


class Layout:
    """Stages, added step by step. `weights[last move, row]` is over the rows of the next step's transition."""

    def __init__(self, process: Process, presolve: bool) -> None:
        self.stages: list[Stage] = []
        self.weights = csr_array(np.ones((1, 1)))
        self._process, self._entries = process, 0
        self._prospects = prospects(process) if presolve else None

    def add(self, arrival: csr_array, cases: Cases, seen_counts: Sequence[int]) -> Stage:
        h, counts = len(self.stages), self._process.action_counts
        reward = self._process.steps[h].reward
        self._entries += arrival.nnz + len(cases) * (reward.shape[1] * len(counts) + sum(counts))
        require_program_size(self._entries)
        standing: list[Ints] = [
            np.tile(np.arange(actions), (seen, 1)) for actions, seen in zip(counts, seen_counts, strict=True)
        ]
        if self._prospects:
            drop_dominated(self._prospects[h], cases.weights.indices, cases.seen[entry_rows(cases.weights)], standing)
        allowed = np.ones((len(cases), 1), dtype=bool)
        for m, table in enumerate(standing):
            allowed = (allowed[:, :, None] & surviving(table)[cases.seen[:, m], None, :]).reshape(len(cases), -1)
        case, action = np.nonzero(allowed)
        earned = self._process.discount**h * (cases.weights @ reward)[case, action]
        self.stages.append(Stage(arrival, cases, standing, case, action, earned))
        if h + 1 < self._process.horizon:
            self.weights = played_weights(cases, case, action, reward.shape[1])
        return self.stages[-1]


def regrets(stages: Sequence[Stage]) -> tuple[float, list[Floats]]:
    """The optimum of a team that sees each case, and what each move loses against it."""
    losses, onward = [], np.zeros(1)
    for stage in reversed(stages):
        worth = stage.reward + onward
        best = np.maximum.reduceat(worth, np.flatnonzero(np.diff(stage.case, prepend=-1)))
        losses.append(best[stage.case] - worth)
        onward = stage.arrival @ np.bincount(stage.cases.source, best, stage.source_count)
    return float(onward[0]), losses[::-1]
