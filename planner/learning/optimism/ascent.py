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


def ascend(sets: Sequence[LikelihoodSet], objective: Objective, starts: Floats, sweeps: int) -> Climb:
    """From the members `starts[k]`, with steps from the dual."""
    parts = _parts(sets)
    points, (values, gradients) = starts.copy(), objective(starts)
    for _ in range(sweeps):
        targets = np.hstack([members.furthest(points[:, span], gradients[:, span]) for members, span in parts])
        for halvings in range(_HALVINGS + 1):
            reached, slopes = objective(targets)
            rose = reached >= values - _ROUNDING
            if rose.all() or halvings == _HALVINGS:
                break
            # The sets are not convex, so the midpoint of two members has to be checked.
            for k, (members, span) in itertools.product(np.flatnonzero(~rose), parts):
                targets[k, span] = members.pulled_in((points[k, span] + targets[k, span]) / 2, points[k, span])
        points[rose], values[rose], gradients[rose] = targets[rose], reached[rose], slopes[rose]
    return Climb(points, values, gradients)


def cone_stepped(sets: Sequence[LikelihoodSet], objective: Objective, starts: Floats, tally: ConeTally) -> Floats:
    """One whole step from each of `starts`, by a cone program for each set. Where one fails, that part stays."""
    points, gradients = starts.copy(), objective(starts)[1]
    for k, (members, span) in itertools.product(range(len(points)), _parts(sets)):
        if (found := members.furthest_by_cone(starts[k, span], gradients[k, span], tally)) is not None:
            points[k, span] = found
    return points


def _parts(sets: Sequence[LikelihoodSet]) -> list[tuple[LikelihoodSet, slice]]:
    return list(zip(sets, spans_of([each.shape.size for each in sets]), strict=True))
