"""The MIP engine: a solver proves the optimum of the strongest program for the policy class.

It is exact. A brief search supplies the first policy but no bound, so the proof is the solver's own.
The bottleneck is the solver's branching.
"""

import dataclasses
from collections.abc import Callable
from typing import Literal

import numpy as np

from planner.core.answer import Answer
from planner.core.control import Control
from planner.core.process import Process
from planner.evaluation.forward import process_value
from planner.formulations.memoryless import presolved_memoryless
from planner.formulations.presolved import Presolved
from planner.formulations.sequences import presolved_sequences
from planner.policies.graph import Graphs
from planner.programs.solution import GAP
from planner.programs.solvers import solve_program
from planner.reductions.lumping import lumped

_WARM_START_SECONDS = 1.0
_MAX_ROUNDS = 50
# Smaller regrets only loosen the bound, and solvers take much larger ones for infinite.
_LARGEST_REGRET = 1e9
# With a good first policy, the solver's time is best spent on plain branching.
_HIGHS_OPTIONS = {
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_find_analytic_centre": False,
    "mip_detect_symmetry": False,
    "mip_allow_restart": False,
    "mip_allow_cut_separation_at_nodes": False,
    "mip_pscost_minreliable": 0,
    "presolve_rule_off": 1 << 15,  # probing
}


def mip_answer(
    process: Process, memory: Literal[0, "full"] | int, control: Control, solver: str | None = None
) -> Answer:
    """`memory` is 0 or "full"; windows are reduced to 0 beforehand."""
    smaller = lumped(process)
    presolved = presolved_sequences(smaller) if memory == "full" else presolved_memoryless(smaller)
    return proved(smaller, presolved, _first_policy(process, memory == "full", control), control, solver)


def _first_policy(process: Process, full: bool, control: Control) -> Graphs:
    search: Callable[[Process, Control], Answer]
    if full:
        from planner.search.history.engine import history_answer as search
    else:
        from planner.search.memoryless.engine import memoryless_answer as search

    def pass_on_stop(*_: float) -> None:
        if control.reason:
            brief.stop(control.reason)

    brief = Control(min(_WARM_START_SECONDS, control.time_limit / 4), control.memory_bytes / 1e9, pass_on_stop)
    return brief.run(lambda: search(process, brief)).graphs


def proved(process: Process, presolved: Presolved, graphs: Graphs, control: Control, solver: str | None) -> Answer:
    """Improve on the deterministic policy `graphs` until the solver's bound meets an evaluated policy.

    Huge rewards behind tiny probabilities can hide in the solver's tolerances. Its best policy is
    then worth less than it says, so that policy is cut off and the rest are solved again.
    """
    value, bound = process_value(process, graphs), presolved.builder.offset
    for attempt in range(_MAX_ROUNDS):
        control.report(value, bound)
        # No more than the optimum's size, unless that is under 1 and under the largest reward.
        unit = max(value, -bound, min(process.reward_scale, 1.0)) or 1.0
        if control.stopped or (attempt and bound - value <= 5 * GAP * unit):
            break
        program = presolved.program()
        program = dataclasses.replace(program, objective=np.maximum(program.objective, -_LARGEST_REGRET * unit))
        start = None if attempt else presolved.start(program, graphs)
        solution = solve_program(program, control, solver, start, {**_HIGHS_OPTIONS, **presolved.highs_options}, unit)
        if solution.values is not None:
            found = program.graphs(solution.values)
            if (worth := process_value(process, found)) > value:
                graphs, value = found, worth
            presolved.exclude(solution.values)
        # The first policy is feasible, so a bound under its value is a numerical failure and proves nothing.
        if attempt or solution.upper_bound >= value - 5 * GAP * unit:
            bound = min(bound, solution.upper_bound)
        if not solution.finished or solution.values is None:
            break
    return Answer(graphs, max(bound, value), "mip")
