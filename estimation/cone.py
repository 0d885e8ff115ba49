"""The exponential-cone programs over one chain's parameters, in cvxpy.

Both are convex and solved exactly: the EM step maximises `counts @ log(theta)`, and the optimistic
step maximises a linear function while that sum stays above a level. With `alpha`, each emission
block E also satisfies sym(E W') >= alpha I, for the polar factor W of the anchor's block, which
implies that its S-th singular value is at least alpha. They are parametrised, so cvxpy compiles
each once for a shape; Clarabel and cvxpy's overhead then share a few milliseconds a solve.
"""

import functools
import math
import warnings

import cvxpy as cp
import numpy as np
from scipy.sparse import csr_array

from estimation.chain import ChainShape
from estimation.tally import ConeTally
from instances.arrays import Floats
from instances.limits import require_within

MAX_CONE_PARAMETERS = 20_000
# Past this many parameters, compiling a parametrised program costs more than compiling it for each solve.
_REUSED_UP_TO = 400
# Solvers meet constraints only to their tolerance.
_ALPHA_MARGIN = 1e-7
_ATTEMPTS: tuple[dict[str, float], ...] = ({}, {"max_step_fraction": 0.8})


def distribution_constraints(shape: ChainShape, theta: cp.Expression) -> list[cp.Constraint]:
    """Rows sum to 1 and known zeros hold. The logarithm's domain keeps the rest from going negative."""
    sums = csr_array((np.ones(shape.size), np.arange(shape.size), shape.row_starts))
    zeros = np.flatnonzero(~shape.allowed)
    return [sums @ theta == 1, *([theta[zeros] == 0] if zeros.size else [])]


def polar_factors(shape: ChainShape, anchor: Floats) -> Floats:
    """U V' of each emission block, stacked as `[block * S + s, o]`."""
    left, _, right = np.linalg.svd(shape.split(anchor).emission, full_matrices=False)
    return (left @ right).reshape(-1, shape.observations)


def revealing_constraints(
    shape: ChainShape, theta: cp.Expression, polar: cp.Expression | Floats, alpha: float
) -> list[cp.Constraint]:
    blocks = cp.reshape(theta[shape.emission_start :], polar.shape, order="C")
    least = (alpha + _ALPHA_MARGIN) * np.eye(shape.states)
    spans = (slice(first, first + shape.states) for first in range(0, polar.shape[0], shape.states))
    return [(product + product.T) / 2 >> least for product in (blocks[span] @ polar[span].T for span in spans)]


class ConeProgram:
    """`problem` over the flat vector `theta`. It is the EM step, or with `optimistic` the optimistic step."""

    def __init__(self, shape: ChainShape, alpha: float | None, optimistic: bool) -> None:
        require_within("parameters of one cone program", shape.size, MAX_CONE_PARAMETERS, "use --engine search")
        self.shape, self.alpha = shape, alpha
        self.theta = cp.Variable(shape.size, name="theta")
        self._counts = cp.Parameter(int(shape.allowed.sum()), nonneg=True, name="counts")
        self._direction, self._level = cp.Parameter(shape.size, name="direction"), cp.Parameter(name="level")
        self._polar = cp.Parameter((math.prod(shape.emissions) * shape.states, shape.observations), name="polar")
        bound = self._counts @ cp.log(self.theta[np.flatnonzero(shape.allowed)])
        constraints = distribution_constraints(shape, self.theta)
        if alpha:
            constraints += revealing_constraints(shape, self.theta, self._polar, alpha)
        if optimistic:
            constraints.append(bound >= self._level)
        self.problem = cp.Problem(cp.Maximize(self._direction @ self.theta if optimistic else bound), constraints)

    def pose_em_step(self, anchor: Floats, counts: Floats) -> "ConeProgram":
        """Rows are independent, so each is scaled to weight 1; `alpha` ties the rows of an emission block."""
        weights = self.shape.normalised(counts)
        if self.alpha:
            emitted = self.shape.split(counts).emission
            totals = emitted.sum(axis=(-2, -1), keepdims=True)
            np.divide(emitted + 1e-9, totals, out=self.shape.split(weights).emission, where=totals > 0)
        return self._pose(anchor, weights)

    def pose_optimistic_step(self, anchor: Floats, counts: Floats, level: float, direction: Floats) -> "ConeProgram":
        # Only differences within a row matter, and only up to scale.
        centred = direction - self.shape.row_sums(direction * anchor)
        self._direction.value, self._level.value = centred / max(np.abs(centred).max(), 1e-300), level
        return self._pose(anchor, counts)

    def _pose(self, anchor: Floats, weights: Floats) -> "ConeProgram":
        self._counts.value = weights[self.shape.allowed]
        if self.alpha:
            self._polar.value = polar_factors(self.shape, anchor)
        return self

    def solve(self, tally: ConeTally) -> Floats | None:
        """The optimum with its rows made exact; None if it is infeasible or two attempts fail."""
        tally.solved += 1
        for attempt, options in enumerate(_ATTEMPTS):
            tally.retried += attempt
            if self._status(options) == cp.OPTIMAL:
                assert self.theta.value is not None
                return self.shape.normalised(np.maximum(self.theta.value, 1e-15))
        tally.failed += 1
        return None

    def _status(self, options: dict[str, float]) -> str:
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                once = self.shape.size > _REUSED_UP_TO
                self.problem.solve(solver=cp.CLARABEL, warm_start=False, ignore_dpp=once, **options)
        except cp.SolverError:
            return cp.SOLVER_ERROR
        return self.problem.status


# For solving at once: the next caller poses the same object anew.
shared_program = functools.lru_cache(maxsize=64)(ConeProgram)
