import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import instances
import planner
from planner.verification import rules
from planner.verification.bounds import PAPER_BOUNDS, Bound, Sizes, return_span
from planner.verification.findings import combined
from planner.verification.growth import ACCURACY, AGENTS, BUDGETS, DEGREE, JOINT_ACTIONS, TIME


def sizes_of(source, agent=0):
    return Sizes.of(instances.load(source), 100, 0.05, 0.1, agent)


@given(st.integers(1, 300), st.floats(0, 1))
def test_the_binomial_interval_is_scipys_exact_one(runs, share):
    successes = round(share * runs)
    expected = stats.binomtest(successes, runs).proportion_ci(0.9)
    assert rules.share(successes, runs)[1:] == pytest.approx((expected.low, expected.high), abs=1e-8)


@pytest.mark.parametrize(
    ("successes", "runs", "verdict"),
    [
        (59, 59, "holds"),
        (58, 58, "inconclusive"),
        (93, 100, "inconclusive"),
        (90, 100, "violated"),
        (0, 0, "inconclusive"),
    ],
)
def test_a_probability_needs_enough_runs(successes, runs, verdict):
    assert rules.likely(successes, runs, 0.05, "kept").verdict == verdict


def test_the_interval_of_a_mean_is_students():
    samples = np.random.default_rng(0).normal(size=9)
    expected = stats.ttest_1samp(samples, 0).confidence_interval(0.9)
    assert rules.mean(samples)[1:] == pytest.approx(tuple(expected))


def test_an_exponent_at_its_limit_is_seldom_decided():
    rng, x = np.random.default_rng(0), np.array([2.0, 4, 8])
    verdicts = [rules.exponent(x, x * rng.gamma(4, size=(6, 3))).at_most(1.0) for _ in range(400)]
    assert verdicts.count("violated") <= 32 and verdicts.count("holds") <= 32


@given(st.floats(-1, 3), st.floats(0.1, 100))
def test_a_power_law_gives_its_exponent(power, constant):
    x = np.geomspace(10, 100, 5)
    found = rules.exponent(x, np.outer([1, 2, 3, 4], constant * x**power))
    assert found == pytest.approx((power,) * 3, abs=1e-9)
    assert (found.at_most(power + 0.01), found.at_most(power - 0.01)) == ("holds", "violated")
    assert (found.at_least(power - 0.01), found.at_least(power + 0.01)) == ("holds", "violated")


def test_three_runs_decide_no_exponent():
    assert rules.exponent([1, 10], [[1, 10]] * 3).at_most(0.5) == "inconclusive"


def test_one_finding_is_enough_to_spoil_a_claim():
    assert combined(["holds", "violated", "inconclusive"]) == "violated"
    assert combined(["holds", "inconclusive"]) == "inconclusive"
    assert combined(["vacuous", "holds"]) == "holds"


def test_the_formulas_match_the_theorems_worked_by_hand():
    # S = A = O = 2, alpha = 0.7, T = 100; one agent has no parent and two have one.
    chain = sizes_of("chain:agents=3")
    root, child = 16 / 0.49 * math.sqrt(100 * 12), 32 / 0.49 * math.sqrt(100 * 20)
    assert PAPER_BOUNDS["factored-regret"](chain) == pytest.approx(root + 2 * child)
    assert PAPER_BOUNDS["factored-response-regret"](chain) == pytest.approx(child)
    crew, knapsack = sizes_of("crew"), sizes_of("random-knapsack:budgets=2,capacity=3")
    assert PAPER_BOUNDS["memoryless-response-regret"](crew) == pytest.approx(64 / 0.49 * math.sqrt(100 * 72))
    assert PAPER_BOUNDS["memoryless-local-episodes"](crew) == pytest.approx(2**12 * 72 / 0.7**4 / 0.1**3)
    assert PAPER_BOUNDS["knapsack-mle-regret"](knapsack) == pytest.approx(root + 2 * 36 * math.sqrt(100 * 36))
    assert PAPER_BOUNDS["knapsack-l1-regret"](knapsack) == pytest.approx(root + 2 * 4 * 3 * math.sqrt(100 * 4))


@pytest.mark.parametrize(
    ("claim", "source", "axis", "exponent"),
    [
        ("factored-regret", "ring", TIME, 0.5),
        ("factored-regret", "ring", AGENTS, 1),
        ("factored-regret", "star:inward=true", DEGREE, 1.5),
        ("factored-response-regret", "star:inward=true", DEGREE, 0.5),
        ("memoryless-response-regret", "crew", AGENTS, 0),
        ("knapsack-l1-regret", "random-knapsack", BUDGETS, 1),
        ("general-lower-bound", "hard-general", JOINT_ACTIONS, 0.5),
        ("factored-local-episodes", "star:inward=true", DEGREE, 1),
        ("factored-local-episodes", "ring", ACCURACY, 3),
    ],
)
def test_exponents_are_read_off_the_formulas(claim, source, axis, exponent):
    assert axis.exponent_of(PAPER_BOUNDS[claim], sizes_of(source, agent=1)) == pytest.approx(exponent, abs=0.03)


def test_a_bound_says_nothing_until_it_falls_below_the_trivial_one():
    sizes, root = sizes_of("chain"), Bound(lambda s: 30 * math.sqrt(s.T))
    assert root.silent_until(sizes, span=3) == pytest.approx(100)
    assert root.silent_until(sizes, span=3, constant=0.01) == 1
    assert Bound(lambda s: 4 * s.T).silent_until(sizes, span=3) == math.inf


@pytest.mark.parametrize("source", ["trap", "dectiger:horizon=2", "inspection:horizon=3", "crew:discount=0.5"])
def test_no_policy_loses_more_than_the_span(source):
    model = instances.load(source)
    assert 0 < planner.solve(model, "full").value - planner.evaluate(model, "uniform") < return_span(model)
