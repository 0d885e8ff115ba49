"""Exact search over policies that see their whole own history.

The team's position before a step is a game over classes of histories. The search fixes one class's
action at a time, and bounds a partial rule by splitting the game into parts that are searched in
the same way. The bottleneck is the number of classes, which can double with every step.
"""

import math
import sys
from functools import cached_property

from planner.core.answer import Answer
from planner.core.control import Control
from planner.core.process import Process
from planner.policies.graph import Graphs
from planner.search.history.fallback import Found, fallback_policy
from planner.search.history.frames import AIM, DIVE, SWEEP
from planner.search.history.policy import listed_graphs
from planner.search.history.start import new_store
from planner.search.history.store import ROOT, PoolFullError, enlarged
from planner.search.history.tasks import LIST, run_task

# Budgets are in ticks of the search's own clock, of which a second has a few million.
_FIRST_BUDGET, _LARGEST_BUDGET = 2e4, 1e6
_DIVE_SHARE, _LOOK_AHEAD = 0.05, 50.0
_FALLBACK_CLOCK = 1e6
# From this horizon on, the first bounds are too loose unless they are swept.
_LONG_HORIZON = 12
_CORNER_BUDGET, _FIRST_SWEEP_BUDGET = 2e3, 4e6
# The rest is left for the tables and the policy.
_STORE_SHARE = 0.85


def history_answer(process: Process, control: Control) -> Answer:
    search = HistorySearch(process, control)
    while not search.solved and not control.stopped:
        search.advance()
    return search.answer()


class HistorySearch:
    """Call `advance` until `solved`; `answer` is valid at any time."""

    def __init__(self, process: Process, control: Control) -> None:
        self._process, self._control = process, control
        self.store = new_store(process, control.signals)
        self._max_bytes = int(_STORE_SHARE * control.memory_bytes)
        self._clock, self._drop = 0.0, self.store.first_drop
        self._next_sweep = 0.0 if process.horizon >= _LONG_HORIZON else math.inf

    @property
    def upper_bound(self) -> float:
        return float(self.store.nodes["upper"][ROOT])

    @property
    def value(self) -> float:
        """Of the best policy that the search itself has found."""
        return float(self.store.nodes["lower"][ROOT])

    @property
    def solved(self) -> bool:
        return self.upper_bound <= self.value

    @cached_property
    def _fallback(self) -> Found:
        return fallback_policy(self._process)

    def advance(self) -> None:
        if self._clock >= self._next_sweep:
            corners = int(self.store.tables.steps["states"].sum())
            each = max(min(_CORNER_BUDGET, _FIRST_SWEEP_BUDGET / corners), self._clock / corners)
            self._run(SWEEP, each, math.inf)
            self._next_sweep = 4 * self._clock + _FIRST_BUDGET
        budget = min(_FIRST_BUDGET + self._clock / 2, _LARGEST_BUDGET)
        self._run(AIM, self._drop, budget)
        self._drop = float(self.store.frames["target"][0])
        if not self.solved:
            self._run(DIVE, _LOOK_AHEAD, _DIVE_SHARE * budget)
        self._control.report(self.value, self.upper_bound)
        if self.value == -math.inf and self._clock > _FALLBACK_CLOCK:
            self._control.report(self._fallback.value)

    def _run(self, task: int, target: float, budget: float) -> None:
        while not self._control.stopped:
            try:
                self._clock = run_task(self.store, task, target, budget)
                return
            except PoolFullError:
                larger = enlarged(self.store, self._max_bytes)
                if larger is None:
                    self._control.stop("memory_limit")
                self.store = larger or self.store

    def answer(self) -> Answer:
        self._control.report(self.value, self.upper_bound)
        if self.solved or self.value > self._fallback.value:
            return Answer(self._graphs(), self.upper_bound, "search")
        self._control.report(self._fallback.value)
        return Answer(self._fallback.graphs, self.upper_bound, "search")

    def _graphs(self) -> Graphs:
        while True:
            try:
                run_task(self.store, LIST, 0.0, 0.0)
                return listed_graphs(self._process, self.store)
            except PoolFullError:
                # The policy is a small part of what is stored, and is due even past the limit.
                larger = enlarged(self.store, sys.maxsize)
                if larger is None:
                    raise MemoryError("the policy is too large to list") from None
                self.store = larger
