"""Everything that the memoryless search holds between calls, so that it can pause and resume."""

from typing import Any, NamedTuple

import numpy as np

from instances.arrays import Floats, Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within
from planner.search.tables import Tables

# What a frame does next.
START, EXPAND, CHOOSE, ASK, DONE = range(5)
NO_CORNER = -1

_FRAME = np.dtype(
    [
        ("phase", "i8"),
        ("depth", "i8"),
        ("corner", "i8"),  # the single situation that this frame solves, if any
        ("low", "i8"),  # the fingerprint of its distribution
        ("high", "i8"),
        ("floor", "f8"),  # values up to here need not be exact
        ("best", "f8"),
        ("ceiling", "f8"),  # the largest bound that was pruned
        ("tolerance", "f8"),
        ("resolution", "f8"),  # probabilities are multiplied by this and rounded for the memo
        ("values_stale", "i8"),  # bounds of the next step fell since `values` was filled
        ("questions", "i8"),  # asked since the game was opened
        # The question to the next step, about the rows that are fixed:
        ("earned", "f8"),
        ("promised", "f8"),  # their share of the game's bound
        ("needed", "f8"),  # what they must be worth for the node to survive
        ("mass", "f8"),
        ("support", "i8"),
        ("cursor", "i8"),
    ]
)
_NODE = np.dtype(
    [
        ("bound", "f8"),
        ("loss", "f8"),  # proved shortfall of the fixed rows against the game's payoffs
        ("open_mass", "f8"),  # of the rows that were not fixed when that was last asked
    ]
)


class Search(NamedTuple):
    """One frame per step: a frame only ever waits for the next step's."""

    frames: Any
    nodes: Any  # [h, depth]
    children: Floats  # [h, depth, action]: bounds of the untried actions
    outcomes: Floats  # [h, outcome]: the frame's distribution
    values: Floats  # [h, state, joint action]
    bounds: Floats  # [h, situation]: upper bounds on the optimum from there
    demand: Floats  # [h, situation]: how much a tighter bound is wanted; -inf once it is exact
    asked: Ints  # [h, i]: the situations of the question
    asked_mass: Floats  # [h, situation]
    rules: Ints  # [h, label]: the frame's best rule
    last: int  # the last step with a choice that matters; bounds after it are exact


def empty_search(tables: Tables, depths: int, labels: int) -> Search:
    steps, joint_actions = len(tables.steps), tables.reward.shape[1]
    states, situations, outcomes = (int(tables.steps[part].max()) for part in ("states", "situations", "outcomes"))
    entries = steps * (states * joint_actions + outcomes + 4 * situations)
    require_within(
        "entries of the search's bound tables", entries, 5 * MAX_TABLE_ENTRIES, "reduce the horizon or memory"
    )
    bounds = np.full((steps + 1, situations), np.inf)
    bounds[steps] = 0.0
    return Search(
        frames=np.zeros(steps, _FRAME),
        nodes=np.zeros((steps, depths + 1), _NODE),
        children=np.zeros((steps, depths, int(tables.action_counts.max()))),
        outcomes=np.zeros((steps, outcomes)),
        values=np.zeros((steps, states, joint_actions)),
        bounds=bounds,
        demand=np.zeros((steps, situations)),
        asked=np.zeros((steps, situations), np.int64),
        asked_mass=np.zeros((steps, situations)),
        rules=np.zeros((steps, labels), np.int64),
        last=_last_choice(tables),
    )


def _last_choice(tables: Tables) -> int:
    for h in range(len(tables.steps) - 1, 0, -1) if tables.discount else ():
        step = tables.steps[h]
        for table, first in ((tables.reward, step["first_state"]), (tables.successor, step["first_successor"])):
            rows = table[first : first + step["states"]]
            if (rows != rows[:, :1]).any():
                return h
    return 0
