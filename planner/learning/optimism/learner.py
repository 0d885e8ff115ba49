"""Optimistic maximum likelihood, for any problem made of hidden chains."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from estimation.chain import ChainShape
from estimation.episodes import Episodes
from estimation.likelihood_set import LikelihoodSet
from estimation.mle import maximum_likelihood
from estimation.sequences import Steps
from instances.arrays import Floats
from instances.models.base import Model
from planner.learning.optimism.landscape import Landscape
from planner.learning.optimism.optimist import Selection, greedy_selection, optimistic_selection
from planner.learning.pacing import pace, visits_of
from planner.learning.protocol import Conclusion, Decision, Play, Task
from planner.policies.graph import Graphs

_FINAL_RESTARTS = 2


class OptimisticLearner(ABC):
    """Keeps one confidence set for each chain, and plays the policy that is best under their best members.

    A subclass says how episodes and models map to its chains.
    """

    def __init__(self, task: Task, chains: Sequence[ChainShape], landscape: Landscape) -> None:
        self.task, self.landscape = task, landscape
        self.fits = [task.new_fit(chain, task.settings.delta / len(chains)) for chain in chains]
        self.earlier: list[Graphs] = []
        self.models: list[Floats] = []

    @abstractmethod
    def steps(self, episodes: Episodes, chain: int) -> Steps:
        """What these episodes show of one chain."""

    @abstractmethod
    def parameters(self, model: Any) -> list[Floats]:
        """Each chain's parameters in a model of the task's shape."""

    @abstractmethod
    def model(self, parameters: Sequence[Floats]) -> Model | None:
        """The model that has these parameters."""

    def sets(self) -> Sequence[LikelihoodSet]:
        return [fit.confidence_set() for fit in self.fits]

    def select(self) -> Decision:
        sets = self.sets()
        chosen = optimistic_selection(self.task, self.landscape, sets, self.earlier)
        self.earlier, self.models = [chosen.graphs], chosen.models

        def covers(truth: Model) -> bool:
            return all(each.contains(theta) for each, theta in zip(sets, self.parameters(truth), strict=True))

        details = {"beta": max(each.beta for each in sets)}
        return Decision(chosen.graphs, chosen.value, covers, chosen.program, chosen.cone_programs, details)

    def gather(self, decision: Decision, play: Play) -> None:
        episodes = self.fits[0].data.episodes
        pace(lambda count: self.advance(decision, play, count), self.visits, episodes, self.task.shape)

    def advance(self, decision: Decision, play: Play, count: int) -> None:
        """Give every chain `count` more episodes."""
        self.observe(play(decision.graphs, count))

    def observe(self, episodes: Episodes) -> None:
        for chain, fit in enumerate(self.fits):
            fit.observe(self.steps(episodes, chain))

    def visits(self) -> Floats:
        return visits_of(self.fits)

    def conclude(self) -> Conclusion:
        """The best policy of the maximum-likelihood fit, which loses less than a mixture of those played."""
        final = self.best_of_fit(_FINAL_RESTARTS)
        per_step = any(fit.shape.per_step for fit in self.fits)
        return Conclusion(final.graphs, self.model(final.models), per_step=per_step)

    def best_of_fit(self, restarts: int) -> Selection:
        """Greedy on the maximum-likelihood fit, without pseudo-counts."""
        sets, cone = [], self.task.settings.engine == "mip"
        for fit in self.fits:
            best = maximum_likelihood(fit.data, self.task.rng, fit.alpha, restarts, fit.theta, cone, self.task.cones)
            sets.append(LikelihoodSet(fit.data, best.log_likelihood - 1.0, best.theta, fit.alpha))
        return greedy_selection(self.task, self.landscape, sets)
