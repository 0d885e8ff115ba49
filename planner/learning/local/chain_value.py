"""The value of memoryless rules on one hidden chain, and its gradient in the chain's parameters.

Exact, by one pass forwards and one backwards. Each step costs S^2 for every action that is played.
"""

from typing import NamedTuple

import numpy as np

from estimation.sequences import STAY
from instances.arrays import Floats, Ints
from planner.core.kernels import compiled
from planner.policies.graph import Graph


class Course(NamedTuple):
    """How a chain is played. At stage h an action a is chosen on the last observation (0 at first).

    That earns `acting[h, s, a]`, moves the state by the block that starts at `theta[moves[h, a]]`, or
    not at all if that is `STAY`, and shows o by the block at `theta[emits[h, a]]`, whose rows are `width`
    long. Seeing o in the new state earns `seeing[h, a, s, o]`. Rewards are already discounted.
    """

    moves: Ints
    emits: Ints
    width: int
    acting: Floats
    seeing: Floats


@compiled
def add_values(
    points: Floats,
    start: int,
    rules: Floats,
    values: Floats,
    gradients: Floats,
    moves: Ints,
    emits: Ints,
    width: int,
    acting: Floats,
    seeing: Floats,
) -> None:
    """Add to `values[k]` and `gradients[k, start:]` those of `rules[k, h, o, a]` at `points[k, start:]`."""
    stages, actions, states, seen = seeing.shape
    # By stage: the chance of (state, last observation), of (action, state), and of (action, new state).
    reached = np.empty((stages + 1, states, seen))
    played, moved = np.empty((stages, actions, states)), np.empty((stages, actions, states))
    used = np.empty((stages, actions), np.bool_)
    later, sooner, worth = np.empty((states, seen)), np.empty((states, seen)), np.empty(states)
    for k in range(len(points)):
        theta, gradient = points[k, start:], gradients[k, start:]
        reached.fill(0.0)
        moved.fill(0.0)
        for s in range(states):
            reached[0, s, 0] = theta[s]
        for h in range(stages):
            for a in range(actions):
                used[h, a] = False
                for o in range(seen):
                    used[h, a] |= rules[k, h, o, a] > 0.0
                if not used[h, a]:
                    continue
                for s in range(states):
                    mass = 0.0
                    for o in range(seen):
                        mass += reached[h, s, o] * rules[k, h, o, a]
                    played[h, a, s] = mass
                    if moves[h, a] == STAY:
                        moved[h, a, s] = mass
                    elif mass > 0.0:
                        for t in range(states):
                            moved[h, a, t] += mass * theta[moves[h, a] + s * states + t]
                for t in range(states):
                    for o in range(seen):
                        reached[h + 1, t, o] += moved[h, a, t] * theta[emits[h, a] + t * width + o]
        later.fill(0.0)
        for h in range(stages - 1, -1, -1):
            sooner.fill(0.0)
            for a in range(actions):
                if not used[h, a]:
                    continue
                for t in range(states):
                    worth[t] = 0.0
                    for o in range(seen):
                        at, gain = emits[h, a] + t * width + o, later[t, o] + seeing[h, a, t, o]
                        worth[t] += theta[at] * gain
                        gradient[at] += moved[h, a, t] * gain
                for s in range(states):
                    gain = acting[h, s, a]
                    if moves[h, a] == STAY:
                        gain += worth[s]
                    else:
                        for t in range(states):
                            at = moves[h, a] + s * states + t
                            gain += theta[at] * worth[t]
                            gradient[at] += played[h, a, s] * worth[t]
                    for o in range(seen):
                        sooner[s, o] += rules[k, h, o, a] * gain
            later, sooner = sooner, later
        for s in range(states):
            values[k] += theta[s] * later[s, 0]
            gradient[s] += later[s, 0]


def rules_of(graph: Graph, observes_first: bool, seen: int) -> Floats:
    """A memoryless graph as `rules[h, o, a]`. Where agents observe first, stage 0 only shows the first observation."""
    rules = np.zeros((len(graph), seen, graph[0].choice.shape[2]))
    rules[0, :, 0] = 1.0
    for h, layer in enumerate(graph[: len(graph) - observes_first], observes_first):
        rules[h] = layer.choice[0]
    return rules


def joint_rules(first: Floats, second: Floats) -> Floats:
    """Two agents' `rules[..., h, o, a]` as one agent's, numbered row-major."""
    product = first[..., :, None, :, None] * second[..., None, :, None, :]
    return product.reshape(*product.shape[:-4], first.shape[-2] * second.shape[-2], -1)
