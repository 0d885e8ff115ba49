"""The small standard benchmarks: tiger, Dec-Tiger, the broadcast channel and the recycling robots."""

import numpy as np
from scipy.sparse import csr_array

from instances.domains.tables import alike_agents, independent, joint_names, joint_rows, noisy_identity, require_entries
from instances.models.builders import act_first
from instances.models.decpomdp import ActionSignals, DecPOMDP


def tiger(horizon: int, accuracy: float, left: float) -> DecPOMDP:
    """Listening costs 1; the tiger's door costs 100 and the other pays 10."""
    return _tiger_game(horizon, accuracy, left, [-1, -100, 10])


def dectiger(horizon: int, accuracy: float, left: float) -> DecPOMDP:
    """As tiger, for two. Meeting the tiger together halves the harm, and the treasure pays each opener."""
    return _tiger_game(horizon, accuracy, left, [[-2, -101, 9], [-101, -50, -100], [9, -100, 20]])


def _tiger_game(horizon: int, accuracy: float, left: float, payoff: list[int] | list[list[int]]) -> DecPOMDP:
    """`payoff` is by each agent's action (listen, open left, open right) with the tiger on the left."""
    tiger_left = np.array(payoff)
    agents = tiger_left.ndim
    tiger_right = tiger_left[np.ix_(*[[0, 2, 1]] * agents)]
    # Opening any door starts the game afresh, and nobody hears anything of use.
    transition, emission = np.full((3**agents, 2, 2), 0.5), np.full((3**agents, 2, 2**agents), 0.5**agents)
    transition[0], emission[0] = np.eye(2), joint_rows([noisy_identity(2, accuracy)] * agents)
    return act_first(
        states=["tiger-left", "tiger-right"],
        actions=[["listen", "open-left", "open-right"]] * agents,
        observations=[["hear-left", "hear-right"]] * agents,
        initial=[left, 1 - left],
        transition=transition.reshape(*tiger_left.shape, 2, 2),
        emission=emission.reshape(*tiger_left.shape, 2, *[2] * agents),
        reward=np.stack([tiger_left, tiger_right], axis=-1),
        horizon=horizon,
    )


def broadcast(horizon: int, agents: int, busy_rate: float, quiet_rate: float, accuracy: float) -> DecPOMDP:
    """Each node buffers one message and starts full. Sending empties the buffer, and pays 1 if nobody else sends."""
    require_entries(8**agents)
    buffers = []
    for rate in [busy_rate] + [quiet_rate] * (agents - 1):
        buffer = np.tile([1 - rate, rate], (2, 2, 1))
        buffer[1, 1] = [0, 1]
        buffers.append(buffer)
    full = np.indices((2,) * agents).reshape(agents, -1).T
    sends = 1 - full
    senders = sends.sum(axis=1)
    heard = joint_rows([noisy_identity(2, accuracy)[(senders < 2).astype(int)]] * agents)
    return DecPOMDP(
        stated_horizon=horizon,
        agents=alike_agents("node", agents, ["send", "wait"], ["collision", "no-collision"]),
        states=joint_names(["empty", "full"], agents),
        initial=full.prod(axis=1),
        transitions=(independent(buffers),),
        signals=(ActionSignals(csr_array(np.tile(heard, (len(full), 1))), (full @ sends.T) * (senders == 1)),),
    )


def recycling(horizon: int, agents: int, rescue: float) -> DecPOMDP:
    """A small can pays 2, and the big one 5 if every robot goes for it. Each robot sees its own battery.

    Searching on a low battery can run it flat: then the team collects nothing, and that robot is
    rescued and recharged.
    """
    # By battery (high, low) and action (recharge, small can, big can).
    ends_high = np.array([[1, 0.7, 0.5], [1, 0.2, 0.3]])
    runs_flat = np.array([[0, 0, 0], [0, 0.2, 0.3]])
    transition = independent([np.stack([ends_high, 1 - ends_high], axis=-1)] * agents)
    batteries = np.indices((2,) * agents).reshape(agents, -1, 1)
    actions = np.indices((3,) * agents).reshape(agents, 1, -1)
    risks = runs_flat[batteries, actions]
    cans = 2 * (actions == 1).sum(axis=0) + 5 * (actions == 2).all(axis=0)
    reward = (1 - risks).prod(axis=0) * cans - rescue * risks.sum(axis=0)
    return DecPOMDP(
        stated_horizon=horizon,
        agents=alike_agents("robot", agents, ["recharge", "small-can", "big-can"], ["high", "low"]),
        states=joint_names(["high", "low"], agents),
        initial=np.eye(1, 2**agents)[0],
        transitions=(transition,),
        signals=(ActionSignals(independent([np.eye(2)[:, None].repeat(3, axis=1)] * agents), reward),),
    )
