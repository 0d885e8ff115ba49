"""Reads the best policy out of the store. An agent's graph has a node for each type of each game it meets."""

from typing import Any

import numpy as np

from instances.arrays import Ints
from planner.core.process import Process
from planner.policies.graph import Graph, Graphs, Layer, compacted, deterministic_layer
from planner.search.calling import routine
from planner.search.history.games import root_of
from planner.search.history.store import EDGES, FINAL, FRAMES, NONE, ROOT, Store, take
from planner.search.history.successors import link_successors


@routine
def list_edges(store: Store) -> None:
    """Follow the best rules from the root, step by step. The frames serve as the queue of games."""
    queue = store.pools[FRAMES]
    queue.used = store.pools[EDGES].used = 0
    store.frames[take(queue, 1)].node = ROOT
    store.games[store.nodes[ROOT].game].mark += 1
    mark, done = store.games[store.nodes[ROOT].game].mark, 0
    while done < queue.used:
        number, done = store.frames[done].node, done + 1
        if store.nodes[number].stage == FINAL:
            continue
        header = link_successors(store, _best_rule(store, number))
        _add_edges(store, store.nodes[number].game)
        for place in range(header + 1, header + 1 + store.links[header].target):
            game = store.games[store.nodes[store.links[place].target].game]
            if game.mark != mark:
                store.frames[take(queue, 1)].node, game.mark = store.links[place].target, mark
    queue.used = 0


@routine
def _best_rule(store: Store, number: int) -> int:
    game = store.games[store.nodes[number].game]
    for depth in range(store.nodes[number].depth, game.types):
        first = number = store.nodes[number].children
        for child in range(first, first + store.tables.action_counts[store.types[game.first_type + depth].agent]):
            if store.nodes[child].lower > store.nodes[number].lower:
                number = child
    return number


@routine
def _add_edges(store: Store, number: int) -> None:
    """Reads the draft that `link_successors` has just left."""
    game, drafts = store.games[number], store.draft_types
    observations = store.observation_counts[game.step + 1]
    for member in range(game.types * observations):
        merged = drafts[member].merged
        if drafts[merged].number != NONE:
            following = store.games[store.nodes[drafts[root_of(store, merged)].node].game]
            edge = store.edges[take(store.pools[EDGES], 1)]
            edge.step, edge.source, edge.seen = (
                following.step,
                game.first_type + member // observations,
                member % observations,
            )
            edge.target = following.first_type + drafts[merged].number


def listed_graphs(process: Process, store: Store) -> Graphs:
    edges = store.edges[: store.pools["used"][EDGES]]
    owners = store.types["agent"][edges["source"]]
    return tuple(
        _graph(process, agent, edges[owners == agent], store.types["action"])
        for agent in range(len(process.action_counts))
    )


def _graph(process: Process, agent: int, edges: Any, actions: Ints) -> Graph:
    """All steps at once: a node is a distinct (step, source)."""
    keys = edges["step"].astype(np.int64) * len(actions) + edges["source"]
    nodes, first, rows = np.unique(keys, return_index=True, return_inverse=True)
    starts = np.searchsorted(nodes, np.arange(process.horizon + 1) * len(actions))
    # An observation that cannot occur is treated like the first that can.
    widest = max(step.observation_counts[agent] for step in process.distinct_steps)
    targets = np.repeat(edges["target"][first, None], widest, axis=1)
    targets[rows, edges["seen"]] = edges["target"]
    following = edges["step"][first, None].astype(np.int64) + 1
    successors = np.searchsorted(nodes, following * len(actions) + targets) - starts[following]
    successors[starts[following[:, 0]] == len(nodes)] = 0
    whole = deterministic_layer(actions[targets], process.action_counts[agent], successors)
    layers: list[Layer] = []
    for step, start, end in zip(process.steps, starts, starts[1:], strict=False):
        seen = step.observation_counts[agent]
        if start == end:  # a last step whose actions do not matter
            layers.append(deterministic_layer(np.zeros((1, seen), dtype=int), process.action_counts[agent]))
        else:
            layers.append(Layer(whole.choice[start:end, :seen], whole.successor[start:end, :seen]))
    return compacted(tuple(layers))
