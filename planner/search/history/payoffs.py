"""A game of the last step as a table of payoffs, and two exact ways to make it easier."""

import math
from typing import Any, NamedTuple

import numpy as np

from instances.arrays import Floats, Ints
from planner.search.calling import routine
from planner.search.history.beliefs import fill_values
from planner.search.history.store import SPARE_FLOATS, SPARE_INTS, Store, need


class Table(NamedTuple):
    """Views of the spare pools, for one game."""

    first_cell: int
    cells: int
    first_member: int
    first_type: int
    types: int
    width: int  # of a cell's payoffs, which are followed by their maxima over ever more agents
    choosers: int  # types that are branched on; the rest respond
    payoffs: Floats
    masses: Floats  # [type]
    bounds: Floats  # [depth, action]
    scores: Floats  # [depth, action, responding type, its action]
    starts: Ints  # [type]: where its cells begin in `places`
    places: Ints
    order: Ints  # [depth]: a type
    actions: Ints  # [type]
    dropped: Ints  # [type, action]
    widest: int  # the most actions that an agent has


@routine
def laid_out(store: Store, game: Any) -> Table:
    counts = store.tables.action_counts
    agents, widest, width, size = len(counts), 0, 0, counts[-1]
    for agent in range(agents):
        widest, width, size = max(widest, counts[agent]), width + size, size * counts[agent]
    types, choosers = game.types, 0
    while store.types[game.first_type + choosers].agent < agents - 1:
        choosers += 1
    masses = game.cells * width
    scores = masses + types + (choosers + 1) * widest
    order = types + 2 + game.cells * agents
    need(store.pools[SPARE_FLOATS], scores + (choosers + 1) * widest * (types - choosers) * counts[-1])
    need(store.pools[SPARE_INTS], order + types * (2 + widest))
    floats, ints = store.spare_floats, store.spare_ints
    return Table(
        first_cell=game.first_cell,
        cells=game.cells,
        first_member=game.first_member,
        first_type=game.first_type,
        types=types,
        width=width,
        choosers=choosers,
        payoffs=floats,
        masses=floats[masses:],
        bounds=floats[masses + types :],
        scores=floats[scores:],
        starts=ints,
        places=ints[types + 2 :],
        order=ints[order:],
        actions=ints[order + types :],
        dropped=ints[order + 2 * types :],
        widest=widest,
    )


@routine
def fill_table(store: Store, table: Table) -> None:
    """List the payoffs and each type's cells."""
    agents, joint = len(store.tables.action_counts), len(store.values)
    for own in range(table.types + 2):
        table.starts[own] = 0
    for own in range(table.types):
        table.masses[own] = 0.0
    for place in range(table.types * table.widest):
        table.dropped[place] = 0
    for index in range(table.cells):
        cell, payoffs = store.cells[table.first_cell + index], table.payoffs[index * table.width :]
        fill_values(store, cell.target, 0, joint)
        for action in range(joint):
            payoffs[action] = cell.weight * store.values[action]
        for place in range(table.first_member + index * agents, table.first_member + (index + 1) * agents):
            table.masses[store.numbers[place]] += cell.weight
            table.starts[store.numbers[place] + 2] += 1
    for own in range(table.types):
        table.starts[own + 2] += table.starts[own + 1]
    for index in range(table.cells):
        for place in range(table.first_member + index * agents, table.first_member + (index + 1) * agents):
            table.places[table.starts[store.numbers[place] + 1]] = index
            table.starts[store.numbers[place] + 1] += 1
    _order_types(store, table)


@routine
def _order_types(store: Store, table: Table) -> None:
    """Agent by agent, the likeliest first."""
    types = store.types[table.first_type :]
    for own in range(table.choosers):
        depth = own
        while depth and types[depth - 1].agent == types[own].agent:
            if table.masses[table.order[depth - 1]] >= table.masses[own]:
                break
            table.order[depth], depth = table.order[depth - 1], depth - 1
        table.order[depth] = own


@routine
def balance(store: Store, table: Table, own: int) -> None:
    """Make each cell of a type rank the type's actions as all of them do together."""
    agent, joint = store.types[table.first_type + own].agent, len(store.values)
    actions, stride = store.tables.action_counts[agent], store.tables.action_strides[agent]
    for action in range(actions):
        total = 0.0
        for place in range(table.starts[own], table.starts[own + 1]):
            payoffs, best = table.payoffs[table.places[place] * table.width :], -math.inf
            for block in range(action * stride, joint, actions * stride):
                for at in range(block, block + stride):
                    best = max(best, payoffs[np.uint64(at)])
            payoffs[joint] = best
            total += best
        for place in range(table.starts[own], table.starts[own + 1]):
            index = table.places[place]
            payoffs = table.payoffs[index * table.width :]
            shift = total * store.cells[table.first_cell + index].weight / table.masses[own] - payoffs[joint]
            for block in range(action * stride, joint, actions * stride):
                for at in range(block, block + stride):
                    payoffs[np.uint64(at)] += shift


@routine
def drop_dominated(store: Store, table: Table, own: int) -> None:
    """Drop each action that another matches whatever the others do. Its payoffs become a copy of that one's."""
    agent, joint = store.types[table.first_type + own].agent, len(store.values)
    actions, stride = store.tables.action_counts[agent], store.tables.action_strides[agent]
    dropped = table.dropped[own * table.widest :]
    for action in range(actions):
        for rival in range(actions):
            if rival == action or dropped[rival]:
                continue
            lead, away = 0.0, (rival - action) * stride
            for place in range(table.starts[own], table.starts[own + 1]):
                payoffs, most = table.payoffs[table.places[place] * table.width :], -math.inf
                for block in range(action * stride, joint, actions * stride):
                    for at in range(block, block + stride):
                        most = max(most, payoffs[np.uint64(at)] - payoffs[np.uint64(at + away)])
                lead += most
            if dropped[action] or lead <= store.least_gap * table.masses[own]:
                dropped[action] = 1
                for place in range(table.starts[own], table.starts[own + 1]):
                    payoffs = table.payoffs[table.places[place] * table.width :]
                    for block in range(action * stride, joint, actions * stride):
                        for at in range(block, block + stride):
                            payoffs[np.uint64(at)] = payoffs[np.uint64(at + away)]
                break
