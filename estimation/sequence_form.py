"""The likelihood set in sequence form, which certifies bounds on anything linear in it.

The form gives each prefix of (input, observation) pairs the probability x of its observations given
its inputs. Every model with hidden states, however many, has such a form, and the log-likelihood is
concave in it. Only prefixes in the data are kept, so the children of a prefix and an input add up to
at most its x. Coordinate descent finds the minimum of a linear function, and weak duality proves the
bound that is returned, converged or not. A sweep is linear in the prefixes.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numba import njit
from scipy.sparse import csr_array
from scipy.special import gammaln

from instances.arrays import Floats, Ints

if TYPE_CHECKING:
    import cvxpy as cp

_SWEEPS = 400
_GAP = 1e-5


@dataclass(frozen=True, eq=False)
class PrefixTree:
    """Node 0 is the empty prefix. Row r is a prefix `parents[r]` with one input, and has the children
    `starts[r]:starts[r + 1]`, one for each observation seen. `through[node]` episodes have that prefix.
    """

    parents: Ints
    starts: Ints
    through: Floats
    depths: Ints
    last_nodes: Ints

    @classmethod
    def of(cls, inputs: Ints, observations: Ints, lengths: Ints) -> "PrefixTree":
        """From `[episode, step]` codes below 2^31, of which the first `lengths[episode]` steps count.

        `inputs[:, t]` comes before `observations[:, t]`. Each episode stops at its entry of `last_nodes`.
        """
        nodes, size = np.zeros(len(lengths), dtype=np.int64), 1
        parents, starts, through, depths = [], [], [np.array([len(lengths)])], []
        for step in range(inputs.shape[1]):
            going = np.flatnonzero(lengths > step)
            rows, row_of = np.unique(nodes[going] << 31 | inputs[going, step], return_inverse=True)
            children, child_of, counts = np.unique(
                row_of << 31 | observations[going, step], return_inverse=True, return_counts=True
            )
            parents.append(rows >> 31)
            starts.append(size + np.searchsorted(children, np.arange(len(rows)) << 31))
            depths.append(np.full(len(rows), step))
            through.append(counts)
            nodes[going], size = size + child_of, size + len(children)
        visits = np.concatenate(through).astype(np.float64)
        return cls(np.concatenate(parents), np.concatenate([*starts, [size]]), visits, np.concatenate(depths), nodes)

    @cached_property
    def ending(self) -> Floats:
        return np.bincount(self.last_nodes, minlength=len(self.through)).astype(np.float64)

    @cached_property
    def row_visits(self) -> Floats:
        return np.diff(np.append(0.0, self.through.cumsum())[self.starts])

    @cached_property
    def best_log_likelihood(self) -> float:
        return float(self.through[1:] @ np.log(self.through[1:]) - self.row_visits @ np.log(self.row_visits))

    def log_likelihood(self, form: Floats) -> float:
        used = np.flatnonzero(self.ending)
        with np.errstate(divide="ignore"):
            return float(self.ending[used] @ np.log(form[used]))

    def counting_score(self, log_choices: Floats) -> float:
        """The summed log-probability of each observation, predicted from its row's earlier counts alone.

        Each of the `exp(log_choices[step])` possible observations starts with an equal share of one count.
        """
        log_share = -np.repeat(log_choices[self.depths], np.diff(self.starts))
        rising = log_share + gammaln(self.through[1:] + np.exp(log_share)) - gammaln(1 + np.exp(log_share))
        return float(rising.sum() - gammaln(self.row_visits + 1).sum())


@dataclass(frozen=True, eq=False)
class SequenceFormSet:
    """The forms, as vectors over the tree's nodes, whose log-likelihood reaches `threshold`."""

    tree: PrefixTree
    threshold: float

    @classmethod
    def anytime(cls, tree: PrefixTree, scores: list[float], log_delta: float) -> "SequenceFormSet":
        """Holds the truth at all times with probability 1 - delta, by Ville's inequality.

        Each of `scores` sums the log-probabilities that one predictor gave the tree's observations
        before it saw them. Their mixture is as valid, and nearly as good as the best.
        """
        mixed = float(np.logaddexp.reduce(scores)) - math.log(len(scores))
        return cls(tree, min(mixed + log_delta, tree.best_log_likelihood - 0.5))

    def contains(self, form: Floats) -> bool:
        flows = form[0] == 1 and (form >= 0).all() and (self._surplus @ form >= -1e-12).all()
        return bool(flows) and self.tree.log_likelihood(form) >= self.threshold

    def constraints(self, form: "cp.Expression") -> list["cp.Constraint"]:
        """Exactly the set, on a cvxpy vector with one entry for each node."""
        import cvxpy as cp

        used = np.flatnonzero(self.tree.ending)
        likely = self.tree.ending[used] @ cp.log(form[used]) >= self.threshold
        return [form[0] == 1, form >= 0, self._surplus @ form >= 0, likely]

    def least(self, costs: Floats) -> float:
        """A proved lower bound on `costs @ form` over the set, for costs that are not negative."""
        tree = self.tree
        if not costs[1:].any():
            return float(costs[0])
        scale, slack = costs.max(), tree.best_log_likelihood - self.threshold
        return scale * _least(
            tree.parents, tree.starts, tree.through, tree.ending, costs / scale, self.threshold, slack
        )

    @cached_property
    def _surplus(self) -> csr_array:
        """For each row, its prefix's probability less its children's."""
        tree = self.tree
        shape = (len(tree.parents), len(tree.through))
        own = csr_array((np.ones(shape[0]), tree.parents, np.arange(shape[0] + 1)), shape)
        return own - csr_array((np.ones(shape[1] - 1), np.arange(1, shape[1]), tree.starts - 1), shape)


