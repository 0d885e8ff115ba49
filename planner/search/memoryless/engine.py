"""Drives the memoryless search: incumbents, bounds for the progress line, and the optimal policy."""

import math

import numpy as np

from instances.arrays import Bools, Ints
from planner.core.answer import Answer
from planner.core.control import Control
from planner.core.process import Process
from planner.policies.graph import Graphs, memoryless_graph
from planner.search.informed import tighten_bounds
from planner.search.memo import empty_memo, with_room
from planner.search.memoryless.descent import descend
from planner.search.memoryless.games import empty_games
from planner.search.memoryless.state import DONE, START, empty_search
from planner.search.memoryless.sweeps import improve, play_step
from planner.search.tables import starts_of, tables_of

_RELATIVE_GAP = 1e-8
_FIRST_SLICE, _LONGEST_SLICE = 2**13, 2**21


def memoryless_answer(process: Process, control: Control) -> Answer:
    return MemorylessSearch(process, control).finish()


class MemorylessSearch:
    """Call `advance` until it returns True; `answer` is valid at any time."""

    def __init__(self, process: Process, control: Control) -> None:
        self._process, self._control = process, control
        self._tables = tables = tables_of(process)
        widths = np.max([step.observation_counts for step in process.distinct_steps], axis=0)
        self._labels = starts_of(widths)
        self._games = empty_games(tables, self._labels)
        self._state = state = empty_search(tables, self._games.order.shape[1], int(self._labels[-1]))
        self._memo = empty_memo(_FIRST_SLICE // 4)
        # Passes over all steps follow each slice, and must stay a small share of the time.
        ends = tables.steps["first_situation"] + tables.steps["situations"]
        self._pass_work = int((tables.entry_starts[ends] - tables.entry_starts[tables.steps["first_situation"]]).sum())
        self._level, self._slice = 0, max(_FIRST_SLICE, self._pass_work // 4)
        self._rng = np.random.Generator(np.random.PCG64(0))
        first = slice(0, tables.entry_starts[1])
        state.outcomes[0, tables.entry_outcome[first]] = tables.entry_probability[first]
        tighten_bounds(tables, state.bounds, state.values)
        self._rules, self._value, self._bound = state.rules.copy(), -math.inf, float(state.bounds[0, 0])
        self._gap = _RELATIVE_GAP * min(process.reward_scale, 1.0)
        self._try_rules(self._rules, np.ones(process.horizon, dtype=bool))
        self._gap = max(self._gap, _RELATIVE_GAP * max(self._value, -self._bound))
        self._set_tolerances()
        self._start(0, self._value)

    def advance(self) -> bool:
        """Search a little longer each time; True once the optimum is proved."""
        if self._bound <= self._value + self._gap:
            return True
        state, signals = self._state, self._control.signals
        root = state.frames[0]
        root["floor"] = self._value
        self._level = descend(self._tables, self._games, state, self._memo, 0, self._level, self._slice, signals)
        if root["phase"] == DONE:
            self._bound = max(root["floor"], root["best"])
            if root["best"] > self._value:
                self._follow_optimum(float(root["best"]))
            return True
        tighten_bounds(self._tables, state.bounds, np.empty_like(state.values))
        self.cap(float(state.bounds[0, 0]))
        self._restart()
        self._slice = min(2 * self._slice, max(_LONGEST_SLICE, 8 * self._pass_work))
        self._memo = with_room(self._memo, min(self._slice, _LONGEST_SLICE) // 8, self._control.memory_bytes // 3)
        return False

    def finish(self) -> Answer:
        """Search until the optimum is proved or the control stops."""
        while not self.advance() and not self._control.stopped:
            pass
        return self.answer()

    def cap(self, upper_bound: float) -> None:
        """Take note of a bound proved elsewhere."""
        self._bound = min(self._bound, upper_bound)

    def adopt(self, graphs: Graphs, value: float) -> None:
        """Take note of a deterministic memoryless policy found elsewhere."""
        if value > self._value:
            self._rules, self._value = np.zeros_like(self._rules), value
            for start, graph in zip(self._labels, graphs, strict=False):
                for rule, layer in zip(self._rules, graph, strict=True):
                    rule[start : start + layer.choice.shape[1]] = layer.choice[0].argmax(axis=1)

    def answer(self) -> Answer:
        steps, starts = self._process.steps, self._labels
        graphs = tuple(
            memoryless_graph(
                [
                    rule[start : start + step.observation_counts[m]]
                    for step, rule in zip(steps, self._rules, strict=True)
                ],
                actions,
            )
            for m, (start, actions) in enumerate(zip(starts, self._process.action_counts, strict=False))
        )
        return Answer(graphs, self._bound + self._gap, "search")

    def _set_tolerances(self) -> None:
        """Each step may understate by a share of the gap when it prunes, recalls and rounds."""
        frames, process = self._state.frames, self._process
        weights = np.maximum(process.discount ** np.arange(process.horizon), 1e-200)
        frames["tolerance"] = self._gap / (4 * process.horizon) / weights
        swing = self._tables.steps["outcomes"] * process.reward_scale * np.arange(process.horizon, 0, -1)
        frames["resolution"] = np.minimum(swing / np.maximum(frames["tolerance"], 1e-300), 2.0**62)

    def _start(self, h: int, floor: float) -> None:
        frame = self._state.frames[h]
        frame["phase"], frame["floor"], frame["best"] = START, floor, -math.inf

    def _try_rules(self, rules: Ints, fresh: Bools) -> None:
        outcomes = self._state.outcomes.copy()
        value = improve(self._tables, self._labels, rules, self._state.bounds, fresh, outcomes, self._gap)
        if value > self._value:
            self._rules, self._value = rules, value
        self._control.report(self._value, self._bound + self._gap)

    def _restart(self) -> None:
        """Local search from a random policy, and from a change to the best one."""
        counts = np.repeat(self._tables.action_counts, np.diff(self._labels))
        for share in (1.0, 0.2):
            redrawn = self._rng.random(self._rules.shape) < share
            rules = np.where(redrawn, self._rng.integers(counts, size=redrawn.shape), self._rules)
            self._try_rules(rules, self._rng.random(len(rules)) < self._rng.random())

    def _follow_optimum(self, value: float) -> None:
        """Recover each step's rule by solving it again with its known value as the floor."""
        state, tables, unstoppable = self._state, self._tables, np.zeros(3)
        self._rules, self._value = state.rules, value
        for h in range(1, state.last + 1):
            earned = play_step(tables, self._labels, h - 1, state.rules[h - 1], state.outcomes)
            floor, margin = (value - earned) / tables.discount, 4 * state.frames["tolerance"][h]
            value = -math.inf
            while not value > floor:
                floor, margin = floor - margin, 16 * margin
                self._start(h, floor)
                descend(tables, self._games, state, self._memo, h, h, 2**62, unstoppable)
                value = float(state.frames["best"][h])
