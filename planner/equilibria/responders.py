"""A team's current policy, and each agent's exact best response to it.

In a general model the agent faces a process of its own, which the usual engines solve. In a
factored model only the light cones that contain the agent matter, and they add up to one table
over its own sequences, so the cost does not grow with the team.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from instances.arrays import Floats, Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within
from instances.models.base import Model
from instances.models.factored import FactoredModel
from planner.core.answer import Memory
from planner.core.control import BOUND, VALUE, Control
from planner.core.process import Process
from planner.core.stopping import require_running
from planner.equilibria.sequences import best_by_enumeration, best_over_histories, enumerable, sequence_process
from planner.evaluation.cones import ConeValues
from planner.evaluation.cones_team import Cone
from planner.evaluation.forward import process_value
from planner.factored.engines import MAX_FLAT_ENTRIES
from planner.factored.local import ROUNDING, largest_return
from planner.factored.rules import rule_space
from planner.policies.graph import Graph, Graphs, compacted
from planner.reductions.flatten import flat_entries
from planner.reductions.response import response_process
from planner.reductions.views import process_of
from planner.solving.engines import process_answer

# Past this many sequences of one agent, a small factored team is faster flattened.
_MANY_SEQUENCES = 20_000


@dataclass(frozen=True, eq=False)
class Response:
    """The team's `value` if the agent plays `graph`, and a bound on the most it can reach alone."""

    graph: Graph
    value: float
    upper_bound: float


class Responder(ABC):
    """`graphs` is the team's policy and `value` its value. A gain of `least_gain` or less is rounding."""

    def __init__(self, memory: Memory, control: Control, scale: float) -> None:
        self.memory, self.control, self.least_gain = memory, control, ROUNDING * scale
        self.graphs: list[Graph] = []
        self.value = -math.inf

    @abstractmethod
    def start(self, graphs: Graphs) -> None: ...

    @abstractmethod
    def respond(self, agent: int) -> Response:
        """Raises `StoppedError` if `control` stops before there is any response."""

    def adopt(self, agent: int, response: Response) -> Iterable[int]:
        """Let the agent play `response`, and return the agents whose best responses may have changed."""
        self.graphs[agent], self.value = response.graph, response.value
        return range(len(self.graphs))

    def _solved(self, process: Process) -> Response:
        # What one response reported says nothing about the next.
        self.control.signals[[VALUE, BOUND]] = -math.inf, math.inf
        answer = process_answer(process, self.memory, "auto", self.control)
        return Response(answer.graphs[0], process_value(process, answer.graphs), answer.upper_bound)


def responder(model: Model, memory: Memory, control: Control) -> Responder:
    if isinstance(model, FactoredModel):
        sequences = max(len(agent.observations) * len(agent.actions) for agent in model.agents) ** (model.horizon - 1)
        if sequences <= _MANY_SEQUENCES or flat_entries(model) > MAX_FLAT_ENTRIES:
            require_within("sequences of one agent", sequences, MAX_TABLE_ENTRIES, "reduce the horizon")
            return ConeResponder(model, memory, control)
    return _ProcessResponder(process_of(model), memory, control)


class _ProcessResponder(Responder):
    def __init__(self, process: Process, memory: Memory, control: Control) -> None:
        super().__init__(memory, control, process.reward_scale * process.horizon)
        self._process = process

    def start(self, graphs: Graphs) -> None:
        self.graphs, self.value = list(graphs), process_value(self._process, graphs)

    def respond(self, agent: int) -> Response:
        return self._solved(response_process(self._process, tuple(self.graphs), agent, self.control))


class ConeResponder(Responder):
    def __init__(self, model: FactoredModel, memory: Memory, control: Control) -> None:
        super().__init__(memory, control, largest_return(model))
        self._model = model
        self._nodes: Ints = np.zeros((len(model.agents), model.horizon), dtype=np.int64)

    def start(self, graphs: Graphs) -> None:
        self.graphs = list(graphs)
        nodes = np.array([[len(layer.choice) for layer in graph] for graph in graphs])
        if (nodes > self._nodes).any():
            self._prepare(np.maximum(nodes, self._nodes))
        else:
            self._cones.set_graphs(graphs)
        self.value = float(self._cones.values().sum())

    def respond(self, agent: int) -> Response:
        unaffected = self.value - self._cones.values(self._cones.affected[agent]).sum()
        own = self._best(agent, self._payoff(agent))
        return Response(own.graph, unaffected + own.value, unaffected + own.upper_bound)

    def adopt(self, agent: int, response: Response) -> Iterable[int]:
        super().adopt(agent, response)
        nodes = np.array([len(layer.choice) for layer in response.graph])
        if (nodes > self._nodes[agent]).any():
            # Others will soon need as many nodes, so make room for all at once.
            self._prepare(np.maximum(nodes, self._nodes))
        else:
            self._cones.set_graph(agent, response.graph)
        return {k for m in self._cones.affected[agent] for k in self._cones.cones[m].agents}

    def _prepare(self, nodes: Ints) -> None:
        self._nodes, self._cones = nodes, ConeValues(self._model, nodes.tolist())
        self._cones.set_graphs(tuple(self.graphs))
        self._opened: dict[tuple[int, int], Cone] = {}

    def _payoff(self, agent: int) -> Floats:
        own, steps = self._model.agents[agent], self._model.horizon - 1
        pair = (len(own.observations), len(own.actions))
        payoff = np.zeros(math.prod(pair) ** steps)
        for m in self._cones.affected[agent].tolist():
            require_running(self.control)
            if (m, agent) not in self._opened:
                self._opened[m, agent] = self._cones.team.cone(m, opened=agent)
            cone = self._opened[m, agent]
            axes = cone.contraction.axes
            order = sorted(range(len(axes)), key=lambda i: (axes[i][2], axes[i][0] == "action"))
            table = self._cones.team.contract(cone).transpose(order).reshape(-1, 1)
            # A distant cone ends early. Any policy agrees with one continuation for each run of later observations.
            reached = 1 + axes[order[-1]][2] if axes else steps
            payoff.reshape(len(table), -1)[...] += table / pair[0] ** (steps - reached)
        return payoff.reshape(pair * steps if payoff.size > 1 else ())

    def _best(self, agent: int, payoff: Floats) -> Response:
        own, horizon = self._model.agents[agent], self._model.horizon
        space = rule_space(len(own.observations), len(own.actions), horizon, self.memory)
        played: list[Ints]
        if payoff.ndim == 0:
            value, played = float(payoff), [np.zeros(1, dtype=np.intp)] * (horizon - 1)
        elif self.memory == "full" or self.memory >= horizon - 2:
            value, played = best_over_histories(payoff)
        elif enumerable(space):
            value, played = best_by_enumeration(payoff, space)
        else:
            found = self._solved(sequence_process(payoff))
            return Response((*found.graph, space.last), found.value, found.upper_bound)
        return Response(space.graph(played) if self.memory == 0 else compacted(space.graph(played)), value, value)
