"""A factored team's value over its agents' parameters.

Values and gradients come from the light cones. Where the cones' tables over all rules stay small with
several candidates for each agent, a menu picks every agent's model separately, together with the whole
policy. Otherwise it picks among whole points, each with its exact best policy.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from estimation.chain import ChainShape
from instances.arrays import Floats
from instances.errors import TooLargeError
from instances.models.factored import FactoredModel
from instances.models.local import LocalTables
from planner.core.answer import Memory
from planner.evaluation.cones import add_gradient
from planner.factored.elimination import Elimination, plan_elimination
from planner.factored.sums import LocalSum
from planner.factored.tables import ValueTables
from planner.learning.optimism.ascent import Objective, spans_of
from planner.learning.optimism.landscape import Landscape, exact_policy
from planner.learning.optimism.menu import Menu
from planner.learning.prepared import PreparedCones
from planner.learning.protocol import Scratch
from planner.policies.graph import Graphs, memoryless_graph
from planner.policies.policy import Policy
from planner.reductions.flatten import flat_entries
from planner.reductions.views import process_of
from planner.solving.engines import model_answer, process_answer

# Arithmetic for one menu, per agent: about a millisecond's.
_MENU_WORK = 1_000_000
# Up to this size, searching the flattened team beats large tables.
_FLAT_ENTRIES = 1024
_BREADTH = 3
_CONSTANT_PROBES = 4


class _Tables(NamedTuple):
    values: ValueTables
    elimination: Elimination


class TeamLandscape(Landscape):
    """`chains[m]` lays out agent m's parameters; with `per_step`, no table is shared across steps."""

    shape: FactoredModel

    def __init__(self, shape: FactoredModel, memory: Memory, per_step: bool = False) -> None:
        self.chains = [ChainShape.like(agent.tables, shape.horizon, per_step) for agent in shape.agents]
        self.spans = spans_of([chain.size for chain in self.chains])
        self.shape, self.memory = shape, memory
        self.shape = self.model([chain.normalised(np.ones(chain.size)) for chain in self.chains])
        self._cones, self._scratch = PreparedCones(self.shape), Scratch()
        self.breadth = next((count for count in range(_BREADTH, 1, -1) if self._tables(count)), _BREADTH)
        self._colours = _colours(shape)

    def tables(self, agent: int, theta: Floats) -> LocalTables:
        return self.chains[agent].tables(theta, self.shape.agents[agent].tables.reward)

    def model(self, parameters: Sequence[Floats]) -> FactoredModel:
        return self.shape.with_tables([self.tables(m, theta) for m, theta in enumerate(parameters)])

    def objective(self, policies: Sequence[Graphs]) -> Objective:
        cones = self._cones.fitting(policies)
        numbers = np.empty((len(policies), len(cones.numbers)))
        for row, graphs in zip(numbers, policies, strict=True):
            cones.set_graphs(graphs)
            row[:] = cones.numbers
        spans = (cones.team.span(m) for m in range(len(self.chains)))
        places = np.concatenate([np.arange(span.start, span.stop) for span in spans])

        def objective(points: Floats) -> tuple[Floats, Floats]:
            numbers[:, places], gradients = points, np.zeros(numbers.shape)
            values = [add_gradient(cones.tape, cones.everyone, *pair) for pair in zip(numbers, gradients, strict=True)]
            return np.array(values), gradients[:, places]

        return objective

    def plan(self, point: Floats) -> Graphs:
        if self._tables(1):
            menu = self.menu(point[None], len(self.chains))
            return menu.graphs(menu.best()[1])
        model = self.model([point[span] for span in self.spans])
        if flat_entries(model) <= _FLAT_ENTRIES:
            return exact_policy(lambda control: process_answer(process_of(model), self.memory, "search", control))
        return exact_policy(lambda control: model_answer(model, self.memory, "search", control))

    def probes(self, rng: np.random.Generator) -> list[Graphs]:
        """The uniform policy, and constant ones, which between them give every agent every input."""
        counts, colours = self.shape.action_counts, self._colours
        drawn = rng.integers(max(counts), size=(4 * _CONSTANT_PROBES, max(colours) + 1))
        wanted = _CONSTANT_PROBES if self._tables(self.breadth) else self.breadth - 2
        distinct = itertools.islice(dict.fromkeys(map(tuple, drawn.tolist())), wanted)
        return [self._uniform(), *(self._constant([plays[colour] for colour in colours]) for plays in distinct)]

    def menu(self, candidates: Floats, set_count: int) -> Menu:
        tables = self._tables(len(candidates))
        if tables is None or (len(candidates) > 1 and not self._tables(self.breadth)):
            return super().menu(candidates, set_count)
        values, elimination = tables
        for m, span in enumerate(self.spans):
            values.set_candidates(m, [self.tables(m, theta) for theta in candidates[:, span]])
        lazy = values.local_sum()
        total = LocalSum(lazy.sizes, lazy.scopes, list(lazy.tables))
        return Menu(candidates, total, elimination, range(set_count), values.graphs, values.labels)

    def _tables(self, candidates: int) -> _Tables | None:
        """The tables for this many candidates an agent, or None if they would take too long."""
        if candidates not in self._scratch:
            self._scratch[candidates] = _quick_tables(self.shape, self.memory, candidates)
        return self._scratch[candidates]

    def _uniform(self) -> Graphs:
        if "uniform" not in self._scratch:
            self._scratch["uniform"] = Policy.uniform(self.shape).graphs
        return self._scratch["uniform"]

    def _constant(self, actions: Sequence[int]) -> Graphs:
        graphs = []
        for agent, action in zip(self.shape.agents, actions, strict=True):
            key = (len(agent.observations), len(agent.actions), action % len(agent.actions))
            if key not in self._scratch:
                self._scratch[key] = memoryless_graph(np.full((self.shape.horizon, key[0]), key[2]), key[1])
            graphs.append(self._scratch[key])
        return tuple(graphs)


def _quick_tables(shape: FactoredModel, memory: Memory, candidates: int) -> _Tables | None:
    budget = _MENU_WORK * len(shape.agents)
    try:
        values = ValueTables(shape, memory, [candidates] * len(shape.agents))
    except TooLargeError:
        return None
    elimination = plan_elimination(values.sizes, values.scopes) if values.multiplications <= budget else None
    return _Tables(values, elimination) if elimination and values.multiplications + elimination.work <= budget else None


def _colours(shape: FactoredModel) -> list[int]:
    """A colour for each agent, such that the agents who make up any one input all differ."""
    rivals: list[set[int]] = [set() for _ in shape.agents]
    for agent in range(len(rivals)):
        for member in shape.input_agents(agent):
            rivals[member].update(shape.input_agents(agent))
    colours: list[int] = []
    for own in rivals:
        taken = {colours[other] for other in own if other < len(colours)}
        colours.append(next(colour for colour in itertools.count() if colour not in taken))
    return colours
