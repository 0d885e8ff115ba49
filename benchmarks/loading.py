"""Time and peak memory of reading a model, as a whole `decplan info` process and as a Python call."""

import statistics
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from benchmarks.processes import DECPLAN, measured

PUBLIC = Path(__file__).resolve().parents[2] / "shared" / "models"
FILES = ("dpomdp/dectiger.dpomdp", "pomdp/tag.POMDP", "dpomdp/fireFighting_2_4_3.dpomdp.gz", "factored/chain1000.json")
# Built-ins that are written to a file first, in pairs about ten times apart.
WRITTEN = {
    "meeting-grid-4.dpomdp": "meeting-grid:size=4",
    "meeting-grid-7.dpomdp": "meeting-grid:size=7",
    "tree-2000.json": "tree:agents=2000",
    "tree-20000.json": "tree:agents=20000",
}
RUNS = 3


def call_seconds(path: Path) -> float:
    from instances import load

    started = time.perf_counter()
    load(path)
    return time.perf_counter() - started


def process_row(path: Path) -> dict[str, object]:
    from instances.files import read_bytes

    runs = [measured(DECPLAN, "info", path) for _ in range(RUNS)]
    return {
        "file": path.name,
        "unpacked MB": len(read_bytes(path)) / 1e6,
        "process, s": statistics.median(run.seconds for run in runs),
        "peak MB": max(run.megabytes for run in runs),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, source in WRITTEN.items():
            measured(DECPLAN, "convert", source, Path(folder, name))
        paths = [PUBLIC / name for name in FILES if PUBLIC.is_dir()] + [Path(folder, name) for name in WRITTEN]
        # Processes first: a child's peak memory starts from that of its parent.
        rows = [process_row(path) for path in paths]
        for row, path in zip(rows, paths, strict=True):
            row["load(), s"] = statistics.median(call_seconds(path) for _ in range(RUNS))
    print(tabulate(rows, "keys", tablefmt="github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
