"""One way to solve a program, whichever solver does the work."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from instances.arrays import Floats
from planner.core.control import Control
from planner.programs.apart import solve_apart
from planner.programs.highs import solve_with_highs
from planner.programs.program import Program
from planner.programs.solution import Backend, Request, Solution

# HiGHS cannot be interrupted in its first relaxation, which takes seconds beyond this size.
_MAX_ENTRIES_IN_PROCESS = 300_000


def solve_program(
    program: Program,
    control: Control | None = None,
    solver: str | None = None,
    start: Floats | None = None,
    highs_options: Mapping[str, Any] | None = None,
    unit: float = 1.0,
) -> Solution:
    """Maximise with the embedded HiGHS, or with the PuLP solver named `solver`.

    `start` has a value for each column, or NaN where the solver should fill it in; the binaries
    suffice. The solver heeds `control`'s limits and reports its objective and bound there.
    It works in multiples of `unit`, so that its absolute tolerances are relative to that.
    """
    limits = control or Control()

    def listener(objective: float, bound: float) -> bool:
        limits.report(unit * objective, unit * bound)
        return limits.stopped

    scaled = dataclasses.replace(program, objective=program.objective / unit, offset=program.offset / unit, decode=None)
    request = Request(scaled, start, limits.seconds_left, highs_options or {})
    backend = _backend(solver)
    if backend is solve_with_highs and (control is None or program.matrix.nnz <= _MAX_ENTRIES_IN_PROCESS):
        found = solve_with_highs(request, listener)
    else:
        found = solve_apart(backend, request, listener, limits)
    if found.out_of_time:
        limits.stop("time_limit")
    return dataclasses.replace(found, objective=found.objective * unit, upper_bound=found.upper_bound * unit)


def _backend(solver: str | None) -> Backend:
    if solver is None or solver.casefold() == "highs":
        return solve_with_highs
    from planner.programs.pulp_bridge import solve_with_pulp, solver_name

    return functools.partial(solve_with_pulp, solver_name(solver))
