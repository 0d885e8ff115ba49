"""The last step is a Bayesian game, solved exactly by branch and bound.

The last agent best-responds, while the others' open types take their best action cell by cell.
When that bound proves too weak, dominated actions are dropped and payoffs are shifted between
the cells of each type, which keeps every rule's value and tightens the bound toward the linear
relaxation. The bottleneck is the number of types of all agents but the last.
"""

import math
from typing import Any

import numpy as np

from instances.arrays import Floats
from planner.core.control import STOP
from planner.search.calling import by_reference, routine
from planner.search.history.frames import lapsed, to_beat
from planner.search.history.payoffs import Table, balance, drop_dominated, fill_table, laid_out
from planner.search.history.store import NONE, Store

# A game this small is solved outright, since it may be asked again.
_FEW_CELLS = 4
# Branchings for each type that cost about as much as a sweep of `balance`.
_BRANCHINGS = 4
# Nothing of an unfinished attempt is kept but its bounds, so a short one runs past its deadline.
_SURE_SWEEPS = 8


@routine
def solve_last_step(store: Store, frame: Any) -> None:
    """Solve the frame's node or meet its target, unless the frame lapses first."""
    node = store.nodes[frame.node]
    game = store.games[node.game]
    table = by_reference(laid_out(store, game))
    fill_table(store, table)
    target, sweeps = -math.inf if game.cells <= _FEW_CELLS else frame.target, 1
    while not _branch(store, table, node, target, _BRANCHINGS * sweeps * game.types):
        store.turns[0] += sweeps * game.cells
        if sweeps > _SURE_SWEEPS and lapsed(store, frame):
            return
        for _ in range(sweeps):
            if store.signals[STOP]:
                return
            for own in range(game.types):
                balance(store, table, own)
        for own in range(game.types):
            drop_dominated(store, table, own)
        sweeps *= 2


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
    solved = node.lower >= target
    node.upper = node.lower if solved else min(node.upper, max(refuted, node.lower))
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
