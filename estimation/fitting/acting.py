"""Maximum likelihood for a team that acts first, as in .dpomdp files.

Its reward R(s, a, s', o) is known and names the states, so a fit to the observations alone could swap
them and pay for the wrong one. Each logged reward therefore rules out the moves s -> s' that would
have paid otherwise. Over-relaxed EM from several starts finds a local maximum of that likelihood;
a pass costs S^2 for each distinct prefix.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from estimation.chain import ChainShape
from estimation.episodes import Episodes
from estimation.fitting.chains import Axis, Chain, action_axes, sparse_rows
from estimation.likelihood import expected_counts
from estimation.mle import Fit
from estimation.sequences import Sequences, Steps
from estimation.tally import ConeTally
from instances.arrays import Bools, Floats, Ints
from instances.errors import InputError
from instances.limits import MAX_TABLE_ENTRIES, require_within
from instances.models.base import at_step
from instances.models.decpomdp import ActionSignals, DecPOMDP

# Spreadsheets keep about nine digits of a number as they show it.
_REWARD_TOLERANCE = 1e-7
_SCREENING_PASSES, _PASSES = 25, 1000
_GAIN_PER_EPISODE = 1e-8
# Multiplications for all passes together, which is about ten seconds' worth; a large fit stops there.
_WORK = 6_000_000_000
_FEWEST_PASSES = 40
# Keeps entries that EM drives towards 0 away from subnormal numbers, which are slow.
_FLOOR = 1e-30


class Payments(NamedTuple):
    """Step `[episode, step]` is of kind `kinds[...]`; a kind has one joint action and one possible reward."""

    kinds: Ints
    steps: Ints
    actions: Ints
    rewards: Floats
    possible: list[Bools]


def paid_by(like: DecPOMDP, step: int, action: int, seen: int) -> Floats:
    """R as a matrix `[s, s']`."""
    signals, states = at_step(like.signals, step), len(like.states)
    paid = np.repeat(signals.reward[:, [action]], states, axis=1)
    if signals.outcome_reward is not None and signals.outcome_reward.nnz:
        paid += signals.outcome_reward[action :: like.joint_actions][:, seen :: like.joint_observations].toarray()
    return paid


def payments(episodes: Episodes, by_step: bool) -> Payments:
    """Match each logged reward to the model's own, with the moves `possible[kind][s, s']` that pay it."""
    like = episodes.like
    assert isinstance(like, DecPOMDP)
    logged = episodes.rewards[:, :, 0]
    by_outcome = any(at_step(like.signals, step).outcome_reward is not None for step in range(len(like.signals)))
    amounts = np.unique(logged)
    sizes = (like.horizon, like.joint_actions, like.joint_observations, len(amounts))
    require_within("kinds of step", int(np.prod(sizes, dtype=object)), 2**62)
    steps, seen = np.arange(like.horizon) * by_step, episodes.joint_observations * by_outcome
    keys = np.ravel_multi_index((steps, episodes.joint_actions, seen, np.searchsorted(amounts, logged)), sizes)
    distinct, kinds = np.unique(keys, return_inverse=True)
    merged: dict[tuple[int, int, float, bytes], int] = {}
    numbers: list[int] = []
    possible: list[Bools] = []
    for kind, (step, action, outcome, amount) in enumerate(zip(*np.unravel_index(distinct, sizes), strict=True)):
        paid = paid_by(like, step, action, outcome)
        nearest = float(paid.flat[np.abs(paid - amounts[amount]).argmin()])
        slack = _REWARD_TOLERANCE * max(abs(nearest), 1.0)
        if abs(nearest - amounts[amount]) > slack:
            episode, at = np.argwhere(kinds == kind)[0] + 1
            raise InputError(
                f"episode {episode} (in order), step {at}: {like.name} never pays {amounts[amount]:.10g} "
                f"for {like.joint_action_name(action)!r}; the nearest reward is {nearest:.10g}"
            )
        moves = np.abs(paid - nearest) <= slack
        numbers.append(merged.setdefault((step, action, nearest, moves.tobytes()), len(merged)))
        if len(merged) > len(possible):
            possible.append(moves)
            require_within("entries for the rewards' evidence", len(merged) * moves.size, MAX_TABLE_ENTRIES)
    own_steps, actions, rewards, _ = map(np.array, zip(*merged, strict=True))
    return Payments(np.array(numbers)[kinds], own_steps, actions, rewards, possible)


class _Climb(NamedTuple):
    value: float
    theta: Floats
    converged: bool


class ActingChain:
    """The team's one chain. Its likelihood is that of a larger chain with a masked transition for each kind of step."""

    def __init__(self, episodes: Episodes, per_step: bool) -> None:
        like = episodes.like
        assert isinstance(like, DecPOMDP)
        moves, emits = (like.horizon if per_step else len(tables) for tables in (like.transitions, like.signals))
        states, actions = Axis("state", like.states), like.joint_actions
        shape = ChainShape(len(like.states), like.joint_observations, (moves, actions), (emits, actions))
        axes = (*action_axes(like.agents), states)
        self.like, self.chain = like, Chain("the team", shape, axes, axes)
        paid = payments(episodes, shape.per_step)
        masked = dataclasses.replace(shape, transitions=(len(paid.actions),))
        initial, transition, emission = shape.positions
        self._sources = np.concatenate([initial, transition[paid.steps % moves, paid.actions], emission], axis=None)
        self._mask = np.ones(masked.size)
        masked.split(self._mask).transition[...] = paid.possible
        steps = Steps.acting(shape, episodes.joint_observations, episodes.joint_actions)
        self.data = Sequences.of(masked, steps._replace(moves=np.pad(paid.kinds, ((0, 0), (1, 0)))))

    def expected_counts(self, theta: Floats) -> tuple[float, Floats]:
        value, counts = expected_counts(self.data, theta[self._sources] * self._mask)
        return value, np.bincount(self._sources, counts, minlength=len(theta)).astype(np.float64)

    def maximum_likelihood(self, rng: np.random.Generator, restarts: int) -> tuple[Fit, bool]:
        """The best fit, and whether EM converged within its share of work."""
        shape = self.chain.shape
        work = len(self.data.nodes) * shape.states**2 + 20 * self.data.shape.size
        passes = max(min(_WORK // work, _PASSES), _FEWEST_PASSES)
        starts = [shape.normalised(rng.gamma(1.5, size=shape.size)) for _ in range(restarts)]
        # States that tend to stay are common, and hard to reach from a start that mixes them.
        for start in starts[::2]:
            shape.split(start).transition[...] += 2 * np.eye(shape.states)
        screening = min(_SCREENING_PASSES, passes // (2 * restarts))
        near = (self._climb(shape.normalised(start), screening) for start in starts)
        _, theta, converged = self._climb(max(near, key=lambda each: each.value).theta, passes)
        value, counts = self.expected_counts(theta)
        unvisited = shape.row_sums(counts) < 1e-9
        theta = np.where(unvisited, shape.normalised(np.ones(shape.size)), theta)
        return Fit(theta, value, shape.concave, unvisited, ConeTally()), converged

    def _climb(self, theta: Floats, passes: int) -> _Climb:
        """Each step overshoots EM's by a factor that grows while it pays, and falls back to 1 when it does not."""
        shape, stretch = self.chain.shape, 1.0
        value, counts = self.expected_counts(theta)
        if value == -np.inf:
            raise InputError(f"no sequence of states of {self.like.name} pays the rewards of every episode")
        for _ in range(passes):
            stepped = np.maximum(shape.normalised(counts), _FLOOR)
            change = np.log(stepped / theta)
            tried = shape.normalised(stepped * np.exp(np.clip((stretch - 1) * change, -2, 2)))
            reached, recounted = self.expected_counts(tried)
            settled = reached - value < _GAIN_PER_EPISODE * self.data.episodes
            if reached >= value:
                theta, value, counts = tried, reached, recounted
            if settled and stretch == 1:
                return _Climb(value, theta, True)
            stretch = 1.0 if settled else 1.5 * stretch
        return _Climb(value, theta, False)

    def model(self, theta: Floats) -> DecPOMDP:
        initial, transition, emission = self.chain.shape.split(theta)
        signals: tuple[ActionSignals, ...] = tuple(
            dataclasses.replace(at_step(self.like.signals, step), emission=sparse_rows(table))
            for step, table in enumerate(emission)
        )
        moves = tuple(map(sparse_rows, transition))
        return dataclasses.replace(self.like, initial=initial, transitions=moves, signals=signals)
