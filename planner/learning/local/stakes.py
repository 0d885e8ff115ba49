"""The rewards that are at stake when one agent changes its policy."""

import numpy as np

from estimation.episodes import Episodes, reward_tables, stated_rewards
from instances.arrays import Floats
from instances.models.base import Model
from instances.models.decpomdp import ActionSignals, DecPOMDP
from planner.policies.graph import Graph, Layer


def stakes(shape: Model, earners: list[int], present: Graph, changed: Graph) -> tuple[Floats, float]:
    """`weights[step, column]` for an episode's rewards, and the most by which two weighted sums can differ.

    Only the columns `earners` count, and only from the step at which the two policies part.
    """
    spreads = _spreads(shape)
    parting = next((h for h, pair in enumerate(zip(present, changed, strict=True)) if _differ(*pair)), shape.horizon)
    first = parting + shape.observes_first
    weights = np.zeros(spreads.shape)
    weights[first:, earners] = (shape.discount ** np.arange(shape.horizon))[first:, None]
    return weights, float((weights * spreads).sum())


def rewards_of(episodes: Episodes) -> Floats:
    """`[episode, step, column]`. A user's environment may split the team's reward in any way, so ask the shape."""
    return stated_rewards(episodes.like, episodes.observations) if episodes.like.observes_first else episodes.rewards


def _differ(one: Layer, other: Layer) -> bool:
    return not all(map(np.array_equal, one, other))


def _spreads(shape: Model) -> Floats:
    """`[step, column]`: the highest reward less the lowest."""
    if shape.observes_first:
        columns = [np.ptp(table, axis=1) for table in reward_tables(shape)]
    else:
        assert isinstance(shape, DecPOMDP)
        columns = [np.array([_spread(each) for each in shape.signals if isinstance(each, ActionSignals)])]
    return np.stack([np.broadcast_to(column, shape.horizon) for column in columns], axis=1)


def _spread(signals: ActionSignals) -> float:
    outcomes = signals.outcome_reward
    return float(np.ptp(signals.reward) + (0.0 if outcomes is None else outcomes.max() - outcomes.min()))
