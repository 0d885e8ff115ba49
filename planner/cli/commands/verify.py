"""`decplan verify`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import click

import instances
import planner
from planner.cli import options
from planner.cli.commands.sweep import scheduler_option, workers_option


@click.command("verify")
@click.argument("source", metavar="[MODEL]", required=False)
@options.horizon_option
@options.discount_option
@click.option("--thorough", is_flag=True, help="More runs, longer ones, and larger teams.")
@click.option("--claim", "claims", multiple=True, metavar="NAME", help="Check only this claim; may be repeated.")
@click.option("--runs", type=int, metavar="N", help="Runs behind every measurement.  [default: by claim]")
@click.option("--episodes", type=int, metavar="T", help="Length of the regret runs.  [default: 100000]")
@click.option("--memory", type=options.MemoryType(), help="The learners' class.  [default: full, or 0 if too large]")
@click.option("--delta", type=float, default=0.05, show_default=True, help="Chance that a claim may fail in a run.")
@click.option("--epsilon", type=float, default=0.05, show_default=True, help="The local learners' Nash gap.")
@options.seed_option
@click.option("--folder", metavar="DIR", help="Gets the report and figures.  [default: decplan-verify-...]")
@workers_option
@scheduler_option
@options.json_option
def command(
    source: str | None,
    horizon: int | None,
    discount: float | None,
    folder: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Check the theory against exact optima, on built-ins or on MODEL.

    If it is interrupted, run it again to resume.
    """
    if source is None and (horizon, discount) != (None, None):
        raise click.UsageError("--horizon and --discount need a MODEL")
    model = None if source is None else instances.load(source, horizon=horizon, discount=discount)
    folder = folder or _usual_folder([Path(source or "").name, "thorough" * settings["thorough"], *settings["claims"]])
    result = planner.verify(model, folder=folder, progress=True, **settings)
    from planner.verification.report import REPORT_NAME

    report = str(Path(folder) / REPORT_NAME)
    options.emit(as_json, {**result.summary(), "report": report}, lambda: f"{result}\nThe report is {report}")


def _usual_folder(choices: list[str]) -> str:
    """Named for what is checked, so that a quick look does not replace a long run's report."""
    return "-".join(["decplan-verify", *re.findall(r"\w+", " ".join(choices))])[:80]
