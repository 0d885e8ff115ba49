"""The best policy of one agent whose payoff is a table over its own sequences. Exact.

`payoff[o_1, a_1, ..., o_k, a_k]` already includes the chance of the observations, so a policy
earns the sum of the entries it agrees with. Over whole histories the best is found backwards;
with less memory, by trying every rule but the last. The bottleneck is the number of those rules.
"""

import math

import numpy as np
from scipy.sparse import eye_array

from instances.arrays import Floats, Ints
from planner.core.process import Process, make_step
from planner.factored.rules import RuleSpace

_MAX_ENUMERATED = 2_000_000


def best_over_histories(payoff: Floats) -> tuple[float, list[Ints]]:
    """The optimum, and at each step the action for every history of observations."""
    best = []
    while payoff.ndim:
        best.append(payoff.argmax(axis=-1).reshape(-1, payoff.shape[-2]))
        actions = payoff.shape[-1]
        payoff = payoff.max(axis=-1).sum(axis=-1)
    played, sequences = [], np.zeros(1, dtype=np.intp)
    for table in best[::-1]:
        played.append(table[sequences].ravel())
        sequences = (sequences[:, None] * table.shape[1] + np.arange(table.shape[1])).ravel() * actions + played[-1]
    return float(payoff), played


def enumerable(space: RuleSpace) -> bool:
    pairs, rules = math.prod(space.last.choice.shape), 1
    for h, step in enumerate(space.steps[:-1]):
        rules *= step.actions ** min(step.views, 64)
        if (
            rules * space.nodes[h + 1] * pairs * max(pairs ** (len(space.steps) - h - 2), space.nodes[h])
            > _MAX_ENUMERATED
        ):
            return False
    return True


def best_by_enumeration(payoff: Floats, space: RuleSpace) -> tuple[float, list[Ints]]:
    """The optimum in `space`, and at each step the action for every view."""
    *early, last = space.steps
    table = payoff.reshape(1, -1)  # [rules so far, (node, the rest of the sequence)]
    for step in early:
        options, nodes = len(step.tensor), step.tensor.shape[-1]
        moves = np.moveaxis(step.tensor, -1, 1).reshape(options * nodes, -1)
        table = (moves @ table.reshape(len(table), moves.shape[1], -1)).reshape(len(table) * options, -1)
    scores = np.zeros((last.views, len(table), last.actions))
    np.add.at(scores, last.view.ravel(), table.reshape(len(table), -1, last.actions).swapaxes(0, 1))
    totals = scores.max(axis=2).sum(axis=0)
    best = totals.argmax()
    rules = np.unravel_index(best, [len(step.tensor) for step in early])
    played = [step.played([int(rule)]) for step, rule in zip(early, rules, strict=True)]
    return float(totals[best]), [*played, scores[:, best].argmax(axis=1)]


def sequence_process(payoff: Floats) -> Process:
    """A process with the same values: observations are uniform, and the state is the sequence so far."""
    observations, actions = payoff.shape[:2]
    horizon, steps = payoff.ndim // 2, []
    for h in range(horizon):
        sequences = (observations * actions) ** h
        states = np.arange(sequences * observations)
        reward = payoff.reshape(-1, actions) * observations**horizon if h + 1 == horizon else None
        steps.append(
            make_step(
                eye_array(sequences, format="csr"),
                states // observations,
                states,
                states % observations,
                np.full(len(states), 1 / observations),
                (observations,),
                np.zeros((len(states), actions)) if reward is None else reward,
            )
        )
    return Process(tuple(steps), (actions,))
