"""A program that maximises, as named, array-shaped blocks of variables and sparse rows.

    builder = ProgramBuilder()
    act = builder.variables("act", (observations, actions), binary=True, objective=gains)
    builder.add(builder.rows("one_action", observations, equal=1)[:, None], act)
    solution = solve_program(builder.build())
    solution.values[act].argmax(axis=1)

A block is an array of column or row numbers, so numpy's indexing and broadcasting write the terms.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from instances.arrays import Bools, Floats, Ints
from instances.limits import require_within
from planner.policies.graph import Graphs

MAX_PROGRAM_ENTRIES = 10_000_000

Shape: TypeAlias = int | tuple[int, ...]
Keys: TypeAlias = Mapping[str, ArrayLike]
Vocabulary: TypeAlias = Mapping[str, Sequence[str]]


def require_program_size(entries: int) -> None:
    """Call this with a count or estimate of the nonzeros before making the arrays that index them."""
    require_within("nonzeros in the program", entries, MAX_PROGRAM_ENTRIES, "reduce the horizon or the memory")


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive columns or rows. Names are made from this only on export.

    `keys` maps a kind, such as "step", to numbers that broadcast to `shape`. They are spelled with
    the program's vocabulary where it has that kind. Without keys, positions in `shape` are used.
    A kind that occurs more than once takes a tag: "action0@1", "action0@2".
    """

    name: str
    shape: tuple[int, ...]
    keys: Keys


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """Maximise `objective @ x + offset` with `row_lower <= matrix @ x <= row_upper` and `lower <= x <= upper`.

    `decode` turns a solution's values into policy graphs.
    """

    objective: Floats
    offset: float
    lower: Floats
    upper: Floats
    binary: Bools
    matrix: csr_array
    row_lower: Floats
    row_upper: Floats
    column_blocks: tuple[Block, ...]
    row_blocks: tuple[Block, ...]
    decode: Callable[[Floats], Graphs] | None = None
    vocabulary: Vocabulary = field(default_factory=dict)

    def __repr__(self) -> str:
        rows, columns = self.matrix.shape
        return f"<Program: {columns} variables ({self.binary.sum()} binary), {rows} rows, {self.matrix.nnz} nonzeros>"

    def relaxed(self) -> "Program":
        """The linear relaxation."""
        return dataclasses.replace(self, binary=np.zeros_like(self.binary))

    def columns(self, name: str, keys: Mapping[str, int]) -> Ints:
        """The columns, in blocks called `name`, whose keys have these values."""
        found, first = [np.empty(0, dtype=np.intp)], 0
        for block in self.column_blocks:
            if block.name == name and keys.keys() <= block.keys.keys():
                matches = np.ones(block.shape, dtype=bool)
                for kind, number in keys.items():
                    matches &= np.equal(block.keys[kind], number)
                found.append(first + np.flatnonzero(matches))
            first += math.prod(block.shape)
        return np.concatenate(found)

    def graphs(self, values: Floats) -> Graphs:
        assert self.decode is not None, "this program was built without a way back to a policy"
        return self.decode(values)


class ProgramBuilder:
    """Collects blocks and terms. Block names may repeat; `offset` is the objective's constant."""

    def __init__(self) -> None:
        self.offset = 0.0
        self.column_count = self.row_count = self._entry_count = 0
        self._column_blocks: list[Block] = []
        self._row_blocks: list[Block] = []
        self._columns: list[Floats] = [np.empty((4, 0))]
        self._rows: list[Floats] = [np.empty((2, 0))]
        self._positions: list[Ints] = [np.empty((2, 0), dtype=np.int32)]
        self._coefficients: list[Floats] = [np.empty(0)]

    def variables(
        self,
        name: str,
        shape: Shape,
        *,
        binary: bool = False,
        lower: ArrayLike = 0.0,
        upper: ArrayLike = 1.0,
        objective: ArrayLike = 0.0,
        keys: Keys | None = None,
    ) -> Ints:
        """Column numbers for new variables, which lie in [0, 1] unless told otherwise."""
        block, columns = _numbered(name, shape, keys, self.column_count)
        self._column_blocks.append(block)
        self._columns.append(_stacked(block.shape, np.float64, objective, lower, upper, binary))
        self.column_count += columns.size
        return columns

    def rows(
        self,
        name: str,
        shape: Shape,
        *,
        lower: ArrayLike = -math.inf,
        upper: ArrayLike = math.inf,
        equal: ArrayLike | None = None,
        keys: Keys | None = None,
    ) -> Ints:
        """Row numbers for new, empty constraints; `add` fills them."""
        block, rows = _numbered(name, shape, keys, self.row_count)
        self._row_blocks.append(block)
        self._rows.append(_stacked(block.shape, np.float64, *((lower, upper) if equal is None else (equal, equal))))
        self.row_count += rows.size
        return rows

    def add(self, rows: ArrayLike, columns: ArrayLike, coefficients: ArrayLike = 1.0) -> None:
        """Add `coefficient * column` to each row. The three broadcast together, and repeats are summed."""
        shape = np.broadcast_shapes(np.shape(rows), np.shape(columns), np.shape(coefficients))
        self._entry_count += math.prod(shape)
        require_program_size(self._entry_count)
        self._positions.append(_stacked(shape, np.int32, rows, columns))
        self._coefficients.append(_stacked(shape, np.float64, coefficients)[0])

    def build(self, decode: Callable[[Floats], Graphs] | None = None, vocabulary: Vocabulary | None = None) -> Program:
        objective, lower, upper, binary = np.concatenate(self._columns, axis=1)
        row_lower, row_upper = np.concatenate(self._rows, axis=1)
        entries = (np.concatenate(self._coefficients), tuple(np.concatenate(self._positions, axis=1)))
        matrix = csr_array(entries, shape=(self.row_count, self.column_count))
        matrix.eliminate_zeros()
        return Program(
            objective=objective,
            offset=float(self.offset),
            lower=lower,
            upper=upper,
            binary=binary > 0,
            matrix=matrix,
            row_lower=row_lower,
            row_upper=row_upper,
            column_blocks=tuple(self._column_blocks),
            row_blocks=tuple(self._row_blocks),
            decode=decode,
            vocabulary=vocabulary or {},
        )


def _numbered(name: str, shape: Shape, keys: Keys | None, first: int) -> tuple[Block, Ints]:
    shape = tuple(map(int, shape)) if isinstance(shape, tuple) else (int(shape),)
    end = first + math.prod(shape)
    require_program_size(end)
    return Block(name, shape, keys or {}), np.arange(first, end).reshape(shape)


def _stacked(shape: tuple[int, ...], dtype: type, *parts: ArrayLike) -> np.ndarray:
    """One flat row for each part, broadcast to `shape`."""
    stacked: np.ndarray = np.empty((len(parts), *shape), dtype=dtype)
    for index, part in enumerate(parts):
        stacked[index] = part
    return stacked.reshape(len(parts), -1)
