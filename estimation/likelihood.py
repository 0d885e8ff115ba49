"""The log-likelihood of a chain's episodes given their inputs, its gradient, and closed-form EM.

Scaled forward-backward on the tree of prefixes: exact, and without underflow at any horizon. A pass
costs S^2 for each distinct prefix. EM is accelerated by squared extrapolation (SQUAREM), which is
kept only when it gains, and ends at a local maximum.
"""

import math

import numpy as np
from numba import njit, uint64

from estimation.sequences import BLANK, EMIT, ENDING, MOVE, PARENT, SEEN, STAY, THROUGH, Sequences
from instances.arrays import Floats, Ints
from instances.errors import InputError

# A state whose probability underflowed to 0 can have a backward message that would overflow.
_HUGE = 1e250


def log_likelihood(data: Sequences, theta: Floats) -> float:
    """Minus infinity if `theta` rules out one of the episodes."""
    return forward_backward(_checked(data, theta), np.empty(0), *data.layout)


def likelihood_gradient(data: Sequences, theta: Floats) -> tuple[float, Floats]:
    """The log-likelihood and its partial derivatives, taking every entry as free."""
    gradient = np.empty(data.shape.size)
    return forward_backward(_checked(data, theta), gradient, *data.layout), gradient


def expected_counts(data: Sequences, theta: Floats) -> tuple[float, Floats]:
    """The log-likelihood, and how often each entry is expected to have been used: the E step."""
    value, gradient = likelihood_gradient(data, theta)
    return value, gradient * theta


def run_em(
    data: Sequences, start: Floats, prior: Floats | None = None, passes: int = 3000, gain: float = 1e-9
) -> Floats:
    """Climb from `start` until a cycle gains less than `gain`, or for about `passes` E steps.

    `prior` holds pseudo-counts. Rows with neither data nor prior keep their start.
    """
    prior = np.zeros(data.shape.size) if prior is None else prior
    return _climb(_checked(data, start).copy(), prior, data.shape.row_starts, passes, gain, *data.layout)


def _checked(data: Sequences, theta: Floats) -> Floats:
    if np.shape(theta) != (data.shape.size,):
        raise InputError(f"this chain has {data.shape.size} parameters, not {np.shape(theta)}")
    return np.ascontiguousarray(theta, dtype=np.float64)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
def forward_backward(
    theta: Floats,
    gradient: Floats,
    nodes: Ints,
    weights: Floats,
    counts: Floats,
    states: int,
    width: int,
    emission_start: int,
) -> float:
    """The log-likelihood. Fills `gradient`, unless that is empty."""
    total = 0.0
    for i in range(len(gradient)):
        gradient[i] = 0.0
    for i in range(len(counts)):
        if counts[i] > 0.0:
            if theta[i] <= 0.0:
                return -np.inf
            total += counts[i] * math.log(theta[i])
            if len(gradient):
                gradient[i] = counts[i] / theta[i]
    # Unsigned indices spare a test for negative ones in every inner loop.
    size, stride = uint64(states), uint64(width)
    # For each node and state: its belief before the emission over the node's scale, and after it.
    before, after = np.empty(len(nodes) * states), np.empty(len(nodes) * states)
    inverse_scales = np.empty(len(nodes))
    for node in range(1, len(nodes)):
        here, above = uint64(node * states), uint64(nodes[node, PARENT] * states)
        move = uint64(states + nodes[node, MOVE] * states * states)
        emit = uint64(emission_start + nodes[node, EMIT] * states * width + nodes[node, SEEN])
        scale = 0.0
        for s in range(size):
            if above == 0:
                mass = theta[s]
            elif nodes[node, MOVE] == STAY:
                mass = after[above + s]
            else:
                mass = 0.0
                for r in range(size):
                    mass += after[above + r] * theta[move + r * size + s]
            before[here + s] = mass
            if nodes[node, EMIT] != BLANK:
                mass *= theta[emit + s * stride]
            after[here + s] = mass
            scale += mass
        if not scale > 1e-300:
            return -np.inf
        total += weights[node, THROUGH] * math.log(scale)
        inverse_scales[node] = inverse = 1.0 / scale
        for s in range(size):
            after[here + s] *= inverse
    if len(gradient) == 0:
        return total
    messages = np.zeros(len(nodes) * states)
    for node in range(len(nodes) - 1, 0, -1):
        here, above = uint64(node * states), uint64(nodes[node, PARENT] * states)
        move = uint64(states + nodes[node, MOVE] * states * states)
        emit = uint64(emission_start + nodes[node, EMIT] * states * width + nodes[node, SEEN])
        for s in range(size):
            message = min((messages[here + s] + weights[node, ENDING]) * inverse_scales[node], _HUGE)
            if nodes[node, EMIT] != BLANK:
                gradient[emit + s * stride] += before[here + s] * message
                message *= theta[emit + s * stride]
            if above == 0:
                gradient[s] += message
            elif nodes[node, MOVE] == STAY:
                messages[above + s] += message
            else:
                for r in range(size):
                    gradient[move + r * size + s] += after[above + r] * message
                    messages[above + r] += theta[move + r * size + s] * message
    return total


