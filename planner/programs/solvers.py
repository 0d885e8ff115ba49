"""One way to solve a program, whichever solver does the work."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from instances.arrays import Floats
from planner.core.control import Control
from planner.programs.highs import solve_with_highs
from planner.programs.program import Program
from planner.programs.solution import Solution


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
    control = control or Control()
    scaled = dataclasses.replace(program, objective=program.objective / unit, offset=program.offset / unit)
    if solver is None or solver.casefold() == "highs":
        found = solve_with_highs(scaled, control, start, highs_options or {}, unit)
    else:
        from planner.programs.external import solve_with_pulp

        found = solve_with_pulp(scaled, control, solver, start)
    return dataclasses.replace(found, objective=found.objective * unit, upper_bound=found.upper_bound * unit)
