"""A tensor network, planned once as a list of pairwise products and then run many times.

The result is exact. Light cones are small and are contracted by the thousand, so a call to a
tensor library for each product would cost far more than its arithmetic; here one compiled call
runs them all, forward for the value and backward for the gradient. The bottleneck is the
largest intermediate tensor, which the order of the products decides.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import njit

from instances.arrays import Floats, Ints
from planner.core.kernels import compiled

MAX_WORK_ENTRIES = 40_000_000
MAX_MULTIPLICATIONS = 4_000_000_000
# Below this many multiplications, a search for a better order costs more than it can save.
_WORTH_SEARCHING = 50_000
_MAX_SEARCHED_TENSORS = 400
_VECTOR_WIDTH = 16

Axes: TypeAlias = tuple[Any, ...]
# Pairs of tensors to multiply; each product takes the next free number.
Path: TypeAlias = Sequence[Sequence[int]]

# The columns of `products`. A product is result[batch, row, column] = sum over inner of left * right.
_LEFT, _RIGHT, _RESULT, _BATCH, _ROWS, _INNER, _COLUMNS, _OFFSETS = range(8)


@dataclass(frozen=True, eq=False)
class Contraction:
    """The inputs lie one after another at the start of a work array, and the result at its end.

    From a product's place in `offsets` come its left operand's batch, row and inner offsets, then
    its right operand's batch, inner and column offsets.
    """

    products: Ints
    offsets: Ints
    input_sizes: Ints
    work_size: int
    multiplications: int
    axes: Axes
    shape: tuple[int, ...]


class _Product(NamedTuple):
    left: int
    right: int
    batch: Axes
    rows: Axes
    inner: Axes
    columns: Axes


def folded(groups: Iterable[Sequence[int]], tensors: int) -> Path:
    """The path that multiplies out each group in order, and each group into those before it."""
    path: list[tuple[int, int]] = []

    def fold(members: Iterable[int]) -> int:
        first, *rest = members
        for member in rest:
            path.append((first, member))
            first = tensors + len(path) - 1
        return first

    fold([fold(group) for group in groups])
    return path


def planned(
    tensors: Sequence[Axes], sizes: Mapping[Hashable, int], kept: Iterable[Hashable], paths: Iterable[Path]
) -> Contraction | None:
    """The cheapest of `paths` and a greedy one, summing over all axes but `kept`. None if all are too large."""
    tensors = [tuple(axis for axis in axes if sizes[axis] > 1) for axes in tensors]
    kept = frozenset(axis for axis in kept if sizes[axis] > 1)
    best: list[_Product] = []
    least = MAX_MULTIPLICATIONS
    for path in paths:
        best, least = _walk(tensors, sizes, kept, path, least) or (best, least)
    if least > _WORTH_SEARCHING and len(tensors) <= _MAX_SEARCHED_TENSORS:
        best, least = _walk(tensors, sizes, kept, _greedy_path(tensors, sizes, kept), least) or (best, least)
    return _laid_out(tensors, sizes, best, least) if best else None


def _greedy_path(tensors: Sequence[Axes], sizes: Mapping[Hashable, int], kept: frozenset[Hashable]) -> Path:
    from opt_einsum.paths import ssa_greedy_optimize

    # Numbers, unlike strings, hash alike in every run, so the order and its rounding repeat.
    number = {axis: index for index, axis in enumerate(sizes)}
    inputs = [frozenset(number[axis] for axis in axes) for axes in tensors]
    return ssa_greedy_optimize(inputs, frozenset(number[axis] for axis in kept), dict(enumerate(sizes.values())))


def _walk(
    tensors: Sequence[Axes], sizes: Mapping[Hashable, int], kept: frozenset[Hashable], path: Path, ceiling: int
) -> tuple[list[_Product], int] | None:
    """The products along `path` and their multiplications; None once they pass `ceiling` or the work limit."""
    axes, products = list(tensors), []
    uses = Counter([*kept, *(axis for own in tensors for axis in own)])
    multiplications = work = 0
    for left, right in path:
        both = dict.fromkeys(axes[left] + axes[right])
        uses.subtract(axes[left] + axes[right])
        inner = tuple(axis for axis in both if not uses[axis])
        batch = tuple(axis for axis in axes[left] if uses[axis] and axis in axes[right])
        rows, columns = (tuple(x for x in axes[side] if uses[x] and x not in batch) for side in (left, right))
        height, width = _size(rows, sizes), _size(columns, sizes)
        # The innermost loop runs over columns: long enough for vector instructions, short enough for the cache.
        if (height < width) if min(height, width) >= 2 * _VECTOR_WIDTH else (height > width):
            left, right, rows, columns = right, left, columns, rows
        axes.append(batch + rows + columns)
        uses.update(axes[-1])
        products.append(_Product(left, right, batch, rows, inner, columns))
        multiplications += _size(both, sizes)
        work += _size(axes[-1], sizes) + 2 * (_size(batch, sizes) + _size(inner, sizes)) + height + width
        if multiplications >= ceiling or work > MAX_WORK_ENTRIES:
            return None
    return products, multiplications


def _size(axes: Iterable[Hashable], sizes: Mapping[Hashable, int]) -> int:
    return math.prod([sizes[axis] for axis in axes])


def _laid_out(
    tensors: Sequence[Axes], sizes: Mapping[Hashable, int], products: Sequence[_Product], multiplications: int
) -> Contraction:
    axes = [*tensors, *(product.batch + product.rows + product.columns for product in products)]
    starts = np.cumsum([0, *(_size(own, sizes) for own in axes)])
    table, lengths, strides, ends = [], [], [], [0]
    filled = 0
    for result, (left, right, batch, rows, inner, columns) in enumerate(products, len(tensors)):
        counts = [_size(group, sizes) for group in (batch, rows, inner, columns)]
        table.append([starts[left], starts[right], starts[result], *counts, filled])
        filled += sum(counts) + counts[0] + counts[2]
        for side, groups in ((left, (batch, rows, inner)), (right, (batch, inner, columns))):
            stride = {axis: _size(axes[side][place + 1 :], sizes) for place, axis in enumerate(axes[side])}
            for group in groups:
                lengths += [sizes[axis] for axis in group]
                strides += [stride.get(axis, 0) for axis in group]
                ends.append(len(lengths))
    offsets = np.empty(filled, dtype=np.int64)
    _fill_groups(offsets, np.array(lengths, dtype=np.int64), np.array(strides, dtype=np.int64), np.array(ends))
    shape = tuple(sizes[axis] for axis in axes[-1])
    inputs = np.diff(starts[: len(tensors) + 1])
    return Contraction(np.array(table), offsets, inputs, int(starts[-1]), multiplications, axes[-1], shape)


@compiled
def fill_offsets(offsets: Ints, lengths: Ints, strides: Ints) -> int:
    """Write the offset of every index over axes with these lengths and strides, row-major; return how many."""
    offsets[0], count = 0, 1
    for axis in range(len(lengths) - 1, -1, -1):
        for value in range(1, lengths[axis]):
            for i in range(count):
                offsets[value * count + i] = offsets[i] + value * strides[axis]
        count *= lengths[axis]
    return count


@compiled
def _fill_groups(offsets: Ints, lengths: Ints, strides: Ints, ends: Ints) -> None:
    filled = 0
    for group in range(len(ends) - 1):
        first, end = ends[group], ends[group + 1]
        filled += fill_offsets(offsets[filled:], lengths[first:end], strides[first:end])


@compiled
def load(numbers: Floats, addresses: Ints, sizes: Ints, work: Floats) -> None:
    """Copy each input from its address in `numbers` to the start of `work`."""
    filled = 0
    for slot in range(len(sizes)):
        for i in range(sizes[slot]):
            work[filled + i] = numbers[addresses[slot] + i]
        filled += sizes[slot]


@compiled
def _offset_starts(first: int, batch: int, rows: int, inner: int) -> tuple[int, int, int]:
    """Where a product's offsets begin for the left rows, the left inner axis and the right inner axis."""
    return first + batch, first + batch + rows, first + 2 * batch + rows + inner


