"""The optimum of a team whose agents remember a few steps.

It is the memoryless optimum over windows. That search is weak where long windows nearly hold
the whole history, but just there the optimum over whole histories tends to fit in the window.
So the two searches take turns: the second lends its bound, and its policy cut to the window.
"""

from planner.core.answer import Answer
from planner.core.compiling import starting_up
from planner.core.control import Control
from planner.core.process import Process
from planner.evaluation.forward import process_value
from planner.reductions.windows import WindowReduction
from planner.search.memoryless.engine import MemorylessSearch

_HEAD_START = 4
_MOST_TURNS = 16


def team_window_answer(process: Process, reduction: WindowReduction, control: Control) -> Answer:
    """The answer for `reduction.process`, which is `process` seen through windows."""
    search = MemorylessSearch(reduction.process, control)
    if not any(control.stopped or search.advance() for _ in range(_HEAD_START)):
        _consult_histories(process, reduction, search, control)
    return search.finish()


def _consult_histories(
    process: Process, reduction: WindowReduction, search: MemorylessSearch, control: Control
) -> None:
    with starting_up():
        from planner.search.history.engine import HistorySearch

    # Its values are not those of window policies, and its memory running out ends nothing else.
    aside = Control(memory_limit=control.memory_bytes / 3e9)
    histories = HistorySearch(process, aside)
    for _ in range(_MOST_TURNS):
        histories.advance()
        search.cap(histories.upper_bound)
        if histories.solved:
            graphs = reduction.project(histories.answer().graphs)
            search.adopt(graphs, process_value(reduction.process, graphs))
        if histories.solved or aside.stopped or control.stopped or search.advance():
            return
