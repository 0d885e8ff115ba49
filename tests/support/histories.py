"""The optimum over whole histories by brute force, and models built to be full of ties."""

import itertools
import math

import numpy as np

import instances
from tests.support.oracle import dense_steps


def sequence_payoffs(model):
    """Per step, the reward earned by each combination of the agents' sequences of observations and actions."""
    agents, actions = len(model.agents), model.action_counts
    mass = np.ones((1,) * (agents + 1))
    for step, (arrival, earned) in enumerate(dense_steps(model)):
        states, seen, past = arrival.shape[1], arrival.shape[2:], mass.shape[:-1]
        present = np.tensordot(mass, arrival, 1)[..., None] * np.ones(math.prod(actions))
        # From (past.., state, seen.., actions..) to one axis of (past, seen, action) per agent, then the state.
        order = [axis for m in range(agents) for axis in (m, agents + 1 + m, 2 * agents + 1 + m)] + [agents]
        lengths = [p * o * a for p, o, a in zip(past, seen, actions, strict=True)]
        reach, payoff = (
            table.reshape(*past, states, *seen, *actions).transpose(order).reshape(*lengths, states)
            for table in (present, present * earned)
        )
        yield seen, model.discount**step * payoff.sum(axis=-1)
        if step + 1 < model.horizon:
            played = np.ravel_multi_index(
                np.ix_(*(np.arange(n) % a for n, a in zip(lengths, actions, strict=True))), actions
            )
            mass = (reach[..., None] * np.eye(math.prod(actions))[played][..., None, :]).reshape(*lengths, -1)


def every_tree(observations, actions):
    """Per step, a 0/1 table of which sequences each deterministic policy plays."""
    if not observations:
        return []
    below = every_tree(observations[1:], actions)
    branches = list(itertools.product(range(actions), range(len(below[0]) if below else 1)))
    chosen = np.array(list(itertools.product(branches, repeat=observations[0])))
    first = np.eye(actions)[chosen[..., 0]]
    return [first.reshape(len(chosen), -1)] + [
        (first[..., None] * later[chosen[..., 1]][:, :, None, :]).reshape(len(chosen), -1) for later in below
    ]


def brute_force_histories(model):
    """Try every policy tree of all agents but the last, which answers each by backward induction."""
    seen, payoffs = zip(*sequence_payoffs(model), strict=True)
    trees = [every_tree([own[m] for own in seen], count) for m, count in enumerate(model.action_counts[:-1])]
    onward = 0.0
    for step in reversed(range(model.horizon)):
        payoff = payoffs[step]
        for m, tree in enumerate(trees):
            payoff = np.moveaxis(np.tensordot(tree[step], payoff, (1, m)), 0, m)
        choices = (payoff + onward).reshape(*payoff.shape[:-1], -1, seen[step][-1], model.action_counts[-1])
        onward = choices.max(axis=-1).sum(axis=-1)
    return float(onward.max())


def tied_model(seed, actions=(2, 2), observations=(2, 2), states=3, horizon=3, discount=1.0):
    """Few distinct numbers, some of them tiny: histories merge, games fall apart and actions tie."""
    rng = np.random.default_rng(seed)

    def rows(*shape):
        table = rng.choice([0.0, 0.0, 0.0, 1.0, 1.0, 0.01], size=shape)
        table[..., 0] += table.sum(axis=-1) == 0
        return table / table.sum(axis=-1, keepdims=True)

    def drawn_from(few):
        return few[rng.integers(len(few), size=(*actions, states))]

    return instances.act_first(
        actions=actions,
        observations=observations,
        initial=rows(states),
        transition=drawn_from(rows(3, states)),
        emission=drawn_from(rows(3, math.prod(observations))).reshape(*actions, states, *observations),
        reward=rng.integers(-1, 2, size=(*actions, states)),
        horizon=horizon,
        discount=discount,
    )
