"""One worker against two on the same sweep, as whole `decplan sweep` processes."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tabulate import tabulate

from benchmarks.processes import DECPLAN, measured

SWEEP = """
models = ["chain", "ring", "trap"]
algorithms = ["factored-global", "epsilon-greedy"]
seeds = {seeds}
episodes = {episodes}
"""


def timed(folder: Path, name: str, description: str, workers: int) -> tuple[float, bytes]:
    path = folder / f"{name}.toml"
    path.write_text(description)
    seconds = measured(DECPLAN, "sweep", path, "--workers", workers).seconds
    return seconds, (folder / f"{name}.sweep" / "results.csv").read_bytes()


def main() -> None:
    description = SWEEP.format(seeds=6, episodes=10_000)
    with tempfile.TemporaryDirectory() as folder:
        timed(Path(folder), "compile", SWEEP.format(seeds=1, episodes=50), 1)
        one, first_table = timed(Path(folder), "one", description, 1)
        two, second_table = timed(Path(folder), "two", description, 2)
        again, _ = timed(Path(folder), "two", description, 2)
        # Virtual cores may share hardware, so two unrelated sweeps show what the machine itself can give.
        with ThreadPoolExecutor(2) as pool:
            side_by_side = max(pool.map(lambda name: timed(Path(folder), name, description, 1)[0], ("left", "right")))
    row = {
        "runs": first_table.count(b"\n") - 1,
        "one worker, s": one,
        "two workers, s": two,
        "gain": f"{one / two:.2f}x",
        "the machine's own gain": f"{2 * one / side_by_side:.2f}x",
        "same table": "yes" if first_table == second_table else "NO",
        "again, all finished, s": again,
    }
    print(tabulate([row], "keys", tablefmt="github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
