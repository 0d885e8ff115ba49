"""Whole-history planning: the reference optima, the gain over RS-MAA*, and the cases that it does not finish.

    python -m benchmarks.history [reference|hard|public|random]... [--peer COMMAND] [--only TEXT]... [--keep FILE]

`public` and `random` need `--peer`, a command that takes FILE H --heuristic NAME --cap SECONDS and
prints JSON with `value` and `cpu_s`. `--only` picks the cases whose name holds the text. `--keep`
gathers the comparisons of several runs in one file, and skips the cases that it already has.
"""

import csv
import json
import math
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

import instances
import planner
from benchmarks.memoryless import PUBLIC, Case, cases, table
from benchmarks.processes import DECPLAN, measured
from instances.files import read_json, write_text

CAP, RANDOM_CAP = 40.0, 6.0
COUNTS_FROM = 1.0
REPEATS = 3
HEURISTICS = ("recursive", "POMDP", "MDP")
HARD = cases(
    {
        "dectiger.dpomdp": (10,),
        "GridSmall.dpomdp": (6,),
        "Grid3x3corners.dpomdp.gz": (7,),
        "boxPushingUAI07.dpomdp.gz": (5,),
        "Mars.dpomdp.gz": (9,),
        "fireFighting_2_3_3.dpomdp.gz": (6,),
        "fireFighting_2_4_3.dpomdp.gz": (5,),
        "recycling.dpomdp": (100,),
        "broadcastChannel.dpomdp": (500,),
    }
)


class Shape(NamedTuple):
    """A random model. Its rows are Dirichlet, and a lower `spread` makes them more nearly certain."""

    agents: int
    states: int
    actions: int
    observations: int
    spread: float
    seed: int

    @property
    def name(self) -> str:
        return ", ".join(f"{field} {size}" for field, size in self._asdict().items())

    def model(self) -> instances.Model:
        rng, rows = np.random.default_rng(self.seed), (*[self.actions] * self.agents, self.states)
        emission = rng.dirichlet(np.full(self.observations**self.agents, self.spread), rows)
        return instances.act_first(
            actions=[self.actions] * self.agents,
            observations=[self.observations] * self.agents,
            initial=rng.dirichlet(np.ones(self.states)),
            transition=rng.dirichlet(np.full(self.states, self.spread), rows),
            emission=emission.reshape(*rows, *[self.observations] * self.agents),
            reward=rng.uniform(-1, 1, rows),
        )


RANDOM = [
    Shape(2, 3, 2, 2, 1.0, 201),
    Shape(2, 5, 3, 2, 1.0, 202),
    Shape(2, 4, 3, 2, 0.1, 203),
    Shape(2, 4, 2, 3, 0.5, 204),
    Shape(2, 6, 3, 3, 0.2, 205),
    Shape(2, 20, 4, 2, 0.1, 206),
    Shape(3, 4, 2, 2, 0.5, 207),
    Shape(3, 3, 3, 2, 1.0, 208),
]


def reference_rows() -> list[dict[str, str]]:
    with (PUBLIC.parent / "optimal.csv").open(newline="") as stream:
        return [row for row in csv.DictReader(stream) if row["memory"] == "full"]


def case_of(row: dict[str, str]) -> Case:
    return Case(Path(row["file"]).name, int(row["horizon"]))


def error(value: float, optimum: float) -> float:
    return abs(value - optimum) / max(1.0, abs(optimum))


def reference() -> str:
    errors, seconds, rows = [], 0.0, reference_rows()
    for row in rows:
        model = instances.load(PUBLIC.parent / row["file"], int(row["horizon"]), float(row["discount"]))
        plan = planner.solve(model, memory="full", time_limit=CAP)
        errors.append(error(plan.value, float(row["value"])) if plan.status == "optimal" else math.inf)
        seconds += plan.seconds
    matched = sum(each <= 1e-6 for each in errors)
    summary = {"rows": len(rows), "proved to 1e-6": matched, "largest error": f"{max(errors):.1e}"}
    return table([summary | {"all solves, s": f"{seconds:.1f}"}])


def hard_row(case: Case) -> dict[str, Any]:
    options = ("--horizon", case.horizon, "--discount", 1, "--memory", "full", "--time-limit", CAP, "--json")
    run = measured(DECPLAN, "solve", case.location, *options)
    plan = json.loads(run.output)
    found = {"case": case.name, "status": plan["status"], "value": f"{plan['value']:.6f}"}
    return found | {"solve, s": f"{plan['seconds']:.2f}", "process, s": f"{run.seconds:.1f}", "peak MB": run.megabytes}


