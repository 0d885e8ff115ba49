"""The environment of each model type."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numba import njit

from instances.arrays import Bools, Floats, Ints
from instances.environments.protocol import Environment, Feedback
from instances.environments.sampling import Sampler, TeamRewards, TeamSampler
from instances.environments.shape import shape_of
from instances.errors import InputError
from instances.models.base import Model, at_step
from instances.models.decpomdp import ActionSignals, DecPOMDP, StateSignals
from instances.models.factored import FactoredModel
from instances.models.knapsack import KnapsackModel
from instances.models.local import LocalTables

# A batch of this many agents in all stays in the processor's cache.
_BATCH_AGENTS = 2**14


def environment(model: Model) -> Environment:
    """A seeded, batched simulator of `model`."""
    if isinstance(model, FactoredModel):
        return _FactoredSimulator(model)
    if isinstance(model, KnapsackModel):
        return _KnapsackSimulator(model)
    assert isinstance(model, DecPOMDP)
    return _ObservingSimulator(model) if model.observes_first else _ActingSimulator(model)


class _Simulator(ABC):
    """Counts the steps and checks the actions; subclasses hold the dynamics."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._horizon = self._step = model.horizon
        self._action_counts = np.array(model.action_counts, dtype=np.int64)
        self.batch_limit = max(_BATCH_AGENTS // len(model.agents), 16)

    @cached_property
    def shape(self) -> Model:
        return shape_of(self._model)

    def reset(self, count: int, rng: np.random.Generator) -> Ints:
        self._rng, self._step = rng, 0
        self._ended = np.zeros(count, dtype=np.bool_)
        return self._begin(count)

    def step(self, actions: Ints) -> Feedback:
        if self._step == self._horizon:
            raise InputError("no episode is under way; call reset first")
        actions, expected = np.asarray(actions), (len(self._ended), len(self._action_counts))
        if actions.shape != expected or actions.dtype.kind not in "iu":
            raise InputError(f"actions must be whole numbers in an array [episode, agent] of shape {expected}")
        actions = np.ascontiguousarray(actions, dtype=np.int64)
        if not _all_below(actions, self._action_counts):
            raise InputError("an action is negative or past its agent's number of actions")
        observations, rewards = self._advance(self._step, actions)
        self._step += 1
        return Feedback(observations, rewards, self._ended)

    @abstractmethod
    def _begin(self, count: int) -> Ints:
        """Draw the first states and return the first observations."""

    @abstractmethod
    def _advance(self, step: int, actions: Ints) -> tuple[Ints, Floats]:
        """Play `step` and return the next observations and this step's rewards."""


class _LocalChains:
    """Several agents' own hidden chains, side by side."""

    def __init__(self, tables: Sequence[LocalTables], horizon: int) -> None:
        self._horizon = horizon
        self._state_counts = np.array([len(own.initial) for own in tables])
        self._initial = TeamSampler([own.initial[None] for own in tables])
        self._transition = TeamSampler([own.transition for own in tables])
        self._emission = TeamSampler([own.emission for own in tables])
        self._rewards = TeamRewards([own.reward for own in tables])

    def begin(self, count: int, rng: np.random.Generator) -> None:
        self._states = self._initial.draw(0, np.zeros((count, 1), dtype=np.int64), rng)
        self.seen = self._emission.draw(0, self._states, rng)

    def advance(self, step: int, inputs: Ints, rng: np.random.Generator) -> Floats:
        rewards = self._rewards.earned(step, self.seen)
        if step + 1 < self._horizon:
            self._states = self._transition.draw(step, inputs * self._state_counts + self._states, rng)
            self.seen = self._emission.draw(step + 1, self._states, rng)
        return rewards


class _FactoredSimulator(_Simulator):
    def __init__(self, model: FactoredModel) -> None:
        super().__init__(model)
        self._chains = _LocalChains([agent.tables for agent in model.agents], model.horizon)
        sources = [model.input_agents(agent) for agent in range(len(model.agents))]
        self._source_starts = np.cumsum([0, *map(len, sources)])
        self._sources = np.array([source for own in sources for source in own])

    def _begin(self, count: int) -> Ints:
        self._chains.begin(count, self._rng)
        return self._chains.seen.copy()

    def _advance(self, step: int, actions: Ints) -> tuple[Ints, Floats]:
        inputs = _inputs(actions, self._action_counts, self._source_starts, self._sources)
        rewards = self._chains.advance(step, inputs, self._rng)
        return self._chains.seen.copy(), rewards


class _KnapsackSimulator(_Simulator):
    def __init__(self, model: KnapsackModel) -> None:
        super().__init__(model)
        self._chain = _LocalChains([model.tables], model.horizon)
        self._sizes = np.array(model.view_shape, dtype=np.int64)
        self._spending = TeamSampler([budget.transition for budget in model.budgets]) if model.budgets else None

    def _begin(self, count: int) -> Ints:
        self._chain.begin(count, self._rng)
        self._levels: Ints = np.tile(self._sizes[1:] - 1, (count, 1))
        return self._show(self._levels)

    def _advance(self, step: int, actions: Ints) -> tuple[Ints, Floats]:
        seen, left = self._chain.seen, self._levels
        rewards = np.where(self._ended[:, None], 0.0, self._chain.advance(step, actions, self._rng))
        if self._spending and step + 1 < self._horizon:
            rows = _budget_rows(left, seen, actions, self._sizes[0], self._action_counts[0])
            left = self._spending.draw(step, rows, self._rng)
        return self._show(left), rewards

    def _show(self, left: Ints) -> Ints:
        self._ended = self._ended.copy()
        return _views(self._sizes, self._chain.seen, left, self._levels, self._ended)


class _SharedStateSimulator(_Simulator):
    def __init__(self, model: DecPOMDP) -> None:
        super().__init__(model)
        self._joint_actions = model.joint_actions
        self._action_strides = self._joint_actions // self._action_counts.cumprod()
        self._initial = Sampler.dense([model.initial])
        self._transitions = [Sampler.sparse(table) for table in model.transitions]

    def _draw_first_states(self, count: int) -> None:
        self._states = self._initial.draw(np.zeros(count, dtype=np.int64), self._rng)

    def _move(self, step: int, joint_actions: Ints) -> Ints:
        """Draw the next states, and return the rows of the transition that were used."""
        rows = self._states * self._joint_actions + joint_actions
        self._states = at_step(self._transitions, step).draw(rows, self._rng)
        return rows


class _ObservingSimulator(_SharedStateSimulator):
    def __init__(self, model: DecPOMDP) -> None:
        super().__init__(model)
        signals = [each for each in model.signals if isinstance(each, StateSignals)]
        team = range(len(model.agents))
        self._emission = TeamSampler([np.stack([each.emissions[m] for each in signals]) for m in team])
        self._rewards = TeamRewards([np.stack([each.rewards[m] for each in signals]) for m in team])

    def _begin(self, count: int) -> Ints:
        self._draw_first_states(count)
        self._seen = self._emission.draw(0, self._states[:, None], self._rng)
        return self._seen.copy()

    def _advance(self, step: int, actions: Ints) -> tuple[Ints, Floats]:
        rewards = self._rewards.earned(step, self._seen)
        if step + 1 < self._horizon:
            self._move(step, actions @ self._action_strides)
            self._seen = self._emission.draw(step + 1, self._states[:, None], self._rng)
        return self._seen.copy(), rewards


class _ActingSimulator(_SharedStateSimulator):
    def __init__(self, model: DecPOMDP) -> None:
        super().__init__(model)
        self._signals = [each for each in model.signals if isinstance(each, ActionSignals)]
        self._emissions = [Sampler.sparse(each.emission) for each in self._signals]
        self._observation_counts = model.observation_counts
        self._joint_observations = model.joint_observations

    def _begin(self, count: int) -> Ints:
        self._draw_first_states(count)
        return np.zeros((count, len(self._action_counts)), dtype=np.int64)

    def _advance(self, step: int, actions: Ints) -> tuple[Ints, Floats]:
        joint_actions, signals = actions @ self._action_strides, at_step(self._signals, step)
        rows = self._move(step, joint_actions)
        seen = at_step(self._emissions, step).draw(self._states * self._joint_actions + joint_actions, self._rng)
        rewards = signals.reward.take(rows)
        if signals.outcome_reward is not None and signals.outcome_reward.nnz and len(rows):
            rewards += signals.outcome_reward[rows, self._states * self._joint_observations + seen]
        return np.stack(np.unravel_index(seen, self._observation_counts), axis=1), rewards[:, None]


@njit(cache=True, nogil=True)
def _all_below(actions: Ints, counts: Ints) -> bool:
    valid = True
    for episode in range(len(actions)):
        for agent in range(len(counts)):
            valid &= (actions[episode, agent] >= 0) & (actions[episode, agent] < counts[agent])
    return valid


@njit(cache=True, nogil=True)
def _inputs(actions: Ints, counts: Ints, starts: Ints, sources: Ints) -> Ints:
    inputs = np.empty(actions.shape, np.int64)
    for episode in range(len(actions)):
        for agent in range(len(counts)):
            number = 0
            for entry in range(starts[agent], starts[agent + 1]):
                number = number * counts[sources[entry]] + actions[episode, sources[entry]]
            inputs[episode, agent] = number
    return inputs


@njit(cache=True, nogil=True)
def _budget_rows(levels: Ints, seen: Ints, actions: Ints, observations: int, choices: int) -> Ints:
    rows = np.empty(levels.shape, np.int64)
    for episode in range(len(levels)):
        for budget in range(levels.shape[1]):
            situation = levels[episode, budget] * observations + seen[episode, 0]
            rows[episode, budget] = situation * choices + actions[episode, 0]
    return rows


@njit(cache=True, nogil=True)
def _views(sizes: Ints, seen: Ints, left: Ints, levels: Ints, ended: Bools) -> Ints:
    """Running episodes take `left` as their `levels`. One that has `ended` shows nothing more of the state."""
    views = np.empty((len(ended), 1), np.int64)
    for episode in range(len(ended)):
        number, stride, emptied = 0, 1, False
        for budget in range(levels.shape[1] - 1, -1, -1):
            level = levels[episode, budget] if ended[episode] else left[episode, budget]
            levels[episode, budget] = level
            number, stride, emptied = number + level * stride, stride * sizes[1 + budget], emptied | (level == 0)
        ended[episode] = emptied
        views[episode, 0] = number if emptied else number + seen[episode, 0] * stride
    return views
