"""Learners without optimism, which share the fits, the planner and the pace of `factored-global`."""

import dataclasses

import numpy as np

from estimation.mle import cone_steps
from instances.errors import InputError
from planner.learning.optimism.optimist import greedy_selection
from planner.learning.pacing import largest_batch
from planner.learning.protocol import Conclusion, Decision, Play, Task
from planner.learning.teams.learner import FactoredGlobal
from planner.policies.graph import Graphs
from planner.policies.policy import Policy


class Greedy(FactoredGlobal):
    """Always the best policy of the present fit."""

    def __init__(self, task: Task) -> None:
        if task.settings.sampling == "hybrid":
            raise InputError(f"hybrid sampling needs an optimistic model, which {task.settings.algorithm} has not")
        super().__init__(task)
        self.random = Policy.uniform(task.shape).graphs

    @property
    def episodes(self) -> int:
        return self.fits[0].data.episodes

    def select(self) -> Decision:
        sets = [fit.confidence_set() for fit in self.fits]
        if self.task.settings.engine == "mip":
            for m, fit in enumerate(self.fits):
                stepped = cone_steps(fit.data, fit.theta, fit.alpha, self.task.cones, 1, fit.prior)
                sets[m] = dataclasses.replace(sets[m], centre=sets[m].pulled_in(stepped))
        chosen = greedy_selection(self.task, self.landscape, sets)
        return Decision(chosen.graphs, program=chosen.program)


class EpsilonGreedy(Greedy):
    """Episode t is uniformly random with probability t^(-1/3)."""

    def advance(self, decision: Decision, play: Play, count: int) -> None:
        count = max(min(count, self.task.settings.episodes - self.episodes), 1)
        numbers = self.episodes + np.arange(1, count + 1)
        exploring = int((self.task.rng.random(count) < numbers ** (-1 / 3)).sum())
        for graphs, share in ((self.random, exploring), (decision.graphs, count - exploring)):
            if share:
                self.observe(play(graphs, share))


class ExploreThenCommit(Greedy):
    """Uniformly random for `explore` episodes, then the best policy of their fit for good."""

    committed: Graphs | None = None

    def select(self) -> Decision:
        if self.episodes < self.task.settings.explore:
            return Decision(self.random)
        if self.committed is not None:
            return Decision(self.committed)
        decision = super().select()
        self.committed = decision.graphs
        return decision

    def gather(self, decision: Decision, play: Play) -> None:
        batch = largest_batch(self.task.shape)
        if self.committed is None:
            batch = min(batch, self.task.settings.explore - self.episodes)
        self.observe(play(decision.graphs, batch))

    def conclude(self) -> Conclusion:
        conclusion = super().conclude()
        return dataclasses.replace(conclusion, graphs=self.committed or conclusion.graphs)