@njit(cache=True, nogil=True, error_model="numpy")
def _maximise(theta: Floats, gradient: Floats, prior: Floats, row_starts: Ints, into: Floats) -> float:
    """The M step, written `into`. Returns the log prior of `theta`."""
    log_prior = 0.0
    for row in range(len(row_starts) - 1):
        total = 0.0
        for i in range(row_starts[row], row_starts[row + 1]):
            into[i] = theta[i] * gradient[i] + prior[i]
            total += into[i]
            if prior[i] > 0.0:
                log_prior += prior[i] * math.log(max(theta[i], 1e-300))
        for i in range(row_starts[row], row_starts[row + 1]):
            into[i] = into[i] / total if total > 0.0 else theta[i]
    return log_prior


@njit(cache=True, nogil=True, error_model="numpy")
def _extrapolate(start: Floats, once: Floats, twice: Floats, row_starts: Ints, longest: float, into: Floats) -> float:
    """Follow the curve through three EM iterates for the returned length; 1 would give `twice`."""
    speed = bend = 0.0
    for i in range(len(start)):
        speed += (once[i] - start[i]) ** 2
        bend += (twice[i] - 2.0 * once[i] + start[i]) ** 2
    length = min(max(math.sqrt(speed / (bend + 1e-300)), 1.0), longest)
    for row in range(len(row_starts) - 1):
        total = 0.0
        for i in range(row_starts[row], row_starts[row + 1]):
            moved = start[i] + length * (2.0 * (once[i] - start[i]) + length * (twice[i] - 2.0 * once[i] + start[i]))
            into[i] = max(moved, 0.1 * twice[i])
            total += into[i]
        for i in range(row_starts[row], row_starts[row + 1]):
            into[i] /= total
    return length


@njit(cache=True, nogil=True, error_model="numpy")
def _climb(
    theta: Floats,
    prior: Floats,
    row_starts: Ints,
    passes: int,
    gain: float,
    nodes: Ints,
    weights: Floats,
    counts: Floats,
    states: int,
    width: int,
    emission_start: int,
) -> Floats:
    # The current point, two EM steps from it, the extrapolation, and one EM step from that.
    points, scores, gradient = np.empty((5, len(theta))), np.empty(4), np.empty(len(theta))
    best, longest = -np.inf, 4.0
    for _ in range((passes + 2) // 3):
        for i in range(len(theta)):
            points[0, i] = theta[i]
        length = 1.0
        for k in (0, 1, 3):
            if k == 3:
                length = _extrapolate(points[0], points[1], points[2], row_starts, longest, points[3])
            scores[k] = forward_backward(points[k], gradient, nodes, weights, counts, states, width, emission_start)
            scores[k] += _maximise(points[k], gradient, prior, row_starts, points[k + 1])
        if not scores[1] > -np.inf:
            break
        gained = scores[3] >= scores[1]
        longest = (4.0 * longest if length == longest else longest) if gained else max(length / 4.0, 1.0)
        for i in range(len(theta)):
            theta[i] = points[4 if gained else 2, i]
        score = max(scores[1], scores[3])
        if score - max(best, scores[0]) < gain:
            break
        best = score
    return theta
