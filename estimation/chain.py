"""The shape of a hidden chain, and its parameters as one flat vector.

A chain starts in a state drawn from `initial`. Each later step moves by one transition block, and
each step emits by one emission block. The data say which blocks, so this one form covers inputs,
tables that differ by step and emissions that depend on the last action.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from instances.arrays import Bools, Floats, Ints
from instances.errors import InputError
from instances.limits import MAX_TABLE_ENTRIES, require_within
from instances.models.base import revealing_alpha
from instances.models.local import LocalTables


class ChainTables(NamedTuple):
    """`initial[s]`, `transition[*blocks, s, s']` and `emission[*blocks, s, o]`."""

    initial: np.ndarray
    transition: np.ndarray
    emission: np.ndarray


@dataclass(frozen=True)
class ChainShape:
    """`transitions` and `emissions` are the axes that number the blocks, row-major.

    Their first axis is the step, of length 1 when the steps share a table. In a `visible` chain the
    observation is the state. `zeros` lists the positions in the flat vector that are known to be 0.
    """

    states: int
    observations: int
    transitions: tuple[int, ...] = (1,)
    emissions: tuple[int, ...] = (1,)
    visible: bool = False
    zeros: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        require_within("parameters of one hidden chain", self.size, MAX_TABLE_ENTRIES, "use a smaller model")
        if self.visible and self.states != self.observations:
            raise InputError("a visible chain has one observation for each state")

    @classmethod
    def like(cls, tables: LocalTables, horizon: int, per_step: bool = False) -> "ChainShape":
        """The sizes of `tables`, sharing across steps what they share, or nothing with `per_step`."""
        states, observations = tables.emission.shape[1:]
        moves = max(horizon - 1, 1) if per_step else len(tables.transition)
        emits = horizon if per_step else len(tables.emission)
        return cls(states, observations, (moves, tables.transition.shape[1]), (emits,))

    @cached_property
    def emission_start(self) -> int:
        return self.states + math.prod(self.transitions) * self.states**2

    @cached_property
    def size(self) -> int:
        return self.emission_start + math.prod(self.emissions) * self.states * self.observations

    @property
    def concave(self) -> bool:
        """Whether the data show the state, which makes the log-likelihood concave."""
        return self.visible or self.states == 1

    @property
    def per_step(self) -> bool:
        return max(self.transitions[0], self.emissions[0]) > 1

    @cached_property
    def row_starts(self) -> Ints:
        """Row r, which sums to 1, is `theta[row_starts[r]:row_starts[r + 1]]`."""
        moves = np.arange(0, self.emission_start, self.states)
        return np.concatenate([moves, np.arange(self.emission_start, self.size + 1, self.observations)])

    @cached_property
    def row_of(self) -> Ints:
        return np.repeat(np.arange(len(self.row_starts) - 1), np.diff(self.row_starts))

    @cached_property
    def allowed(self) -> Bools:
        """The entries that may be positive."""
        allowed = np.ones(self.size, dtype=np.bool_)
        allowed[list(self.zeros)] = False
        if self.visible:
            self.split(allowed).emission[...] = np.eye(self.states, dtype=np.bool_)
        return allowed

    @cached_property
    def positions(self) -> ChainTables:
        """Where each table's entries lie in the flat vector."""
        return self.split(np.arange(self.size))

    @cached_property
    def labelling(self) -> Floats:
        """1 at the emission entries that pair each state with its own share of the observations."""
        states, seen = np.ogrid[: self.states, : self.observations]
        paired = np.zeros(self.size)
        self.split(paired).emission[...] = (seen * self.states // self.observations == states) | (
            states * self.observations // self.states == seen
        )
        return paired * self.allowed

    def split(self, theta: np.ndarray) -> ChainTables:
        """Views of the three tables."""
        return ChainTables(
            theta[: self.states],
            theta[self.states : self.emission_start].reshape(*self.transitions, self.states, self.states),
            theta[self.emission_start :].reshape(*self.emissions, self.states, self.observations),
        )

    def flat(self, tables: LocalTables | ChainTables) -> Floats:
        """The flat vector of `tables`; a table shared by the steps is repeated where this shape needs it."""
        theta = np.empty(self.size)
        initial, transition, emission = self.split(theta)
        initial[...], transition[...], emission[...] = tables.initial, tables.transition, tables.emission
        return theta

    def tables(self, theta: Floats, reward: Floats) -> LocalTables:
        return LocalTables(*self.split(theta.copy()), reward)

    def row_sums(self, values: Floats) -> Floats:
        """For each entry, the sum of its row."""
        return np.add.reduceat(values, self.row_starts[:-1])[self.row_of]

    def normalised(self, weights: Floats) -> Floats:
        """Rows proportional to `weights`; a row without any weight becomes uniform."""
        weights = np.where(self.allowed, np.maximum(weights, 0.0), 0.0)
        weights = np.where(self.row_sums(weights) > 0, weights, self.allowed)
        return weights / self.row_sums(weights)

    def alpha(self, theta: Floats) -> float:
        return revealing_alpha(self.split(theta).emission)

    def random(self, rng: np.random.Generator, alpha: float | None = None) -> Floats:
        """A start for EM, with every allowed entry positive, and revealing if `alpha` is given."""
        weights = rng.gamma(1.5, size=self.size)
        if not alpha:
            return self.normalised(weights + self.labelling * rng.uniform(0, 3))
        self.require_revealable(alpha)
        owned = np.zeros(self.size)
        self.split(owned).emission[..., np.arange(self.states), rng.permutation(self.observations)[: self.states]] = 1
        for sharpness in 2.0 ** np.arange(60):
            theta = self.normalised(weights + sharpness * owned)
            if self.alpha(theta) >= alpha:
                return theta
        raise InputError(f"found no emission of this shape with alpha at least {alpha}")

    def require_revealable(self, alpha: float) -> None:
        if not 0 <= alpha < 1:
            raise InputError(f"alpha must be at least 0 and below 1, not {alpha}")
        if alpha > 0 and self.observations < self.states:
            raise InputError(f"alpha is 0 with fewer observations ({self.observations}) than states ({self.states})")
