"""Finite memory as a memoryless problem.

An agent's *view* is its last N observations and actions and its current observation. The part
of every view that the next step still needs joins the state, so the best memoryless policy of
the new process is exactly the best window policy of the old. Only views that can occur are
built; their number, exponential in N and in the team, is the bottleneck.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within
from planner.core.process import Process, Step, make_step
from planner.policies.graph import Graphs, Layer, compacted, memoryless_graph
from planner.reductions.reduction import Reduction

MAX_WINDOW_ENTRIES = MAX_TABLE_ENTRIES // 4


@dataclass(frozen=True, eq=False)
class _Window:
    """One agent at one step. A node is a row of the previous step's `kept` and the action taken."""

    view_of: Ints  # [node, o]; 0 where the pair cannot occur
    views: Ints  # [view, position]: observations and actions in turn, oldest first
    kept_of: Ints  # [view]
    kept: Ints  # [row, position]: the end of a view


@dataclass(frozen=True, eq=False)
class _Stage:
    """A windowed step. Its state x is the original `states[x]` with each agent's row `rows[x, m]` of `kept`."""

    step: Step
    windows: tuple[_Window, ...]
    states: Ints
    rows: Ints
    entries: int

    def key(self) -> tuple[bytes, ...]:
        return (self.states.tobytes(), self.rows.tobytes(), *(window.kept.tobytes() for window in self.windows))


@dataclass(frozen=True, eq=False)
class WindowReduction(Reduction):
    """`project` gives each view the action that a deterministic policy of any memory plays there most often.

    `views[m][h][number]` is what that observation of the new process holds.
    """

    project: Callable[[Graphs], Graphs]
    views: list[list[Ints]]


def windowed(process: Process, memory: int) -> Reduction:
    """The process in which each agent also observes its last `memory` observations and actions."""
    return window_reduction(process, memory) if memory else Reduction(process, lambda graphs: graphs)


def window_reduction(process: Process, memory: int) -> WindowReduction:
    stages: list[_Stage] = []
    built: dict[object, _Stage] = {}
    for h, step in enumerate(process.steps):
        length = 2 * memory - 1 if h + 1 < process.horizon else 0
        before = stages[-1] if stages else None
        key = (step, length, before and before.key())
        if key not in built:
            spent = sum(stage.entries for stage in built.values())
            built[key] = _stage(step, before, process.action_counts, length, spent)
        stages.append(built[key])

    def invert(graphs: Graphs) -> Graphs:
        last = process.horizon - 1
        return tuple(
            compacted(tuple(_layer(rule, stages[h].windows[m], h == last) for h, rule in enumerate(graph)))
            for m, graph in enumerate(graphs)
        )

    through_windows = Process(tuple(stage.step for stage in stages), process.action_counts, process.discount)
    views = [[stage.windows[m].views for stage in stages] for m in range(len(process.action_counts))]
    return WindowReduction(through_windows, invert, partial(_projected, stages, process.action_counts), views)


def _projected(stages: list[_Stage], counts: tuple[int, ...], graphs: Graphs) -> Graphs:
    rules: list[list[Ints]] = [[] for _ in graphs]
    mass, nodes = csr_array([[1.0]]), np.zeros((1, len(graphs)), dtype=np.intp)
    for h, stage in enumerate(stages):
        step, played, following = stage.step, [], []
        present = (mass @ step.transition @ step.emission).tocoo()
        for m, window in enumerate(stage.windows):
            views = step.observations[present.col, m]
            at = (nodes[present.row, m], window.views[views, -1])
            played.append(graphs[m][h].choice[at].argmax(axis=1))
            following.append(graphs[m][h].successor[*at, played[m]])
            votes = np.bincount(views * counts[m] + played[m], present.data, len(window.views) * counts[m])
            rules[m].append(votes.reshape(-1, counts[m]).argmax(axis=1))
        nodes, groups = np.unique(np.stack(following, axis=1), axis=0, return_inverse=True)
        rows = np.ravel_multi_index((step.states[present.col], *played), (len(step.reward), *counts))
        mass = csr_array((present.data, (groups, rows)), shape=(len(nodes), step.reward.size))
    return tuple(memoryless_graph(own, count) for own, count in zip(rules, counts, strict=True))


