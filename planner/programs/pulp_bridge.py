"""Programs as PuLP problems, for PuLP 3 and 4 alike."""

import inspect
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pulp

from instances.arrays import Floats
from instances.errors import InputError, unknown_name
from planner.programs.listing import listing_of, terms_by_row
from planner.programs.program import Program
from planner.programs.solution import Listener, Request, Solution

_RELATIONS = {"=": operator.eq, "<=": operator.le, ">=": operator.ge}
_ALIASES = {"cbc": "COIN_CMD", "scip": "SCIP_PY", "glpk": "GLPK_CMD", "cplex": "CPLEX_PY"}
_INSTALL = {
    "COIN_CMD": "apt install coinor-cbc (or brew install cbc)",
    "GLPK_CMD": "apt install glpk-utils (or brew install glpk)",
    "SCIP_PY": "pip install pyscipopt",
    "CPLEX_PY": "pip install cplex",
    "GUROBI": "pip install gurobipy",
    "MOSEK": "pip install mosek",
    "XPRESS_PY": "pip install xpress",
    "COPT": "pip install coptpy",
}


def pulp_problem(program: Program, sense: int = pulp.LpMaximize) -> tuple[Any, list[Any]]:
    """The problem and its variables by column. With `LpMinimize`, the objective is negated."""
    listing, problem = listing_of(program), pulp.LpProblem("decplan", sense)
    whole = listing.program
    variables = [
        problem.add_variable(name, _finite(low), _finite(high), "Integer" if binary else "Continuous")
        for name, low, high, binary in zip(listing.columns, whole.lower, whole.upper, whole.binary, strict=True)
    ]
    gains = whole.objective if sense == pulp.LpMaximize else -whole.objective
    problem.setObjective(_expression(variables, ((column, gain) for column, gain in enumerate(gains.tolist()) if gain)))
    rows = zip(listing.rows, terms_by_row(listing.matrix), listing.senses, listing.sides.tolist(), strict=True)
    for name, terms, relation, side in rows:
        problem.addConstraint(_RELATIONS[relation](_expression(variables, terms), side), name)
    return problem, variables[: len(program.objective)]


def _finite(bound: float) -> float | None:
    return float(bound) if math.isfinite(bound) else None


def _expression(variables: Sequence[Any], terms: Iterable[tuple[int, float]]) -> Any:
    from_pairs = getattr(pulp, "lpSum_vars_coefs", pulp.LpAffineExpression)
    return from_pairs([(variables[column], value) for column, value in terms] or [(variables[0], 0.0)])


def solver_name(name: str) -> str:
    """PuLP's own spelling of an installed solver."""
    known = {known.casefold(): known for known in pulp.listSolvers()} | _ALIASES
    found = known.get(name.casefold())
    if found and pulp.getSolver(found, msg=False).available():
        return found
    if found is None:
        raise unknown_name("solver", name, [*pulp.listSolvers(onlyAvailable=True), *_ALIASES])
    remedy = f"add it with: {_INSTALL[found]}" if found in _INSTALL else "put its own program on the path"
    ready = ", ".join(pulp.listSolvers(onlyAvailable=True))
    raise InputError(f"the solver {name} is not installed (PuLP finds {ready}); {remedy}")


def run_solver(problem: Any, name: str, seconds: float = math.inf, warm: bool = False) -> bool:
    """Solve with no gap allowed. True if the solver ran to its end: an optimum, or no feasible point."""
    settings = {"timeLimit": _finite(seconds), "gapRel": 0.0, "gapAbs": 0.0, "warmStart": warm}
    accepted = inspect.signature(type(pulp.getSolver(name, msg=False))).parameters
    settings = {key: value for key, value in settings.items() if key in accepted}
    # CBC otherwise ignores improvements under 1e-5.
    extra = {"options": ["increment 1e-9"]} if name in ("COIN_CMD", "PULP_CBC_CMD") else {}
    outcome = problem.solve(pulp.getSolver(name, msg=False, **settings, **extra))
    if hasattr(outcome, "status"):
        return outcome.status.name in ("Optimal", "GapLimit", "Infeasible")
    # PuLP 3 says "Optimal" after a time limit too; only the solution's status tells them apart.
    return pulp.LpSolutionOptimal == problem.sol_status or outcome == pulp.LpStatusInfeasible


def solution_values(problem: Any, variables: Sequence[Any]) -> Floats | None:
    """None unless the variables hold a feasible point; solvers leave values behind when they fail, too."""
    values = [variable.varValue for variable in variables]
    if all(value is None for value in values) or not problem.valid(1e-5):
        return None
    return np.array([value or 0.0 for value in values])


def solve_with_pulp(name: str, request: Request, _: Listener) -> Solution:
    """PuLP reports no progress, and no bound short of the optimum."""
    program, start = request.program, request.start
    # CBC misreads a warm start when it maximises.
    problem, variables = pulp_problem(program, pulp.LpMinimize)
    if start is not None:
        for column in np.flatnonzero(~np.isnan(start)):
            variables[column].setInitialValue(float(start[column]))
    # The solver's own limit comes early, so that it can hand back what it has found.
    finished = run_solver(problem, name, max(0.9 * request.seconds - 1, 0.1), warm=start is not None)
    values, out_of_time = solution_values(problem, variables), not finished and math.isfinite(request.seconds)
    if values is None:
        return Solution(out_of_time=out_of_time)
    objective = float(program.objective @ values + program.offset)
    return Solution(values, objective, objective if finished else math.inf, finished, out_of_time)
