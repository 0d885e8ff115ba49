"""Stated limits on input. Sizes are checked before anything of that size is allocated."""

import math

from instances.errors import TooLargeError

MAX_FILE_BYTES = 200_000_000
# Models and JSON take many times their size in memory while they are parsed.
MAX_PARSED_BYTES = 100_000_000
MAX_HORIZON = 10_000
MAX_AGENTS = 100_000
# Agents whose actions index one table: a whole Dec-POMDP, or one agent and its parents.
MAX_JOINT_AGENTS = 30
MAX_NAMES = 1_000_000
# Pairs of state and joint action that a file may declare; each is a row of three tables.
MAX_TABLE_ROWS = 5_000_000
MAX_TABLE_ENTRIES = 20_000_000
# Far enough below the largest float that no sum or square of rewards overflows.
MAX_MAGNITUDE = 1e100


def require_within(what: str, size: int, limit: int, advice: str = "") -> None:
    """Refuse `size` above `limit`. Pass Python integers, which cannot overflow."""
    if size > limit:
        shown = f"{size:,}" if size < 10**15 else f"about 10^{round(math.log10(size))}"
        raise TooLargeError(f"{what}: {shown} is past the limit of {limit:,}" + (advice and f"; {advice}"))
