"""Cheap upper bounds on the optimum from every situation, which both searches start from."""

import math

import numpy as np

from instances.arrays import Floats
from planner.core.kernels import compiled, inner
from planner.search.tables import Tables, fill_action_values

_MAX_SHARED_WORK = 300_000_000


@compiled
def tighten_bounds(tables: Tables, bounds: Floats, values: Floats) -> None:
    """Lower `bounds[h, situation]` to what a team that shares its signal could earn on the next bounds.

    `values` is scratch.
    """
    payoff = np.zeros((len(tables.signal_starts), tables.reward.shape[1]))
    touched = np.zeros(len(payoff), dtype=np.int64)
    used = np.zeros(len(payoff), dtype=np.int64)
    for h in range(len(tables.steps) - 1, -1, -1):
        step = tables.steps[h]
        fill_action_values(tables, h, bounds[h + 1], values[h])
        entries = (
            tables.entry_starts[step.first_situation + step.situations] - tables.entry_starts[step.first_situation]
        )
        if entries * payoff.shape[1] > _MAX_SHARED_WORK:
            _tighten_by_state(tables, h, values[h], bounds[h])
            continue
        for situation in range(step.situations):
            count, row = 0, step.first_situation + situation
            for entry in range(tables.entry_starts[row], tables.entry_starts[row + 1]):
                outcome = step.first_outcome + tables.entry_outcome[entry]
                signal, own = tables.outcome_signal[outcome], values[h, tables.outcome_state[outcome]]
                touched[count] = signal
                count += 1 - used[signal]
                used[signal] = 1
                for joint in range(len(own)):
                    payoff[signal, joint] += tables.entry_probability[entry] * own[joint]
            total = 0.0
            for i in range(count):
                best, used[touched[i]] = -math.inf, 0
                for joint in range(payoff.shape[1]):
                    best, payoff[touched[i], joint] = max(best, payoff[touched[i], joint]), 0.0
                total += best
            bounds[h, situation] = min(bounds[h, situation], total)


@inner
def _tighten_by_state(tables: Tables, h: int, values: Floats, bounds: Floats) -> None:
    """Looser, as the team sees the state, but without a pass over joint actions for each entry."""
    step = tables.steps[h]
    for state in range(step.states):
        for joint in range(1, values.shape[1]):
            values[state, 0] = max(values[state, 0], values[state, joint])
    for situation in range(step.situations):
        total, row = 0.0, step.first_situation + situation
        for entry in range(tables.entry_starts[row], tables.entry_starts[row + 1]):
            state = tables.outcome_state[step.first_outcome + tables.entry_outcome[entry]]
            total += tables.entry_probability[entry] * values[state, 0]
        bounds[situation] = min(bounds[situation], total)
