"""The marginal MIP: the exact maximum of a sum of local tables, as a program.

Binaries pick each variable's value, and each table has a weight on every entry. A table's
weights agree with an earlier table's on all the variables they share, which is much tighter than
agreeing on one variable at a time: where the tables form a junction tree, the relaxation is
already integral. The bottleneck is the number of entries.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from instances.arrays import Floats, Ints
from planner.factored.sums import LocalSum, Scope, sweep_order
from planner.programs.program import Keys, ProgramBuilder, require_program_size

# How many of the latest tables over a variable are tried as partners, beside the first.
_RECENT = 6


@dataclass(frozen=True, eq=False)
class Marginals:
    """The columns: `indicators[v][value]` are binary, and `weights[t]` has the shape of table t."""

    scopes: tuple[Scope, ...]
    indicators: tuple[Ints, ...]
    weights: tuple[Ints, ...]

    def assignment(self, values: Floats) -> Ints:
        return np.array([values[columns].argmax() for columns in self.indicators], dtype=np.int64)

    def start(self, assignment: Ints, column_count: int) -> Floats:
        """A warm start; columns that others added are left for the solver to fill in."""
        values = np.full(column_count, np.nan)
        scopes = (*((v,) for v in range(len(self.indicators))), *self.scopes)
        for columns, scope in zip(self.indicators + self.weights, scopes, strict=True):
            values[columns] = 0.0
            values[columns[tuple(assignment[list(scope)])]] = 1.0
        return values


def add_marginals(
    builder: ProgramBuilder, total: LocalSum, labels: Sequence[tuple[str, Keys]] | None = None
) -> Marginals:
    """Write the program into `builder`. `labels[v]` is the name and keys of variable v's binaries."""
    require_program_size(2 * total.entries)
    indicators = []
    for v, size in enumerate(total.sizes):
        name, keys = labels[v] if labels else ("pick", {"variable": v, "value": np.arange(size)})
        indicators.append(builder.variables(name, size, binary=True, keys=keys))
        builder.add(builder.rows("one_value", 1, equal=1, keys={"variable": v}), indicators[v])
    weights = [
        builder.variables("weight", table.size, objective=table.ravel(), keys=_numbered(t, table.size)).reshape(
            table.shape
        )
        for t, table in enumerate(total.tables)
    ]
    for number, (t, partner, shared) in enumerate(_links(len(total.sizes), total.scopes)):
        shape = tuple(total.sizes[v] for v in shared)
        size = int(np.prod(shape))
        rows = builder.rows("agree", size, equal=0 if shared else 1, keys=_numbered(number, size, "link"))
        builder.add(_spread(rows.reshape(shape), shared, total.scopes[t]), weights[t])
        if partner is not None:
            builder.add(_spread(rows.reshape(shape), shared, total.scopes[partner]), weights[partner], -1.0)
        elif shared:
            builder.add(rows, indicators[shared[0]], -1.0)
    return Marginals(total.scopes, tuple(indicators), tuple(weights))


def _numbered(number: int, size: int, kind: str = "table") -> Keys:
    return {kind: number, "entry": np.arange(size)}


def _spread(rows: Ints, shared: Scope, scope: Scope) -> Ints:
    """`rows`, whose axes are `shared`, arranged to broadcast against a table over `scope`."""
    ordered = rows.transpose([shared.index(v) for v in scope if v in shared])
    return np.expand_dims(ordered, [axis for axis, v in enumerate(scope) if v not in shared])


def _links(count: int, scopes: Sequence[Scope]) -> Iterator[tuple[int, int | None, Scope]]:
    """(table, earlier table, shared variables), such that the tables over any variable are connected.

    The first table over a variable is tied to its binaries instead, and has no partner.
    """
    earlier: list[list[int]] = [[] for _ in range(count)]
    for t in sweep_order(count, scopes):
        scope = set(scopes[t])
        unlinked = {v for v in scope if earlier[v]}
        yield from ((t, None, (v,)) for v in scopes[t] if v not in unlinked)
        if not scope:
            yield t, None, ()
        partners = sorted({other for v in unlinked for other in (earlier[v][0], *earlier[v][-_RECENT:])})
        for partner in sorted(partners, key=lambda other: -len(scope.intersection(scopes[other]))):
            if unlinked.intersection(scopes[partner]):
                unlinked.difference_update(scopes[partner])
                yield t, partner, tuple(v for v in scopes[partner] if v in scope)
        for v in scope:
            earlier[v].append(t)
