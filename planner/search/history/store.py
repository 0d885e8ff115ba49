"""Everything the search knows, in flat pools that compiled code fills and Python enlarges.

A *belief* is the distribution over states after one joint history. A *game* is the team's position
before it acts at one step: each agent has one of its *types* (a class of its own histories), and each
*cell* is a combination of types with its probability and belief. A *node* is a game whose first
types have been given actions; it bounds the best reward from there on. Games have probability 1,
and rewards are discounted to step 0.
"""

import math
from typing import Any, NamedTuple, cast

import numpy as np

from instances.arrays import Floats, Ints
from planner.core.kernels import hot
from planner.search.calling import routine
from planner.search.tables import Tables

NONE = -1
ROOT = 0


def _record(**fields: str) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


# A weighted number. A list of terms that has a header keeps its length in the header's `target`.
TERM = _record(weight="f8", target="i4", label="i4")
BELIEF = _record(upper="f8", step="i4", first="i4", size="i4", moves="i4", node="i4")
GAME = _record(step="i4", first_cell="i4", cells="i4", first_member="i4", first_type="i4", types="i4", mark="i4")
# `history` packs the latest observations; `skipped` has a bit for each dominated action.
TYPE = _record(history="i8", skipped="i8", agent="i4", action="i4")
NODE = _record(upper="f8", lower="f8", game="i4", depth="i4", parent="i4", children="i4", links="i4", stage="i4")
SLOT = _record(high="i8", low="u4", number="i4")
FRAME = _record(
    task="i8",
    node="i8",
    target="f8",
    deadline="f8",
    cursor="i8",  # where the task goes on
    rounds="i8",
    excess="f8",  # what a sum has yet to lose
    mass="f8",  # of the links that have yet to be asked for it
    before="f8",  # the bound or target that the last request is measured against
)
DRAFT_TYPE = _record(
    history="i8",
    agent="i8",
    mass="f8",
    said="i8",  # what it reveals when the game is split
    low="i8",  # with `high`, the fingerprint of what it implies
    high="i8",
    merged="i8",  # the first type that implies the same
    scale="f8",
    root="i8",  # of its connected group, which holds the next three
    cells="i8",
    types="i8",
    node="i8",
    next="i8",  # in its group
    number="i8",  # in its game
)
EDGE = _record(step="i4", source="i4", seen="i4", target="i4")
POOL = _record(used="i8", size="i8", wanted="i8")

# What a node is doing: nothing yet; bounding itself by its parts; choosing the next type's action;
# holding a whole rule; adding up the games that follow its rule; standing for a game of the last step.
FRESH, RELAXING, BRANCHING, DECIDED, SUMMING, FINAL = range(6)


class Store(NamedTuple):
    beliefs: Any
    entries: Any  # terms: a belief's states
    moves: Any  # terms: under a header with the reward, the next beliefs, labelled by signal
    games: Any
    cells: Any  # terms: beliefs
    types: Any  # by agent, then by history
    nodes: Any
    links: Any  # terms: under a header with a constant, the nodes that a node adds up
    numbers: Ints  # a cell's member types; a belief's move for each action; a part's types in the whole
    frames: Any
    draft_cells: Any
    draft_members: Ints
    draft_types: Any
    spare_floats: Floats
    spare_ints: Ints
    edges: Any  # the policy: from a type, by an observation, to a type of the next step
    slots: Any  # hash table of beliefs and games
    pools: Any  # one for each field above
    tables: Tables
    action_values: Floats  # [step, state, joint action]: an upper bound
    discounts: Floats  # [step], up to the last step whose actions matter
    observation_counts: Ints  # [step]: the most that any agent has
    outcomes: Floats  # zero between calls
    values: Floats  # [joint action]
    signals: Floats
    observation_bits: int
    least_gap: float  # between values that count as different
    small_probability: float  # below it, differences are judged absolutely
    first_drop: float  # of a bound, in the first pass
    turns: Ints  # [0]: how many the search loop has taken


