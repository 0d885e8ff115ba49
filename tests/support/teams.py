"""Seeded factored and knapsack models, and a knapsack's values by plain enumeration."""

import dataclasses
import functools
import itertools
import math

import numpy as np

from instances.models.base import Agent, at_step
from instances.models.factored import FactoredAgent, FactoredModel
from instances.models.knapsack import Budget, KnapsackModel
from instances.models.local import LocalTables
from planner.policies.graph import deterministic_layer
from planner.policies.policy import seen_by_step
from tests.support.oracle import random_rows

SHAPES = {
    "alone": [()],
    "apart": [(), ()],
    "chain": [(), (0,), (1,)],
    "mutual": [(1,), (0,)],
    "ring": [(2,), (0,), (1,)],
    "star": [(), (0,), (0,)],
    "funnel": [(2, 1), (), ()],
    "triangle": [(), (0,), (1, 0)],
    "diamond": [(), (0,), (0,), (1, 2)],
}


def _names(prefix, count):
    return tuple(f"{prefix}{i}" for i in range(count))


def random_tables(rng, states, observations, inputs, horizon, per_step):
    steps = horizon if per_step else 1
    return LocalTables(
        random_rows(rng, states),
        random_rows(rng, max(steps - 1, 1), inputs, states, states),
        random_rows(rng, steps, states, observations),
        rng.random((steps, observations)),
    )


def random_team(seed, parents, horizon=3, sizes=None, discount=1.0):
    """`sizes[m]` is (states, observations, actions). Every third seed has tables that differ by step."""
    rng = np.random.default_rng(seed)
    sizes = sizes or [(2, 2, 2)] * len(parents)
    agents = tuple(
        FactoredAgent(
            f"agent{m}",
            _names("a", actions),
            _names("o", seen),
            _names("s", states),
            tuple(parents[m]),
            random_tables(rng, states, seen, math.prod(sizes[k][2] for k in (m, *parents[m])), horizon, seed % 3 == 0),
        )
        for m, (states, seen, actions) in enumerate(sizes)
    )
    return FactoredModel(agents=agents, stated_horizon=horizon, discount=discount)


def random_knapsack(seed, capacities=(2,), sizes=(2, 2, 2), horizon=3, discount=1.0):
    rng = np.random.default_rng(seed)
    states, seen, actions = sizes
    steps = (horizon - 1,) if seed % 3 == 0 and horizon > 1 else ()
    return KnapsackModel(
        agent=Agent("agent", _names("a", actions), _names("o", seen)),
        states=_names("s", states),
        tables=random_tables(rng, states, seen, actions, horizon, seed % 3 == 0),
        budgets=tuple(
            Budget.from_costs(f"b{i}", capacity, random_rows(rng, *steps, seen, actions, 3))
            for i, capacity in enumerate(capacities)
        ),
        stated_horizon=horizon,
        discount=discount,
    )


def _level_moves(model, step, levels, seen, action):
    rows = [at_step(b.transition, step)[level, seen, action] for b, level in zip(model.budgets, levels, strict=True)]
    for after in itertools.product(*(np.flatnonzero(row) for row in rows)):
        if all(after):
            yield after, math.prod(row[level] for row, level in zip(rows, after, strict=True))


def knapsack_value(model, graph):
    tables = model.tables

    @functools.cache
    def onward(step, state, levels, node):
        value = 0.0
        for seen, chance in enumerate(at_step(tables.emission, step)[state]):
            value += chance * at_step(tables.reward, step)[seen]
            view = np.ravel_multi_index((seen, *levels), model.view_shape)
            for action in range(len(model.agent.actions) if step + 1 < model.horizon else 0):
                share, successor = (table[node, view, action] for table in graph[step])
                for after, spent in _level_moves(model, step, levels, seen, action):
                    for following, moved in enumerate(at_step(tables.transition, step)[action, state]):
                        weight = model.discount * chance * share * spent * moved
                        value += weight * onward(step + 1, following, after, successor)
        return value

    full = tuple(budget.capacity for budget in model.budgets)
    return sum(chance * onward(0, state, full, 0) for state, chance in enumerate(tables.initial))


def knapsack_history_optimum(model):
    """The best value over whole histories, by recursion on unnormalised beliefs."""
    tables = model.tables

    def best(step, belief, levels):
        value = 0.0
        for seen, reward in enumerate(at_step(tables.reward, step)):
            joint = belief * at_step(tables.emission, step)[:, seen]
            value += joint.sum() * reward
            if step + 1 < model.horizon:
                value += model.discount * max(
                    sum(
                        spent * best(step + 1, joint @ moves, after)
                        for after, spent in _level_moves(model, step, levels, seen, action)
                    )
                    for action, moves in enumerate(at_step(tables.transition, step))
                )
        return value

    return best(0, tables.initial, tuple(budget.capacity for budget in model.budgets))


def mixed_team(seed, shape, horizon, most=3):
    """Agents have from 1 to `most` states, observations and actions each."""
    sizes = np.random.default_rng(seed).integers(1, most + 1, size=(len(SHAPES[shape]), 3)).tolist()
    return random_team(seed, SHAPES[shape], horizon, sizes, discount=0.9)


def paying_only(model, agent):
    tables = [own.tables for own in model.agents]
    return model.with_tables([dataclasses.replace(t, reward=t.reward * (m == agent)) for m, t in enumerate(tables)])


def line_parents(count, closed=False):
    return [((m - 1) % count,) if m or closed else () for m in range(count)]


def grid_parents(side):
    return [(m - side,) * (m >= side) + (m - 1,) * (m % side > 0) for m in range(side * side)]


def every_graph(model, agent, memory):
    """Each deterministic policy of one agent with a window of `memory`, as a tree over its observations."""
    seen, actions = seen_by_step(model, agent), model.action_counts[agent]
    deciding = model.horizon - model.observes_first

    def grown(layers, histories):
        h = len(layers)
        if h == model.horizon:
            yield tuple(layers)
            return
        whole = [(*history, o) for history in histories for o in range(seen[h])]
        views = sorted({history[-2 * memory - 1 :] for history in whole})
        for rule in itertools.product(range(actions if h < deciding else 1), repeat=len(views)):
            played = [rule[views.index(history[-2 * memory - 1 :])] for history in whole]
            successors = np.arange(len(whole)).reshape(-1, seen[h]) * (h + 1 < model.horizon)
            layer = deterministic_layer(np.reshape(played, successors.shape), actions, successors)
            yield from grown([*layers, layer], [(*history, a) for history, a in zip(whole, played, strict=True)])

    return grown([], [()])
