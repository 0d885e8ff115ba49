"""Time and peak memory of a whole `decplan info` process, on public files or on the files named as arguments."""

import os
import statistics
import sys
from pathlib import Path

from tabulate import tabulate

from benchmarks.processes import DECPLAN, measured

PUBLIC = Path(__file__).resolve().parents[2] / "shared" / "models"
FILES = ("dpomdp/dectiger.dpomdp", "pomdp/tag.POMDP", "dpomdp/fireFighting_2_4_3.dpomdp.gz", "factored/chain1000.json")
RUNS = 3


def children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def row(path: Path) -> dict[str, object]:
    before = children_cpu_seconds()
    runs = [measured(DECPLAN, "info", path) for _ in range(RUNS)]
    return {
        "file": path.name,
        "CPU seconds": (children_cpu_seconds() - before) / RUNS,
        "wall seconds": statistics.median(run.seconds for run in runs),
        "peak MB": max(run.megabytes for run in runs),
    }


def main() -> None:
    paths = [Path(name) for name in sys.argv[1:]] or [PUBLIC / name for name in FILES]
    print(tabulate([row(path) for path in paths], "keys", tablefmt="github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
