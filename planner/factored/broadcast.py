"""Compiled passes between a table and a smaller one over some of its variables.

numpy is slow on many short axes. These work on flat arrays, in blocks of the last axes.
"""

from collections.abc import Sequence

import numpy as np

from instances.arrays import Floats, Ints
from planner.core.kernels import compiled
from planner.evaluation.cones_contraction import fill_offsets
from planner.factored.sums import Scope

_BLOCK = 256
# Entries this many temperatures below the largest are left out of a soft maximum.
_NEGLIGIBLE = 10.0


def strides_along(sizes: Sequence[int], part: Scope, whole: Scope) -> list[int]:
    """How far a table over `part` moves for a step along each variable of `whole`."""
    strides, stride = {}, 1
    for v in part[::-1]:
        strides[v], stride = stride, stride * sizes[v]
    return [strides.get(v, 0) for v in whole]


@compiled
def _blocks(lengths: Ints, strides: Ints) -> tuple[Ints, Ints]:
    """Offsets in the smaller table: of each block's start, and of each entry within a block."""
    split, block, blocks = len(lengths), 1, 1
    while split > 0 and block < _BLOCK:
        split -= 1
        block *= lengths[split]
    for axis in range(split):
        blocks *= lengths[axis]
    outer, inner = np.empty(blocks, np.int64), np.empty(block, np.int64)
    fill_offsets(outer, lengths[:split], strides[:split])
    fill_offsets(inner, lengths[split:], strides[split:])
    return outer, inner


@compiled
def spread(whole: Floats, part: Floats, lengths: Ints, strides: Ints, overwrite: bool) -> None:
    """Add `part`, broadcast by `strides`, to the start of `whole`, or write it there."""
    outer, inner = _blocks(lengths, strides)
    for i in range(len(outer)):
        at, start = np.uint64(i * len(inner)), outer[i]
        if overwrite:
            for j in range(len(inner)):
                whole[at + np.uint64(j)] = part[np.uint64(start + inner[j])]
        else:
            for j in range(len(inner)):
                whole[at + np.uint64(j)] += part[np.uint64(start + inner[j])]


@compiled
def _maximum_onto(whole: Floats, size: int, lengths: Ints, strides: Ints) -> Floats:
    """For each of the smaller table's `size` entries, the largest entry of `whole` that agrees with it."""
    outer, inner = _blocks(lengths, strides)
    part = np.full(size, -np.inf)
    for i in range(len(outer)):
        at, start = np.uint64(i * len(inner)), outer[i]
        for j in range(len(inner)):
            to = np.uint64(start + inner[j])
            if whole[at + np.uint64(j)] > part[to]:
                part[to] = whole[at + np.uint64(j)]
    return part


@compiled
def soft_maximum_onto(whole: Floats, size: int, lengths: Ints, strides: Ints, temperature: float) -> Floats:
    """The same, smoothed by log-sum-exp unless the temperature is 0."""
    part = _maximum_onto(whole, size, lengths, strides)
    if temperature > 0.0:
        outer, inner = _blocks(lengths, strides)
        sums = np.zeros(size)
        for i in range(len(outer)):
            at, start = np.uint64(i * len(inner)), outer[i]
            for j in range(len(inner)):
                to = np.uint64(start + inner[j])
                below = part[to] - whole[at + np.uint64(j)]
                if below < _NEGLIGIBLE * temperature:
                    sums[to] += np.exp(-below / temperature)
        for entry in range(size):
            part[entry] += temperature * np.log(sums[entry])
    return part
