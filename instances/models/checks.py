"""Validation of names and tables, shared by every model type."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from instances.arrays import Floats
from instances.errors import InputError
from instances.limits import MAX_MAGNITUDE, MAX_NAMES, require_within

# Published files round their probabilities, and start vectors most of all.
ROW_TOLERANCE = 2e-4
START_TOLERANCE = 5e-3
# A row this close to 1 is left as it is, so that saving and loading changes no digit.
_EXACT = 1e-14

Names: TypeAlias = tuple[str, ...]


def names_for(what: str, given: Sequence[str] | None, count: int, prefix: str = "") -> Names:
    """`count` distinct names: the given ones, or numbered ones."""
    require_within(what, count, MAX_NAMES)
    if count < 1:
        raise InputError(f"{what}: at least one is needed")
    if given is None:
        return tuple(f"{prefix}{index}" for index in range(count))
    if isinstance(given, str):
        raise InputError(f"{what}: expected a list of names, not the text {given!r}")
    names = tuple(str(name) for name in given)
    if len(names) != count:
        raise InputError(f"{what}: {len(names)} names are given, but the tables have {count}")
    if len(set(names)) != count:
        raise InputError(f"{what}: the name {Counter(names).most_common(1)[0][0]!r} is used twice")
    return names


def numbers(what: str, table: ArrayLike) -> Floats:
    """A private copy of `table` as finite floats."""
    try:
        array = np.array(table, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what} is not a rectangular table of numbers") from error
    if not (array.min(initial=0) >= -MAX_MAGNITUDE and array.max(initial=0) <= MAX_MAGNITUDE):
        raise InputError(f"{what} has an entry that is missing, not finite or beyond {MAX_MAGNITUDE:g}")
    return array


def by_step(what: str, table: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """`table` with a leading step axis, of length 1 when all steps share it."""
    array = numbers(what, table)
    stepped = array[None] if array.ndim == len(shape) else array
    if stepped.shape[1:] != shape or stepped.size == 0:
        raise InputError(f"{what} has shape {array.shape}; expected {shape}, or that for each step")
    return stepped


def require_steps(what: str, given: int, needed: int) -> None:
    if given not in (1, needed):
        raise InputError(f"{what} is given for {given} steps, but this horizon needs {needed}")


def distributions(what: str, table: Floats, tolerance: float = ROW_TOLERANCE) -> Floats:
    """`table` with its last axis rescaled to sum to 1; refuses more than rounding error."""

    def describe(row: int) -> str:
        position = np.unravel_index(row, table.shape[:-1])
        return what + "".join(f"[{index}]" for index in position)

    if table.size == 0 or table.ndim == 0:
        raise InputError(f"{what} must be a list of probabilities")
    if table.min() < 0:
        raise InputError(f"{describe(int(table.argmin()) // table.shape[-1])} has a negative probability")
    return table / _divisors(table.sum(axis=-1), tolerance, describe)[..., None]


def sparse_distributions(table: csr_array, describe: Callable[[int], str]) -> csr_array:
    """The sparse counterpart of `distributions`; `describe` names a row."""
    rows = csr_array(table, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    invalid = np.flatnonzero(~(rows.data > 0))
    if invalid.size:
        row = int(np.searchsorted(rows.indptr, invalid[0], side="right")) - 1
        raise InputError(f"{describe(row)} has a probability that is negative or not a number")
    rows.data /= np.repeat(_divisors(rows.sum(axis=1), ROW_TOLERANCE, describe), np.diff(rows.indptr))
    return rows


def _divisors(sums: Floats, tolerance: float, describe: Callable[[int], str]) -> Floats:
    error = np.abs(sums - 1)
    if error.max() > tolerance:
        row = int(np.argmax(error > tolerance))
        raise InputError(f"{describe(row)} sums to {np.ravel(sums)[row]:.6g}, not 1")
    return np.where(error > _EXACT, sums, 1.0)
