"""The `ParallelEnv` behind `to_pettingzoo`. Importing this module needs the extra."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete, Space
from pettingzoo import ParallelEnv

from instances.arrays import Ints
from instances.environments.simulators import environment
from instances.errors import InputError
from instances.models.base import Model


class ModelEnv(ParallelEnv[str, Any, int]):
    """Observations and actions are indices. Where agents act first, one more observation means "nothing yet".

    The horizon is part of the problem, so reaching it terminates the episode rather than truncating it.
    """

    def __init__(self, model: Model, own_rewards: bool, show_step: bool) -> None:
        self.metadata = {"name": model.name, "render_modes": [], "is_parallelizable": True}
        self.render_mode = None
        self.possible_agents = [agent.name for agent in model.agents]
        self.agents: list[str] = []
        self._model, self._simulator = model, environment(model)
        self._own_rewards, self._show_step = own_rewards, show_step
        self._rng, self._step = np.random.default_rng(), 0
        self.action_spaces = {agent.name: Discrete(len(agent.actions)) for agent in model.agents}
        counts = [count + (not model.observes_first) for count in model.observation_counts]
        self.observation_spaces = {
            name: MultiDiscrete([count, model.horizon + 1]) if show_step else Discrete(count)
            for name, count in zip(self.possible_agents, counts, strict=True)
        }

    def observation_space(self, agent: str) -> Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.agents, self._step = list(self.possible_agents), 0
        seen = self._simulator.reset(1, self._rng)[0]
        return self._shown(seen if self._model.observes_first else np.array(self._model.observation_counts))

    def step(self, actions: Mapping[str, int]) -> tuple[dict, dict, dict, dict, dict]:
        team = self.agents
        if not team:
            raise InputError("no episode is under way; call reset first")
        if idle := [name for name in team if name not in actions]:
            raise InputError(f"no action is given for {idle[0]}")
        feedback = self._simulator.step(np.array([[actions[name] for name in team]]))
        self._step += 1
        earned = feedback.rewards[0]
        shares = earned * len(earned) / len(team) if self._own_rewards else earned.sum()
        rewards = dict(zip(team, np.broadcast_to(shares, len(team)).tolist(), strict=True))
        over = self._step == self._model.horizon or bool(feedback.ended[0])
        observations, infos = self._shown(feedback.observations[0])
        if over:
            self.agents = []
        return observations, rewards, dict.fromkeys(team, over), dict.fromkeys(team, False), infos

    def render(self) -> None:
        """There is nothing to draw."""

    def _shown(self, seen: Ints) -> tuple[dict, dict]:
        views = [np.array([own, self._step]) for own in seen] if self._show_step else list(seen)
        return dict(zip(self.agents, views, strict=True)), {name: {"step": self._step} for name in self.agents}
