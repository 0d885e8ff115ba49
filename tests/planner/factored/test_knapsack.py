import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import planner
from planner.policies.graph import memoryless_graph
from tests.support.shared import close_to
from tests.support.teams import knapsack_history_optimum, knapsack_value, random_knapsack


@pytest.mark.parametrize("engine", ["search", "mip"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_memoryless_optimum_matches_enumeration(seed, engine):
    model = random_knapsack(seed, capacities=(2,), sizes=(3, 2, 2), discount=0.9)
    # Views are (o, level). The budget starts full, and an empty one ends the episode.
    rules = [np.array([0, a, b, 0, c, d]) for a, b, c, d in itertools.product(range(2), repeat=4)]
    policies = (memoryless_graph([first, second, second], 2) for first in rules[:2] + rules[4:6] for second in rules)
    plan = planner.solve(model, engine=engine)
    assert plan.status == "optimal"
    assert plan.value == close_to(max(knapsack_value(model, graph) for graph in policies))


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.sampled_from([(), (1,), (3,), (2, 3)]))
def test_values_rise_with_the_window_to_the_history_optimum(seed, capacities):
    model = random_knapsack(seed, capacities, sizes=(3, 2, 2), horizon=4)
    plans = [planner.solve(model, memory) for memory in (0, 1, 2, 3, "full")]
    assert {plan.status for plan in plans} == {"optimal"}
    assert min(np.diff([plan.value for plan in plans])) > -1e-6
    assert [plan.value for plan in plans[-2:]] == [close_to(knapsack_history_optimum(model))] * 2
    assert knapsack_value(model, plans[1].policy.graphs[0]) == close_to(plans[1].value)
