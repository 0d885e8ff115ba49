"""The rewards that are at stake when one agent changes its policy: unbiased samples of the gain, with little noise.

Until the two policies first choose differently, an episode has the same law under both. So a reward
counts only after that moment, and only by how far it lies from the usual one.
"""

import itertools

import numpy as np

from estimation.episodes import Episodes, reward_tables
from instances.arrays import Bools, Floats
from instances.models.base import Model, at_step
from instances.models.decpomdp import ActionSignals, DecPOMDP
from planner.policies.graph import Graph


class Stakes:
    """`earners` are the columns of the rewards that the agent can move. No sample exceeds `bound` in size."""

    def __init__(self, shape: Model, agent: int, earners: list[int], present: Graph, changed: Graph) -> None:
        self._agent, self._earners, self._graphs = agent, earners, (present, changed)
        self._discounts = shape.discount ** np.arange(shape.horizon)
        lowest, highest = _extremes(shape)[:, earners].sum(axis=1) * self._discounts
        self._usual, self._seen = (lowest + highest) / 2, 0
        alike = [all(map(np.array_equal, *layers)) for layers in zip(present, changed, strict=True)]
        first = [*alike, False].index(False) + shape.observes_first
        self.bound = float((highest - lowest)[first:].sum())

    def gains(self, changed: Episodes, present: Episodes) -> Floats:
        """One sample for each pair of episodes, in order; any without a partner are left out."""
        count = min(len(changed), len(present))
        rewards = [self._rewards(each[:count]) for each in (changed, present)]
        after, before = (
            np.einsum("eh,eh->e", self._parted(each[:count]), own - self._usual)
            for each, own in zip((changed, present), rewards, strict=True)
        )
        # The usual rewards come from earlier batches only, which keeps the samples unbiased.
        self._seen += count
        self._usual = self._usual + (rewards[1].mean(axis=0) - self._usual) * count / self._seen
        return after - before

    def _rewards(self, episodes: Episodes) -> Floats:
        """`[episode, step]`. A user's environment may split the team's reward in any way, so ask the shape."""
        if not episodes.like.observes_first:
            return episodes.rewards[:, :, 0] * self._discounts
        total, tables = np.zeros(episodes.actions.shape[1::-1]), reward_tables(episodes.like)
        for m, h in itertools.product(self._earners, range(len(total))):
            total[h] += at_step(tables[m], h).take(episodes.observations[:, h, m])
        return total.T * self._discounts

    def _parted(self, episodes: Episodes) -> Bools:
        """`[episode, step]`: whether the policies chose differently before that step's reward."""
        delay, (present, changed) = episodes.like.observes_first, self._graphs
        observations, actions = episodes.observations[:, :, self._agent], episodes.actions[:, :, self._agent]
        parted = np.zeros(actions.shape, dtype=np.bool_)
        old = new = np.zeros(len(actions), dtype=np.int32)
        for h in range(len(present) - delay):
            seen = observations[:, h - 1 + delay] if h or delay else 0
            differs = (present[h].choice[old, seen] != changed[h].choice[new, seen]).any(axis=1)
            parted[:, h + delay :] |= differs[:, None]
            old, new = present[h].successor[old, seen, actions[:, h]], changed[h].successor[new, seen, actions[:, h]]
        return parted


def _extremes(shape: Model) -> Floats:
    """`[lowest or highest, column, step]` of the rewards."""
    if shape.observes_first:
        columns = [np.array([table.min(axis=1), table.max(axis=1)]) for table in reward_tables(shape)]
    else:
        assert isinstance(shape, DecPOMDP)
        columns = [np.array([_range(each) for each in shape.signals if isinstance(each, ActionSignals)]).T]
    return np.stack([np.broadcast_to(column, (2, shape.horizon)) for column in columns], axis=1)


def _range(signals: ActionSignals) -> tuple[float, float]:
    outcomes = np.zeros(1) if signals.outcome_reward is None else signals.outcome_reward
    return signals.reward.min() + outcomes.min(), signals.reward.max() + outcomes.max()
