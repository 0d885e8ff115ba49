"""Teams in which each agent has its own state, moved by its own and its parents' actions."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from instances.errors import InputError
from instances.limits import MAX_AGENTS, MAX_JOINT_AGENTS, require_within
from instances.models import checks
from instances.models.base import Agent, Model
from instances.models.checks import Names
from instances.models.local import LocalTables


@dataclass(frozen=True, eq=False)
class FactoredAgent(Agent):
    states: Names
    parents: tuple[int, ...]
    tables: LocalTables


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class FactoredModel(Model):
    """Agents observe, earn, then act. The edges parent -> agent may form cycles."""

    agents: tuple[FactoredAgent, ...] = field()

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("agents", len(self.agents), MAX_AGENTS)
        checks.names_for("agents", [agent.name for agent in self.agents], len(self.agents))
        for index, agent in enumerate(self.agents):
            others = {parent for parent in agent.parents if 0 <= parent < len(self.agents)} - {index}
            if len(others) != len(agent.parents):
                raise InputError(f"{agent.name}: parents must be other agents, each listed once")
            require_within(f"parents of {agent.name}", len(agent.parents), MAX_JOINT_AGENTS - 1)
            inputs = math.prod(self.input_shape(index))
            agent.tables.require_fit(
                agent.name, len(agent.states), inputs, len(agent.observations), self.stated_horizon
            )

    def input_agents(self, agent: int) -> tuple[int, ...]:
        """Whose actions make up this agent's input, in order: itself, then its parents."""
        return (agent, *self.agents[agent].parents)

    def input_shape(self, agent: int) -> tuple[int, ...]:
        return tuple(len(self.agents[source].actions) for source in self.input_agents(agent))

    @cached_property
    def alpha(self) -> float:
        return min(agent.tables.alpha for agent in self.agents)

    def with_tables(self, tables: Sequence[LocalTables]) -> Self:
        """The same team and graph with other tables."""
        pairs = zip(self.agents, tables, strict=True)
        return dataclasses.replace(self, agents=tuple(dataclasses.replace(a, tables=t) for a, t in pairs))
