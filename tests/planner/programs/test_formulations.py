import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import instances
import planner
from instances.errors import InputError, TooLargeError
from planner.core.control import Control
from planner.evaluation.forward import process_value
from planner.formulations.engine import proved
from planner.formulations.memoryless import presolved_memoryless
from planner.formulations.sequences import presolved_sequences
from planner.policies.policy import Policy
from planner.programs.solvers import solve_program
from planner.reductions.lumping import lumped
from planner.reductions.views import process_of
from planner.reductions.windows import windowed
from planner.search.memoryless.engine import memoryless_answer
from tests.support.oracle import brute_force_memoryless, constant_graphs, random_model, random_rows
from tests.support.shared import MODELS, close_to, needs_shared, reference_rows
from tests.support.teams import SHAPES, random_knapsack, random_team

TEAMS = [((3,), (3,), 3), ((2, 3), (2, 1), 3), ((2, 2, 2), (2, 1, 2), 3), ((2, 2, 2, 2), (1, 2, 2, 1), 2)]
RULE_FORMS = ["textbook", "summed", "lifted", "strong"]


def small_model(seed, team):
    actions, observations, horizon = TEAMS[team]
    return random_model(seed, actions, observations, horizon=horizon, discount=(1.0, 0.8)[seed % 5 == 0])


def solved(model, memory=0, formulation=None):
    """The program's optimum, once its policy is seen to earn that."""
    program = planner.formulate(model, memory, formulation).program
    solution = solve_program(program)
    assert planner.evaluate(model, Policy.of(model, program.graphs(solution.values))) == close_to(solution.objective)
    return solution.objective


def from_a_poor_start(model, presolve):
    """The engine's value and bound when no search has found the optimum for it."""
    process = lumped(process_of(model))
    answer = proved(process, presolve(process), constant_graphs(model, 1), Control(), None)
    return process_value(process_of(model), answer.graphs), answer.upper_bound


@settings(max_examples=5)
@given(st.integers(0, 10**6), st.integers(0, 3))
def test_every_memoryless_form_matches_brute_force(seed, team):
    model = small_model(seed, team)
    best = close_to(brute_force_memoryless(model))
    assert [solved(model, 0, name) for name in RULE_FORMS] == [best] * 4


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(0, 3))
def test_the_engine_matches_brute_force(seed, team):
    model = small_model(seed, team)
    best = close_to(brute_force_memoryless(model))
    assert from_a_poor_start(model, presolved_memoryless) == (best, best)


@settings(max_examples=5)
@given(st.integers(0, 10**6), st.integers(0, 3))
def test_the_sequence_form_matches_search_over_windows(seed, team):
    actions, observations, horizon = TEAMS[team]
    model = random_model(seed, actions, observations, horizon=horizon - (team == 2))
    best = close_to(memoryless_answer(windowed(process_of(model), horizon).process, Control()).upper_bound)
    assert solved(model, "full") == best
    assert from_a_poor_start(model, presolved_sequences) == (best, best)


def extreme_model(seed):
    """The last state is entered with probability near 1e-10 (or, for some seeds, at will) and pays about 1e6."""
    rng = np.random.default_rng(seed)
    transition = random_rows(rng, 2, 2, 4, 4)
    transition[..., :3, :3] += 0.01
    transition[..., :3, 3] = rng.random((2, 2, 3)) * 1e-10
    if seed % 3 == 0:
        transition[1, 1, 0, 3] = 1.0
    reward = rng.normal(size=(2, 2, 4))
    reward[..., 3] = 1e6 * (reward[..., 3] - 3 * (seed % 2))
    if seed % 4 == 0:
        reward[..., :3] *= 1e-4
    return instances.act_first(
        actions=(2, 2),
        observations=(2, 2),
        initial=[0.5, 0.3, 0.2, 0.0],
        transition=transition / transition.sum(axis=-1, keepdims=True),
        emission=random_rows(rng, 2, 2, 4, 4).reshape(2, 2, 4, 2, 2),
        reward=reward,
        horizon=4,
    )


