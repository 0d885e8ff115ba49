import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from planner.factored.dual import Dual
from planner.factored.elimination import plan_elimination
from planner.factored.marginals import HIGHS_OPTIONS, add_marginals
from planner.factored.sums import LocalSum, original_values
from planner.programs.program import ProgramBuilder
from planner.programs.solvers import solve_program

seeds = st.integers(0, 10_000)


def random_sum(seed):
    """Loops, constants and unused variables; every other seed has whole numbers, and so ties."""
    rng = np.random.default_rng(seed)
    sizes = tuple(rng.integers(1, 5, size=8).tolist())
    scopes = tuple(tuple(rng.permutation(8)[: rng.integers(4)].tolist()) for _ in range(rng.integers(1, 22)))
    tables = [np.array(rng.normal(size=[sizes[v] for v in scope]).round(9 * (seed % 2))) for scope in scopes]
    return LocalSum(sizes, scopes, tables)


def enumerated_maximum(total):
    grid = np.indices(total.sizes)
    return np.max(sum(table[tuple(grid[list(scope)])] for scope, table in zip(total.scopes, total.tables, strict=True)))


def by_program(total, start=None):
    builder = ProgramBuilder()
    marginals = add_marginals(builder, total)
    program = builder.build()
    if start is not None:
        start = marginals.start(start, builder.column_count)
        assert program.matrix @ start == pytest.approx(program.row_upper)
    solution = solve_program(program, start=start, highs_options=HIGHS_OPTIONS)
    return solution.objective, marginals.assignment(solution.values)


@given(seeds)
def test_elimination_and_the_program_match_enumeration(seed):
    total = random_sum(seed)
    for value, assignment in (plan_elimination(total.sizes, total.scopes).maximise(total.tables), by_program(total)):
        assert value == pytest.approx(enumerated_maximum(total))
        assert total.value(assignment) == pytest.approx(value)


@given(seeds)
def test_the_dual_brackets_the_maximum_and_keeps_it(seed):
    total = random_sum(seed)
    dual, maximum = Dual(total), enumerated_maximum(total)
    while not dual.finished:
        dual.improve()
        assert dual.value - 1e-9 <= maximum <= dual.upper_bound + 1e-9
        assert total.value(dual.assignment) == pytest.approx(dual.value)
    _, assignment = by_program(dual.contenders(), dual.best)
    assert total.value(original_values(dual.domains, assignment)) == pytest.approx(maximum)


def test_a_frustrated_loop_leaves_a_gap_that_the_program_closes():
    total = LocalSum((2, 2, 2), ((0, 1), (1, 2), (2, 0)), [1 - np.eye(2)] * 3)
    dual = Dual(total)
    while not dual.finished:
        dual.improve()
    assert (dual.value, dual.upper_bound) == (2, 3)
    assert by_program(dual.contenders())[0] == pytest.approx(2)


def test_a_wide_graph_has_no_plan():
    assert plan_elimination([4] * 30, [(u, v) for u in range(30) for v in range(u)]) is None
