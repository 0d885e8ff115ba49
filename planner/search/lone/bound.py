"""A policy and an upper bound for the memoryless policies that use only the allowed actions.

1. Backwards, each case takes its own best action. Any policy's value is that relaxed optimum less
   its *regrets*, each weighted by the chance of reaching its case.
2. Forwards, each variable takes the action of least regret. This is the *reference* policy.
3. Backwards, as much of the reference's regret as possible is shown to be unavoidable. In a case,
   the *stake* of the reference action is its regret plus the *claims* of the cases that follow, and
   the stake of any other action, which escapes those claims, is its regret alone. Summed over the
   cases of a variable, the least stake is certain to be lost, and the cases claim just enough to
   cover it for every action. What the reference stakes beyond that is the variable's *doubt*.

The bound is the reference's value plus all doubts; docs/factored.md has the proof. A pass costs
a few multiplications for each entry of the graph.
"""

from typing import NamedTuple

import numpy as np

from instances.arrays import Bools, Floats, Ints
from planner.core.kernels import hot, inner
from planner.search.lone.cases import Cases


class Work(NamedTuple):
    """`allowed` is the input, `played` and `doubts` are results, and the rest is scratch."""

    allowed: Bools  # [variable, action]
    played: Ints  # [variable]
    doubts: Floats  # [variable]
    losses: Floats  # [variable, action]: the regrets of its cases, weighted by `reach`; then their stakes
    regrets: Floats  # [case, action]; then the stakes
    worth: Floats  # [case]: first its relaxed optimum, then its claim
    reach: Floats  # [case]
    onward: Floats  # [state, action]: first the relaxed optimum, then the expected claim
    flow: Floats  # [state, action]


def empty_work(cases: Cases) -> Work:
    variables, count, actions = len(cases.case_starts) - 1, len(cases.belief_starts) - 1, cases.rewards.shape[1]
    return Work(
        allowed=np.ones((variables, actions), dtype=np.bool_),
        played=np.zeros(variables, dtype=np.int64),
        doubts=np.zeros(variables),
        losses=np.zeros((variables, actions)),
        regrets=np.zeros((count, actions)),
        worth=np.zeros(count),
        reach=np.zeros(count),
        onward=np.zeros(cases.rewards.shape),
        flow=np.zeros(cases.rewards.shape),
    )


@hot
def assess(cases: Cases, work: Work) -> tuple[float, float]:
    """The reference policy's value, and the upper bound."""
    horizon, (states, actions) = len(cases.state_starts) - 1, cases.rewards.shape
    for h in range(horizon - 1, -1, -1):
        _relax(cases, work, h)
    relaxed = value = _expected(cases, states * actions, work.worth)
    for case in range(len(work.reach)):
        work.reach[case] = 0.0
    _push(cases, states * actions, 1.0, work.reach)
    for h in range(horizon):
        value -= _choose(cases, work, h)
    bound = value
    for h in range(horizon - 1, -1, -1):
        for state in range(cases.state_starts[h], cases.state_starts[h + 1]):
            for a in range(actions):
                used = work.flow[state, a] > 0.0
                work.onward[state, a] = _expected(cases, state * actions + a, work.worth) if used else 0.0
        for v in range(cases.variable_starts[h], cases.variable_starts[h + 1]):
            work.doubts[v] = _claim(cases, work, v)
            bound += work.doubts[v]
    return value, min(bound, relaxed)


@inner
def _expected(cases: Cases, row: int, worth: Floats) -> float:
    total = 0.0
    for move in range(np.uint64(cases.move_starts[row]), np.uint64(cases.move_starts[row + 1])):
        total += cases.moves[move] * worth[cases.move_cases[move]]
    return total


@inner
def _push(cases: Cases, row: int, flow: float, reach: Floats) -> None:
    for move in range(np.uint64(cases.move_starts[row]), np.uint64(cases.move_starts[row + 1])):
        reach[cases.move_cases[move]] += flow * cases.moves[move]