def peer_best(peer: str, path: Path | str, horizon: int, cap: float) -> dict[str, Any]:
    """The quickest heuristic; each is capped at the best time so far. Without one, the time is the cap."""
    best = {"heuristic": None, "value": None, "peer": cap}
    for heuristic in HEURISTICS:
        options = (path, horizon, "--heuristic", heuristic, "--cap", max(best["peer"], 0.01))
        run = subprocess.run([*shlex.split(peer), *map(str, options)], capture_output=True, text=True, check=False)
        if not run.stdout:
            raise click.ClickException(f"the peer failed: {run.stderr}")
        found = json.loads(run.stdout)
        if found["value"] is not None and found["cpu_s"] <= best["peer"]:
            best = {"heuristic": heuristic, "value": found["value"], "peer": found["cpu_s"]}
    return best


def with_own_time(best: dict[str, Any], path: Path | str, horizon: int) -> dict[str, Any]:
    """CPU seconds of `planner.solve`, with the policy's evaluation, each time on a newly read model."""
    times = []
    for _ in range(REPEATS):
        model, started = instances.load(path, horizon, 1), time.process_time()
        plan = planner.solve(model, memory="full", time_limit=CAP)
        times.append(time.process_time() - started)
        if plan.status != "optimal" or (best["value"] is not None and error(plan.value, best["value"]) > 1e-6):
            raise click.ClickException(f"{path}, H={horizon}: {plan.value} ({plan.status}) against {best['value']}")
    return best | {"horizon": horizon, "value": plan.value, "own": statistics.median(times)}


def public_comparison(peer: str, row: dict[str, str]) -> dict[str, Any]:
    """The first cap follows the listed time, so that a poor heuristic does not run for long."""
    case, cap = case_of(row), 1.25 * float(row["rsmaa_seconds"]) + 0.5
    while not (best := peer_best(peer, case.location, case.horizon, min(cap, CAP)))["heuristic"] and cap < CAP:
        cap *= 2
    return with_own_time(best, case.location, case.horizon)


def random_comparison(peer: str, shape: Shape) -> dict[str, Any]:
    """At the first horizon where the peer needs a second."""
    with tempfile.TemporaryDirectory() as folder:
        path, horizon = Path(folder) / "random.dpomdp", 3
        instances.save(shape.model(), path)
        while (best := peer_best(peer, path, horizon, RANDOM_CAP))["peer"] < COUNTS_FROM:
            horizon += 1
        return with_own_time(best, path, horizon)


def gains(found: dict[str, dict[str, Any]]) -> str:
    rows, counted = [], []
    for name, times in found.items():
        if times["peer"] >= COUNTS_FROM:
            counted.append(times["peer"] / times["own"])
            more = "" if times["heuristic"] else "> "
            case = {"case": name.split(" H=")[0], "H": times["horizon"], "optimum": f"{times['value']:.6f}"}
            peer = {"best heuristic": times["heuristic"] or "none finished", "RS-MAA*, s": f"{more}{times['peer']:.2f}"}
            rows.append(case | peer | {"decplan, s": f"{times['own']:.3f}", "gain": f"{more}{counted[-1]:,.0f}x"})
    for label, summary in (("geometric mean", statistics.geometric_mean), ("least", min)) if counted else ():
        rows.append({"case": f"**{label}**", "gain": f"{summary(counted):,.0f}x"})
    return table(rows)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["reference", "hard", "public", "random"]))
@click.option("--peer")
@click.option("--only", multiple=True)
@click.option("--keep", type=click.Path(path_type=Path))
def main(parts: Sequence[str], peer: str | None, only: Sequence[str], keep: Path | None) -> None:
    def wanted(name: str) -> bool:
        return not only or any(text in name for text in only)

    def compare(subjects: dict[str, Any], comparison: Any) -> str:
        for name in filter(wanted, subjects):
            if name not in found:
                found[name] = comparison(peer, subjects[name])
                if keep:
                    write_text(keep, json.dumps(found))
        return gains({name: found[name] for name in subjects if name in found})

    parts = parts or ("reference", "hard", *(("public", "random") if peer else ()))
    if not peer and {"public", "random"} & set(parts):
        raise click.UsageError("comparisons need --peer")
    found = read_json(keep) if keep and keep.exists() else {}
    # Whole processes come first: a child's peak memory starts from that of its parent.
    if "hard" in parts:
        measured(DECPLAN, "solve", "dectiger", "--memory", "full")
        print(table([hard_row(case) for case in HARD if wanted(case.name)]), end="\n\n", flush=True)
    planner.solve(instances.load("dectiger"), memory="full")
    if "reference" in parts:
        print(reference(), end="\n\n", flush=True)
    if "public" in parts:
        slow = [row for row in reference_rows() if float(row["rsmaa_seconds"] or 0) >= COUNTS_FROM / 2]
        print(compare({case_of(row).name: row for row in slow}, public_comparison), end="\n\n", flush=True)
    if "random" in parts:
        print(compare({shape.name: shape for shape in RANDOM}, random_comparison))


if __name__ == "__main__":
    main()
