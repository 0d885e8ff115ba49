"""Build a `DecPOMDP` from dense arrays. A table with one more leading axis differs by step."""

import math
from collections.abc import Sequence, Sized

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from instances.arrays import Floats
from instances.errors import InputError
from instances.models import checks
from instances.models.base import Agent, at_step
from instances.models.decpomdp import ActionSignals, DecPOMDP, StateSignals

Labels = int | Sequence[str]


def observe_first(
    *,
    actions: Sequence[Labels],
    observations: Sequence[Labels],
    initial: ArrayLike,
    transition: ArrayLike,
    emissions: Sequence[ArrayLike],
    rewards: Sequence[ArrayLike],
    states: Sequence[str] | None = None,
    agents: Sequence[str] | None = None,
    horizon: int | None = None,
    discount: float = 1.0,
    name: str = "model",
) -> DecPOMDP:
    """Agents observe, earn, then act.

    `actions` and `observations` hold each agent's names or count. Tables are
    `transition[a_1]..[a_n][s][s']`, `emissions[m][s][o]` and `rewards[m][o]`.
    """
    team, start = _team(agents, actions, observations), checks.numbers("initial", initial)
    signals = state_signals(team, start.size, emissions, rewards)
    return _model(team, states, start, transition, signals, horizon, discount, name)


def act_first(
    *,
    actions: Sequence[Labels],
    observations: Sequence[Labels],
    initial: ArrayLike,
    transition: ArrayLike,
    emission: ArrayLike,
    reward: ArrayLike,
    states: Sequence[str] | None = None,
    agents: Sequence[str] | None = None,
    horizon: int | None = None,
    discount: float = 1.0,
    name: str = "model",
) -> DecPOMDP:
    """Agents act, earn, then observe, as in .dpomdp files.

    Tables are `transition[a_1]..[a_n][s][s']`, `emission[a_1]..[a_n][s'][o_1]..[o_n]`, and
    `reward[a_1]..[a_n][s]` or `reward[a_1]..[a_n][s][s'][o_1]..[o_n]`.
    """
    team, start = _team(agents, actions, observations), checks.numbers("initial", initial)
    rows = (*(len(agent.actions) for agent in team), start.size)
    counts = tuple(len(agent.observations) for agent in team)
    seen = checks.by_step("the emission", emission, rows + counts)
    by_outcome = checks.numbers("the reward", reward).ndim > len(rows) + 1
    earned = checks.by_step("the reward", reward, (*rows, start.size, *counts) if by_outcome else rows)

    def signals_at(step: int) -> ActionSignals:
        emitted = csr_array(state_major(at_step(seen, step), rows))
        table = state_major(at_step(earned, step), rows)
        if by_outcome:
            return ActionSignals(emitted, np.zeros(len(table)).reshape(start.size, -1), csr_array(table))
        return ActionSignals(emitted, table.reshape(start.size, -1))

    signals = tuple(signals_at(step) for step in range(common_steps([seen, earned])))
    return _model(team, states, start, transition, signals, horizon, discount, name)


def state_signals(
    team: Sequence[Agent], states: int, emissions: Sequence[ArrayLike], rewards: Sequence[ArrayLike]
) -> tuple[StateSignals, ...]:
    """From each agent's emission and reward, shared or by step."""
    if not len(emissions) == len(rewards) == len(team):
        raise InputError(f"each of the {len(team)} agents needs one emission and one reward")
    seen, earned = [], []
    for agent, emission, reward in zip(team, emissions, rewards, strict=True):
        count = len(agent.observations)
        seen.append(checks.by_step(f"the emission of {agent.name}", emission, (states, count)))
        earned.append(checks.by_step(f"the reward of {agent.name}", reward, (count,)))
    return tuple(
        StateSignals(tuple(at_step(e, step) for e in seen), tuple(at_step(r, step) for r in earned))
        for step in range(common_steps([*seen, *earned]))
    )


def labelled(what: str, labels: Labels) -> checks.Names:
    """Names from a list of names or a count."""
    if isinstance(labels, int | np.integer):
        return checks.names_for(what, None, int(labels))
    return checks.names_for(what, labels, len(labels))


def _team(names: Sequence[str] | None, actions: Sequence[Labels], observations: Sequence[Labels]) -> tuple[Agent, ...]:
    if len(actions) != len(observations):
        raise InputError(f"{len(actions)} agents have actions, but {len(observations)} have observations")
    names = checks.names_for("agents", names, len(actions), "agent")
    return tuple(
        Agent(name, labelled(f"actions of {name}", own), labelled(f"observations of {name}", seen))
        for name, own, seen in zip(names, actions, observations, strict=True)
    )


def common_steps(tables: Sequence[Sized]) -> int:
    """The number of steps of tables that are each shared or given by step."""
    steps = max(len(table) for table in tables)
    for table in tables:
        checks.require_steps("an emission or reward", len(table), steps)
    return steps


def state_major(table: Floats, rows: tuple[int, ...]) -> Floats:
    """`table[a_1]..[a_n][s]...` as a matrix with one row per (s, joint action)."""
    return table.reshape(math.prod(rows[:-1]), rows[-1], -1).swapaxes(0, 1).reshape(math.prod(rows), -1)


def _model(
    team: tuple[Agent, ...],
    states: Sequence[str] | None,
    initial: Floats,
    transition: ArrayLike,
    signals: tuple[StateSignals, ...] | tuple[ActionSignals, ...],
    horizon: int | None,
    discount: float,
    name: str,
) -> DecPOMDP:
    rows = (*(len(agent.actions) for agent in team), initial.size)
    moves = checks.by_step("the transition", transition, (*rows, initial.size))
    return DecPOMDP(
        name=name,
        stated_horizon=horizon,
        discount=discount,
        agents=team,
        states=checks.names_for("states", states, initial.size),
        initial=initial,
        transitions=tuple(csr_array(state_major(table, rows)) for table in moves),
        signals=signals,
    )
