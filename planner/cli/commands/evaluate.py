"""`decplan evaluate`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import instances
import planner
from planner.cli import options

if TYPE_CHECKING:
    from planner.core.answer import Memory

_SHARES_SHOWN = 12


@click.command("evaluate")
@options.model_argument
@click.argument("policy_source", metavar="POLICY")
@options.horizon_option
@options.discount_option
@click.option(
    "--memory",
    type=options.MemoryType(),
    help="Memory of the deviations in the Nash gap.  [default: 0 for a memoryless policy, else full]",
)
@click.option(
    "--time-limit",
    type=click.FloatRange(min=0),
    default=5.0,
    show_default=True,
    metavar="S",
    help="For the Nash gap; 0 leaves it out.",
)
@options.picture_option("--draw", help="Draw the policy as .png, .svg or .pdf.")
@options.json_option
def command(
    source: str,
    policy_source: str,
    horizon: int | None,
    discount: float | None,
    memory: Memory | None,
    time_limit: float,
    draw: str | None,
    as_json: bool,
) -> None:
    """Exact value and Nash gap of a POLICY file, or of `uniform`."""
    from planner.cli.policies import model_and_policy

    model, policy = model_and_policy(source, policy_source, horizon, discount)
    if memory is None:
        memory = 0 if policy.memoryless else "full"
    record: dict[str, Any] = {"value": planner.evaluate(model, policy), "nash_gap": None, "nash_gap_memory": memory}
    if isinstance(model, instances.FactoredModel):
        from planner.evaluation.cones import agent_values

        shares = agent_values(model, policy.graphs).tolist()
        record["agent_values"] = {agent.name: share for agent, share in zip(model.agents, shares, strict=True)}
    try:
        if time_limit:
            record["nash_gap"] = planner.nash_gap(model, policy, memory=memory, time_limit=time_limit)
    except instances.TooLargeError as error:
        record["nash_gap_missing"] = str(error)
    options.emit(as_json, record, lambda: _text(model, record))
    if draw:
        from planner.policies.drawing import draw_policy

        draw_policy(policy, draw)


def _text(model: instances.Model, record: dict[str, Any]) -> str:
    from planner.core.answer import policy_class

    lines = [options.heading(model), f"value     {record['value']:.8g}"]
    if record["nash_gap"] is not None:
        deviations = policy_class(record["nash_gap_memory"])
        lines.append(f"Nash gap  {record['nash_gap']:.8g}  (the most one agent gains alone, among {deviations})")
    elif "nash_gap_missing" in record:
        lines.append(f"Nash gap  not found: {record['nash_gap_missing']}")
    shares = list(record.get("agent_values", {}).items())
    lines += [f"  share of {name}: {share:.8g}" for name, share in shares[:_SHARES_SHOWN]]
    if len(shares) > _SHARES_SHOWN:
        lines.append(f"  and {len(shares) - _SHARES_SHOWN} more agents; --json lists all")
    return "\n".join(lines)
