"""Brings a node's upper bound down to a target, or else solves the node.

A node first asks its parts, within a budget, and then branches. A node with a whole rule asks the games
that follow. Each function takes one turn for the top frame, and returns False when the frame is done.
"""

import math
from typing import Any

from planner.search.calling import routine
from planner.search.history.branching import expand, relax
from planner.search.history.dominance import is_skipped
from planner.search.history.frames import LOWER, RELAX, ask, lapsed, margin, to_beat
from planner.search.history.last_step import solve_last_step
from planner.search.history.store import (
    BRANCHING,
    DECIDED,
    FINAL,
    FRESH,
    NODES,
    NONE,
    RELAXING,
    SUMMING,
    Store,
)
from planner.search.history.successors import link_successors

# Ticks for one round of a node's parts. Solving them outright costs far more than it prunes.
_PARTS_BUDGET, _PARTS_BUDGET_PER_CELL = 100.0, 5.0
# How far past the second best child to aim, as a share of the way to the target. Small steps keep
# to the best child, but are given up once the search spends its turns on retracing them.
_FIRST_OVERSHOOT, _TURNS_PER_NODE = 0.15, 2


@routine
def lower(store: Store, frame: Any) -> bool:
    node = store.nodes[frame.node]
    if node.upper <= to_beat(store, node, frame.target):
        return False
    if node.stage == FINAL:
        solve_last_step(store, frame)
        return False
    if node.stage == FRESH:
        relax(store, frame.node)
    if node.stage == RELAXING:
        if _lower_sum(store, frame):
            return True
        if node.upper <= to_beat(store, node, frame.target) or lapsed(store, frame):
            return False
        leave_parts(store, node)
        frame.cursor = frame.rounds = 0
        if frame.task == RELAX:
            return False
    unfold(store, frame.node)
    return _lower_sum(store, frame) if node.stage == SUMMING else _lower_children(store, frame)


@routine
def leave_parts(store: Store, node: Any) -> None:
    node.stage = DECIDED if node.depth == store.games[node.game].types else BRANCHING


@routine
def unfold(store: Store, number: int) -> None:
    """Make sure that a node that is done with its parts has its children or its successors."""
    node = store.nodes[number]
    if node.stage == DECIDED:
        node.links, node.stage = link_successors(store, number), SUMMING
    elif node.stage == BRANCHING and node.children == NONE:
        expand(store, number)


@routine
def _lower_sum(store: Store, frame: Any) -> bool:
    """Go round the unsolved links, asking each for an equal share of what the sum must lose."""
    node = store.nodes[frame.node]
    end = node.links + 1 + store.links[node.links].target
    if frame.cursor:
        link = store.links[frame.cursor - 1]
        frame.excess -= link.weight * (frame.before - store.nodes[link.target].upper)
        frame.mass -= link.weight
    while True:
        while frame.cursor and frame.cursor < end and frame.excess > 0.0 and not lapsed(store, frame):
            link = store.links[frame.cursor]
            part = store.nodes[link.target]
            frame.cursor += 1
            if part.upper > part.lower:
                share = frame.excess / max(frame.mass, link.weight) + margin(store, part.upper)
                budget = _PARTS_BUDGET + _PARTS_BUDGET_PER_CELL * store.games[node.game].cells
                budget = budget * link.weight if node.stage == RELAXING else math.inf
                frame.before = part.upper
                ask(store, LOWER, link.target, part.upper - share, budget)
                return True
        upper, frame.mass = add_up(store, node)
        goal = to_beat(store, node, frame.target)
        frame.excess, frame.cursor, frame.rounds = upper - goal, node.links + 1, frame.rounds + 1
        if (
            node.upper <= goal
            or frame.mass == 0.0
            or lapsed(store, frame)
            or (node.stage == RELAXING and frame.rounds > 1)
        ):
            return False


@routine
def add_up(store: Store, node: Any) -> tuple[float, float]:
    """Bound the node by its links; return their upper sum and the weight of those unsolved."""
    upper = least = store.links[node.links].weight
    mass = 0.0
    for place in range(node.links + 1, node.links + 1 + store.links[node.links].target):
        link = store.links[place]
        part = store.nodes[link.target]
        upper, least = upper + link.weight * part.upper, least + link.weight * part.lower
        if part.upper > part.lower:
            mass += link.weight
    node.upper = min(node.upper, upper)
    if node.stage == SUMMING:
        node.lower = least
    return upper, mass


@routine
def best_child(store: Store, node: Any) -> int:
    """Bound the node by its children, and return the one with the highest upper bound."""
    kind, best = store.types[store.games[node.game].first_type + node.depth], NONE
    for action in range(store.tables.action_counts[kind.agent]):
        child = store.nodes[node.children + action]
        node.lower = max(node.lower, child.lower)
        if not is_skipped(kind.skipped, action) and (best == NONE or child.upper > store.nodes[best].upper):
            best = node.children + action
    node.upper = min(node.upper, store.nodes[best].upper)
    return best


@routine
def _lower_children(store: Store, frame: Any) -> bool:
    """Ask the best child to fall a little below the next best, and further each time that it comes to this."""
    node = store.nodes[frame.node]
    best = best_child(store, node)
    goal = to_beat(store, node, frame.target)
    if node.upper <= goal or lapsed(store, frame):
        return False
    kind, second, relaxed = store.types[store.games[node.game].first_type + node.depth], goal, goal
    for action in range(store.tables.action_counts[kind.agent]):
        rival = store.nodes[node.children + action]
        if node.children + action != best and not is_skipped(kind.skipped, action):
            second = max(second, rival.upper)
            if rival.stage > RELAXING:
                relaxed = max(relaxed, rival.upper)
    # Before going deep, let the parts settle which child is best.
    if store.nodes[best].stage <= RELAXING and second > goal and store.nodes[best].upper > relaxed:
        ask(store, RELAX, best, relaxed, math.inf)
        return True
    overshoot = min(_FIRST_OVERSHOOT * (1 << min(frame.rounds, 30)), 1.0)
    if store.turns[0] > _TURNS_PER_NODE * store.pools[NODES].used:
        overshoot = 1.0
    frame.rounds += 1
    ask(store, LOWER, best, goal + (1.0 - overshoot) * (second - goal), math.inf)
    return True
