"""Branch and bound over steps: the optimum from a distribution over outcomes, if above a floor.

The optimum is convex in the distribution, so it is at most the mean of the optima from the
single situations in it, the *corners*. Corners start from a cheap bound and are solved by this
same search once enough questions have leant on them. For the same reason, what a part of the
distribution loses against its corners the whole loses too, so a partial rule is pruned by
solving the future of the rows that it has fixed. Exact; the bottleneck is the number of rules
that come within the corners' slack of the best.
"""

import math
from typing import Any

from instances.arrays import Floats
from planner.core.control import STOP
from planner.core.fingerprints import with_entry
from planner.core.kernels import hot, inner
from planner.search.calling import by_reference
from planner.search.memo import find, remember
from planner.search.memoryless.branching import branch, record_rule
from planner.search.memoryless.games import Games, open_game
from planner.search.memoryless.state import ASK, CHOOSE, DONE, EXPAND, NO_CORNER, START, Search
from planner.search.tables import Tables, add_situation, fill_action_values

# Tighter corners are worth reopening a game for only while little has been asked in it.
_REOPEN_WITHIN = 32
_STOP_CHECK_EVERY = 4096
_ENTRIES_PER_NODE = 128


@hot
def descend(
    tables: Tables, games: Games, search: Search, memo: Any, top: int, h: int, work: int, signals: Floats
) -> int:
    """Go on from frame `h` until frame `top` is DONE or `work` is spent; return the frame reached."""
    return _descend(by_reference(tables), by_reference(games), by_reference(search), memo, top, h, work, signals)


@inner
def _descend(
    tables: Tables, games: Games, search: Search, memo: Any, top: int, h: int, work: int, signals: Floats
) -> int:
    while work > 0 and not signals[STOP]:
        frame = search.frames[h]
        work -= 1
        if frame.phase == START:
            _open(tables, games, search, h)
            work -= _opening_work(tables, search, h)
        if frame.phase == EXPAND or frame.phase == CHOOSE:
            share = min(max(work, 1), _STOP_CHECK_EVERY)
            work -= share - branch(tables, games, search, h, share)
        if frame.phase == ASK:
            if _ask(tables, games, search, memo, h):
                h += 1
        elif frame.phase == DONE:
            if h == top:
                break
            exact = frame.best > frame.floor
            value = frame.best if exact else min(frame.floor, max(frame.best, frame.ceiling))
            if h < search.last:
                remember(memo, frame.low, frame.high, value, search.last - h, exact)
            h -= 1
            _receive(tables, games, search, h, value, exact)
    return h


@inner
def _open(tables: Tables, games: Games, search: Search, h: int) -> None:
    frame, root = search.frames[h], search.nodes[h, 0]
    if frame.values_stale:
        fill_action_values(tables, h, search.bounds[h + 1], search.values[h])
        frame.values_stale = 0
    root.bound = open_game(tables, games, h, search.outcomes[h], search.values[h], h == search.last)
    root.loss, root.open_mass = 0.0, 1.0
    frame.phase, frame.depth, frame.ceiling, frame.questions = EXPAND, 0, -math.inf, 0


@inner
def _opening_work(tables: Tables, search: Search, h: int) -> int:
    """Roughly, in nodes, what it took to reach and open this game."""
    step = tables.steps[h]
    entries = tables.entry_starts[step.first_situation + step.situations] - tables.entry_starts[step.first_situation]
    pushed = entries * search.frames[max(h - 1, 0)].support // step.situations
    return 2 + (pushed + step.outcomes * tables.reward.shape[1]) // _ENTRIES_PER_NODE


@inner
def _ask(tables: Tables, games: Games, search: Search, memo: Any, h: int) -> bool:
    """Settle frame h's question, or a corner of it, from what is known; if not, start the next frame."""
    frame, following = search.frames[h], search.frames[h + 1]
    asked, masses, bounds, demand = search.asked[h], search.asked_mass[h], search.bounds[h + 1], search.demand[h + 1]
    weight, bound = tables.discount * frame.mass, 0.0
    for i in range(frame.support):
        bound += masses[asked[i]] / frame.mass * bounds[asked[i]]
    following.corner = NO_CORNER
    if frame.earned + weight * bound <= frame.needed + frame.tolerance or weight == 0.0:
        _receive(tables, games, search, h, bound, weight == 0.0)
        return False
    if frame.values_stale and frame.questions <= _REOPEN_WITHIN and frame.cursor == frame.support:
        frame.phase = START
        return False
    floor = (frame.needed - frame.earned) / weight
    while frame.cursor < frame.support and following.corner == NO_CORNER:
        situation = asked[frame.cursor]
        frame.cursor += 1
        demand[situation] += 1.0 / frame.support
        if demand[situation] >= 1.0:
            following.corner, demand[situation] = situation, 0.0
            floor = bounds[situation] - (bound - floor) * frame.mass / masses[situation]
    outcomes = search.outcomes[h + 1, : tables.steps[h + 1].outcomes]
    for outcome in range(len(outcomes)):
        outcomes[outcome] = 0.0
    if following.corner == NO_CORNER:
        for i in range(frame.support):
            add_situation(tables, h + 1, asked[i], masses[asked[i]] / frame.mass, outcomes)
    else:
        add_situation(tables, h + 1, following.corner, 1.0, outcomes)
    if h + 1 < search.last:
        following.low, following.high = _fingerprint(outcomes, following.resolution, h + 1)
        slot = find(memo, following.low, following.high)
        if slot >= 0 and (memo[slot].exact or memo[slot].value <= floor + following.tolerance):
            exact = memo[slot].exact != 0
            _receive(tables, games, search, h, memo[slot].value if exact else min(memo[slot].value, floor), exact)
            return False
    following.phase, following.floor, following.best = START, floor, -math.inf
    return True


@inner
def _fingerprint(outcomes: Floats, resolution: float, h: int) -> tuple[int, int]:
    fingerprint = with_entry((0, 0), len(outcomes), h)
    for outcome in range(len(outcomes)):
        rounded = int(outcomes[outcome] * resolution + 0.5)
        if rounded:
            fingerprint = with_entry(fingerprint, outcome, rounded)
    return fingerprint


@inner
def _receive(tables: Tables, games: Games, search: Search, h: int, value: float, exact: bool) -> None:
    """Give frame h the next step's optimum, or an upper bound on it."""
    frame, corner = search.frames[h], search.frames[h + 1].corner
    if corner != NO_CORNER:
        if value < search.bounds[h + 1, corner] - search.frames[h + 1].tolerance:
            frame.values_stale = 1
        search.bounds[h + 1, corner] = min(search.bounds[h + 1, corner], value)
        if exact:
            search.demand[h + 1, corner] = -math.inf
        return
    total, node = frame.earned + tables.discount * frame.mass * value, search.nodes[h, frame.depth]
    frame.phase = CHOOSE
    if frame.depth < games.headers[h].branching:
        node.loss = max(node.loss, frame.promised - total)
    elif exact and total > frame.best:
        record_rule(tables, games, search, h, total)
    else:
        frame.ceiling = max(frame.ceiling, total)
    if frame.values_stale and frame.questions <= _REOPEN_WITHIN:
        frame.phase = START
