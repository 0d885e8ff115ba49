"""Runs a PuLP solver in a process of its own, since nothing else can stop every solver at once."""

import contextlib
import dataclasses
import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import psutil
import pulp

from instances.arrays import Floats
from instances.errors import InputError
from planner.programs.program import Program
from planner.programs.pulp_bridge import pulp_problem, run_solver, solution_values, solver_name
from planner.programs.solution import Solution

if TYPE_CHECKING:
    from planner.core.control import Control

_NOTHING = Solution(None, -math.inf, math.inf, finished=False)


def solve_with_pulp(program: Program, control: "Control", solver: str, start: Floats | None) -> Solution:
    name = solver_name(solver)
    # The solver's own limit comes first, so that it can hand back what it has found.
    job = (dataclasses.replace(program, decode=None), name, max(0.9 * control.seconds_left - 1, 0.1), start)
    with tempfile.TemporaryDirectory() as folder:
        exchange, log = Path(folder, "exchange"), Path(folder, "log")
        exchange.write_bytes(pickle.dumps(job))
        with log.open("wb") as output:
            settings = os.environ | {"TMPDIR": folder, "TMP": folder, "PYTHONPATH": os.pathsep.join(sys.path)}
            command = [sys.executable, "-m", __name__, str(exchange)]
            code = _watched(psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=settings), control)
        if code != 0:
            if control.stopped:
                return _NOTHING
            last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise InputError(f"the solver {name} failed: {last_words or f'exit code {code}'}")
        solution: Solution = pickle.loads(exchange.read_bytes())
    if not solution.finished and math.isfinite(control.time_limit):
        control.stop("time_limit")
    return solution


def _watched(worker: psutil.Popen, control: "Control") -> int | None:
    """The worker's exit code, or None if it had to be ended."""
    while True:
        with contextlib.suppress(psutil.TimeoutExpired, psutil.NoSuchProcess):
            family = [worker, *worker.children(recursive=True)]
            if sum(member.memory_info().rss for member in family) > control.memory_bytes:
                control.stop("memory_limit")
            if control.stopped:
                for member in family:
                    member.kill()
                worker.wait()
                return None
            worker.wait(0.05)
        if worker.poll() is not None:
            return worker.returncode


def _solved(program: Program, name: str, seconds: float, start: Floats | None) -> Solution:
    # CBC misreads a warm start when it maximises.
    problem, variables = pulp_problem(program, pulp.LpMinimize)
    if start is not None:
        for column in np.flatnonzero(~np.isnan(start)):
            variables[column].setInitialValue(float(start[column]))
    finished = run_solver(problem, name, seconds, warm=start is not None)
    values = solution_values(problem, variables)
    if values is None:
        return _NOTHING
    objective = float(program.objective @ values + program.offset)
    return Solution(values, objective, objective if finished else math.inf, finished)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    path = Path(sys.argv[1])
    path.write_bytes(pickle.dumps(_solved(*pickle.loads(path.read_bytes()))))
