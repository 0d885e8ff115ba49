"""Every joint history of a small team, with its probability. Exact, and exponential in agents and steps.

A table over histories has one axis for each agent's observation and each agent's action at each step, in the
order of events, so that forgetting an agent is a sum and a policy is a factor that broadcasts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from instances.arrays import Floats
from instances.errors import TooLargeError
from planner.core.process import Process, Step

MAX_ENTRIES = 2**22
_MAX_AXES = 60


@dataclass(frozen=True, eq=False)
class Histories:
    """`reach[h][..., s]` is the probability of a history through the actions of step h, and of state s at h.

    `kernels[h][s, a, o, s']` leads from the state and joint action before step h to its joint observation
    and state. `rules[h][m]` is agent m's policy at step h, as a table over histories.
    """

    agents: int
    reach: list[Floats]
    kernels: list[Floats]
    rules: list[list[Floats]]

    @classmethod
    def under_random_policy(cls, process: Process, memories: Sequence[int], rng: np.random.Generator) -> "Histories":
        """For as many steps as fit. Agent m remembers `memories[m]` steps, and may play any action."""
        agents, shape = len(memories), tuple[int, ...]()
        tree, before = cls(agents, [], [], []), np.ones((1, 1, 1))
        for step in process.steps[: steps_that_fit(process)]:
            shape += (*step.observation_counts, *process.action_counts)
            tree.kernels.append(_dense_kernel(step, before.shape[1]))
            tree.rules.append([_random_rule(shape, agents, m, memory, rng) for m, memory in enumerate(memories)])
            seen = np.einsum("has,saot->haot", before, tree.kernels[-1], optimize=True)
            seen = seen.reshape(*shape[:-agents], *[1] * agents, -1)
            tree.reach.append(seen * math.prod(tree.rules[-1])[..., None])  # type: ignore[index]
            before = tree.reach[-1].reshape(-1, math.prod(process.action_counts), len(step.reward))
        return tree

    @property
    def steps(self) -> int:
        return len(self.reach)

    def marginal(self, table: Floats, kept: Sequence[int]) -> Floats:
        """A table over histories (with no state axis), summed over every agent that is not `kept`."""
        return table.sum(axis=tuple(k for k in range(table.ndim) if k % self.agents not in kept), keepdims=True)


def steps_that_fit(process: Process) -> int:
    """At least two, or the whole horizon if it is shorter; a larger team is refused."""
    histories, actions, agents = 1, math.prod(process.action_counts), len(process.action_counts)
    for h, step in enumerate(process.steps):
        seen, states = math.prod(step.observation_counts), len(step.reward)
        histories *= seen * actions
        largest = max(histories, step.transition.shape[0] * seen) * states
        if largest > MAX_ENTRIES or 2 * agents * (h + 1) > _MAX_AXES:
            if h < 2:
                raise TooLargeError(f"too many joint histories to list: over {MAX_ENTRIES:,} entries by step {h + 1}")
            return h
    return process.horizon


def _dense_kernel(step: Step, actions: int) -> Floats:
    seen = np.ravel_multi_index(tuple(step.observations.T), step.observation_counts)
    kernel = np.zeros((step.kernel.shape[0], math.prod(step.observation_counts), len(step.reward)))
    kernel[:, seen, step.states] = step.kernel.toarray()
    return kernel.reshape(-1, actions, *kernel.shape[1:])


def _random_rule(shape: tuple[int, ...], agents: int, agent: int, memory: int, rng: np.random.Generator) -> Floats:
    first = len(shape) - 2 * agents * (memory + 1)
    own = [size if k >= first and k % agents == agent else 1 for k, size in enumerate(shape)]
    # Cubed, so that the rule depends strongly on what the agent remembers.
    weights = rng.uniform(0.1, 1.0, own) ** 3
    return weights / weights.sum(axis=len(shape) - agents + agent, keepdims=True)
