"""The ladder of optima, from no information to a visible state."""

import dataclasses
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

from instances.errors import TooLargeError
from instances.models.base import Model
from planner.core.answer import Memory
from planner.core.control import Control, Progress
from planner.evaluation.forward import process_value
from planner.evaluation.value import evaluate
from planner.reductions.views import process_of
from planner.search.relaxations import centralised, shared_observation_answer, visible_state_value
from planner.solving.plan import meets
from planner.solving.solve import solve_under

DEFAULT_SECONDS = 60.0
_SHARED, _VISIBLE = "shared observations (POMDP)", "visible state (MDP)"


@dataclass(frozen=True)
class Rung:
    """The optimum of this class lies between `value` and `upper_bound`, which meet if it is "optimal"."""

    name: str
    status: str = "not_reached"
    value: float = -math.inf
    upper_bound: float = math.inf


def bounds(
    model: Model,
    time_limit: float | None = DEFAULT_SECONDS,
    memory_limit: float | None = None,
    progress: Progress | None = None,
) -> list[Rung]:
    """Random, memoryless, each window, full, POMDP and MDP values, as far as `time_limit` allows.

    Each class holds the ones before it, so a rung that is not solved is bracketed by the others.
    """
    overall = Control(time_limit, memory_limit)
    windows = range(1, model.horizon - 1)
    rungs = {name: Rung(name) for name in ("memoryless", *map(_window_name, windows), "full", _SHARED, _VISIBLE)}
    random_value = evaluate(model, "uniform")

    def climb(name: str, share: float, measure: Callable[[Control], tuple[float, float]]) -> bool:
        seconds = overall.seconds_left * share
        if rungs[name].status != "optimal" and seconds > 0 and not overall.stopped:
            control = Control(seconds, memory_limit, progress)
            try:
                lower, upper = measure(control)
                rungs[name] = Rung(name, control.reason or "unproved", lower, upper)
            except TooLargeError:
                rungs[name] = Rung(name, "too_large")
            if control.reason == "interrupted":
                overall.stop("interrupted")
            rungs.update(zip(rungs, _bracketed(model, list(rungs.values()), random_value), strict=True))
        return rungs[name].status == "optimal"

    def optimum(memory: Memory) -> Callable[[Control], tuple[float, float]]:
        def measure(control: Control) -> tuple[float, float]:
            plan = solve_under(control, model, memory, "auto", None)
            return plan.value, plan.upper_bound

        return measure

    climb(_VISIBLE, 1.0, lambda _: _visible_state(model))
    climb("memoryless", 1 / 4, optimum(0))
    climb(_SHARED, 1 / 4, lambda control: _shared_observations(model, control))
    climb("full", 1 / 2 if windows else 1.0, optimum("full"))
    for window in windows:
        if not climb(_window_name(window), 1.0, optimum(window)):
            break
    return [Rung("random", "exact", random_value, random_value), *rungs.values()]


def _window_name(window: int) -> str:
    return f"window {window}"


def _bracketed(model: Model, rungs: list[Rung], floor: float) -> list[Rung]:
    lowers = list(itertools.accumulate((rung.value for rung in rungs), max, initial=floor))[1:]
    uppers = list(itertools.accumulate((rung.upper_bound for rung in rungs[::-1]), min))[::-1]
    return [
        dataclasses.replace(
            rung, value=lower, upper_bound=upper, status="optimal" if meets(model, lower, upper) else rung.status
        )
        for rung, lower, upper in zip(rungs, lowers, uppers, strict=True)
    ]


def _visible_state(model: Model) -> tuple[float, float]:
    value = visible_state_value(process_of(model))
    return value, value


def _shared_observations(model: Model, control: Control) -> tuple[float, float]:
    process = process_of(model)
    answer = control.run(lambda: shared_observation_answer(process, control))
    return process_value(centralised(process), answer.graphs), answer.upper_bound
