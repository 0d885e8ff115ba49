"""Errors that are the user's to fix. The command line prints them as one line and exits 2."""

import contextlib
import difflib
import itertools
from collections.abc import Iterable, Iterator

from instances.wording import clipped


class InputError(ValueError):
    """A model, file or option is wrong; the message names the cause."""


class TooLargeError(InputError):
    """A job is past a stated limit; the message gives its size and what to reduce."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one as a hint."""
    # The comparison is slow on long or many names, and a hint is not worth a wait.
    name = clipped(name, 80)
    by_folded = {each[:80].casefold(): clipped(each, 80) for each in itertools.islice(known, 10_000)}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    if nearest:
        return InputError(f"unknown {kind} {name!r}; did you mean {by_folded[nearest[0]]!r}?")
    listed = list(by_folded.values())
    shown = ", ".join(listed[:8]) + (", ..." if len(listed) > 8 else "")
    return InputError(f"unknown {kind} {name!r}; expected one of: {shown}")


@contextlib.contextmanager
def naming(place: object) -> Iterator[None]:
    """Put `place`, such as a file's path, in front of the cause of any `InputError` in the block."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from error
