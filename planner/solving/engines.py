"""Which engine takes which problem. Engines are imported on use, as each brings its own libraries."""

from instances.errors import InputError, unknown_name
from instances.models.base import Model
from instances.models.factored import FactoredModel
from planner.core.answer import Answer, Memory
from planner.core.compiling import starting_up
from planner.core.control import Control
from planner.core.process import Process
from planner.reductions.views import process_of
from planner.reductions.windows import window_reduction
from planner.search.memoryless.engine import memoryless_answer
from planner.search.windows import team_window_answer

ENGINES = ("auto", "search", "mip")


def checked_engine(engine: str, solver: str | None) -> str:
    """Naming a solver asks for the MIP engine. One that is missing is refused before any work."""
    if engine not in ENGINES:
        raise unknown_name("engine", engine, ENGINES)
    if solver is not None and engine == "search":
        raise InputError("a solver applies to the MIP engine only; drop one of the two options")
    if solver is None:
        return engine
    with starting_up():
        from planner.programs.pulp_bridge import solver_name

    solver_name(solver)
    return "mip"


def model_answer(model: Model, memory: Memory, engine: str, control: Control, solver: str | None = None) -> Answer:
    if isinstance(model, FactoredModel):
        with starting_up():
            from planner.factored.engines import factored_answer

        return factored_answer(model, memory, engine, control, solver, process_answer)
    return process_answer(process_of(model), memory, engine, control, solver)


def process_answer(
    process: Process, memory: Memory, engine: str, control: Control, solver: str | None = None
) -> Answer:
    if memory != "full" and memory > 0:
        return _window_answer(process, memory, engine, control, solver)
    if engine == "mip":
        with starting_up():
            from planner.formulations.engine import mip_answer

        return mip_answer(process, memory, control, solver)
    if memory == "full":
        with starting_up():
            from planner.search.history.engine import history_answer

        return history_answer(process, control)
    if len(process.action_counts) == 1:
        with starting_up():
            from planner.search.lone.engine import lone_answer

        return lone_answer(process, control)
    return memoryless_answer(process, control)


def _window_answer(process: Process, memory: int, engine: str, control: Control, solver: str | None) -> Answer:
    # With nothing to see at the first step, a deterministic policy need not remember that step.
    blank_start = max(process.steps[0].observation_counts) == 1
    if memory >= process.horizon - 1 - blank_start:
        return process_answer(process, "full", engine, control, solver)
    reduction = window_reduction(process, memory)
    if engine == "mip" or len(process.action_counts) == 1:
        answer = process_answer(reduction.process, 0, engine, control, solver)
    else:
        answer = team_window_answer(process, reduction, control)
    return Answer(reduction.invert(answer.graphs), answer.upper_bound, answer.engine)
