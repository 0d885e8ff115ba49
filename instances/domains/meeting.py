"""Two robots meet on a square grid. They start at the top right and the bottom left."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Floats, Ints
from instances.domains.tables import alike_agents, independent, joint_names
from instances.models.decpomdp import ActionSignals, DecPOMDP

_MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1), "stay": (0, 0)}


def meeting_grid(horizon: int, size: int, slip: float) -> DecPOMDP:
    """A step that ends with both in one cell pays 1."""
    transition = independent([_moves(size, slip)] * 2)
    reward = (transition @ np.eye(size**2).ravel()).reshape(size**4, -1)
    walls = np.tile([0, *[2] * (size - 2), 1], size)
    return _model(horizon, size, transition, reward, walls, ["wall-left", "wall-right", "no-wall"][: walls.max() + 1])


def meeting_corners(horizon: int, size: int, slip: float) -> DecPOMDP:
    """A step that starts with both at the top left, or both at the bottom right, pays 1."""
    transition = independent([_moves(size, slip)] * 2)
    reward = np.zeros((size**4, len(_MOVES) ** 2))
    reward[[0, -1]] = 1
    return _model(horizon, size, transition, reward, np.arange(size**2), _cells(size))


def _cells(size: int) -> list[str]:
    return [f"r{row}c{column}" for row, column in np.ndindex(size, size)]


def _moves(size: int, slip: float) -> Floats:
    """`[cell, action, cell']`. A slip is any of the other four moves; staying is safe, and walls block."""
    places = np.indices((size, size)).reshape(2, -1, 1) + np.array(list(_MOVES.values())).T[:, None, :]
    reached = np.eye(size**2)[np.ravel_multi_index(tuple(places), (size, size), mode="clip")]
    made = np.where(np.eye(len(_MOVES), dtype=bool), 1 - slip, slip / 4)
    made[-1] = np.eye(len(_MOVES))[-1]
    return made @ reached


def _model(
    horizon: int, size: int, transition: csr_array, reward: Floats, seen: Ints, observations: Sequence[str]
) -> DecPOMDP:
    emission = np.eye(len(observations))[seen][:, None].repeat(len(_MOVES), axis=1)
    initial = np.zeros((size,) * 4)
    initial[0, -1, -1, 0] = 1
    return DecPOMDP(
        stated_horizon=horizon,
        agents=alike_agents("robot", 2, list(_MOVES), observations),
        states=joint_names(_cells(size), 2),
        initial=initial.ravel(),
        transitions=(transition,),
        signals=(ActionSignals(independent([emission] * 2), reward),),
    )
