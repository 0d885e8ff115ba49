"""The last step is a Bayesian game, solved exactly by branch and bound.

The last agent best-responds, while the others' open types take their best action cell by cell.
When that bound proves too weak, dominated actions are dropped and payoffs are shifted between
the cells of each type, which keeps every rule's value and tightens the bound toward the linear
relaxation. The bottleneck is the number of types of all agents but the last.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from instances.arrays import Floats, Ints
from planner.core.control import STOP
from planner.search.calling import by_reference, routine
from planner.search.history.beliefs import fill_values
from planner.search.history.frames import lapsed, to_beat
from planner.search.history.store import NONE, SPARE_FLOATS, SPARE_INTS, Store, need

_SURE_SWEEPS = 8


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
    widest: int


@routine
def solve_last_step(store: Store, frame: Any) -> None:
    """Solve the frame's node or meet its target, unless the frame lapses first."""
    node = store.nodes[frame.node]
    game = store.games[node.game]
    table = by_reference(_laid_out(store, game))
    _fill(store, table)
    target, sweeps = -math.inf if game.cells <= store.knobs[4] else frame.target, 1
    while not _branch(store, table, node, target, int(store.knobs[6]) * sweeps * game.types):
        store.turns[0] += sweeps * game.cells
        if store.signals[STOP] or (sweeps > _SURE_SWEEPS and lapsed(store, frame)):
            return
        for _ in range(sweeps):
            for own in range(game.types):
                _balance(store, table, own)
        for own in range(game.types):
            _drop_dominated(store, table, own)
        sweeps *= 2


@routine
def _laid_out(store: Store, game: Any) -> Table:
    counts = store.tables.action_counts
    agents, widest, width, size = len(counts), 0, 0, counts[-1]
    for agent in range(agents):
        widest, width, size = max(widest, counts[agent]), width + size, size * counts[agent]
    types, choosers = np.int64(game.types), 0
    while store.types[game.first_type + choosers].agent < agents - 1:
        choosers += 1
    masses = game.cells * width
    scores = masses + types + (choosers + 1) * widest
    order = types + 2 + game.cells * agents
    need(store.pools[SPARE_FLOATS], scores + (choosers + 1) * widest * (types - choosers) * counts[-1])
    need(store.pools[SPARE_INTS], order + types * (2 + widest))
    floats, ints = store.spare_floats, store.spare_ints
    return Table(
        np.int64(game.first_cell),
        np.int64(game.cells),
        np.int64(game.first_member),
        np.int64(game.first_type),
        types,
        width,
        choosers,
        floats,
        floats[masses:],
        floats[masses + types :],
        floats[scores:],
        ints,
        ints[types + 2 :],
        ints[order:],
        ints[order + types :],
        ints[order + 2 * types :],
        widest,
    )


@routine
def _fill(store: Store, table: Table) -> None:
    """List the payoffs, each type's cells, and the types agent by agent with the likeliest first."""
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
    types = store.types[table.first_type :]
    for own in range(table.choosers):
        depth = own
        while depth and types[depth - 1].agent == types[own].agent:
            if table.masses[table.order[depth - 1]] >= table.masses[own]:
                break
            table.order[depth], depth = table.order[depth - 1], depth - 1
        table.order[depth] = own


@routine
def _first_scores(store: Store, table: Table) -> float:
    """Take maxima over the choosing agents, last to first, and add them up by responding type."""
    counts = store.tables.action_counts
    agents, answers = len(counts), counts[-1]
    for place in range((table.types - table.choosers) * answers):
        table.scores[place] = 0.0
    for index in range(table.cells):
        source, size = index * table.width, len(store.values)
        for agent in range(agents - 2, -1, -1):
            into, size = source + size, size // counts[agent]
            for start in range(0, size, answers):
                for answer in range(answers):
                    best = -math.inf
                    for action in range(counts[agent]):
                        best = max(
                            best, table.payoffs[np.uint64(source + start * counts[agent] + action * answers + answer)]
                        )
                    table.payoffs[np.uint64(into + start + answer)] = best
            source = into
        row = (store.numbers[table.first_member + (index + 1) * agents - 1] - table.choosers) * answers
        for answer in range(answers):
            table.scores[np.uint64(row + answer)] += table.payoffs[np.uint64(source + answer)]
    return _response_value(table.scores, table.types - table.choosers, answers)


