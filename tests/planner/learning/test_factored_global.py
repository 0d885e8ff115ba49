import itertools

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import instances
import planner
from estimation.cone import ConeProgram
from instances import InputError, TooLargeError
from planner.learning.optimism.ascent import ascend, one_at_a_time
from planner.learning.optimism.optimist import optimistic_selection
from planner.learning.protocol import Task
from planner.learning.settings import Settings
from planner.learning.teams.flat import FlatMLE
from planner.learning.teams.learner import FactoredGlobal
from planner.programs.solvers import solve_program

TRAP = instances.load("trap", seed=1)


def taught(model, episodes, seed=0, kind=FactoredGlobal, **options):
    """A learner that has seen random episodes, and its sets."""
    task = Task(
        instances.shape_of(model), Settings(algorithm="", episodes=1000, **options), np.random.default_rng(seed)
    )
    learner = kind(task)
    learner.observe(planner.simulate(model, "uniform", episodes, seed))
    return learner, [fit.confidence_set() for fit in learner.fits]


def value_of(learner, parameters, graphs):
    model = learner.model(parameters)
    return planner.evaluate(model, planner.Policy.of(model, graphs))


@settings(max_examples=8)
@given(
    st.integers(0, 99),
    st.sampled_from(["trap", "ring:agents=3", "chain:agents=2,states=3,observations=3,per_step=true"]),
    st.sampled_from(["search", "mip"]),
    st.sampled_from([0, "full"]),
)
def test_the_selection_is_attained_inside_the_sets_and_beats_the_truth(seed, source, engine, memory):
    model = instances.load(source, horizon=3)
    learner, sets = taught(model, 300, seed, engine=engine, memory=memory)
    chosen = optimistic_selection(learner.task, learner.landscape, sets)
    assert all(members.contains(theta) for members, theta in zip(sets, chosen.models, strict=True))
    assert value_of(learner, chosen.models, chosen.graphs) == pytest.approx(chosen.value)
    assert planner.solve(learner.model(chosen.models), memory).value == pytest.approx(chosen.value, abs=1e-6)
    assert chosen.value > planner.solve(model, memory).value


def test_the_menu_and_its_mip_find_the_best_of_every_combination_of_candidates():
    learner, sets = taught(TRAP, 50)
    landscape, rng = learner.landscape, np.random.default_rng(0)
    centre = np.concatenate([each.centre for each in sets])
    candidates = ascend(sets, landscape.objective(landscape.probes(rng)[1:3]), np.tile(centre, (2, 1)), 3).points
    combinations = itertools.product(*(candidates[:, span] for span in landscape.spans))
    best = max(planner.solve(learner.model(parameters)).value for parameters in combinations)
    menu = landscape.menu(candidates, 3)
    assert [menu.best()[0], menu.best_by_mip(sets, None)[0]] == pytest.approx([best, best])


def test_the_likelihood_rows_shut_out_a_candidate_outside_its_set():
    learner, sets = taught(instances.load("trap", agents=2), 500)
    centre = np.concatenate([each.centre for each in sets])
    lucky = np.tile([0.01, 0.99], len(centre) // 2)
    menu = learner.landscape.menu(np.array([centre, lucky]), 2)
    solution = solve_program(menu.program(sets))
    assert solution.objective == pytest.approx(planner.solve(learner.model([each.centre for each in sets])).value)
    assert menu.best()[0] > solution.objective + 1


def test_ascent_takes_any_function():
    _, sets = taught(instances.load("trap", agents=1), 2000)
    target = sets[0].pulled_in(sets[0].shape.random(np.random.default_rng(0)))
    nearness = one_at_a_time(lambda point, _: (-np.sum((point - target) ** 2), 2 * (target - point)), [()])
    start = sets[0].centre[None]
    climb = ascend(sets, nearness, start, 20)
    assert sets[0].contains(climb.points[0])
    assert 0 >= climb.values[0] > 0.5 * nearness(start)[0][0]


def test_it_escapes_the_trap_where_greedy_stays():
    run = planner.learn(TRAP, episodes=20_000, engine="search")
    assert run.covered and run.policy_value == pytest.approx(run.optimal_value, abs=0.02)
    assert run.regret < 0.08 * run.random_regret
    assert min(each.optimistic_value for each in run.rounds) >= run.optimal_value - 1e-3
    # The realised returns are an independent estimate of the regret.
    assert run.optimal_value - run.mean_return == pytest.approx(run.regret / run.episodes, abs=0.04)
    greedy = (planner.learn(TRAP, "greedy", 20_000, engine="search", seed=seed) for seed in range(12))
    assert any(each.regret > 3 * run.regret and each.policy_value < run.policy_value - 0.1 for each in greedy)


def test_a_narrow_radius_loses_the_truth_and_the_papers_is_wide():
    narrow, wide = (planner.learn(TRAP, episodes=300, engine="search", threshold=each) for each in (0.5, "paper"))
    assert narrow.covered is False and wide.covered
    assert wide.rounds[-1].details["beta"] == pytest.approx(180 * np.log(300 * 24) + np.log(300 * 3 / 0.05))


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("chain:agents=2,seed=3,horizon=3", {"memory": "full"}),
        ("chain:agents=1,seed=3,horizon=5", {"memory": 1}),
        ("ring:agents=3", {"per_step": True}),
        ("trap:agents=2", {"sampling": "hybrid"}),
        ("trap:agents=2,horizon=1", {"engine": "mip"}),
        ("trap:agents=2", {"algorithm": "flat-mle"}),
        ("trap:agents=2", {"algorithm": "explore-then-commit", "explore": 500}),
        ("trap:agents=2", {"algorithm": "epsilon-greedy"}),
        ("crew:agents=2", {"algorithm": "flat-mle", "memory": "full"}),
    ],
)
def test_every_variant_learns(source, options):
    model = instances.load(source)
    run = planner.learn(model, episodes=3000, **{"engine": "search", **options})
    assert run.optimal_value == pytest.approx(planner.solve(model, options.get("memory", 0)).value)
    assert run.episodes == 3000 and run.covered is not False and run.per_step == ("per_step" in options)
    assert run.optimal_value - run.policy_value <= 0.2 * (run.optimal_value - run.random_value) + 1e-9
    assert run.regret <= 0.8 * run.random_regret + 1e-6


