"""Values, flows and gradients on the lattice, each exact and linear in its edges.

With `radii`, the pass is *relaxed*: the point's budget rows are the centres of L1 balls, with the
radius `radii[row]`, and every spot picks the best row of its ball for each hidden state apart.
"""

from typing import NamedTuple

import numpy as np

from estimation.l1_ball import best_in_ball
from instances.arrays import Floats
from planner.core.kernels import compiled, inner
from planner.learning.knapsack.lattice import CELL, Network

PLAIN = np.empty(0)
_NO_MASS = np.empty((0, 0))
# Flow that leaks to every edge, so that rules which a policy never reaches are still chosen sensibly.
_LEAK = 1e-9
_MOST_SWEEPS = 8


class Flow(NamedTuple):
    """`mass[vertex, s]` is the probability of passing through, and `gains[edge]` the value's slope in the play.

    `gradient` is its slope in the point; in a relaxed pass, the budgets' entries hold the flow through them instead.
    """

    value: float
    mass: Floats
    gradient: Floats
    gains: Floats


def values_of(network: Network, point: Floats, play: Floats, radii: Floats = PLAIN) -> Floats:
    """`[vertex, s]`: the reward still to come."""
    return _backward(network, point, radii, play, _NO_MASS)


def value_of(network: Network, point: Floats, play: Floats, radii: Floats = PLAIN) -> float:
    return float(values_of(network, point, play, radii)[0] @ point[: network.states])


def flow_of(network: Network, point: Floats, play: Floats, radii: Floats = PLAIN) -> Flow:
    values = values_of(network, point, play, radii)
    return Flow(float(values[0] @ point[: network.states]), *_forward(network, point, radii, play, values, 0.0))


def improved(network: Network, point: Floats, play: Floats, radii: Floats = PLAIN) -> tuple[float, Floats]:
    """A deterministic play that no change of one step's rules improves, and its value: a local search.

    Where cells have one history each and the pass is plain, it is the optimum.
    """
    play, values = play.copy(), values_of(network, point, play, radii)
    for _ in range(_MOST_SWEEPS):
        before = play.copy()
        values = _backward(network, point, radii, play, _forward(network, point, radii, play, values, _LEAK)[0])
        if np.array_equal(play, before):
            break
    return float(values[0] @ point[: network.states]), play


@inner
def _pick_row(
    network: Network, point: Floats, radii: Floats, values: Floats, spot: int, s: int, onward: Floats, row: Floats
) -> int:
    """Fills the spot's distribution over levels and their values, and returns how many there are."""
    first, at = network.starts[spot], network.rows[spot]
    width = 1 + network.starts[spot + 1] - first
    for level in range(width):
        onward[level] = values[network.targets[first + level - 1], s] if level else 0.0
        row[level] = point[at + level]
    if len(radii):
        best_in_ball(point[at : at + width], radii[at], onward[:width], row[:width])
    return width


@compiled
def _backward(network: Network, point: Floats, radii: Floats, play: Floats, mass: Floats) -> Floats:
    """Given `mass`, also rewrites `play` with each rule's best action for it."""
    states, actions, observations = network.states, network.actions, network.rewards.shape[1]
    values, ahead = np.zeros((len(network.rows), states)), np.zeros((actions, states))
    onward, row = np.empty(len(point)), np.empty(len(point))
    for v in range(len(values) - 1, -1, -1):
        if network.rows[v] != CELL:
            for s in range(states):
                for level in range(_pick_row(network, point, radii, values, v, s, onward, row)):
                    values[v, s] += row[level] * onward[level]
            continue
        step, choices = network.steps[v], actions if v + 1 < len(values) else 0
        for o in range(observations):
            edge, emit = network.starts[v] + o * actions, network.emits[step] + o
            best, most = 0, -np.inf
            for a in range(choices):
                move, target, gain = network.moves[step] + a * states * states, network.targets[edge + a], 0.0
                for s in range(states if len(mass) or play[edge + a] else 0):
                    total = 0.0
                    for t in range(states):
                        total += point[move + s * states + t] * values[target, t]
                    ahead[a, s] = total
                    if len(mass):
                        gain += mass[v, s] * (point[emit + s * observations] + _LEAK) * total
                if gain > most:
                    best, most = a, gain
            for a in range(choices if len(mass) else 0):
                play[edge + a] = a == best
            for s in range(states):
                total = network.rewards[step, o]
                for a in range(choices):
                    total += play[edge + a] * ahead[a, s]
                values[v, s] += point[emit + s * observations] * total
    return values


@compiled
def _forward(
    network: Network, point: Floats, radii: Floats, play: Floats, values: Floats, leak: float
) -> tuple[Floats, Floats, Floats]:
    states, actions, observations = network.states, network.actions, network.rewards.shape[1]
    mass, gradient, gains = np.zeros(values.shape), np.zeros(len(point)), np.zeros(len(play))
    onward, row = np.empty(len(point)), np.empty(len(point))
    for s in range(states):
        mass[0, s], gradient[s] = point[s], values[0, s]
    for v in range(len(mass)):
        step, choices = network.steps[v], actions if v + 1 < len(mass) else 0
        for s in range(states):
            here = mass[v, s]
            if here == 0.0:
                continue
            if network.rows[v] != CELL:
                for level in range(_pick_row(network, point, radii, values, v, s, onward, row)):
                    gradient[network.rows[v] + level] += here * (row[level] if len(radii) else onward[level])
                    if level:
                        mass[network.targets[network.starts[v] + level - 1], s] += here * (row[level] + leak)
                continue
            for o in range(observations):
                emit = network.emits[step] + s * observations + o
                gradient[emit] += here * network.rewards[step, o]
                for a in range(choices):
                    edge, move = network.starts[v] + o * actions + a, network.moves[step] + (a * states + s) * states
                    target, taken, ahead = network.targets[edge], here * point[emit] * (play[edge] + leak), 0.0
                    for t in range(states):
                        ahead += point[move + t] * values[target, t]
                        mass[target, t] += taken * point[move + t]
                        gradient[move + t] += taken * values[target, t]
                    gradient[emit] += here * play[edge] * ahead
                    gains[edge] += here * point[emit] * ahead
    return mass, gradient, gains
