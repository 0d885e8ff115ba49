"""For one agent: rule out actions that no optimal policy needs, given the actions still allowed.

Switching one observation from action b to a changes the value by a linear function of the
distribution at that step. Its coefficients are bounded below by the best and worst allowed
futures, and its least value over the allowed pasts by a backward pass. If that is not negative,
b goes. Each removal tightens the others. Exact; the bottleneck is the backward pass, which is
shared among a batch of switches.
"""

import math
from typing import NamedTuple

import numpy as np

from instances.arrays import Bools, Floats, Ints
from planner.core.kernels import compiled, inner
from planner.search.tables import Tables, add_situation

_BATCH = 16
_LOOKBACK = 5


class Scratch(NamedTuple):
    case_starts: Ints  # [situation]: its first case; a case is a run of entries with one signal
    case_entries: Ints  # [case]: its first entry
    mix: Floats  # [h, outcome]: the distribution when all allowed actions are equally likely
    live: Floats  # [h, situation]: likewise
    high: Floats  # [h, outcome, action]: the best allowed future
    low: Floats
    gain: Floats  # [outcome]: of the switch in hand
    signed: Floats  # [outcome], zero between uses
    switches: Ints  # [lane, (signal, to, from)]
    lanes: Floats  # [outcome, lane]: each switch's gains
    least: Floats  # [2, situation, lane]


def with_scratch(tables: Tables) -> tuple[Tables, Scratch]:
    """The tables with each situation's entries grouped by signal, and room to work."""
    steps, counts = tables.steps, np.diff(tables.entry_starts)
    situation = np.repeat(np.arange(len(counts)), counts)
    order = np.lexsort((tables.entry_outcome, situation))
    tables = tables._replace(
        entry_outcome=tables.entry_outcome[order], entry_probability=tables.entry_probability[order]
    )
    firsts, owners = np.unique(steps["first_situation"], return_index=True)
    first_outcome = steps["first_outcome"][owners][np.searchsorted(firsts, situation, side="right") - 1]
    signal = tables.outcome_signal[first_outcome + tables.entry_outcome]
    case_entries = np.flatnonzero(np.diff(situation * len(tables.signal_starts) + signal, prepend=-1, append=-1))
    outcomes, situations, actions = steps["outcomes"].max(), steps["situations"].max(), tables.reward.shape[1]
    return tables, Scratch(
        case_starts=np.searchsorted(case_entries, tables.entry_starts),
        case_entries=case_entries,
        mix=np.zeros((len(steps), outcomes)),
        live=np.zeros((len(steps) + 1, situations)),
        high=np.zeros((len(steps), outcomes, actions)),
        low=np.zeros((len(steps), outcomes, actions)),
        gain=np.zeros(outcomes),
        signed=np.zeros(outcomes),
        switches=np.zeros((_BATCH, 3), dtype=np.int64),
        lanes=np.zeros((max(outcomes, 2), _BATCH)),
        least=np.zeros((2, situations, _BATCH)),
    )


@compiled
def narrow(
    tables: Tables, scratch: Scratch, allowed: Bools, rivals: Bools, tie: float, margin: float
) -> tuple[float, int]:
    """One pass over `allowed[h, signal, action]`; returns a bound (-inf if none is left) and the work done.

    An allowed action removes another that it matches within `tie`. A rival, which was set aside
    for another branch, must beat it by `margin`: then no optimal policy at all plays it.
    """
    _spread(tables, scratch, allowed)
    high, low, work = np.zeros(scratch.live.shape[1]), np.zeros(scratch.live.shape[1]), 0
    for h in range(len(tables.steps) - 1, -1, -1):
        step, count = tables.steps[h], 0
        for outcome in range(step.outcomes):
            state = tables.outcome_state[step.first_outcome + outcome]
            for action in range(allowed.shape[2]):
                reward = tables.reward[step.first_state + state, action]
                onward = tables.successor[step.first_successor + state, action]
                scratch.high[h, outcome, action] = reward + tables.discount * high[onward]
                scratch.low[h, outcome, action] = reward + tables.discount * low[onward]
        for signal in range(step.signals):
            for old in range(allowed.shape[2]):
                for new in range(allowed.shape[2]):
                    possible = allowed[h, signal, old] and (allowed[h, signal, new] or rivals[h, signal, new])
                    if new == old or not possible:
                        continue
                    mean, worst, cost = _switch_gains(tables, scratch, allowed, h, signal, new, old)
                    needed, work = -tie if allowed[h, signal, new] else margin, work + cost
                    if worst >= 0.0 and allowed[h, signal, new]:
                        allowed[h, signal, old] = False
                    elif mean >= needed:
                        count = _queue(tables, scratch, h, signal, new, old, count)
                    if count == _BATCH:
                        work, count = work + _judge(tables, scratch, allowed, h, count, tie, margin), 0
        if count:
            work += _judge(tables, scratch, allowed, h, count, tie, margin)
        work += _back_up(tables, scratch, allowed, h, high, low)
        for signal in range(step.signals):
            if _choices(allowed[h, signal]) == 0:
                return -math.inf, work
    return high[0], work


