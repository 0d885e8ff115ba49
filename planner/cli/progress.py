"""The progress line of a solve, on standard error."""

import contextlib
import math
import sys
from collections.abc import Iterator
from typing import Any

from planner.core.control import Progress

_QUIET_SECONDS = 0.5


@contextlib.contextmanager
def progress_line() -> Iterator[Progress]:
    """Appears only once a solve has run for a while, and seldom in a log file."""
    with contextlib.ExitStack() as stack:
        line: Any = None

        def show(seconds: float, value: float, upper_bound: float) -> None:
            nonlocal line
            if seconds < _QUIET_SECONDS:
                return
            text = f"{seconds:.1f} s  best {_number(value)}  upper bound {_number(upper_bound)}"
            if line is None:
                from tqdm import tqdm

                interval = 0.1 if sys.stderr.isatty() else 5.0
                line = tqdm(desc=text, bar_format="{desc}", leave=False, mininterval=interval, miniters=1)
                stack.enter_context(line)
            line.set_description_str(text, refresh=False)
            line.update()

        yield show


def _number(value: float) -> str:
    return f"{value:.8g}" if math.isfinite(value) else "none yet"
