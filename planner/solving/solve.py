"""`planner.solve`."""

from instances.models.base import Model
from planner.core.answer import Memory, checked_memory
from planner.core.control import Control, Progress
from planner.solving.engines import checked_engine, model_answer
from planner.solving.plan import Plan, certified


def solve(
    model: Model,
    memory: Memory = 0,
    engine: str = "auto",
    solver: str | None = None,
    time_limit: float | None = None,
    memory_limit: float | None = None,
    progress: Progress | None = None,
) -> Plan:
    """The best policy among those that remember `memory` past steps (or "full" histories).

    `engine` is "auto", "search" or "mip"; `solver` names any solver that PuLP finds. After
    `time_limit` seconds, `memory_limit` GB or Ctrl-C, the plan holds the best policy so far and a
    valid upper bound. `progress(seconds, value, upper_bound)` is called while the engine runs.
    """
    control = Control(time_limit, memory_limit, progress)
    return solve_under(control, model, checked_memory(memory), checked_engine(engine, solver), solver)


def solve_under(control: Control, model: Model, memory: Memory, engine: str, solver: str | None) -> Plan:
    answer = control.run(lambda: model_answer(model, memory, engine, control, solver))
    return certified(model, answer, memory, control)
