"""A PettingZoo environment as a user would write one, with no model behind it."""

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

GRAPH = {"lathe": ["press"]}


class Workshop(ParallelEnv):
    """The press works if it plays 2; the lathe works if it plays as the press does. Actions are 1 and 2."""

    def __init__(self, pays="before", leaving=0.0):
        self.metadata = {"name": "workshop"}
        self.possible_agents = ["press", "lathe"]
        self.pays, self.leaving, self.paid = pays, leaving, 0.0

    def observation_space(self, agent):
        return Discrete(2)

    def action_space(self, agent):
        return Discrete(2, start=1)

    def reset(self, seed=None, options=None):
        self.rng, self.agents = np.random.default_rng(seed), list(self.possible_agents)
        self.look({name: self.rng.random() < 0.5 for name in self.agents})
        return self.seen, {name: {} for name in self.agents}

    def look(self, working):
        self.working = working
        self.seen = {name: int(own == (self.rng.random() < 0.9)) for name, own in working.items()}

    def step(self, actions):
        before, right = self.seen, {"press": 2, "lathe": actions.get("press", 1)}
        self.look({name: self.rng.random() < (0.9 if own == right[name] else 0.2) for name, own in actions.items()})
        source = {"before": before, "hidden": self.working}.get(self.pays, self.seen)
        rewards = {name: source[name] + (self.pays == "noisy") * self.rng.normal(0, 0.1) for name in actions}
        self.paid += sum(rewards.values())
        left = {name: self.rng.random() < self.leaving for name in actions}
        self.agents = [name for name in actions if not left[name]]
        return self.seen, rewards, left, dict.fromkeys(actions, False), {name: {} for name in actions}
