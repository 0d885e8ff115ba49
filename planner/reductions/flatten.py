"""A small factored team as one Dec-POMDP over the joint state. Exact, and exponential in the team."""

import itertools
import math

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Floats, Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within
from instances.models.base import Agent, at_step
from instances.models.decpomdp import DecPOMDP, StateSignals
from instances.models.factored import FactoredModel


def flat_entries(model: FactoredModel) -> int:
    """How many entries the flattened transition tables have."""
    steps = max(len(agent.tables.transition) for agent in model.agents)
    return steps * math.prod(len(agent.states) ** 2 * len(agent.actions) for agent in model.agents)


def flattened(model: FactoredModel) -> DecPOMDP:
    """The same team, policies and values. Joint states are numbered row-major."""
    require_within("entries of the flattened model", flat_entries(model), MAX_TABLE_ENTRIES, "use a smaller team")
    tables = [agent.tables for agent in model.agents]
    own_states = _digits([len(agent.states) for agent in model.agents])
    signals = tuple(
        StateSignals(
            tuple(at_step(own.emission, step)[states] for own, states in zip(tables, own_states, strict=True)),
            tuple(at_step(own.reward, step) for own in tables),
        )
        for step in range(max(max(len(own.emission), len(own.reward)) for own in tables))
    )
    steps = max(len(own.transition) for own in tables)
    return DecPOMDP(
        name=model.name,
        stated_horizon=model.stated_horizon,
        discount=model.discount,
        agents=tuple(Agent(agent.name, agent.actions, agent.observations) for agent in model.agents),
        states=_state_names(model),
        initial=np.prod([own.initial[states] for own, states in zip(tables, own_states, strict=True)], axis=0),
        transitions=tuple(csr_array(_joint_transition(model, step)) for step in range(steps)),
        signals=signals,
    )


def _digits(counts: list[int] | tuple[int, ...]) -> list[Ints]:
    """Each agent's own index in every joint index."""
    joint = np.arange(math.prod(counts))
    return [joint // math.prod(counts[m + 1 :]) % count for m, count in enumerate(counts)]


def _state_names(model: FactoredModel) -> tuple[str, ...]:
    names = tuple("_".join(own) for own in itertools.product(*(agent.states for agent in model.agents)))
    # Own names that contain the separator can collide.
    return names if len(set(names)) == len(names) else tuple(f"{name}_{i}" for i, name in enumerate(names))


def _joint_transition(model: FactoredModel, step: int) -> Floats:
    own_actions = _digits(model.action_counts)
    joint = np.ones((len(own_actions[0]), 1, 1))
    for m, agent in enumerate(model.agents):
        inputs = np.ravel_multi_index([own_actions[k] for k in model.input_agents(m)], model.input_shape(m))
        own = at_step(agent.tables.transition, step)[inputs]
        states = joint.shape[1] * own.shape[1]
        joint = (joint[:, :, None, :, None] * own[:, None, :, None, :]).reshape(-1, states, states)
    return joint.swapaxes(0, 1).reshape(-1, joint.shape[1])
