"""The heuristic answer for a factored team: local ascents from several starts, and a bound that is always valid."""

import contextlib

import numpy as np

from instances.errors import TooLargeError
from instances.models.factored import FactoredModel
from planner.core.answer import Answer, Memory
from planner.core.control import Control
from planner.core.stopping import StoppedError
from planner.factored.elimination import plan_elimination
from planner.factored.local import RuleAscent, informed_bound
from planner.factored.rules import Played, rule_spaces
from planner.factored.tables import ValueTables
from planner.policies.graph import Graphs

# Work is counted in multiplications or additions, of which about this many take a second.
SECOND = 1_000_000_000
_RESTARTS, _QUICK_ROUNDS, _WIDEST_WINDOW = 8, 3, 3


def local_answer(model: FactoredModel, memory: Memory, control: Control, quick: bool = False) -> Answer:
    """A `quick` answer is only insurance against a limit, and need not be locally optimal."""
    ascent, bound = RuleAscent(model, rule_spaces(model, 0), control), informed_bound(model)
    control.report(upper_bound=bound)
    if quick or control.stopped:
        ascent.climb(rounds=_QUICK_ROUNDS)
        return Answer(ascent.graphs, bound, "local")
    ascent.climb(None if memory == 0 else _memoryless_optimum(model, control))
    for _ in range(_RESTARTS if ascent.cones.multiplications < SECOND // 100 else 0):
        ascent.climb()
    return Answer(_with_memory(model, memory, ascent, control), bound, "local")


def _memoryless_optimum(model: FactoredModel, control: Control) -> Played | None:
    """Where that is quick, so that a policy with memory is no worse."""
    with contextlib.suppress(TooLargeError, StoppedError):
        tables = ValueTables(model)
        plan = plan_elimination(tables.sizes, tables.scopes)
        if plan and plan.work + tables.multiplications < 5 * SECOND and plan.peak_bytes < control.memory_bytes // 2:
            return tables.played(plan.maximise(tables.local_sum().tables, control)[1])
    return None


def _with_memory(model: FactoredModel, memory: Memory, memoryless: RuleAscent, control: Control) -> Graphs:
    """Climb on with the widest window that is cheap to evaluate."""
    for window in range(min(model.horizon - 2, _WIDEST_WINDOW, model.horizon if memory == "full" else memory), 0, -1):
        if control.stopped:
            break
        with contextlib.suppress(TooLargeError):
            spaces = rule_spaces(model, window)
            ascent = RuleAscent(model, spaces, control)
            if ascent.cones.multiplications < SECOND:
                # The current observation is a view's last digit.
                ascent.climb(
                    [
                        [np.resize(rule, step.views) for rule, step in zip(own, space.steps, strict=True)]
                        for own, space in zip(memoryless.played, spaces, strict=True)
                    ]
                )
                return ascent.graphs
    return memoryless.graphs