def test_explore_then_commit_loses_the_random_policys_share_and_then_keeps_one_policy():
    run = planner.learn(TRAP, "explore-then-commit", 2000, engine="search", explore=400)
    lost = 400 * (run.optimal_value - run.random_value) + 1600 * (run.optimal_value - run.policy_value)
    assert run.regret == pytest.approx(lost)


def test_the_flattened_model_values_policies_as_the_factored_one_does():
    model = instances.load("chain", agents=2, horizon=3)
    learner, _ = taught(model, 5, kind=FlatMLE, memory="full")
    truth, plan = learner.parameters(model)[0], planner.solve(model, "full")
    policies = [plan.policy.graphs, learner.landscape.plan(truth)]
    assert learner.landscape.objective(policies)(np.array([truth, truth]))[0] == pytest.approx([plan.value] * 2)


@pytest.mark.parametrize("engine", ["mip", "search"])
def test_with_alpha_every_model_played_is_revealing(engine):
    learner, sets = taught(instances.load("trap", agents=2), 30, engine=engine, alpha=0.6)
    chosen = optimistic_selection(learner.task, learner.landscape, sets)
    assert learner.model(chosen.models).alpha >= 0.6
    assert chosen.value > planner.solve(instances.load("trap", agents=2)).value + 0.3
    assert learner.conclude().model.alpha >= 0.6


def test_failed_cone_solves_are_counted_and_the_run_goes_on(monkeypatch):
    monkeypatch.setattr(ConeProgram, "_status", lambda *_: cp.SOLVER_ERROR)
    run = planner.learn(TRAP, episodes=20)
    assert run.cones.failed == run.cones.retried == run.cones.solved > 0
    assert all(each.optimistic_value > run.optimal_value for each in run.rounds)


def test_the_last_round_hands_out_its_programs():
    run = planner.learn(instances.load("trap", agents=2), episodes=30)
    program, problems = run.last_decision.program(), run.last_decision.cone_programs()
    assert solve_program(program).objective == pytest.approx(run.rounds[-1].optimistic_value)
    assert len(problems) == 2 and run.cones.solved >= 2 * len(run.rounds)
    for problem in problems:
        problem.solve(cp.CLARABEL)
        assert problem.status == cp.OPTIMAL


def test_a_team_too_large_to_plan_exactly_is_planned_locally_and_says_so():
    model = instances.load("trap", agents=4, horizon=6)
    learner, _ = taught(model, 3000, engine="search")
    conclusion = learner.conclude()
    assert "local search" in conclusion.notes[0]
    assert planner.evaluate(model, planner.Policy.of(model, conclusion.graphs)) > planner.evaluate(model, "uniform") + 1


def test_models_that_do_not_suit_are_refused():
    with pytest.raises(InputError, match="needs a factored model"):
        planner.learn(instances.load("dectiger"))
    with pytest.raises(InputError, match="observes before"):
        planner.learn(instances.load("dectiger"), "flat-mle")
    with pytest.raises(TooLargeError, match="flattened"):
        planner.learn(instances.load("trap", agents=30), "flat-mle")
