import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planner.core.control import Control
from planner.evaluation.forward import process_value
from planner.policies.graph import memoryless_graph
from planner.reductions.views import process_of
from planner.search.lone import branching
from planner.search.lone.bound import assess, empty_work
from planner.search.lone.cases import cases_of, delayed
from planner.search.lone.engine import lone_answer
from planner.search.memoryless.engine import memoryless_answer
from tests.support.oracle import brute_force_memoryless, random_graphs, random_model
from tests.support.shared import close_to
from tests.support.teams import random_knapsack

seeds = st.integers(0, 10_000)


def searched(process):
    search = branching.LoneSearch(process, Control())
    while not search.advance():
        pass
    answer = search.answer()
    assert process_value(process, answer.graphs) == close_to(answer.upper_bound)
    return answer.upper_bound


@settings(max_examples=60)
@given(seeds, st.integers(1, 5), st.sampled_from([0.0, 0.9, 1.0]))
def test_the_search_matches_brute_force(seed, horizon, discount):
    actions, observations = ((3,), (2,)) if seed % 5 < 3 else ((2,), (3,))
    model = random_model(seed, actions, observations, states=4, horizon=horizon, discount=discount)
    assert searched(process_of(model)) == close_to(brute_force_memoryless(model))


@given(seeds, st.booleans())
def test_the_bound_holds_whatever_is_allowed(seed, later):
    process = process_of(random_model(seed, (3,), (2,), states=4, horizon=4, order="act"))
    cases, rng = cases_of(delayed(process) if later else process), np.random.default_rng(seed)
    work = empty_work(cases)
    work.allowed[np.arange(len(work.allowed)), rng.integers(3, size=len(work.allowed))] = False

    def value_of(played):
        return process_value(process, (memoryless_graph(np.split(played, cases.variable_starts[1:-1]), 3),))

    value, bound = assess(cases, work)
    assert value == pytest.approx(value_of(work.played))
    assert max(value_of(np.array(p)) for p in itertools.product(*map(np.flatnonzero, work.allowed))) <= bound + 1e-9


@given(seeds)
def test_delaying_keeps_every_policys_value(seed):
    model = random_knapsack(seed, (3, 2), horizon=5, discount=0.9)
    process, graphs = process_of(model), random_graphs(model, seed)
    assert process_value(delayed(delayed(process)), graphs) == pytest.approx(process_value(process, graphs))


@pytest.mark.parametrize("seed", range(6))
def test_the_two_searches_agree_on_knapsacks(monkeypatch, seed):
    monkeypatch.setattr(branching, "_DELAY_AFTER", (1, 3))
    process = process_of(random_knapsack(seed, (4, 3), sizes=(3, 2, 3), horizon=5))
    assert searched(process) == close_to(memoryless_answer(process, Control()).upper_bound)


def test_a_stopped_search_brackets_the_optimum():
    process, control = process_of(random_knapsack(2, (5, 5), sizes=(4, 3, 3), horizon=6)), Control()
    best = lone_answer(process, control)
    assert process_value(process, best.graphs) == close_to(best.upper_bound)
    control.stop("interrupted")
    early = lone_answer(process, control)
    assert process_value(process, early.graphs) <= best.upper_bound < early.upper_bound
