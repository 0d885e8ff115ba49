"""Best-first branch and bound over one agent's (step, observation) choices, in any order of steps.

A search that fixes a whole step at a time drowns in rare observations, whose actions hardly
matter yet multiply. Here the bound settles all variables whose best action is clear at once, and
only the most doubtful one is split: its reference action, or any other. Exact; the bottleneck is
the number of variables whose actions nearly tie, which grows with the horizon.
"""

import heapq
import itertools
import math

import numpy as np

from instances.arrays import Ints
from planner.core.answer import Answer
from planner.core.control import Control
from planner.core.process import Process
from planner.policies.graph import memoryless_graph
from planner.search.lone.bound import assess, empty_work
from planner.search.lone.cases import cases_of, delayed

_RELATIVE_GAP = 1e-8
# One call of `advance` reads about this many entries of the graph; a call to compiled code counts as some.
_ENTRIES_PER_SLICE, _ENTRIES_PER_CALL = 2_000_000, 10_000
# After this many nodes in all, the bound is tightened by a further step of delay, if the graph stays small enough.
_DELAY_AFTER = (400, 2400)
_MAX_DELAYED_ENTRIES = 8_000_000


class LoneSearch:
    """Call `advance` until it returns True; `answer` is valid at any time."""

    def __init__(self, process: Process, control: Control) -> None:
        self._control, self._actions = control, process.action_counts[0]
        self._least_gap = _RELATIVE_GAP * min(process.reward_scale, 1.0)
        self._use(process)
        self._expanded = 0
        self._value, self._played = -math.inf, self._work.played.copy()
        # A node is (minus its parent's bound, a tie-breaker, the entries of `allowed` that it forbids).
        self._open: list[tuple[float, int, Ints]] = []
        self._numbers = itertools.count(0, -1)
        self._expand(math.inf, np.empty(0, dtype=np.int32))

    def _use(self, process: Process) -> None:
        self._process, self._cases = process, cases_of(process)
        self._work = empty_work(self._cases)
        entries = self._cases.moves.size + self._cases.beliefs.size * self._actions
        self._slice = 1 + _ENTRIES_PER_SLICE // (entries + _ENTRIES_PER_CALL)

    @property
    def _enough(self) -> float:
        """A node whose bound is no higher than this is closed."""
        return self._value + max(self._least_gap, _RELATIVE_GAP * abs(self._value))

    @property
    def _bound(self) -> float:
        return max(self._enough, -self._open[0][0]) if self._open else self._enough

    def advance(self) -> bool:
        """Search a little longer; True once the optimum is proved."""
        for _ in range(self._slice):
            if self._bound <= self._enough:
                return True
            negated, _, forbidden = heapq.heappop(self._open)
            self._expand(-negated, forbidden)
            cases, self._expanded = self._cases, self._expanded + 1
            paths = cases.beliefs.size * cases.moves.size / len(cases.rewards)
            if self._expanded in _DELAY_AFTER and paths <= _MAX_DELAYED_ENTRIES:
                self._use(delayed(self._process))
                break
        self._control.report(self._value, self._bound)
        return False

    def answer(self) -> Answer:
        rules = np.split(self._played, self._cases.variable_starts[1:-1])
        return Answer((memoryless_graph(rules, self._actions),), self._bound, "search")

    def _expand(self, inherited: float, forbidden: Ints) -> None:
        work = self._work
        work.allowed.fill(True)
        work.allowed.put(forbidden, False)
        value, bound = assess(self._cases, work)
        if value > self._value:
            self._value, self._played = value, work.played.copy()
        bound = min(bound, inherited)
        if bound > self._enough:
            v = int(work.doubts.argmax())
            played, first = v * self._actions + int(work.played[v]), v * self._actions
            for more in ([played], [entry for entry in range(first, first + self._actions) if entry != played]):
                child = np.concatenate([forbidden, more], dtype=np.int32)
                heapq.heappush(self._open, (-bound, next(self._numbers), child))
