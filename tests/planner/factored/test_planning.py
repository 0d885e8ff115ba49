import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import instances
import planner
from instances.errors import TooLargeError
from planner.core.control import Control
from planner.evaluation.cones import agent_values
from planner.evaluation.forward import process_value
from planner.factored import dual, engines
from planner.factored.elimination import plan_elimination
from planner.factored.local import informed_bound
from planner.factored.marginals import HIGHS_OPTIONS
from planner.factored.program import factored_program
from planner.factored.tables import ValueTables
from planner.policies.graph import memoryless_graph
from planner.programs.solvers import solve_program
from planner.reductions.flatten import flattened
from planner.reductions.views import process_of
from tests.support.oracle import brute_force_memoryless
from tests.support.shared import MODELS, close_to, needs_shared, reference_rows
from tests.support.teams import SHAPES, every_graph, grid_parents, line_parents, mixed_team, random_team

seeds, shapes = st.integers(0, 10_000), st.sampled_from(list(SHAPES))


@pytest.fixture(autouse=True, scope="module")
def tiny_teams_use_their_tables():
    """Otherwise the flattened model would be both the method and the oracle."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engines, "_TINY_FLAT_ENTRIES", 0)
        yield


def optimum(model, memory=0, engine="auto", **limits):
    plan = planner.solve(model, memory, engine, **limits)
    assert plan.status == "optimal"
    return plan.value


@needs_shared
@pytest.mark.parametrize("engine", ["search", "mip"])
@pytest.mark.parametrize("row", reference_rows("factored.csv"), ids=lambda row: row["file"])
def test_reference_optima(row, engine):
    model = instances.load(MODELS / row["file"], horizon=int(row["horizon"]))
    if engine == "mip" and len(model.agents) == 1000:
        with pytest.raises(TooLargeError, match="--memory-limit"):
            planner.solve(model, engine=engine)
        return
    assert optimum(model, engine=engine) == close_to(row["memoryless_optimum"])
    if row["random_policy_value"]:
        assert planner.evaluate(model, "uniform") == close_to(row["random_policy_value"])


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_matches_brute_force(shape):
    model = random_team(3, SHAPES[shape], horizon=2 if shape == "diamond" else 3, discount=0.9)
    expected = brute_force_memoryless(flattened(model))
    assert optimum(model, engine="search") == close_to(expected)
    assert optimum(model, engine="mip") == close_to(expected)


@settings(max_examples=25)
@given(seeds, shapes, st.integers(1, 3), st.sampled_from([0, "full"]))
def test_agents_of_different_sizes_match_the_flattened_model(seed, shape, horizon, memory):
    model = mixed_team(seed, shape, horizon, most=3 if len(SHAPES[shape]) < 3 or memory == 0 else 2)
    expected = optimum(flattened(model), memory)
    assert optimum(model, memory) == close_to(expected)
    assert expected <= informed_bound(model) + 1e-9


@pytest.mark.parametrize("memory", [0, 1, 2])
def test_each_window_matches_enumeration(memory):
    model = random_team(7, SHAPES["alone"], horizon=4, sizes=[(3, 2, 2)])
    process = process_of(model)
    graphs = every_graph(model, 0, memory)
    expected = max(process_value(process, (graph,)) for graph in graphs)
    assert optimum(model, memory, "search") == close_to(expected)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_values_rise_with_the_window_to_the_full_optimum(seed):
    model = random_team(seed, [(), (0,)], horizon=4)
    values = [optimum(model, memory) for memory in (0, 1, 2, 3, "full")]
    assert values == [close_to(optimum(flattened(model), memory)) for memory in (0, 1, 2, 3, "full")]
    assert min(np.diff(values)) > -1e-9
    assert values[-2] == close_to(values[-1])


@pytest.mark.parametrize(("shape", "memory", "sizes"), [("chain", 0, None), ("mutual", "full", [(2, 3, 2), (2, 1, 3)])])
def test_the_whole_program_has_the_optimum_and_decodes_to_it(shape, memory, sizes):
    model = random_team(1, SHAPES[shape], sizes=sizes)
    program = factored_program(model, memory)
    solution = solve_program(program, highs_options=HIGHS_OPTIONS)
    assert solution.objective == close_to(optimum(flattened(model), memory))
    assert agent_values(model, program.graphs(solution.values)).sum() == close_to(solution.objective)


def test_the_program_grows_linearly_with_the_team():
    sizes = [factored_program(random_team(1, line_parents(count))).matrix.nnz for count in (10, 20, 30)]
    assert sizes[2] - sizes[1] == sizes[1] - sizes[0]


def test_candidates_and_rules_are_chosen_together():
    teams = [random_team(seed, SHAPES["ring"]) for seed in (1, 2)]
    model, counts = teams[0], [2, 1, 2]
    options = [[team.agents[m].tables for team in teams[:count]] for m, count in enumerate(counts)]
    tables = ValueTables(model, candidates=counts)
    for m, own in enumerate(options):
        own[-1].reward[:] = own[0].reward
        tables.set_candidates(m, own)
    value, assignment = plan_elimination(tables.sizes, tables.scopes).maximise(tables.local_sum().tables)
    assert value == close_to(max(optimum(model.with_tables(chosen)) for chosen in itertools.product(*options)))
    chosen = model.with_tables([own[pick] for own, pick in zip(options, assignment, strict=False)])
    assert agent_values(chosen, tables.graphs(assignment)).sum() == close_to(value)


def test_a_star_with_a_thousand_leaves():
    model = random_team(1, [()] + [(0,)] * 1000)
    assert optimum(model) == close_to(optimum(model, engine="mip"))


@pytest.mark.parametrize("engine", ["auto", "search", "mip"])
def test_a_dual_that_stalls_is_finished_by_elimination_or_the_program(monkeypatch, engine):
    model = random_team(1, grid_parents(3))
    expected = optimum(model)
    monkeypatch.setattr(dual, "_PATIENCE", 1)
    monkeypatch.setattr(dual, "_STALLED", 0.0)
    monkeypatch.setattr(dual, "_WORTH_REHEATING", 1e-300)
    monkeypatch.setattr(dual, "_NEAR_SHARES", [])
    monkeypatch.setattr(dual, "_TEMPERATURES", np.ones(1))
    monkeypatch.setattr(engines, "SECOND", 0)
    assert optimum(model, engine=engine, memory_limit=0.03 if engine == "search" else None) == close_to(expected)


def test_a_grid_too_wide_for_elimination_is_still_proved():
    model = random_team(1, grid_parents(5))
    tables = ValueTables(model)
    assert plan_elimination(tables.sizes, tables.scopes) is None
    assert optimum(model) == close_to(optimum(model, engine="mip"))


def test_a_small_team_with_a_long_horizon_is_flattened():
    model = random_team(1, SHAPES["mutual"], horizon=12)
    assert planner.best_response_ascent(model).value - 1e-9 <= optimum(model) == close_to(optimum(flattened(model)))


def test_too_large_a_team_gets_a_local_optimum_and_a_bound():
    model = random_team(1, line_parents(7), horizon=6)
    plan = planner.solve(model)
    assert (plan.status, plan.engine) == ("unproved", "local")
    assert planner.evaluate(model, "uniform") < plan.value < plan.upper_bound
    graphs = list(plan.policy.graphs)
    for step, rule in itertools.product(range(5), itertools.product(range(2), repeat=2)):
        rules = [np.array(rule) if h == step else layer.choice[0].argmax(axis=1) for h, layer in enumerate(graphs[3])]
        assert agent_values(model, (*graphs[:3], memoryless_graph(rules, 2), *graphs[4:])).sum() <= plan.value + 1e-9
    assert plan.value - 1e-9 <= planner.solve(model, memory=1).value <= plan.upper_bound
    with pytest.raises(TooLargeError, match="reduce the horizon"):
        planner.solve(model, engine="search")


@pytest.mark.parametrize("engine", ["auto", "mip"])
@pytest.mark.parametrize("checks", [0, 5, 30, 80])
def test_a_stop_at_any_point_leaves_a_policy_and_a_valid_bound(engine, checks):
    class StopsLater(Control):
        left = checks

        @property
        def stopped(self):
            self.left -= 1
            return self.left < 0

    model = random_team(1, grid_parents(3))
    answer = engines.factored_answer(model, 0, engine, StopsLater())
    assert agent_values(model, answer.graphs).sum() - 1e-9 <= optimum(model) <= answer.upper_bound + 1e-9
    assert np.isfinite(answer.upper_bound)