@compiled
def forward(products: Ints, offsets: Ints, work: Floats) -> int:
    """Run the products, and return where in `work` the result starts."""
    for p in range(len(products)):
        batch, rows = products[p, _BATCH], products[p, _ROWS]
        inner, columns = products[p, _INNER], products[p, _COLUMNS]
        if columns >= _VECTOR_WIDTH and rows > 1:
            _wide_product(products[p], offsets, work)
            continue
        left_rows, left_inner, right_inner = _offset_starts(products[p, _OFFSETS], batch, rows, inner)
        right_columns, at = right_inner + inner, products[p, _RESULT]
        for b in range(batch):
            left = products[p, _LEFT] + offsets[left_rows - batch + b]
            right = products[p, _RIGHT] + offsets[right_inner - batch + b]
            for i in range(rows):
                row = left + offsets[left_rows + i]
                for j in range(columns):
                    column, total = right + offsets[right_columns + j], 0.0
                    for k in range(inner):
                        total += (
                            work[np.uint64(row + offsets[np.uint64(left_inner + k)])]
                            * work[np.uint64(column + offsets[np.uint64(right_inner + k)])]
                        )
                    work[at] = total
                    at += 1
    return products[-1, _RESULT]


@njit(cache=True, nogil=True, fastmath={"contract"})
def _wide_product(product: Ints, offsets: Ints, work: Floats) -> None:
    """The same product with the right operand copied into rows, which lets the compiler use vector instructions."""
    batch, rows, inner, columns = product[_BATCH], product[_ROWS], product[_INNER], product[_COLUMNS]
    left_rows, left_inner, right_inner = _offset_starts(product[_OFFSETS], batch, rows, inner)
    packed = np.empty((inner, columns))
    for b in range(batch):
        right = product[_RIGHT] + offsets[right_inner - batch + b]
        for k in range(inner):
            for j in range(columns):
                packed[k, j] = work[right + offsets[right_inner + k] + offsets[right_inner + inner + j]]
        for i in range(rows):
            row = product[_LEFT] + offsets[left_rows - batch + b] + offsets[left_rows + i]
            at = np.uint64(product[_RESULT] + (b * rows + i) * columns)
            for j in range(columns):
                work[at + np.uint64(j)] = 0.0
            for k in range(inner):
                factor = work[row + offsets[left_inner + k]]
                if factor != 0.0:
                    for j in range(columns):
                        work[at + np.uint64(j)] += factor * packed[k, j]


