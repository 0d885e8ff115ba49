"""Regret, coverage, optimism and time of `factored-global` over 100,000 episodes."""

import itertools
import json
import statistics
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from tabulate import tabulate

import instances
import planner
from benchmarks.processes import DECPLAN, measured
from instances import Model
from planner.learning.run import Run

EPISODES = 100_000
TRAPS = Path(__file__).resolve().parents[2] / "shared" / "models" / "factored" / "trap"
FRESH = ("trap:agents=2", "trap:agents=4", "chain:agents=5,horizon=3", "star:agents=4", "tree:agents=5,horizon=3")
FAMILIES = {
    "2 agents, 3 states, 4 observations, 3 actions": "chain:agents=2,states=3,observations=4,actions=3,horizon=3",
    "binary ring of 4": "ring:agents=4",
    "two parents, tables by step": "graph:edges=a-c+b-c+b-d+c-d,per_step=true",
    "noisy trap, accuracy 0.7": "trap:accuracy=0.7",
}
RIVALS: dict[str, dict[str, Any]] = {
    "--sweeps 3": {"sweeps": 3},
    "--sampling hybrid": {"sampling": "hybrid"},
    "--threshold paper": {"threshold": "paper"},
    **{name: {"algorithm": name} for name in ("greedy", "epsilon-greedy", "explore-then-commit")},
}
HEADERS = ("", "Runs", "Regret / random's", "Slope", "Covered", "Optimistic replans", "Final within 2%", "Median s")


def trap_set(count: int) -> list[Model]:
    models = [instances.load(path) for path in sorted(TRAPS.glob("*.json"))]
    if not models:
        raise click.ClickException(f"the trap set is not in {TRAPS}")
    return list(itertools.islice(itertools.cycle(models), count))


def drawn(sources: Sequence[str], count: int) -> list[Model]:
    return [instances.load(sources[seed % len(sources)], seed=seed) for seed in range(count)]


def runs_on(models: Iterable[Model], **options: Any) -> list[Run]:
    options = {"engine": "search", "episodes": EPISODES, **options}
    return [planner.learn(model, seed=seed, **options) for seed, model in enumerate(models)]


def row(name: str, runs: Sequence[Any]) -> list[object]:
    """The slope is that of the mean share, over the last decade of episodes."""
    earlier, shares = np.array([run.regret_at([EPISODES / 10, EPISODES]) / run.random_regret for run in runs]).T
    bonuses = [each.optimistic_value - run.optimal_value for run in runs for each in run.rounds if each.covered]
    close = [run.optimal_value - run.policy_value <= 0.02 * (run.optimal_value - run.random_value) for run in runs]
    return [
        name,
        len(runs),
        f"{shares.mean():.4f} ± {shares.std() / len(runs) ** 0.5:.4f}",
        f"{np.log10(shares.mean() / earlier.mean()):.2f}",
        sum(run.covered for run in runs) if bonuses else "",
        f"{sum(bonus >= -1e-3 for bonus in bonuses):,} of {len(bonuses):,}" if bonuses else "",
        sum(close),
        f"{statistics.median(run.seconds for run in runs):.2f}",
    ]


def show(rows: Iterable[Sequence[object]], headers: Sequence[str] = HEADERS) -> None:
    print(tabulate(rows, headers, "github", disable_numparse=True), end="\n\n", flush=True)


def default_engine() -> None:
    show([row("trap set, default engine", runs_on(trap_set(200), engine="mip"))])


def search_engine() -> None:
    show([row("trap set", runs_on(trap_set(200))), row("fresh sizes and graphs", runs_on(drawn(FRESH, 200)))])


def rivals() -> None:
    rows = [row(name, runs_on(trap_set(100), **options)) for name, options in RIVALS.items()]
    show([*rows, row("flat-mle", runs_on(trap_set(5), algorithm="flat-mle"))])


def families() -> None:
    show([row(name, runs_on(drawn([source], 20))) for name, source in FAMILIES.items()])


def agents() -> None:
    rows = []
    for family, (size, count) in itertools.product(("trap", "chain"), ((5, 40), (50, 4))):
        runs: list[Any] = runs_on(drawn([f"{family}:agents={size},horizon=3"], count))
        rows.append([*row(f"{family}, {size} agents", runs), f"{np.mean([run.regret for run in runs]) / size:.0f}"])
    show(rows, (*HEADERS, "Regret per agent"))


def commands() -> None:
    rows = []
    for arguments in ("trap", "trap --engine search", "trap:agents=50 --engine search"):
        with tempfile.TemporaryDirectory() as folder:
            words = ("learn", *arguments.split(), "--seed", 7, "--checkpoint", Path(folder) / "run", "--json")
            finished = measured(DECPLAN, *words)
        reported = json.loads(finished.output)["seconds"]
        rows.append([f"decplan learn {arguments}", f"{reported:.2f}", f"{finished.seconds:.2f}"])
    show(rows, ("Command", "Reported seconds", "Whole process, seconds"))


PARTS: dict[str, Callable[[], None]] = {
    part.__name__.replace("_", "-"): part
    for part in (default_engine, search_engine, rivals, families, agents, commands)
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    for part in parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    main()
