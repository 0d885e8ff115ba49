"""Each agent's term of the Q function at a joint history. Exact.

Given everyone's actions, the agents' states are independent. So each agent's belief is filtered
on its own, and the rest of the episode is a shorter factored model that starts from those beliefs.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from instances.arrays import Floats, Ints
from instances.errors import InputError, unknown_name
from instances.models.base import at_step
from instances.models.factored import FactoredModel
from instances.models.local import LocalTables
from planner.evaluation.cones import agent_values
from planner.policies.given import GivenPolicy, given_graphs
from planner.policies.graph import Graph, Layer

History = Sequence[Sequence[int | str]]


def q_terms(model: FactoredModel, policy: GivenPolicy, observations: History, actions: History) -> Floats:
    """What each agent can expect from the history's last step on, if `policy` takes over after it.

    `observations[step][agent]` and `actions[step][agent]` are names or indices, for the same steps.
    The last step's reward counts in full, and later ones are discounted from there.
    """
    if not isinstance(model, FactoredModel):
        raise InputError("only a factored model has a Q term for each agent")
    graphs, steps = given_graphs(model, policy), len(observations)
    if not 1 <= steps == len(actions) <= model.horizon:
        raise InputError(f"a history needs observations and actions for the same 1 to {model.horizon} steps")
    seen = _indices("observation", observations, [agent.observations for agent in model.agents])
    played = _indices("action", actions, [agent.actions for agent in model.agents])
    later = [_later_tables(model, m, seen[:, m], played) for m in range(len(graphs))]
    earned = np.array([at_step(a.tables.reward, steps - 1)[o] for a, o in zip(model.agents, seen[-1], strict=True)])
    if steps == model.horizon:
        return earned
    agents = tuple(dataclasses.replace(a, tables=tables) for a, tables in zip(model.agents, later, strict=True))
    rest = dataclasses.replace(model, agents=agents, stated_horizon=model.horizon - steps)
    onward = tuple(_later_graph(graph, seen[:, m], played[:, m]) for m, graph in enumerate(graphs))
    return earned + model.discount * agent_values(rest, onward)


def _indices(kind: str, history: History, names: Sequence[Sequence[str]]) -> Ints:
    def index(label: int | str, known: Sequence[str]) -> int:
        if isinstance(label, int | np.integer) and 0 <= label < len(known):
            return int(label)
        if label not in known:
            raise unknown_name(kind, str(label), known)
        return known.index(label)

    if any(len(joint) != len(names) for joint in history):
        raise InputError(f"each step of a history needs one {kind} for each of the {len(names)} agents")
    return np.array([list(map(index, joint, names)) for joint in history])


def _later_tables(model: FactoredModel, m: int, seen: Ints, played: Ints) -> LocalTables:
    agent, steps = model.agents[m], len(seen)
    tables, belief = agent.tables, agent.tables.initial
    inputs = np.ravel_multi_index(tuple(played[:, model.input_agents(m)].T), model.input_shape(m))
    for h in range(steps):
        belief = belief * at_step(tables.emission, h)[:, seen[h]]
        if not belief.any():
            raise InputError(
                f"{agent.name} cannot observe {agent.observations[seen[h]]!r} at step {h + 1} of this history"
            )
        belief = belief / belief.sum()
        if h + 1 < model.horizon:
            belief = belief @ at_step(tables.transition, h)[inputs[h]]
    per_step = (tables.transition, tables.emission, tables.reward)
    return LocalTables(belief, *(table[min(steps, len(table) - 1) :] for table in per_step))


def _later_graph(graph: Graph, seen: Ints, played: Ints) -> Graph:
    node = 0
    for layer, o, a in zip(graph, seen, played, strict=False):
        node = layer.successor[node, o, a]
    first, *rest = graph[len(seen) :]
    return (Layer(first.choice[node : node + 1], first.successor[node : node + 1]), *rest)
