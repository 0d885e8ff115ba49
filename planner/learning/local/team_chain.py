"""A team that acts first, laid out as one hidden chain that emits its observations and its rewards.

A reward R(s, a) is shown by the state before the move. One that depends on the outcome is shown after
it; where it depends on both states, the new state carries a *tag* that says which rewards apply.
"""

import dataclasses
import math
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from estimation.chain import ChainShape
from estimation.episodes import Episodes
from estimation.sequences import BLANK, STAY, Steps
from instances.arrays import Floats, Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within
from instances.models.base import at_step
from instances.models.decpomdp import ActionSignals, DecPOMDP
from planner.learning.local.chain_value import Course

MAX_TEAM_PARAMETERS = 1_000_000
_ADVICE = "memoryless-local fits one model of the whole team where agents act first; use a smaller model"


def _require_small(parameters: int) -> None:
    require_within("parameters of the team's model", parameters, MAX_TEAM_PARAMETERS, _ADVICE)


class TeamChain:
    """The chain's state is `s * tags + tag`. Its emission blocks are `[step, a, 0]` for the joint observation,
    and `[step, a, 1 + o]` for the reward, with a single o unless the reward depends on it.
    """

    def __init__(self, shape: DecPOMDP, per_step: bool) -> None:
        self.shape, self._signals = shape, [each for each in shape.signals if isinstance(each, ActionSignals)]
        states, actions, seen = len(shape.states), shape.joint_actions, shape.joint_observations
        steps = shape.horizon if per_step or max(len(shape.transitions), len(shape.signals)) > 1 else 1
        _require_small(steps * actions * states * (states + seen))
        table = self._reward_table()
        self._after = table.shape[3:] != (1, 1)
        # tags[step, a, s, s'], and rewards[step, a, o, chain's state].
        untagged: tuple[Ints, Floats] = np.zeros((1, 1, 1, 1), dtype=np.int64), table[..., 0].transpose(0, 2, 3, 1)
        self._tags, rewards = self._tagged(table) if self._after else untagged
        self._rewards = np.broadcast_to(rewards, (steps, *rewards.shape[1:]))
        self._tag_count = int(self._tags.max()) + 1
        self._levels, levels = np.unique(self._rewards, return_inverse=True)
        # A block shows a reward as the rank among its own: symbols[step, a, o, level].
        entries = math.prod(self._rewards.shape[:3]) * len(self._levels)
        require_within("pairs of action and distinct reward", entries, MAX_TABLE_ENTRIES, _ADVICE)
        present = np.zeros((*self._rewards.shape[:3], len(self._levels)), dtype=np.bool_)
        np.put_along_axis(present, levels, True, axis=3)
        self._symbols = np.maximum(present.cumsum(axis=3) - 1, 0)
        self._shown = np.take_along_axis(self._symbols, levels, axis=3)
        width = max(seen, int(self._shown.max()) + 1)
        chain = ChainShape(rewards.shape[3], width, (steps, actions), (steps, actions, 1 + rewards.shape[2]))
        _require_small(chain.size)
        self.chain = dataclasses.replace(chain, zeros=self._zeros(chain))

    def steps(self, episodes: Episodes) -> Steps:
        """A first step that shows nothing, then two for each real one: its reward and its move, in their order."""
        shape, (steps, actions, blocks) = self.shape, self.chain.emissions
        played = np.ravel_multi_index(tuple(np.moveaxis(episodes.actions, 2, 0)), shape.action_counts)
        seen = np.ravel_multi_index(tuple(np.moveaxis(episodes.observations, 2, 0)), shape.observation_counts)
        step, column = np.arange(shape.horizon) % steps, seen % (blocks - 1)
        level = np.searchsorted((self._levels[1:] + self._levels[:-1]) / 2, episodes.rewards[:, :, 0])
        moves, emits, shown = np.zeros((3, len(episodes), 1 + 2 * shape.horizon), dtype=np.int32)
        moving, paying = slice(2 - self._after, None, 2), slice(1 + self._after, None, 2)
        moves[:, moving], moves[:, paying] = step * actions + played, STAY
        emits[:, 0], emits[:, moving] = BLANK, moves[:, moving] * blocks
        emits[:, paying] = emits[:, moving] + 1 + column
        shown[:, moving], shown[:, paying] = seen, self._symbols[step, played, column, level]
        return Steps(moves, emits, shown)

    @cached_property
    def course(self) -> Course:
        shape, chain = self.shape, self.chain
        step = np.arange(shape.horizon) % chain.transitions[0]
        rewards = self._rewards[step].swapaxes(2, 3) * (shape.discount ** np.arange(shape.horizon))[:, None, None, None]
        acting = np.zeros((shape.horizon, chain.states, shape.joint_actions))
        seeing = np.zeros((shape.horizon, shape.joint_actions, chain.states, shape.joint_observations))
        if self._after:
            seeing[...] = rewards
        else:
            acting[...] = rewards[..., 0].swapaxes(1, 2)
        moves, emits = chain.positions.transition[step, :, 0, 0], chain.positions.emission[step, :, 0, 0, 0]
        return Course(np.ascontiguousarray(moves), np.ascontiguousarray(emits), chain.observations, acting, seeing)

    def parameters(self, model: DecPOMDP) -> Floats:
        states, actions, tags = len(model.states), model.joint_actions, self._tag_count
        theta = self.chain.allowed.astype(np.float64)
        initial, transition, emission = self.chain.split(theta)
        initial[::tags] = model.initial
        for h in range(len(transition)):
            moves = at_step(model.transitions, h).toarray().reshape(states, actions, states).swapaxes(0, 1)
            tagged = moves[..., None] * (self._tags[h % len(self._tags)][..., None] == np.arange(tags))
            transition[h] = tagged.reshape(actions, states, -1).repeat(tags, axis=1)
            seen = at_step(model.signals, h).emission.toarray().reshape(states, actions, -1).swapaxes(0, 1)
            emission[h, :, 0, :, : seen.shape[2]] = seen.repeat(tags, axis=1)
        return theta

    def model(self, theta: Floats) -> DecPOMDP:
        """It has one state for each of the chain's."""
        shape, (initial, transition, emission) = self.shape, self.chain.split(theta)
        rows, tags = self.chain.states * shape.joint_actions, range(self._tag_count)
        seen = emission[:, :, 0, :, : shape.joint_observations].swapaxes(1, 2).reshape(len(emission), rows, -1)
        return dataclasses.replace(
            shape,
            states=shape.states if len(tags) == 1 else tuple(f"{name}/{tag}" for name in shape.states for tag in tags),
            initial=initial,
            transitions=tuple(csr_array(table.swapaxes(0, 1).reshape(rows, -1)) for table in transition),
            signals=tuple(self._fitted_signals(h, csr_array(table)) for h, table in enumerate(seen)),
        )

    def _fitted_signals(self, h: int, emission: csr_array) -> ActionSignals:
        if self._tag_count == 1:
            return dataclasses.replace(at_step(self._signals, h), emission=emission)
        states, actions = self.chain.states, self.shape.joint_actions
        by_outcome = np.broadcast_to(self._rewards[h].swapaxes(1, 2), (states, actions, states, emission.shape[1]))
        return ActionSignals(emission, np.zeros((states, actions)), csr_array(by_outcome.reshape(states * actions, -1)))

    def _reward_table(self) -> Floats:
        """`[step, s, a, s', o]`, with length 1 for o, or for both s' and o, where the reward ignores them."""
        table = np.array([each.reward for each in self._signals])[..., None, None]
        if not any(each.outcome_reward is not None and each.outcome_reward.nnz for each in self._signals):
            return table
        outcomes = (len(self.shape.states), self.shape.joint_observations)
        require_within("entries of the reward", table.size * math.prod(outcomes), MAX_TABLE_ENTRIES, _ADVICE)
        table = np.tile(table, outcomes)
        for own, signals in zip(table, self._signals, strict=True):
            if signals.outcome_reward is not None:
                own += signals.outcome_reward.toarray().reshape(own.shape)
        return next(part for part in (table[..., :1, :1], table[..., :1], table) if (table == part).all())

    @staticmethod
    def _tagged(full: Floats) -> tuple[Ints, Floats]:
        _, states, actions, _, _ = full.shape
        tags = np.empty((len(full), actions, states, states), dtype=np.int64)
        for h, a, reached in np.ndindex(tags.shape[:3]):
            tags[h, a, :, reached] = np.unique(full[h, :, a, reached], axis=0, return_inverse=True)[1]
        # A tag that no move leads to repeats the rewards of the move from state 0.
        rewards = full[:, 0, :, :, None].repeat(tags.max() + 1, axis=3)
        step, played, left, new = np.indices(tags.shape, sparse=True)
        rewards[step, played, new, tags] = full[step, left, played, new]
        return tags, rewards.reshape(len(full), actions, -1, full.shape[-1]).swapaxes(2, 3)

    def _zeros(self, chain: ChainShape) -> tuple[int, ...]:
        allowed, tags = np.ones(chain.size, dtype=np.bool_), self._tag_count
        initial, transition, emission = chain.split(allowed)
        initial[:] = np.arange(chain.states) % tags == 0
        if tags > 1:
            reachable = self._tags[..., None] == np.arange(tags)
            transition[:] = reachable.reshape(*self._tags.shape[:3], -1).repeat(tags, axis=2)
        emission[:, :, 0, :, self.shape.joint_observations :] = False
        emission[:, :, 1:] = self._shown[..., None] == np.arange(chain.observations)
        return tuple(np.flatnonzero(~allowed).tolist())
