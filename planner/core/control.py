"""Time limits, memory limits, Ctrl-C and progress, for compiled and solver code alike.

The engine runs in a worker thread while the caller's thread watches. They share `signals`,
which compiled code (built with `nogil=True`) reads and writes directly.
"""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Literal, TypeVar

import numpy as np
import psutil

from instances.errors import InputError
from planner.core.compiling import working_clock

# Positions in `signals`: nonzero asks the engine to stop; the best value; the best upper bound.
STOP, VALUE, BOUND = 0, 1, 2

DEFAULT_MEMORY_LIMIT_GB = 2.0
_POLL_SECONDS = 0.02
# Searches recurse once or more per step; untouched stack costs no memory.
_STACK_BYTES = 255 * 2**20

Result = TypeVar("Result")
StopReason = Literal["time_limit", "memory_limit", "interrupted"]
Progress = Callable[[float, float, float], None]


class Control:
    """Limits for one solve. `progress(seconds, value, upper_bound)` is called while it runs."""

    def __init__(
        self,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        progress: Progress | None = None,
    ) -> None:
        """`time_limit` is in seconds; `memory_limit` is in GB that the solve may add to the process."""
        for name, limit in (("time limit", time_limit), ("memory limit", memory_limit)):
            if limit is not None and not limit > 0:
                raise InputError(f"the {name} must be positive, not {limit}")
        self.time_limit = math.inf if time_limit is None else time_limit
        self.memory_bytes = int(min(memory_limit or DEFAULT_MEMORY_LIMIT_GB, 1e6) * 1e9)
        self.signals = np.array([0.0, -math.inf, math.inf])
        self.reason: StopReason | None = None
        self._progress = progress
        self._started = working_clock()

    @property
    def seconds(self) -> float:
        return working_clock() - self._started

    @property
    def seconds_left(self) -> float:
        return max(self.time_limit - self.seconds, 0.0)

    @property
    def stopped(self) -> bool:
        return bool(self.signals[STOP])

    def stop(self, reason: StopReason) -> None:
        self.reason = self.reason or reason
        self.signals[STOP] = 1.0

    def report(self, value: float = -math.inf, upper_bound: float = math.inf) -> None:
        self.signals[VALUE] = max(self.signals[VALUE], value)
        self.signals[BOUND] = min(self.signals[BOUND], upper_bound)

    def run(self, work: Callable[[], Result]) -> Result:
        """Run `work`, which must return soon after `stopped` turns true. A second Ctrl-C gives up."""
        future: Future[Result] = Future()

        def complete() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        this_process = psutil.Process()
        ceiling = this_process.memory_info().rss + self.memory_bytes
        usual_stack = threading.stack_size(_STACK_BYTES)
        threading.Thread(target=complete, daemon=True).start()
        threading.stack_size(usual_stack)
        finished = threading.Event()
        future.add_done_callback(lambda _: finished.set())
        while True:
            try:
                if finished.wait(_POLL_SECONDS):
                    return future.result()
                if self.seconds > self.time_limit:
                    self.stop("time_limit")
                if this_process.memory_info().rss > ceiling:
                    self.stop("memory_limit")
                if self._progress:
                    self._progress(self.seconds, self.signals[VALUE], self.signals[BOUND])
            except KeyboardInterrupt:
                if self.reason == "interrupted":
                    raise
                self.stop("interrupted")
