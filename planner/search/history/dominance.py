"""Actions that a type need not try: another leads to the same situations and earns as much, whatever the others do."""

from typing import Any

from planner.search.calling import routine
from planner.search.history.games import UNKNOWN
from planner.search.history.store import Store

_MASK_BITS = 62


@routine
def is_skipped(skipped: int, action: int) -> bool:
    return action < _MASK_BITS and (skipped >> action) & 1 == 1


@routine
def find_skipped(store: Store, game: Any, own: int) -> None:
    kind = store.types[game.first_type + own]
    if kind.skipped != UNKNOWN:
        return
    actions, kind.skipped = min(store.tables.action_counts[kind.agent], _MASK_BITS), 0
    for action in range(actions - 1, -1, -1):
        for rival in range(actions):
            if rival != action and not is_skipped(kind.skipped, rival) and _matches(store, game, own, action, rival):
                kind.skipped |= 1 << action
                break


@routine
def _matches(store: Store, game: Any, own: int, action: int, rival: int) -> bool:
    tables, agent = store.tables, store.types[game.first_type + own].agent
    step, stride = tables.steps[game.step], tables.action_strides[agent]
    away = (rival - action) * stride
    for index in range(game.cells):
        if store.numbers[game.first_member + index * len(tables.action_counts) + agent] != own:
            continue
        belief = store.beliefs[store.cells[game.first_cell + index].target]
        for place in range(belief.first, belief.first + belief.size):
            moved, earned = (
                step.first_successor + store.entries[place].target,
                step.first_state + store.entries[place].target,
            )
            for block in range(action * stride, len(store.values), stride * tables.action_counts[agent]):
                for joint in range(block, block + stride):
                    if tables.successor[moved, joint] != tables.successor[moved, joint + away]:
                        return False
                    if tables.reward[earned, joint] > tables.reward[earned, joint + away]:
                        return False
    return True
