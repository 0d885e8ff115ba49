"""The knapsack learners over 100,000 episodes: regret, its slope, coverage and time.

`python -m benchmarks.knapsack_learning [knapsack-mle|knapsack-l1|inspection|budgets]` runs one part, or all.
"""

import functools
import sys
from collections.abc import Iterator

import numpy as np
from tabulate import tabulate

import instances
import planner

EPISODES = 100_000
LEARNERS = ("knapsack-mle", "knapsack-l1")
Row = dict[str, object]


def runs_row(sources: list[str], algorithm: str, engine: str) -> Row:
    runs = [
        planner.learn(instances.load(source), algorithm, EPISODES, engine=engine, seed=seed)
        for seed, source in enumerate(sources)
    ]
    early, late = np.mean([run.regret_at([EPISODES // 10, EPISODES]) for run in runs], axis=0)
    rounds = [(each, run) for run in runs for each in run.rounds if each.covered]
    optimistic = np.mean([each.optimistic_value >= run.optimal_value - 1e-3 for each, run in rounds])
    error = f" ± {np.std([run.regret for run in runs], ddof=1) / np.sqrt(len(runs)):.0f}" if len(runs) > 1 else ""
    return {
        "learner": algorithm,
        "engine": engine,
        "mean regret": f"{late:.0f}{error}",
        "of random's": round(late / np.mean([run.random_regret for run in runs]), 4),
        "slope": round(np.log10(late / early), 2),
        "covered": f"{sum(run.covered for run in runs)}/{len(runs)}",
        "optimistic": f"{optimistic:.1%}",
        "slowest, s": round(max(run.seconds for run in runs), 1),
    }


def family(count: int, budgets: int = 2, capacity: int = 3, max_cost: int = 2) -> list[str]:
    sizes = f"budgets={budgets},capacity={capacity},max_cost={max_cost}"
    return [f"random-knapsack:{sizes},seed={100 + seed}" for seed in range(count)]


def forty_instances(algorithm: str) -> Iterator[Row]:
    yield runs_row(family(40), algorithm, "mip")


def inspection() -> Iterator[Row]:
    for algorithm in LEARNERS:
        yield runs_row(["inspection"], algorithm, "mip")


def budgets() -> Iterator[Row]:
    """Costs grow with the capacity, so that the budgets keep binding."""
    for count, capacity, max_cost in ((1, 3, 2), (1, 6, 4), (1, 12, 8), (3, 3, 2)):
        for algorithm in LEARNERS:
            row = runs_row(family(20, count, capacity, max_cost), algorithm, "search")
            del row["slowest, s"], row["engine"]
            yield {"budgets": count, "capacity": capacity, **row}


PARTS = {name: functools.partial(forty_instances, name) for name in LEARNERS} | {
    "inspection": inspection,
    "budgets": budgets,
}


def main(names: list[str]) -> None:
    for name in names or PARTS:
        print(tabulate(PARTS[name](), headers="keys", tablefmt="github"), end="\n\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
