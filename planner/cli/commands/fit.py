"""`decplan fit`."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import click

import estimation
import instances
import planner
from planner.cli import options

if TYPE_CHECKING:
    from planner.policies.policy import Policy

_ROWS_SHOWN = 5


@click.command("fit")
@click.argument("log", metavar="LOG.csv")
@click.option("--like", "source", metavar="MODEL", required=True, help="Gives the sizes, names, graph and rewards.")
@options.output_option(help="Write the fitted model.")
@click.option(
    "--policy", "policy_source", metavar="POLICY", help="Certify an interval for its value; a file or `uniform`."
)
@click.option(
    "--delta",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    show_default=True,
    help="The chance allowed for the interval to miss.",
)
@click.option("--alpha", type=float, help="Keep every emission at least this revealing.")
@click.option("--per-step", is_flag=True, help="Fit each step's tables apart, even where MODEL shares them.")
@click.option("--restarts", type=click.IntRange(min=1), default=8, show_default=True, help="Random starts for EM.")
@options.horizon_option
@options.discount_option
@options.seed_option
@options.json_option
def command(
    log: str,
    source: str,
    output: str | None,
    policy_source: str | None,
    delta: float,
    horizon: int | None,
    discount: float | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Fit a model to a CSV log of episodes."""
    from tqdm import tqdm

    import planner.core.compiling  # Announces compilation.
    from instances.formats.storage import name_and_suffix

    if output:
        name_and_suffix(output)
    episodes = estimation.read_log(log, instances.load(source, horizon=horizon, discount=discount))
    policy = _policy(policy_source, episodes.like) if policy_source else None
    progress = functools.partial(tqdm, desc="fitting", unit="chain", delay=1, leave=False)
    fitted = estimation.fit(episodes, progress=progress, **settings)
    if output:
        instances.save(fitted.model, output)
    record: dict[str, Any] = {
        "log_likelihood": fitted.log_likelihood,
        "exact": fitted.exact,
        "cut_short": fitted.cut_short,
        "episodes": len(episodes),
        "per_step": fitted.per_step,
        "alpha": fitted.model.alpha,  # type: ignore[attr-defined]
        "unvisited_rows": fitted.unvisited_rows,
        "unvisited": fitted.unvisited,
        "differing_rewards": episodes.differing_rewards,
        "output": output,
    }
    if policy is not None:
        record |= {"policy_value": None, "interval": None, "delta": delta}
        try:
            record["policy_value"] = planner.evaluate(fitted.model, policy)
            record["interval"] = planner.value_interval(episodes, policy, delta)
        except instances.TooLargeError as error:
            record["interval_missing"] = str(error)
    options.emit(as_json, record, lambda: _text(episodes.like, record))


def _policy(source: str, like: instances.Model) -> Policy:
    return planner.Policy.uniform(like) if source.lower() == "uniform" else planner.load_policy(source, like)


def _text(like: instances.Model, record: dict[str, Any]) -> str:
    kind = "the exact maximum" if record["exact"] else "the best local maximum found"
    kind = "EM was still gaining at its limit on work" if record["cut_short"] else kind
    sharing = "differ by step" if record["per_step"] else "shared by all steps; --per-step fits each apart"
    lines = [
        options.heading(like),
        f"episodes        {record['episodes']:,}",
        f"log-likelihood  {record['log_likelihood']:.8g}  ({kind})",
        f"tables          {sharing}",
        f"alpha           {record['alpha']:.3g}",
    ]
    if count := record["differing_rewards"]:
        lines.append(f"rewards         the model's own are kept, though {count:,} in the log differ from them")
    if count := record["unvisited_rows"]:
        lines.append(f"unvisited rows  {count:,}, left uniform: a policy that relies on them rests on no data")
        lines += [f"  {row}" for row in record["unvisited"][:_ROWS_SHOWN]] + ["  ..."] * (count > _ROWS_SHOWN)
    if record.get("policy_value") is not None:
        lines.append(f"policy value    {record['policy_value']:.6g} in the fitted model (an estimate)")
    if record.get("interval"):
        low, high = record["interval"]
        lines.append(f"certified       [{low:.6g}, {high:.6g}] with probability at least {1 - record['delta']:g}")
    elif "interval_missing" in record:
        lines.append(f"certified       no interval: {record['interval_missing']}")
    return "\n".join(lines + [f"wrote {record['output']}"] * bool(record["output"]))
