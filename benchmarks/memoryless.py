"""Memoryless planning: both engines against the textbook MIP, the large cases, and start-up.

    python -m benchmarks.memoryless [ratios|large|startup] [--only TEXT]... [--keep FILE]

`--only` picks the cases whose name holds the text. `--keep` gathers the ratios of several runs in
one file, and skips the cases that it already has.
"""

import json
import os
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import click
from tabulate import tabulate

import instances
import planner
from benchmarks.processes import DECPLAN, measured
from instances.files import read_json, write_text

PUBLIC = Path(__file__).resolve().parents[2] / "shared" / "models" / "dpomdp"
CAP = 60.0
COUNTS_FROM = 1.0
REPEATS = 5


class Case(NamedTuple):
    source: str
    horizon: int

    @property
    def name(self) -> str:
        return f"{self.source.split('.dpomdp')[0]} H={self.horizon}"

    @property
    def location(self) -> str:
        return str(PUBLIC / self.source) if ".dpomdp" in self.source else self.source

    def model(self) -> instances.Model:
        return instances.load(self.location, horizon=self.horizon, discount=1)


def cases(horizons: dict[str, tuple[int, ...]]) -> list[Case]:
    return [Case(source, horizon) for source, listed in horizons.items() for horizon in listed]


COMPARED = cases(
    {
        "dectiger.dpomdp": (5, 6, 10),
        "broadcastChannel.dpomdp": (20, 50),
        "recycling.dpomdp": (10, 20),
        "GridSmall.dpomdp": (4,),
        "fireFighting_2_3_3.dpomdp.gz": (4,),
        "boxPushingUAI07.dpomdp.gz": (4, 5),
        "Mars.dpomdp.gz": (4,),
        "Grid3x3corners.dpomdp.gz": (4,),
        "random:states=3,actions=3,observations=3,seed=101": (5,),
        "random:states=5,actions=3,order=act-first,seed=102": (5,),
        "random:agents=3,states=3,seed=103": (7,),
    }
)
LARGE = cases(
    {
        "dectiger.dpomdp": (100,),
        "recycling.dpomdp": (500,),
        "broadcastChannel.dpomdp": (500,),
        "GridSmall.dpomdp": (6,),
        "fireFighting_2_3_3.dpomdp.gz": (10,),
        "fireFighting_2_4_3.dpomdp.gz": (5,),
        "boxPushingUAI07.dpomdp.gz": (6,),
        "Mars.dpomdp.gz": (8,),
        "Grid3x3corners.dpomdp.gz": (6,),
    }
)


def textbook_seconds(case: Case, optimum: float) -> float:
    from planner.core.control import Control
    from planner.programs.highs import solve_with_highs
    from planner.programs.solution import Request

    model, control = case.model(), Control(CAP)
    program = planner.formulate(model, formulation="textbook").program
    solution = solve_with_highs(Request(program, None, control.seconds_left, {}), lambda *_: False)
    return checked_seconds(control.seconds, solution.objective, solution.finished, optimum)


def checked_seconds(seconds: float, value: float, proved: bool, optimum: float) -> float:
    if proved and abs(value - optimum) > 1e-6 * max(1.0, abs(optimum)):
        raise RuntimeError(f"one method proved {value} and another {optimum}")
    return min(seconds, CAP) if proved else CAP


def compared(case: Case) -> dict[str, float]:
    """Each solve gets a newly read model, so that none profits from another's preparation."""
    plans = [planner.solve(case.model(), time_limit=CAP) for _ in range(REPEATS)]
    optimum, mip = plans[0].value, planner.solve(case.model(), engine="mip", time_limit=CAP)
    return {
        "value": optimum,
        "default": statistics.median(plan.seconds if plan.status == "optimal" else CAP for plan in plans),
        "mip": checked_seconds(mip.seconds, mip.value, mip.status == "optimal", optimum),
        "textbook": textbook_seconds(case, optimum),
    }


def ratios(chosen: Sequence[Case], keep: Path | None) -> str:
    planner.solve(instances.load("dectiger"), engine="mip")
    found = read_json(keep) if keep and keep.exists() else {}
    for case in chosen:
        if case.name not in found:
            found[case.name] = compared(case)
            if keep:
                write_text(keep, json.dumps(found))
    counted = [times for times in found.values() if times["textbook"] >= COUNTS_FROM]
    rows = [ratio_row(case.name, found[case.name]) for case in COMPARED if case.name in found]
    for label, summary in (("geometric mean", statistics.geometric_mean), ("least", min)) if counted else ():
        mip, default = (summary([times["textbook"] / times[key] for times in counted]) for key in ("mip", "default"))
        rows.append({"case": f"**{label}**", "MIP gain": f"{mip:.1f}x", "default gain": f"{default:,.0f}x"})
    return table(rows)


def ratio_row(name: str, times: dict[str, float]) -> dict[str, Any]:
    def shown(seconds: float) -> str:
        return f"> {CAP:.0f}" if seconds >= CAP else f"{seconds:.2f}"

    counts = times["textbook"] >= COUNTS_FROM
    return {
        "case": name,
        "optimum": f"{times['value']:.6f}",
        "textbook, s": shown(times["textbook"]),
        "MIP engine, s": shown(times["mip"]),
        "default, ms": f"{1000 * times['default']:.1f}",
        "MIP gain": f"{times['textbook'] / times['mip']:.1f}x" * counts,
        "default gain": f"{times['textbook'] / times['default']:,.0f}x" * counts,
    }


def large_row(case: Case) -> dict[str, Any]:
    run = measured(DECPLAN, "solve", case.location, "-H", case.horizon, "--discount", 1, "--time-limit", CAP, "--json")
    plan = json.loads(run.output)
    return {
        "case": case.name,
        "status": plan["status"],
        "value": f"{plan['value']:.6f}",
        "solve, s": f"{plan['seconds']:.2f}",
        "process, s": f"{run.seconds:.1f}",
        "peak MB": run.megabytes,
    }


def startup() -> str:
    command = (DECPLAN, "solve", "dectiger", "--horizon", 3)
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        first = measured(*command).seconds
        later = statistics.median(measured(*command).seconds for _ in range(REPEATS))
    rows = [("first run, which compiles", first), ("later runs", later)]
    return table([{"`decplan solve dectiger --horizon 3`": name, "process, s": f"{took:.2f}"} for name, took in rows])


def table(rows: Sequence[dict[str, Any]]) -> str:
    return tabulate(rows, "keys", tablefmt="github", disable_numparse=True)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["ratios", "large", "startup"]))
@click.option("--only", multiple=True)
@click.option("--keep", type=click.Path(path_type=Path))
def main(parts: Sequence[str], only: Sequence[str], keep: Path | None) -> None:
    def chosen(listed: Sequence[Case]) -> list[Case]:
        present = [case for case in listed if PUBLIC.is_dir() or case.location == case.source]
        return [case for case in present if not only or any(text in case.name for text in only)]

    # Whole processes come first: a child's peak memory starts from that of its parent.
    if not parts or "large" in parts:
        measured(DECPLAN, "solve", "dectiger")
        print(table([large_row(case) for case in chosen(LARGE)]), end="\n\n", flush=True)
    if not parts or "startup" in parts:
        print(startup(), end="\n\n", flush=True)
    if not parts or "ratios" in parts:
        print(ratios(chosen(COMPARED), keep))


if __name__ == "__main__":
    main()
