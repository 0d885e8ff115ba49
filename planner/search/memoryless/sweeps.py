"""Local improvement of a memoryless policy, by passes over all steps. A heuristic."""

import math

import numpy as np

from instances.arrays import Bools, Floats, Ints
from planner.core.kernels import compiled, inner
from planner.search.tables import Tables, add_situation, fill_action_values

# Mass lent to every outcome, so that observations which the policy never meets get sound actions.
_WHAT_IF = 1e-12
_MAX_SWEEPS = 30


@inner
def _joint_action(tables: Tables, label_starts: Ints, rule: Ints, signal: int) -> int:
    joint = 0
    for agent in range(len(tables.action_counts)):
        joint += rule[label_starts[agent] + tables.signal_observations[signal, agent]] * tables.action_strides[agent]
    return joint


@compiled
def play_step(tables: Tables, label_starts: Ints, h: int, rule: Ints, outcomes: Floats) -> float:
    """Fill `outcomes[h + 1]` from `outcomes[h]` under `rule`, and return the step's reward."""
    step, earned, last = tables.steps[h], 0.0, h + 1 == len(tables.steps)
    masses = np.zeros(1 if last else tables.steps[h + 1].situations)
    for signal in range(step.first_signal, step.first_signal + step.signals):
        joint = _joint_action(tables, label_starts, rule, signal)
        for outcome in range(tables.signal_starts[signal], tables.signal_starts[signal + 1]):
            state, mass = tables.outcome_state[outcome], outcomes[h, outcome - step.first_outcome]
            earned += mass * tables.reward[step.first_state + state, joint]
            masses[tables.successor[step.first_successor + state, joint]] += mass
    if not last:
        for outcome in range(outcomes.shape[1]):
            outcomes[h + 1, outcome] = 0.0
        for situation in range(len(masses)):
            if masses[situation] > 0.0:
                add_situation(tables, h + 1, situation, masses[situation], outcomes[h + 1])
    return earned


@compiled
def improve(
    tables: Tables, label_starts: Ints, rules: Ints, guide: Floats, fresh: Bools, outcomes: Floats, tolerance: float
) -> float:
    """Let agents best-respond step by step until none gains, and return the value of `rules[h, label]`.

    The first sweep trusts `guide[h, situation]` for what follows; the others, the policy's own values.
    Steps marked `fresh` start from what the guide advises rather than from their rule.
    """
    steps, previous, value = len(tables.steps), -math.inf, 0.0
    values = np.empty((len(tables.reward), tables.reward.shape[1]))
    gains = np.empty((rules.shape[1] + 1, tables.reward.shape[1]))
    worth, outcome_worth = np.zeros(guide.shape), np.empty(outcomes.shape[1])
    for sweep in range(_MAX_SWEEPS):
        value, weight = 0.0, 1.0
        for h in range(steps):
            fill_action_values(tables, h, worth[h + 1] if sweep else guide[h + 1], values)
            if sweep == 0 and fresh[h]:
                _seed_rule(tables, label_starts, h, rules[h], outcomes[h], values, gains)
            _respond(tables, label_starts, h, rules[h], outcomes[h], values, gains)
            value += weight * play_step(tables, label_starts, h, rules[h], outcomes)
            weight *= tables.discount
        if value <= previous + tolerance:
            break
        previous = value
        for h in range(steps - 1, 0, -1):
            fill_action_values(tables, h, worth[h + 1], values)
            _back_up(tables, label_starts, h, rules[h], values, outcome_worth, worth[h])
    return value


@inner
def _seed_rule(
    tables: Tables, label_starts: Ints, h: int, rule: Ints, outcomes: Floats, values: Floats, scratch: Floats
) -> None:
    """Each observation takes its part in the best joint action of its likeliest signal."""
    step, payoff, likeliest = tables.steps[h], scratch[-1], scratch[:-1, 0]
    for label in range(len(likeliest)):
        likeliest[label] = 0.0
    for signal in range(step.first_signal, step.first_signal + step.signals):
        total, best = 0.0, 0
        for joint in range(len(payoff)):
            payoff[joint] = 0.0
        for outcome in range(tables.signal_starts[signal], tables.signal_starts[signal + 1]):
            mass = outcomes[outcome - step.first_outcome] + _WHAT_IF
            total += mass
            for joint in range(len(payoff)):
                payoff[joint] += mass * values[tables.outcome_state[outcome], joint]
        for joint in range(len(payoff)):
            if payoff[joint] > payoff[best]:
                best = joint
        for agent in range(len(tables.action_counts)):
            label = label_starts[agent] + tables.signal_observations[signal, agent]
            if total > likeliest[label]:
                likeliest[label], rule[label] = total, tables.own_actions[best, agent]


@inner
def _respond(
    tables: Tables, label_starts: Ints, h: int, rule: Ints, outcomes: Floats, values: Floats, gains: Floats
) -> None:
    step = tables.steps[h]
    for agent in range(len(tables.action_counts)):
        actions, stride = tables.action_counts[agent], tables.action_strides[agent]
        for label in range(label_starts[agent], label_starts[agent + 1]):
            for action in range(actions):
                gains[label, action] = 0.0
        for signal in range(step.first_signal, step.first_signal + step.signals):
            label = label_starts[agent] + tables.signal_observations[signal, agent]
            others = _joint_action(tables, label_starts, rule, signal) - rule[label] * stride
            for outcome in range(tables.signal_starts[signal], tables.signal_starts[signal + 1]):
                mass = outcomes[outcome - step.first_outcome] + _WHAT_IF
                for action in range(actions):
                    gains[label, action] += mass * values[tables.outcome_state[outcome], others + action * stride]
        for label in range(label_starts[agent], label_starts[agent + 1]):
            for action in range(actions):
                if gains[label, action] > gains[label, rule[label]]:
                    rule[label] = action


@inner
def _back_up(
    tables: Tables, label_starts: Ints, h: int, rule: Ints, values: Floats, outcome_worth: Floats, worth: Floats
) -> None:
    step = tables.steps[h]
    for signal in range(step.first_signal, step.first_signal + step.signals):
        joint = _joint_action(tables, label_starts, rule, signal)
        for outcome in range(tables.signal_starts[signal], tables.signal_starts[signal + 1]):
            outcome_worth[outcome - step.first_outcome] = values[tables.outcome_state[outcome], joint]
    for situation in range(step.situations):
        total, row = 0.0, step.first_situation + situation
        for entry in range(tables.entry_starts[row], tables.entry_starts[row + 1]):
            total += tables.entry_probability[entry] * outcome_worth[tables.entry_outcome[entry]]
        worth[situation] = total
