import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import instances
import planner
from estimation.fitting.chains import KnapsackChains
from instances.errors import InputError, TooLargeError
from instances.models.knapsack import Budget
from planner.learning.knapsack import l1, landscape
from planner.learning.knapsack.l1 import KnapsackL1
from planner.learning.knapsack.lattice import Lattice
from planner.learning.knapsack.passes import flow_of, improved, value_of
from planner.learning.knapsack.presolve import narrowed
from planner.learning.knapsack.program import BallProgram, Question
from planner.programs.solution import Solution
from planner.programs.solvers import solve_program
from tests.support.oracle import random_rows
from tests.support.teams import knapsack_history_optimum, knapsack_value, random_knapsack

LEARNERS = ["knapsack-mle", "knapsack-l1"]
CAPACITIES = st.sampled_from([(), (1,), (3,), (2, 3)])


def laid_out(model, memory):
    chains = KnapsackChains(model, False)
    return Lattice(chains, memory), np.concatenate(chains.parameters(model))


def random_play(lattice, rng):
    play = np.zeros(len(lattice.sources))
    play[lattice.rule_edges] = rng.dirichlet(np.ones(lattice.actions), len(lattice.rule_edges))
    return play


def refilling(model):
    levels = model.budgets[0].capacity + 1
    table = random_rows(np.random.default_rng(0), levels, 2, 2, levels)
    return dataclasses.replace(model, budgets=(Budget("b0", table), *model.budgets[1:]))


def whole_question(model, memory, radius):
    lattice, point = laid_out(model, memory)
    radii = np.full(len(point), radius)
    play = improved(lattice.network, point, random_play(lattice, np.random.default_rng(0)), radii)[1]
    return Question(lattice, point[None], np.ones(1), radii, play, play >= 0, len(lattice.network.rows))


@given(st.integers(0, 1000), CAPACITIES, st.integers(1, 4), st.sampled_from([0, 1, "full"]), st.booleans())
def test_values_match_enumeration_and_gradients_match_differences(seed, capacities, horizon, memory, refills):
    model, rng = random_knapsack(seed, capacities, horizon=horizon, discount=0.9), np.random.default_rng(seed)
    model = refilling(model) if refills and capacities else model
    lattice, point = laid_out(model, memory)
    play, step = random_play(lattice, rng), 1e-6 * rng.normal(size=len(point))
    flow, graphs = flow_of(lattice.network, point, play), lattice.graphs(play)
    assert flow.value == pytest.approx(knapsack_value(model, graphs[0]))
    assert flow.value == pytest.approx(value_of(lattice.network, point, lattice.play(graphs)))
    ahead, behind = (value_of(lattice.network, point + sign * step, play) for sign in (1, -1))
    assert flow.gradient @ step == pytest.approx((ahead - behind) / 2, abs=1e-12)


@given(st.integers(0, 1000), CAPACITIES, st.integers(1, 4))
@settings(max_examples=15)
def test_plans_are_optimal_in_each_class(seed, capacities, horizon):
    model = random_knapsack(seed, capacities, horizon=horizon)
    for memory in (0, 1, "full") if horizon == 4 else (0, "full"):
        point = laid_out(model, memory)[1]
        plan = landscape.KnapsackLandscape(KnapsackChains(model, False), memory).plan(point)
        best = knapsack_history_optimum(model) if memory == "full" else planner.solve(model, memory).value
        assert knapsack_value(model, plan[0]) == pytest.approx(best)


@pytest.mark.parametrize(
    ("seed", "capacities", "memory"), [(1, (2, 2), 0), (3, (3,), 0), (2, (2,), "full"), (4, (), 0)]
)
def test_with_balls_of_no_size_the_mip_finds_the_true_optimum(seed, capacities, memory):
    model = random_knapsack(seed, capacities, discount=0.9)
    solution = solve_program(BallProgram(whole_question(model, memory, 0.0)).builder.build())
    assert solution.objective == pytest.approx(planner.solve(model, memory).value)


@pytest.mark.parametrize("seed", range(4))
def test_the_mip_is_the_best_relaxed_policy_and_bounds_every_member(seed):
    question = whole_question(random_knapsack(seed, (2, 1 + seed % 2)), 0, 0.3)
    lattice, point, rng = question.lattice, question.candidates[0], np.random.default_rng(seed)
    plays = np.zeros((2 ** len(lattice.rule_edges), len(question.play)))
    plays[:, lattice.rule_edges] = np.eye(2)[list(itertools.product(range(2), repeat=len(lattice.rule_edges)))]
    best = max(value_of(lattice.network, point, play, question.radii) for play in plays)
    assert solve_program(BallProgram(question).builder.build()).objective == pytest.approx(best)
    for _ in range(20):
        member = point.copy()
        for shape, span in zip(lattice.shapes[1:], lattice.spans[1:], strict=True):
            member[span] += 0.15 * (shape.normalised(rng.random(shape.size) ** 8) - point[span])
        assert improved(lattice.network, member, question.play)[0] <= best + 1e-9