@inner
def _choices(allowed: Bools) -> int:
    count = 0
    for action in range(len(allowed)):
        count += allowed[action]
    return count


@inner
def _spread(tables: Tables, scratch: Scratch, allowed: Bools) -> None:
    scratch.live[0, 0] = 1.0
    for h in range(len(tables.steps)):
        step, mix, following = tables.steps[h], scratch.mix[h], scratch.live[h + 1]
        for outcome in range(len(mix)):
            mix[outcome] = 0.0
        for situation in range(len(following)):
            following[situation] = 0.0
            if scratch.live[h, situation] > 0.0:
                add_situation(tables, h, situation, scratch.live[h, situation], mix)
        for outcome in range(step.outcomes):
            own = allowed[h, tables.outcome_signal[step.first_outcome + outcome]]
            onward = tables.successor[step.first_successor + tables.outcome_state[step.first_outcome + outcome]]
            for action in range(len(own)):
                if own[action] and mix[outcome] > 0.0:
                    # Underflow must not make a possible situation look impossible.
                    following[onward[action]] += max(mix[outcome] / _choices(own), 1e-150)


@inner
def _back_up(tables: Tables, scratch: Scratch, allowed: Bools, h: int, high: Floats, low: Floats) -> int:
    """Also for situations that are not live, as a rival may lead there."""
    step = tables.steps[h]
    for situation in range(step.situations):
        row, high[situation], low[situation] = step.first_situation + situation, 0.0, 0.0
        for case in range(scratch.case_starts[row], scratch.case_starts[row + 1]):
            begin, end = np.uint64(scratch.case_entries[case]), np.uint64(scratch.case_entries[case + 1])
            own = allowed[h, tables.outcome_signal[step.first_outcome + tables.entry_outcome[begin]]]
            best, worst = -math.inf, math.inf
            for action in range(len(own)):
                if own[action]:
                    most, least = 0.0, 0.0
                    for entry in range(begin, end):
                        most += tables.entry_probability[entry] * scratch.high[h, tables.entry_outcome[entry], action]
                        least += tables.entry_probability[entry] * scratch.low[h, tables.entry_outcome[entry], action]
                    best, worst = max(best, most), min(worst, least)
            high[situation] += best
            low[situation] += worst
    return tables.entry_starts[step.first_situation + step.situations] - tables.entry_starts[step.first_situation]


@inner
def _switch_gains(
    tables: Tables, scratch: Scratch, allowed: Bools, h: int, signal: int, new: int, old: int
) -> tuple[float, float, int]:
    """Fill `gain` for the signal's outcomes; return its mean under `mix`, its least, and the work."""
    step, mean, worst, work = tables.steps[h], 0.0, 0.0, 0
    at = step.first_signal + signal
    for outcome in range(tables.signal_starts[at], tables.signal_starts[at + 1]):
        own, state, gain = outcome - step.first_outcome, tables.outcome_state[outcome], 0.0
        if scratch.mix[h, own] > 0.0:
            reward, onward = tables.reward[step.first_state + state], tables.successor[step.first_successor + state]
            gain = reward[new] - reward[old]
            if onward[new] != onward[old]:
                add_situation(tables, h + 1, np.int64(onward[new]), 1.0, scratch.signed)
                add_situation(tables, h + 1, np.int64(onward[old]), -1.0, scratch.signed)
                gain += tables.discount * _least_difference(tables, scratch, allowed, h + 1)
                work += tables.steps[h + 1].outcomes
        scratch.gain[own], mean, worst = gain, mean + scratch.mix[h, own] * gain, min(worst, gain)
    return mean, worst, work


