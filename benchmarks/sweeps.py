"""One worker against two on the same sweep, as whole `decplan sweep` processes."""

import tempfile
from pathlib import Path
from statistics import median

from tabulate import tabulate

from benchmarks.processes import DECPLAN, measured

PAIRS = 5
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
    description, pairs = SWEEP.format(seeds=6, episodes=10_000), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        timed(folder, "compile", SWEEP.format(seeds=1, episodes=50), 1)
        # In turn, so that a slow spell of the machine falls on both.
        for turn in range(PAIRS):
            pairs.append([timed(folder, f"{turn}-{workers}", description, workers) for workers in (1, 2)])
        again, _ = timed(folder, "0-2", description, 2)
    ones, twos = ([seconds for seconds, _ in side] for side in zip(*pairs, strict=True))
    gains, tables = [one / two for one, two in zip(ones, twos, strict=True)], {t for pair in pairs for _, t in pair}
    row = {
        "one worker, s": median(ones),
        "two workers, s": median(twos),
        "gain": f"{median(gains):.2f}x",
        "range of gains": f"{min(gains):.2f} to {max(gains):.2f}",
        "same table": "yes" if len(tables) == 1 else "NO",
        "again, all finished, s": again,
    }
    print(tabulate([row], "keys", tablefmt="github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
