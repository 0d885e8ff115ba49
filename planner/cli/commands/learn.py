"""`decplan learn`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import instances
import planner
from instances.errors import InputError
from planner.cli import options
from planner.learning.registry import ALGORITHMS

if TYPE_CHECKING:
    from planner.learning.protocol import Decision
    from planner.learning.run import Round, Run
    from planner.learning.settings import Settings

_ALGORITHM_LIST = "\b\nAlgorithms:\n" + "\n".join(f"  {name:<21}{each.summary}" for name, each in ALGORITHMS.items())


def _choice(name: str, choices: list[str], help: str) -> Any:
    kind = click.Choice(choices, case_sensitive=False)
    return click.option(name, type=kind, default=choices[0], show_default=True, help=help)


@click.command("learn", epilog=_ALGORITHM_LIST)
@options.model_argument
@click.option("--algorithm", "-a", metavar="NAME", default="factored-global", show_default=True, help="See below.")
@click.option("--episodes", "-n", type=int, help="How many to play.  [default: 100,000; local: up to 20,000,000]")
@options.horizon_option
@options.discount_option
@options.memory_option
@options.seed_option
@_choice("--engine", ["mip", "search"], "Cone programs and a MIP, or their dual and elimination alone.")
@click.option("--solver", metavar="NAME", help="A MIP solver that PuLP finds.  [default: embedded HiGHS]")
@click.option("--threshold", default="anytime", show_default=True, help="anytime, paper, paper:CONSTANT or a radius.")
@click.option("--delta", type=float, default=0.05, show_default=True, help="Chance allowed for losing the truth.")
@click.option("--alpha", type=float, help="Least singular value assumed of every emission.")
@click.option("--per-step", is_flag=True, help="Fit other tables for each step.  [default: as the model has them]")
@_choice("--sampling", ["shared", "hybrid"], "One episode feeds all agents, or each has its own, as in the paper.")
@click.option("--sweeps", type=int, default=1, show_default=True, help="Steps of optimistic ascent; more explore more.")
@click.option("--epsilon", type=float, default=0.05, show_default=True, help="Nash gap that local learners aim for.")
@click.option("--explore", type=int, default=1000, show_default=True, help="Random episodes of explore-then-commit.")
@options.output_option(help="Save the run as JSON: every round, the fitted model and the final policy.")
@options.output_option("--save-policy", help="Save the final policy alone.")
@options.output_option("--save-model", help="Save the fitted model alone.")
@options.picture_option("--plot", help="Draw the regret as .png, .svg or .pdf.")
@options.output_option("--export", help="Write a round's MIP as .lp or .mps.")
@click.option("--export-round", type=click.IntRange(min=1), metavar="N", help="Which round.  [default: the last]")
@options.output_option("--checkpoint", help="Where an unfinished run is kept.  [default: in the user's cache]")
@options.json_option
def command(source: str, horizon: int | None, discount: float | None, as_json: bool, **given: Any) -> None:
    """Learn by playing, without seeing the model's probabilities.

    If the run is interrupted or killed, the same command resumes it from its last replan.
    """
    from tqdm import tqdm

    from planner.learning.display import run_text
    from planner.learning.learn import settings_for

    export_round = given.pop("export_round")
    paths = {key: given.pop(key) for key in ("output", "save_policy", "save_model", "plot", "export", "checkpoint")}
    settings = settings_for(**given)
    _check_paths(source, paths, export_round)
    model = instances.load(source, horizon=horizon, discount=discount)
    checkpoint = paths["checkpoint"] or _cached_checkpoint(model, settings)
    interval = 0.1 if sys.stderr.isatty() else 5.0
    with tqdm(
        total=settings.episodes, unit=" episodes", leave=False, delay=0.5, mininterval=interval, miniters=1
    ) as bar:

        def watch(number: int, record: Round, decision: Decision) -> None:
            regret = "" if record.regret is None else f", regret {record.regret:.4g}"
            bar.set_postfix_str(f"round {number}{regret}", refresh=False)
            bar.update(record.episodes - bar.n)
            if number == export_round:
                _export(decision, paths["export"])

        try:
            run = planner.learn(model, checkpoint=checkpoint, watch=watch, **given)
        except KeyboardInterrupt:
            if checkpoint and Path(checkpoint).exists():
                click.echo("\ndecplan: interrupted; the same command resumes the run", err=True)
            raise
    record = {"model": model.name, "horizon": model.horizon, "discount": model.discount, **run.summary()}
    options.emit(as_json, record, lambda: f"{options.heading(model)}\n{run_text(run)}")
    _save(run, paths, export_round)


def _check_paths(source: str, paths: dict[str, Any], export_round: int | None) -> None:
    files = [Path(path).resolve() for path in (source, *paths.values()) if path]
    if len(set(files)) < len(files):
        raise InputError("the model and each file to write need different names")
    if export_round and not paths["export"]:
        raise InputError("--export-round needs --export FILE")
    if paths["export"]:
        from planner.programs.writers import file_format

        file_format(paths["export"])
    if paths["save_model"] and not paths["save_model"].lower().removesuffix(".gz").endswith(".json"):
        raise InputError("a fitted model is saved as .json or .json.gz; `decplan convert` gives other formats")


def _cached_checkpoint(model: instances.Model, settings: Settings) -> Path | None:
    from platformdirs import user_cache_path

    from instances.files import require_writable
    from planner.learning.checkpoint import fingerprint

    try:
        path = user_cache_path("decplan", ensure_exists=True) / f"{fingerprint(model, settings)}.checkpoint"
        require_writable(path)
    except (OSError, InputError):
        click.echo("decplan: the user's cache is not writable; give --checkpoint FILE to be able to resume", err=True)
        return None
    return path


def _save(run: Run, paths: dict[str, Any], export_round: int | None) -> None:
    if paths["output"]:
        planner.save_run(run, paths["output"])
    if paths["save_policy"]:
        planner.save_policy(run.policy, paths["save_policy"])
    if paths["plot"]:
        planner.plot_run(run, paths["plot"])
    if paths["save_model"]:
        if run.model is None:
            raise InputError(f"{run.settings.algorithm} fitted no model of the whole team, so none is saved")
        instances.save(run.model, paths["save_model"])
    if paths["export"] and not export_round:
        _export(run.last_decision, paths["export"])
    if export_round and export_round > len(run.rounds):
        raise InputError(f"the run had {len(run.rounds)} rounds, so round {export_round} is not exported")


def _export(decision: Decision | None, path: str) -> None:
    from planner.programs.writers import write_program

    if decision is None or decision.program is None:
        raise InputError("that round chose its policy without a MIP; give another --export-round")
    write_program(decision.program(), path)
