"""Times `decplan verify`, prints its verdicts as a table, and draws the regret curves in one picture."""

import json
import tempfile

import click
from tabulate import tabulate

from benchmarks.processes import DECPLAN, measured
from instances.figures import saved_figure
from planner.verification.figures import draw_plot
from planner.verification.findings import Plot, Series

DRAWN = ("factored-regret", "factored-regret-growth")


@click.command()
@click.option("--thorough", is_flag=True)
@click.option("--workers", default=2, show_default=True)
@click.option("--folder", help="Keep the report here.")
@click.option("--picture", help="Draw the factored learner's regret, in T and in n, to this file.")
def main(thorough: bool, workers: int, folder: str | None, picture: str | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--workers", workers, "--folder", folder or scratch, *["--thorough"] * thorough]
        finished = measured(DECPLAN, "verify", "--json", *options)
    result = json.loads(finished.output)
    rows = [(f"`{claim['name']}`", claim["verdict"], claim["evidence"]) for claim in result["claims"]]
    print(tabulate(rows, ("Claim", "Verdict", "Evidence"), tablefmt="github", disable_numparse=True), end="\n\n")
    curves = [
        (f"`{claim['name']}`", *(finding["numbers"][name] for name in ("regret", "least_constant", "silent_until")))
        for claim in result["claims"]
        for finding in claim["findings"]
        if "silent_until" in finding["numbers"]
    ]
    headers = ("Bound", "Mean regret", "Smallest constant", "Says nothing below T, at constant 1")
    print(tabulate(curves, headers, tablefmt="github", floatfmt=("", ",.0f", ".2g", ",.0f")), end="\n\n")
    cost = [(f"{result['runs']:,}", result["failed"], finished.seconds, result["cpu_seconds"])]
    print(tabulate(cost, ("Runs", "Failed", "Wall s", "CPU s in runs"), tablefmt="github", floatfmt=".0f"))
    if picture:
        draw(result, picture)


def draw(result: dict, path: str) -> None:
    plots = {claim["name"]: claim["findings"][0]["plot"] for claim in result["claims"]}
    with saved_figure(path, 8.4, 3.9) as figure:
        for axes, name in zip(figure.subplots(1, len(DRAWN)), DRAWN, strict=True):
            series = tuple(Series(**each) for each in plots[name]["series"])
            draw_plot(axes, Plot(**{**plots[name], "series": series}), name)


if __name__ == "__main__":
    main()
