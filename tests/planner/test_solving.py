import itertools

import pytest

import instances
import planner
from planner.core.control import Control
from planner.evaluation.forward import process_value
from planner.reductions.views import process_of
from planner.reductions.windows import window_reduction
from planner.search.memoryless.engine import memoryless_answer
from tests.support.oracle import brute_force_memoryless, random_model
from tests.support.shared import close_to


def test_solve_reports_the_class_and_how_to_lift_it(decplan):
    run = decplan("solve", "dectiger", "--horizon", 4)
    assert "optimal among memoryless policies (--memory full lifts the restriction)" in run.out
    assert "listen" in run.out
    assert "lifts" not in decplan("solve", "dectiger", "--memory", "FULL").out


@pytest.mark.parametrize("model", ["dectiger", "chain", "random-knapsack", "crew"])
@pytest.mark.parametrize("memory", [0, 1, "full"])
def test_a_saved_policy_evaluates_to_the_solved_value(decplan, tmp_path, model, memory):
    path = tmp_path / "policy.json"
    solved = decplan("solve", model, "--horizon", 3, "--memory", memory, "--output", path, "--json").json
    assert solved.keys() >= {"status", "value", "upper_bound", "memory", "engine", "seconds"}
    assert (solved["status"], solved["memory"]) == ("optimal", memory)
    evaluated = decplan("evaluate", model, path, "--memory", memory, "--json").json
    assert evaluated["value"] == close_to(solved["value"])
    assert evaluated["nash_gap"] == close_to(0)


def test_evaluate_uniform(decplan):
    # Two listens, -2; one listens, (9 - 101) / 2; the same door, -15; different doors, -100.
    assert decplan("evaluate", "dectiger", "uniform", "-H", 2, "--json").json["value"] == close_to(
        2 * (-2 + 4 * -46 + 2 * -15 + 2 * -100) / 9
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["solve", "dectigre"], "dectiger"),
        (["solve", "dectiger", "--horizon", 0], "horizon"),
        (["solve", "dectiger", "--horizon", 10**9], "10,000"),
        (["solve", "dectiger", "--discount", 1.5], "discount"),
        (["solve", "dectiger", "--memory", "-1"], "number of steps"),
        (["solve", "dectiger", "--time-limit", 0], "positive"),
        (["solve", "dectiger", "--engine", "search", "--solver", "cbc"], "MIP engine"),
        (["solve", "dectiger", "--output", "absent/policy.json"], "does not exist"),
        (["solve", "dectiger", "--draw", "policy.txt"], ".png"),
        (["evaluate", "dectiger", "absent.json"], "cannot read"),
        (["slove", "dectiger"], "did you mean 'solve'"),
    ],
)
def test_bad_input_exits_2_with_one_line(decplan, arguments, cause):
    run = decplan(*arguments)
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert cause in run.err


@pytest.mark.parametrize("seed", range(4))
def test_the_ladder_rises_through_independent_solves(seed):
    model = random_model(seed, horizon=4)
    rungs = {rung.name: rung for rung in planner.bounds(model)}
    assert list(rungs)[:5] == ["random", "memoryless", "window 1", "window 2", "full"]
    assert {rung.status for rung in rungs.values()} == {"exact", "optimal"}
    assert rungs["memoryless"].value == close_to(brute_force_memoryless(model))
    for name, memory in [("window 1", 1), ("window 2", 2), ("full", "full")]:
        assert rungs[name].value == close_to(planner.solve(model, memory).value)
    assert all(low.value <= high.value for low, high in itertools.pairwise(rungs.values()))


def test_the_ladder_tops_out_at_a_visible_tiger(decplan):
    rungs = decplan("solve", "dectiger", "-H", 3, "--bounds", "--json").json["bounds"]
    assert [rung["value"] for rung in rungs[-3::2]] == [close_to(5.190813), close_to(3 * 20)]


def test_a_short_ladder_brackets_what_it_cannot_solve():
    rungs = planner.bounds(instances.load("meeting-grid", horizon=12), time_limit=0.3)
    assert any(rung.status in ("time_limit", "not_reached") for rung in rungs)
    assert all(rung.value <= rung.upper_bound <= 12 for rung in rungs)


@pytest.mark.parametrize("seed", range(6))
def test_a_window_policy_survives_projection(seed):
    model = random_model(seed, horizon=4)
    reduction = window_reduction(process_of(model), 1)
    plan = planner.solve(model, memory=1)
    assert process_value(reduction.process, reduction.project(plan.policy.graphs)) == close_to(plan.value)


@pytest.mark.parametrize("seed", [1, 3, 5, 7])
def test_one_step_short_of_the_whole_history_loses_nothing_when_agents_act_first(seed):
    model = random_model(seed, horizon=4)
    through_windows = memoryless_answer(window_reduction(process_of(model), 2).process, Control())
    assert planner.solve(model, memory=2).value == close_to(through_windows.upper_bound)


def test_a_window_that_holds_the_full_optimum_is_proved_by_it():
    plan = planner.solve(instances.load("dectiger", horizon=6), memory=2)
    assert (plan.status, plan.value) == ("optimal", close_to(10.381625))
