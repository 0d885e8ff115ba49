"""A heuristic policy for a search that stops early: the best that a quick look at short windows finds."""

import contextlib
import math
from typing import NamedTuple

import numpy as np

from instances.errors import TooLargeError
from planner.core.control import Control
from planner.core.process import Process
from planner.evaluation.forward import process_value
from planner.policies.graph import Graphs, memoryless_graph
from planner.reductions.windows import windowed

_LONGEST_WINDOW = 3
_MAX_ENTRIES = 2_000_000
_SLICES = 4
_MEMORY_GB = 0.05


class Found(NamedTuple):
    value: float
    graphs: Graphs


def fallback_policy(process: Process) -> Found:
    policies = [_first_actions(process)]
    with contextlib.suppress(TooLargeError):
        for window in range(_longest_quick_window(process) + 1):
            policies.append(_window_policy(process, window))
    return max((Found(process_value(process, graphs), graphs) for graphs in policies), key=lambda found: found.value)


def _first_actions(process: Process) -> Graphs:
    return tuple(
        memoryless_graph([np.zeros(step.observation_counts[agent], dtype=int) for step in process.steps], actions)
        for agent, actions in enumerate(process.action_counts)
    )


def _longest_quick_window(process: Process) -> int:
    """Each remembered step multiplies the tables by at most the team's observations and actions."""
    growth = math.prod(process.action_counts) * max(math.prod(step.observation_counts) for step in process.steps)
    entries, window = sum(step.kernel.nnz for step in process.steps), 0
    while window < min(_LONGEST_WINDOW, process.horizon - 2) and entries * growth ** (window + 1) <= _MAX_ENTRIES:
        window += 1
    return window


def _window_policy(process: Process, window: int) -> Graphs:
    from planner.search.memoryless.engine import MemorylessSearch

    reduction = windowed(process, window)
    search = MemorylessSearch(reduction.process, Control(memory_limit=_MEMORY_GB))
    # Its first local search is all that a large process has time for.
    for _ in range(_SLICES if window else 0):
        if search.advance():
            break
    return reduction.invert(search.answer().graphs)
