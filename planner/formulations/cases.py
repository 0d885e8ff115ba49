"""Sparse bookkeeping that the formulations share.

A *source* is a distribution of what the team finds at a step. A *case* is a source together
with a joint observation that it can give, and a *move* is a case together with a joint action.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Floats, Ints
from planner.core.fingerprints import leading_digits, with_entry
from planner.core.kernels import compiled
from planner.core.process import Step
from planner.programs.program import require_program_size


@dataclass(frozen=True, eq=False)
class Cases:
    """Sorted by source. `seen[case, m]` is what agent m may act on.

    `weights[case, state]` is the chance of the state and the joint observation, given the source.
    """

    source: Ints
    seen: Ints
    weights: csr_array

    def __len__(self) -> int:
        return len(self.source)


def distinct(*columns: Ints) -> tuple[Ints, Ints]:
    """Group equal tuples, in sorted order: the position of one member of each group, and each tuple's group."""
    order = np.lexsort(columns[::-1])
    starts = np.zeros(len(order), dtype=bool)
    starts[:1] = True
    for column in columns:
        ordered = column[order]
        starts[1:] |= ordered[1:] != ordered[:-1]
    groups = np.empty_like(order)
    groups[order] = starts.cumsum() - 1
    return order[starts], groups


def entry_rows(matrix: csr_array) -> Ints:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def product_entries(left: csr_array, right: csr_array) -> int:
    """At least as many as the entries of `left @ right`."""
    reached = np.diff(right.indptr)[left.indices]
    return int(np.minimum(np.bincount(entry_rows(left), reached), right.shape[1]).sum())


def limited_product(left: csr_array, right: csr_array) -> csr_array:
    require_program_size(product_entries(left, right))
    return left @ right


def equal_rows(matrix: csr_array) -> tuple[Ints, Ints]:
    """Like `distinct`, for rows whose entries agree to about 14 digits."""
    starts, columns = matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int64, copy=False)
    return distinct(*_row_fingerprints(starts, columns, matrix.data))


@compiled
def _row_fingerprints(starts: Ints, columns: Ints, data: Floats) -> Ints:
    found = np.empty((2, len(starts) - 1), dtype=np.int64)
    for row in range(len(starts) - 1):
        fingerprint = (0, 0)
        for entry in range(starts[row], starts[row + 1]):
            fingerprint = with_entry(fingerprint, columns[entry], leading_digits(data[entry]))
        found[0, row], found[1, row] = fingerprint
    return found


def indicator(columns: Ints, width: int, values: Floats | None = None) -> csr_array:
    """One entry in each row."""
    data = np.ones(len(columns)) if values is None else values
    return csr_array((data, columns, np.arange(len(columns) + 1)), shape=(len(columns), width))


def split_by_observation(outcomes: csr_array, step: Step) -> Cases:
    """The cases of sources that are given as `outcomes[source, outcome]`."""
    source, seen = entry_rows(outcomes), step.observations[outcomes.indices]
    first, case = distinct(source, *seen.T)
    weights = csr_array((outcomes.data, (case, step.states[outcomes.indices])), shape=(len(first), len(step.reward)))
    return Cases(source[first], seen[first], weights)


def played_weights(cases: Cases, case: Ints, action: Ints, joint_actions: int) -> csr_array:
    """For each move, its weights over the rows of the next step's transition."""
    require_program_size(int(np.diff(cases.weights.indptr)[case].sum()))
    weights = cases.weights[case]
    rows = weights.indices.astype(np.int64) * joint_actions + action[entry_rows(weights)]
    return csr_array((weights.data, rows, weights.indptr), shape=(len(case), weights.shape[1] * joint_actions))
