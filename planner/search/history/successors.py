"""The games that follow a rule.

Each type grows one new type for each observation. Types that imply the same distribution over beliefs
and the others' types can act alike from then on at no loss, so they are merged.
"""

from typing import Any

from planner.core.fingerprints import with_entry
from planner.search.calling import routine
from planner.search.history.beliefs import move_of
from planner.search.history.games import link_games, mixed, need_draft
from planner.search.history.store import LINKS, NONE, SPARE_INTS, Store, need, put, rounded, take

_HISTORY_MASK = 2**62 - 1
_NEGLIGIBLE = 1e-150


@routine
def read_rule(store: Store, number: int) -> None:
    """Write the actions that a node has fixed into its game's types."""
    node = store.nodes[number]
    first = store.games[node.game].first_type
    while node.parent != NONE:
        parent = store.nodes[node.parent]
        store.types[first + parent.depth].action = number - parent.children
        number, node = node.parent, parent


@routine
def link_successors(store: Store, number: int) -> int:
    """Links to the games after a node with a whole rule, under a header with the rule's reward.

    The draft is left as it is: type t with observation o is draft type `t * observations + o`.
    """
    read_rule(store, number)
    game = store.games[store.nodes[number].game]
    h = game.step + 1
    types = game.types * store.observation_counts[h]
    reward, cells = _draft(store, game, h)
    if cells > 1:
        cells = _merge_types(store, cells, types)
    header = take(store.pools[LINKS], 1)
    link_games(store, h, cells, types, False)
    put(store.links[header], reward, store.pools[LINKS].used - header - 1, 0)
    return header


@routine
def _draft(store: Store, game: Any, h: int) -> tuple[float, int]:
    tables, observations = store.tables, store.observation_counts[h]
    agents, reward, cells = len(tables.action_counts), 0.0, 0
    need_draft(store, 0, game.types * observations)
    for own in range(game.types):
        old = store.types[game.first_type + own]
        for seen in range(observations):
            draft = store.draft_types[own * observations + seen]
            draft.history = ((old.history << store.observation_bits) | seen) & _HISTORY_MASK
            draft.agent, draft.merged = old.agent, own * observations + seen
            draft.mass, draft.low, draft.high = 0.0, 0, 0
    for index in range(game.cells):
        cell, members, action = store.cells[game.first_cell + index], game.first_member + index * agents, 0
        for agent in range(agents):
            action += (
                store.types[game.first_type + store.numbers[members + agent]].action * tables.action_strides[agent]
            )
        header = move_of(store, cell.target, action)
        reward += cell.weight * store.moves[header].weight
        need_draft(store, cells + store.moves[header].target, 0)
        for place in range(header + 1, header + 1 + store.moves[header].target):
            move = store.moves[place]
            weight = cell.weight * move.weight
            if weight > _NEGLIGIBLE:
                put(store.draft_cells[cells], weight, move.target, 0)
                for agent in range(agents):
                    member = (
                        store.numbers[members + agent] * observations + tables.signal_observations[move.label, agent]
                    )
                    store.draft_members[cells * agents + agent] = member
                    store.draft_types[member].mass += weight
                cells += 1
    return reward, cells


@routine
def _merge_types(store: Store, cells: int, types: int) -> int:
    """Keep the first type of each class, with the mass of all; return how many cells remain."""
    drafts, members, agents = store.draft_types, store.draft_members, len(store.tables.action_counts)
    for cell in range(cells):
        for agent in range(agents):
            position = mixed(store.draft_cells[cell].target, agent)
            for other in range(agents):
                if other != agent:
                    position = mixed(position, members[cell * agents + other])
            draft = drafts[members[cell * agents + agent]]
            share = rounded(store, store.draft_cells[cell].weight / draft.mass)
            draft.low, draft.high = with_entry((draft.low, draft.high), position, share)
    if not _find_classes(store, types):
        return cells
    kept = 0
    for cell in range(cells):
        weight = store.draft_cells[cell].weight
        for agent in range(agents):
            member = members[cell * agents + agent]
            members[kept * agents + agent] = member
            weight *= drafts[member].scale
        if weight > 0.0:
            put(store.draft_cells[kept], weight, store.draft_cells[cell].target, 0)
            kept += 1
    return kept


@routine
def _find_classes(store: Store, types: int) -> bool:
    """Set each type's `merged` and the `scale` that its cells take; return whether any merged.

    A class goes by its likeliest history.
    """
    drafts, table, size, found = store.draft_types, store.spare_ints, 2 * types, False
    need(store.pools[SPARE_INTS], size)
    for at in range(size):
        table[at] = NONE
    for member in range(types):
        draft = drafts[member]
        if draft.mass > 0.0:
            at = ((draft.low & 0x7FFFFFFF) * size) >> 31
            while table[at] != NONE and (drafts[table[at]].low != draft.low or drafts[table[at]].high != draft.high):
                at = at + 1 if at + 1 < size else 0
            if table[at] == NONE:
                table[at], draft.scale = member, 1.0
            else:
                draft.merged, draft.scale, found = table[at], 0.0, True
                first = drafts[draft.merged]
                if draft.mass > first.scale * first.mass:
                    first.history = draft.history
                first.scale += draft.mass / first.mass
    return found
