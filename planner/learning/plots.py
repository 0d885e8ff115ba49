"""The picture of a run."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

from instances.figures import saved_figure
from instances.files import FilePath
from planner.learning.run import Run

_REFERENCE: dict[str, Any] = {"color": "0.45", "linestyle": "--", "linewidth": 1.0}


def plot_run(run: Run, path: FilePath) -> None:
    """Regret beside the values of each round, or returns where regret is not known; .png, .svg or .pdf."""
    with saved_figure(path, 10.0, 4.0) as figure:
        left, right = figure.subplots(1, 2)
        (_draw_returns if run.regret is None else _draw_regret)(left, run)
        _draw_values(right, run)
        for axes in (left, right):
            axes.set(xscale="log", xlabel="episodes", xlim=(1, max(run.episodes, 2)))
            for axis in (axes.xaxis, axes.yaxis):
                # The usual labels of a logarithmic axis are mathtext, which is off for the sake of users' names.
                axis.set(major_formatter="{x:,.10g}", minor_formatter=NullFormatter())
            axes.grid(alpha=0.25)
            if axes.get_legend_handles_labels()[0]:
                axes.legend(frameon=False)
        figure.suptitle(f"{run.settings.algorithm} on {run.name}")


def _draw_regret(axes: Axes, run: Run) -> None:
    episodes = np.geomspace(1, max(run.episodes, 1), 400)
    axes.plot(episodes, run.regret_at(episodes), label=run.settings.algorithm)
    if run.random_regret:
        axes.plot(episodes, episodes * run.random_regret / run.episodes, label="uniformly random", **_REFERENCE)
    axes.set(ylabel="regret", yscale="log" if run.regret and run.regret > 1e-6 else "linear")


def _draw_returns(axes: Axes, run: Run) -> None:
    played = [each for each in run.rounds if each.episodes]
    axes.plot([each.episodes for each in played], [each.total_return / each.episodes for each in played])
    axes.set(ylabel="mean return so far")


def _draw_values(axes: Axes, run: Run) -> None:
    edges = np.maximum([1, *(each.episodes for each in run.rounds)], 1)
    series = {
        "true value of the policy": [each.value for each in run.rounds],
        "optimistic value": [each.optimistic_value for each in run.rounds],
    }
    for label, values in series.items():
        if any(value is not None for value in values):
            axes.stairs(np.array(values, dtype=np.float64), edges, baseline=None, label=label, linewidth=1.3)
    if run.optimal_value is not None:
        axes.axhline(run.optimal_value, label="optimum", **_REFERENCE)
    axes.set(ylabel="value")
