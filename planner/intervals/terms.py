"""A policy's value as a sum of terms, each the expected reward of one step within one light cone."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from estimation.episodes import Episodes, reward_tables, stated_rewards
from estimation.fitting.acting import payments
from estimation.fitting.fit import chains_for
from estimation.fitting.forecasts import forecast_scores
from instances.arrays import Floats, Ints
from instances.limits import require_within
from instances.models.base import at_step
from instances.models.decpomdp import DecPOMDP
from instances.models.factored import FactoredModel
from instances.models.knapsack import KnapsackModel
from planner.intervals.agreement import Agreement, Move
from planner.policies.graph import Graphs

MAX_CONE_STEPS = 200_000_000
_ADVICE = "use a shorter horizon or fewer episodes"


class Stage(NamedTuple):
    """One step of a term: `move` leads to `observations[episode, column]`, out of `exp(log_choices)`.

    `scores` are their log-probabilities as forecast from earlier episodes, if there is a forecast.
    """

    move: Move
    observations: Ints
    log_choices: float
    scores: Floats | None


class Term(NamedTuple):
    """`rewards[episode]` follow from the stages, and lie between `lowest` and `highest` under the policy."""

    stages: list[Stage]
    rewards: Floats
    lowest: float
    highest: float


def term_count(episodes: Episodes) -> int:
    like = episodes.like
    return like.horizon * (len(like.agents) if isinstance(like, FactoredModel) else 1)


def value_terms(episodes: Episodes, graphs: Graphs, rng: np.random.Generator) -> Iterator[Term]:
    """With their discount applied."""
    like = episodes.like
    if isinstance(like, FactoredModel):
        terms = _cone_terms(episodes, like, graphs, rng)
    else:
        work = len(episodes) * len(like.agents) * like.horizon * (like.horizon + 1) // 2
        require_within("steps in the sequence forms", work, MAX_CONE_STEPS, _ADVICE)
        terms = _observing_terms(episodes, graphs, rng) if like.observes_first else _acting_terms(episodes, graphs)
    for stages, rewards, lowest, highest in terms:
        weight = like.discount ** (len(stages) - 1)
        yield Term(stages, weight * rewards, weight * lowest, weight * highest)


def _cone_terms(episodes: Episodes, team: FactoredModel, graphs: Graphs, rng: np.random.Generator) -> Iterator[Term]:
    cones = _cones(team, len(episodes))
    seen, actions, parts = episodes.observations, episodes.actions, chains_for(episodes, False)
    scores = np.stack([forecast_scores(c.shape, parts.steps(episodes, m), rng) for m, c in enumerate(parts.chains)], 2)
    agreement, log_counts = Agreement(graphs, seen, actions), np.log(team.observation_counts)
    for m, within in enumerate(cones):
        for last in range(team.horizon):
            stages = []
            for step in range(last + 1):
                # Influence moves one edge a step, so only agents this near can still affect the reward.
                near, score = within[last - step], scores[:, step, within[last - step]].sum(axis=1)
                move = agreement.move(step - 1, within[last - step + 1])
                stages.append(Stage(move, seen[:, step, near], log_counts[near].sum(), score))
            reward = at_step(team.agents[m].tables.reward, last)
            yield Term(stages, reward[seen[:, last, m]], reward.min(), reward.max())


def _cones(team: FactoredModel, episodes: int) -> list[list[list[int]]]:
    """`[m][d]`: agent m and its ancestors within d edges."""
    cones, work = [], 0
    for m in range(len(team.agents)):
        within = [[m]]
        for distance in range(team.horizon):
            # A stage costs about as much as 300 episodes before it has any.
            work += (episodes + 300) * len(within[-1]) * (team.horizon - distance)
            require_within("steps in the sequence forms", work, MAX_CONE_STEPS, _ADVICE)
            within.append(sorted({source for agent in within[-1] for source in team.input_agents(agent)}))
        cones.append(within)
    return cones


def _observing_terms(episodes: Episodes, graphs: Graphs, rng: np.random.Generator) -> Iterator[Term]:
    """A team with one state, or a knapsack POMDP, whose views include the budgets."""
    like, parts = episodes.like, chains_for(episodes, False)
    forecasts = [forecast_scores(c.shape, parts.steps(episodes, i), rng) for i, c in enumerate(parts.chains)]
    scores = np.sum(forecasts, axis=0).reshape(episodes.actions.shape).sum(axis=2)
    views = _budget_views(episodes, like) if isinstance(like, KnapsackModel) else episodes.observations
    agreement, rewards = Agreement(graphs, views, episodes.actions), stated_rewards(like, episodes.observations)
    log_choices, team, stages = float(np.log(like.observation_counts).sum()), range(len(like.agents)), []
    for step in range(like.horizon):
        stages.append(Stage(agreement.move(step - 1, team), views[:, step], log_choices, scores[:, step]))
        tables = [at_step(table, step) for table in reward_tables(like)]
        ends = [sum(table.min() for table in tables), sum(table.max() for table in tables)]
        ends += [0.0] if isinstance(like, KnapsackModel) and step else []
        yield Term(stages.copy(), rewards[:, step].sum(axis=1), min(ends), max(ends))


def _budget_views(episodes: Episodes, like: KnapsackModel) -> Ints:
    levels = np.roll(episodes.budgets, 1, axis=1)
    levels[:, 0] = [budget.capacity for budget in like.budgets]
    seen = np.maximum(episodes.observations[:, :, 0], 0)
    return np.ravel_multi_index((seen, *np.moveaxis(levels, 2, 0)), like.view_shape)[..., None]


def _acting_terms(episodes: Episodes, graphs: Graphs) -> Iterator[Term]:
    """The reward is one more observation, as whoever wrote the log may have acted on it."""
    like = episodes.like
    assert isinstance(like, DecPOMDP)
    paid = payments(episodes, len(like.signals) > 1)
    rewards = paid.rewards[paid.kinds]
    levels = np.searchsorted(np.unique(paid.rewards), rewards)[..., None]
    views = np.pad(episodes.observations[:, :-1], ((0, 0), (1, 0), (0, 0)))
    agreement = Agreement(graphs, views, episodes.actions)
    stages: list[Stage] = []
    anything = [np.ones(count, dtype=np.bool_) for count in like.action_counts]
    for step in range(like.horizon):
        move, log_levels = agreement.move(step, range(len(graphs))), math.log(len(_rewards(like, step, anything)))
        possible = _rewards(like, step, [graph[step].choice.sum(axis=(0, 1)) > 0 for graph in graphs])
        yield Term([*stages, Stage(move, levels[:, step], log_levels, None)], rewards[:, step], *possible[[0, -1]])
        seen = np.hstack([episodes.observations[:, step], levels[:, step]])
        stages.append(Stage(move, seen, log_levels + math.log(like.joint_observations), None))


def _rewards(like: DecPOMDP, step: int, playable: Sequence[np.ndarray]) -> Floats:
    """In order, every reward that joint actions of each agent's `playable` ones could pay."""
    signals = at_step(like.signals, step)
    actions = np.ravel_multi_index(np.ix_(*playable), like.action_counts).ravel()
    rows = (np.arange(len(like.states))[:, None] * like.joint_actions + actions).ravel()
    plain = signals.reward.ravel()[rows]
    if signals.outcome_reward is None:
        return np.unique(plain)
    extra = signals.outcome_reward[rows]
    listed = np.diff(extra.indptr)
    return np.unique(np.append(plain[listed < extra.shape[1]], np.repeat(plain, listed) + extra.data))
