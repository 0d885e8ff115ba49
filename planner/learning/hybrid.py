"""Hybrid episodes, in which some agents act on simulated observations.

Agents affect each other through actions alone, so this works on any factored environment. The real
chains still run under the actions played, and earn the real rewards.
"""

import dataclasses

import numpy as np

from instances.arrays import Ints
from instances.environments.protocol import Environment, Feedback
from instances.environments.simulators import environment
from instances.models.factored import FactoredAgent, FactoredModel
from planner.learning.protocol import StandIns
from planner.policies.graph import Graphs, stochastic_graph


class HybridEnvironment:
    def __init__(self, real: Environment, stand_ins: StandIns) -> None:
        assert isinstance(real.shape, FactoredModel)
        tables = [stand_ins.get(m, agent.tables) for m, agent in enumerate(real.shape.agents)]
        self._real, self._simulated = real, environment(real.shape.with_tables(tables))
        self._replaced = np.isin(np.arange(len(tables)), list(stand_ins))
        self.shape, self.batch_limit = real.shape, min(real.batch_limit, self._simulated.batch_limit)

    def reset(self, count: int, rng: np.random.Generator) -> Ints:
        return np.where(self._replaced, self._simulated.reset(count, rng), self._real.reset(count, rng))

    def step(self, actions: Ints) -> Feedback:
        real, simulated = self._real.step(actions), self._simulated.step(actions)
        return real._replace(observations=np.where(self._replaced, simulated.observations, real.observations))


def hybrid_team(truth: FactoredModel, graphs: Graphs, stand_ins: StandIns) -> tuple[FactoredModel, Graphs]:
    """A team and policy whose value is the real return of a hybrid episode.

    A stand-in earns nothing. Its real chain becomes one more agent, with a single action and the
    stand-in among its parents.
    """
    actors, shadows = list(truth.agents), []
    for m, tables in stand_ins.items():
        real = truth.agents[m]
        actors[m] = dataclasses.replace(real, tables=dataclasses.replace(tables, reward=np.zeros_like(tables.reward)))
        shadows.append(FactoredAgent("", ("wait",), real.observations, real.states, (m, *real.parents), real.tables))
    agents = tuple(dataclasses.replace(agent, name=str(m)) for m, agent in enumerate(actors + shadows))
    waiting = (stochastic_graph(np.ones((truth.horizon, len(shadow.observations), 1))) for shadow in shadows)
    return dataclasses.replace(truth, agents=agents), (*graphs, *waiting)
