"""Keeps the time spent importing, compiling or loading compiled code out of reported times and time limits."""

import contextlib
import sys
import time
from collections.abc import Iterator

from numba.core import event


class _CompilerWatch(event.Listener):
    """Numba holds its compiler lock both to compile and to load from its cache."""

    def __init__(self) -> None:
        self.depth = 0
        self.since = 0.0
        self.spent = 0.0

    def on_start(self, _: object = None) -> None:
        if self.depth == 0:
            self.since = time.perf_counter()
        self.depth += 1

    def on_end(self, _: object = None) -> None:
        if self.depth == 1:
            self.spent += time.perf_counter() - self.since
        self.depth -= 1


class _CompileNotice(event.Listener):
    announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.announced:
            self.announced = True
            print("decplan: compiling for this machine; later runs reuse the result", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


_watch = _CompilerWatch()
event.register("numba:compiler_lock", _watch)
event.register("numba:compile", _CompileNotice())


def working_clock() -> float:
    """Seconds on a clock that stands still while numba compiles or loads, and while `starting_up`."""
    return (_watch.since if _watch.depth else time.perf_counter()) - _watch.spent


@contextlib.contextmanager
def starting_up() -> Iterator[None]:
    """For an import that is put off until an engine needs it."""
    _watch.on_start()
    try:
        yield
    finally:
        _watch.on_end()
