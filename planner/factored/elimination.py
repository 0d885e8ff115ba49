"""Variable elimination: the exact maximum of a sum of local tables.

The tables that mention a variable are added up and maximised over it, which leaves one table
over its neighbours. The bottleneck is the largest such sum, exponential in the graph's width.
The plan depends on sizes and scopes alone, so it is made once and its cost is known beforehand.
"""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from instances.arrays import Floats, Ints
from planner.core.control import Control
from planner.core.kernels import compiled
from planner.core.stopping import require_running
from planner.factored.broadcast import spread, strides_along
from planner.factored.sums import Scope, scope_size, sweep_order, tables_by_variable

MAX_BUCKET_ENTRIES = 2**25


@dataclass(frozen=True, eq=False)
class _Bucket:
    """Adds `sources` (tables, then earlier buckets' results) over `removed + kept` and maximises over `removed`."""

    removed: Scope
    kept: Scope
    lengths: Ints
    sources: tuple[int, ...]
    strides: Ints  # [source, axis of the bucket]
    rows: int
    columns: int


@dataclass(frozen=True, eq=False)
class Elimination:
    """`largest` counts the entries of the largest bucket, and `work` the additions in all."""

    sizes: tuple[int, ...]
    buckets: tuple[_Bucket, ...]
    largest: int
    work: int
    peak_bytes: int

    def maximise(self, tables: Sequence[Floats], control: Control | None = None) -> tuple[float, Ints]:
        """The maximum and an assignment that reaches it. Each table is read once.

        Raises `StoppedError` if `control` stops first.
        """
        space = np.empty(self.largest)
        results: dict[int, Floats] = {}
        choices = []
        for number, bucket in enumerate(self.buckets, len(tables)):
            for place, source in enumerate(bucket.sources):
                require_running(control)
                table = results.pop(source) if source >= len(tables) else tables[source]
                spread(space, table.ravel(), bucket.lengths, bucket.strides[place], place == 0)
            results[number], chosen = _maximised(space, bucket.rows, bucket.columns)
            choices.append(chosen.astype(np.min_scalar_type(bucket.rows - 1)))
        return float(results.popitem()[1][0]), self._assignment(choices)

    def _assignment(self, choices: Sequence[Ints]) -> Ints:
        values = [0] * len(self.sizes)
        for bucket, chosen in zip(self.buckets[::-1], choices[::-1], strict=True):
            column = 0
            for v in bucket.kept:
                column = column * self.sizes[v] + values[v]
            row = int(chosen[column])
            for v in bucket.removed[::-1]:
                row, values[v] = divmod(row, self.sizes[v])
        return np.array(values, dtype=np.int64)


def plan_elimination(sizes: Sequence[int], scopes: Sequence[Scope]) -> Elimination | None:
    """The cheaper of two orders, or None if both need a bucket past `MAX_BUCKET_ENTRIES`."""
    first_seen = dict.fromkeys(v for t in sweep_order(len(sizes), scopes) for v in scopes[t])
    swept = _planned(sizes, scopes, list(first_seen)[::-1])
    if swept and swept.work <= 3 * sum(scope_size(sizes, scope) for scope in scopes):
        return swept
    order = _smallest_first(sizes, scopes)
    plans = [swept, None if order is None else _planned(sizes, scopes, order)]
    return min(filter(None, plans), key=lambda plan: plan.work, default=None)


def _smallest_first(sizes: Sequence[int], scopes: Sequence[Scope]) -> list[int] | None:
    """Always the variable whose bucket is smallest. Weights are logarithms in whole thousandths of a bit."""
    weights = [int(1000 * math.log2(size)) for size in sizes]
    around: dict[int, set[int]] = {}
    for scope in scopes:
        for v in scope:
            around.setdefault(v, set()).update(scope)
    costs = {v: sum(weights[u] for u in bucket) for v, bucket in around.items()}
    waiting, order = sorted((cost, v) for v, cost in costs.items()), []
    while waiting:
        cost, v = heapq.heappop(waiting)
        if costs.get(v) != cost:
            continue
        if costs.pop(v) > 1000 * math.log2(MAX_BUCKET_ENTRIES):
            return None
        order.append(v)
        neighbours = around.pop(v) - {v}
        for u in neighbours:
            costs[u] += sum(weights[new] for new in neighbours - around[u]) - weights[v]
            around[u] |= neighbours
            around[u].remove(v)
            heapq.heappush(waiting, (costs[u], u))
    return order


def _planned(sizes: Sequence[int], given: Sequence[Scope], order: Sequence[int]) -> Elimination | None:
    scopes, buckets = list(given), []
    holders = [set(tables) for tables in tables_by_variable(len(sizes), scopes)]
    for v in order:
        sources = set(holders[v])
        if not sources:
            continue
        # The largest table is read fastest when the bucket keeps its order of axes.
        ranked = sorted(sources, key=lambda t: (-scope_size(sizes, scopes[t]), t))
        axes = list(dict.fromkeys(u for t in ranked for u in scopes[t]))
        if scope_size(sizes, axes) > MAX_BUCKET_ENTRIES:
            return None
        for u in axes:
            holders[u] -= sources
        kept = tuple(u for u in axes if holders[u])
        buckets.append(_bucket(sizes, scopes, ranked, tuple(u for u in axes if not holders[u]), kept))
        for u in kept:
            holders[u].add(len(scopes))
        scopes.append(kept)
    buckets.append(_bucket(sizes, scopes, [t for t, scope in enumerate(scopes) if not scope], (), ()))
    largest = max(bucket.rows * bucket.columns for bucket in buckets)
    work = sum(bucket.rows * bucket.columns * len(bucket.sources) for bucket in buckets)
    return Elimination(tuple(sizes), tuple(buckets), largest, work, 8 * largest + _held_bytes(buckets, len(given)))


def _bucket(
    sizes: Sequence[int], scopes: Sequence[Scope], sources: Sequence[int], removed: Scope, kept: Scope
) -> _Bucket:
    strides = [strides_along(sizes, scopes[t], removed + kept) for t in sources]
    lengths = np.array([sizes[v] for v in removed + kept], dtype=np.int64)
    rows, columns = scope_size(sizes, removed), scope_size(sizes, kept)
    return _Bucket(removed, kept, lengths, tuple(sources), np.array(strides, dtype=np.int64), rows, columns)


def _held_bytes(buckets: Sequence[_Bucket], tables: int) -> int:
    """The most that results not yet used, and every bucket's choices, take at once."""
    held = peak = 0
    for bucket in buckets:
        held += bucket.columns * (8 + np.min_scalar_type(bucket.rows - 1).itemsize)
        peak = max(peak, held + 4 * bucket.columns)
        held -= sum(8 * buckets[source - tables].columns for source in bucket.sources if source >= tables)
    return peak


@compiled
def _maximised(total: Floats, rows: int, columns: int) -> tuple[Floats, Ints]:
    best, chosen = np.full(columns, -np.inf), np.zeros(columns, np.int32)
    for row in range(rows):
        at = np.uint64(row * columns)
        for j in range(columns):
            value = total[at + np.uint64(j)]
            chosen[j] = row if value > best[j] else chosen[j]
            best[j] = value if value > best[j] else best[j]
    return best, chosen
