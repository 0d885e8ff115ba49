"""The memoryless optimum of a lone agent, by two exact searches that take turns.

Fixing a step at a time suits few observations and long horizons; splitting on the most doubtful
variable suits many observations. Neither foresees its running time, so the first to finish wins.
Turns are counted, not timed, so that the same problem always gives the same policy.
"""

from collections.abc import Iterator

from instances.errors import TooLargeError
from planner.core.answer import Answer
from planner.core.control import Control
from planner.core.process import Process
from planner.evaluation.forward import process_value
from planner.search.lone.branching import LoneSearch
from planner.search.memoryless.engine import MemorylessSearch

_MANY_OBSERVATIONS = 16
_MOST_TURNS = 64

_Kind = type[LoneSearch] | type[MemorylessSearch]


def lone_answer(process: Process, control: Control) -> Answer:
    searches: dict[_Kind, LoneSearch | MemorylessSearch] = {}
    refused: set[_Kind] = set()
    for kind in _turns(process):
        if kind not in searches and kind not in refused:
            try:
                searches[kind] = kind(process, control)
            except TooLargeError:
                refused.add(kind)
                if len(refused) == 2:
                    raise
        if kind in searches and searches[kind].advance():
            return searches[kind].answer()
        if searches and control.stopped:
            break
    answers = [search.answer() for search in searches.values()]
    best = max(answers, key=lambda answer: process_value(process, answer.graphs))
    return Answer(best.graphs, min(answer.upper_bound for answer in answers), best.engine)


def _turns(process: Process) -> Iterator[_Kind]:
    """The likelier search has a head start. The step-by-step one lengthens its turns; the other takes more of them."""
    if max(step.observation_counts[0] for step in process.distinct_steps) >= _MANY_OBSERVATIONS:
        yield from [LoneSearch] * _MOST_TURNS
    turns = 1 / 8
    while True:
        yield MemorylessSearch
        yield from [LoneSearch] * int(turns)
        turns = min(2 * turns, _MOST_TURNS)
