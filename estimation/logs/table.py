"""A CSV file as named columns of text whose rows remember their numbers."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from estimation.logs.cells import shown
from instances.arrays import Bools, Floats, Ints
from instances.errors import InputError
from instances.files import FilePath, read_text
from instances.limits import require_within

MAX_LOG_ROWS = 10_000_000
MAX_LOG_COLUMNS = 1_000
MAX_LOG_CELLS = 100_000_000
_SEPARATORS = ",;\t|"
# The header must lie within this many lines and characters of the start.
_HEADER_LINES, _HEADER_CHARACTERS = 200, 100_000


class Column(NamedTuple):
    """Row i holds `cells[codes[i]]`, so that each distinct text is read once."""

    cells: list[str]
    codes: Ints

    def where(self, test: Callable[[str], bool]) -> Bools:
        return np.array([test(cell) for cell in self.cells], dtype=np.bool_)[self.codes]


@dataclass(frozen=True, eq=False)
class Table:
    """`rows[i]` is the number that a spreadsheet shows beside row i."""

    path: FilePath
    titles: list[str]
    columns: list[Column]
    rows: Ints

    def has(self, title: str) -> bool:
        return _plain(title) in map(_plain, self.titles)

    def column(self, title: str) -> Column:
        found = [index for index, own in enumerate(self.titles) if _plain(own) == _plain(title)]
        if len(found) > 1:
            # Budgets may have names that differ only in case or punctuation.
            found = [index for index in found if self.titles[index] == title and ":" in title] or found
        if len(found) != 1:
            raise InputError(f"{self.path} has {len(found) or 'no'} columns named {title!r}; it needs one")
        return self.columns[found[0]]

    def values(self, title: str, read: Callable[[str], float | None], expected: str) -> Ints | Floats:
        """The column's numbers, where `read` gives None for a cell that is not what is `expected`."""
        cells, codes = self.column(title)
        values = [read(cell) for cell in cells]
        if None in values:
            wrong = np.flatnonzero(np.array([value is None for value in values])[codes])
            if len(wrong):
                raise self.error(wrong[0], f"{title} must be {expected}, not {shown(cells[codes[wrong[0]]])!r}")
        return np.array([value or 0 for value in values])[codes]

    def error(self, row: int | np.integer, cause: object) -> InputError:
        return InputError(f"{self.path}, row {self.rows[row]}: {cause}")


class _Header(NamedTuple):
    lines_before: int
    start: int
    separator: str
    titles: list[str]


def read_table(path: FilePath, required: Collection[str]) -> Table:
    """The rows below the first line that has all `required` titles, without empty rows and repeated headers."""
    text = read_text(path)
    if "\0" in text:
        raise InputError(f"{path} is not a text file; save it as CSV in UTF-8")
    header = _find_header(path, text, required)
    lines, width = max(text.count("\n"), text.count("\r")), len(header.titles)
    require_within(f"rows in {path}", lines, MAX_LOG_ROWS)
    require_within(f"columns in {path}", width, MAX_LOG_COLUMNS)
    require_within(f"cells in {path}", lines * width, MAX_LOG_CELLS, "remove the columns that are not needed")
    *columns, beyond = _parse(path, text, header)
    kept = _holding_data(columns, header, required)
    rows = header.lines_before + 1 + np.arange(len(kept))
    stray = beyond.where(lambda cell: bool(cell.strip()))
    if stray.any():
        raise InputError(f"{path}, row {rows[stray][0]}: there are more cells than the header has")
    if not kept.any():
        raise InputError(f"{path} has a header but no episodes")
    return Table(path, header.titles, [Column(cells, codes[kept]) for cells, codes in columns], rows[kept])


def _plain(title: str) -> str:
    return re.sub(r"[\W_]+", "", title.casefold())


def _find_header(path: FilePath, text: str, required: Collection[str]) -> _Header:
    start, nearest = 0, set(required)
    for number, line in enumerate(itertools.islice(io.StringIO(text[:_HEADER_CHARACTERS], newline=""), _HEADER_LINES)):
        for separator in _SEPARATORS:
            titles = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            missing = set(required) - set(map(_plain, titles))
            if not missing:
                return _Header(number, start, separator, titles)
            nearest = min(nearest, missing, key=len)
        start += len(line)
    lacking = ", ".join(title for title in required if title in nearest)
    raise InputError(f"{path}: no header row names the columns {', '.join(required)} (not found: {lacking})")


def _parse(path: FilePath, text: str, header: _Header) -> list[Column]:
    """Every row from the header on, with one spare column for a trailing separator."""
    try:
        frame = pd.read_csv(
            io.BytesIO(text[header.start :].encode()),
            sep=header.separator,
            header=None,
            names=range(len(header.titles) + 1),
            dtype="category",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            cause = f", row {header.lines_before + int(found[1])}: there are more cells than the header has"
        elif found := re.search(r"string starting at row (\d+)", str(error)):
            cause = f", row {header.lines_before + int(found[1]) + 1}: a quotation mark is never closed"
        else:
            cause = f" is not valid CSV: {error}"
        raise InputError(f"{path}{cause}") from error
    return [Column(column.cat.categories.tolist(), column.cat.codes.to_numpy()) for _, column in frame.items()]


def _holding_data(columns: list[Column], header: _Header, required: Collection[str]) -> Bools:
    pairs = [(title, column) for title, column in zip(header.titles, columns, strict=True) if _plain(title) in required]
    empty = np.logical_and.reduce([column.where(lambda cell: not cell.strip()) for _, column in pairs])
    # Logs that were joined end to end repeat their header.
    repeated = np.logical_and.reduce([column.codes == column.codes[0] for _, column in pairs])
    return ~(empty | repeated)