BELIEFS, ENTRIES, MOVES, GAMES, CELLS, TYPES, NODES, LINKS, NUMBERS, FRAMES = range(10)
DRAFT_CELLS, DRAFT_MEMBERS, DRAFT_TYPES, SPARE_FLOATS, SPARE_INTS, EDGES, SLOTS = range(10, 17)
_KINDS = (BELIEF, TERM, TERM, GAME, TERM, TYPE, NODE, TERM, "i4", FRAME, TERM, "i4", DRAFT_TYPE, "f8", "i8", EDGE)
_BYTES = np.array([np.dtype(kind).itemsize for kind in _KINDS] + [2 * SLOT.itemsize])
_FIRST_SIZE = 1024
_SMALL_BYTES = 2**20
_LARGEST_SIZE = 2**31 - 1


class PoolFullError(Exception):
    """Raised before anything is left half done, so that the search can go on in a larger store."""


def empty_pools() -> dict[str, Any]:
    """The leading fields of a `Store`, up to `pools`."""
    pools = np.zeros(SLOTS + 1, POOL)
    pools["size"] = _FIRST_SIZE
    arrays = [*(np.empty(_FIRST_SIZE, kind) for kind in _KINDS), np.zeros(2 * _FIRST_SIZE, SLOT), pools]
    return dict(zip(Store._fields, arrays, strict=False))


def used_bytes(store: Store) -> int:
    return int(store.pools["size"] @ _BYTES)


def _next_size(pool: int, wanted: int, size: int, small: bool) -> int:
    """Large pools grow in small steps, as their sizes are what is held against the memory limit."""
    if pool == SLOTS:
        return size * (4 if small else 2)
    return 4 * wanted if small else wanted + wanted // 8


def enlarged(store: Store, max_bytes: int) -> Store | None:
    """The store with room in the pool that ran out, or None if that would pass `max_bytes`."""
    full = int(np.argmax(store.pools["wanted"] > store.pools["size"]))
    old, pool, wanted = cast(Any, store[full]), store.pools[full], int(store.pools["wanted"][full])
    small = wanted * _BYTES[full] < _SMALL_BYTES
    size = _next_size(full, wanted, int(pool["size"]), small)
    # The old copy of a pool that moves lives until the new one is filled.
    freed = 0 if size > len(old) or full == SLOTS else int(pool["size"])
    if used_bytes(store) + (size - freed) * int(_BYTES[full]) > max_bytes or size > _LARGEST_SIZE:
        return None
    pool["size"] = size
    if full == SLOTS:
        new = np.zeros(2 * size, SLOT)
        _rehash(old, new)
    elif size > len(old):
        # Untouched pages cost nothing, so a large pool is given all the addresses it is likely to need.
        new = np.empty(size if small else max(size, min(32 * size, max_bytes // old.itemsize)), old.dtype)
        new[: pool["used"]].view(np.uint8)[:] = old[: pool["used"]].view(np.uint8)
    else:
        return store
    return store._replace(**{store._fields[full]: new})  # type: ignore[arg-type]


@routine
def need(pool: Any, count: int) -> None:
    if pool.used + count > pool.size:
        pool.wanted = pool.used + count
        raise PoolFullError


@routine
def take(pool: Any, count: int) -> int:
    """The first of `count` new places."""
    need(pool, count)
    pool.used += count
    return pool.used - count


@routine
def put(term: Any, weight: float, target: int, label: int) -> None:
    term.weight, term.target, term.label = weight, target, label


@routine
def rounded(store: Store, probability: float) -> int:
    """Equal for probabilities that agree to 12 digits, unless they straddle a rounding boundary."""
    bits: Any = np.float64(probability + store.small_probability).view(np.int64)
    return (bits + 2**10) >> 11


@routine
def slot_for(slots: Any, low: int, high: int) -> int:
    """The fingerprint's slot. Its `number` is 0 if it is new, and otherwise one more than what it names."""
    low &= 0xFFFFFFFF
    at = low & (len(slots) - 1)
    while slots[at].number and (slots[at].high != high or slots[at].low != low):
        at = (at + 1) & (len(slots) - 1)
    slots[at].low, slots[at].high = low, high
    return at


@hot
def _rehash(old: Any, new: Any) -> None:
    for at in range(len(old)):
        if old[at].number:
            new[slot_for(new, old[at].low, old[at].high)].number = old[at].number


@routine
def start_node(node: Any, game: int, depth: int, parent: int, stage: int, upper: float) -> None:
    node.game, node.depth, node.parent, node.stage = game, depth, parent, stage
    node.upper, node.lower, node.children, node.links = upper, -math.inf, NONE, NONE
