"""Runs a solver in a process of its own, since nothing else stops every solver at once."""

import contextlib
import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import psutil

from instances.errors import InputError
from planner.programs.solution import Backend, Listener, Request, Solution

if TYPE_CHECKING:
    from planner.core.control import Control

# Both processes map one small array: whether to stop, the best objective and the best bound.
_STOP, _OBJECTIVE, _BOUND = 0, 1, 2
_GRACE_SECONDS = 0.3


def solve_apart(backend: Backend, request: Request, listener: Listener, control: "Control") -> Solution:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        exchange, log = Path(folder, "exchange"), Path(folder, "log")
        exchange.write_bytes(pickle.dumps((backend, request)))
        news = np.memmap(Path(folder, "news"), np.float64, "w+", shape=3)
        news[:] = 0.0, -math.inf, math.inf

        def must_stop(used_bytes: int) -> bool:
            if used_bytes > control.memory_bytes:
                control.stop("memory_limit")
            news[_STOP] = listener(news[_OBJECTIVE], news[_BOUND])
            return bool(news[_STOP])

        settings = os.environ | {"TMPDIR": folder, "TMP": folder, "PYTHONPATH": os.pathsep.join(sys.path)}
        with log.open("wb") as output:
            command = [sys.executable, "-P", "-m", __name__, folder]
            worker = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=settings)
        _supervise(worker, must_stop)
        if worker.returncode == 0:
            solution: Solution = pickle.loads(exchange.read_bytes())
            return solution
        # Ctrl-C reaches both processes, and this one may hear of it last.
        time.sleep(0.0 if control.stopped else _GRACE_SECONDS)
        if control.stopped:
            return Solution(upper_bound=float(news[_BOUND]))
        last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"the solver failed: {last_words or f'exit code {worker.returncode}'}")


def _supervise(worker: subprocess.Popen[bytes], must_stop: Callable[[int], bool]) -> None:
    """Wait for the worker. Once it must stop, it gets a moment to hand in its best point."""
    process, deadline = psutil.Process(worker.pid), math.inf
    while worker.poll() is None:
        with contextlib.suppress(subprocess.TimeoutExpired, psutil.NoSuchProcess):
            family = [*process.children(recursive=True), process]
            if must_stop(sum(member.memory_info().rss for member in family)):
                deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
            for member in family if time.monotonic() > deadline else []:
                member.kill()
            worker.wait(0.05)


def _serve(folder: Path) -> None:
    news, parent = np.memmap(folder / "news", np.float64, "r+", shape=3), os.getppid()

    def listener(objective: float, bound: float) -> bool:
        news[_OBJECTIVE], news[_BOUND] = objective, bound
        return bool(news[_STOP]) or os.getppid() != parent

    backend, request = pickle.loads((folder / "exchange").read_bytes())
    (folder / "exchange").write_bytes(pickle.dumps(backend(request, listener)))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _serve(Path(sys.argv[1]))
