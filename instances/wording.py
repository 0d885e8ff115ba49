"""Short forms of long lists and names, for the screen."""

from collections.abc import Sequence


def abridged(items: Sequence[str], most: int, separator: str = ", ") -> str:
    """The first items, and how many more there are."""
    if len(items) <= most + 1:
        return separator.join(items)
    return separator.join([*items[:most], f"... ({len(items) - most:,} more)"])


def clipped(name: str, width: int) -> str:
    return name if len(name) <= width else name[: width - 3] + "..."
