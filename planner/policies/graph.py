"""Layered policy graphs, the one form that holds every memory class."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from instances.arrays import Floats, Ints


class Layer(NamedTuple):
    """One agent's rule at one step. The first layer has a single node.

    In `node`, on seeing `o`, the agent plays `a` with probability `choice[node, o, a]` and moves
    to node `successor[node, o, a]` of the next layer (0 in the last layer).
    """

    choice: Floats
    successor: Ints


Graph: TypeAlias = tuple[Layer, ...]
Graphs: TypeAlias = tuple[Graph, ...]


def deterministic_layer(actions: Ints, action_count: int, successors: Ints | None = None) -> Layer:
    """From `actions[node, o]` and `successors[node, o]`."""
    choice = (actions[..., None] == np.arange(action_count)).astype(np.float64)
    successor = np.zeros(choice.shape, dtype=np.int32)
    if successors is not None:
        successor[...] = successors[..., None]
    return Layer(choice, successor)


def memoryless_graph(rules: Sequence[Ints] | Ints, action_count: int) -> Graph:
    """From `rules[step][o]`, the action for each observation."""
    whole = deterministic_layer(np.concatenate(list(rules))[None], action_count)
    ends = np.cumsum([len(rule) for rule in rules]).tolist()
    return tuple(
        Layer(whole.choice[:, start:end], whole.successor[:, start:end])
        for start, end in zip([0, *ends], ends, strict=False)
    )


def stochastic_graph(choices: Sequence[Floats] | Floats) -> Graph:
    """A memoryless graph from `choices[step][o, a]`, the probability of each action."""
    return tuple(Layer(choice[None], np.zeros((1, *choice.shape), dtype=np.int32)) for choice in choices)


def compacted(graph: Graph) -> Graph:
    """The same behaviour without unreachable nodes, and with nodes that act alike merged."""
    reached = [np.zeros(1, dtype=np.intp)]
    for choice, successor in graph[:-1]:
        reached.append(np.bincount(successor[reached[-1]][choice[reached[-1]] > 0]).nonzero()[0])
    layers: list[Layer] = []
    renumbered = np.zeros(int(graph[-1].successor.max()) + 1, dtype=np.int32)
    for layer, nodes in zip(graph[::-1], reached[::-1], strict=True):
        choice = layer.choice[nodes]
        successor = np.where(choice > 0, renumbered[layer.successor[nodes]], 0)
        renumbered = np.zeros(len(layer.choice), dtype=np.int32)
        if len(nodes) > 1:
            classes: dict[bytes, int] = {}
            keys = (rule.tobytes() + onward.tobytes() for rule, onward in zip(choice, successor, strict=True))
            renumbered[nodes] = [classes.setdefault(key, len(classes)) for key in keys]
            kept = np.unique(renumbered[nodes], return_index=True)[1]
            choice, successor = choice[kept], successor[kept]
        layers.append(Layer(choice, successor))
    return tuple(layers[::-1])


class PackedGraphs(NamedTuple):
    """A team's graphs for compiled code.

    The entry for (agent m, step h, node, o, a) is at
    `starts[m, h] + (node * observations[m, h] + o) * actions[m] + a`.
    """

    choice: Floats
    successor: Ints
    starts: Ints
    nodes: Ints
    observations: Ints
    actions: Ints


def packed(graphs: Graphs) -> PackedGraphs:
    layers = [layer for graph in graphs for layer in graph]
    shapes = np.array([layer.choice.shape for layer in layers], dtype=np.int64).reshape(len(graphs), -1, 3)
    sizes = shapes.prod(axis=2)
    return PackedGraphs(
        np.concatenate([layer.choice for layer in layers], axis=None, dtype=np.float64),
        np.concatenate([layer.successor for layer in layers], axis=None, dtype=np.int32),
        sizes.cumsum().reshape(sizes.shape) - sizes,
        shapes[..., 0].copy(),
        shapes[..., 1].copy(),
        shapes[:, 0, 2].copy(),
    )
