import itertools

import numpy as np
import psutil
import pulp
import pytest

import instances
import planner
from instances.errors import InputError
from planner.core.control import Control
from planner.policies.graph import memoryless_graph
from planner.policies.policy import Policy
from planner.programs.pulp_bridge import solve_with_pulp
from planner.programs.solution import Request
from planner.programs.solvers import solve_program
from tests.support.oracle import brute_force_memoryless, random_model
from tests.support.shared import close_to

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def installed(name):
    return pytest.param(name, marks=pytest.mark.skipif(not pulp.getSolver(name).available(), reason=f"no {name}"))


solvers = pytest.mark.parametrize("solver", [installed("COIN_CMD"), installed("SCIP_PY")])


@solvers
def test_other_solvers_prove_the_optimum(solver):
    model = random_model(1, (3, 2), horizon=4)
    plan = planner.solve(model, solver=solver.lower())
    assert (plan.status, plan.engine, plan.value) == ("optimal", "mip", close_to(brute_force_memoryless(model)))


@solvers
def test_a_solver_that_runs_out_of_time_proves_nothing(solver):
    program = planner.formulate(instances.load("dectiger", horizon=8), formulation="summed").program
    solution = solve_with_pulp(solver, Request(program, None, 0.1, {}), lambda *_: False)
    assert (solution.finished, solution.upper_bound, solution.out_of_time) == (False, np.inf, True)


@pytest.mark.parametrize("solver", [installed("COIN_CMD")])
def test_a_stop_signal_ends_the_solvers_process(solver):
    before = psutil.Process().children(recursive=True)
    program = planner.formulate(instances.load("dectiger", horizon=12)).program
    control = Control(progress=lambda seconds, *_: seconds > 0.3 and control.stop("interrupted"))
    assert not control.run(lambda: solve_program(program, control, solver)).finished
    assert set(psutil.Process().children(recursive=True)) <= set(before)


@pytest.mark.parametrize(("name", "cause"), [("cbcc", "did you mean 'cbc'"), ("XPRESS_PY", "pip install xpress")])
def test_missing_solvers_are_named(decplan, name, cause):
    run = decplan("solve", "dectiger", "-H", 2, "--solver", name)
    assert run.code == 2
    assert cause in run.err


@pytest.mark.parametrize("formulation", ["strong", "textbook"])
def test_a_constraint_can_force_a_dominated_action(formulation):
    model = instances.load("tiger", horizon=2, discount=1)
    written = planner.formulate(model, formulation=formulation)
    written.problem += written.act(0, 2, 1, observation=0) + written.act(0, 2, 1, observation=1) >= 1
    policies = [
        Policy.of(model, (memoryless_graph([np.array([first]), np.array(second)], 3),))
        for first, *second in itertools.product(range(3), repeat=3)
        if 1 in second
    ]
    best = max(planner.evaluate(model, policy) for policy in policies)
    assert planner.evaluate(model, written.solve()) == close_to(best)
    assert pulp.value(written.problem.objective) == close_to(best)
    assert best < planner.solve(model).value - 1


@pytest.mark.parametrize("memory", [0, "full"])
def test_a_chance_constraint_holds_in_simulation(memory):
    model = instances.load("dectiger", horizon=2)
    written = planner.formulate(model, memory)
    listening = written.probability(2, actions={0: "listen"})
    written.problem += listening <= 0.6
    written.problem += listening >= 0.3
    policy = written.solve()
    actions = planner.simulate(model, policy, 20_000).actions[:, 1, 0]
    assert (actions == model.agents[0].actions.index("listen")).mean() == pytest.approx(listening.value(), abs=0.02)
    assert 0.3 <= listening.value() <= 0.6
    assert written.probability(1, state=model.states[0]).value() == close_to(0.5)


@pytest.mark.parametrize("solver", [installed("COIN_CMD"), installed("HiGHS")])
def test_no_policy_comes_from_an_unsolved_or_infeasible_problem(solver):
    written = planner.formulate(instances.load("dectiger", horizon=2))
    with pytest.raises(InputError, match="unsolved"):
        written.policy()
    written.problem += written.act(0, 1, "listen") == 0.5
    with pytest.raises(InputError, match="no policy meets"):
        written.solve(solver)


def test_unknown_words_get_a_hint():
    written = planner.formulate(instances.load("dectiger", horizon=2))
    with pytest.raises(InputError, match="did you mean 'listen'"):
        written.act(0, 1, "lisen")
    with pytest.raises(InputError, match="steps run from 1 to 2"):
        written.probability(0)
