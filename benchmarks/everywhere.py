"""Every command and its Python call, on a small input and on one ten times larger, with peak memory.

    python -m benchmarks.everywhere [COMMAND]...

Each figure comes from a process of its own. A Python call is timed after the same call on a tiny
input, so that imports and compiled code are loaded; it includes reading and writing the files.
"""

import contextlib
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

import estimation
import instances
import planner
from benchmarks.processes import DECPLAN, measured

SEED = 8128


class Job(NamedTuple):
    """`{n}` in `arguments` and the argument of `call` are the size."""

    name: str
    unit: str
    small: int
    arguments: str
    call: Callable[[int], object]
    prepare: Callable[[int], object] = lambda _: None


def team(agents: int) -> instances.Model:
    return instances.load(f"tree:agents={agents},horizon=3,seed={SEED}")


def general(states: int) -> instances.Model:
    return instances.load(f"random:states={states},order=act-first,seed={SEED}", horizon=4)


def save_team(agents: int) -> None:
    instances.save(team(agents), f"team{agents}.json")
    planner.save_policy(planner.solve(team(agents)).policy, f"policy{agents}.json")


def save_sparse(size: int) -> None:
    instances.save(instances.load(f"meeting-grid:size={round(size**0.25)}"), f"grid{size}.dpomdp")


def save_log(episodes: int) -> None:
    estimation.write_log(planner.simulate(team(3), "uniform", episodes), f"log{episodes}.csv")


def save_sweep(runs: int) -> None:
    seeds = list(range(SEED, SEED + runs))
    Path(f"sweep{runs}.toml").write_text(
        f'models = "random"\nalgorithms = "solve"\nparameters = {{ seed = {seeds} }}\n'
    )


def evaluate(agents: int) -> None:
    model = instances.load(f"team{agents}.json")
    policy = planner.load_policy(f"policy{agents}.json", model)
    planner.evaluate(model, policy)
    planner.nash_gap(model, policy)


def describe(agents: int) -> None:
    model = instances.load(f"team{agents}.json")
    print(model.alpha, instances.InfluenceGraph(model).degree)


TEAM = f"tree:agents=3,horizon=3,seed={SEED}"
GENERAL = f"random:states={{n}},order=act-first,seed={SEED} -H 4"
JOBS = (
    Job(
        "solve",
        "steps",
        30,
        "recycling:rescue=4.5 -H {n}",
        lambda n: planner.solve(instances.load("recycling:rescue=4.5", n)),
    ),
    Job("solve", "states", 10, f"{GENERAL} --memory full", lambda n: planner.solve(general(n), "full")),
    Job("solve", "agents", 300, "team{n}.json", lambda n: planner.solve(instances.load(f"team{n}.json")), save_team),
    Job("evaluate", "agents", 300, "team{n}.json policy{n}.json", evaluate, save_team),
    Job(
        "export",
        "steps",
        20,
        "recycling -H {n} -o out.mps",
        lambda n: planner.formulate(instances.load("recycling", n)).write("out.mps"),
    ),
    Job(
        "export",
        "agents",
        10,
        "team{n}.json -o out.lp",
        lambda n: planner.formulate(instances.load(f"team{n}.json")).write("out.lp"),
        save_team,
    ),
    Job("info", "agents", 300, "team{n}.json", describe, save_team),
    Job(
        "convert",
        "states (about)",
        250,
        "grid{n}.dpomdp out.json",
        lambda n: instances.save(instances.load(f"grid{n}.dpomdp"), "out.json"),
        save_sparse,
    ),
    Job("simulate", "episodes", 11_200, f"{TEAM} uniform -n {{n}} -o out.csv", save_log),
    Job(
        "fit",
        "episodes of 9 rows",
        11_200,
        f"log{{n}}.csv --like {TEAM} -o out.json",
        lambda n: instances.save(estimation.fit(estimation.read_log(f"log{n}.csv", team(3))).model, "out.json"),
        save_log,
    ),
    Job("learn", "episodes", 20_000, f"{TEAM} -n {{n}}", lambda n: planner.learn(team(3), episodes=n)),
    Job(
        "verify",
        "runs",
        4,
        f"{TEAM} --claim optimism --runs {{n}} --workers 1",
        lambda n: planner.verify(team(3), claims="optimism", runs=n, workers=0, folder="report"),
    ),
    Job(
        "sweep",
        "runs",
        50,
        "sweep{n}.toml --workers 1",
        lambda n: planner.sweep(f"sweep{n}.toml", workers=0),
        save_sweep,
    ),
)


def tiny(job: Job) -> int:
    return max(job.small // 10, 2)


def time_call(job: Job, size: int) -> None:
    job.call(tiny(job))
    started = time.perf_counter()
    job.call(size)
    print(time.perf_counter() - started)


def row(number: int, folder: Path) -> dict[str, object]:
    job, sizes = JOBS[number], (JOBS[number].small, 10 * JOBS[number].small)
    with contextlib.chdir(folder):
        for size in (tiny(job), *sizes):
            job.prepare(size)
    calls = [measured(sys.executable, "-m", __spec__.name, "--call", folder, number, size) for size in sizes]
    runs = [measured(DECPLAN, job.name, *job.arguments.format(n=size).split(), folder=folder) for size in sizes]
    small, large = (float(call.output.split()[-1]) for call in calls)
    return {
        "command": f"`{job.name}`",
        "input": f"{sizes[0]:,} / {sizes[1]:,} {job.unit}",
        "command, s": " / ".join(f"{run.seconds:.2f}" for run in runs),
        "peak MB": " / ".join(str(run.megabytes) for run in runs),
        "Python, s": f"{small:.3f} / {large:.3f}",
        "Python peak MB": " / ".join(str(call.megabytes) for call in calls),
        "growth": f"{large / small:.1f}x",
    }


def instant_row(name: str) -> dict[str, object]:
    run = sorted(measured(DECPLAN, name) for _ in range(5))[2]
    return {"command": f"`{name}`", "input": "", "command, s": f"{run.seconds:.2f}", "peak MB": run.megabytes}


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--call"]:
        with contextlib.chdir(arguments[1]):
            time_call(JOBS[int(arguments[2])], int(arguments[3]))
        return
    rows = [instant_row(name) for name in ("--help", "list")]
    with tempfile.TemporaryDirectory() as folder:
        rows += [row(n, Path(folder)) for n, job in enumerate(JOBS) if not arguments or job.name in arguments]
    print(tabulate(rows, "keys", tablefmt="github", disable_numparse=True))


if __name__ == "__main__":
    main(sys.argv[1:])
