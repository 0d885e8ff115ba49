import itertools
import math

import highspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from instances.errors import TooLargeError
from planner.core.control import Control
from planner.programs.program import ProgramBuilder
from planner.programs.solvers import solve_program


def knapsacks(seed, items, sacks=2):
    rng = np.random.default_rng(seed)
    gains, weights = rng.random(items), rng.random((sacks, items))
    builder = ProgramBuilder()
    builder.offset = 5.0
    take = builder.variables("take", items, binary=True, objective=gains)
    builder.add(builder.rows("fits", sacks, upper=items / 4)[:, None], take, weights)
    return builder.build(), gains, weights


@given(st.integers(0, 1000))
def test_optimum_matches_enumeration(seed):
    program, gains, weights = knapsacks(seed, 7)
    subsets = np.array(list(itertools.product((0, 1), repeat=7)))
    best = 5 + (subsets @ gains)[(subsets @ weights.T <= 7 / 4).all(axis=1)].max()
    solution = solve_program(program)
    assert solution.finished
    assert (solution.objective, solution.upper_bound) == pytest.approx((best, best))
    assert solve_program(program.relaxed()).upper_bound >= best - 1e-9


def test_a_stopped_solver_keeps_its_start_and_a_valid_bound():
    program, _, _ = knapsacks(0, 200, 20)
    control = Control(time_limit=0.2)
    solution = control.run(lambda: solve_program(program, control, start=np.zeros(200)))
    assert not solution.finished
    assert control.reason == "time_limit"
    assert 5 <= solution.objective < solution.upper_bound


def test_a_stop_signal_ends_the_solve():
    program, _, _ = knapsacks(0, 200, 20)
    control = Control()
    control.stop("interrupted")
    solution = solve_program(program, control)
    assert not solution.finished
    assert solution.upper_bound >= solve_program(program, Control(time_limit=0.2)).objective


def test_infeasible_program():
    builder = ProgramBuilder()
    builder.add(builder.rows("too_much", (), lower=3), builder.variables("x", 2, binary=True))
    solution = solve_program(builder.build())
    assert (solution.values, solution.upper_bound, solution.finished) == (None, -math.inf, True)


def test_huge_blocks_are_refused_before_allocation():
    with pytest.raises(TooLargeError, match="nonzeros"):
        ProgramBuilder().variables("x", (10**6, 10**6))


def test_a_large_program_is_solved_apart_and_heeds_the_memory_limit(monkeypatch):
    program, _, _ = knapsacks(0, 7)
    expected = solve_program(program).objective
    monkeypatch.setattr("planner.programs.solvers._MAX_ENTRIES_IN_PROCESS", 0)
    assert solve_program(program, Control()).objective == pytest.approx(expected)
    control = Control(memory_limit=0.005)
    assert not solve_program(knapsacks(0, 200, 20)[0], control).finished
    assert control.reason == "memory_limit"


def test_a_solve_gets_along_with_the_callers_own_highs():
    def callers_solve():
        highs = highspy.Highs()
        highs.silent()
        highs.setOptionValue("threads", 3)
        highs.maximize(highs.addBinary())
        return highs.getModelStatus()

    highspy.Highs.resetGlobalScheduler(True)
    assert callers_solve() == highspy.HighsModelStatus.kOptimal
    assert solve_program(knapsacks(0, 7)[0]).finished
    assert callers_solve() == highspy.HighsModelStatus.kOptimal
