"""`flat-mle`: optimistic maximum likelihood that ignores all structure.

The team is one hidden chain over joint states, actions and observations, with one confidence set. The
policies stay decentralised. Its size, and so its regret and its time, are exponential in the team.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from estimation.episodes import Episodes
from estimation.sequences import Steps
from instances.arrays import Floats
from instances.errors import InputError
from instances.limits import require_within
from instances.models.base import Model, at_step
from instances.models.builders import labelled
from instances.models.decpomdp import DecPOMDP, StateSignals
from instances.models.factored import FactoredAgent, FactoredModel
from instances.models.local import LocalTables
from planner.core.answer import Memory
from planner.core.process import Process, make_step
from planner.learning.optimism.ascent import Objective
from planner.learning.optimism.landscape import Landscape, planned_policy
from planner.learning.optimism.learner import OptimisticLearner
from planner.learning.protocol import Task
from planner.learning.teams.landscape import TeamLandscape
from planner.policies.graph import Graph, Graphs, Layer
from planner.reductions.flatten import flattened
from planner.solving.engines import process_answer

MAX_FLAT_PARAMETERS = 300_000


class FlatMLE(OptimisticLearner):
    def __init__(self, task: Task) -> None:
        if task.settings.sampling == "hybrid":
            raise InputError("hybrid sampling needs a model for each agent, which flat-mle has not")
        landscape = FlatLandscape(task.shape, task.settings.memory, task.settings.per_step)
        super().__init__(task, [landscape.chain], landscape)

    def steps(self, episodes: Episodes, chain: int) -> Steps:
        shape = self.task.shape
        seen = np.ravel_multi_index(tuple(np.moveaxis(episodes.observations, 2, 0)), shape.observation_counts)
        played = np.ravel_multi_index(tuple(np.moveaxis(episodes.actions, 2, 0)), shape.action_counts)
        return Steps.driven(self.fits[0].shape, seen, played)

    def parameters(self, model: Model) -> list[Floats]:
        return [self.fits[0].shape.flat(joint_tables(model))]

    def model(self, parameters: Sequence[Floats]) -> FactoredModel:
        """One agent who stands for the team, as a fitted joint emission need not split into the agents'."""
        assert isinstance(self.landscape, FlatLandscape)
        return self.landscape.whole.model(parameters)


class FlatLandscape(Landscape):
    """Values are those of one agent who plays the product of the team's graphs."""

    def __init__(self, shape: Model, memory: Memory, per_step: bool) -> None:
        self.shape, self._memory = shape, memory
        tables = joint_tables(shape)
        _, actions, states, _ = tables.transition.shape
        names = (labelled("the flattened team", count) for count in (actions, tables.reward.shape[1], states))
        team = (FactoredAgent("team", next(names), next(names), next(names), (), tables),)
        single = FactoredModel(name=shape.name, stated_horizon=shape.horizon, discount=shape.discount, agents=team)
        self.whole = TeamLandscape(single, 0, per_step)
        self.chain = self.whole.chains[0]

    def objective(self, policies: Sequence[Graphs]) -> Objective:
        return self.whole.objective([(functools.reduce(_product, graphs),) for graphs in policies])

    def plan(self, point: Floats) -> Graphs:
        shape, tables = self.shape, self.whole.tables(0, point)
        _, actions, count, _ = tables.transition.shape
        states, seen = np.indices(tables.emission.shape[1:]).reshape(2, -1)
        steps = []
        for h in range(shape.horizon):
            moves = at_step(tables.transition, h - 1).swapaxes(0, 1) if h else tables.initial
            emission = at_step(tables.emission, h)
            reward = np.repeat((emission @ at_step(tables.reward, h))[:, None], actions, axis=1)
            arrival = csr_array(moves.reshape(-1, count))
            steps.append(make_step(arrival, states, states, seen, emission.ravel(), shape.observation_counts, reward))
        process = Process(tuple(steps), shape.action_counts, shape.discount)
        return planned_policy(lambda control: process_answer(process, self._memory, "search", control))


def _product(left: Graph, right: Graph) -> Graph:
    """Two agents as one, with nodes, observations and actions numbered row-major."""
    widths = [*(len(layer.choice) for layer in right[1:]), 1]
    return tuple(
        Layer(
            np.kron(own.choice, other.choice).astype(np.float64),
            np.kron(own.successor * width, np.ones_like(other.successor))
            + np.kron(np.ones_like(own.successor), other.successor),
        )
        for own, other, width in zip(left, right, widths, strict=True)
    )


def joint_tables(model: Model) -> LocalTables:
    if not isinstance(model, FactoredModel | DecPOMDP) or not model.observes_first:
        raise InputError(f"flat-mle needs a team that observes before it acts, and {model.name} is not one")
    states = len(model.states) if isinstance(model, DecPOMDP) else math.prod(len(a.states) for a in model.agents)
    size = states * (states * math.prod(model.action_counts) + math.prod(model.observation_counts))
    require_within("parameters of the flattened model", size, MAX_FLAT_PARAMETERS, "use a smaller team")
    team = flattened(model) if isinstance(model, FactoredModel) else model
    signals = [each for each in team.signals if isinstance(each, StateSignals)]
    emissions = [
        functools.reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(states, -1), each.emissions)
        for each in signals
    ]
    rewards = [functools.reduce(np.add.outer, each.rewards).ravel() for each in signals]
    moves = [table.toarray().reshape(states, -1, states).swapaxes(0, 1) for table in team.transitions]
    return LocalTables(team.initial, np.array(moves), np.array(emissions), np.array(rewards))
