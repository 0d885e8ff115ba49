import dataclasses
import signal
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import instances
import planner
from tests.support.oracle import brute_force_memoryless, enumerated_value, random_model, random_rows
from tests.support.shared import MODELS, close_to, needs_shared, reference_rows

# Actions, observations and horizon, each small enough to enumerate.
SIZES = [
    ((3,), (3,), 4),
    ((2,), (6,), 3),
    ((2, 2), (2, 2), 4),
    ((3, 2), (2, 3), 3),
    ((2, 2), (4, 2), 3),
    ((2, 2, 2), (2, 2, 2), 3),
    ((2, 1, 3), (3, 2, 1), 3),
    ((2, 2, 2, 2), (2, 1, 2, 1), 3),
    ((2, 2, 2, 2), (2, 2, 2, 2), 2),
]


def assert_optimal(model):
    plan = planner.solve(model, engine="search")
    optimum = brute_force_memoryless(model)
    assert plan.status == "optimal"
    assert plan.value == pytest.approx(optimum, rel=2e-8, abs=2e-8)
    assert plan.upper_bound >= optimum - 1e-12 * max(1, abs(optimum))
    assert plan.policy.memoryless
    assert enumerated_value(model, plan.policy.graphs) == close_to(plan.value)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("actions", "observations", "horizon"), SIZES)
def test_matches_brute_force(seed, actions, observations, horizon):
    assert_optimal(random_model(seed, actions, observations, 2 + seed % 3, horizon))


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 4), st.sampled_from([0.0, 0.3, 0.95, 1.0]))
def test_any_horizon_and_discount(seed, states, horizon, discount):
    assert_optimal(random_model(seed, states=states, horizon=horizon, discount=discount))


def rare_disaster(seed, reward_unit=1.0):
    """A state of probability near 1e-10 in which rewards are near 1e10."""
    rng = np.random.default_rng(seed)
    transition = random_rows(rng, 2, 2, 3, 3, sparsity=0) * [1, 1, 1e-10]
    return instances.act_first(
        actions=[2, 2],
        observations=[2, 2],
        initial=[0.5, 0.5, 0],
        transition=transition / transition.sum(axis=-1, keepdims=True),
        emission=random_rows(rng, 2, 2, 3, 4).reshape(2, 2, 3, 2, 2),
        reward=rng.normal(size=(2, 2, 3)) * [1, 1, 1e10] * reward_unit,
        horizon=4,
    )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("reward_unit", [1.0, 1e6])
def test_tiny_probabilities_and_huge_rewards(seed, reward_unit):
    assert_optimal(rare_disaster(seed, reward_unit))


def test_tiny_rewards_are_still_optimised():
    model = random_model(7, horizon=4)
    signals = tuple(dataclasses.replace(each, reward=each.reward * 1e-12) for each in model.signals)
    plan = planner.solve(dataclasses.replace(model, signals=signals))
    assert plan.value * 1e12 == pytest.approx(brute_force_memoryless(model))


@needs_shared
@pytest.mark.parametrize(
    "row", [row for row in reference_rows("optimal.csv") if row["memory"] == "0"], ids="{0[file]}-{0[horizon]}".format
)
def test_reference_optima(row):
    model = instances.load(MODELS / row["file"], horizon=int(row["horizon"]), discount=float(row["discount"]))
    plan = planner.solve(model)
    assert (plan.status, plan.value) == ("optimal", close_to(row["value"]))


def endless_model():
    return random_model(11, (4, 4), (5, 5), states=12, horizon=30)


def assert_stopped(plan, reason):
    model = endless_model()
    assert plan.status == reason
    assert planner.evaluate(model, "uniform") < plan.value < plan.upper_bound < np.inf
    assert plan.value == planner.evaluate(model, plan.policy)


def test_time_limit_keeps_a_policy_and_reports_progress():
    seen = []
    assert_stopped(planner.solve(endless_model(), time_limit=0.2, progress=lambda *now: seen.append(now)), "time_limit")
    assert seen[-1][1] < seen[-1][2]


def test_ctrl_c_keeps_a_policy():
    def interrupt_once(seconds, value, _):
        if np.isfinite(value) and not sent.is_set():
            sent.set()
            signal.raise_signal(signal.SIGINT)

    sent = threading.Event()
    assert_stopped(planner.solve(endless_model(), progress=interrupt_once), "interrupted")


def test_memory_limit_keeps_a_policy():
    ballast = []
    plan = planner.solve(endless_model(), memory_limit=0.02, progress=lambda *_: ballast.append(np.ones(5_000_000)))
    assert_stopped(plan, "memory_limit")


@pytest.mark.parametrize("seed", [1, 5, 7])
def test_bounds_hold_at_every_pause(seed):
    from planner.core.control import Control
    from planner.reductions.views import process_of
    from planner.search.memoryless.engine import MemorylessSearch

    search = MemorylessSearch(process_of(random_model(seed, (3, 3), (3, 3), states=6, horizon=6)), Control())
    bounds = [search.answer().upper_bound]
    while not search.advance():
        bounds.append(search.answer().upper_bound)
    assert len(bounds) > 1
    assert min(bounds) >= search.answer().upper_bound - 1e-7
