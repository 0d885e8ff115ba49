"""How long a round lasts: until the episodes, or the visits to some cell, have doubled.

Episodes come in batches, and none may be thrown away, so each batch is sized from the rates seen so far.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np

from estimation.sequential import SequentialFit
from instances.arrays import Floats
from instances.models.base import Model

GROWTH = 2.0
# A cell may always gain this many visits, as so few change no decision.
_LEAST_VISITS = 4.0
_RAMP = 8
_CLOSE_ENOUGH = 0.2
_BATCH_AGENT_STEPS = 2**22


def largest_batch(shape: Model) -> int:
    return max(_BATCH_AGENT_STEPS // (shape.horizon * len(shape.agents)), 1)


def visits_of(fits: Iterable[SequentialFit]) -> Floats:
    return np.concatenate([fit.data.visits for fit in fits], axis=None)


def pace(advance: Callable[[int], object], visits: Callable[[], Floats], episodes: int, shape: Model) -> None:
    """Call `advance(count)` until it is time to replan; `episodes` were played before this round."""
    before = visits()
    room = np.maximum(before * (GROWTH - 1), _LEAST_VISITS)
    most = max(math.ceil(episodes * (GROWTH - 1)), 1)
    played, count = 0, min(int(room.min(initial=most)), most)
    while count > _CLOSE_ENOUGH * played:
        count = min(count, largest_batch(shape))
        advance(count)
        played += count
        used = float(((visits() - before) / room).max(initial=played / most))
        count = min(round(played / used) - played, _RAMP * played)
