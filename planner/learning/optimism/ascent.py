"""Raises a policy's value over the confidence sets, for several policies at once.

Each sweep linearises the value, moves every model to the best point of its set's inner form, and halves
the step until the true value rises. A local search: every point is a member, and none is proved best.
The likelihood's E step is the bottleneck.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from estimation.likelihood_set import LikelihoodSet
from estimation.tally import ConeTally
from instances.arrays import Floats
from planner.policies.graph import Graphs

# A *point* holds every set's parameters, one after another. An objective takes `points[k]` to the
# value of its k-th policy there and that value's gradient, which may be off by a constant in each row.
Objective: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]

_HALVINGS = 4
_ROUNDING = 1e-6


class Climb(NamedTuple):
    points: Floats
    values: Floats
    gradients: Floats


def spans_of(sizes: Sequence[int]) -> list[slice]:
    """Where each set's parameters lie in a point."""
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]


def one_at_a_time(function: Callable[[Floats, Graphs], tuple[float, Floats]], policies: Sequence[Graphs]) -> Objective:
    """The objective of any `function(point, policy) -> (value, gradient)`."""

    def objective(points: Floats) -> tuple[Floats, Floats]:
        values, gradients = zip(*map(function, points, policies), strict=True)
        return np.array(values), np.array(gradients)

    return objective


def ascend(
    sets: Sequence[LikelihoodSet], objective: Objective, starts: Floats, sweeps: int, cones: ConeTally | None = None
) -> Climb:
    """From the members `starts[k]`. Steps come from the dual or, given a tally for them, from cone programs."""
    parts = list(zip(sets, spans_of([each.shape.size for each in sets]), strict=True))
    points, (values, gradients) = starts.copy(), objective(starts)
    for _ in range(sweeps):
        targets = np.hstack([_targets(each, points[:, span], gradients[:, span], cones) for each, span in parts])
        for halvings in range(_HALVINGS + 1):
            reached, slopes = objective(targets)
            rose = reached >= values - _ROUNDING
            if rose.all() or halvings == _HALVINGS:
                break
            for k in np.flatnonzero(~rose):
                targets[k] = _halfway(parts, points[k], targets[k])
        points[rose], values[rose], gradients[rose] = targets[rose], reached[rose], slopes[rose]
    return Climb(points, values, gradients)


def _targets(members: LikelihoodSet, anchors: Floats, directions: Floats, cones: ConeTally | None) -> Floats:
    if cones is None:
        return members.furthest(anchors, directions)
    found = [members.furthest_by_cone(*pair, cones) for pair in zip(anchors, directions, strict=True)]
    return np.array([anchor if point is None else point for anchor, point in zip(anchors, found, strict=True)])


def _halfway(parts: Sequence[tuple[LikelihoodSet, slice]], point: Floats, target: Floats) -> Floats:
    """Both ends lie in one inner form, which is convex but for the revealing constraint."""
    middle = (point + target) / 2
    for members, span in parts:
        if members.alpha:
            middle[span] = members.pulled_in(middle[span], point[span])
    return middle