@pytest.mark.parametrize("source", ["random-knapsack:budgets=2,seed=3", "inspection"])
def test_the_narrowed_mip_values_its_policy_exactly_and_never_loses(source):
    question = whole_question(instances.load(source), 0, 0.1)
    poor = np.zeros(len(question.play))
    poor[question.lattice.rule_edges[:, 0]] = 1
    program = BallProgram(narrowed(dataclasses.replace(question, play=poor)))
    solution = solve_program(program.builder.build(), start=program.start(0))
    before, after = (
        value_of(question.lattice.network, question.candidates[0], play, question.radii)
        for play in (poor, program.play(solution.values))
    )
    assert before < after == pytest.approx(solution.objective)


@pytest.mark.parametrize(("algorithm", "memory"), [*itertools.product(LEARNERS, [0, "full"]), ("knapsack-l1", 1)])
def test_learners_cover_the_truth_stay_optimistic_and_learn(algorithm, memory):
    run = planner.learn(instances.load("random-knapsack:seed=2"), algorithm, 10_000, memory=memory, engine="search")
    assert run.covered and all(each.optimistic_value >= run.optimal_value - 1e-3 for each in run.rounds)
    assert run.regret < 0.3 * run.random_regret
    assert run.optimal_value - run.policy_value < 0.1 * (run.optimal_value - run.random_value)


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_the_default_engine_uses_cones_and_exports_a_mip_that_holds_its_choice(algorithm):
    run = planner.learn(instances.load("random-knapsack:horizon=3,capacity=2,budgets=2"), algorithm, 20)
    decision = run.last_decision
    program = decision.program()
    solution = solve_program(program)
    assert run.cones.solved > 0 and decision.cone_programs()[0].is_dcp()
    assert solution.objective >= decision.optimistic_value - 1e-6
    assert len(program.graphs(solution.values)[0]) == 3
    assert ("l1_ball" in [block.name for block in program.row_blocks]) == (algorithm == "knapsack-l1")


def test_the_extracted_model_is_a_member_and_earns_what_is_reported():
    made = []

    def factory(task):
        made.append(KnapsackL1(task))
        return made[0]

    run = planner.learn(instances.load("random-knapsack:budgets=2"), factory, 2000, engine="search")
    extracted, decision = made[0].model(made[0].models), run.last_decision
    assert decision.covers(extracted)
    assert knapsack_value(extracted, decision.graphs[0]) == pytest.approx(run.details["extracted_value"])
    assert all(each.details["extracted_value"] <= each.optimistic_value + 1e-9 for each in run.rounds)
    assert "upper bound" in run.notes[-1]


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_an_interrupted_run_resumes_to_the_same_result(algorithm, tmp_path):
    model, options = instances.load("random-knapsack"), {"engine": "search", "checkpoint": tmp_path / "run"}

    def interrupt(number, *_):
        if number == 9:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        planner.learn(model, algorithm, 500, watch=interrupt, **options)
    resumed, whole = planner.learn(model, algorithm, 500, **options), planner.learn(model, algorithm, 500, **options)
    assert resumed.resumed_at and not whole.resumed_at and resumed.rounds == whole.rounds


@pytest.mark.parametrize("algorithm", LEARNERS)
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (random_knapsack(1, (2,), horizon=1), {}),
        (random_knapsack(1, (), horizon=2), {}),
        (refilling(random_knapsack(1, (2, 1))), {"threshold": 30, "alpha": 0.01, "engine": "search"}),
        (random_knapsack(3, (2,)), {"threshold": "paper"}),
        (random_knapsack(1, (2,), sizes=(1, 2, 1)), {"per_step": True}),
    ],
)
def test_small_and_unusual_problems(algorithm, model, options):
    run = planner.learn(model, algorithm, 4, **options)
    assert run.covered and run.episodes == 4 and run.regret >= -1e-9


def test_an_exact_plan_that_is_too_large_gives_way_and_says_so(monkeypatch):
    def refuse(*_):
        raise TooLargeError("too large")

    monkeypatch.setattr(landscape, "model_answer", refuse)
    assert (
        "local search"
        in planner.learn(instances.load("random-knapsack"), "knapsack-mle", 20, engine="search").notes[-1]
    )


def test_a_failed_mip_is_retried_without_presolve_and_then_counted(monkeypatch):
    presolves = []

    def fail(_, highs_options, **__):
        presolves.append(highs_options.get("presolve"))
        return Solution(None, -np.inf, -np.inf, finished=True)

    monkeypatch.setattr(l1, "solve_program", fail)
    run = planner.learn(instances.load("random-knapsack"), "knapsack-l1", 3)
    assert presolves == [None, "off"] * len(run.rounds)
    assert f"failed on {len(run.rounds)} MIPs" in run.notes[-1]


def test_refusals():
    with pytest.raises(InputError, match="needs a knapsack model"):
        planner.learn(instances.load("chain"), "knapsack-l1")
    with pytest.raises(InputError, match="hybrid"):
        planner.learn(instances.load("inspection"), "knapsack-mle", sampling="hybrid")
    with pytest.raises(TooLargeError, match="--memory"):
        planner.learn(instances.load("inspection"), "knapsack-mle", memory="full")
