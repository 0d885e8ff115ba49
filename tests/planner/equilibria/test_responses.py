import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import instances
import planner
from instances.errors import InputError, TooLargeError
from planner.equilibria import sequences
from planner.evaluation.forward import process_value
from planner.policies.policy import Policy
from planner.reductions.flatten import flattened
from planner.reductions.joint import joint_process
from planner.reductions.response import response_process
from tests.support.oracle import random_graphs, random_model, random_rows
from tests.support.teams import SHAPES, every_graph, line_parents, mixed_team, random_knapsack, random_team

seeds, shapes = st.integers(0, 10_000), st.sampled_from(list(SHAPES))


def enumerated_response(model, graphs, agent, memory):
    teams = ((*graphs[:agent], own, *graphs[agent + 1 :]) for own in every_graph(model, agent, memory))
    return max(planner.evaluate(model, Policy.of(model, team)) for team in teams)


@given(seeds, st.integers(0, 2), st.integers(1, 4))
def test_the_response_process_keeps_the_teams_value(seed, agent, horizon):
    model = random_model(seed, actions=(2, 3, 2), observations=(3, 2, 2), horizon=horizon, discount=0.9)
    process, graphs = joint_process(model), random_graphs(model, seed)
    alone = response_process(process, graphs, agent)
    assert process_value(alone, graphs[agent : agent + 1]) == pytest.approx(process_value(process, graphs))


@pytest.mark.parametrize("memory", [0, 1, 2])
@pytest.mark.parametrize(
    "model",
    [random_model(2), random_model(3), random_team(3, SHAPES["ring"]), random_team(4, SHAPES["funnel"])],
    ids=["observe_first", "act_first", "ring", "funnel"],
)
def test_a_best_response_matches_enumeration(model, memory):
    graphs = random_graphs(model, 5)
    plan = planner.best_response(model, Policy.of(model, graphs), 1, memory)
    assert plan.status == "optimal"
    assert plan.value == pytest.approx(enumerated_response(model, graphs, 1, memory))
    assert plan.policy.graphs[0] is graphs[0]


@settings(max_examples=25)
@given(seeds, shapes, st.integers(1, 4), st.sampled_from([0, 1, "full"]))
def test_the_gap_over_light_cones_matches_the_flattened_model(seed, shape, horizon, memory):
    model = mixed_team(seed, shape, horizon, most=2 + seed % 2)
    policy = Policy.of(model, random_graphs(model, seed))
    expected = planner.nash_gap(flattened(model), policy, memory)
    assert planner.nash_gap(model, policy, memory) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("memory", [0, 1])
def test_too_many_rules_to_enumerate_give_the_same_response(monkeypatch, memory):
    model = random_team(1, SHAPES["chain"], horizon=5)
    expected = planner.best_response(model, "uniform", "agent0", memory).value
    monkeypatch.setattr(sequences, "_MAX_ENUMERATED", 0)
    assert planner.best_response(model, "uniform", "agent0", memory).value == pytest.approx(expected)


def test_a_lone_agents_gap_is_its_distance_from_the_optimum():
    model = random_knapsack(1, (3,))
    for memory in (0, "full"):
        distance = planner.solve(model, memory).value - planner.evaluate(model, "uniform")
        assert planner.nash_gap(model, "uniform", memory) == pytest.approx(distance)


def test_an_optimal_policy_of_a_large_team_has_no_gap():
    model = random_team(1, line_parents(200), horizon=3)
    assert planner.nash_gap(model, planner.solve(model).policy) == 0.0
    assert planner.nash_gap(model, "uniform") > 0.1


def test_ten_agents_with_a_shared_state():
    rng = np.random.default_rng(0)
    model = instances.observe_first(
        actions=[2] * 10,
        observations=[2] * 10,
        initial=random_rows(rng, 2),
        transition=random_rows(rng, *[2] * 10, 2, 2),
        emissions=random_rows(rng, 10, 2, 2),
        rewards=rng.random((10, 2)),
        horizon=3,
    )
    graphs = planner.best_response_ascent(model, starts=1).policy.graphs
    here = planner.evaluate(model, Policy.of(model, graphs))
    assert planner.nash_gap(model, Policy.of(model, graphs)) == 0.0
    assert enumerated_response(model, graphs, 7, 0) == pytest.approx(here)


@pytest.mark.parametrize("memory", [0, 1, "full"])
@pytest.mark.parametrize(
    "model", [random_model(1), random_team(2, SHAPES["chain"], horizon=4), random_knapsack(2)], ids=repr
)
def test_the_ascent_ends_in_an_equilibrium(model, memory):
    ascent = planner.best_response_ascent(model, memory, starts=3, policy="uniform")
    assert ascent.status == "equilibrium"
    assert ascent.value == pytest.approx(max(ascent.values))
    assert planner.evaluate(model, "uniform") < ascent.value <= planner.solve(model, memory).value + 1e-6
    assert planner.nash_gap(model, ascent.policy, memory) == pytest.approx(0, abs=1e-7)
    assert ascent.values == planner.best_response_ascent(model, memory, starts=3, policy="uniform").values


def test_a_time_limit_refuses_a_gap_and_cuts_an_ascent_short():
    model = random_team(1, line_parents(100), horizon=9)
    with pytest.raises(TooLargeError, match="time limit"):
        planner.nash_gap(model, "uniform", time_limit=0.01)
    assert planner.best_response_ascent(model, time_limit=0.01).status == "time_limit"


@pytest.mark.parametrize("agent", ["nobody", 2, -1])
def test_an_unknown_agent_is_refused(agent):
    with pytest.raises(InputError, match="agent"):
        planner.best_response(random_model(1), "uniform", agent)
