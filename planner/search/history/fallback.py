"""A heuristic policy for when the search stops before it has one: the best found with a short window."""

import math
from typing import NamedTuple

from planner.core.control import Control
from planner.core.process import Process
from planner.evaluation.forward import process_value
from planner.policies.graph import Graphs
from planner.reductions.windows import windowed

_LONGEST_WINDOW = 3
_MAX_ENTRIES = 2_000_000
_SLICES = 4
_MEMORY_GB = 0.05


class Found(NamedTuple):
    value: float
    graphs: Graphs


class Fallback:
    def __init__(self, process: Process, control: Control) -> None:
        self._process, self._control = process, control
        self._found, self._window = Found(-math.inf, ()), 0

    def best(self) -> Found:
        if not self._found.graphs:
            self.advance()
        return self._found

    def advance(self) -> None:
        """Try the next window, if it is small enough to be quick."""
        from planner.search.memoryless.engine import MemorylessSearch

        if self._window and not self._affordable():
            return
        reduction, private = windowed(self._process, self._window), Control(memory_limit=_MEMORY_GB)
        search = MemorylessSearch(reduction.process, private)
        for _ in range(_SLICES):
            if self._control.stopped or search.advance():
                break
        graphs = reduction.invert(search.answer().graphs)
        value = process_value(self._process, graphs)
        if value > self._found.value:
            self._found = Found(value, graphs)
            self._control.report(value)
        self._window += 1

    def _affordable(self) -> bool:
        """Each remembered step multiplies the tables by at most the team's observations and actions."""
        steps, actions = self._process.steps, math.prod(self._process.action_counts)
        signals = max(math.prod(step.observation_counts) for step in steps)
        entries = sum(step.kernel.nnz for step in steps) * (signals * actions) ** self._window // actions
        return self._window <= min(_LONGEST_WINDOW, len(steps) - 2) and entries <= _MAX_ENTRIES
