"""Names and numbers as they stand in a log's cells, before and after a spreadsheet has saved them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property

from instances.errors import InputError, unknown_name
from instances.models.checks import Names

TEAM_REWARD = "team_reward"
BUDGET_PREFIX = "budget_left:"

_NEEDS_GUARD = re.compile(r"(?!-\d+\Z)(\s*([=+\-@']|\Z)|[\t\r])")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,' \u00a0\u202f]\d{3})+")
_LARGEST_EXACT = 2**53
_SHOWN = 60


def guarded(name: str) -> str:
    """`name` behind an apostrophe where a spreadsheet would run it as a formula or drop it."""
    return "'" + name if _NEEDS_GUARD.match(name) else name


def shown(cell: str) -> str:
    return cell if len(cell) <= _SHOWN else cell[:_SHOWN] + "..."


def number(cell: str) -> float | None:
    """A finite number with a decimal point or comma."""
    try:
        value = float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in cell else None


def optional_number(cell: str) -> float | None:
    """NaN for a cell that is empty, or that says so as R and pandas do."""
    return math.nan if cell.strip().casefold() in ("", "na", "n/a", "nan") else number(cell)


def whole_number(cell: str) -> int | None:
    """A count from 0, also when it is written as 3.0 or 1,000."""
    if cell.isdecimal() and len(cell) <= 18:
        return int(cell)
    value = number(re.sub(r"\D", "", cell) if _THOUSANDS.fullmatch(cell.strip()) else cell)
    return int(value) if value is not None and value.is_integer() and 0 <= value < _LARGEST_EXACT else None


class Vocabulary:
    """Reads cells as `names`, or as their positions from 0."""

    def __init__(self, kind: str, names: Names) -> None:
        self._kind, self._names = kind, names
        self._exact = {name: index for index, name in enumerate(names)}
        self._exact |= {guarded(name): index for index, name in enumerate(names)}

    def indices(self, cells: Sequence[str]) -> list[int | None]:
        """What each of a column's distinct cells means, or None.

        Names that are numbers can contradict positions. The column then holds names throughout,
        unless it makes sense only as positions.
        """
        named = [self._named(cell) for cell in cells]
        if None not in named:
            return named
        numbered = [self._numbered(cell) for cell in cells]
        if None not in numbered:
            return numbered
        if any(whole_number(name) not in (None, index) for index, name in enumerate(self._names)):
            return named
        return [position if name is None else name for name, position in zip(named, numbered, strict=True)]

    def complaint(self, cell: str) -> InputError:
        if not cell.strip():
            return InputError(f"the {self._kind} is missing")
        if whole_number(cell) is not None:
            listed = ", ".join(map(shown, self._names[:8])) + (", ..." if len(self._names) > 8 else "")
            return InputError(
                f"unknown {self._kind} {shown(cell)!r}; "
                f"use either names ({listed}) or indices from 0 to {len(self._names) - 1}"
            )
        return unknown_name(self._kind, shown(cell), self._names)

    def _named(self, cell: str) -> int | None:
        if cell in self._exact:
            return self._exact[cell]
        return self._exact.get(cell.strip(), self._loose.get(_loosely(cell))) if cell.strip() else None

    def _numbered(self, cell: str) -> int | None:
        position = whole_number(cell)
        return position if position is not None and position < len(self._names) else None

    @cached_property
    def _loose(self) -> dict[str | float, int | None]:
        """Spellings that two names share mean neither."""
        found: dict[str | float, int | None] = {}
        for index, name in enumerate(self._names):
            key = _loosely(name)
            found[key] = None if key in found else index
        return found


def _loosely(cell: str) -> str | float:
    """Spreadsheets turn true into TRUE and 07 into 7, people add spaces, and systems encode accents differently."""
    text = " ".join(unicodedata.normalize("NFKC", cell).strip().removeprefix("'").split()).casefold()
    value = number(text)
    return text if value is None else value
