import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import instances
import planner
from planner.core.control import Control
from planner.reductions.views import process_of
from planner.reductions.windows import windowed
from planner.search.memoryless.engine import memoryless_answer
from planner.search.relaxations import shared_observation_answer, visible_state_value
from tests.support.histories import brute_force_histories, tied_model
from tests.support.oracle import dense_steps, enumerated_value, random_model
from tests.support.shared import MODELS, close_to, needs_shared, reference_rows

# Each agent's actions and observations, and the number of observations in a whole history.
SHAPES = [
    ((3,), (3,), 3),
    ((2, 2), (2, 2), 2),
    ((3, 2), (2, 3), 2),
    ((1, 3), (2, 2), 3),
    ((3, 1), (2, 2), 2),
    ((4, 4), (4, 4), 1),
    ((2, 2, 2), (2, 2, 2), 2),
    ((2, 3, 2), (2, 1, 2), 2),
]


def assert_optimal(model):
    plan, optimum = planner.solve(model, memory="full"), brute_force_histories(model)
    assert plan.status == "optimal"
    assert plan.upper_bound == pytest.approx(optimum, abs=1e-9)
    assert enumerated_value(model, plan.policy.graphs) == pytest.approx(optimum, abs=1e-9)


@given(st.integers(0, 10**6), st.sampled_from(SHAPES), st.sampled_from([1.0, 0.7, 0.0]))
def test_random_models_against_brute_force(seed, shape, discount):
    actions, observations, seen = shape
    acts_first = seed % 2
    assert_optimal(random_model(seed, actions, observations, horizon=seen + acts_first, discount=discount))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_models_full_of_ties_against_brute_force(seed, shape):
    actions, observations, seen = shape
    assert_optimal(tied_model(seed, actions, observations, states=2 + seed % 3, horizon=seen + 1))


@pytest.mark.parametrize("build", [random_model, tied_model])
@pytest.mark.parametrize("seed", [1, 5])
def test_four_steps_against_brute_force(build, seed):
    assert_optimal(build(seed, horizon=4))


@pytest.mark.parametrize("build", [random_model, tied_model])
@pytest.mark.parametrize(("actions", "observations"), [((2, 3), (12, 12)), ((3, 3), (8, 9)), ((2, 2, 2), (6, 6, 6))])
def test_large_last_steps_against_brute_force(build, actions, observations):
    assert_optimal(build(7, actions, observations, states=8, horizon=2))


@pytest.mark.parametrize("seed", range(1, 12, 2))
def test_sweeping_and_tiny_pools_change_no_answer(seed, monkeypatch):
    monkeypatch.setattr("planner.search.history.engine._LONG_HORIZON", 1)
    monkeypatch.setattr("planner.search.history.store._FIRST_SIZE", 2)
    assert_optimal(random_model(seed, (2, 2), (2, 2), horizon=3 + seed % 3 // 2, discount=0.9))


def test_a_rare_clue_to_a_huge_loss_is_not_rounded_away():
    """After the second observation the bad state is twice as likely, which is just enough to play safe."""
    model = instances.act_first(
        actions=(2,),
        observations=(2,),
        initial=[1 - 3e-14, 3e-14],
        transition=[np.eye(2)] * 2,
        emission=[[[1 / 2, 1 / 2], [1 / 3, 2 / 3]]] * 2,
        reward=[[0, 0], [1, -1e14 / 3]],
        horizon=2,
    )
    assert brute_force_histories(model) == pytest.approx(1 / 6)
    assert_optimal(model)


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_the_memoryless_search_on_a_window_of_every_step(seed):
    model = tied_model(seed, (3, 3), states=4, horizon=4)
    other = memoryless_answer(windowed(process_of(model), 3).process, Control())
    assert planner.solve(model, memory="full").value == close_to(other.upper_bound)


@pytest.mark.parametrize("horizon", [1, 40])
def test_a_team_that_sees_the_state_earns_the_mdp_value(horizon):
    rng = np.random.default_rng(horizon)
    model = instances.observe_first(
        actions=(2, 3),
        observations=(4, 4),
        initial=rng.dirichlet(np.ones(4)),
        transition=rng.dirichlet(np.ones(4), (2, 3, 4)),
        emissions=[np.eye(4)] * 2,
        rewards=rng.random((2, 4)),
        horizon=horizon,
        discount=0.95,
    )
    plan = planner.solve(model, memory="full")
    assert plan.value == close_to(visible_state_value(process_of(model)))
    assert max(len(layer.choice) for graph in plan.policy.graphs for layer in graph) == 1


@pytest.mark.parametrize("unit", [1e-12, 1e9, 0.0])
def test_the_unit_of_reward_does_not_matter(unit):
    model = random_model(7, horizon=4)
    signals = tuple(dataclasses.replace(each, reward=each.reward * unit) for each in model.signals)
    plan = planner.solve(dataclasses.replace(model, signals=signals), memory="full")
    assert (plan.status, plan.value) == ("optimal", pytest.approx(unit * brute_force_histories(model), abs=0, rel=1e-9))


def test_the_tiger_policy_is_a_small_graph():
    plan = planner.solve(instances.load("dectiger", horizon=8, discount=1), memory="full")
    assert (plan.status, plan.value) == ("optimal", close_to(12.217263))
    assert max(len(layer.choice) for graph in plan.policy.graphs for layer in graph) <= 12


def informed_value(model, sees_state):
    """Expectimax over the source tables, for one planner that sees every observation and maybe the state."""
    steps = list(dense_steps(model))

    def value(step, rows):
        if step == model.horizon:
            return 0.0
        arrival, earned = steps[step]
        states, total = arrival.shape[1], 0.0
        present = np.tensordot(rows, arrival, 1).reshape(states, -1)
        rewards = earned.reshape(*present.shape, -1)
        for seen in range(present.shape[1]):
            for mass in np.diag(present[:, seen]) if sees_state else [present[:, seen]]:
                onward = [value(step + 1, np.outer(mass, action).ravel()) for action in np.eye(model.joint_actions)]
                total += max(mass @ rewards[:, seen] + model.discount * np.array(onward))
        return total

    return value(0, np.ones(1))


@pytest.mark.parametrize("seed", range(4))
def test_relaxations_against_expectimax(seed):
    model = random_model(seed, observations=(2, 1 + seed % 2), states=2, discount=0.9)
    process = process_of(model)
    shared, visible = shared_observation_answer(process, Control()).upper_bound, visible_state_value(process)
    assert shared == close_to(informed_value(model, sees_state=False))
    assert visible == close_to(informed_value(model, sees_state=True))
    assert brute_force_histories(model) - 1e-9 <= shared <= visible + 1e-9


@needs_shared
@pytest.mark.parametrize(
    "file", sorted({row["file"] for row in reference_rows("optimal.csv") if row["memory"] == "full"})
)
def test_reference_optima(file):
    model = instances.load(MODELS / file, horizon=2)
    for row in reference_rows("optimal.csv"):
        if (row["file"], row["memory"]) == (file, "full"):
            plan = planner.solve(model.with_settings(int(row["horizon"]), float(row["discount"])), memory="full")
            assert (plan.status, plan.value) == ("optimal", close_to(row["value"])), row