def _require_room(entries: int) -> None:
    require_within("table entries with this window", entries, MAX_WINDOW_ENTRIES, "use a smaller --memory")


def _stage(step: Step, before: _Stage | None, actions: tuple[int, ...], length: int, spent: int) -> _Stage:
    transition, situations, nodes = _arrival(step, before, actions, spent)
    entries = transition.nnz + int(np.diff(step.emission.indptr)[situations].sum())
    _require_room(spent + entries)
    emitted = step.emission[situations].tocoo()
    windows, views = [], []
    for m, count in enumerate(step.observation_counts):
        pairs = nodes[emitted.row, m] * count + step.observations[emitted.col, m]
        window = _window(pairs, before.windows[m] if before else None, actions[m], count, length)
        windows.append(window)
        views.append(window.view_of.ravel()[pairs])
    counts = tuple(len(window.kept_of) for window in windows)
    require_within("joint views", len(step.reward) * math.prod(counts), 2**62, "use a smaller --memory")
    shape = (len(step.reward), *(len(window.kept) for window in windows))
    rows = [window.kept_of[view] for window, view in zip(windows, views, strict=True)]
    distinct, new_states = np.unique(
        np.ravel_multi_index((step.states[emitted.col], *rows), shape), return_inverse=True
    )
    _require_room(spent + len(distinct) * math.prod(actions))
    states, *kept = np.unravel_index(distinct, shape)
    seen = np.ravel_multi_index(views, counts)
    new_step = make_step(transition, emitted.row, new_states, seen, emitted.data, counts, step.reward[states])
    return _Stage(new_step, tuple(windows), states, np.stack(kept, axis=1), entries)


def _arrival(step: Step, before: _Stage | None, actions: tuple[int, ...], spent: int) -> tuple[csr_array, Ints, Ints]:
    """The new transition and, for each of its columns, the original column and each agent's node."""
    width, joint = step.transition.shape[1], math.prod(actions)
    if before is None:
        return step.transition, np.arange(width), np.zeros((width, len(actions)), dtype=np.intp)
    sources = (before.states[:, None] * joint + np.arange(joint)).ravel()
    _require_room(spent + int(np.diff(step.transition.indptr)[sources].sum()))
    moves = step.transition[sources].tocoo()
    teams, team_of = np.unique(before.rows, axis=0, return_inverse=True)
    shape = (len(teams), joint, width)
    keys = np.ravel_multi_index((team_of[moves.row // joint], moves.row % joint, moves.col), shape)
    distinct, columns = np.unique(keys, return_inverse=True)
    team, played, situations = np.unravel_index(distinct, shape)
    nodes = teams[team] * np.array(actions) + np.stack(np.unravel_index(played, actions), axis=1)
    return csr_array((moves.data, (moves.row, columns)), shape=(len(sources), len(distinct))), situations, nodes


def _window(pairs: Ints, before: _Window | None, actions: int, observations: int, length: int) -> _Window:
    """From the pairs `node * observations + o` that occur; `length` symbols of each view are kept."""
    nodes = len(before.kept) * actions if before else 1
    _require_room(nodes * observations * actions)
    views = np.unique(pairs)
    node, seen = np.divmod(views, observations)
    symbols = np.column_stack([before.kept[node // actions], node % actions, seen]) if before else seen[:, None]
    kept, kept_of = np.unique(symbols[:, max(symbols.shape[1] - length, 0) :], axis=0, return_inverse=True)
    view_of = np.zeros((nodes, observations), dtype=np.intp)
    view_of[node, seen] = np.arange(len(views))
    return _Window(view_of, symbols, kept_of, kept)


def _layer(rule: Layer, window: _Window, last: bool) -> Layer:
    choice = rule.choice[0, window.view_of]
    actions = choice.shape[-1]
    successor = window.kept_of[window.view_of][..., None] * actions + np.arange(actions)
    return Layer(choice, np.zeros_like(successor) if last else successor)
