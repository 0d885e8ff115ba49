import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimation.chain import ChainShape
from estimation.likelihood import likelihood_gradient, log_likelihood, run_em
from estimation.sequences import BLANK, STAY, Sequences, Steps
from instances import InputError


def by_enumeration(shape, theta, steps):
    """Sums over every path of hidden states."""
    initial, transition, emission = shape.split(theta)
    transition = transition.reshape(-1, shape.states, shape.states)
    emission = emission.reshape(-1, shape.states, shape.observations)
    total = 0.0
    for moves, emits, seen in zip(*steps, strict=True):
        length, probability = int(np.argmax(np.append(seen, -1) < 0)), 0.0
        for path in itertools.product(range(shape.states), repeat=length):
            term = initial[path[0]]
            for h, state in enumerate(path):
                if h:
                    term *= state == path[h - 1] if moves[h] == STAY else transition[moves[h], path[h - 1], state]
                term *= 1 if emits[h] == BLANK else emission[emits[h], state, seen[h]]
            probability += term
        total += np.log(probability)
    return total


def ragged_steps(shape, rng, horizon, episodes=12):
    low, size = (0 if shape.visible else -1), (episodes, horizon)
    seen = rng.integers(shape.observations, size=size)
    seen[np.arange(horizon) >= rng.integers(1, horizon + 1, size=(episodes, 1))] = -1
    blocks = (rng.integers(low, np.prod(axes), size=size) for axes in (shape.transitions, shape.emissions))
    return Steps(*blocks, seen)


@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 3), st.integers(1, 4), st.booleans())
def test_likelihood_and_gradient_match_enumeration(seed, states, observations, horizon, visible):
    rng = np.random.default_rng(seed)
    shape = ChainShape(states, states if visible else observations, (2, 2), (2,), visible)
    theta, steps = shape.random(rng), ragged_steps(shape, rng, horizon)
    data = Sequences.of(shape, steps.part(0, 5)).extended(steps.part(5, 12))
    value, gradient = likelihood_gradient(data, theta)
    assert value == pytest.approx(by_enumeration(shape, theta, steps), abs=1e-10)
    later = data.since(Sequences.of(shape, steps.part(0, 5)))
    assert log_likelihood(later, theta) == pytest.approx(by_enumeration(shape, theta, steps.part(5, 12)), abs=1e-10)
    nudge = 1e-6 * theta * rng.normal(size=shape.size)
    change = by_enumeration(shape, theta + nudge, steps) - by_enumeration(shape, theta - nudge, steps)
    assert 2 * gradient @ nudge == pytest.approx(change, abs=1e-11)


@given(st.integers(0, 999))
def test_em_never_loses_and_ends_where_the_gradient_balances(seed):
    rng = np.random.default_rng(seed)
    shape = ChainShape(2, 3, (1, 2))
    data, start = Sequences.of(shape, ragged_steps(shape, rng, 4, 200)), shape.random(rng)
    values = [log_likelihood(data, run_em(data, start, passes=passes)) for passes in (0, 3, 6, 30, 3000)]
    assert np.all(np.diff(values) > -1e-9)
    theta = run_em(data, start)
    assert shape.normalised(theta * likelihood_gradient(data, theta)[1]) == pytest.approx(theta, abs=1e-3)


def test_long_episodes_do_not_underflow():
    shape = ChainShape(2, 4)
    theta = shape.random(np.random.default_rng(0))
    shape.split(theta).emission[...] = 0.25
    seen = np.random.default_rng(1).integers(4, size=(2, 10_000))
    value, gradient = likelihood_gradient(Sequences.of(shape, Steps.driven(shape, seen, 0 * seen)), theta)
    assert value == pytest.approx(-20_000 * np.log(4))
    assert shape.split(gradient * theta).emission.sum() == pytest.approx(20_000)


def test_repeats_take_no_room():
    shape = ChainShape(2, 2, (1, 2))
    seen, inputs = np.random.default_rng(0).integers(2, size=(2, 5000, 3))
    data = Sequences.of(shape, Steps.driven(shape, seen, inputs))
    assert len(data.nodes) == 1 + 2 + 8 + 32
    assert data.visits[1, 0] == ((inputs == 1) & (seen == 0))[:, :2].sum()


def test_steps_pick_their_blocks():
    shape = ChainShape(2, 2, (2, 3), (2, 3))
    seen, inputs = np.array([[1, 0]]), np.array([[2, 1]])
    assert [each.tolist() for each in Steps.acting(shape, seen, inputs)] == [[[0, 2, 4]], [[BLANK, 2, 4]], [[0, 1, 0]]]
    driven = Steps.driven(ChainShape(2, 2, (2, 3), (3,)), np.array([[1, 0, 1]]), np.array([[2, 1, 0]]))
    assert [each.tolist() for each in driven] == [[[0, 2, 4]], [[0, 1, 2]], [[1, 0, 1]]]


def test_an_impossible_episode_has_no_likelihood_and_a_stray_index_is_refused():
    shape = ChainShape(2, 2)
    theta = shape.normalised(np.tile([1.0, 0.0], 5))
    ones = np.ones((1, 2), dtype=int)
    assert log_likelihood(Sequences.of(shape, Steps.driven(shape, ones, 0 * ones)), theta) == -np.inf
    with pytest.raises(InputError, match="outside"):
        Sequences.of(shape, Steps.driven(shape, ones, ones))