@inner
def _believed(cases: Cases, case: int, table: Floats, action: int) -> float:
    total = 0.0
    for entry in range(np.uint64(cases.belief_starts[case]), np.uint64(cases.belief_starts[case + 1])):
        total += cases.beliefs[entry] * table[cases.belief_states[entry], np.uint64(action)]
    return total


@inner
def _relax(cases: Cases, work: Work, h: int) -> None:
    actions = cases.rewards.shape[1]
    for state in range(cases.state_starts[h], cases.state_starts[h + 1]):
        for a in range(actions):
            work.onward[state, a] = cases.rewards[state, a] + _expected(cases, state * actions + a, work.worth)
    for v in range(cases.variable_starts[h], cases.variable_starts[h + 1]):
        for case in range(cases.case_starts[v], cases.case_starts[v + 1]):
            best = -np.inf
            for a in range(actions):
                if work.allowed[v, a]:
                    work.regrets[case, a] = _believed(cases, case, work.onward, a)
                    best = max(best, work.regrets[case, a])
            work.worth[case] = best
            for a in range(actions):
                work.regrets[case, a] = best - work.regrets[case, a] if work.allowed[v, a] else 0.0


@inner
def _choose(cases: Cases, work: Work, h: int) -> float:
    """Pick the reference's rule, pass its flow to the next step, and return its regret."""
    actions, lost = cases.rewards.shape[1], 0.0
    for state in range(cases.state_starts[h], cases.state_starts[h + 1]):
        for a in range(actions):
            work.flow[state, a] = 0.0
    for v in range(cases.variable_starts[h], cases.variable_starts[h + 1]):
        # Ties, as in a variable that is never reached, go to the action that is best over all its cases.
        best, least = np.int64(0), (np.inf, np.inf)
        for a in range(actions):
            loss, overall = 0.0, 0.0
            for case in range(cases.case_starts[v], cases.case_starts[v + 1]):
                loss += work.reach[case] * work.regrets[case, a]
                overall += work.regrets[case, a]
            work.losses[v, a] = loss
            if work.allowed[v, a] and (loss < least[0] or (loss == least[0] and overall < least[1])):
                best, least = np.int64(a), (loss, overall)
        work.played[v] = best
        lost += least[0]
        for case in range(cases.case_starts[v], cases.case_starts[v + 1]):
            if work.reach[case] > 0.0:
                for entry in range(cases.belief_starts[case], cases.belief_starts[case + 1]):
                    work.flow[cases.belief_states[entry], best] += work.reach[case] * cases.beliefs[entry]
    for state in range(cases.state_starts[h], cases.state_starts[h + 1]):
        for a in range(actions):
            if work.flow[state, a] > 0.0:
                _push(cases, state * actions + a, work.flow[state, a], work.reach)
    return lost


@inner
def _claim(cases: Cases, work: Work, v: int) -> float:
    """Set the claims of a variable's cases, and return its doubt."""
    first, end, played = cases.case_starts[v], cases.case_starts[v + 1], work.played[v]
    actions, stakes = cases.rewards.shape[1], work.regrets
    for case in range(first, end):
        least = 0.0
        if work.reach[case] > 0.0:
            following = _believed(cases, case, work.onward, played)
            stakes[case, played] += following
            work.losses[v, played] += work.reach[case] * following
            least = stakes[case, played]
            for a in range(actions):
                if work.allowed[v, a]:
                    least = min(least, stakes[case, a])
        work.worth[case] = least
    certain = work.losses[v, played]
    for a in range(actions):
        if work.allowed[v, a]:
            certain = min(certain, work.losses[v, a])
    # Every action must stake `certain` within the claims; raise them by a share of what it has above them.
    for a in range(actions):
        if work.allowed[v, a]:
            excess = 0.0
            for case in range(first, end):
                excess += work.reach[case] * max(stakes[case, a] - work.worth[case], 0.0)
            owed = certain - (work.losses[v, a] - excess)
            if owed > 0.0 and excess > 0.0:
                share = min(owed / excess, 1.0)
                for case in range(first, end):
                    work.worth[case] += share * max(stakes[case, a] - work.worth[case], 0.0)
    return work.losses[v, played] - certain
