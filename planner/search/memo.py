"""A bounded cache from fingerprints to values. When full it forgets what is cheapest to redo."""

from typing import Any

import numpy as np

from planner.core.kernels import hot, inner

# `steps_left` is 0 in an empty slot. A value that is not exact is an upper bound.
ENTRY = np.dtype([("low", "i8"), ("high", "i8"), ("value", "f8"), ("steps_left", "i4"), ("exact", "i4")])
_PROBES = 4


def empty_memo(slots: int) -> Any:
    """`slots` is a power of two."""
    return np.zeros(slots, dtype=ENTRY)


def with_room(memo: Any, more: int, max_bytes: int) -> Any:
    """`memo`, enlarged if it may be, so that `more` entries fit beside the present ones."""
    slots = len(memo)
    if 2 * memo.nbytes > max_bytes:
        return memo
    sample = memo["steps_left"][:4096]
    needed = 2 * (more + slots * np.count_nonzero(sample) // len(sample))
    while slots < needed and 2 * slots * ENTRY.itemsize <= max_bytes:
        slots *= 2
    if slots == len(memo):
        return memo
    larger = empty_memo(slots)
    _copy_entries(memo, larger)
    return larger


@inner
def find(memo: Any, low: int, high: int) -> int:
    """The fingerprint's slot, or -1."""
    for probe in range(_PROBES):
        slot = (low ^ probe) & (len(memo) - 1)
        if memo[slot].low == low and memo[slot].high == high and memo[slot].steps_left:
            return slot
    return -1


@inner
def remember(memo: Any, low: int, high: int, value: float, steps_left: int, exact: bool) -> None:
    slot = find(memo, low, high)
    if slot < 0:
        slot = low & (len(memo) - 1)
        for probe in range(1, _PROBES):
            other = (low ^ probe) & (len(memo) - 1)
            if memo[other].steps_left < memo[slot].steps_left:
                slot = other
    entry = memo[slot]
    entry.low, entry.high, entry.value, entry.steps_left, entry.exact = low, high, value, steps_left, exact


@hot
def _copy_entries(memo: Any, larger: Any) -> None:
    for slot in range(len(memo)):
        entry = memo[slot]
        if entry.steps_left:
            remember(larger, entry.low, entry.high, entry.value, np.int64(entry.steps_left), entry.exact != 0)
