import math

import numpy as np
import pytest

import planner
from planner.evaluation.forward import process_value
from planner.policies.graph import memoryless_graph
from planner.reductions.views import process_of
from planner.search.memoryless.local_optima import LocalOptima
from planner.search.tables import tables_of
from tests.support.oracle import brute_force_memoryless, random_model
from tests.support.teams import random_knapsack


def searched_alone(model):
    """The value of the last policy found, with no incumbent to lean on."""
    process = process_of(model)
    search = LocalOptima(tables_of(process), model.observation_counts[0], 1e-9)
    *_, (value, rules) = search.improvements(-math.inf, 10**12, np.zeros(3))
    assert search.bound == -math.inf
    rules = [rule[: step.observation_counts[0]] for rule, step in zip(rules, process.steps, strict=True)]
    assert process_value(process, (memoryless_graph(rules, model.action_counts[0]),)) == pytest.approx(value)
    return value


@pytest.mark.parametrize("seed", range(40))
def test_matches_brute_force(seed):
    actions, observations, horizon = [(3, 3, 4), (2, 2, 8), (2, 5, 3), (4, 1, 7), (2, 1, 1)][seed % 5]
    model = random_model(seed, (actions,), (observations,), 4, horizon, discount=[1, 0.7][seed % 7 == 0])
    assert searched_alone(model) == pytest.approx(brute_force_memoryless(model), abs=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_matches_the_search_by_steps_on_knapsacks(seed):
    model = random_knapsack(seed, (3, 3), (3, 3, 3), horizon=4 + seed % 2)
    assert searched_alone(model) == pytest.approx(planner.solve(model).value, abs=1e-7)