@njit(cache=True, nogil=True, error_model="numpy")
def _least(
    parents: Ints, starts: Ints, through: Floats, ending: Floats, costs: Floats, threshold: float, slack: float
) -> float:
    """Minimises `costs @ form - price * log-likelihood`, moving the price until the likelihood is at the threshold."""
    shares, form, onward = np.ones(len(costs)), np.ones(len(costs)), np.empty(len(costs))
    bound, price, damping, missed = 0.0, 1e30, 0.5, 0.0
    for sweep in range(_SWEEPS):
        for node in range(len(costs)):
            onward[node] = costs[node]
        for row in range(len(parents) - 1, -1, -1):
            mass = form[parents[row]] / price
            onward[parents[row]] += _respond(starts[row], starts[row + 1], mass, through, onward, shares)
        likelihood = 0.0
        for row in range(len(parents)):
            for node in range(starts[row], starts[row + 1]):
                form[node] = form[parents[row]] * shares[node]
                likelihood += through[node] * math.log(shares[node])
        cost = onward[0]
        if sweep == 0:
            # The first sweep gave the empirical form.
            price = cost / math.sqrt(slack * through[0])
            continue
        tangent = _tangent_minimum(parents, starts, ending, costs, form, price, onward)
        bound = max(bound, tangent + price * (threshold - likelihood + through[0]))
        if cost + price * (threshold - likelihood) - bound < _GAP and abs(likelihood - threshold) < 0.01 * slack:
            break
        # The likelihood lost falls about as the price's square; overshooting calls for shorter steps.
        miss = math.log(max(threshold + slack - likelihood, 1e-3 * slack) / slack)
        damping = max(0.7 * damping, 0.05) if miss * missed < 0 else min(1.2 * damping, 0.5)
        price, missed = max(price * math.exp(damping * miss), 1e-12 / through[0]), miss
    return bound


@njit(cache=True, nogil=True, error_model="numpy")
def _respond(first: int, last: int, mass: float, through: Floats, onward: Floats, shares: Floats) -> float:
    """One row's best `shares`, through / (level + mass * onward), and their cost. At level 0 some is left over."""
    level = 0.0
    for node in range(first, last):
        level = max(level, through[node] - mass * onward[node])
    total = cost = 0.0
    # Newton's method on the reciprocal of the sum, which is concave, so the level only rises.
    for _ in range(50):
        total = slope = cost = 0.0
        for node in range(first, last):
            shares[node] = through[node] / (level + mass * onward[node])
            total += shares[node]
            slope += shares[node] ** 2 / through[node]
            cost += shares[node] * onward[node]
        if total < 1 + 1e-13:
            break
        level += (total - 1) * total / slope
    return cost


@njit(cache=True, nogil=True, error_model="numpy")
def _tangent_minimum(
    parents: Ints, starts: Ints, ending: Floats, costs: Floats, form: Floats, price: float, values: Floats
) -> float:
    """The least Lagrangian over all forms once the log-likelihood is replaced by its tangent at `form`, above it."""
    for node in range(len(costs)):
        values[node] = costs[node] - (price * ending[node] / form[node] if ending[node] else 0.0)
    for row in range(len(parents) - 1, -1, -1):
        lowest = 0.0
        for node in range(starts[row], starts[row + 1]):
            lowest = min(lowest, values[node])
        values[parents[row]] += lowest
    return values[0]
