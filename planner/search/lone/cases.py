"""The graph of cases: what a lone agent would know if it were also told the previous state and action.

A *case* is a step, an observation and a belief over states. A *variable* is a step and an
observation, and a memoryless policy plays one action in all the cases of a variable.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, kron

from instances.arrays import Floats, Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within
from planner.core.fingerprints import leading_digits, with_entry
from planner.core.kernels import compiled
from planner.core.process import Process, Step
from planner.search.tables import starts_of


class Cases(NamedTuple):
    """States, cases and variables are numbered through all steps. Each `*_starts` delimits runs, as in a CSR matrix."""

    variable_starts: Ints  # by step
    state_starts: Ints  # by step
    case_starts: Ints  # by variable
    belief_starts: Ints  # by case
    belief_states: Ints
    beliefs: Floats
    move_starts: Ints  # by state * actions + action; a last row leads to the first step
    move_cases: Ints
    moves: Floats  # discounted
    rewards: Floats  # [state, action]


class _StepCases(NamedTuple):
    """One step's part, numbered from 0; the moves are those that lead into it."""

    case_counts: Ints
    belief_counts: Ints
    belief_states: Ints
    beliefs: Floats
    move_counts: Ints
    move_cases: Ints
    moves: Floats


def cases_of(process: Process) -> Cases:
    steps = process.steps
    entries = sum(step.kernel.nnz for step in steps)
    require_within("entries of the graph of cases", entries, 2 * MAX_TABLE_ENTRIES, "reduce the horizon")
    built = {step: _step_cases(step) for step in process.distinct_steps}
    parts = [built[step] for step in steps]
    state_starts = starts_of([len(step.reward) for step in steps])
    first_cases = starts_of([len(part.belief_counts) for part in parts])
    return Cases(
        starts_of([len(part.case_counts) for part in parts]),
        state_starts,
        starts_of(np.concatenate([part.case_counts for part in parts])),
        starts_of(np.concatenate([part.belief_counts for part in parts])),
        _indices([part.belief_states + first for part, first in zip(parts, state_starts, strict=False)]),
        np.concatenate([part.beliefs for part in parts]),
        starts_of(
            np.concatenate(
                [*(part.move_counts for part in parts[1:]), np.zeros(steps[-1].reward.size, int), parts[0].move_counts]
            )
        ),
        _indices([parts[h].move_cases + first_cases[h] for h in (*range(1, len(parts)), 0)]),
        np.concatenate([*(process.discount * part.moves for part in parts[1:]), parts[0].moves]),
        np.concatenate([step.reward for step in steps], dtype=np.float64),
    )


def _indices(parts: list[Ints]) -> Ints:
    # Unsigned, so that compiled loops skip the test for negative indices.
    return np.concatenate(parts).astype(np.uint32)


def _step_cases(step: Step) -> _StepCases:
    kernel, count = step.kernel.tocoo(), step.observation_counts[0]
    possible = np.flatnonzero(kernel.data > 0)
    keys = kernel.row[possible].astype(np.int64) * count + step.observations[kernel.col[possible], 0]
    order = np.argsort(keys, kind="stable")
    keys, outcomes, chances = keys[order], kernel.col[possible[order]].astype(np.int64), kernel.data[possible[order]]
    # A move is a row of the kernel with an observation; moves with equal beliefs reach the same case.
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    sizes, moves = np.diff(firsts, append=len(keys)), np.add.reduceat(chances, firsts)
    beliefs = chances / np.repeat(moves, sizes)
    rows, seen = np.divmod(keys[firsts], count)
    alike = _first_alike(starts_of(sizes), outcomes, beliefs)
    chosen, cases = np.unique(seen * len(alike) + alike, return_inverse=True)
    chosen %= len(alike)
    entries = np.arange(sizes[chosen].sum()) + np.repeat(firsts[chosen] - starts_of(sizes[chosen])[:-1], sizes[chosen])
    return _StepCases(
        case_counts=np.bincount(seen[chosen], minlength=count),
        belief_counts=sizes[chosen],
        belief_states=step.states[outcomes[entries]],
        beliefs=beliefs[entries],
        move_counts=np.bincount(rows, minlength=kernel.shape[0]),
        move_cases=cases,
        moves=moves,
    )


@compiled
def _first_alike(starts: Ints, outcomes: Ints, beliefs: Floats) -> Ints:
    """For each run of entries, the first run that equals it."""
    alike = np.empty(len(starts) - 1, dtype=np.int64)
    firsts = {(0, 0): 0}
    firsts.clear()
    for run in range(len(alike)):
        fingerprint = (0, 0)
        for entry in range(starts[run], starts[run + 1]):
            fingerprint = with_entry(fingerprint, outcomes[entry], leading_digits(beliefs[entry]))
        alike[run] = firsts.setdefault(fingerprint, run)
    return alike


def delayed(process: Process) -> Process:
    """The same problem with its cases as states, so that the cases of the result learn the state a step later."""
    actions = process.action_counts[0]
    built = {step: _step_cases(step) for step in process.distinct_steps}
    steps: dict[tuple[Step | None, Step], Step] = {}
    pairs = list(zip([None, *process.steps], process.steps, strict=False))
    for before, step in dict.fromkeys(pairs):
        part = built[step]
        count = len(part.belief_counts)
        arrival = csr_array((part.moves, part.move_cases, starts_of(part.move_counts)), (len(part.move_counts), count))
        earlier = kron(_belief_matrix(built[before], before), eye_array(actions)) if before else eye_array(1)
        seen = np.repeat(np.arange(len(part.case_counts)), part.case_counts)[:, None]
        reward = _belief_matrix(part, step) @ step.reward
        steps[before, step] = Step(csr_array(earlier), arrival, np.arange(count), seen, step.observation_counts, reward)
    return Process(tuple(steps[pair] for pair in pairs), process.action_counts, process.discount)


def _belief_matrix(part: _StepCases, step: Step) -> csr_array:
    shape = (len(part.belief_counts), len(step.reward))
    return csr_array((part.beliefs, part.belief_states, starts_of(part.belief_counts)), shape)
