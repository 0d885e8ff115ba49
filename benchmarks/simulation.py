"""Speed of simulation, of fitting a million-row log, and the certified intervals' coverage and width.

Run one part with `python -m benchmarks.simulation speed|fit|intervals`, or all without a name.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tabulate import tabulate

import estimation
import instances
import planner
from benchmarks.processes import DECPLAN, measured

AGENT_STEPS = 5_000_000
LOG_ROWS = 1_000_000
SIMULATED = ("chain", "chain:agents=1000", "grid", "machines", "crew", "dectiger", "fire-fighting", "inspection")
FITTED = (
    "chain",
    "chain:agents=50",
    "chain:agents=1000",
    "chain:agents=1,states=4,observations=6,horizon=10",
    "machines",
    "inspection",
    "crew",
    "dectiger",
)
CERTIFIED = ("chain:agents=2,horizon=3", "chain", "inspection:horizon=3", "recycling:horizon=3")
COVERAGE_RUNS = 50


def agent_steps(episodes: estimation.Episodes) -> int:
    return int(episodes.lengths.sum()) * episodes.actions.shape[2]


def speed_row(source: str) -> dict[str, object]:
    """Only steps that were played count; the time includes preparing the environment."""
    model = instances.load(source)
    row: dict[str, object] = {"model": source}
    for name, policy in (("uniform", planner.Policy.uniform(model)), ("optimal", planner.solve(model).policy)):
        rates = []
        for seed in range(3):
            started = time.perf_counter()
            episodes = planner.simulate(model, policy, AGENT_STEPS // (model.horizon * len(model.agents)), seed)
            rates.append(agent_steps(episodes) / (time.perf_counter() - started) / 1e6)
        row[f"{name} policy, million agent-steps/s"] = round(float(np.median(rates)), 1)
    return row


def fit_row(source: str) -> dict[str, object]:
    model = instances.load(source)
    trial = planner.simulate(model, "uniform", 200)
    count = int(1.01 * LOG_ROWS * len(trial) / agent_steps(trial))
    with tempfile.TemporaryDirectory() as folder:
        log, fitted = Path(folder, "log.csv"), Path(folder, "fitted.json")
        written = measured(DECPLAN, "simulate", source, "uniform", "--episodes", count, "--output", log)
        whole = measured(DECPLAN, "fit", log, "--like", source, "--output", fitted)
        started = time.perf_counter()
        episodes = estimation.read_log(log, model)
        read = time.perf_counter()
        estimation.fit(episodes)
        done = time.perf_counter()
    return {
        "model": source,
        "rows": agent_steps(episodes),
        "`simulate`, s": round(written.seconds, 1),
        "`fit`, s": round(whole.seconds, 1),
        "`read_log()`, s": round(read - started, 1),
        "`fit()`, s": round(done - read, 2),
    }


def interval_row(source: str) -> dict[str, object]:
    model = instances.load(source)
    best = planner.solve(model)
    covered = 0
    for seed in range(COVERAGE_RUNS):
        episodes = planner.simulate(model, "uniform", 5000, seed)
        policy = planner.solve(estimation.fit(episodes, restarts=2).model).policy
        low, high = planner.value_interval(episodes, policy)
        covered += low <= planner.evaluate(model, policy) <= high
    row: dict[str, object] = {"model": source, "covered": f"{covered}/{COVERAGE_RUNS}", "optimum": round(best.value, 2)}
    for name, logger in (("uniform", planner.Policy.uniform(model)), ("optimal", best.policy)):
        episodes = planner.simulate(model, logger, 100_000)
        started = time.perf_counter()
        low, high = planner.value_interval(episodes, best.policy)
        row[f"{name} log"] = f"[{low:.2f}, {high:.2f}] in {time.perf_counter() - started:.1f} s"
    return row


PARTS = {"speed": (speed_row, SIMULATED), "fit": (fit_row, FITTED), "intervals": (interval_row, CERTIFIED)}


def main(names: list[str]) -> None:
    # Loads the compiled code and the libraries.
    estimation.fit(planner.simulate(instances.load("chain"), "uniform", 10))
    for name in names or PARTS:
        measure, sources = PARTS[name]
        print(tabulate(map(measure, sources), headers="keys", tablefmt="github", intfmt=","), end="\n\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
