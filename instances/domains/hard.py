"""The families behind the regret lower bounds: bandits in disguise.

States are visible and start low. The next one is high, which pays the team 1, with probability
1/2, or 1/2 + gap after one hidden joint action. No joint action says anything about another.
"""

from typing import Any

import numpy as np

from instances.arrays import Floats
from instances.domains.tables import require_entries
from instances.errors import InputError
from instances.models import checks
from instances.models.builders import observe_first
from instances.models.decpomdp import DecPOMDP
from instances.models.factored import FactoredAgent, FactoredModel
from instances.models.local import LocalTables

_LEVELS = ("low", "high")


def hard_general(horizon: int, agents: int, actions: int, gap: float, best: Any, seed: int) -> DecPOMDP:
    """`actions ** agents` arms; the agents share the prize equally."""
    return observe_first(
        states=_LEVELS,
        actions=[actions] * agents,
        observations=[_LEVELS] * agents,
        initial=[1, 0],
        transition=_arms(agents, actions, gap, best, seed),
        emissions=[np.eye(2)] * agents,
        rewards=[[0, 1 / agents]] * agents,
        horizon=horizon,
    )


def hard_factored(horizon: int, parents: int, actions: int, gap: float, best: Any, seed: int) -> FactoredModel:
    """`actions ** (parents + 1)` arms. Only the last agent earns, and all the others are its parents."""
    arms = np.moveaxis(_arms(parents + 1, actions, gap, best, seed), parents, 0)
    idle = LocalTables.checked("a parent", (actions,), [1, 0], [np.eye(2)] * actions, np.eye(2), [0, 0])
    earning = LocalTables.checked("the last agent", arms.shape[:-2], [1, 0], arms, np.eye(2), [0, 1])
    names = checks.names_for("actions", None, actions)
    team = [FactoredAgent(f"agent{m}", names, _LEVELS, _LEVELS, (), idle) for m in range(parents)]
    last = FactoredAgent(f"agent{parents}", names, _LEVELS, _LEVELS, tuple(range(parents)), earning)
    return FactoredModel(stated_horizon=horizon, agents=(*team, last))


def _arms(agents: int, actions: int, gap: float, best: Any, seed: int) -> Floats:
    """`[a_1]..[a_n][s][s']`. `best` is each agent's action, as a sequence or as text such as 1-0-1."""
    require_entries(4 * actions**agents)
    if best is None:
        best = np.random.default_rng(seed).integers(actions, size=agents)
    chosen = [str(action).strip() for action in (best.split("-") if isinstance(best, str) else np.ravel(best))]
    if len(chosen) != agents or not set(chosen) <= set(map(str, range(actions))):
        example = "-".join("0" * agents)
        raise InputError(f"best needs an action from 0 to {actions - 1} for each of {agents} agents, as in {example}")
    table = np.full((*[actions] * agents, 2, 2), 0.5)
    table[tuple(map(int, chosen))] = [0.5 - gap, 0.5 + gap]
    return table
