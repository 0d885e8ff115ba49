"""A policy as a picture: a table of actions if it is memoryless, and otherwise a graph for each agent."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from instances.figures import saved_figure
from instances.files import FilePath
from instances.wording import abridged, clipped
from planner.policies.graph import Layer
from planner.policies.moves import alike_observations, observation_names, rules_of
from planner.policies.policy import Policy

_MOST_AGENTS = 6
_MOST_OBSERVATIONS = 40
_MOST_LABELLED_STEPS = 12
_MOST_BOXES = 10
_NAME_WIDTH = 24

# A box is an action and the node that follows it. An arrow joins two boxes' places in their columns.
_Box: TypeAlias = tuple[int, int]
_Arrows: TypeAlias = dict[tuple[int, int], str]


def draw_policy(policy: Policy, path: FilePath) -> None:
    """Write .png, .svg or .pdf. The titles say what a large policy's picture leaves out."""
    shown = range(min(len(policy.agents), _MOST_AGENTS))
    steps = min(policy.horizon, _MOST_LABELLED_STEPS)
    if policy.memoryless:
        heights = [1.0 + 0.28 * min(len(policy.agents[m].observations), _MOST_OBSERVATIONS) for m in shown]
        width = 4 + 0.9 * steps
    else:
        graphs = [_boxes_and_arrows(policy, m, steps) for m in shown]
        heights = [1.0 + 0.75 * max(len(boxes) for boxes, _ in graph) for graph in graphs]
        width = 1.5 + 2.3 * steps
    with saved_figure(path, width, sum(heights)) as figure:
        panels = figure.subplots(len(shown), 1, squeeze=False, height_ratios=heights)[:, 0]
        for m, axes in enumerate(panels):
            note = _draw_table(axes, policy, m) if policy.memoryless else _draw_graph(axes, policy, m, graphs[m])
            axes.set_title(clipped(policy.agents[m].name, 60) + note, loc="left", fontweight="bold")
        panels[-1].set_xlabel("step")
        if len(shown) < len(policy.agents):
            figure.suptitle(f"the first {len(shown)} of {len(policy.agents):,} agents")


def _colours(actions: int) -> Any:
    palette = np.array([colormaps["Set3"](index)[:3] for index in (4, 5, 6, 3, 2, 1, 0, 7, 9, 8, 10, 11)])
    return palette[np.arange(actions) % len(palette)]


def _draw_table(axes: Axes, policy: Policy, m: int) -> str:
    """Observations down and steps across. A random choice mixes its actions' colours."""
    agent = policy.agents[m]
    rows, colours = min(len(agent.observations), _MOST_OBSERVATIONS), _colours(len(agent.actions))
    choices = np.stack([np.broadcast_to(x.choice[0, :rows], (rows, len(colours))) for x in policy.graphs[m]], axis=1)
    extent = (0.5, policy.horizon + 0.5, rows - 0.5, -0.5)
    axes.imshow((choices @ colours).clip(0, 1), aspect="auto", interpolation="nearest", extent=extent)
    axes.set_yticks(range(rows), [clipped(name, 2 * _NAME_WIDTH) for name in agent.observations[:rows]])
    axes.set_ylabel("observation")
    if policy.horizon <= _MOST_LABELLED_STEPS:
        axes.set_xticks(range(1, policy.horizon + 1))
        axes.vlines(np.arange(1, policy.horizon) + 0.5, -0.5, rows - 0.5, colors="white")
        for row, step in np.ndindex(rows, policy.horizon):
            share, name = choices[row, step].max(), clipped(agent.actions[choices[row, step].argmax()], 13)
            axes.text(step + 1, row, f"{share:.0%} " * bool(share < 1) + name, ha="center", va="center", size=8)
    else:
        played = np.flatnonzero(choices.any(axis=(0, 1)))[:12]
        patches, names = [Patch(color=colours[a]) for a in played], [agent.actions[a] for a in played]
        axes.legend(patches, [clipped(n, _NAME_WIDTH) for n in names], loc="upper left", bbox_to_anchor=(1, 1))
    return f" (the first {rows} of {len(agent.observations):,} observations)" * (rows < len(agent.observations))


def _boxes_and_arrows(policy: Policy, m: int, steps: int) -> list[tuple[list[_Box], _Arrows]]:
    """For each step, its boxes and the arrows into them. Arrows to a box that did not fit lead to -1."""
    columns, nodes = [], [0]
    for step, layer in enumerate(policy.graphs[m][:steps]):
        places: dict[_Box, int] = {}
        labels: dict[tuple[int, int], list[str]] = {}
        for source, rules in enumerate(rules_of(Layer(layer.choice[nodes], layer.successor[nodes]))):
            for rule, names in alike_observations(rules, observation_names(policy, m, step)).items():
                seen = ["any"] if len(names) == len(rules) else [clipped(name, _NAME_WIDTH) for name in names]
                for action, probability, successor in rule:
                    place = places.setdefault((action, successor), len(places))
                    texts = [name + f" {probability:.0%}" * (probability < 1) for name in seen]
                    labels.setdefault((source, place if place < _MOST_BOXES else -1), []).extend(texts)
        boxes = list(places)[:_MOST_BOXES]
        columns.append((boxes, {ends: abridged(texts, 2, "\n") for ends, texts in labels.items()}))
        nodes = [successor for _, successor in boxes]
    return columns


def _draw_graph(axes: Axes, policy: Policy, m: int, columns: Sequence[tuple[list[_Box], _Arrows]]) -> str:
    """Boxes are actions, and arrows carry the observation that leads to the next one."""
    actions, colours = policy.agents[m].actions, _colours(len(policy.agents[m].actions))
    drawn = [axes.text(0.2, 0, "start", ha="center", va="center", bbox={"color": "white"})]
    for step, (boxes, arrows) in enumerate(columns, 1):
        sources, drawn = drawn, []
        for place, (action, _) in enumerate(boxes):
            box = {"boxstyle": "round,pad=0.4", "facecolor": colours[action], "edgecolor": "0.4"}
            name = clipped(actions[action], 14)
            drawn.append(axes.text(step, (len(boxes) - 1) / 2 - place, name, ha="center", va="center", bbox=box))
        for (source, target), label in arrows.items():
            if target >= 0:
                _draw_arrow(axes, sources[source], drawn[target], label)
    reach = max(len(boxes) for boxes, _ in columns) / 2
    axes.set(xlim=(0, len(columns) + 0.4), ylim=(-reach, reach), xticks=range(1, len(columns) + 1), yticks=[])
    axes.spines[["left", "top", "right"]].set_visible(False)
    notes = [f"the first {len(columns)} of {policy.horizon:,} steps"] * (len(columns) < policy.horizon)
    if any(target < 0 for _, arrows in columns for _, target in arrows):
        notes.append(f"only {_MOST_BOXES} branches a step")
    return f" ({', '.join(notes)})" if notes else ""


def _draw_arrow(axes: Axes, source: Any, target: Any, label: str) -> None:
    start, end = np.array(source.get_position()), np.array(target.get_position())
    ends = {"patchA": source.get_bbox_patch(), "patchB": target.get_bbox_patch()}
    axes.annotate("", tuple(end), tuple(start), arrowprops={"arrowstyle": "-|>", "color": "0.45", **ends}, zorder=4)
    # Off the middle, so that the labels of crossing arrows miss each other.
    x, y = start + 0.4 * (end - start)
    axes.text(x, y, label, size=7, ha="center", va="center", bbox={"color": "white", "pad": 0.5}, zorder=5)