@compiled
def backward(products: Ints, offsets: Ints, work: Floats, slopes: Floats) -> None:
    """After `forward` to a single number, fill `slopes` with its derivative in each entry of `work`."""
    end = products[-1, _RESULT]
    for i in range(end):
        slopes[i] = 0.0
    slopes[end] = 1.0
    for p in range(len(products) - 1, -1, -1):
        batch, rows = products[p, _BATCH], products[p, _ROWS]
        inner, columns = products[p, _INNER], products[p, _COLUMNS]
        left_rows, left_inner, right_inner = _offset_starts(products[p, _OFFSETS], batch, rows, inner)
        right_columns, at = right_inner + inner, products[p, _RESULT]
        for b in range(batch):
            left = products[p, _LEFT] + offsets[left_rows - batch + b]
            right = products[p, _RIGHT] + offsets[right_inner - batch + b]
            for i in range(rows):
                row = left + offsets[left_rows + i]
                for j in range(columns):
                    column, slope = right + offsets[right_columns + j], slopes[at]
                    at += 1
                    for k in range(inner):
                        x = np.uint64(row + offsets[np.uint64(left_inner + k)])
                        y = np.uint64(column + offsets[np.uint64(right_inner + k)])
                        slopes[x] += slope * work[y]
                        slopes[y] += slope * work[x]
