"""One way to solve a program, whichever solver does the work."""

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
) -> Solution:
    """Maximise with the embedded HiGHS, or with the PuLP solver named `solver`.

    `start` has a value for each column, or NaN where the solver should fill it in; the binaries
    suffice. The solver heeds `control`'s limits and reports its objective and bound there.
    """
    control = control or Control()
    if solver is None or solver.casefold() == "highs":
        return solve_with_highs(program, control, start, highs_options or {})
    from planner.programs.pulp_bridge import solve_with_pulp

    return solve_with_pulp(program, control, solver, start)
