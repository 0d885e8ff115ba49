"""The search loop, and the tasks that steer the lowering of bounds.

All that is learned stays in the nodes, so a task can lapse and be asked again at little cost.
Each task takes one turn for the top frame, and returns False when the frame is done.
"""

import math
from typing import Any

from planner.core.control import STOP
from planner.core.kernels import hot
from planner.search.calling import by_reference, routine
from planner.search.history.branching import relax
from planner.search.history.corners import copy_bounds, corner_node
from planner.search.history.frames import AIM, DIVE, LOWER, SWEEP, ask, clock, lapsed, margin
from planner.search.history.lowering import add_up, best_child, leave_parts, lower, unfold
from planner.search.history.policy import list_edges
from planner.search.history.store import FINAL, FRAMES, FRESH, NONE, RELAXING, ROOT, SUMMING, Store, need

LIST = -1
# A pass may take this share of the work so far, and this many ticks more.
_PASS_SHARE, _LEAST_PASS = 0.03, 10_000.0
# While a sweep solves every state, each step may take this much, however many steps there are.
_STEP_BUDGET = 5_000.0


@hot
def run_task(whole: Store, task: int, target: float, budget: float) -> float:
    """Start `task` at the root, or go on with the open frames if there are any; return the clock.

    One entry point serves all tasks, as each would compile the whole search again.
    """
    store = by_reference(whole)
    frames = store.pools[FRAMES]
    if task == LIST:
        list_edges(store)
    elif not frames.used:
        ask(store, task, ROOT, target, budget)
    while frames.used and not store.signals[STOP]:
        need(frames, 1)
        store.turns[0] += 1
        if not _take_turn(store, store.frames[frames.used - 1]):
            frames.used -= 1
    return clock(store)


@routine
def _take_turn(store: Store, frame: Any) -> bool:
    if frame.task == AIM:
        return _aim(store, frame)
    if frame.task == DIVE:
        return _dive(store, frame)
    if frame.task == SWEEP:
        return _sweep(store, frame)
    return lower(store, frame)


@routine
def _aim(store: Store, frame: Any) -> bool:
    """Lower the bound in short passes; the frame's `target` is the drop that the next pass aims for.

    Aiming far below the optimum wastes work on poor policies, and aiming close wastes it on the way down.
    """
    node = store.nodes[frame.node]
    if frame.rounds:
        frame.target = 2.0 * frame.target if node.upper <= frame.before else (node.upper - frame.before) / 2.0
    if node.upper <= node.lower or lapsed(store, frame):
        return False
    frame.target = max(frame.target, 100.0 * margin(store, node.upper), 1e-300)
    frame.before, frame.rounds = node.upper - frame.target, 1
    ask(store, LOWER, frame.node, frame.before, _PASS_SHARE * clock(store) + _LEAST_PASS)
    return True


@routine
def _dive(store: Store, frame: Any) -> bool:
    """Find a policy by following the highest bounds, after looking ahead for `target` ticks at each node."""
    node = store.nodes[frame.node]
    frame.rounds += 1
    if node.upper <= node.lower:
        return False
    if frame.rounds == 1:
        if node.stage == FINAL:
            ask(store, LOWER, frame.node, -math.inf, frame.target)
        else:
            h = max(store.games[node.game].step, 0)
            ask(store, AIM, frame.node, store.first_drop * store.discounts[h], frame.target)
        return True
    if node.stage == FINAL:
        return False
    if node.stage == FRESH:
        relax(store, frame.node)
    if node.stage == RELAXING:
        leave_parts(store, node)
    unfold(store, frame.node)
    onward = _link_to_dive(store, frame) if node.stage == SUMMING else best_child(store, node)
    if onward == NONE or lapsed(store, frame) or (frame.cursor and node.stage != SUMMING):
        return False
    frame.cursor = 1
    ask(store, DIVE, onward, frame.target, math.inf)
    return True


@routine
def _link_to_dive(store: Store, frame: Any) -> int:
    """Every link needs a policy. If all had one already, the link with the most to gain gets another."""
    node, best, most = store.nodes[frame.node], NONE, 0.0
    add_up(store, node)
    for place in range(node.links + 1, node.links + 1 + store.links[node.links].target):
        part = store.nodes[store.links[place].target]
        gain = store.links[place].weight * (part.upper - part.lower)
        if gain > most:
            best, most = store.links[place].target, gain
    return NONE if frame.cursor and most < math.inf else best


@routine
def _sweep(store: Store, frame: Any) -> bool:
    """Last step first, bound each state as if all agents knew it, spending `target` on each.

    A belief's first bound is an average of these, and so stays close however long the horizon.
    The frame's `excess` counts the states left unsolved.
    """
    states = store.action_values.shape[1]
    while True:
        h, state = len(store.discounts) - 2 - frame.cursor // states, frame.cursor % states
        if h < 1:
            return False
        if state < store.tables.steps[h].states:
            node = corner_node(store, h, state)
            if not frame.rounds:
                frame.rounds = 1
                budget = frame.target if frame.excess else max(frame.target, _STEP_BUDGET / states)
                ask(store, AIM, node, store.first_drop * store.discounts[h], budget)
                return True
            frame.excess += store.nodes[node].upper > store.nodes[node].lower
            copy_bounds(store, node, state)
        frame.cursor, frame.rounds = frame.cursor + 1, 0
