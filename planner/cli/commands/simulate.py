"""`decplan simulate`"""

import math

import click

from planner.cli import options


@click.command("simulate")
@options.model_argument
@click.argument("policy_source", metavar="POLICY")
@click.option("--episodes", "-n", type=click.IntRange(min=1), default=1000, show_default=True, help="How many to play.")
@options.output_option(help="The CSV log to write; a name ending in .gz packs it.")
@options.horizon_option
@options.discount_option
@options.seed_option
@options.json_option
def command(
    source: str,
    policy_source: str,
    episodes: int,
    output: str | None,
    horizon: int | None,
    discount: float | None,
    seed: int,
    as_json: bool,
) -> None:
    """Play a policy file, or `uniform`, and write the episodes as CSV."""
    import estimation
    import planner.core.compiling  # Announces compilation.
    from planner.cli.policies import model_and_policy

    model, policy = model_and_policy(source, policy_source, horizon, discount)
    played = planner.simulate(model, policy, episodes, seed)
    if output:
        estimation.write_log(played, output)
    returns = played.returns
    mean = float(returns.mean())
    error = float(returns.std(ddof=1)) / math.sqrt(episodes) if episodes > 1 else math.nan
    rows = int(played.lengths.sum()) * len(model.agents)
    record = {"episodes": episodes, "mean_return": mean, "standard_error": error, "rows": rows, "output": output}
    lines = [f"mean return {mean:.6g} (standard error {error:.2g}) over {episodes:,} episodes"]
    lines += [f"wrote {rows:,} rows to {output}"] if output else []
    options.emit(as_json, record, lambda: "\n".join(lines))
