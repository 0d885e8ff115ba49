"""The stored samples, and a way to compare models."""

from pathlib import Path

import numpy as np

SAMPLES = Path(__file__).resolve().parents[1] / "samples"


def dense_tables(model):
    """An act-first model's T[a, s, s'], O[a, s', o] and R[a, s, s', o], with R zero where it cannot occur."""
    states, actions, signals = len(model.states), model.joint_actions, model.signals[0]
    moves = model.transitions[0].toarray().reshape(states, actions, states).swapaxes(0, 1)
    seen = signals.emission.toarray().reshape(states, actions, -1).swapaxes(0, 1)
    reward = signals.reward[:, :, None, None]
    if signals.outcome_reward is not None:
        reward = reward + signals.outcome_reward.toarray().reshape(states, actions, states, -1)
    return moves, seen, reward.swapaxes(0, 1) * (moves[..., None] * seen[:, None] > 0)


def assert_same_tables(first, second):
    assert (first.states, first.discount) == (second.states, second.discount)
    assert [(a.actions, a.observations) for a in first.agents] == [(a.actions, a.observations) for a in second.agents]
    np.testing.assert_array_equal(first.initial, second.initial)
    for ours, theirs in zip(dense_tables(first), dense_tables(second), strict=True):
        np.testing.assert_array_equal(ours, theirs)
