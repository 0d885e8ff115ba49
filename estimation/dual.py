"""Maximises a linear function over the inner likelihood set, by that cone program's dual.

With the multiplier L of `counts @ log(theta) >= level`, each row has the closed form
theta_i = L * counts_i / (nu - direction_i). One scalar search finds nu for a row, and one finds L.
The answer is feasible and spends all but 0.2% of the slack. The E step is the bottleneck.
"""

import math

import numpy as np
from numba import njit

from estimation.likelihood import forward_backward
from instances.arrays import Bools, Floats, Ints

# Added to every count, so that unvisited rows need no case of their own and no entry reaches 0.
COUNT_FLOOR = 1e-9
# Log-likelihood held back against that floor and against rounding.
MARGIN = 1e-4
_TOLERANCE = 1e-3
_MAX_STEPS = 12
_LEAST_GAIN = 0.02


@njit(cache=True, nogil=True, error_model="numpy")
def _respond(multiplier: float, used: Floats, lags: Floats, row_starts: Ints, into: Floats) -> float:
    """The best rows for this multiplier, and their `used @ log(theta)`. `lags` trail the row's best direction."""
    reached = 0.0
    for row in range(len(row_starts) - 1):
        first, last = row_starts[row], row_starts[row + 1]
        nu = total = lagging = 0.0
        for i in range(first, last):
            nu = max(nu, multiplier * used[i] - lags[i])
            total += used[i]
            lagging += used[i] * lags[i]
        nu = max(nu, multiplier * total - lagging / total)
        mass = 1.0
        # The reciprocal of the row's mass is concave in nu, so Newton's steps rise to the root.
        for _ in range(80):
            mass = slope = 0.0
            for i in range(first, last):
                inverse = 1.0 / (nu + lags[i])
                into[i] = multiplier * used[i] * inverse
                mass += into[i]
                slope += into[i] * inverse
            if mass < 1.0 + 1e-7:
                break
            nu += mass * (mass - 1.0) / slope
        for i in range(first, last):
            into[i] /= mass
            if used[i] > 0.0:
                reached += used[i] * math.log(into[i])
    return reached


@njit(cache=True, nogil=True, error_model="numpy")
def _solve(used: Floats, direction: Floats, level: float, row_starts: Ints, into: Floats) -> bool:
    """Fill `into` with the optimum; false if there is nowhere to go."""
    lags, trial = np.zeros(len(used)), np.empty(len(used))
    peak = spread = 0.0
    for row in range(len(row_starts) - 1):
        top, total, mean, square = -np.inf, 0.0, 0.0, 0.0
        for i in range(row_starts[row], row_starts[row + 1]):
            if used[i] > 0.0:
                top, total = max(top, direction[i]), total + used[i]
        for i in range(row_starts[row], row_starts[row + 1]):
            if used[i] > 0.0:
                lags[i], share = top - direction[i], used[i] / total
                peak += used[i] * math.log(share)
                mean, square = mean + share * lags[i], square + share * lags[i] ** 2
        spread += (square - 0.999 * mean**2) / max(total, 1.0)
    budget = peak - level
    if not (budget > 0.0 and spread > 1e-40):
        return False
    # Secant steps on log(loss) against log(multiplier), whose slope is -2 for a quadratic loss.
    at, slope = 0.5 * math.log(spread / (2.0 * budget)), -2.0
    low, high, lowest, last_at, last_miss = -np.inf, np.inf, at - 25.0, at, 0.0
    for attempt in range(40):
        loss = max(peak - _respond(math.exp(at), used, lags, row_starts, trial), 1e-12 * budget)
        miss = math.log(loss / budget) + _TOLERANCE
        if loss <= budget:
            high = at
            for i in range(row_starts[-1]):
                into[i] = trial[i]
            if miss > -_TOLERANCE or at < lowest:
                break
        else:
            low = at
        if attempt:
            slope = min((miss - last_miss) / (at - last_at), -0.02)
        last_at, last_miss = at, miss
        at -= max(min(miss / slope, 8.0), -8.0)
        if not low < at < high:
            at = 0.5 * (low + high)
    return high < np.inf


@njit(cache=True, nogil=True, error_model="numpy")
def furthest_points(
    points: Floats,
    directions: Floats,
    threshold: float,
    spare: float,
    allowed: Bools,
    row_starts: Ints,
    nodes: Ints,
    weights: Floats,
    counts: Floats,
    states: int,
    width: int,
    emission_start: int,
) -> Floats:
    """For each point, the best one along its direction in the inner set anchored there, or itself.

    While a point keeps more than `spare` of log-likelihood above the threshold, it becomes the next anchor.
    Entries past the rows of `row_starts` are held.
    """
    found, used, best = points.copy(), np.empty(len(allowed)), np.empty(len(allowed))
    for k in range(len(points)):
        gained = 0.0
        for step in range(_MAX_STEPS):
            slack = forward_backward(found[k], used, nodes, weights, counts, states, width, emission_start) - threshold
            if step and slack <= spare:
                break
            level = MARGIN - slack
            for i in range(row_starts[-1]):
                used[i] *= found[k, i]
                if used[i] > 0.0:
                    level += used[i] * math.log(found[k, i])
                if allowed[i]:
                    used[i] += COUNT_FLOOR
            if not _solve(used, directions[k], level, row_starts, best):
                break
            gain = 0.0
            for i in range(row_starts[-1]):
                gain += directions[k, i] * (best[i] - found[k, i])
                found[k, i] = best[i]
            gained += gain
            if gain <= _LEAST_GAIN * gained:
                break
    return found
