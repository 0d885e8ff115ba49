"""`decplan solve`."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import click

import instances
import planner
from planner.cli import options

if TYPE_CHECKING:
    from planner.core.answer import Memory


@click.command("solve")
@options.model_argument
@options.horizon_option
@options.discount_option
@options.memory_option
@click.option(
    "--engine",
    type=click.Choice(["auto", "search", "mip"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="Compiled search, or a mixed-integer program.",
)
@click.option("--solver", metavar="NAME", help="A MIP solver that PuLP finds.  [default: embedded HiGHS]")
@click.option("--time-limit", type=float, metavar="S", help="Then return the best policy so far and a bound.")
@click.option("--memory-limit", type=float, metavar="GB", help="Likewise.  [default: 2]")
@options.output_option(help="Save the policy as JSON.")
@options.picture_option("--draw", help="Draw the policy as .png, .svg or .pdf.")
@click.option("--bounds", "ladder", is_flag=True, help="Show the optimum of every policy class instead (in 60 s).")
@options.json_option
def command(
    source: str,
    horizon: int | None,
    discount: float | None,
    memory: Memory,
    engine: str,
    solver: str | None,
    time_limit: float | None,
    memory_limit: float | None,
    output: str | None,
    draw: str | None,
    ladder: bool,
    as_json: bool,
) -> None:
    """Find an optimal policy, and prove it."""
    from planner.cli.progress import progress_line

    model = instances.load(source, horizon=horizon, discount=discount)
    if ladder:
        if output or draw or solver or engine != "auto" or memory != 0:
            raise click.UsageError("--bounds covers every memory and picks its own engines; it returns no policy")
        _show_ladder(model, time_limit, memory_limit, as_json)
        return
    with progress_line() as progress:
        plan = planner.solve(model, memory, engine, solver, time_limit, memory_limit, progress)
    if output:
        planner.save_policy(plan.policy, output)
    fields = ("status", "value", "upper_bound", "memory", "policy_class", "engine", "seconds")
    record = {**_setting(model), **{name: getattr(plan, name) for name in fields}}
    options.emit(as_json, record, lambda: _plan_text(model, plan))
    if draw:
        from planner.policies.drawing import draw_policy

        draw_policy(plan.policy, draw)


def _setting(model: instances.Model) -> dict[str, object]:
    return {"model": model.name, "horizon": model.horizon, "discount": model.discount}


def _plan_text(model: instances.Model, plan: planner.Plan) -> str:
    from planner.policies.display import policy_text

    claim = "optimal" if plan.status == "optimal" else f"{plan.status.replace('_', ' ')}: not proved optimal"
    restricted = plan.memory != "full" and plan.memory < model.horizon - 1
    return "\n".join(
        [
            options.heading(model),
            f"status       {claim} among {plan.policy_class}" + " (--memory full lifts the restriction)" * restricted,
            f"value        {plan.value:.8g}",
            f"upper bound  {plan.upper_bound:.8g}",
            f"engine       {plan.engine}, {plan.seconds:.3f} s",
            "",
            policy_text(plan.policy),
        ]
    )


def _show_ladder(model: instances.Model, time_limit: float | None, memory_limit: float | None, as_json: bool) -> None:
    from tabulate import tabulate

    from planner.cli.progress import progress_line
    from planner.solving.ladder import DEFAULT_SECONDS

    with progress_line() as progress:
        rungs = planner.bounds(model, DEFAULT_SECONDS if time_limit is None else time_limit, memory_limit, progress)
    rows = [(rung.name, rung.value, rung.upper_bound, rung.status.replace("_", " ")) for rung in rungs]
    options.emit(
        as_json,
        {**_setting(model), "bounds": [dataclasses.asdict(rung) for rung in rungs]},
        lambda: (
            options.heading(model)
            + "\n"
            + tabulate(rows, ("policies", "at least", "at most", "status"), floatfmt=".8g")
        ),
    )
