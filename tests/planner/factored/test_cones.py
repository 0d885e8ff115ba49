import pytest
from hypothesis import given
from hypothesis import strategies as st

from instances.errors import TooLargeError
from planner.evaluation.cones import ConeValues, agent_values
from planner.evaluation.forward import process_value
from planner.policies.policy import Policy
from planner.reductions.flatten import flattened
from planner.reductions.joint import joint_process
from tests.support.oracle import random_graphs
from tests.support.teams import SHAPES, line_parents, mixed_team, paying_only, random_team

seeds, shapes = st.integers(0, 10_000), st.sampled_from(list(SHAPES))


@given(seeds, shapes, st.integers(1, 6))
def test_each_share_matches_the_flattened_model(seed, shape, horizon):
    model = mixed_team(seed, shape, horizon)
    graphs = random_graphs(model, seed)
    expected = [process_value(joint_process(flattened(paying_only(model, m))), graphs) for m in range(len(graphs))]
    assert agent_values(model, graphs) == pytest.approx(expected)


def test_a_long_horizon_matches_the_flattened_model():
    model = random_team(1, SHAPES["ring"], horizon=100)
    graphs = random_graphs(model, 1)
    assert agent_values(model, graphs).sum() == pytest.approx(process_value(joint_process(flattened(model)), graphs))


@given(seeds, shapes, st.integers(1, 4))
def test_the_gradient_matches_a_finite_difference(seed, shape, horizon):
    model = random_team(seed, SHAPES[shape], horizon, discount=0.9)
    graphs, agent = random_graphs(model, seed), seed % len(model.agents)
    prepared = ConeValues.of(model, graphs)
    _, gradient = prepared.gradient(prepared.affected[agent])
    here = prepared.numbers.copy()
    prepared.set_tables(agent, random_team(seed + 3, SHAPES[shape], horizon).agents[agent].tables)
    direction = prepared.numbers - here

    def value_at(distance):
        moved = [prepared.tables_in(here + distance * direction, m) for m in range(len(graphs))]
        return agent_values(model.with_tables(moved), graphs).sum()

    assert gradient @ direction == pytest.approx((value_at(1e-5) - value_at(-1e-5)) / 2e-5, abs=1e-6)


def test_a_cone_too_wide_and_too_long_is_refused():
    model = random_team(1, line_parents(60, closed=True), horizon=60)
    with pytest.raises(TooLargeError, match="reduce the horizon"):
        agent_values(model, Policy.uniform(model).graphs)
