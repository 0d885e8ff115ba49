"""A batch of episodes as arrays, in the order collected."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from instances.arrays import Floats, Ints
from instances.models.base import Agent, Model
from instances.models.decpomdp import DecPOMDP, StateSignals
from instances.models.factored import FactoredModel
from instances.models.knapsack import KnapsackModel

MAX_AGENT_STEPS = 50_000_000
# Fills observations and actions after an episode's early end.
ABSENT = -1


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """`observations`, `actions` and `rewards` are `[episode, step, agent]`; `like` gives their names.

    A step's observation comes before its action, or after it where agents act first; such teams
    have one column of rewards. In a knapsack model the observation is the POMDP's own, and
    `budgets[episode, step, budget]` is what is left after the step's action; the last step of the
    horizon spends nothing. Steps from `lengths[episode]` on hold `ABSENT` and no reward.
    """

    like: Model
    observations: Ints
    actions: Ints
    rewards: Floats
    budgets: Ints
    lengths: Ints

    @classmethod
    def recorded(cls, like: Model, seen: Ints, actions: Ints, rewards: Floats) -> "Episodes":
        """`seen[:, 0]` is from an environment's `reset`, and `seen[:, h + 1]` from step h. Takes over the arrays."""
        count, horizon = actions.shape[:2]
        if not isinstance(like, KnapsackModel) or not like.budgets:
            observations = np.ascontiguousarray(seen[:, :-1] if like.observes_first else seen[:, 1:])
            no_budgets = np.empty((count, horizon, 0), dtype=np.int32)
            return cls(like, observations, actions, rewards, no_budgets, np.full(count, horizon, dtype=np.int32))
        views = np.indices(like.view_shape, dtype=np.int32).reshape(len(like.view_shape), -1)
        observations, budgets, lengths = _unpack_views(views, seen, actions)
        return cls(like, observations, actions, rewards, budgets, lengths)

    @classmethod
    def joined(cls, batches: Sequence["Episodes"]) -> "Episodes":
        return cls(batches[0].like, *map(np.concatenate, zip(*(batch.arrays for batch in batches), strict=True)))

    @property
    def arrays(self) -> tuple[Ints | Floats, ...]:
        """`Episodes(like, *arrays)` is the same batch."""
        return self.observations, self.actions, self.rewards, self.budgets, self.lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, chosen: slice | Ints) -> "Episodes":
        return Episodes(self.like, *(array[chosen] for array in self.arrays))  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return f"<{len(self):,} episodes of {self.like.name}>"

    @property
    def returns(self) -> Floats:
        """Each episode's total discounted team reward."""
        return np.einsum("ehm,h->e", self.rewards, self.like.discount ** np.arange(self.rewards.shape[1]))

    @property
    def differing_rewards(self) -> int:
        """How many rewards are not, to four decimals, what `like` pays for their observation."""
        if not self.like.observes_first:
            return 0
        return int((~np.isclose(self.rewards, stated_rewards(self.like, self.observations), 1e-4, 1e-4)).sum())

    @property
    def joint_actions(self) -> Ints:
        """`[episode, step]`, numbered as in a `DecPOMDP`."""
        return np.ravel_multi_index(tuple(np.moveaxis(self.actions, 2, 0)), self.like.action_counts)

    @property
    def joint_observations(self) -> Ints:
        return np.ravel_multi_index(tuple(np.moveaxis(self.observations, 2, 0)), self.like.observation_counts)

    def inputs(self, agent: int) -> Ints:
        """`[episode, step]`: what drives the agent's own chain, numbered as in its `LocalTables`."""
        inputs = self.actions[:, :, agent].copy()
        if isinstance(self.like, FactoredModel):
            for parent in self.like.agents[agent].parents:
                inputs *= len(self.like.agents[parent].actions)
                inputs += self.actions[:, :, parent]
        return inputs


def logged_agents(like: Model) -> tuple[Agent, ...]:
    """The agents with the observations that episodes record, which leave budgets out."""
    return (like.agent,) if isinstance(like, KnapsackModel) else like.agents


def reward_tables(like: Model) -> list[Floats]:
    """Each agent's `reward[step, o]`, for a model that observes first; a shared table has one step."""
    if isinstance(like, KnapsackModel):
        return [like.tables.reward]
    if isinstance(like, FactoredModel):
        return [agent.tables.reward for agent in like.agents]
    assert isinstance(like, DecPOMDP)
    by_step = [signals.rewards for signals in like.signals if isinstance(signals, StateSignals)]
    return [np.stack(own) for own in zip(*by_step, strict=True)]


def stated_rewards(like: Model, observations: Ints) -> Floats:
    """What a model that observes first pays for `observations[episode, step, agent]`."""
    rewards = np.empty(observations.shape)
    for agent, table in enumerate(reward_tables(like)):
        rewards[:, :, agent] = table[np.arange(like.horizon) % len(table), observations[:, :, agent]]
    return np.where(observations == ABSENT, 0.0, rewards)


@njit(cache=True, nogil=True)
def _unpack_views(views: Ints, seen: Ints, actions: Ints) -> tuple[Ints, Ints, Ints]:
    """Observations, budgets and lengths, where `views[:, view]` is (o, levels). Blanks `actions` after an end."""
    count, horizon, _ = actions.shape
    observations, lengths = np.empty((count, horizon, 1), np.int32), np.zeros(count, np.int32)
    budgets = np.empty((count, horizon, len(views) - 1), np.int32)
    for episode in range(count):
        running = True
        for step in range(horizon):
            lengths[episode] += running
            observations[episode, step, 0] = views[0, seen[episode, step, 0]] if running else ABSENT
            actions[episode, step, 0] = actions[episode, step, 0] if running else ABSENT
            for budget in range(len(views) - 1):
                budgets[episode, step, budget] = views[1 + budget, seen[episode, step + 1, 0]]
                running &= budgets[episode, step, budget] > 0
    return observations, budgets, lengths
