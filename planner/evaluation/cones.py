"""Exact values of policy graphs on a factored model, agent by agent, with their gradients.

Each agent's share is the contraction of its own light cone, so the joint state is never built
and the cost is linear in the team. The bottleneck is the widest cone.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from instances.arrays import Floats, Ints
from instances.limits import require_within
from instances.models.factored import FactoredModel
from instances.models.local import LocalTables
from planner.core.kernels import compiled
from planner.evaluation.cones_contraction import MAX_WORK_ENTRIES, backward, forward, load
from planner.evaluation.cones_network import Chain
from planner.evaluation.cones_team import Cone, Team
from planner.policies.graph import Graph, Graphs

MAX_TEAM_MULTIPLICATIONS = 30_000_000_000

# The columns of `Tape.cones`.
_PRODUCTS, _PRODUCTS_END, _OFFSETS, _SIZES, _SIZES_END, _ADDRESSES = range(6)


class Tape(NamedTuple):
    """Every agent's contraction, for compiled code. Row m of `cones` says where agent m's lies in the rest."""

    cones: Ints
    products: Ints
    offsets: Ints
    sizes: Ints
    addresses: Ints
    work: Floats
    slopes: Floats


def agent_values(model: FactoredModel, graphs: Graphs) -> Floats:
    """Each agent's share of the value."""
    return ConeValues.of(model, graphs).values()


class ConeValues:
    """Prepared once for a team's sizes, graph and rewards; tables and policies can then change cheaply.

    Agent m's graph may have up to `nodes[m][h]` nodes at step h; by default it is memoryless.
    """

    def __init__(self, model: FactoredModel, nodes: Sequence[Sequence[int]] | None = None) -> None:
        ones = (1,) * model.horizon
        chains = [
            Chain(len(agent.states), len(agent.observations), len(agent.actions), 1, ones, (*own[:-1], 1))
            for agent, own in zip(model.agents, nodes or [ones] * len(model.agents), strict=True)
        ]
        self.team = Team(model, chains)
        self.numbers = self.team.numbers
        self.cones = [self.team.cone(m) for m in range(len(chains))]
        self.everyone: Ints = np.arange(len(chains))
        self.multiplications = sum(cone.contraction.multiplications for cone in self.cones)
        advice = "reduce the horizon or the team"
        require_within("multiplications to evaluate the team", self.multiplications, MAX_TEAM_MULTIPLICATIONS, advice)
        self.tape = _tape(self.cones)

    @classmethod
    def of(cls, model: FactoredModel, graphs: Graphs) -> "ConeValues":
        prepared = cls(model, [[len(layer.choice) for layer in graph] for graph in graphs])
        prepared.set_graphs(graphs)
        return prepared

    @cached_property
    def affected(self) -> list[Ints]:
        """For each agent, the agents whose shares depend on its tables and its policy."""
        found: list[list[int]] = [[] for _ in self.cones]
        for m, cone in enumerate(self.cones):
            for k in cone.agents:
                found[k].append(m)
        return [np.array(agents) for agents in found]

    def set_tables(self, agent: int, tables: LocalTables) -> None:
        self.team.set_tables(agent, [tables])

    def set_graphs(self, graphs: Graphs) -> None:
        for agent, graph in enumerate(graphs):
            self.set_graph(agent, graph)

    def set_graph(self, agent: int, graph: Graph) -> None:
        for h, (choice, successor) in enumerate(graph[:-1]):
            rule = self.team.rules(agent, h)[0]
            rule[len(choice) :] = 0.0
            onward = successor[..., None] == np.arange(rule.shape[-1]) if rule.shape[-1] > 1 else 1.0
            rule[: len(choice)] = choice[..., None] * onward

    def values(self, agents: Ints | None = None) -> Floats:
        """The shares of `agents`; by default, of everyone."""
        return shares(self.tape, self.everyone if agents is None else agents, self.numbers)

    def gradient(self, agents: Ints | None = None) -> tuple[float, Floats]:
        """The sum of those shares, and its derivative in each entry of `numbers`.

        Derivatives are exact along directions that keep rows summing to 1: each row of the
        gradient is known up to a constant.
        """
        gradient = np.zeros(len(self.numbers))
        return add_gradient(self.tape, self.everyone if agents is None else agents, self.numbers, gradient), gradient

    def tables_in(self, flat: Floats, agent: int) -> LocalTables:
        """Views of the agent's initial, transition and emission in `numbers` or in a gradient."""
        like, own = self.team.model.agents[agent].tables, flat[self.team.span(agent)]
        first, second = like.initial.size, like.initial.size + like.transition.size
        transition, emission = own[first:second].reshape(like.transition.shape), own[second:]
        return LocalTables(own[:first], transition, emission.reshape(like.emission.shape), like.reward)


def _tape(cones: Sequence[Cone]) -> Tape:
    plans = list(dict.fromkeys(cone.contraction for cone in cones))
    lengths = np.array([(len(plan.products), len(plan.offsets), len(plan.input_sizes)) for plan in plans])
    ends = lengths.cumsum(axis=0)
    require_within("entries of the plans for the light cones", int(ends[-1, 1]), MAX_WORK_ENTRIES, "reduce the horizon")
    starts, number = ends - lengths, {plan: index for index, plan in enumerate(plans)}
    which = [number[cone.contraction] for cone in cones]
    rows = np.column_stack([starts[:, 0], ends[:, 0], starts[:, 1], starts[:, 2], ends[:, 2]])[which]
    work = max(plan.work_size for plan in plans)
    return Tape(
        np.column_stack([rows, lengths[which, 2].cumsum() - lengths[which, 2]]),
        np.concatenate([plan.products for plan in plans]),
        np.concatenate([plan.offsets for plan in plans]),
        np.concatenate([plan.input_sizes for plan in plans]),
        np.concatenate([cone.addresses for cone in cones]),
        np.empty(work),
        np.empty(work),
    )


@compiled
def shares(tape: Tape, agents: Ints, numbers: Floats) -> Floats:
    values = np.empty(len(agents))
    for i in range(len(agents)):
        at = tape.cones[agents[i]]
        products = tape.products[at[_PRODUCTS] : at[_PRODUCTS_END]]
        load(numbers, tape.addresses[at[_ADDRESSES] :], tape.sizes[at[_SIZES] : at[_SIZES_END]], tape.work)
        values[i] = tape.work[forward(products, tape.offsets[at[_OFFSETS] :], tape.work)]
    return values


@compiled
def add_gradient(tape: Tape, agents: Ints, numbers: Floats, gradient: Floats) -> float:
    """Add to `gradient` the derivative of these agents' shares, and return their sum."""
    value, slopes = 0.0, tape.slopes
    for agent in agents:
        at = tape.cones[agent]
        products, offsets = tape.products[at[_PRODUCTS] : at[_PRODUCTS_END]], tape.offsets[at[_OFFSETS] :]
        addresses, sizes = tape.addresses[at[_ADDRESSES] :], tape.sizes[at[_SIZES] : at[_SIZES_END]]
        load(numbers, addresses, sizes, tape.work)
        value += tape.work[forward(products, offsets, tape.work)]
        backward(products, offsets, tape.work, slopes)
        read = 0
        for slot in range(len(sizes)):
            for i in range(sizes[slot]):
                gradient[addresses[slot] + i] += slopes[read + i]
            read += sizes[slot]
    return value
