"""Exact planning for factored teams and knapsack POMDPs, and Nash gaps.

Run one part with `python -m benchmarks.factored teams|scaling|program|knapsack|gaps`, or all
without a name. Files are read from ../shared/models and skipped where it is absent.
"""

import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from tabulate import tabulate

import instances
import planner
from planner.core.answer import Memory
from planner.core.control import Control
from planner.factored.marginals import HIGHS_OPTIONS
from planner.factored.program import factored_program
from planner.programs.solvers import solve_program

FILES = Path(__file__).resolve().parents[2] / "shared" / "models" / "factored"
TIME_LIMIT = 60
KNAPSACK = "random-knapsack:states=4,observations=3,actions=3,budgets=2,capacity=5,horizon=6"
KNAPSACK_SEEDS = range(100, 200)

Row = dict[str, object]


class Case(NamedTuple):
    source: str
    engine: str = "auto"
    memory: Memory = 0


TEAMS = (
    Case("chain1000.json"),
    Case("tree:agents=1000,horizon=4"),
    Case("ring:agents=1000,horizon=3"),
    Case("star:agents=1001,horizon=4"),
    Case("chain:agents=100,horizon=3", "mip"),
    Case("grid:rows=3,columns=3,horizon=3", "mip"),
    Case("grid:rows=5,columns=5,horizon=3"),
    Case("grid:rows=10,columns=10,horizon=3"),
    Case("chain:agents=1000,horizon=3", memory="full"),
    Case("machines:agents=1000,horizon=3"),
    Case("chain:agents=1000,horizon=6"),
)
SCALED = ("chain:horizon=4", "tree:horizon=4", "ring:horizon=3")
GAPS = (
    Case("chain:agents=1000,horizon=4"),
    Case("chain:agents=1000,horizon=4", memory="full"),
    Case("grid:rows=30,columns=30,horizon=3"),
    Case("crew:agents=10,horizon=3"),
)


def loaded(source: str) -> Any:
    return instances.load(FILES / source if source.endswith(".json") else source)


def warm_up() -> None:
    for engine in ("search", "mip"):
        planner.solve(instances.load("chain:horizon=3"), engine=engine)


def team_row(case: Case) -> Row:
    warm_up()
    plan = planner.solve(loaded(case.source), case.memory, case.engine, time_limit=TIME_LIMIT)
    return {
        "model": case.source,
        "memory": case.memory,
        "engine": plan.engine,
        "status": plan.status,
        "value": f"{plan.value:.6f}",
        "upper bound": f"{plan.upper_bound:.6f}",
        "seconds": f"{plan.seconds:.2f}",
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000,
    }


def teams() -> list[Row]:
    """Each case has a process of its own, so that the peak memory is its own."""
    cases = [case for case in TEAMS if FILES.is_dir() or not case.source.endswith(".json")]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        return list(pool.map(team_row, cases))


def scaling() -> list[Row]:
    rows: list[Row] = []
    for source in SCALED:
        small, large = (loaded(f"{source},agents={agents}") for agents in (100, 1000))
        pairs = [(planner.solve(small).seconds, planner.solve(large).seconds) for _ in range(7)]
        short, long = map(statistics.median, zip(*pairs, strict=True))
        rows.append(
            {
                "model": source,
                "100 agents, s": f"{short:.3f}",
                "1,000, s": f"{long:.3f}",
                "ratio": f"{long / short:.1f}",
            }
        )
    return rows


def program() -> list[Row]:
    """The program as exported, given to HiGHS without the dual's presolve or a start."""
    rows: list[Row] = []
    for case in (case for case in TEAMS if case.engine == "mip"):
        whole, control = factored_program(loaded(case.source)), Control(TIME_LIMIT)
        solution = solve_program(whole, control, highs_options=HIGHS_OPTIONS)
        rows.append(
            {
                "model": case.source,
                "columns": f"{len(whole.objective):,}",
                "binaries": int(whole.binary.sum()),
                "proved": "yes" if solution.finished else "no",
                "value": f"{solution.objective:.6f}",
                "seconds": f"{control.seconds:.1f}",
            }
        )
    return rows


def knapsack() -> list[Row]:
    families: list[tuple[str, Memory, list[str]]] = [
        (f"random, {len(KNAPSACK_SEEDS)} seeds", 0, [f"{KNAPSACK},seed={seed}" for seed in KNAPSACK_SEEDS]),
        ("random, 20 seeds", "full", [f"{KNAPSACK},seed={seed}" for seed in KNAPSACK_SEEDS[:20]]),
        ("inspection:parts=5", 0, ["inspection:parts=5"]),
        ("inspection:parts=5", "full", ["inspection:parts=5"]),
    ]
    rows: list[Row] = []
    for name, memory, sources in families:
        plans = [planner.solve(loaded(source), memory, time_limit=10) for source in sources]
        rows.append(
            {
                "model": name,
                "memory": memory,
                "proved in 10 s": f"{sum(plan.status == 'optimal' for plan in plans)}/{len(plans)}",
                "median, s": f"{statistics.median(plan.seconds for plan in plans):.3f}",
                "slowest, s": f"{max(plan.seconds for plan in plans):.2f}",
            }
        )
    return rows


def gaps() -> list[Row]:
    planner.nash_gap(instances.load("crew"), "uniform")
    rows: list[Row] = []
    for case in GAPS:
        model = loaded(case.source)
        started = time.perf_counter()
        planner.nash_gap(model, "uniform", case.memory)
        seconds = time.perf_counter() - started
        ascent = planner.best_response_ascent(model, case.memory, starts=1)
        rows.append(
            {
                "model": case.source,
                "memory": case.memory,
                "Nash gap, s": f"{seconds:.2f}",
                "one ascent, s": f"{ascent.seconds:.2f}",
            }
        )
    return rows


PARTS: dict[str, Callable[[], list[Row]]] = {part.__name__: part for part in (teams, scaling, program, knapsack, gaps)}


def main(names: list[str]) -> None:
    warm_up()
    for name in names or PARTS:
        print(tabulate(PARTS[name](), headers="keys", tablefmt="github", disable_numparse=True), end="\n\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
