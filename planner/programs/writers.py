"""LP and MPS files, in the dialects that HiGHS, SCIP and CBC all read alike."""

import gzip
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from instances.errors import InputError
from instances.files import FilePath, replacing
from planner.programs.listing import Listing, listing_of, terms_by_row
from planner.programs.program import Program

_ROW_TYPES = {"=": "E", "<=": "L", ">=": "G"}


def write_program(program: Program, path: FilePath) -> None:
    lines, packed = _WRITERS[file_format(path)], Path(path).suffix.lower() == ".gz"
    with replacing(path) as draft, gzip.open(draft, "wt", 3) if packed else draft.open("w") as stream:
        stream.writelines(lines(listing_of(program)))


def file_format(path: FilePath) -> str:
    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix[1:]
    if suffix not in _WRITERS:
        raise InputError(f"cannot tell the format of {path}; end the name in .lp or .mps, with or without .gz")
    return suffix


def _lp_lines(listing: Listing) -> Iterator[str]:
    program, names = listing.program, listing.columns
    yield "\\ Written by decplan.\nMaximize\n reward:\n"
    # Every column has to appear somewhere before the bounds, and the objective cannot be empty.
    listed = (program.objective != 0) | (np.bincount(listing.matrix.indices, minlength=len(names)) == 0)
    listed[0] |= not listed.any()
    for column in np.flatnonzero(listed).tolist():
        yield f"  {float(program.objective[column]):+} {names[column]}\n"
    yield "Subject To\n"
    rows = zip(listing.rows, terms_by_row(listing.matrix), listing.senses, listing.sides.tolist(), strict=True)
    for name, terms, sense, side in rows:
        body = "".join([f"  {value:+} {names[column]}\n" for column, value in terms]) or f"  0 {names[0]}\n"
        yield f" {name}:\n{body}  {sense} {side}\n"
    yield "Bounds\n"
    for name, low, high in zip(names, program.lower.tolist(), program.upper.tolist(), strict=True):
        yield f" {low} <= {name} <= {high:+}\n"
    # CBC loses integrality under any other spelling, or after an empty section.
    if program.binary.any():
        yield "Binaries\n"
        yield from (f" {names[column]}\n" for column in np.flatnonzero(program.binary))
    yield "End\n"


def _mps_lines(listing: Listing) -> Iterator[str]:
    program = listing.program
    # Readers disagree about how MPS says "maximise".
    yield "* Written by decplan. The objective is minus the reward, and is minimised.\n"
    yield "NAME decplan FREE\nROWS\n N minus_reward\n"
    yield from (f" {_ROW_TYPES[sense]} {name}\n" for name, sense in zip(listing.rows, listing.senses, strict=True))
    yield "COLUMNS\n"
    yield from _mps_columns(listing)
    yield "RHS\n"
    yield from (f" RHS {listing.rows[row]} {listing.sides[row]}\n" for row in np.flatnonzero(listing.sides))
    yield "BOUNDS\n"
    for name, low, high in zip(listing.columns, program.lower.tolist(), program.upper.tolist(), strict=True):
        if low:
            yield f" MI BOUND {name}\n" if low == -np.inf else f" LO BOUND {name} {low}\n"
        if high < np.inf:
            yield f" UP BOUND {name} {high}\n"
    yield "ENDATA\n"


def _mps_columns(listing: Listing) -> Iterator[str]:
    costs, rows, marked = (0.0 - listing.program.objective).tolist(), listing.rows, False
    by_column = terms_by_row(listing.matrix.T.tocsr())
    for name, binary, cost, terms in zip(listing.columns, listing.program.binary, costs, by_column, strict=True):
        if binary != marked:
            marked = binary
            yield f" MARKER 'MARKER' '{'INTORG' if marked else 'INTEND'}'\n"
        entries = "".join([f" {name} {rows[row]} {value}\n" for row, value in terms])
        yield f" {name} minus_reward {cost}\n{entries}" if cost or not entries else entries
    if marked:
        yield " MARKER 'MARKER' 'INTEND'\n"


_WRITERS: dict[str, Callable[[Listing], Iterator[str]]] = {"lp": _lp_lines, "mps": _mps_lines}
