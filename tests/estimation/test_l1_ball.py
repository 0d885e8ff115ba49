import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import planner
from estimation import L1Ball, Sequences
from estimation.fitting.chains import KnapsackChains
from estimation.l1_ball import fixed_radius, paper_radius, weissman_radius
from tests.support.teams import random_knapsack


def budget_ball(seed, episodes, delta=0.05):
    model = random_knapsack(seed, (3,))
    chains = KnapsackChains(model, False)
    data = Sequences.of(chains.chains[1].shape, chains.steps(planner.simulate(model, "uniform", episodes, seed), 1))
    return L1Ball.anytime(data, delta), chains.parameters(model)[1]


@given(st.integers(0, 1000), st.sampled_from([1, 300, 5000]))
@settings(max_examples=12)
def test_the_furthest_point_is_the_linear_programs(seed, episodes):
    ball, truth = budget_ball(seed, episodes)
    direction, theta = np.random.default_rng(seed).normal(size=ball.shape.size), cp.Variable(ball.shape.size)
    exact = cp.Problem(cp.Maximize(direction @ theta), ball.constraints(theta)).solve(solver=cp.HIGHS)
    (found,) = ball.furthest(ball.centre[None], direction[None])
    assert direction @ found == pytest.approx(exact)
    assert ball.contains(found) and ball.contains(truth)


def test_a_wrong_row_is_outside():
    ball, _ = budget_ball(1, 5000)
    assert not ball.contains(ball.shape.normalised(np.ones(ball.shape.size)))


@pytest.mark.parametrize("outcomes", [2, 5])
def test_the_radius_holds_at_every_count_at_once_and_is_not_idle(outcomes):
    draws = np.random.default_rng(0).integers(outcomes, size=(400, 1000))
    counts = np.arange(1, 1001)
    distances = np.abs(np.eye(outcomes)[draws].cumsum(axis=1) / counts[:, None] - 1 / outcomes).sum(axis=2)
    radii = weissman_radius(counts, outcomes, 0.2)
    assert (distances > radii).any(axis=1).mean() <= 0.2 < (distances > radii / 2).any(axis=1).mean()


def test_an_unvisited_row_has_the_whole_simplex():
    for radii in (weissman_radius([0, 900], 3, 0.05), paper_radius([0, 900], 3, 10.0), fixed_radius([0, 900], 0.01)):
        assert radii[0] == 2 and 0 < radii[1] < 0.5
