"""The confidence set of all parameters whose log-likelihood reaches a threshold.

Membership is exact. The set is not convex, so optimisation uses its *inner form*: the EM lower bound
at an anchor, held above the threshold. That is convex, lies inside the set, holds the anchor if the
set does, and is the whole set where the likelihood is concave.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from estimation.chain import ChainShape
from estimation.dual import COUNT_FLOOR, MARGIN, furthest_points
from estimation.likelihood import expected_counts, log_likelihood
from estimation.sequences import Sequences
from estimation.tally import ConeTally
from instances.arrays import Floats, Ints
from instances.errors import InputError

if TYPE_CHECKING:
    import cvxpy as cp

    from estimation.cone import ConeProgram

_REACH = 0.4
# How much of the way from a member to an outside point is tried, in turn.
_SHARES = (0.999, 0.9, 0.7, 0.5, 0.25, 0.1)


@dataclass(frozen=True, eq=False)
class LikelihoodSet:
    """`centre` is a member: the fit that the set was built around. With `alpha`, members are revealing."""

    data: Sequences
    threshold: float
    centre: Floats
    alpha: float | None = None

    @property
    def shape(self) -> ChainShape:
        return self.data.shape

    @cached_property
    def beta(self) -> float:
        """How far the threshold lies below the centre's log-likelihood."""
        return self.slack(self.centre)

    def slack(self, theta: Floats) -> float:
        """The log-likelihood of `theta` less the threshold."""
        return log_likelihood(self.data, theta) - self.threshold

    def contains(self, theta: Floats) -> bool:
        """Whether `theta`, whose rows are distributions, is a member."""
        return self.slack(theta) >= 0 and (not self.alpha or self.shape.alpha(theta) >= self.alpha)

    def pulled_in(self, theta: Floats, member: Floats | None = None) -> Floats:
        """`theta` if it is a member, or else a member on the way from it to `member` (the centre)."""
        if self.contains(theta):
            return theta
        member = self.centre if member is None else member
        return next(filter(self.contains, (member + share * (theta - member) for share in _SHARES)), member)

    def furthest(self, anchors: Floats, directions: Floats, reach: float = _REACH) -> Floats:
        """For each of the members `anchors[k]`, the best point along `directions[k]` in its inner form.

        Where the states are hard to tell, that form is much smaller than the set, so the step is repeated
        from its result until the share `reach` of the radius is spent.

        Solved by the dual, which leaves out the revealing constraint: a point that breaks it is pulled in,
        and goes on with its emissions held.
        """
        shape = self.shape
        anchors, directions = np.ascontiguousarray(anchors), np.ascontiguousarray(directions)
        if anchors.shape != directions.shape or anchors.shape[1:] != (shape.size,):
            raise InputError(f"anchors and directions must both be arrays [k, {shape.size}]")
        spare = (1 - reach) * self.beta if reach else np.inf

        def stepped(points: Floats, rows: Ints) -> Floats:
            return furthest_points(points, directions, self.threshold, spare, shape.allowed, rows, *self.data.layout)

        found = stepped(anchors, shape.row_starts)
        if not self.alpha:
            return found
        revealing = np.array(list(map(self.pulled_in, found, anchors)))
        moves = stepped(revealing, shape.row_starts[shape.row_starts <= shape.emission_start])
        return np.where((revealing == found).all(axis=1, keepdims=True), found, moves)

    def furthest_by_cone(self, anchor: Floats, direction: Floats, tally: ConeTally) -> Floats | None:
        """The same step by the cone program, checked against the true likelihood; None if the solver fails."""
        from estimation.cone import shared_program

        program = shared_program(self.shape, self.alpha, True)
        found = program.pose_optimistic_step(anchor, *self._inner_form(anchor), direction).solve(tally)
        if found is None:
            return None
        member = self.pulled_in(found, anchor)
        if member is anchor:
            tally.failed += 1
            return None
        return member

    def optimistic_program(self, direction: Floats, anchor: Floats | None = None) -> "ConeProgram":
        """That step as cvxpy's `.problem` over `.theta`, for the caller to keep."""
        from estimation.cone import ConeProgram

        anchor = self.centre if anchor is None else anchor
        program = ConeProgram(self.shape, self.alpha, True)
        return program.pose_optimistic_step(anchor, *self._inner_form(anchor), direction)

    def constraints(self, theta: "cp.Expression", anchor: Floats | None = None) -> list["cp.Constraint"]:
        """The inner form at `anchor` (the centre), on a cvxpy vector of `shape.size` entries."""
        import cvxpy as cp

        from estimation import cone

        anchor = self.centre if anchor is None else anchor
        counts, level = self._inner_form(anchor)
        free = np.flatnonzero(self.shape.allowed)
        rows = [*cone.distribution_constraints(self.shape, theta), counts[free] @ cp.log(theta[free]) >= level]
        if self.alpha:
            rows += cone.revealing_constraints(self.shape, theta, cone.polar_factors(self.shape, anchor), self.alpha)
        return rows

    def _inner_form(self, anchor: Floats) -> tuple[Floats, float]:
        """`counts @ log(theta) >= level` implies the threshold."""
        value, counts = expected_counts(self.data, anchor)
        level = self.threshold + MARGIN - value + counts @ np.log(np.maximum(anchor, 1e-300))
        return counts + COUNT_FLOOR * self.shape.allowed, float(level)