@inner
def _least_difference(tables: Tables, scratch: Scratch, allowed: Bools, h: int) -> float:
    """The least value of the signed measure in `signed`: both sides must play the same rule at step h."""
    step, total, signed = tables.steps[h], 0.0, scratch.signed
    for signal in range(step.signals):
        begin = np.uint64(tables.signal_starts[step.first_signal + signal] - step.first_outcome)
        end = np.uint64(tables.signal_starts[step.first_signal + signal + 1] - step.first_outcome)
        least, size = math.inf, 0.0
        for outcome in range(begin, end):
            size += abs(signed[outcome])
        if size == 0.0:
            continue
        for action in range(allowed.shape[2]):
            if allowed[h, signal, action]:
                value = 0.0
                for outcome in range(begin, end):
                    weight = signed[outcome]
                    value += min(weight * scratch.low[h, outcome, action], weight * scratch.high[h, outcome, action])
                least = min(least, value)
        total += least
        for outcome in range(begin, end):
            signed[outcome] = 0.0
    return total


@inner
def _queue(tables: Tables, scratch: Scratch, h: int, signal: int, new: int, old: int, lane: int) -> int:
    step = tables.steps[h]
    scratch.switches[lane, 0], scratch.switches[lane, 1], scratch.switches[lane, 2] = signal, new, old
    for outcome in range(step.outcomes):
        own = tables.outcome_signal[step.first_outcome + outcome] == signal
        scratch.lanes[outcome, lane] = scratch.gain[outcome] if own else 0.0
    return lane + 1


@inner
def _judge(tables: Tables, scratch: Scratch, allowed: Bools, h: int, count: int, tie: float, margin: float) -> int:
    """Find each queued switch's least gain over the allowed pasts, and remove what is beaten."""
    step, least, work = tables.steps[h], scratch.least[h & 1], 0
    for situation in range(step.situations):
        if scratch.live[h, situation] > 0.0:
            row, total = step.first_situation + situation, least[situation]
            for lane in range(len(total)):
                total[lane] = 0.0
            for entry in range(tables.entry_starts[row], tables.entry_starts[row + 1]):
                _add_scaled(total, tables.entry_probability[entry], scratch.lanes[tables.entry_outcome[entry]])
    first = max(h - _LOOKBACK, 0)
    for earlier in range(h - 1, first - 1, -1):
        work += _pull_back(tables, scratch, allowed, earlier)
    for lane in range(count):
        gain = math.inf
        for situation in range(tables.steps[first].situations):
            if scratch.live[first, situation] > 0.0:
                gain = min(gain, scratch.least[first & 1, situation, lane])
        signal, new, old = scratch.switches[lane, 0], scratch.switches[lane, 1], scratch.switches[lane, 2]
        if gain * tables.discount**h > margin or (gain >= -tie and allowed[h, signal, new]):
            allowed[h, signal, old] = False
    return 4 * work


@inner
def _add_scaled(total: Floats, weight: float, added: Floats) -> None:
    for lane in range(_BATCH):
        total[lane] += weight * added[lane]


@inner
def _pull_back(tables: Tables, scratch: Scratch, allowed: Bools, h: int) -> int:
    """From the next step's least gains to this step's, choosing the worst allowed action case by case."""
    step, later, work = tables.steps[h], scratch.least[(h + 1) & 1], 0
    worst, value = scratch.lanes[0], scratch.lanes[1]
    for situation in range(step.situations):
        if scratch.live[h, situation] == 0.0:
            continue
        row, total = step.first_situation + situation, scratch.least[h & 1, situation]
        for lane in range(_BATCH):
            total[lane] = 0.0
        for case in range(scratch.case_starts[row], scratch.case_starts[row + 1]):
            begin, end = scratch.case_entries[case], scratch.case_entries[case + 1]
            own = allowed[h, tables.outcome_signal[step.first_outcome + tables.entry_outcome[begin]]]
            for lane in range(_BATCH):
                worst[lane] = math.inf
            for action in range(len(own)):
                if own[action]:
                    for lane in range(_BATCH):
                        value[lane] = 0.0
                    for entry in range(np.uint64(begin), np.uint64(end)):
                        state = tables.outcome_state[step.first_outcome + tables.entry_outcome[entry]]
                        onward = later[tables.successor[step.first_successor + state, action]]
                        _add_scaled(value, tables.entry_probability[entry], onward)
                    for lane in range(_BATCH):
                        worst[lane] = min(worst[lane], value[lane])
                    work += end - begin
            _add_scaled(total, 1.0, worst)
    return work
