"""Splits a game into parts, by telling everyone the oldest observation that some agent has kept to itself.

More knowledge cannot hurt, so the parts' values add up to an upper bound. The oldest secret is the
one worth least, and the parts are split in turn, down to single beliefs.
"""

from typing import Any

from planner.search.calling import routine
from planner.search.history.games import link_games, mixed, need_draft
from planner.search.history.store import LINKS, SPARE_INTS, Store, need, put, take


@routine
def link_parts(store: Store, number: int) -> int:
    """Links to the parts of a game that has several cells; each is labelled with its types in the whole."""
    game, agents = store.games[number], len(store.tables.action_counts)
    need_draft(store, game.cells, game.types)
    need(store.pools[SPARE_INTS], 2 * game.cells)
    for own in range(game.types):
        draft, old = store.draft_types[own], store.types[game.first_type + own]
        draft.history, draft.agent = old.history, old.agent
    secrets, placed = store.spare_ints, store.spare_ints[game.cells :]
    _name_secrets(store, game)
    for index in range(game.cells):
        placed[index] = 0
    header = take(store.pools[LINKS], 1)
    for first in range(game.cells):
        if placed[first]:
            continue
        cells = 0
        for index in range(first, game.cells):
            if secrets[index] == secrets[first]:
                cell, placed[index] = store.cells[game.first_cell + index], 1
                put(store.draft_cells[cells], cell.weight, cell.target, 0)
                for agent in range(agents):
                    store.draft_members[cells * agents + agent] = store.numbers[
                        game.first_member + index * agents + agent
                    ]
                cells += 1
        link_games(store, game.step, cells, game.types, True)
    put(store.links[header], 0.0, store.pools[LINKS].used - header - 1, 0)
    return header


@routine
def _name_secrets(store: Store, game: Any) -> None:
    """Write what is revealed in each cell into `spare_ints`."""
    drafts, agents, bits = store.draft_types, len(store.tables.action_counts), store.observation_bits
    shift, teller = -1, -1
    for own in range(1, game.types):
        if drafts[own].agent == drafts[own - 1].agent:
            age, differences = 0, (drafts[own].history ^ drafts[own - 1].history) >> bits
            while differences:
                age, differences = age + bits, differences >> bits
            if drafts[own].history == drafts[own - 1].history:
                age = 63
            if age > shift or (age == shift and store.knobs[0] == 2):
                shift, teller = age, drafts[own].agent
    if store.knobs[0] == 3:
        shift = 63
    for own in range(game.types):
        drafts[own].mass = 0.0
    for index in range(game.cells):
        for agent in range(agents):
            drafts[store.numbers[game.first_member + index * agents + agent]].mass += store.cells[
                game.first_cell + index
            ].weight
    least, most = 1.0, 0.0
    for own in range(game.types):
        least = min(least, drafts[own].mass)
    cut, rare = least * store.knobs[11], 0.0
    for own in range(game.types):
        if drafts[own].mass <= cut:
            rare += drafts[own].mass
    if rare < store.knobs[10]:
        for index in range(game.cells):
            secret = 0
            for agent in range(agents):
                secret = mixed(
                    secret, 1 if drafts[store.numbers[game.first_member + index * agents + agent]].mass <= cut else 0
                )
            store.spare_ints[index] = secret
        return
    for index in range(game.cells):
        secret = 0
        for agent in range(agents):
            own = store.numbers[game.first_member + index * agents + agent]
            if agent == teller or store.knobs[0] == 0 or store.knobs[0] == 3:
                secret = mixed(secret, own if shift == 63 else drafts[own].history >> shift)
        store.spare_ints[index] = secret