@routine
def _response_value(scores: Floats, responders: int, answers: int) -> float:
    total = 0.0
    for responder in range(responders):
        best = -math.inf
        for answer in range(answers):
            best = max(best, scores[np.uint64(responder * answers + answer)])
        total += best
    return total


@routine
def _branch(store: Store, table: Table, node: Any, target: float, budget: int) -> bool:
    """Depth first, best action first; return False if the budget of branchings runs out."""
    widest, bounds, depth, refuted = table.widest, table.bounds, 0, -math.inf
    for action in range(1, widest):
        bounds[action] = -math.inf
    bounds[0] = _first_scores(store, table)
    node.upper = min(node.upper, bounds[0])
    while depth >= 0:
        best = depth * widest
        for place in range(depth * widest + 1, (depth + 1) * widest):
            if bounds[place] > bounds[best]:
                best = place
        bound, bounds[best] = bounds[best], -math.inf
        if bound <= to_beat(store, node, target):
            refuted, depth = max(refuted, bound), depth - 1
            continue
        if depth:
            table.actions[table.order[depth - 1]] = best - depth * widest
        if depth == table.choosers:
            node.lower = bound
            _keep_rule(store, table, best)
        elif budget == 0 or store.signals[STOP]:
            return False
        else:
            _bound_children(store, table, depth, best)
            depth, budget = depth + 1, budget - 1
    node.upper = (
        node.lower if node.lower >= target and node.lower > -math.inf else min(node.upper, max(refuted, node.lower))
    )
    return True


@routine
def _bound_children(store: Store, table: Table, depth: int, parent: int) -> None:
    counts, own = store.tables.action_counts, table.order[depth]
    agents, answers, responders = len(counts), counts[-1], table.types - table.choosers
    agent, size = store.types[table.first_type + own].agent, responders * answers
    fixed, level = 0, len(store.values)
    for later in range(agents - 2, agent, -1):
        fixed, level = fixed + level, level // counts[later]
    payoffs, before = table.payoffs, table.scores[parent * size :]
    for action in range(table.widest):
        child = (depth + 1) * table.widest + action
        table.bounds[child] = -math.inf
        if action >= counts[agent] or table.dropped[own * table.widest + action]:
            continue
        scores = table.scores[child * size :]
        for place in range(size):
            scores[place] = before[place]
        for place in range(table.starts[own], table.starts[own + 1]):
            index = table.places[np.uint64(place)]
            members, prefix = table.first_member + index * agents, 0
            for earlier in range(agent):
                prefix = prefix * counts[earlier] + table.actions[store.numbers[members + earlier]]
            row = (store.numbers[np.uint64(members + agents - 1)] - table.choosers) * answers
            new = index * table.width + fixed + (prefix * counts[agent] + action) * answers
            old = index * table.width + fixed + level + prefix * answers
            for answer in range(answers):
                scores[np.uint64(row + answer)] += payoffs[np.uint64(new + answer)] - payoffs[np.uint64(old + answer)]
        table.bounds[child] = _response_value(scores, responders, answers)


@routine
def _keep_rule(store: Store, table: Table, leaf: int) -> None:
    answers = store.tables.action_counts[-1]
    for own in range(table.types):
        best = table.actions[own]
        if own >= table.choosers:
            scores, best = (
                table.scores[(leaf * (table.types - table.choosers) + own - table.choosers) * answers :],
                NONE,
            )
            for answer in range(answers):
                if not table.dropped[own * table.widest + answer] and (best == NONE or scores[answer] > scores[best]):
                    best = answer
        store.types[table.first_type + own].action = best


@routine
def _balance(store: Store, table: Table, own: int) -> None:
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
def _drop_dominated(store: Store, table: Table, own: int) -> None:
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
