"""Seeded small models, and values by plain enumeration of their source tables."""

import itertools
import math

import numpy as np

import instances
from instances.models.base import at_step
from planner.policies.graph import Layer, memoryless_graph
from planner.policies.policy import seen_by_step


def random_rows(rng, *shape, sparsity=0.3):
    table = rng.dirichlet(np.full(shape[-1], 0.6), size=shape[:-1]) + 1e-3
    table *= (rng.random(shape) > sparsity) | (table == table.max(axis=-1, keepdims=True))
    return table / table.sum(axis=-1, keepdims=True)


def random_model(seed, actions=(2, 2), observations=(2, 2), states=3, horizon=3, order=None, discount=1.0):
    """Even seeds observe first and odd ones act first; every third has tables that differ by step."""
    rng = np.random.default_rng(seed)
    observes = seed % 2 == 0 if order is None else order == "observe"
    per_step = seed % 3 == 0 and horizon > 1
    steps, moves = ((horizon,), (horizon - observes,)) if per_step else ((), ())
    common = {
        "actions": actions,
        "observations": observations,
        "initial": random_rows(rng, states),
        "transition": random_rows(rng, *moves, *actions, states, states),
        "horizon": horizon,
        "discount": discount,
    }
    if observes:
        return instances.observe_first(
            emissions=[random_rows(rng, *steps, states, count) for count in observations],
            rewards=[rng.random((*steps, count)) for count in observations],
            **common,
        )
    emission = random_rows(rng, *steps, *actions, states, math.prod(observations))
    outcome_axes = (states, *observations) if seed % 4 == 1 else ()
    return instances.act_first(
        emission=emission.reshape(*steps, *actions, states, *observations),
        reward=rng.normal(size=(*steps, *actions, states, *outcome_axes)),
        **common,
    )


def random_graphs(model, seed, nodes=2):
    """A stochastic policy with memory."""
    rng = np.random.default_rng(seed)

    def layer(step, seen, actions):
        shape = (nodes if step else 1, seen, actions)
        return Layer(random_rows(rng, *shape), rng.integers(nodes if step + 1 < model.horizon else 1, size=shape))

    return tuple(
        tuple(layer(step, seen, actions) for step, seen in enumerate(seen_by_step(model, m)))
        for m, actions in enumerate(model.action_counts)
    )


def dense_steps(model):
    """Per step: P[(s, a) before, s, o_1..o_n] and the expected reward R[s, o_1..o_n, a]."""
    states, actions, counts = len(model.states), model.joint_actions, model.observation_counts
    arrival = model.initial.reshape(1, states, *[1] * len(counts))
    for step in range(model.horizon):
        signals = at_step(model.signals, step)
        moves = at_step(model.transitions, min(step, len(model.transitions) - 1)).toarray()
        if model.observes_first:
            emitted, earned = np.empty((states, *counts)), np.empty((states, *counts, actions))
            for state, *seen in np.ndindex(states, *counts):
                emitted[state, *seen] = math.prod(signals.emissions[m][state, o] for m, o in enumerate(seen))
                earned[state, *seen] = sum(signals.rewards[m][o] for m, o in enumerate(seen))
            yield arrival * emitted, earned
            arrival = moves.reshape(-1, states, *[1] * len(counts))
        else:
            emitted = signals.emission.toarray().reshape(states, actions, -1)
            joint = np.einsum("sat,tao->sato", moves.reshape(states, actions, states), emitted)
            earned = signals.reward.copy()
            if signals.outcome_reward is not None:
                earned += (joint * signals.outcome_reward.toarray().reshape(joint.shape)).sum(axis=(2, 3))
            earned = earned.reshape(states, *[1] * len(counts), actions)
            yield arrival, np.broadcast_to(earned, (*arrival.shape[1:], actions))
            arrival = joint.reshape(-1, states, *counts)


def enumerated_value(model, graphs):
    mass, value = {((0,) * len(graphs), 0): 1.0}, 0.0
    for step, (arrival, earned) in enumerate(dense_steps(model)):
        layers, following = [graph[step] for graph in graphs], {}
        for (nodes, row), weight in mass.items():
            for state, *seen in zip(*np.nonzero(arrival[row]), strict=True):
                for action, own in enumerate(np.ndindex(*model.action_counts)):
                    entries = list(zip(layers, zip(nodes, seen, own, strict=True), strict=True))
                    share = weight * arrival[row, state, *seen] * math.prod(x.choice[at] for x, at in entries)
                    if share > 0:
                        value += model.discount**step * share * earned[state, *seen, action]
                        key = (
                            tuple(x.successor[at] for x, at in entries),
                            state * model.joint_actions + action,
                        )
                        following[key] = following.get(key, 0.0) + share
        mass = following
    return value


def brute_force_memoryless(model):
    """The best value over every deterministic memoryless policy."""
    mass, values = np.ones((1, 1)), np.zeros(1)
    for step, (arrival, earned) in enumerate(dense_steps(model)):
        counts = arrival.shape[2:]
        own = [itertools.product(range(a), repeat=o) for a, o in zip(model.action_counts, counts, strict=True)]
        played = [
            [
                np.ravel_multi_index([rule[o] for rule, o in zip(rules, seen, strict=True)], model.action_counts)
                for seen in np.ndindex(*counts)
            ]
            for rules in itertools.product(*own)
        ]
        chosen = np.eye(model.joint_actions)[np.array(played)]
        present = np.tensordot(mass, arrival, 1).reshape(len(mass), arrival.shape[1], -1)
        gains = np.einsum("pso,soa,roa->pr", present, earned.reshape(*present.shape[1:], -1), chosen, optimize=True)
        values = (values[:, None] + model.discount**step * gains).ravel()
        if step + 1 < model.horizon:
            mass = np.einsum("pso,roa->prsa", present, chosen).reshape(len(values), -1)
    return values.max()


def constant_graphs(model, action=0):
    return tuple(
        memoryless_graph([np.full(seen, action) for seen in seen_by_step(model, m)], count)
        for m, count in enumerate(model.action_counts)
    )
