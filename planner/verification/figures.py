"""Draws a finding's plot."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from instances.figures import saved_figure
from instances.files import FilePath
from instances.wording import clipped
from planner.verification.findings import Plot, Style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Told apart by line as well as by colour, for print in grey.
_LOOKS: dict[Style, list[dict[str, Any]]] = {
    "measured": [{"color": "#0b5cad", "linewidth": 2}],
    "baseline": [{"color": "#e69f00", "linestyle": (0, (5, 1))}, {"color": "#009e73", "linestyle": "-."}],
    "limit": [{"color": "0.45", "linestyle": ":"}],
    "bound": [{"color": "#c0392b", "linestyle": "--"}, {"color": "#c0392b", "linewidth": 0.9}],
}


def save_plot(plot: Plot, title: str, path: FilePath) -> None:
    import matplotlib

    # Publishers refuse the Type 3 fonts that a PDF would otherwise get.
    with matplotlib.rc_context({"pdf.fonttype": 42}), saved_figure(path, 4.8, 4.0) as figure:
        draw_plot(figure.subplots(), plot, title)


def draw_plot(axes: "Axes", plot: Plot, title: str) -> None:
    from matplotlib.ticker import LogLocator, NullLocator

    looks = {style: itertools.cycle(each) for style, each in _LOOKS.items()}
    few = len(plot.series[0].x) <= 6
    heights = [y for series in plot.series for y in series.y if y > 0] or [1.0]
    lines = []
    for series in plot.series:
        look = next(looks[series.style])
        marker = "o" if few and series.low else None
        lines += axes.plot(series.x, series.y, marker=marker, markersize=4, **look)
        if series.low and series.high:
            axes.fill_between(series.x, series.low, series.high, color=look["color"], alpha=0.16, linewidth=0)
    # Limits come first, as a curve that is 0 throughout has no logarithm to scale by.
    axes.set(ylim=(min(heights) / 2.5, max(heights) * 2.5), xscale="log", yscale="log")
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label)
    axes.set_title(f"{clipped(title, 55)}\n{plot.title}", fontsize=9)
    if np.ptp(np.log10(heights)) < 2:
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    if few:
        axes.set_xticks(plot.series[0].x)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.10g}")
        axis.set_minor_locator(NullLocator())
    axes.grid(color="0.92")
    labels = [clipped(series.label, 32) for series in plot.series]
    axes.legend(lines, labels, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2, fontsize=8, frameon=False)