@pytest.mark.parametrize("seed", range(12))
def test_huge_rewards_behind_tiny_probabilities(seed):
    model = extreme_model(seed)
    best = close_to(brute_force_memoryless(model))
    assert from_a_poor_start(model, presolved_memoryless) == (best, best)


@pytest.mark.parametrize("scale", [1e-9, 1e6, 1e25])
def test_the_scale_of_rewards_does_not_matter(scale):
    rng = np.random.default_rng(3)
    tables = {
        "transition": random_rows(rng, 2, 2, 3, 3),
        "emission": random_rows(rng, 2, 2, 3, 4).reshape(2, 2, 3, 2, 2),
    }
    reward = scale * rng.normal(size=(2, 2, 3))
    model = instances.act_first(
        actions=(2, 2), observations=(2, 2), initial=[0.2, 0.3, 0.5], reward=reward, horizon=4, **tables
    )
    best = pytest.approx(brute_force_memoryless(model), rel=1e-6, abs=0)
    assert from_a_poor_start(model, presolved_memoryless) == (best, best)


def test_relaxations_tighten_from_textbook_to_lifted():
    model = random_model(1, (3, 2), horizon=4)
    bounds = [solve_program(planner.formulate(model, 0, name, relax=True).program).objective for name in RULE_FORMS]
    assert bounds[0] > bounds[2] and bounds[1] > bounds[2]
    assert min(bounds) >= brute_force_memoryless(model) - 1e-9


@pytest.mark.parametrize("memory", [0, 1, "full"])
@pytest.mark.parametrize("kind", ["team", "factored", "knapsack"])
def test_every_model_type_and_memory(kind, memory):
    model = {
        "team": lambda: random_model(5, horizon=3),
        "factored": lambda: random_team(1, next(iter(SHAPES.values())), 3),
        "knapsack": lambda: random_knapsack(1),
    }[kind]()
    best = planner.solve(model, memory, engine="search").value
    plan = planner.solve(model, memory, engine="mip")
    assert (plan.status, plan.value, solved(model, memory)) == ("optimal", close_to(best), close_to(best))


QUICK = {("dectiger", "4"), ("Grid3x3corners", "4"), ("boxPushingUAI07", "4"), ("bridge-repair", "2"), ("cheese", "8")}


@needs_shared
@pytest.mark.parametrize(
    "row",
    [
        row
        for row in reference_rows("optimal.csv")
        if (MODELS.joinpath(row["file"]).name.split(".")[0], row["horizon"]) in QUICK and row["memory"] == "0"
    ],
    ids=lambda row: row["file"],
)
def test_published_optima(row):
    model = instances.load(MODELS / row["file"], horizon=int(row["horizon"]), discount=float(row["discount"]))
    plan = planner.solve(model, engine="mip")
    assert (plan.status, plan.engine, plan.value) == ("optimal", "mip", close_to(row["value"]))


def test_a_time_limit_leaves_a_policy_and_a_valid_bound():
    model = instances.load("dectiger", horizon=12)
    plan = planner.solve(model, engine="mip", time_limit=0.5)
    assert plan.status == "time_limit"
    assert plan.value - 1e-9 <= planner.solve(model).value < plan.upper_bound < 240


@pytest.mark.parametrize(("memory", "formulation", "horizon"), [("full", None, 30), (0, "textbook", 10_000)])
def test_oversized_programs_are_refused(memory, formulation, horizon):
    with pytest.raises(TooLargeError, match="nonzeros in the program"):
        planner.formulate(random_model(1, (4, 4), (4, 4), horizon=horizon), memory, formulation)


@pytest.mark.parametrize(
    ("formulation", "cause"),
    [("sequence", "--memory full"), ("marginal", "factored"), ("liftd", "did you mean 'lifted'")],
)
def test_unfit_formulations_are_refused(formulation, cause):
    with pytest.raises(InputError, match=cause):
        planner.formulate(random_model(1), formulation=formulation)
