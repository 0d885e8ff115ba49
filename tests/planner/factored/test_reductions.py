import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from instances.errors import TooLargeError
from planner.evaluation.forward import process_value
from planner.policies.graph import stochastic_graph
from planner.reductions.budgets import budget_process
from planner.reductions.flatten import flattened
from planner.reductions.joint import joint_process
from planner.reductions.windows import windowed
from tests.support.oracle import enumerated_value, random_graphs, random_model, random_rows
from tests.support.teams import knapsack_value, random_knapsack, random_team

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(1, 3), st.integers(1, 5))
def test_a_window_policy_keeps_its_value_when_mapped_back(seed, memory, horizon):
    model = random_model(seed, actions=(2, 2), observations=(2, 1 + seed % 2), horizon=horizon, discount=0.9)
    reduction, rng = windowed(joint_process(model), memory), np.random.default_rng(seed)
    graphs = tuple(
        stochastic_graph([random_rows(rng, step.observation_counts[m], 2) for step in reduction.process.steps])
        for m in range(2)
    )
    restored = process_value(joint_process(model), reduction.invert(graphs))
    assert process_value(reduction.process, graphs) == pytest.approx(restored)
    if horizon <= 3:
        assert enumerated_value(model, reduction.invert(graphs)) == pytest.approx(restored)


def test_windows_share_their_steps_over_a_long_horizon():
    process = windowed(joint_process(random_model(2, horizon=500)), 2).process
    assert len(process.distinct_steps) < 10
    assert process.steps[-1].observation_counts == (32, 32)


def test_oversized_reductions_are_refused():
    with pytest.raises(TooLargeError, match="--memory"):
        windowed(joint_process(random_model(2, actions=(6, 6), observations=(6, 6), horizon=9)), 6)
    with pytest.raises(TooLargeError, match="smaller team"):
        flattened(random_team(1, [()] * 200))


@given(seeds, st.sampled_from([(), (1,), (3,), (2, 4), (2, 2, 3)]), st.integers(1, 5))
def test_the_budget_view_has_the_enumerated_value(seed, capacities, horizon):
    model = random_knapsack(seed, capacities, sizes=(3, 2, 2), horizon=horizon, discount=0.9)
    graphs = random_graphs(model, seed)
    assert process_value(budget_process(model), graphs) == pytest.approx(knapsack_value(model, graphs[0]))
