"""The search loop. A frame asks a node to bring its upper bound down to a target, or else to solve itself.

All that is learned stays in the nodes, so the loop can be left and entered again at any time.
"""

import math
from typing import Any

from planner.core.control import STOP
from planner.core.kernels import hot
from planner.search.calling import by_reference, routine
from planner.search.history.branching import expand, relax
from planner.search.history.last_step import solve_last_step
from planner.search.history.store import (
    BRANCHING,
    DECIDED,
    FINAL,
    FRAMES,
    FRESH,
    NONE,
    RELAXING,
    SUMMING,
    Store,
    need,
)
from planner.search.history.successors import link_successors

_RELATIVE_GAP = 1e-11


@hot
def descend(whole: Store, root: int, target: float, budget: int) -> int:
    """Work on `target` for `root`, or on the open frames if there are any; return the unspent budget."""
    store = by_reference(whole)
    frames = store.pools[FRAMES]
    if not frames.used:
        _ask(store, root, target, False)
    while frames.used and budget and not store.signals[STOP]:
        need(frames, 1)
        if not _work(store, store.frames[frames.used - 1]):
            frames.used -= 1
        budget -= 1
    return budget


@routine
def _ask(store: Store, node: int, target: float, shallow: bool) -> None:
    """A `shallow` request is met as soon as the node's parts are solved."""
    frame = store.frames[store.pools[FRAMES].used]
    frame.node, frame.target, frame.shallow, frame.cursor = node, target, shallow, 0
    store.pools[FRAMES].used += 1


@routine
def _goal(store: Store, frame: Any) -> float:
    """How low the node's upper bound has to come. Closes the node if its bounds meet."""
    node = store.nodes[frame.node]
    if node.lower == -math.inf:
        return frame.target
    enough = node.lower + store.least_gap + _RELATIVE_GAP * abs(node.lower)
    if node.upper <= enough:
        node.upper = node.lower
    return max(frame.target, enough)


@routine
def _work(store: Store, frame: Any) -> bool:
    """Take one step for the frame; return False once its request is met."""
    node = store.nodes[frame.node]
    if node.upper <= _goal(store, frame):
        return False
    if node.stage == FINAL:
        solve_last_step(store, frame.node, frame.target)
        return False
    if node.stage == FRESH:
        relax(store, frame.node)
    if node.stage == RELAXING:
        if _lower_sum(store, frame):
            return True
        if node.upper <= _goal(store, frame):
            return False
        node.stage = DECIDED if node.depth == store.games[node.game].types else BRANCHING
        frame.cursor = 0
        if frame.shallow:
            return False
    if node.stage == DECIDED:
        node.links, node.stage = link_successors(store, frame.node), SUMMING
    if node.stage == SUMMING:
        return _lower_sum(store, frame)
    if node.children == NONE:
        expand(store, frame.node)
    return _lower_children(store, frame)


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
        while frame.cursor and frame.cursor < end and frame.excess > 0.0:
            link = store.links[frame.cursor]
            part = store.nodes[link.target]
            frame.cursor += 1
            if part.upper > part.lower:
                share = store.knobs[1] * frame.excess / max(frame.mass, link.weight)
                frame.before = part.upper
                _ask(store, link.target, part.upper - share - store.least_gap - _RELATIVE_GAP * abs(part.upper), False)
                return True
        if not _add_up(store, frame):
            return False


@routine
def _add_up(store: Store, frame: Any) -> bool:
    """Bound the node by its links; return whether another round of them is needed."""
    node = store.nodes[frame.node]
    upper = lower = store.links[node.links].weight
    frame.mass, frame.cursor = 0.0, node.links + 1
    for place in range(node.links + 1, node.links + 1 + store.links[node.links].target):
        link = store.links[place]
        part = store.nodes[link.target]
        upper, lower = upper + link.weight * part.upper, lower + link.weight * part.lower
        if part.upper > part.lower:
            frame.mass += link.weight
    node.upper = min(node.upper, upper)
    if node.stage == SUMMING:
        node.lower = lower
    goal = _goal(store, frame)
    frame.excess = upper - goal
    if store.knobs[5] and lower > goal and node.stage == RELAXING:
        return False
    return node.upper > goal and frame.mass > 0.0


@routine
def _lower_children(store: Store, frame: Any) -> bool:
    """Ask the child with the highest bound."""
    node = store.nodes[frame.node]
    game = store.games[node.game]
    actions = store.tables.action_counts[store.types[game.first_type + node.depth].agent]
    best, first, second, relaxed = NONE, -math.inf, -math.inf, -math.inf
    for number in range(node.children, node.children + actions):
        child = store.nodes[number]
        node.lower = max(node.lower, child.lower)
        if child.upper > first:
            best, first, second = number, child.upper, first
        else:
            second = max(second, child.upper)
        if child.stage > RELAXING:
            relaxed = max(relaxed, child.upper)
    node.upper = min(node.upper, first)
    goal = _goal(store, frame)
    if node.upper <= goal:
        return False
    if store.nodes[best].stage <= RELAXING and second > goal:
        target = max(goal, relaxed)
        if first > target:
            _ask(store, best, target, True)
            return True
    patience = min(store.knobs[2 if game.cells == 1 else 3] * 2.0**frame.cursor, 1.0)
    frame.cursor += 1
    _ask(store, best, goal + (1.0 - patience) * max(second - goal, 0.0), False)
    return True
