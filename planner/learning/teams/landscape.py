"""A factored team's value over its agents' parameters.

Values and gradients come from the light cones. Where the cones' tables over all rules stay small with
several candidates for each agent, a menu picks every agent's model separately, together with the whole
policy. Otherwise it picks among whole points, each with its own best policy.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from estimation.chain import ChainShape
from instances.arrays import Floats
from instances.models.factored import FactoredModel
from instances.models.local import LocalTables
from planner.core.answer import Memory
from planner.evaluation.cones import add_gradient
from planner.factored.sums import LocalSum
from planner.learning.optimism.ascent import Objective, spans_of
from planner.learning.optimism.landscape import Landscape
from planner.learning.optimism.menu import Menu
from planner.learning.prepared import PreparedCones
from planner.learning.protocol import Scratch
from planner.learning.teams.planning import QUICK_WORK, PlannedTables, TeamPlanner, planned_tables
from planner.policies.graph import Graphs, memoryless_graph
from planner.policies.policy import Policy

_BREADTH = 3
_CONSTANT_PROBES = 4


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

    @property
    def planner(self) -> TeamPlanner:
        if "planner" not in self._scratch:
            self._scratch["planner"] = TeamPlanner(self.shape, self.memory)
        return self._scratch["planner"]

    def plan(self, point: Floats) -> Graphs:
        return self.planner.best(self.model([point[span] for span in self.spans]))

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

    def _tables(self, candidates: int) -> PlannedTables | None:
        """The tables for this many candidates an agent, or None if they would take too long."""
        if candidates not in self._scratch:
            budget = QUICK_WORK * len(self.shape.agents)
            self._scratch[candidates] = planned_tables(self.shape, self.memory, candidates, budget)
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
