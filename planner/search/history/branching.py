"""A node's children: one for each action of its game's next type.

A part keeps the order of its types, so fixing an action in the whole moves each part that holds
the type to one of that part's own children. Whatever was proved about the part is used again.
"""

import math
from typing import Any

from planner.search.calling import routine
from planner.search.history.beliefs import fill_values
from planner.search.history.dominance import find_skipped
from planner.search.history.parts import link_parts
from planner.search.history.store import (
    BRANCHING,
    DECIDED,
    FRAMES,
    FRESH,
    LINKS,
    NODES,
    NONE,
    RELAXING,
    Store,
    need,
    put,
    start_node,
    take,
)


@routine
def relax(store: Store, number: int) -> None:
    """Link a fresh node to the nodes of its parts."""
    node = store.nodes[number]
    if node.parent == NONE:
        node.links, node.stage = link_parts(store, node.game), RELAXING
        return
    parent = store.nodes[node.parent]
    count = store.links[parent.links].target
    header = take(store.pools[LINKS], count + 1)
    put(store.links[header], 0.0, count, 0)
    for offset in range(1, count + 1):
        link = store.links[parent.links + offset]
        target, label = link.target, link.label
        if store.numbers[label] == parent.depth:
            target, label = store.nodes[target].children + number - parent.children, label + 1
        put(store.links[header + offset], link.weight, target, label)
    node.links, node.stage = header, RELAXING


@routine
def expand(store: Store, number: int) -> None:
    """Give a node its children, after the parts that they rest on. Spare frames hold the nodes that wait."""
    waiting, depth = store.frames[store.pools[FRAMES].used :], 0
    waiting[0].node, waiting[0].cursor = number, 0
    while depth >= 0:
        need(store.pools[FRAMES], depth + 2)
        part = _next_unexpanded(store, waiting[depth])
        if part != NONE:
            depth += 1
            waiting[depth].node, waiting[depth].cursor = part, 0
            continue
        node = store.nodes[waiting[depth].node]
        find_skipped(store, store.games[node.game], node.depth)
        if store.games[node.game].cells == 1:
            _expand_belief(store, waiting[depth].node)
        else:
            _expand_game(store, waiting[depth].node)
        depth -= 1


@routine
def _next_unexpanded(store: Store, frame: Any) -> int:
    node = store.nodes[frame.node]
    if node.stage == FRESH:
        relax(store, frame.node)
    while node.links != NONE and frame.cursor < store.links[node.links].target:
        frame.cursor += 1
        link = store.links[node.links + frame.cursor]
        if store.numbers[link.label] == node.depth and store.nodes[link.target].children == NONE:
            return link.target
    return NONE


@routine
def _expand_game(store: Store, number: int) -> None:
    node = store.nodes[number]
    game = store.games[node.game]
    first_link, end = node.links + 1, node.links + 1 + store.links[node.links].target
    actions = store.tables.action_counts[store.types[game.first_type + node.depth].agent]
    node.children = take(store.pools[NODES], actions)
    for action in range(actions):
        upper = 0.0
        for place in range(first_link, end):
            link = store.links[place]
            part = store.nodes[link.target]
            bound = part.upper
            if store.numbers[link.label] == node.depth:
                bound = min(bound, store.nodes[part.children + action].upper)
            upper += link.weight * bound
        start_node(store.nodes[node.children + action], node.game, node.depth + 1, number, FRESH, upper)


@routine
def _expand_belief(store: Store, number: int) -> None:
    """With one cell, the types are the agents, and each child covers a run of joint actions."""
    node, tables = store.nodes[number], store.tables
    first, above = 0, number
    for agent in range(node.depth - 1, -1, -1):
        parent = store.nodes[above].parent
        first, above = first + (above - store.nodes[parent].children) * tables.action_strides[agent], parent
    actions, stride = tables.action_counts[node.depth], tables.action_strides[node.depth]
    fill_values(store, store.cells[store.games[node.game].first_cell].target, first, actions * stride)
    node.children = take(store.pools[NODES], actions)
    stage = DECIDED if node.depth + 1 == len(tables.action_counts) else BRANCHING
    for action in range(actions):
        upper = -math.inf
        for joint in range(action * stride, (action + 1) * stride):
            upper = max(upper, store.values[joint])
        start_node(store.nodes[node.children + action], node.game, node.depth + 1, number, stage, upper)
