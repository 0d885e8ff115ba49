"""A team's policy together with the model's own names."""

from dataclasses import dataclass

import numpy as np

from instances.errors import InputError
from instances.models.base import Agent, Model
from planner.policies.graph import Graphs, memoryless_graph, stochastic_graph


@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """One graph per agent. Where agents act first, the first layer has one blank observation."""

    agents: tuple[Agent, ...]
    observes_first: bool
    graphs: Graphs

    @classmethod
    def of(cls, model: Model, graphs: Graphs) -> "Policy":
        return cls(model.agents, model.observes_first, graphs)

    @classmethod
    def uniform(cls, model: Model) -> "Policy":
        """Every action with equal probability."""
        graphs = tuple(
            stochastic_graph([np.full((seen, actions), 1 / actions) for seen in seen_by_step(model, m)])
            for m, actions in enumerate(len(agent.actions) for agent in model.agents)
        )
        return cls.of(model, graphs)

    def __str__(self) -> str:
        from planner.policies.display import policy_text

        return policy_text(self)

    @property
    def horizon(self) -> int:
        return len(self.graphs[0])

    @property
    def memoryless(self) -> bool:
        return all(len(layer.choice) == 1 for graph in self.graphs for layer in graph)

    def graphs_for(self, model: Model) -> Graphs:
        """The graphs, once it is clear that they fit `model`."""
        if len(self.graphs) != len(model.agents):
            raise InputError(f"the policy has {len(self.graphs)} agents, and the model {len(model.agents)}")
        if self.horizon != model.horizon:
            raise InputError(f"the policy has horizon {self.horizon}, and the model {model.horizon}")
        for m, (graph, agent) in enumerate(zip(self.graphs, model.agents, strict=True)):
            expected = [(seen, len(agent.actions)) for seen in seen_by_step(model, m)]
            if [layer.choice.shape[1:] for layer in graph] != expected:
                raise InputError(f"the policy does not fit the observations and actions of {agent.name}")
        if self.agents is not model.agents and any(
            own != theirs and set(own) == set(theirs)
            for own, theirs in zip(_names(self.agents), _names(model.agents), strict=True)
        ):
            raise InputError(
                "the policy lists the same names in another order than the model; read it with load_policy(path, model)"
            )
        return self.graphs


def _names(agents: tuple[Agent, ...]) -> list[tuple[str, ...]]:
    return [tuple(agent.name for agent in agents), *(own for a in agents for own in (a.actions, a.observations))]


def seen_by_step(model: Model, agent: int) -> list[int]:
    """How many observations the agent's layer has at each step."""
    count = len(model.agents[agent].observations)
    return [count if model.observes_first else 1] + [count] * (model.horizon - 1)


def random_graphs(model: Model, rng: np.random.Generator) -> Graphs:
    """A deterministic memoryless policy, drawn uniformly."""
    return tuple(
        memoryless_graph([rng.integers(actions, size=seen) for seen in seen_by_step(model, agent)], actions)
        for agent, actions in enumerate(model.action_counts)
    )
