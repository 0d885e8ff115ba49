"""`decplan sweep`."""

from pathlib import Path

import click

from planner.cli import options

_ROWS_SHOWN = 40

workers_option = click.option(
    "--workers", type=click.IntRange(min=1), metavar="N", help="Local processes.  [default: one for each core]"
)
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead.")


@click.command("sweep")
@click.argument("description", metavar="FILE.toml")
@click.option("--folder", metavar="DIR", help="Keeps finished runs and results.csv.  [default: FILE.sweep]")
@options.output_option(help="Write the table here as well, as CSV.")
@workers_option
@scheduler_option
@click.option("--timings", is_flag=True, help="Add each run's seconds, which differ from one time to the next.")
@options.json_option
def command(
    description: str,
    folder: str | None,
    output: str | None,
    workers: int | None,
    scheduler: str | None,
    timings: bool,
    as_json: bool,
) -> int:
    """Run a grid of models, algorithms, settings and seeds.

    Run it again to resume. The exit code is 1 if any run failed.
    """
    from planner.sweeps.run import sweep_results

    if output and Path(output).resolve() == Path(description).resolve():
        raise click.UsageError("--output would overwrite the sweep file")
    kept = Path(folder or Path(description).parent / f"{Path(description).stem}.sweep")
    results = sweep_results(description, kept, workers, scheduler, timings, progress=True)
    table, failed = kept / "results.csv", sum(row["status"] == "failed" for row in results.rows)
    results.write(table)
    if output:
        results.write(output)
    record = {"runs": len(results.rows), "resumed": results.resumed, "failed": failed, "table": output or str(table)}
    summary = "{runs} runs ({resumed} from before, {failed} failed); the table is in {table}".format(**record)
    options.emit(as_json, {**record, "rows": results.rows}, lambda: f"{_shown(results.rows)}\n\n{summary}")
    return int(failed > 0)


def _shown(rows: list[dict[str, object]]) -> str:
    """The first rows and the first failures, without empty columns."""
    from tabulate import tabulate

    first = rows[:_ROWS_SHOWN] + [row for row in rows[_ROWS_SHOWN:] if row["error"]][:_ROWS_SHOWN]
    columns = {name: [row[name] for row in first] for name in rows[0] if any(row[name] is not None for row in first)}
    more = f"\n... and {len(rows) - len(first):,} more" * (len(rows) > len(first))
    return tabulate(columns, headers="keys", floatfmt=".6g") + more
