"""Exact value of policy graphs on a process.

Carries the distribution over (each agent's node, state, joint action) forward, keeping only
what has probability. The bottleneck is the number of joint nodes that can occur together.
"""

from typing import Any

import numpy as np
from numba import njit

from instances.arrays import Floats, Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within
from planner.core.process import Process, Step
from planner.policies.graph import Graphs, PackedGraphs, packed


def process_value(process: Process, graphs: Graphs) -> float:
    policy = packed(graphs)
    require_within("combinations of policy nodes", policy.nodes.astype(object).prod(axis=0).max(), 2**62)
    arrays = {step: _arrays(step) for step in process.distinct_steps}
    # Mass sits on pairs of a joint node and a row of the step's transition, grouped by node.
    nodes: Ints = np.zeros(1, dtype=np.int64)
    rows: Ints = np.zeros(1, dtype=np.int64)
    weights: Floats = np.ones(1)
    value = 0.0
    for h, step in enumerate(process.steps):
        earned, nodes, rows, weights = _advance(policy, h, nodes, rows, weights, *arrays[step])
        require_within("states and policy nodes that occur together", len(rows), MAX_TABLE_ENTRIES)
        value += process.discount**h * earned
    return value


def _arrays(step: Step) -> tuple[Any, ...]:
    def wide(indices: Ints) -> Ints:
        return np.ascontiguousarray(indices, dtype=np.int64)

    move, emit = step.transition, step.emission
    return (
        *(wide(move.indptr), wide(move.indices), move.data),
        *(wide(emit.indptr), wide(emit.indices), emit.data),
        *(wide(step.states), wide(step.observations), np.ascontiguousarray(step.reward)),
    )


@njit(cache=True, nogil=True)
def _push(
    rows: Ints, weights: Floats, starts: Ints, columns: Ints, data: Floats, sums: Floats, touched: Ints
) -> tuple[Ints, Floats]:
    """A sparse vector times a sparse matrix; `sums` is zero before and after."""
    count = 0
    for i in range(len(rows)):
        for entry in range(starts[rows[i]], starts[rows[i] + 1]):
            column, added = columns[entry], weights[i] * data[entry]
            if sums[column] == 0.0 and added > 0.0:
                touched[count] = column
                count += 1
            sums[column] += added
    pushed = np.empty(count)
    for i in range(count):
        pushed[i] = sums[touched[i]]
        sums[touched[i]] = 0.0
    return touched[:count], pushed


@njit(cache=True, nogil=True)
def _advance(
    policy: PackedGraphs,
    h: int,
    nodes: Ints,
    rows: Ints,
    weights: Floats,
    move_starts: Ints,
    move_columns: Ints,
    move_data: Floats,
    emit_starts: Ints,
    emit_columns: Ints,
    emit_data: Floats,
    states: Ints,
    observations: Ints,
    reward: Floats,
) -> tuple[float, Ints, Ints, Floats]:
    agents, joint_actions, last = len(policy.actions), reward.shape[1], h + 1 == policy.nodes.shape[1]
    situation_sums, situations = np.zeros(len(emit_starts)), np.empty(len(emit_starts), np.int64)
    outcome_sums, outcomes = np.zeros(len(states)), np.empty(len(states), np.int64)
    own_nodes = np.empty(agents, np.int64)
    # Partial joint choices, agent by agent: (joint action, joint successor) and probability.
    partial, shares = np.empty((2, joint_actions, 2), np.int64), np.empty((2, joint_actions))
    slots = {(0, 0): 0}
    slots.clear()
    # Each successor's entries form a linked list, so that they come out grouped without a sort.
    heads = {0: 0}
    heads.clear()
    links, found_rows, found = [0], [0], [0.0]
    earned, begin = 0.0, 0
    while begin < len(nodes) and len(slots) <= MAX_TABLE_ENTRIES:
        end = begin
        while end < len(nodes) and nodes[end] == nodes[begin]:
            end += 1
        rest = nodes[begin]
        for m in range(agents - 1, -1, -1):
            own_nodes[m] = rest % policy.nodes[m, h]
            rest //= policy.nodes[m, h]
        moved, mass = _push(
            rows[begin:end],
            weights[begin:end],
            move_starts,
            move_columns,
            move_data,
            situation_sums,
            situations,
        )
        seen, mass = _push(moved, mass, emit_starts, emit_columns, emit_data, outcome_sums, outcomes)
        for i in range(len(seen)):
            partial[0, 0, 0], partial[0, 0, 1], shares[0, 0], count = 0, 0, mass[i], 1
            for m in range(agents):
                actions, old, new, grown = policy.actions[m], m & 1, 1 - (m & 1), 0
                rule = own_nodes[m] * policy.observations[m, h] + observations[seen[i], m]
                at, width = policy.starts[m, h] + rule * actions, 1 if last else policy.nodes[m, h + 1]
                for a in range(actions):
                    if policy.choice[at + a] > 0.0:
                        for j in range(count):
                            partial[new, grown, 0] = partial[old, j, 0] * actions + a
                            partial[new, grown, 1] = partial[old, j, 1] * width + policy.successor[at + a]
                            shares[new, grown] = shares[old, j] * policy.choice[at + a]
                            grown += 1
                count = grown
            state, done = states[seen[i]], agents & 1
            for j in range(count):
                action, successor = partial[done, j, 0], partial[done, j, 1]
                earned += shares[done, j] * reward[state, action]
                if not last:
                    row = state * joint_actions + action
                    slot = slots.setdefault((successor, row), len(found))
                    if slot == len(found):
                        links.append(heads.setdefault(successor, 0))
                        heads[successor] = slot
                        found_rows.append(row)
                        found.append(0.0)
                    found[slot] += shares[done, j]
        begin = end
    nodes, rows, weights = (
        np.empty(len(slots), np.int64),
        np.empty(len(slots), np.int64),
        np.empty(len(slots)),
    )
    filled = 0
    for successor, slot in heads.items():
        while slot:
            nodes[filled], rows[filled], weights[filled] = successor, found_rows[slot], found[slot]
            filled, slot = filled + 1, links[slot]
    return earned, nodes, rows, weights
