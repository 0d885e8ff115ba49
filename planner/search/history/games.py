"""Turns a draft into stored games.

Cells that share no type, even through other cells, are told apart by every agent, so each connected
group of them is a game of its own and their values add up exactly. Equal games are stored once.
"""

from planner.core.fingerprints import with_entry
from planner.search.calling import routine
from planner.search.history.store import (
    BRANCHING,
    CELLS,
    DRAFT_CELLS,
    DRAFT_MEMBERS,
    DRAFT_TYPES,
    FINAL,
    FRESH,
    GAMES,
    LINKS,
    NODES,
    NONE,
    NUMBERS,
    SLOTS,
    TYPES,
    Store,
    need,
    put,
    rounded,
    slot_for,
    start_node,
    take,
)

UNKNOWN = -1


@routine
def need_draft(store: Store, cells: int, types: int) -> None:
    need(store.pools[DRAFT_CELLS], cells)
    need(store.pools[DRAFT_MEMBERS], cells * len(store.tables.action_counts))
    need(store.pools[DRAFT_TYPES], types)


@routine
def link_games(store: Store, h: int, cells: int, types: int, labelled: bool) -> None:
    """Append a link to each game in the draft, and leave in each draft type its `node` and `number` there.

    If `labelled`, a link's label is where its game's draft types are listed, up to a NONE.
    """
    _connect(store, cells, types)
    drafts = store.draft_types
    for root in range(types):
        if drafts[root].cells == NONE:
            continue
        mass, size, cell = 0.0, 0, drafts[root].cells
        while cell != NONE:
            mass, size, cell = mass + store.draft_cells[cell].weight, size + 1, store.draft_cells[cell].label
        count, member, label = 0, drafts[root].types, store.pools[NUMBERS].used
        while member != NONE:
            if labelled:
                store.numbers[take(store.pools[NUMBERS], 1)] = member
            drafts[member].number, count, member = count, count + 1, drafts[member].next
        if labelled:
            store.numbers[take(store.pools[NUMBERS], 1)] = NONE
        drafts[root].node = _intern(store, h, root, size, count, mass)
        put(store.links[take(store.pools[LINKS], 1)], mass, drafts[root].node, label)


@routine
def root_of(store: Store, member: int) -> int:
    drafts = store.draft_types
    while drafts[member].root != member:
        drafts[member].root = drafts[drafts[member].root].root
        member = drafts[member].root
    return member


@routine
def _connect(store: Store, cells: int, types: int) -> None:
    """Give the root of each connected group a list of its cells and a list of its types, both in order."""
    drafts, members, agents = store.draft_types, store.draft_members, len(store.tables.action_counts)
    for member in range(types):
        draft = drafts[member]
        draft.root, draft.cells, draft.types, draft.number = member, NONE, NONE, NONE
    for cell in range(cells):
        root = root_of(store, members[cell * agents])
        for place in range(cell * agents, (cell + 1) * agents):
            drafts[members[place]].number = 0
            drafts[root_of(store, members[place])].root = root
    for cell in range(cells - 1, -1, -1):
        draft = drafts[root_of(store, members[cell * agents])]
        store.draft_cells[cell].label, draft.cells = draft.cells, cell
    for member in range(types - 1, -1, -1):
        if drafts[member].number != NONE:
            draft = drafts[root_of(store, member)]
            drafts[member].next, draft.types = draft.types, member


@routine
def _intern(store: Store, h: int, root: int, cells: int, types: int, mass: float) -> int:
    drafts, agents = store.draft_types, len(store.tables.action_counts)
    cell = drafts[root].cells
    if cells == 1:
        belief = store.beliefs[store.draft_cells[cell].target]
        if belief.node == NONE:
            belief.node = _new_game(store, h, root, cells, types, mass)
        return belief.node
    key = (0, 0)
    while cell != NONE:
        position = mixed(0, store.draft_cells[cell].target)
        for place in range(cell * agents, (cell + 1) * agents):
            position = mixed(position, drafts[store.draft_members[place]].number)
        key = with_entry(key, position, rounded(store, store.draft_cells[cell].weight / mass))
        cell = store.draft_cells[cell].label
    need(store.pools[SLOTS], 1)
    slot = store.slots[slot_for(store.slots, key[0], key[1])]
    if not slot.number:
        slot.number = _new_game(store, h, root, cells, types, mass) + 1
        store.pools[SLOTS].used += 1
    return slot.number - 1


@routine
def mixed(position: int, number: int) -> int:
    """One word that stands for both."""
    position *= 0x2545F4914F6CDD1D
    return (position ^ ((position >> 32) & 0xFFFFFFFF)) + number


@routine
def _new_game(store: Store, h: int, root: int, cells: int, types: int, mass: float) -> int:
    """Copy a connected group out of the draft; return its first node."""
    drafts, pools, agents = store.draft_types, store.pools, len(store.tables.action_counts)
    number = take(pools[GAMES], 1)
    game = store.games[number]
    game.step, game.cells, game.types, game.mark = h, cells, types, 0
    game.first_cell, game.first_type = take(pools[CELLS], cells), take(pools[TYPES], types)
    game.first_member = take(pools[NUMBERS], cells * agents)
    member = drafts[root].types
    for place in range(game.first_type, game.first_type + types):
        new, draft = store.types[place], drafts[member]
        new.history, new.agent, new.skipped, new.action, member = draft.history, draft.agent, UNKNOWN, 0, draft.next
    upper, cell = 0.0, drafts[root].cells
    for index in range(cells):
        draft_cell = store.draft_cells[cell]
        put(store.cells[game.first_cell + index], draft_cell.weight / mass, draft_cell.target, 0)
        upper += draft_cell.weight / mass * belief_bound(store, draft_cell.target)
        for agent in range(agents):
            member = store.draft_members[cell * agents + agent]
            store.numbers[game.first_member + index * agents + agent] = drafts[member].number
        cell = draft_cell.label
    stage = FINAL if h + 1 == len(store.discounts) else BRANCHING if cells == 1 else FRESH
    node = take(pools[NODES], 1)
    start_node(store.nodes[node], number, 0, NONE, stage, upper)
    return node


@routine
def belief_bound(store: Store, number: int) -> float:
    """The best bound so far on the value of a belief that is common knowledge."""
    belief = store.beliefs[number]
    return belief.upper if belief.node == NONE else store.nodes[belief.node].upper
