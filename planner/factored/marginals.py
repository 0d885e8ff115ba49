"""The marginal MIP: the exact maximum of a sum of local tables, as a program.

Binaries pick each variable's value, and each table has a weight on every entry. A table's
weights agree with an earlier table's on all the variables they share, which is much tighter than
agreeing on one variable at a time: where the tables form a junction tree, the relaxation is
already integral. The bottleneck is the number of entries.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from instances.arrays import Floats, Ints
from planner.factored.sums import LocalSum, Scope, links
from planner.programs.program import Keys, ProgramBuilder, require_program_size

# Weights far outnumber rows, and these parts of HiGHS then cost more than the solve itself.
HIGHS_OPTIONS = {"presolve": "off", "mip_heuristic_run_feasibility_jump": False, "mip_detect_symmetry": False}


@dataclass(frozen=True, eq=False)
class _Weights:
    """The `columns` of a table's allowed `entries`, which are numbered row-major."""

    scope: Scope
    shape: tuple[int, ...]
    entries: Ints
    columns: Ints

    def combinations(self, shared: Scope) -> Ints:
        """For each allowed entry, the row-major number of its values of `shared`."""
        numbers = np.zeros(len(self.entries), dtype=np.int64)
        for axis in map(self.scope.index, shared):
            stride = np.prod(self.shape[axis + 1 :], dtype=np.int64)
            numbers = numbers * self.shape[axis] + self.entries // stride % self.shape[axis]
        return numbers


@dataclass(frozen=True, eq=False)
class Marginals:
    """The program's columns. `indicators[v][value]` are the binaries."""

    indicators: tuple[Ints, ...]
    weights: tuple[_Weights, ...]

    def assignment(self, values: Floats) -> Ints:
        return np.array([values[columns].argmax() for columns in self.indicators], dtype=np.int64)

    def start(self, assignment: Ints, column_count: int) -> Floats:
        """A warm start; columns that others added are left for the solver to fill in."""
        values = np.full(column_count, np.nan)
        for columns, value in zip(self.indicators, assignment, strict=True):
            values[columns] = np.arange(len(columns)) == value
        for table in self.weights:
            chosen = np.ravel_multi_index(tuple(assignment[list(table.scope)]), table.shape) if table.scope else 0
            values[table.columns] = table.entries == chosen
        return values


def add_marginals(
    builder: ProgramBuilder, total: LocalSum, labels: Sequence[tuple[str, Keys]] | None = None
) -> Marginals:
    """Write the program into `builder`. An entry of minus infinity is forbidden and gets no column.

    `labels[v]` is the name and keys of variable v's binaries.
    """
    indicators, weights = [], []
    for v, size in enumerate(total.sizes):
        keys: Keys = labels[v][1] if labels else {"variable": v, "value": np.arange(size)}
        indicators.append(builder.variables(labels[v][0] if labels else "pick", size, binary=True, keys=keys))
        builder.add(builder.rows("one_value", 1, equal=1, keys={"variable": v}), indicators[v])
    for t, (scope, table) in enumerate(zip(total.scopes, total.tables, strict=True)):
        entries = np.flatnonzero(table > -np.inf)
        require_program_size(2 * (builder.column_count + len(entries)))
        keys = {"table": t, "entry": entries}
        columns = builder.variables("weight", len(entries), objective=table.ravel()[entries], keys=keys)
        weights.append(_Weights(scope, table.shape, entries, columns))
    for number, (t, partner, shared) in enumerate(links(len(total.sizes), total.scopes)):
        if partner is not None:
            other, columns = weights[partner].combinations(shared), weights[partner].columns
        else:
            columns = indicators[shared[0]] if shared else np.empty(0, dtype=np.int64)
            other = np.arange(len(columns))
        own = weights[t].combinations(shared)
        used, places = np.unique(np.concatenate([own, other]), return_inverse=True)
        rows = builder.rows("agree", len(used), equal=0 if shared else 1, keys={"link": number, "entry": used})[places]
        builder.add(rows[: len(own)], weights[t].columns)
        builder.add(rows[len(own) :], columns, -1.0)
    return Marginals(tuple(indicators), tuple(weights))
