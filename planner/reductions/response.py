"""One agent's problem when the others' policies are fixed: a process with a single agent. Exact.

Its state is a *setting* (a column of the step's transition and the others' nodes) with the agent's
own observation. The others' observations and actions are summed out one agent at a time, so the
state stays small in a large team. The bottleneck is the number of joint nodes that occur together.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, eye_array, kron

from instances.arrays import Floats, Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within
from planner.core.control import Control
from planner.core.process import Process, Step, make_step
from planner.core.stopping import require_running
from planner.policies.graph import Graphs, Layer


@dataclass(frozen=True, eq=False)
class _Spread:
    """`matrix[row, k]` is the probability of the combination `keys[k]`, numbered row-major over `shape`."""

    matrix: csr_array
    keys: Ints
    shape: tuple[int, ...]


def response_process(process: Process, graphs: Graphs, agent: int, control: Control | None = None) -> Process:
    """The agent keeps its observations and actions, so its policies need no mapping back."""
    if len(graphs) == 1:
        return process
    first = process.steps[0].transition
    arrival = _Spread(first, np.arange(first.shape[1]), (first.shape[1], *[1] * len(graphs)))
    steps, entries = [], 0
    for h, step in enumerate(process.steps):
        following = [1 if h + 1 == process.horizon else len(graph[h + 1].choice) for graph in graphs]
        following[agent] = 1
        spread = _observed(step, arrival)
        for m, graph in enumerate(graphs):
            require_running(control)
            if m != agent:
                spread = _acted(spread, m, graph[h], following[m])
        played = _Played.of(spread, agent, process.action_counts, following)
        states, count = np.arange(len(played.chances)), step.observation_counts[agent]
        reward = played.matrix @ step.reward.ravel()[played.rows]
        steps.append(make_step(arrival.matrix, played.settings, states, played.seen, played.chances, (count,), reward))
        entries += arrival.matrix.nnz
        _require_room(entries)
        if h + 1 < process.horizon:
            arrival = played.moved(process.steps[h + 1].transition, following)
    return Process(tuple(steps), (process.action_counts[agent],), process.discount)


def _require_room(entries: int) -> None:
    require_within("table entries for a best response", entries, MAX_TABLE_ENTRIES, "use a smaller team or policy")


def _rows_of(matrix: csr_array, rows: Ints) -> tuple[Ints, Ints, Floats]:
    """The entries of `matrix[rows]` as (place in `rows`, column, value)."""
    counts = np.diff(matrix.indptr)[rows]
    _require_room(int(counts.sum()))
    places = np.repeat(np.arange(len(rows)), counts)
    entries = np.arange(len(places)) + (matrix.indptr[rows] - counts.cumsum() + counts)[places]
    return places, matrix.indices[entries], matrix.data[entries]


def _gathered(rows: Ints, keys: Ints, data: Floats, height: int, shape: tuple[int, ...]) -> _Spread:
    distinct, columns = np.unique(keys, return_inverse=True)
    return _Spread(csr_array((data, (rows, columns)), shape=(height, len(distinct))), distinct, shape)


def _product(left: csr_array, right: _Spread) -> _Spread:
    terms = int(np.diff(right.matrix.indptr)[left.indices].sum())
    _require_room(min(terms, left.shape[0] * len(right.keys)))
    return _Spread(left @ right.matrix, right.keys, right.shape)


def _numbered(shape: tuple[int, ...]) -> tuple[int, ...]:
    require_within("combinations of the others' nodes and actions", math.prod(shape), 2**62, "use a smaller policy")
    return shape


def _observed(step: Step, arrival: _Spread) -> _Spread:
    """From each setting to (state, each agent's node and observation)."""
    situations, *nodes = np.unravel_index(arrival.keys, arrival.shape)
    settings, outcomes, chances = _rows_of(step.emission, situations)
    counts = step.observation_counts
    shape = _numbered(
        (len(step.reward), *(size * count for size, count in zip(arrival.shape[1:], counts, strict=True)))
    )
    keys = step.states[outcomes].astype(np.int64)
    for m, count in enumerate(counts):
        keys = keys * shape[m + 1] + nodes[m][settings] * count + step.observations[outcomes, m]
    return _gathered(settings, keys, chances, len(situations), shape)


def _acted(spread: _Spread, m: int, layer: Layer, following: int) -> _Spread:
    """Replace agent m's node and observation by its action and next node."""
    actions, stride = layer.choice.shape[-1], math.prod(spread.shape[m + 2 :])
    shape = _numbered((*spread.shape[: m + 1], actions * following, *spread.shape[m + 2 :]))
    before, rule = np.divmod(spread.keys // stride, spread.shape[m + 1])
    _require_room(len(rule) * actions)
    choice = layer.choice.reshape(-1, actions)[rule]
    rows, action = np.nonzero(choice)
    digit = action * following + layer.successor.reshape(-1, actions)[rule[rows], action] % following
    keys = (before[rows] * shape[m + 1] + digit) * stride + spread.keys[rows] % stride
    return _product(spread.matrix, _gathered(rows, keys, choice[rows, action], len(rule), shape))


@dataclass(frozen=True, eq=False)
class _Played:
    """New state x is `settings[x]` with the observation `seen[x]`, which has `chances[x]` there.

    `matrix[x, k]` is the chance that the others' joint next node is `nodes[k]` and that each own
    action a leads through row `rows[k, a]` of the next transition.
    """

    settings: Ints
    seen: Ints
    chances: Floats
    matrix: csr_array
    rows: Ints
    nodes: Ints

    @classmethod
    def of(cls, spread: _Spread, agent: int, actions: tuple[int, ...], following: list[int]) -> "_Played":
        rows, *digits = np.unravel_index(spread.keys, spread.shape)
        seen, count = digits[agent], spread.shape[agent + 1]
        digits[agent] = nodes = np.zeros_like(seen)
        for digit, size, width in zip(digits, actions, following, strict=True):
            rows, nodes = rows * size + digit // width, nodes * width + digit % width
        entries = spread.matrix.tocoo()
        pairs, states = np.unique(entries.row.astype(np.int64) * count + seen[entries.col], return_inverse=True)
        chances = np.bincount(states, entries.data).astype(np.float64)
        matrix = csr_array((entries.data / chances[states], (states, entries.col)), shape=(len(pairs), len(seen)))
        own = np.arange(actions[agent]) * math.prod(actions[agent + 1 :])
        return cls(pairs // count, pairs % count, chances, matrix, rows[:, None] + own, nodes)

    def moved(self, transition: csr_array, following: list[int]) -> _Spread:
        """From (state, own action) to the next settings."""
        places, situations, chances = _rows_of(transition, self.rows.ravel())
        actions, shape = self.rows.shape[1], _numbered((transition.shape[1], *following))
        keys = situations.astype(np.int64) * math.prod(following) + self.nodes[places // actions]
        each_action = kron(self.matrix, eye_array(actions), format="csr")
        return _product(each_action, _gathered(places, keys, chances, self.rows.size, shape))
