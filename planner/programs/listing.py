"""A program spelled out for files and for PuLP."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Floats
from planner.programs.names import names_of
from planner.programs.program import Block, Program


@dataclass(frozen=True, eq=False)
class Listing:
    """Row i says `matrix[i] @ x`, `senses[i]`, `sides[i]`. The columns are `program`'s, whose offset is 0."""

    program: Program
    columns: list[str]
    rows: list[str]
    matrix: csr_array
    senses: list[str]
    sides: Floats


def listing_of(program: Program) -> Listing:
    """Readers disagree about ranges and constants, so a range becomes two rows and the constant a fixed column."""
    if program.offset:
        program = _with_constant_column(program)
    low, high = program.row_lower, program.row_upper
    above = np.flatnonzero(np.isfinite(high))
    below = np.flatnonzero(np.isfinite(low) & (low != high))
    names = names_of(program.row_blocks, program.vocabulary)
    return Listing(
        program=program,
        columns=names_of(program.column_blocks, program.vocabulary),
        rows=[names[row] for row in above] + [names[row] + "#low" * bool(np.isfinite(high[row])) for row in below],
        matrix=program.matrix[np.concatenate([above, below])],
        senses=np.where(low[above] == high[above], "=", "<=").tolist() + [">="] * len(below),
        sides=np.concatenate([high[above], low[below]]),
    )


def _with_constant_column(program: Program) -> Program:
    matrix = program.matrix.copy()
    matrix.resize(matrix.shape[0], matrix.shape[1] + 1)
    return dataclasses.replace(
        program,
        objective=np.append(program.objective, program.offset),
        offset=0.0,
        lower=np.append(program.lower, 1.0),
        upper=np.append(program.upper, 1.0),
        binary=np.append(program.binary, False),
        matrix=matrix,
        column_blocks=(*program.column_blocks, Block("constant", (), {})),
    )


def terms_by_row(matrix: csr_array) -> Iterator[Iterator[tuple[int, float]]]:
    """Each row's pairs of column and coefficient."""
    for start, end in zip(matrix.indptr[:-1].tolist(), matrix.indptr[1:].tolist(), strict=True):
        yield zip(matrix.indices[start:end].tolist(), matrix.data[start:end].tolist(), strict=True)
