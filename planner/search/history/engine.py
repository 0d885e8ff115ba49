"""Exact search over whole histories."""

import math

from planner.core.answer import Answer
from planner.core.control import Control
from planner.core.process import Process
from planner.search.history.descent import descend
from planner.search.history.policy import list_edges, listed_graphs
from planner.search.history.start import ROOT, new_store
from planner.search.history.store import FRAMES, PoolFullError, enlarged
from planner.search.memoryless.engine import MemorylessSearch

_SLICE = 2**18


def history_answer(process: Process, control: Control) -> Answer:
    search = HistorySearch(process, control)
    while not search.solved and not control.stopped:
        search.advance()
    return search.answer()


class HistorySearch:
    def __init__(self, process: Process, control: Control) -> None:
        self._process, self._control = process, control
        self.store = new_store(process, control.signals)
        self._drop = 0.01 * process.reward_scale
        self._target, self._work, self._earlier_work = math.inf, 0, 0

    @property
    def upper_bound(self) -> float:
        return float(self.store.nodes["upper"][ROOT])

    @property
    def solved(self) -> bool:
        return self.upper_bound <= self.store.nodes["lower"][ROOT]

    def advance(self) -> None:
        if not self.store.pools["used"][FRAMES]:
            self._next_target()
        try:
            self._work += _SLICE - descend(self.store, ROOT, self._target, _SLICE)
        except PoolFullError:
            self._enlarge(self._control.memory_bytes)
        self._control.report(upper_bound=self.upper_bound)

    def _next_target(self) -> None:
        """Aim lower by a step that about doubles the work done so far."""
        if self._work < max(self._earlier_work, 1000):
            self._drop *= 2
        elif self._work > 4 * self._earlier_work:
            self._drop /= 2
        self._earlier_work, self._work = self._earlier_work + self._work, 0
        self._target = self.upper_bound - max(self._drop, 1e-9 * abs(self.upper_bound), 1e-300)

    def _enlarge(self, max_bytes: int) -> None:
        larger = enlarged(self.store, max_bytes)
        if larger is None:
            self._control.stop("memory_limit")
        else:
            self.store = larger

    def answer(self) -> Answer:
        if not self.solved:
            return Answer(MemorylessSearch(self._process, Control()).answer().graphs, self.upper_bound, "search")
        while True:
            try:
                list_edges(self.store, ROOT)
                break
            except PoolFullError:
                self._enlarge(2 * self._control.memory_bytes + 2**26)
        self._control.report(self.upper_bound)
        return Answer(listed_graphs(self._process, self.store), self.upper_bound, "search")
