"""`decplan info`."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

import instances
from instances.wording import abridged
from planner.cli import options

# The lists of ancestors and descendants grow with the square of the team.
_AGENTS_IN_TEXT, _AGENTS_IN_JSON = 20, 1_000
_ORDERS = {"observe-first": "observe, earn, then act", "act-first": "act, earn, then observe"}


@click.command("info")
@options.model_argument
@options.horizon_option
@options.discount_option
@click.option("--agent", "names", metavar="NAME", multiple=True, help="Describe this agent in full; may be repeated.")
@options.picture_option("--draw", help="Draw a factored model's influence graph as .png, .svg or .pdf.")
@options.json_option
def command(
    source: str, horizon: int | None, discount: float | None, names: Sequence[str], draw: str | None, as_json: bool
) -> None:
    """Show a model's sizes, alpha and influence graph."""
    from instances.summary import agent_summaries, summary

    model = instances.load(source, horizon=horizon, discount=discount)
    first = [agent.name for agent in model.agents[: _AGENTS_IN_JSON if as_json else _AGENTS_IN_TEXT]]
    facts, team = summary(model), agent_summaries(model, names or first)
    if draw:
        if not isinstance(model, instances.FactoredModel):
            raise click.UsageError(f"only a factored model has an influence graph to draw; {model.name} is not one")
        instances.InfluenceGraph(model).draw(draw)
    team_text = _agents_in_full if names else _agent_table
    options.emit(
        as_json, {**facts, "team": team}, lambda: f"{_facts_text(facts)}\n\n{team_text(team, facts['agents'])}"
    )


def _facts_text(facts: Mapping[str, Any]) -> str:
    lines = {
        "model": f"{facts['name']} ({facts['kind']})",
        "each step": _ORDERS[facts["order"]] + "; tables differ by step" * facts["per_step"],
        "horizon": facts["horizon"] or "none stated; give one with --horizon",
        "discount": f"{facts['discount']:g}",
        **{key: _sizes(facts[key]) for key in ("agents", "states", "actions", "observations")},
        "alpha": f"{facts['alpha']:.4g}" if facts["alpha"] > 1e-12 else "0 (not revealing)",
    }
    if "budgets" in facts:
        lines["budgets"] = ", ".join(f"{name} {units}" for name, units in facts["budgets"].items()) or "none"
    if "d" in facts:
        lines["graph"] = f"{facts['edges']:,} edges, d = {facts['d']}, {'with' if facts['cycles'] else 'no'} cycles"
    return "\n".join(f"{label:<14}{text}" for label, text in lines.items())


def _sizes(sizes: int | list[int]) -> str:
    if isinstance(sizes, int):
        return f"{sizes:,}"
    if len(sizes) <= 4:
        return " x ".join(map(str, sizes))
    return f"{min(sizes)} to " * (min(sizes) < max(sizes)) + f"{max(sizes)} each"


def _cell(value: Any, most: int) -> str:
    if isinstance(value, list | tuple):
        return abridged(value, most) or "-"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _agent_table(team: Sequence[Mapping[str, Any]], agents: int) -> str:
    from tabulate import tabulate

    factored = "d_m" in team[0]
    keys = ("name", "alpha", "d_m", "parents", "ancestors", "descendants") if factored else tuple(team[0])
    rows = [[_cell(agent[key], 2 if factored else 5) for key in keys] for agent in team]
    more = f"\n... ({agents - len(team):,} more; --agent NAME shows any one)" * (agents > len(team))
    return tabulate(rows, ("agent", *keys[1:]), disable_numparse=True) + more


def _agents_in_full(team: Sequence[Mapping[str, Any]], _: int) -> str:
    return "\n\n".join("\n".join(f"{key:<14}{_cell(value, 10**9)}" for key, value in own.items()) for own in team)
