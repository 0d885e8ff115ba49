"""128-bit fingerprints of sparse vectors: sums of scrambled entries, so that order is free."""

import math

import numpy as np

from planner.core.kernels import inner

_SIGNIFICANT = 2.0**46


@inner
def _scrambled(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inner
def with_entry(fingerprint: tuple[int, int], position: int, value: int) -> tuple[int, int]:
    """`fingerprint` with one more entry. Start from (0, 0)."""
    place, word = _scrambled(np.uint64(position + 1)), np.uint64(value)
    low = _scrambled(place + word)
    high = _scrambled((place * np.uint64(0x9E3779B97F4A7C15)) ^ word)
    return fingerprint[0] + np.int64(low), fingerprint[1] + np.int64(high)  # type: ignore[return-value]


@inner
def leading_digits(number: float) -> int:
    """Equal for numbers that agree to 14 digits, unless they straddle a rounding boundary."""
    fraction, exponent = math.frexp(number)
    return math.floor(fraction * _SIGNIFICANT + 0.5) * 4096 + exponent
