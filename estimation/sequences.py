"""One chain's episodes, deduplicated into a tree of shared prefixes with counts."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit

from estimation.chain import ChainShape
from instances.arrays import Floats, Ints
from instances.errors import InputError
from instances.limits import require_within

MAX_PREFIX_STATES = 50_000_000
# Insertion makes room for every step to be new, so it takes this many at a time.
_BATCH_STEPS = 2**22
# As a move: the state stays, so that one state can emit several times. As an emit: nothing is seen.
STAY = BLANK = -1
# The columns of `Sequences.nodes` and of `Sequences.weights`.
PARENT, MOVE, EMIT, SEEN = 0, 1, 2, 3
THROUGH, ENDING = 0, 1


class Steps(NamedTuple):
    """Arrays `[episode, step]`, in the order collected.

    A step arrives by the transition block `moves` (unused at step 0), then shows `observations`
    by the emission block `emits`. An episode ends before its first negative observation.
    """

    moves: Ints
    emits: Ints
    observations: Ints

    @classmethod
    def driven(cls, shape: ChainShape, observations: Ints, inputs: Ints) -> "Steps":
        """Observe first: `inputs[:, h]` drives the move from step h to step h + 1."""
        steps = np.arange(observations.shape[1], dtype=np.int32)
        moves = np.zeros(observations.shape, dtype=np.int32)
        moves[:, 1:] = inputs[:, : len(steps) - 1]
        if shape.transitions[0] > 1:
            moves[:, 1:] += steps[:-1] * math.prod(shape.transitions[1:])
        emits = np.zeros(observations.shape, dtype=np.int32)
        if shape.emissions[0] > 1:
            emits += steps
        return cls(moves, emits, observations)

    @classmethod
    def acting(cls, shape: ChainShape, observations: Ints, inputs: Ints) -> "Steps":
        """Act first: `inputs[:, h]` picks both the move and the emission that gives `observations[:, h]`."""
        steps = np.arange(observations.shape[1])
        moves, emits = (inputs + steps * math.prod(b[1:]) * (b[0] > 1) for b in (shape.transitions, shape.emissions))
        first = ((0, 0), (1, 0))
        return cls(np.pad(moves, first), np.pad(emits, first, constant_values=BLANK), np.pad(observations, first))

    def part(self, start: int, stop: int) -> "Steps":
        return Steps(self.moves[start:stop], self.emits[start:stop], self.observations[start:stop])


@dataclass(frozen=True, eq=False, repr=False)
class Sequences:
    """Node 0 is the root; every other node is a step, listed after its parent.

    Where the state is seen (`shape.concave`) the tree stays empty, and `counts` says how often each
    parameter was used.
    """

    shape: ChainShape
    episodes: int
    nodes: Ints
    weights: Floats
    counts: Floats

    @classmethod
    def empty(cls, shape: ChainShape) -> "Sequences":
        counts = np.zeros(shape.size if shape.concave else 0)
        return cls(shape, 0, np.zeros((1, 4), dtype=np.int32), np.zeros((1, 2)), counts)

    @classmethod
    def of(cls, shape: ChainShape, steps: Steps) -> "Sequences":
        return cls.empty(shape).extended(steps)

    def __repr__(self) -> str:
        return f"<{self.episodes:,} episodes in {len(self.nodes) - 1:,} distinct prefixes>"

    def extended(self, steps: Steps) -> "Sequences":
        """These episodes and `steps` together."""
        shape = self.shape
        moves, emits, seen = (np.ascontiguousarray(array, dtype=np.int32) for array in steps)
        if not (moves.ndim == 2 and moves.shape == emits.shape == seen.shape):
            raise InputError("moves, emits and observations must be arrays [episode, step] of one shape")
        limits = (math.prod(shape.transitions), math.prod(shape.emissions), shape.observations)
        if not _in_range(moves, emits, seen, *limits, shape.visible):
            raise InputError("an input or observation lies outside the chain's sizes")
        episodes = self.episodes + len(seen)
        if not shape.concave:
            tree, batch = (self.nodes, self.weights), _BATCH_STEPS // max(seen.shape[1], 1) + 1
            for part in (slice(first, first + batch) for first in range(0, len(seen), batch)):
                tree = _inserted(*tree, moves[part], emits[part], seen[part])
                size, advice = len(tree[0]) * shape.states, "use fewer or shorter episodes"
                require_within("distinct prefixes of episodes times states", size, MAX_PREFIX_STATES, advice)
            return Sequences(shape, episodes, *tree, self.counts)
        counts = self.counts.copy()
        _count(counts, moves, emits, seen, *self.layout[-3:])
        return Sequences(shape, episodes, self.nodes, self.weights, counts)

    def since(self, earlier: "Sequences") -> "Sequences":
        """The episodes by which `earlier` was extended to these. Prefixes that only it had stay, with no weight."""
        weights = self.weights.copy()
        weights[: len(earlier.weights)] -= earlier.weights
        return Sequences(
            self.shape, self.episodes - earlier.episodes, self.nodes, weights, self.counts - earlier.counts
        )

    @cached_property
    def layout(self) -> tuple[Ints, Floats, Floats, int, int, int]:
        """What the compiled likelihood takes after the parameters."""
        shape = self.shape
        return self.nodes, self.weights, self.counts, shape.states, shape.observations, shape.emission_start

    @cached_property
    def visits(self) -> Floats:
        """`[block, o]`: how often each transition block was used after each observation."""
        shape, blocks = self.shape, math.prod(self.shape.transitions)
        if shape.concave:
            return shape.split(self.counts).transition.sum(axis=-1).reshape(blocks, -1)
        return _visits(self.nodes, self.weights, np.zeros((blocks, shape.observations)))


@njit(cache=True, nogil=True)
def _in_range(
    moves: Ints, emits: Ints, seen: Ints, move_limit: int, emit_limit: int, limit: int, visible: bool
) -> bool:
    valid = True
    for episode in range(seen.shape[0]):
        for step in range(seen.shape[1]):
            if seen[episode, step] < 0:
                break
            valid &= (seen[episode, step] < limit) & (BLANK + visible <= emits[episode, step] < emit_limit)
            valid &= (step == 0) | (STAY <= moves[episode, step] < move_limit)
    return valid


@njit(cache=True, nogil=True)
def _count(counts: Floats, moves: Ints, emits: Ints, seen: Ints, states: int, width: int, emission_start: int) -> None:
    for episode in range(seen.shape[0]):
        previous = 0
        for step in range(seen.shape[1]):
            if seen[episode, step] < 0:
                break
            state = seen[episode, step] if states > 1 else 0
            if step == 0:
                counts[state] += 1
            elif moves[episode, step] != STAY:
                counts[states + (moves[episode, step] * states + previous) * states + state] += 1
            if emits[episode, step] != BLANK:
                counts[emission_start + (emits[episode, step] * states + state) * width + seen[episode, step]] += 1
            previous = state


@njit(cache=True, nogil=True, inline="always")
def _hashed(parent: int, move: int, emit: int, seen: int) -> int:
    return ((((parent * 1_000_003 + move) * 8191 + emit) * 131_071 + seen) * 0x2545F4914F6CDD1D) >> 32


@njit(cache=True, nogil=True)
def _inserted(old: Ints, old_weights: Floats, moves: Ints, emits: Ints, seen: Ints) -> tuple[Ints, Floats]:
    size, capacity = len(old), len(old) + seen.size
    nodes, weights = np.empty((capacity, 4), np.int32), np.empty((capacity, 2))
    mask = 1
    while 2 * mask < 3 * capacity:
        mask = 2 * mask + 1
    # Open addressing; 0, the root, marks a free slot.
    slots = np.zeros(mask + 1, np.int32)
    for node in range(size):
        for column in range(4):
            nodes[node, column] = old[node, column]
        weights[node, THROUGH], weights[node, ENDING] = old_weights[node, THROUGH], old_weights[node, ENDING]
        slot = _hashed(old[node, PARENT], old[node, MOVE], old[node, EMIT], old[node, SEEN]) & mask
        while slots[slot]:
            slot = (slot + 1) & mask
        slots[slot] = node
    for episode in range(seen.shape[0]):
        parent = 0
        for step in range(seen.shape[1]):
            move, emit, shown = moves[episode, step] if step else 0, emits[episode, step], seen[episode, step]
            if shown < 0:
                break
            slot = _hashed(parent, move, emit, shown) & mask
            node = slots[slot]
            while node and not (
                (nodes[node, PARENT] == parent)
                & (nodes[node, MOVE] == move)
                & (nodes[node, EMIT] == emit)
                & (nodes[node, SEEN] == shown)
            ):
                slot = (slot + 1) & mask
                node = slots[slot]
            if node == 0:
                slots[slot] = node = size
                nodes[node, PARENT], nodes[node, MOVE], nodes[node, EMIT], nodes[node, SEEN] = parent, move, emit, shown
                weights[node, THROUGH] = weights[node, ENDING] = 0.0
                size += 1
            weights[node, THROUGH] += 1.0
            parent = node
        weights[parent, ENDING] += 1.0
    return nodes[:size].copy(), weights[:size].copy()


@njit(cache=True, nogil=True)
def _visits(nodes: Ints, weights: Floats, visits: Floats) -> Floats:
    for node in range(1, len(nodes)):
        if nodes[node, PARENT] and nodes[node, MOVE] != STAY:
            visits[nodes[node, MOVE], nodes[nodes[node, PARENT], SEEN]] += weights[node, THROUGH]
    return visits
