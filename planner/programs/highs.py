"""Solves a program with the embedded HiGHS, set up to prove optima and to stop when asked."""

import math
from collections.abc import Mapping
from typing import Any

import highspy
import numpy as np

from planner.programs.program import Program
from planner.programs.solution import GAP, Listener, Request, Solution

# By default HiGHS calls a gap of 1e-4 optimal and drops coefficients under 1e-9.
_OPTIONS: Mapping[str, Any] = {
    "output_flag": False,
    # Its idle threads spin, which slows this one and takes a core from other runs.
    "threads": 1,
    "mip_rel_gap": GAP,
    "mip_abs_gap": GAP,
    "small_matrix_value": 1e-12,
    "mip_feasibility_tolerance": 1e-8,
    "primal_feasibility_tolerance": 1e-8,
    "dual_feasibility_tolerance": 1e-8,
}
_Status = highspy.HighsModelStatus


def solve_with_highs(request: Request, listener: Listener) -> Solution:
    highs, program = highspy.Highs(), request.program
    for name, value in {**_OPTIONS, "time_limit": request.seconds, **request.highs_options}.items():
        highs.setOptionValue(name, value)
    _load(highs, program)
    if request.start is not None:
        given = np.flatnonzero(~np.isnan(request.start))
        highs.setSolution(len(given), given.astype(np.int32), request.start[given])
    _follow(highs, listener, bool(program.binary.any()))
    # HiGHS refuses a number of threads other than that of the caller's last solve, or of ours.
    highs.resetGlobalScheduler(True)
    highs.run()
    highs.resetGlobalScheduler(True)
    return _solution(highs, program)


def _load(highs: Any, program: Program) -> None:
    matrix = program.matrix
    layout: list[Any] = [*matrix.shape[::-1], matrix.nnz, highspy.MatrixFormat.kRowwise.value]
    goal: list[Any] = [highspy.ObjSense.kMaximize.value, program.offset, program.objective]
    bounds = [program.lower, program.upper, program.row_lower, program.row_upper]
    entries = [matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data]
    highs.passModel(*layout, *goal, *bounds, *entries, program.binary.astype(np.int32))


def _follow(highs: highspy.Highs, listener: Listener, integer: bool) -> None:
    def poll(event: Any) -> None:
        found = (event.data_out.mip_primal_bound, event.data_out.mip_dual_bound) if integer else (-math.inf, math.inf)
        if listener(*found):
            event.interrupt()

    for callback in [highs.cbMipInterrupt] if integer else [highs.cbSimplexInterrupt, highs.cbIpmInterrupt]:
        callback.subscribe(poll)


def _solution(highs: highspy.Highs, program: Program) -> Solution:
    status, info = highs.getModelStatus(), highs.getInfo()
    if status == _Status.kModelEmpty:
        return Solution(np.empty(0), program.offset, program.offset, finished=True)
    if status == _Status.kInfeasible:
        return Solution(None, -math.inf, -math.inf, finished=True)
    feasible = info.primal_solution_status == int(highspy.SolutionStatus.kSolutionStatusFeasible)
    finished = status == _Status.kOptimal
    values = np.array(highs.getSolution().col_value) if feasible or finished else None
    objective = -math.inf if values is None else float(program.objective @ values + program.offset)
    if not program.binary.any():
        bound = objective if finished else math.inf
    elif finished or (status in (_Status.kTimeLimit, _Status.kInterrupt) and info.mip_node_count >= 0):
        bound = max(info.mip_dual_bound, objective) if math.isfinite(info.mip_dual_bound) else math.inf
    else:
        bound = math.inf
    return Solution(values, objective, bound, finished, out_of_time=status == _Status.kTimeLimit)
