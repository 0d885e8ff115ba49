"""A new store: first bounds for every state and action, and a root that leads into the first step."""

import math

import numpy as np

from instances.arrays import Floats
from instances.limits import MAX_TABLE_ENTRIES, require_within
from planner.core.process import Process
from planner.search.history import store as pools
from planner.search.history.store import DECIDED, NONE, ROOT, Store, empty_pools
from planner.search.informed import tighten_bounds
from planner.search.tables import tables_of

KNOBS = np.array([0, 1.0, 0.1, 0.25, 4, 10000, 4, 4, 200, 0, 0.02, 3, 0.1, 0.1, 1.3, 1, 16, 2000, 50, 0.05])


def new_store(process: Process, signals: Floats) -> Store:
    tables = tables_of(process)
    states, actions = tables.steps["states"], tables.reward.shape[1]
    shape = (process.horizon, int(states.max()), actions)
    require_within("steps times states times joint actions", math.prod(shape), 5 * MAX_TABLE_ENTRIES)
    bounds, values = np.full((process.horizon + 1, tables.steps["situations"].max()), math.inf), np.zeros(shape)
    bounds[-1] = 0.0
    tighten_bounds(tables, bounds, values)
    discounts = float(process.discount) ** np.arange(process.horizon)
    values *= discounts[:, None, None]
    observations = np.array([max(step.observation_counts) for step in process.steps])
    store = Store(
        *empty_pools(),
        tables=tables,
        action_values=values,
        discounts=discounts,
        observation_counts=observations,
        outcomes=np.zeros(tables.steps["outcomes"].max()),
        values=np.empty(actions),
        signals=signals,
        observation_bits=max(int(observations.max() - 1).bit_length(), 1),
        least_gap=1e-14 * process.reward_scale,
        first_drop=0.01 * process.reward_scale,
        turns=np.zeros(1, np.int64),
        knobs=KNOBS,
        stats=np.zeros(8, np.int64),
    )
    return _with_root(store, bounds[0, 0])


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
