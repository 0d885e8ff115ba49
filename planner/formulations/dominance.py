"""Drops an action where another is at least as good in every state and whatever the others do.

Exact for the unconstrained optimum only: a further constraint can make a dropped action the
best one. The bottleneck is comparing each pair of an agent's actions over the outcomes.
"""

from dataclasses import dataclass

import numpy as np

from instances.arrays import Floats, Ints
from planner.core.process import Process
from planner.formulations.cases import distinct, equal_rows


@dataclass(frozen=True, eq=False)
class Prospects:
    """By state and joint action: the reward, the least and most that can follow, and a label of the next kernel."""

    reward: Floats
    least: Floats
    most: Floats
    kernel: Ints


def prospects(process: Process) -> list[Prospects]:
    """One for each step, from the best and worst that a team could do with the state visible."""
    labels = {step: equal_rows(step.transition)[1] for step in process.distinct_steps}
    shape = process.steps[-1].reward.shape
    found = [Prospects(process.steps[-1].reward, np.zeros(shape), np.zeros(shape), np.zeros(shape, dtype=int))]
    for step, following in zip(process.steps[-2::-1], process.steps[:0:-1], strict=True):
        later = found[-1]
        by_state = np.stack([(later.reward + later.least).min(axis=1), (later.reward + later.most).max(axis=1)], 1)
        ahead = process.discount * (following.transition @ (following.emission @ by_state[following.states]))
        least, most = ahead.T.reshape(2, *step.reward.shape)
        found.append(Prospects(step.reward, least, most, labels[following].reshape(step.reward.shape)))
    return found[::-1]


def drop_dominated(ahead: Prospects, states: Ints, seen: Ints, standing: list[Ints]) -> None:
    """Point `standing[m][o, a]` at a surviving action that is at least as good as `a`.

    `states` and `seen` list the outcomes that can occur. Survivors point at themselves.
    """
    first, _ = distinct(states, *seen.T)
    states, seen = states[first], seen[first]
    present, state = np.unique(states, return_inverse=True)
    counts = tuple(table.shape[1] for table in standing)
    for m, table in enumerate(standing):
        reward, least, most, kernel = (
            np.moveaxis(values[present].reshape(-1, *counts), m + 1, 0).reshape(counts[m], len(present), -1)
            for values in (ahead.reward, ahead.least, ahead.most, ahead.kernel)
        )
        for action in reversed(range(counts[m])):
            gain = reward - reward[action] + np.where(kernel == kernel[action], 0.0, least - most[action])
            beats = table == np.arange(counts[m])
            beats[:, action] = False
            np.logical_and.at(beats, seen[:, m], (gain >= 0).all(axis=2).T[state])
            dropped = (table == action) & beats.any(axis=1, keepdims=True)
            table[...] = np.where(dropped, beats.argmax(axis=1)[:, None], table)
