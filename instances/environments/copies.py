"""Copies of a user's PettingZoo `ParallelEnv`, stepped side by side as arrays of indices."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from instances.arrays import Bools, Floats, Ints
from instances.errors import InputError
from instances.limits import MAX_NAMES, require_within

_MOST_COPIES = 64


class Moment(NamedTuple):
    """All `[episode, agent]`. An agent that has left shows its number of observations and earns nothing."""

    observations: Ints
    rewards: Floats
    acting: Bools


class Copies:
    """`source` is one environment, or a function that makes them, which allows batches."""

    def __init__(self, source: Any) -> None:
        from gymnasium.spaces import Discrete, MultiDiscrete
        from pettingzoo import ParallelEnv

        self._make: Callable[[], Any] = source
        self.limit = _MOST_COPIES if callable(source) else 1
        first = source() if callable(source) else source
        if not isinstance(first, ParallelEnv):
            raise InputError(f"expected a PettingZoo ParallelEnv or a function that makes one, not {type(first)}")
        self._copies = [first]
        self.keys = list(first.possible_agents)
        self._actions: list[Any] = [first.action_space(key) for key in self.keys]
        self._views: list[Any] = [first.observation_space(key) for key in self.keys]
        for key, actions, views in zip(self.keys, self._actions, self._views, strict=True):
            if not isinstance(actions, Discrete) or not isinstance(views, Discrete | MultiDiscrete):
                raise InputError(
                    f"{key} has actions {actions} and observations {views}; "
                    "actions must be Discrete, and observations Discrete or MultiDiscrete"
                )
        self.action_counts = [int(space.n) for space in self._actions]
        self._sizes = [np.ravel(space.n if isinstance(space, Discrete) else space.nvec) for space in self._views]
        self.observation_counts = [math.prod(sizes.tolist()) for sizes in self._sizes]
        require_within("actions or observations", max(self.action_counts + self.observation_counts), MAX_NAMES)

    def reset(self, count: int, rng: np.random.Generator) -> Moment:
        if count > self.limit:
            raise InputError(f"this environment plays at most {self.limit} episodes at once")
        while len(self._copies) < count:
            self._copies.append(self._make())
            if self._copies[-1] is self._copies[0]:
                raise InputError("the function must make a new environment at each call")
        self._playing = self._copies[:count]
        moment = self._blank()
        for episode, (copy, seed) in enumerate(zip(self._playing, rng.integers(2**31, size=count), strict=True)):
            observations, _ = copy.reset(seed=int(seed))
            if len(copy.agents) < len(self.keys):
                raise InputError("every agent must be present from the first step")
            moment.observations[episode] = [self._index(m, observations[key]) for m, key in enumerate(self.keys)]
            moment.acting[episode] = True
        return moment

    def step(self, actions: Ints) -> Moment:
        moment = self._blank()
        for episode, (copy, own) in enumerate(zip(self._playing, actions.tolist(), strict=True)):
            present = set(copy.agents)
            acting = [(m, key) for m, key in enumerate(self.keys) if key in present]
            if acting:
                observations, rewards, *_ = copy.step({key: own[m] + int(self._actions[m].start) for m, key in acting})
                present = set(copy.agents)
                for m, key in acting:
                    if key in observations:
                        moment.observations[episode, m] = self._index(m, observations[key])
                    moment.rewards[episode, m] = rewards[key]
                    moment.acting[episode, m] = key in present
        if not np.isfinite(moment.rewards).all():
            raise InputError("the environment paid a reward that is not a finite number")
        return moment

    def _blank(self) -> Moment:
        absent = np.tile(self.observation_counts, (len(self._playing), 1))
        return Moment(absent, np.zeros(absent.shape), np.zeros(absent.shape, dtype=np.bool_))

    def _index(self, agent: int, observation: Any) -> int:
        space = self._views[agent]
        try:
            return int(np.ravel_multi_index(np.ravel(observation - space.start), self._sizes[agent]))
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.keys[agent]} observed {observation!r}, which is not in {space}") from error
