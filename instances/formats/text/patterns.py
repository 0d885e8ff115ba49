"""A table given as patterns with wildcards, where a later pattern overwrites an earlier one.

Patterns are grouped by which axes they fix, and a cell is looked up in each group by binary
search. So a wildcard costs nothing until its cells are asked for, and a zero is never expanded.
"""

import math
from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Bools, Floats, Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within

ANY = -1
_CHUNK = 1_000_000


class _Group(NamedTuple):
    """The last pattern for each key, among those that fix the same axes. Wildcards count as 0 in a key."""

    fixed: Bools
    keys: Ints
    positions: Ints


class PatternTable:
    """Axes are state, joint action and one or two more; a cell's key is its row-major number."""

    def __init__(self, what: str, shape: Sequence[int]) -> None:
        require_within(f"cells of the {what} table", math.prod(shape), 2**62)
        self.what, self.shape = what, tuple(shape)
        self._strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
        self.coordinates, self.values = array("i"), array("d")

    def add(self, coordinates: Sequence[Ints | int], values: Floats | float) -> None:
        """Append one pattern for each element of the broadcast arguments."""
        *columns, spread = np.broadcast_arrays(*coordinates, values)
        self._require_room(len(self.values) + spread.size)
        self.coordinates.frombytes(np.stack(columns, axis=-1, dtype=np.intc).tobytes())
        self.values.frombytes(spread.astype(np.float64).tobytes())

    def fixes(self, axis: int) -> bool:
        return any(group.fixed[axis] for group in self._groups)

    def at(self, keys: Ints) -> Floats:
        """The value of each cell: that of the last pattern that covers it, or 0."""
        values, found = np.append(self.values, 0.0), np.empty(len(keys))
        for start in range(0, len(keys), _CHUNK):
            found[start : start + _CHUNK] = values[self._last_patterns(keys[start : start + _CHUNK])]
        return found

    def matrix(self) -> csr_array:
        """The nonzero cells, with one row per (state, joint action)."""
        values = np.asarray(self.values)
        seeds = [group.keys[values[group.positions] != 0] for group in self._groups]
        widths = [math.prod(np.array(self.shape)[~group.fixed].tolist()) for group in self._groups]
        self._require_room(sum(len(keys) * width for keys, width in zip(seeds, widths, strict=True)))
        keys = np.concatenate([np.empty(0, dtype=np.int64), *self._expanded(seeds)])
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return keyed_matrix(keys, self.at(keys), math.prod(self.shape[:2]), math.prod(self.shape[2:]))

    def _expanded(self, seeds: list[Ints]) -> Iterator[Ints]:
        for group, keys in zip(self._groups, seeds, strict=True):
            for axis in np.flatnonzero(~group.fixed):
                keys = np.add.outer(keys, np.arange(self.shape[axis]) * self._strides[axis]).ravel()
            yield keys

    def _last_patterns(self, keys: Ints) -> Ints:
        cells = np.stack(np.unravel_index(keys, self.shape), axis=1)
        last = np.full(len(keys), -1)
        for group in self._groups:
            wanted = cells @ (self._strides * group.fixed)
            slots = np.searchsorted(group.keys, wanted).clip(max=len(group.keys) - 1)
            np.maximum(last, np.where(group.keys[slots] == wanted, group.positions[slots], -1), out=last)
        return last

    @cached_property
    def _groups(self) -> list[_Group]:
        self._require_room(len(self.values))
        patterns = np.asarray(self.coordinates).reshape(-1, len(self.shape))
        kinds = np.packbits(patterns != ANY, axis=1).ravel()
        groups = []
        for kind in np.flatnonzero(np.bincount(kinds)):
            positions = np.flatnonzero(kinds == kind)[::-1]
            fixed = patterns[positions[0]] != ANY
            keys, latest = np.unique(patterns[positions] @ (self._strides * fixed), return_index=True)
            groups.append(_Group(fixed, keys, positions[latest]))
        return groups

    def _require_room(self, entries: int) -> None:
        require_within(f"entries of the {self.what} table", entries, MAX_TABLE_ENTRIES)


def keyed_matrix(keys: Ints, values: Floats, rows: int, columns: int) -> csr_array:
    """A sparse matrix from the sorted, distinct row-major numbers of its cells."""
    starts = np.concatenate([[0], np.bincount(keys // columns, minlength=rows).cumsum()])
    matrix = csr_array((values, keys % columns, starts), shape=(rows, columns))
    matrix.eliminate_zeros()
    return matrix
