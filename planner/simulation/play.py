"""Plays policy graphs in an environment, a batch of episodes at a time."""

import numpy as np
from numba import njit

from estimation.episodes import MAX_AGENT_STEPS, Episodes
from instances.arrays import Floats, Ints
from instances.environments.protocol import Environment
from instances.environments.simulators import environment as environment_of
from instances.errors import InputError
from instances.limits import require_within
from instances.models.base import Model
from planner.policies.given import GivenPolicy, given_graphs
from planner.policies.graph import Graphs, PackedGraphs, packed


def simulate(model: Model | Environment, policy: GivenPolicy, episodes: int, seed: int = 0) -> Episodes:
    """Play `policy` in a model or an environment. The same seed gives the same episodes."""
    if not isinstance(episodes, int | np.integer) or episodes < 1:
        raise InputError(f"the number of episodes must be a whole number from 1, not {episodes!r}")
    environment = environment_of(model) if isinstance(model, Model) else model
    graphs = given_graphs(environment.shape, policy)
    return play(environment, graphs, int(episodes), np.random.default_rng(seed))


def play(environment: Environment, graphs: Graphs | PackedGraphs, count: int, rng: np.random.Generator) -> Episodes:
    """`count` episodes under `graphs`, which must fit. Pack them first to play many small batches."""
    shape = environment.shape
    horizon, agents = shape.horizon, len(shape.agents)
    require_within("agent-steps", count * horizon * agents, MAX_AGENT_STEPS, "play fewer episodes at a time")
    policy = graphs if isinstance(graphs, PackedGraphs) else packed(graphs)
    seen = np.empty((count, horizon + 1, agents), dtype=np.int32)
    actions = np.empty((count, horizon, agents), dtype=np.int32)
    rewards = np.empty((count, horizon, agents if shape.observes_first else 1))
    for first in range(0, count, environment.batch_limit):
        batch = slice(first, first + environment.batch_limit)
        _play_batch(environment, policy, rng, seen[batch], actions[batch], rewards[batch])
    return Episodes.recorded(shape, seen, actions, rewards)


def _play_batch(
    environment: Environment, policy: PackedGraphs, rng: np.random.Generator, seen: Ints, actions: Ints, rewards: Floats
) -> None:
    """Fill `seen`, `actions` and `rewards`."""
    count, horizon, agents = actions.shape
    nodes = np.zeros((count, agents), dtype=np.int64)
    seen[:, 0] = environment.reset(count, rng)
    for step in range(horizon):
        chosen = _choose(*policy, step, seen, rng.random((count, agents)), nodes, actions)
        seen[:, step + 1], rewards[:, step], _ = environment.step(chosen)


@njit(cache=True, nogil=True)
def _choose(
    choice: Floats,
    successor: Ints,
    starts: Ints,
    node_counts: Ints,
    observation_counts: Ints,
    action_counts: Ints,
    step: int,
    seen: Ints,
    chances: Floats,
    nodes: Ints,
    record: Ints,
) -> Ints:
    """Draw every agent's action, note it in `record` and move `nodes` on."""
    chosen = np.empty(nodes.shape, np.int64)
    for episode in range(len(nodes)):
        for m in range(len(action_counts)):
            node, observation = nodes[episode, m], seen[episode, step, m]
            if not (0 <= observation < observation_counts[m, step] and 0 <= node < node_counts[m, step]):
                raise InputError("the policy has no rule for an observation that the environment gave")
            at = starts[m, step] + (node * observation_counts[m, step] + observation) * action_counts[m]
            action, total = 0, 0.0
            for a in range(action_counts[m] - 1):
                total += choice[at + a]
                action += total <= chances[episode, m]
            # Rounding in the total must not select an action without probability.
            while action > 0 and choice[at + action] == 0.0:
                action -= 1
            chosen[episode, m] = record[episode, step, m] = action
            nodes[episode, m] = successor[at + action]
    return chosen
