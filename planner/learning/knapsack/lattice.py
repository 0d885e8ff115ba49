"""Everything that can happen in a knapsack POMDP under one class of policies, as a layered graph.

A *cell* is a step, what the policy remembers and the budgets' levels. It has an edge for each
observation and action, along which the hidden state moves. Then come *spots*, where the budgets are
spent one after another: a spot has an edge for each level that its budget can take but 0, which
ends the episode. The last step's action changes nothing, so that step is a single cell without edges.
The number of cells, exponential in the memory and in the number of budgets, is the bottleneck.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from estimation.fitting.chains import KnapsackChains
from instances.arrays import Floats, Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within
from instances.models.base import at_step
from planner.core.answer import Memory
from planner.learning.optimism.ascent import spans_of
from planner.policies.graph import Graphs, Layer, compacted

MAX_LATTICE_ENTRIES = 10_000_000
CELL = -1
_ADVICE = "use less --memory, a shorter horizon or coarser budgets"


class Network(NamedTuple):
    """Vertices come before their targets; vertex v has the edges `starts[v]:starts[v + 1]`.

    A *point* holds the POMDP's parameters, then each budget's. A spot's row begins at `rows[v]` in
    it, and step h's tables at `moves[h]` and `emits[h]`. `rewards[step, o]` are discounted.
    """

    starts: Ints
    targets: Ints
    rows: Ints
    steps: Ints
    moves: Ints
    emits: Ints
    rewards: Floats
    states: int
    actions: int


@dataclass(frozen=True, eq=False)
class _Rules:
    """One step's edges out of cells, `[cell, o, a]`, in a policy graph's terms."""

    edges: slice
    node_count: int
    nodes: Ints
    views: Ints
    successors: Ints


class Lattice:
    """A policy is a *play*: for each edge out of a cell, the probability of its action."""

    def __init__(self, chains: KnapsackChains, memory: Memory) -> None:
        like = self.like = chains.like
        self.shapes = [chain.shape for chain in chains.chains]
        self.spans = spans_of([shape.size for shape in self.shapes])
        self.observations, self.actions = len(like.agent.observations), len(like.agent.actions)
        self._memory = like.horizon if memory == "full" else memory
        # Then a cell has one history, and so a belief that no policy changes.
        self.is_tree = self._memory >= like.horizon - 2
        self._levels = math.prod(like.view_shape[1:])
        self.rules: list[_Rules] = []
        # Runs of edges, each of which leads to the sources of the next.
        self.layers: list[slice] = []
        self._vertices: list[Ints] = []
        self._targets: list[Ints] = [np.empty(0, dtype=np.int64)]
        self._vertex_count = self._edge_count = 0
        self.network = self._built()
        del self._vertices, self._targets
        # `[rule, a]`: the edges of one cell and observation.
        edges = [np.arange(each.edges.start, each.edges.stop) for each in self.rules]
        self.rule_edges = np.concatenate([np.empty(0, dtype=np.int64), *edges]).reshape(-1, self.actions)
        self.sources = np.repeat(np.arange(len(self.network.rows)), np.diff(self.network.starts))

    def graphs(self, play: Floats) -> Graphs:
        layers, views = [], self.like.observation_counts[0]
        for rules in [*self.rules, None]:
            choice = np.zeros((rules.node_count if rules else 1, views, self.actions))
            choice[..., 0], successor = 1.0, np.zeros(choice.shape, dtype=np.int32)
            if rules:
                choice[rules.nodes, rules.views] = play[rules.edges].reshape(rules.successors.shape)
                successor[rules.nodes, rules.views] = rules.successors
            layers.append(Layer(choice, successor))
        return (compacted(tuple(layers)) if self._memory else tuple(layers),)

    def play(self, graphs: Graphs) -> Floats:
        """For a policy of this class."""
        play = np.zeros(len(self.sources))
        own, reached = np.zeros(1, dtype=np.int32), np.ones(1, dtype=np.bool_)
        for rules, (choice, successor) in zip(self.rules, graphs[0], strict=False):
            chances = choice[own[rules.nodes], rules.views]
            play[rules.edges] = chances.ravel()
            if self._memory:
                taken = (chances > 0) & reached[rules.nodes, None]
                onward, count = successor[own[rules.nodes], rules.views][taken], rules.successors.max() + 1
                own, reached = np.zeros(count, dtype=np.int32), np.zeros(count, dtype=np.bool_)
                own[rules.successors[taken]], reached[rules.successors[taken]] = onward, True
        return play

    def rule_keys(self, edges: Ints) -> dict[str, Ints]:
        """For the names in a program: the step, memory and view of the rules with these `edges`."""
        keys = np.zeros((3, len(self.sources)), dtype=np.int64)
        for step, rules in enumerate(self.rules):
            by_rule = np.broadcast_arrays(step, rules.nodes, rules.views)
            keys[:, rules.edges] = np.reshape(by_rule, (3, -1)).repeat(self.actions, axis=1)
        return dict(zip(("step", "node", "observation0"), keys[:, edges], strict=True))

    def _built(self) -> Network:
        like, choices = self.like, self.observations * self.actions
        # `windows[node]` lists the remembered steps, each as (levels, o, a).
        windows: Ints = np.empty((1, 0), dtype=np.int64)
        cells = np.array([self._levels - 1])
        for step in range(like.horizon - 1):
            last = step + 2 == like.horizon
            nodes, levels = np.divmod(cells, self._levels)
            edges = self._add(step, np.full(len(cells), CELL), np.full(len(cells), choices))
            entries = len(windows) * self._levels * choices
            require_within("entries of a policy's layer", entries, MAX_TABLE_ENTRIES, _ADVICE)
            symbols = (levels[:, None] * choices + np.arange(choices)).ravel()
            count, (windows, successors) = len(windows), self._remembered(windows[nodes.repeat(choices)], symbols, last)
            views = np.arange(self.observations) * self._levels + levels[:, None]
            self.rules.append(_Rules(edges, count, nodes[:, None], views, successors.reshape(*views.shape, -1)))
            # Each edge arrives with (next node, levels, observation and action), as one number.
            arrivals = successors * self._levels * choices + symbols
            for budget in range(len(like.budgets)):
                arrivals = self._spend(step, budget, self._arrive(arrivals), last)
            cells = self._arrive(np.zeros_like(arrivals) if last else arrivals // choices)
        self._add(like.horizon - 1, np.array([CELL]), np.zeros(1, dtype=np.int64))
        return self._network()

    def _remembered(self, windows: Ints, symbols: Ints, last: bool) -> tuple[Ints, Ints]:
        if last or not self._memory:
            return np.empty((1, 0), dtype=np.int64), np.zeros(len(symbols), dtype=np.int64)
        return np.unique(np.column_stack([windows, symbols])[:, -self._memory :], axis=0, return_inverse=True)

    def _spend(self, step: int, budget: int, spots: Ints, last: bool) -> Ints:
        shape, choices = self.shapes[1 + budget], self.observations * self.actions
        stride = choices * math.prod(self.like.view_shape[2 + budget :])
        levels = spots // stride % shape.states
        rows = at_step(shape.positions.transition, step).reshape(choices, shape.states, -1)[spots % choices, levels, 0]
        widths = shape.split(shape.allowed).transition[0, 0, 0].sum(axis=1)[levels] - 1
        self._add(step, self.spans[1 + budget].start + rows, widths)
        following = 1 + np.arange(widths.sum()) - (widths.cumsum() - widths).repeat(widths)
        return (spots - levels * stride).repeat(widths) + (0 if last else following * stride)

    def _arrive(self, arrivals: Ints) -> Ints:
        """Point the newest edges at the vertices that are added next, and return those."""
        distinct, numbers = np.unique(arrivals, return_inverse=True)
        self._targets.append(self._vertex_count + numbers)
        return distinct

    def _add(self, step: int, rows: Ints, widths: Ints) -> slice:
        first = self._edge_count
        self._vertex_count, self._edge_count = self._vertex_count + len(rows), first + int(widths.sum())
        entries = self._edge_count * len(self.like.states)
        require_within("moves over budgets, memory and states", entries, MAX_LATTICE_ENTRIES, _ADVICE)
        self._vertices.append(np.stack([widths, rows, np.full(len(rows), step)]))
        self.layers += [slice(first, self._edge_count)] * (self._edge_count > first)
        return slice(first, self._edge_count)

    def _network(self) -> Network:
        like, steps, (_, transition, emission) = self.like, range(self.like.horizon), self.shapes[0].positions
        widths, rows, own_steps = np.concatenate(self._vertices, axis=1, dtype=np.int64)
        return Network(
            np.append(0, widths.cumsum()),
            np.concatenate(self._targets, dtype=np.int64),
            rows,
            own_steps,
            np.array([transition[step % len(transition)].flat[0] for step in steps], dtype=np.int64),
            np.array([at_step(emission, step).flat[0] for step in steps], dtype=np.int64),
            np.array([like.discount**step * at_step(like.tables.reward, step) for step in steps]),
            len(like.states),
            self.actions,
        )
