"""The pairwise reduction: what one agent, or two, see of a team whose other members are memoryless.

Given the state, the others' observations and so their actions are independent of everything before. They
fold into the transition, and leave a small POMDP over the shared state (eq. 19-20). Observations are
independent given the state, so that transition depends on the group's actions and not on what it saw.
Exact. Deriving these models reads the joint table; learning them needs only their sizes.
"""

import functools
from collections.abc import Sequence

import numpy as np

from estimation.chain import ChainShape
from estimation.episodes import reward_tables
from estimation.sequences import STAY
from instances.arrays import Floats
from instances.domains.tables import joint_rows
from instances.errors import InputError
from instances.models.base import Model, at_step
from instances.models.decpomdp import DecPOMDP, StateSignals
from instances.models.local import LocalTables
from planner.learning.local.chain_value import Course, add_values, joint_rules, rules_of
from planner.policies.graph import Graphs

# One agent, or two in rising order. Their joint observations and actions are numbered row-major.
Group = tuple[int, ...]


def group_of(central: int, partner: int) -> Group:
    return tuple(sorted({central, partner}))


def pairwise_models(model: Model, graphs: Graphs, central: int) -> list[LocalTables]:
    """For each agent m, the POMDP of `group_of(central, m)` while the rest play `graphs`, with m's reward."""
    team = _checked(model, graphs)
    signals = [each for each in team.signals if isinstance(each, StateSignals)]
    states, steps = len(team.states), range(max(team.horizon - 1, 1))
    tables = [each.toarray().reshape(states, *team.action_counts, states) for each in team.transitions]
    # chances[h][m][s, a]: what agent m plays in state s.
    chances = [
        [e @ graph[h].choice[0] for e, graph in zip(at_step(signals, h).emissions, graphs, strict=True)] for h in steps
    ]
    found = []
    for partner in range(len(graphs)):
        group = group_of(central, partner)
        moves = [_folded(at_step(tables, h), chances[h], group) for h in steps]
        emissions = [joint_rows([each.emissions[m] for m in group]) for each in signals]
        found.append(
            LocalTables(team.initial, np.array(moves), np.array(emissions), group_reward(team, group, partner))
        )
    return found


def pairwise_values(model: Model, graphs: Graphs, central: int) -> Floats:
    """Each agent's share of the value, computed in its pairwise model alone."""
    shares = np.zeros(len(graphs))
    for partner, tables in enumerate(pairwise_models(model, graphs, central)):
        chain = ChainShape.like(tables, model.horizon)
        own = (rules_of(graphs[m], True, model.observation_counts[m]) for m in group_of(central, partner))
        point, rules = chain.flat(tables)[None], functools.reduce(joint_rules, own)[None]
        course = group_course(model, chain, tables.reward)
        add_values(point, 0, rules, shares[partner : partner + 1], np.zeros(point.shape), *course)
    return shares


def group_reward(shape: Model, group: Group, earner: int) -> Floats:
    """`[step, o]`: what `earner` gets for each of the group's observations."""
    seen = np.indices([shape.observation_counts[m] for m in group])[group.index(earner)]
    return reward_tables(shape)[earner][:, seen.ravel()]


def group_course(shape: Model, chain: ChainShape, reward: Floats) -> Course:
    horizon, actions = shape.horizon, chain.transitions[1]
    moves, emits = np.full((horizon, actions), STAY), np.empty((horizon, actions), dtype=np.int64)
    moves[1:] = chain.positions.transition[: horizon - 1, :, 0, 0]
    emits[:] = chain.positions.emission[:, :1, 0]
    seeing = np.empty((horizon, actions, chain.states, chain.observations))
    seeing[:] = (shape.discount ** np.arange(horizon)[:, None] * reward)[:, None, None]
    return Course(moves, emits, chain.observations, np.zeros((horizon, chain.states, actions)), seeing)


def _checked(model: Model, graphs: Graphs) -> DecPOMDP:
    if not isinstance(model, DecPOMDP) or not model.observes_first:
        raise InputError("the pairwise reduction needs a shared state and emissions that depend on it alone")
    if any(len(layer.choice) > 1 for graph in graphs for layer in graph):
        raise InputError("the pairwise reduction needs memoryless policies")
    return model


def _folded(table: Floats, chances: Sequence[Floats], group: Group) -> Floats:
    """`table[s, a_1, ..., a_n, s']` averaged over the actions of those outside the group, as `[a, s, s']`."""
    states = len(table)
    for m in reversed(range(len(chances))):
        if m not in group:
            table = np.einsum("sa...,sa->s...", np.moveaxis(table, m + 1, 1), chances[m])
    return table.reshape(states, -1, states).swapaxes(0, 1)
