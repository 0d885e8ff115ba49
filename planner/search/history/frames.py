"""Requests on the search's stack, and the clock that limits them."""

import math
from typing import Any

from planner.search.calling import routine
from planner.search.history.store import CELLS, ENTRIES, FRAMES, NODES, Store

# What a frame asks for: an upper bound down to its target, or else the exact value; the same, but
# only as far as the node's parts go; ever lower targets; any policy; bounds for states known to all.
LOWER, RELAX, AIM, DIVE, SWEEP = range(5)

_RELATIVE_GAP = 1e-11


@routine
def ask(store: Store, task: int, node: int, target: float, budget: float) -> None:
    """Push a request, which lapses after `budget` ticks or together with the request that made it."""
    depth = store.pools[FRAMES].used
    frame = store.frames[depth]
    frame.task, frame.node, frame.target, frame.cursor, frame.rounds = task, node, target, 0, 0
    frame.excess = 0.0
    frame.deadline = min(clock(store) + budget, store.frames[depth - 1].deadline if depth else math.inf)
    store.pools[FRAMES].used = depth + 1


@routine
def clock(store: Store) -> float:
    """Counts mostly what is built, so that walking back down to the frontier uses little of a budget.

    It does not depend on real time, so every run takes the same path.
    """
    pools = store.pools
    return pools[NODES].used + pools[CELLS].used + 0.1 * (pools[ENTRIES].used + store.turns[0])


@routine
def lapsed(store: Store, frame: Any) -> bool:
    return clock(store) > frame.deadline


@routine
def margin(store: Store, value: float) -> float:
    """Differences up to this are rounding error."""
    return store.least_gap + _RELATIVE_GAP * abs(value)


@routine
def to_beat(store: Store, node: Any, target: float) -> float:
    """An upper bound at or below this meets the request. Closes the node if its bounds meet."""
    if node.lower == -math.inf:
        return target
    enough = node.lower + margin(store, node.lower)
    if node.upper <= enough:
        node.upper = node.lower
    return max(target, enough)
