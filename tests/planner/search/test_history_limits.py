import signal
import threading

import numpy as np
import pytest

import instances
import planner
from planner.core.control import BOUND, VALUE, Control
from planner.evaluation.forward import process_value
from planner.reductions.views import process_of
from planner.search.history.engine import HistorySearch, history_answer
from planner.search.history.store import used_bytes
from planner.search.relaxations import shared_observation_answer, visible_state_value
from tests.support.oracle import random_model

ENDLESS = random_model(11, (3, 3), (3, 3), states=6, horizon=20)


def assert_stopped(plan, reason):
    assert plan.status == reason
    assert planner.evaluate(ENDLESS, "uniform") < plan.value < plan.upper_bound
    assert plan.upper_bound <= visible_state_value(process_of(ENDLESS))


def test_time_limit_keeps_a_policy():
    assert_stopped(planner.solve(ENDLESS, memory="full", time_limit=0.2), "time_limit")


def test_ctrl_c_keeps_a_policy():
    def interrupt_once(seconds, value, bound):
        if np.isfinite(bound) and not sent.is_set():
            sent.set()
            signal.raise_signal(signal.SIGINT)

    sent = threading.Event()
    assert_stopped(planner.solve(ENDLESS, memory="full", progress=interrupt_once), "interrupted")


@pytest.mark.parametrize("gigabytes", [1e-6, 0.02])
def test_the_store_keeps_within_the_memory_limit_unwatched(gigabytes):
    control, process = Control(memory_limit=gigabytes), process_of(ENDLESS)
    search = HistorySearch(process, control)
    empty = used_bytes(search.store)
    while not control.stopped:
        search.advance()
    assert control.reason == "memory_limit"
    assert used_bytes(search.store) <= max(control.memory_bytes, empty)
    answer = search.answer()
    assert control.signals[VALUE] == pytest.approx(process_value(process, answer.graphs))
    assert control.signals[VALUE] < control.signals[BOUND] == answer.upper_bound


@pytest.mark.parametrize("engine", [history_answer, shared_observation_answer])
def test_a_search_stopped_before_it_starts_still_bounds_the_optimum(engine):
    process, control = process_of(random_model(5, horizon=5)), Control()
    control.stop("time_limit")
    assert engine(process, Control()).upper_bound < engine(process, control).upper_bound < np.inf


@pytest.mark.parametrize(
    "model", [instances.load("dectiger", horizon=9), random_model(7, (3, 3), horizon=8)], ids=["tiger", "random"]
)
def test_every_pause_brackets_the_optimum(model):
    process, brackets = process_of(model), []
    search = HistorySearch(process, Control())
    while not search.solved:
        search.advance()
        answer = search.answer()
        value = process_value(process, answer.graphs)
        assert value >= search.value - 1e-9
        brackets.append((value, answer.upper_bound))
    values, bounds = zip(*brackets, strict=True)
    assert len(brackets) > 1
    assert max(values) <= min(bounds) + 1e-9
    assert values[-1] == pytest.approx(bounds[-1])
