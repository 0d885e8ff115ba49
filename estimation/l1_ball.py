"""The confidence set of a visible chain as one L1 ball around each empirical row.

The set is a polytope, so membership and the best point along a direction are both exact.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from estimation.chain import ChainShape
from estimation.sequences import Sequences
from instances.arrays import Floats
from instances.errors import InputError

if TYPE_CHECKING:
    import cvxpy as cp

# No two distributions are further apart, so this ball is the whole simplex.
WHOLE_SIMPLEX = 2.0
_ROUNDING = 1e-9


def weissman_radius(visits: ArrayLike, outcomes: ArrayLike, delta: float) -> Floats:
    """A row's true distribution stays this near its empirical one, at every count, with probability 1 - `delta`.

    Weissman's union over the subsets of outcomes, with a Gaussian mixture over Hoeffding's bound for
    each subset in place of a union over counts.
    """
    counts, sizes = np.maximum(visits, 1.0), np.asarray(outcomes, dtype=np.float64)
    # A subset and its complement deviate together: 2^(outcomes - 1) - 1 cases.
    log_subsets = (sizes - 1) * math.log(2) + np.log1p(-(2.0 ** (1 - np.maximum(sizes, 2))))
    level = 0.5 * np.log1p(counts) + np.maximum(log_subsets, 0.0) - math.log(delta)
    return _capped(visits, np.sqrt(2 * (1 + 1 / counts) * level / counts))


def paper_radius(visits: ArrayLike, capacity: int, log_term: float) -> Floats:
    """The published bonus, where `log_term` is ln(capacity O A episodes H budgets / delta)."""
    counts = np.maximum(visits, 1.0)
    return _capped(visits, np.sqrt(2 * capacity * log_term / counts) + 2 * log_term / counts)


def fixed_radius(visits: ArrayLike, beta: float) -> Floats:
    """By Pinsker's inequality, holds every row whose log-likelihood is within `beta` of the best."""
    return _capped(visits, np.sqrt(2 * beta / np.maximum(visits, 1.0)))


def _capped(visits: ArrayLike, radius: Floats) -> Floats:
    return np.where(np.greater(visits, 0), np.minimum(radius, WHOLE_SIMPLEX), WHOLE_SIMPLEX)


def row_visits(data: Sequences) -> Floats:
    if not data.shape.concave:
        raise InputError("an L1 ball needs a chain whose state is seen")
    return np.add.reduceat(data.counts, data.shape.row_starts[:-1])


@dataclass(frozen=True, eq=False)
class L1Ball:
    """Row r of the flat vector lies within `radii[r]` of the same row of `centre`."""

    data: Sequences
    radii: Floats

    @classmethod
    def anytime(cls, data: Sequences, delta: float) -> "L1Ball":
        """Holds the truth at all times with probability 1 - `delta`, whatever policies gave the data."""
        outcomes = np.add.reduceat(data.shape.allowed.astype(np.int64), data.shape.row_starts[:-1])
        return cls(data, weissman_radius(row_visits(data), outcomes, delta / max(int((outcomes > 1).sum()), 1)))

    @property
    def shape(self) -> ChainShape:
        return self.data.shape

    @cached_property
    def centre(self) -> Floats:
        """The empirical rows; an unvisited one is uniform."""
        return self.shape.normalised(self.data.counts)

    def contains(self, theta: Floats) -> bool:
        """Whether `theta`, whose rows are distributions, is a member."""
        distances = np.add.reduceat(np.abs(theta - self.centre), self.shape.row_starts[:-1])
        return bool((distances <= self.radii + _ROUNDING).all() and not theta[~self.shape.allowed].any())

    def pulled_in(self, theta: Floats, member: Floats | None = None) -> Floats:
        """`theta` if it is a member, or else `member` (the centre)."""
        return theta if self.contains(theta) else self.centre if member is None else member

    def furthest(self, anchors: Floats, directions: Floats) -> Floats:
        """For each of the members `anchors[k]`, the best point along `directions[k]`. Level rows stay put."""
        found = np.array(anchors, dtype=np.float64)
        gains = np.where(self.shape.allowed, directions, -np.inf)
        _best_rows(self.centre, self.radii, self.shape.row_starts, gains, found)
        return found

    def constraints(self, theta: "cp.Expression") -> list["cp.Constraint"]:
        """Exactly the set, on a cvxpy vector of `shape.size` entries."""
        import cvxpy as cp

        from estimation.cone import distribution_constraints

        size = self.shape.size
        sums = csr_array((np.ones(size), np.arange(size), self.shape.row_starts))
        near = sums @ cp.abs(theta - self.centre) <= self.radii
        return [*distribution_constraints(self.shape, theta), theta >= 0, near]


@njit(cache=True, nogil=True)
def best_in_ball(centre: Floats, radius: float, gains: Floats, into: Floats) -> None:
    """Moves half the radius to the outcome that gains most, from those that gain least."""
    best = 0
    for i in range(len(gains)):
        into[i] = centre[i]
        best = i if gains[i] > gains[best] else best
    left = radius / 2
    while left > 0.0:
        worst = best
        for i in range(len(gains)):
            worst = i if into[i] > 0.0 and gains[i] < gains[worst] else worst
        if worst == best:
            break
        moved = min(into[worst], left)
        into[worst] -= moved
        into[best] += moved
        left -= moved


@njit(cache=True, nogil=True)
def _best_rows(centre: Floats, radii: Floats, starts: np.ndarray, gains: Floats, found: Floats) -> None:
    for k in range(len(gains)):
        for row in range(len(radii)):
            first, last = starts[row], starts[row + 1]
            low, high = np.inf, -np.inf
            for i in range(first, last):
                if gains[k, i] > -np.inf:
                    low, high = min(low, gains[k, i]), max(high, gains[k, i])
            if low < high:
                best_in_ball(centre[first:last], radii[row], gains[k, first:last], found[k, first:last])
