"""Learners that are broken in one way each, and cost next to nothing to run."""

import re

import numpy as np

from planner.learning.protocol import Conclusion, Decision
from planner.policies.given import given_graphs
from planner.policies.graph import memoryless_graph
from planner.policies.policy import Policy, seen_by_step


class Stubborn:
    """Plays at random for good, with sets that miss the truth and no hope of any reward."""

    def __init__(self, task, policy="uniform", agent=0):
        self.task, self.graphs = task, given_graphs(task.shape, policy)

    def select(self):
        return Decision(self.graphs, optimistic_value=0.0, covers=lambda truth: False)

    def gather(self, decision, play):
        play(decision.graphs, self.task.settings.episodes)

    def conclude(self):
        return Conclusion(self.graphs)


class Cheat(Stubborn):
    """Reads a hard family's best arm off the model's name."""

    def __init__(self, task):
        super().__init__(task)
        shape, arm = task.shape, re.search(r"best=([\d-]+)", task.shape.name)[1].split("-")
        self.graphs = tuple(
            memoryless_graph([np.full(seen, int(action)) for seen in seen_by_step(shape, m)], 2)
            for m, action in enumerate(arm)
        )


class Dawdler:
    """Claims an equilibrium after `rounds` rounds and `cost(task)` episodes, but never learns."""

    def __init__(self, task, cost=lambda task: 1, rounds=1):
        self.graphs, self.left, self.rounds = Policy.uniform(task.shape).graphs, round(cost(task)), rounds

    def select(self):
        return Decision(self.graphs) if self.left else None

    def gather(self, decision, play):
        self.left -= len(play(decision.graphs, self.left))

    def conclude(self):
        return Conclusion(self.graphs, goal_reached=True, details={"ascent_rounds": self.rounds})
