"""Beliefs, each stored once, with their successors and their first upper bounds."""

import math

import numpy as np

from planner.core.fingerprints import with_entry
from planner.search.calling import routine
from planner.search.history.store import (
    BELIEFS,
    ENTRIES,
    MOVES,
    NONE,
    NUMBERS,
    SLOTS,
    Store,
    need,
    put,
    rounded,
    slot_for,
    take,
)
from planner.search.tables import add_situation

_NEGLIGIBLE = 1e-150


@routine
def fill_values(store: Store, number: int, first: int, count: int) -> float:
    """Bound `count` joint actions from `first` on, into `store.values`; return the largest.

    In the last step the bounds are exact.
    """
    belief, values = store.beliefs[number], store.values
    for action in range(count):
        values[action] = 0.0
    for place in range(belief.first, belief.first + belief.size):
        weight = store.entries[place].weight
        row = store.action_values[belief.step, store.entries[place].target]
        for action in range(count):
            values[action] += weight * row[np.uint64(first + action)]
    best = -math.inf
    for action in range(count):
        best = max(best, values[action])
    return best


@routine
def move_of(store: Store, number: int, action: int) -> int:
    """Where the reward and the next beliefs after a joint action are listed in `store.moves`."""
    belief, actions = store.beliefs[number], len(store.values)
    if belief.moves == NONE:
        belief.moves = take(store.pools[NUMBERS], actions)
        for place in range(belief.moves, belief.moves + actions):
            store.numbers[place] = NONE
    if store.numbers[belief.moves + action] == NONE:
        store.numbers[belief.moves + action] = _new_move(store, number, action)
    return store.numbers[belief.moves + action]


@routine
def _new_move(store: Store, number: int, action: int) -> int:
    belief, tables, pools = store.beliefs[number], store.tables, store.pools
    h = belief.step + 1
    step = tables.steps[h]
    need(pools[MOVES], step.signals + 1)
    need(pools[BELIEFS], step.signals)
    need(pools[SLOTS], step.signals)
    need(pools[ENTRIES], step.outcomes)
    reward = 0.0
    for place in range(belief.first, belief.first + belief.size):
        entry, situation = store.entries[place], 0
        if h:
            before = tables.steps[h - 1]
            situation = tables.successor[before.first_successor + entry.target, action]
            reward += store.discounts[h - 1] * entry.weight * tables.reward[before.first_state + entry.target, action]
        add_situation(tables, h, situation, entry.weight, store.outcomes)
    header = take(pools[MOVES], 1)
    for signal in range(step.first_signal, step.first_signal + step.signals):
        first, size, mass = pools[ENTRIES].used, 0, 0.0
        for outcome in range(tables.signal_starts[signal], tables.signal_starts[signal + 1]):
            weight = store.outcomes[outcome - step.first_outcome]
            if weight > 0.0:
                store.outcomes[outcome - step.first_outcome] = 0.0
                put(store.entries[first + size], weight, tables.outcome_state[outcome], 0)
                size, mass = size + 1, mass + weight
        if mass > _NEGLIGIBLE:
            put(store.moves[take(pools[MOVES], 1)], mass, intern_belief(store, h, size, mass), signal)
    put(store.moves[header], reward, pools[MOVES].used - header - 1, 0)
    return header


@routine
def intern_belief(store: Store, h: int, size: int, mass: float) -> int:
    """The belief whose unscaled entries lie just past the used ones."""
    first, key = store.pools[ENTRIES].used, with_entry((0, 0), np.int64(-2), h)
    for place in range(first, first + size):
        entry = store.entries[place]
        entry.weight /= mass
        key = with_entry(key, np.int64(entry.target), rounded(store, entry.weight))
    slot = store.slots[slot_for(store.slots, key[0], key[1])]
    if not slot.number:
        store.pools[SLOTS].used += 1
        slot.number = new_belief(store, h, size) + 1
        store.beliefs[slot.number - 1].upper = fill_values(store, slot.number - 1, 0, len(store.values))
    return slot.number - 1


@routine
def new_belief(store: Store, h: int, size: int) -> int:
    number = take(store.pools[BELIEFS], 1)
    belief = store.beliefs[number]
    belief.step, belief.first, belief.size = h, take(store.pools[ENTRIES], size), size
    belief.moves, belief.node = NONE, NONE
    return number
