"""`factored-local`: NASH-CA on a factored team, with one confidence set for each agent.

An agent's response involves only the light cones that contain it. The agents in them that it cannot
influence are fitted under the present policy, afresh in each episode; it explores itself and its
descendants. Chains do not depend on policies, so every episode stays valid for every set for good.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from estimation.chain import ChainShape
from estimation.episodes import Episodes
from estimation.sequences import Steps
from estimation.sequential import SequentialFit
from instances.arrays import Floats, Ints
from instances.errors import InputError
from instances.models.factored import FactoredModel
from instances.models.local import LocalTables
from planner.core.answer import Memory
from planner.core.control import Control
from planner.equilibria.responders import ConeResponder, Response, responder
from planner.evaluation.cones import ConeValues, add_gradient
from planner.factored.rules import rule_spaces
from planner.learning.local.nash import NashAscent, first_policy
from planner.learning.local.responses import ResponseLandscape, Responses, feed
from planner.learning.optimism.ascent import Objective, spans_of
from planner.learning.optimism.optimist import Selection
from planner.learning.protocol import Play, Scratch, Task
from planner.policies.given import GivenPolicy
from planner.policies.graph import Graph, Graphs


class FactoredLocal(NashAscent):
    def __init__(self, task: Task, start: GivenPolicy | None = None) -> None:
        super().__init__(FactoredResponses(task, first_policy(task, start), task.settings.delta / 2))


class _Team(ConeResponder):
    """A responder whose tables can be changed, with room for any policy of the class."""

    def __init__(self, shape: FactoredModel, memory: Memory, graphs: Graphs) -> None:
        super().__init__(shape, memory, Control())
        self.graphs = list(graphs)
        used = [[len(layer.choice) for layer in graph] for graph in graphs]
        self._prepare(np.maximum([space.nodes for space in rule_spaces(shape, memory)], used))
        self.start(graphs)
        self.quick = isinstance(responder(shape, memory, Control()), ConeResponder)

    @property
    def cones(self) -> ConeValues:
        return self._cones


class FactoredResponses(Responses):
    """With `whole`, a response's value counts every agent, and not only those whom it can move."""

    def __init__(self, task: Task, graphs: Graphs, delta: float, whole: bool = False) -> None:
        shape = task.shape
        if not isinstance(shape, FactoredModel):
            raise InputError(
                f"{task.settings.algorithm} needs a factored model, and {shape.name} is not one; "
                "memoryless-local takes any team, and knapsack-mle takes budgets"
            )
        super().__init__(task, graphs)
        chains = [ChainShape.like(agent.tables, shape.horizon, task.settings.per_step) for agent in shape.agents]
        self._fits = [task.new_fit(chain, delta / len(chains)) for chain in chains]
        self.shape, self._whole, self._scratch = shape, whole, Scratch()
        self.shape = self.model()

    @property
    def team(self) -> _Team:
        if "team" not in self._scratch:
            self._scratch["team"] = _Team(self.shape, self.task.settings.memory, self.graphs)
        return self._scratch["team"]

    def counted(self, agent: int) -> Ints:
        """The agents whose shares make up the response's value."""
        return self.team.cones.everyone if self._whole else self.team.cones.affected[agent]

    def members(self, agent: int) -> list[int]:
        """The agents whose tables those shares depend on."""
        return sorted({k for m in self.counted(agent) for k in self.team.cones.cones[m].agents})

    def earners(self, agent: int) -> list[int]:
        return self.team.cones.affected[agent].tolist()

    def outsiders(self, agent: int) -> list[int]:
        return sorted(set(self.members(agent)) - set(self.earners(agent)))

    def fits(self, agent: int) -> list[SequentialFit]:
        return [self._fits[m] for m in self.members(agent)]

    def landscape(self, agent: int, baseline: Graph | None) -> ResponseLandscape:
        return _ConeLandscape(self, agent, baseline)

    def parameters(self, truth: FactoredModel, graphs: Graphs, agent: int) -> list[Floats]:
        return [self._fits[m].shape.flat(truth.agents[m].tables) for m in self.members(agent)]

    def observe(self, episodes: Episodes, agents: Sequence[int]) -> None:
        self.feed(episodes, sorted({m for agent in agents for m in self.members(agent)}))

    def adopt(self, agent: int, graph: Graph) -> Iterable[int]:
        super().adopt(agent, graph)
        return self.team.adopt(agent, Response(graph, 0.0, 0.0))

    def explore(self, play: Play, agent: int, chosen: Selection, count: int) -> None:
        """In hybrid sampling each descendant, then the agent, has its own episodes, with those after it simulated."""
        if self.task.settings.sampling != "hybrid":
            super().explore(play, agent, chosen, count)
            return
        optimistic = dict(zip(self.members(agent), chosen.models, strict=True))
        order = [*(m for m in self.earners(agent) if m != agent), agent]
        for place, m in enumerate(order):
            stand_ins = {k: self.tables(k, optimistic[k]) for k in order[place + 1 :]}
            self.feed(play(chosen.graphs, count, stand_ins), [m] if stand_ins else [m, *self.outsiders(agent)])

    def tables(self, agent: int, theta: Floats) -> LocalTables:
        return self._fits[agent].shape.tables(theta, self.shape.agents[agent].tables.reward)

    def model(self) -> FactoredModel:
        return self.shape.with_tables([self.tables(m, fit.theta) for m, fit in enumerate(self._fits)])

    def feed(self, episodes: Episodes, agents: Iterable[int]) -> None:
        for m in agents:
            fit = self._fits[m]
            feed(fit, Steps.driven(fit.shape, episodes.observations[:, :, m], episodes.inputs(m)))


class _ConeLandscape(ResponseLandscape):
    def __init__(self, responses: FactoredResponses, agent: int, baseline: Graph | None) -> None:
        super().__init__(responses.shape, responses.graphs, agent, baseline)
        self._responses, self._team, self._counted = responses, responses.team, responses.counted(agent)
        self._members = responses.members(agent)
        spans = map(self._team.cones.team.span, self._members)
        self._places = np.concatenate([np.arange(span.start, span.stop) for span in spans])

    def values(self, own: Sequence[Graph]) -> Objective:
        cones = self._team.cones
        numbers = np.empty((len(own), len(cones.numbers)))
        for k, graph in enumerate(own):
            if not k or graph is not own[k - 1]:
                cones.set_graph(self.agent, graph)
            numbers[k] = cones.numbers
        cones.set_graph(self.agent, self._team.graphs[self.agent])

        def objective(points: Floats) -> tuple[Floats, Floats]:
            numbers[:, self._places], gradients = points, np.zeros(numbers.shape)
            values = [add_gradient(cones.tape, self._counted, *pair) for pair in zip(numbers, gradients, strict=True)]
            return np.array(values), gradients[:, self._places]

        return objective

    def respond(self, point: Floats) -> Graph:
        if self._team.quick:
            self._team.cones.numbers[self._places] = point
            return self._team.respond(self.agent).graph
        responses, tables = self._responses, [agent.tables for agent in self._responses.shape.agents]
        for m, span in zip(
            self._members, spans_of([fit.shape.size for fit in responses.fits(self.agent)]), strict=True
        ):
            tables[m] = responses.tables(m, point[span])
        team = responder(responses.shape.with_tables(tables), self._team.memory, Control())
        team.start(self.graphs)
        return team.respond(self.agent).graph
