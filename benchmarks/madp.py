"""Whole-history planning against MADP's GMAA*-ICE, which reads each model from a file that decplan wrote.

python -m benchmarks.madp PATH_TO_GMAA
"""

import math
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import click

import instances
import planner
from benchmarks.history import RANDOM, with_own_time
from benchmarks.memoryless import cases, table

CAP = 5.0
# MADP prints six digits.
TOLERANCE = 1e-5
HEURISTICS = ("QMDP", "QPOMDPhybrid", "QBGhybrid", "QBGTreeIncPrune")
ICE = ("--GMAA=MAAstar", "--useBGclustering", "--BGIP_Solver=BnB", "--BnB-ordering=Prob", "--sparse", "--dry-run")
PUBLIC = cases(
    {
        "dectiger.dpomdp": (4, 5),
        "broadcastChannel.dpomdp": (20, 100),
        "recycling.dpomdp": (10, 20),
        "GridSmall.dpomdp": (4, 5),
        "fireFighting_2_3_3.dpomdp.gz": (3, 4),
        "boxPushingUAI07.dpomdp.gz": (3, 4),
    }
)


def peer_run(gmaa: str, path: Path, horizon: int, heuristic: str, cap: float) -> dict[str, Any] | None:
    """Timed between two lines of its output, as its own timers are coarse and leave work out."""
    command = [gmaa, *ICE, "-Q", heuristic, "-h", str(horizon), "--discount=1", str(path)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, env={"HOME": str(path.parent)}, **streams) as process:
        timer = threading.Timer(cap, process.kill)
        try:
            for line in process.stdout:
                if line.startswith("GMAA Planner initialized"):
                    began = time.perf_counter()
                    timer.start()
                elif line.startswith("value="):
                    return {"heuristic": heuristic, "value": float(line[6:]), "peer": time.perf_counter() - began}
        finally:
            timer.cancel()
            process.kill()
    if not timer.ident:
        raise click.ClickException(f"MADP did not read {path}")
    return None


def compared(gmaa: str, name: str, model: instances.Model, horizon: int, folder: Path) -> dict[str, Any]:
    path, best = folder / "model.dpomdp", {"heuristic": None, "value": None, "peer": CAP}
    instances.save(model, path)
    for heuristic in HEURISTICS:
        if (found := peer_run(gmaa, path, horizon, heuristic, best["peer"])) and found["peer"] < best["peer"]:
            best = found
    own = with_own_time({"value": None}, path, horizon)
    if best["value"] is not None and not math.isclose(own["value"], best["value"], rel_tol=TOLERANCE):
        raise click.ClickException(f"{name}, H={horizon}: {own['value']} against {best['value']}")
    return best | own | {"name": name}


def row(times: dict[str, Any]) -> dict[str, Any]:
    more = "" if times["heuristic"] else "> "
    return {
        "case": times["name"],
        "H": times["horizon"],
        "best heuristic": times["heuristic"] or "none finished",
        "MADP, s": f"{more}{times['peer']:.4f}",
        "decplan, s": f"{times['own']:.4f}",
        "gain": f"{more}{times['peer'] / times['own']:,.1f}x",
    }


@click.command(help=__doc__)
@click.argument("gmaa")
def main(gmaa: str) -> None:
    subjects = [(case.name.split(" H=")[0], case.model(), case.horizon) for case in PUBLIC]
    subjects += [(f"random, seed {shape.seed}", shape.model(), 4) for shape in RANDOM]
    planner.solve(instances.load("dectiger"), memory="full")
    with tempfile.TemporaryDirectory() as folder:
        found = [compared(gmaa, *subject, Path(folder)) for subject in subjects]
    gains = [times["peer"] / times["own"] for times in found]
    summaries = (("geometric mean", statistics.geometric_mean), ("least", min))
    print(table([*map(row, found), *({"case": f"**{k}**", "gain": f"{f(gains):,.1f}x"} for k, f in summaries)]))


if __name__ == "__main__":
    main()
