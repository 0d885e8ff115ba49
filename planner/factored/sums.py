"""A sum of local tables over discrete variables, to be maximised."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from instances.arrays import Floats, Ints

Scope: TypeAlias = tuple[int, ...]

# How many of the latest tables over a variable are tried as partners, beside the first.
_RECENT = 6


@dataclass(frozen=True, eq=False)
class LocalSum:
    """Variable v takes `sizes[v]` values. `tables[t]` has one axis for each variable of `scopes[t]`."""

    sizes: tuple[int, ...]
    scopes: tuple[Scope, ...]
    tables: Sequence[Floats]

    @property
    def entries(self) -> int:
        return sum(scope_size(self.sizes, scope) for scope in self.scopes)

    def value(self, assignment: Ints) -> float:
        return math.fsum(self.tables[t][tuple(assignment[list(scope)])] for t, scope in enumerate(self.scopes))

    def restricted(self, domains: Sequence[Ints]) -> "LocalSum":
        """The sum in which value i of variable v is `domains[v][i]`. Variables with one value leave the scopes."""
        sizes = tuple(len(domain) for domain in domains)
        scopes = tuple(tuple(v for v in scope if sizes[v] > 1) for scope in self.scopes)

        def table(t: int) -> Floats:
            part = self.tables[t]
            for axis, v in enumerate(self.scopes[t]):
                if sizes[v] < self.sizes[v]:
                    part = part.take(domains[v], axis)
            return part.reshape([sizes[v] for v in scopes[t]])

        return LocalSum(sizes, scopes, LazyTables(len(scopes), table))


class LazyTables(Sequence[Floats]):
    """Tables made when asked for, as all of them together may not fit in memory."""

    def __init__(self, count: int, make: Callable[[int], Floats]) -> None:
        self._count, self._make = count, make

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        if not 0 <= index < self._count:
            raise IndexError(index)
        return self._make(index)


def scope_size(sizes: Sequence[int], scope: Sequence[int]) -> int:
    return math.prod([sizes[v] for v in scope])


def original_values(domains: Sequence[Ints], assignment: Ints) -> Ints:
    """An assignment of a restricted sum, in the values of the sum it came from."""
    return np.array([domain[value] for domain, value in zip(domains, assignment, strict=True)], dtype=np.int64)


def tables_by_variable(count: int, scopes: Sequence[Scope]) -> list[list[int]]:
    holders: list[list[int]] = [[] for _ in range(count)]
    for t, scope in enumerate(scopes):
        for v in scope:
            holders[v].append(t)
    return holders


def sweep_order(count: int, scopes: Sequence[Scope]) -> list[int]:
    """Tables in turn, each sharing as many variables as it can with those before it.

    This is maximum cardinality search: where the scopes form a junction tree, it follows that tree.
    """
    holders, shared = tables_by_variable(count, scopes), [0] * len(scopes)
    waiting = [(0, t) for t in range(len(scopes))]
    order: dict[int, None] = {}
    while waiting:
        _, t = heapq.heappop(waiting)
        if t in order:
            continue
        order[t] = None
        touched = [other for v in scopes[t] for other in holders[v]]
        for v in scopes[t]:
            holders[v] = []
        for other in touched:
            shared[other] += 1
        for other in set(touched):
            heapq.heappush(waiting, (-shared[other], other))
    return list(order)


def links(count: int, scopes: Sequence[Scope]) -> Iterator[tuple[int, int | None, Scope]]:
    """(table, earlier table, shared variables), such that the tables over any variable are connected.

    The first table over a variable is listed with that variable alone and no partner, and so is a constant.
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
