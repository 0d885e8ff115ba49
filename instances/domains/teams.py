"""Seeded teams with one shared hidden state."""

from typing import Any

import numpy as np

from instances.domains.tables import joint_rows, random_emissions, random_rewards, random_rows, require_entries
from instances.models.builders import act_first, observe_first
from instances.models.decpomdp import DecPOMDP


def random_team(
    horizon: int,
    agents: int,
    states: int,
    actions: int,
    observations: int,
    alpha: float | None,
    per_step: bool,
    seed: int,
    order: str,
) -> DecPOMDP:
    """Agents that observe first earn by observation; a team that acts first earns R(s, a) in [0, 1]."""
    rng, observes_first = np.random.default_rng(seed), order == "observe-first"
    steps, rows = horizon if per_step else 1, (*[actions] * agents, states)
    require_entries(steps * actions**agents * states * max(states, 1 if observes_first else observations**agents))
    require_entries(steps * agents * actions * states * observations)
    common: dict[str, Any] = {
        "actions": [actions] * agents,
        "observations": [observations] * agents,
        "initial": random_rows(rng, states),
        "transition": random_rows(rng, max(steps - observes_first, 1), *rows, states),
        "horizon": horizon,
    }
    if observes_first:
        emissions = random_emissions(rng, (agents, steps, states, observations), alpha)
        rewards = random_rewards(rng, agents, steps, observations)
        return observe_first(emissions=list(emissions), rewards=list(rewards), **common)
    # What an agent sees depends on its own action.
    own = random_emissions(rng, (agents, steps, actions, states, observations), alpha)
    emission = joint_rows([own[m][:, played] for m, played in enumerate(np.indices(rows[:-1]))])
    emission = emission.reshape(steps, *rows, *[observations] * agents)
    return act_first(emission=emission, reward=rng.random((steps, *rows)), **common)


def crew(horizon: int, agents: int, states: int, actions: int, alpha: float, seed: int) -> DecPOMDP:
    """Everyone reads the plant's condition with noise, and earns more for a higher reading.

    Each step one agent, drawn at random, moves the plant together with its neighbour in a ring.
    So what one agent can add to the team's value stays about the same as the crew grows.
    """
    require_entries(actions**agents * states**2)
    rng = np.random.default_rng(seed)
    pairs = rng.dirichlet(np.full(states, 0.5), size=(agents, actions, actions, states))
    played = np.indices((actions,) * agents, sparse=True)
    return observe_first(
        states=[f"level{state}" for state in range(states)],
        actions=[actions] * agents,
        observations=[[f"reads{state}" for state in range(states)]] * agents,
        initial=rng.dirichlet(np.full(states, 4.0)),
        transition=sum(pairs[m, played[m], played[m - 1]] for m in range(agents)) / agents,
        emissions=list(random_emissions(rng, (agents, states, states), alpha)),
        rewards=[np.linspace(0, 1, states)] * agents,
        horizon=horizon,
    )
