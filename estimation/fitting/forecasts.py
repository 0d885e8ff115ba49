"""How well each step of each episode was predicted by a fit to earlier episodes only."""

import math

import numpy as np

from estimation.chain import ChainShape
from estimation.sequences import Steps
from estimation.sequential import SequentialFit
from instances.arrays import Floats

_GROWTH = 1.5
# Forecasts from more entries than this at once would take too much memory.
_ENTRIES_AT_ONCE = 2**22


def forecast_scores(shape: ChainShape, steps: Steps, rng: np.random.Generator) -> Floats:
    """`[episode, step]`: the log-probability of the observation given its episode so far; 0 after the end."""
    fit, scores = SequentialFit(shape, 0.5, rng), np.empty(steps.observations.shape)
    start, most = 0, max(_ENTRIES_AT_ONCE // shape.states**2, 1)
    while start < len(scores):
        stop = min(max(math.ceil(start * _GROWTH), start + 8), start + most)
        batch = steps.part(start, stop)
        scores[start:stop] = _scores(shape, fit.theta, batch)
        if stop < len(scores):
            fit.observe(batch)
        start = stop
    return scores


def _scores(shape: ChainShape, theta: Floats, steps: Steps) -> Floats:
    initial, transition, emission = shape.split(theta)
    # The last block serves the move STAY, which is -1.
    moves = np.concatenate([transition.reshape(-1, shape.states, shape.states), np.eye(shape.states)[None]])
    emits = emission.reshape(-1, shape.states, shape.observations)
    belief, chances = initial[None], np.ones(steps.observations.shape)
    for step, (move, emit, seen) in enumerate(zip(*(array.T for array in steps), strict=True)):
        over = seen < 0
        if step:
            belief = np.einsum("es,est->et", belief, moves[np.where(over, -1, move)])
        belief = belief * np.where(over[:, None], 1.0, emits[emit, :, seen])
        chances[:, step] = belief.sum(axis=1)
        belief /= chances[:, [step]]
    return np.log(chances)
