"""How far logged episodes agree with a policy, and the price of letting the policy choose the data.

Which steps count depends on the actions that the policy can play. So that it may itself have been
chosen from the same episodes, each confidence set spreads its delta over all such patterns of
actions by a prefix code, and pays for the rules that the episodes consult.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from estimation.episodes import ABSENT
from instances.arrays import Floats, Ints
from planner.policies.graph import Graphs, Layer


class Move(NamedTuple):
    """Some agents' `actions[episode, agent]` at one step, the policy's `chances` of them, and its code's length."""

    actions: Ints
    chances: Floats
    nats: float


class Agreement:
    def __init__(self, graphs: Graphs, views: Ints, actions: Ints) -> None:
        """`views` and `actions` are `[episode, step, agent]`."""
        self._actions = np.maximum(actions, 0)
        self._chances, self._nats = np.empty(actions.shape), np.empty(actions.shape[1:])
        for m, graph in enumerate(graphs):
            nodes: Ints = np.zeros(len(actions), dtype=np.intp)
            agreeing = np.ones(len(actions), dtype=np.bool_)
            for step, layer in enumerate(graph):
                seen, played = views[:, step, m], actions[:, step, m]
                agreeing &= played != ABSENT
                consulted = np.zeros(layer.choice.shape[:2], dtype=np.bool_)
                consulted[nodes[agreeing], seen[agreeing]] = True
                onward = len(graph[step + 1].choice) if step + 1 < len(graph) else 1
                self._nats[step, m] = _code_length(layer, consulted, onward)
                self._chances[:, step, m] = np.where(played == ABSENT, 1.0, layer.choice[nodes, seen, played])
                agreeing &= self._chances[:, step, m] > 0
                nodes = layer.successor[nodes, seen, played]

    def move(self, step: int, agents: Sequence[int]) -> Move:
        """Step -1 comes before the first observation, and has no actions."""
        columns = list(agents) if step >= 0 else []
        chances = self._chances[:, step, columns].prod(axis=1)
        return Move(self._actions[:, step, columns], chances, float(self._nats[step, columns].sum()))


def _code_length(layer: Layer, consulted: np.ndarray, onward: int) -> float:
    """The next layer's size, then each consulted rule's set of actions and their successors."""
    actions, sizes = layer.choice.shape[2], np.count_nonzero(layer.choice[consulted], axis=1)
    # Half of the prior goes to single actions, a quarter to all of them, and a quarter to other sets.
    sets = np.where(sizes == 1, math.log(2 * actions), math.log(4) + (sizes < actions) * actions * math.log(2))
    return math.log(onward * (onward + 1)) + float(sets.sum() + sizes.sum() * math.log(onward))
