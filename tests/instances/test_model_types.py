import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import instances
from tests.support.oracle import random_rows

TEAM = {
    "actions": [["stay", "go"], 3],
    "observations": [2, 3],
    "initial": [0.5, 0.5],
    "transition": np.full((2, 3, 2, 2), 0.5),
    "emissions": [[[0.9, 0.1], [0.1, 0.9]], [[1, 0, 0], [0, 0.5, 0.5]]],
    "rewards": [[0, 1], [0, 0, 1]],
    "horizon": 3,
}


def test_rows_are_state_major_with_the_last_agent_fastest():
    transition = random_rows(np.random.default_rng(0), 2, 3, 2, 2)
    model = instances.observe_first(**TEAM | {"transition": transition})
    np.testing.assert_allclose(model.transitions[0].toarray()[1 * 6 + 1 * 3 + 2], transition[1, 2, 1])
    assert model.joint_action_name(5) == "go 2"


def test_a_model_does_not_share_the_callers_arrays():
    initial = np.array([0.5, 0.5])
    model = instances.observe_first(**TEAM | {"initial": initial})
    initial[:] = 0
    assert model.initial.tolist() == [0.5, 0.5]


def test_alpha_is_the_least_singular_value_over_agents():
    assert instances.observe_first(**TEAM).alpha == pytest.approx(0.5**0.5)
    assert instances.load("dectiger").alpha == pytest.approx(0)
    assert instances.load("recycling:agents=1").alpha == pytest.approx(1)
    assert instances.load("recycling").alpha == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"initial": [0.5, 0.6]}, "start vector sums to 1.1"),
        ({"initial": [1.5, -0.5]}, "negative"),
        ({"transition": np.full((2, 2, 2, 2), 0.5)}, r"expected \(2, 3, 2, 2\)"),
        ({"transition": np.full((2, 3, 2, 2), 0.4)}, "action 'stay 0', state '0' sums to 0.8"),
        ({"transition": np.full((3, 2, 3, 2, 2), 0.5)}, "given for 3 steps, but this horizon needs 2"),
        ({"rewards": [[0, np.inf], [0, 0, 1]]}, "not finite"),
        ({"rewards": [[0, 1]]}, "each of the 2 agents"),
        ({"states": ["a", "a"]}, "used twice"),
        ({"states": "ab"}, "list of names"),
        ({"observations": [2]}, "2 agents have actions"),
        ({"discount": 1.5}, "discount"),
        ({"horizon": 0}, "horizon"),
    ],
)
def test_unsound_tables_are_refused(change, cause):
    with pytest.raises(instances.InputError, match=cause):
        instances.observe_first(**TEAM | change)


def test_settings_change_unless_tables_differ_by_step():
    assert instances.observe_first(**TEAM).with_settings(horizon=9, discount=0).horizon == 9
    with pytest.raises(instances.InputError, match="states no horizon"):
        _ = instances.observe_first(**TEAM | {"horizon": None}).horizon
    for name in ("random", "chain", "random-knapsack"):
        with pytest.raises(instances.InputError, match="this horizon needs"):
            instances.load(name, horizon=3, per_step=True).with_settings(horizon=4)


@pytest.mark.parametrize(("parents", "cause"), [((1,), "other agents"), ((7,), "other agents"), ((0, 2), "inputs")])
def test_a_factored_agent_must_fit_its_parents(parents, cause):
    first, second, third = (model := instances.load("chain")).agents
    with pytest.raises(instances.InputError, match=cause):
        dataclasses.replace(model, agents=(first, dataclasses.replace(second, parents=parents), third))


@given(st.integers(0, 99), st.integers(1, 4), st.integers(1, 6))
def test_costs_lower_a_budget_and_stop_at_zero(seed, capacity, costs):
    cost = random_rows(np.random.default_rng(seed), 2, 3, costs)
    expected = np.zeros((capacity + 1, 2, 3, capacity + 1))
    for level, seen, action, units in np.ndindex(capacity + 1, *cost.shape):
        expected[level, seen, action, max(level - units, 0)] += cost[seen, action, units]
    np.testing.assert_allclose(instances.Budget.from_costs("fuel", capacity, cost).transition[0], expected)


def test_a_knapsack_policy_sees_the_budgets():
    seen = instances.load("inspection:battery=1,parts=1").agents[0].observations
    assert (len(seen), seen[1], seen[4]) == (16, "clear battery=0 parts=1", "hairline battery=0 parts=0")
