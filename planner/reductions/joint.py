"""The planning view of a `DecPOMDP`, in either order of events."""

import functools

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Floats
from instances.limits import MAX_TABLE_ENTRIES, require_within
from instances.models.base import at_step
from instances.models.decpomdp import ActionSignals, DecPOMDP, StateSignals
from planner.core.process import Process, Step, make_step


def joint_process(model: DecPOMDP) -> Process:
    per_step = max(len(model.transitions), len(model.signals)) > 1
    build = _observing_step if model.observes_first else _acting_step
    rewards = [_expected_reward(model, step) for step in range(model.horizon if per_step else 1)]
    distinct = model.horizon if per_step else min(model.horizon, 2)
    steps = [build(model, step, at_step(rewards, step)) for step in range(distinct)]
    return Process((*steps, *steps[-1:] * (model.horizon - distinct)), model.action_counts, model.discount)


def _expected_reward(model: DecPOMDP, step: int) -> Floats:
    signals = at_step(model.signals, step)
    if isinstance(signals, StateSignals):
        by_state = np.sum([e @ r for e, r in zip(signals.emissions, signals.rewards, strict=True)], axis=0)
        return np.repeat(by_state[:, None], model.joint_actions, axis=1)
    if signals.outcome_reward is None or signals.outcome_reward.nnz == 0:
        return signals.reward
    entries = signals.outcome_reward.tocoo()
    following, seen = np.divmod(entries.col, model.joint_observations)
    moved = at_step(model.transitions, step)[entries.row, following]
    emitted = signals.emission[following * model.joint_actions + entries.row % model.joint_actions, seen]
    expected = np.bincount(entries.row, entries.data * moved * emitted, minlength=signals.reward.size)
    return signals.reward + expected.reshape(signals.reward.shape)


def _observing_step(model: DecPOMDP, step: int, reward: Floats) -> Step:
    signals = at_step(model.signals, step)
    assert isinstance(signals, StateSignals)
    outcomes = len(model.states) * model.joint_observations
    require_within("pairs of state and joint observation", outcomes, MAX_TABLE_ENTRIES, "use a smaller team")
    joint = functools.reduce(
        lambda left, right: (left[:, :, None] * right[:, None, :]).reshape(len(left), -1), signals.emissions
    )
    states, seen = np.nonzero(joint)
    arrival = at_step(model.transitions, step - 1) if step else csr_array(model.initial[None])
    return make_step(arrival, states, states, seen, joint[states, seen], model.observation_counts, reward)


def _acting_step(model: DecPOMDP, step: int, reward: Floats) -> Step:
    if step == 0:
        states = np.flatnonzero(model.initial)
        blank = (1,) * len(model.agents)
        start = csr_array(model.initial[None])
        return make_step(start, states, states, np.zeros_like(states), np.ones(len(states)), blank, reward)
    signals = at_step(model.signals, step - 1)
    assert isinstance(signals, ActionSignals)
    moves, actions = at_step(model.transitions, step - 1), model.joint_actions
    # Emissions depend on the action, so a situation is (next state, action).
    played = np.repeat(np.arange(moves.shape[0]) % actions, np.diff(moves.indptr))
    arrival = csr_array((moves.data, moves.indices * actions + played, moves.indptr), (moves.shape[0],) * 2)
    entries = signals.emission.tocoo()
    return make_step(
        arrival,
        entries.row,
        entries.row // actions,
        entries.col,
        entries.data,
        model.observation_counts,
        reward,
    )
