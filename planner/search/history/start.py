"""A new store: first bounds for every state and action, and a root that leads into the first step."""

import math

import numpy as np

from instances.arrays import Floats
from instances.limits import MAX_TABLE_ENTRIES, require_within
from planner.core.kernels import hot
from planner.core.process import Process
from planner.search.history import store as pools
from planner.search.history.store import DECIDED, NONE, ROOT, Store, empty_pools
from planner.search.informed import tighten_bounds
from planner.search.tables import Tables, fill_action_values, tables_of

# Rewards above this make the search stricter about small differences in probability.
_USUAL_REWARD = 1e3


def new_store(process: Process, signals: Floats) -> Store:
    tables, scale = tables_of(process), process.reward_scale
    shape = (process.horizon, int(tables.steps["states"].max()), tables.reward.shape[1])
    require_within("steps times states times joint actions", math.prod(shape), 5 * MAX_TABLE_ENTRIES)
    bounds, values = np.full((process.horizon + 1, tables.steps["situations"].max()), math.inf), np.empty(shape)
    bounds[-1] = 0.0
    tighten_bounds(tables, bounds, values)
    discounts = np.power(process.discount, np.arange(process.horizon), dtype=np.float64)
    _fill_discounted(tables, bounds, discounts, values)
    observations = [max(step.observation_counts) for step in process.steps]
    store = Store(
        **empty_pools(),
        tables=tables,
        action_values=values,
        discounts=discounts[: _deciding_steps(process)],
        observation_counts=np.array(observations),
        outcomes=np.zeros(tables.steps["outcomes"].max()),
        values=np.empty(shape[2]),
        signals=signals,
        observation_bits=max(int(max(observations) - 1).bit_length(), 1),
        least_gap=1e-14 * min(scale, _USUAL_REWARD),
        small_probability=_USUAL_REWARD / max(scale, _USUAL_REWARD),
        first_drop=0.01 * scale,
        turns=np.zeros(1, np.int64),
    )
    return _with_root(store, bounds[0, 0])


def _deciding_steps(process: Process) -> int:
    """If the last reward ignores the actions, the bounds of the step before are exact and the search ends there."""
    reward = process.steps[-1].reward
    return max(process.horizon - bool((reward == reward[:, :1]).all()), 1)


@hot
def _fill_discounted(tables: Tables, bounds: Floats, discounts: Floats, values: Floats) -> None:
    for h in range(len(values)):
        fill_action_values(tables, h, bounds[h + 1], values[h])
        for state in range(tables.steps[h].states):
            for action in range(values.shape[2]):
                values[h, state, action] *= discounts[h]


def _with_root(store: Store, upper: float) -> Store:
    """The root is a game before the first step, whose only rule is already chosen."""
    agents = len(store.tables.action_counts)
    if agents > len(store.types):
        store = store._replace(types=np.empty(agents, store.types.dtype), numbers=np.empty(agents, np.int32))
        store.pools["size"][[pools.TYPES, pools.NUMBERS]] = agents
    store.entries[0] = store.cells[0] = (1.0, 0, 0)
    store.beliefs[0] = (upper, -1, 0, 1, NONE, ROOT)
    store.games[0] = (-1, 0, 1, 0, 0, agents, 0)
    store.types[:agents] = 0
    store.types["agent"][:agents] = store.numbers[:agents] = np.arange(agents)
    store.nodes[ROOT] = (upper, -math.inf, 0, agents, NONE, NONE, NONE, DECIDED)
    used = store.pools["used"]
    used[[pools.ENTRIES, pools.CELLS, pools.BELIEFS, pools.GAMES, pools.NODES]] = 1
    used[[pools.TYPES, pools.NUMBERS]] = agents
    return store
