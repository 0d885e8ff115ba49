"""Splits a game into parts, by letting every agent say a little about its type.

More knowledge cannot hurt, so the parts' values add up to an upper bound. The agents say what is
worth least: whether their type is a very rare one, or else the oldest observation in which types
differ. The parts are split in turn, down to single beliefs.
"""

from typing import Any

from planner.search.calling import routine
from planner.search.history.games import link_games, mixed, need_draft
from planner.search.history.store import LINKS, NONE, SPARE_INTS, Store, need, put, take

# Types within a factor of _ALIKE of the rarest are split off if together they have less mass than _RARE.
_ALIKE, _RARE = 3.0, 0.02
# Types that differ only before what `history` holds are told in full.
_FORGOTTEN = 63


@routine
def link_parts(store: Store, number: int) -> int:
    """Links to the parts of a game that has several cells; each is labelled with its types in the whole."""
    game, agents = store.games[number], len(store.tables.action_counts)
    need_draft(store, game.cells, game.types)
    need(store.pools[SPARE_INTS], game.cells)
    for own in range(game.types):
        draft, old = store.draft_types[own], store.types[game.first_type + own]
        draft.history, draft.agent, draft.mass = old.history, old.agent, 0.0
    if not _tell_rare_types(store, game):
        _tell_oldest_observations(store, game)
    for index in range(game.cells):
        heard = 0
        for place in range(game.first_member + index * agents, game.first_member + (index + 1) * agents):
            heard = mixed(heard, store.draft_types[store.numbers[place]].said)
        store.spare_ints[index] = heard & (2**63 - 1)
    header = take(store.pools[LINKS], 1)
    for first in range(game.cells):
        if store.spare_ints[first] != NONE:
            link_games(store, game.step, _draft_part(store, game, first), game.types, True)
    put(store.links[header], 0.0, store.pools[LINKS].used - header - 1, 0)
    return header


@routine
def _tell_rare_types(store: Store, game: Any) -> bool:
    """If the rarest types are rare enough, let each agent say whether it has one."""
    drafts, agents = store.draft_types, len(store.tables.action_counts)
    for index in range(game.cells):
        weight, members = store.cells[game.first_cell + index].weight, game.first_member + index * agents
        for place in range(members, members + agents):
            drafts[store.numbers[place]].mass += weight
    cut, rare = 1.0, 0.0
    for own in range(game.types):
        cut = min(cut, _ALIKE * drafts[own].mass)
    for own in range(game.types):
        drafts[own].said = drafts[own].mass <= cut
        rare += drafts[own].said * drafts[own].mass
    return rare < _RARE


@routine
def _tell_oldest_observations(store: Store, game: Any) -> None:
    drafts, bits, shift = store.draft_types, store.observation_bits, 0
    for own in range(1, game.types):
        if drafts[own].agent == drafts[own - 1].agent:
            differences = drafts[own].history ^ drafts[own - 1].history
            if not differences:
                shift = _FORGOTTEN
            while shift + bits < _FORGOTTEN and differences >> (shift + bits):
                shift += bits
    for own in range(game.types):
        drafts[own].said = own if shift == _FORGOTTEN else drafts[own].history >> shift


@routine
def _draft_part(store: Store, game: Any, first: int) -> int:
    """Draft the cells in which the agents say what they do in cell `first`; return their number."""
    agents, heard, cells = len(store.tables.action_counts), store.spare_ints, 0
    wanted = heard[first]
    for index in range(first, game.cells):
        if heard[index] == wanted:
            cell, members = store.cells[game.first_cell + index], game.first_member + index * agents
            put(store.draft_cells[cells], cell.weight, cell.target, 0)
            for agent in range(agents):
                store.draft_members[cells * agents + agent] = store.numbers[members + agent]
            heard[index], cells = NONE, cells + 1
    return cells
