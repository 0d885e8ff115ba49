"""`knapsack-mle`: optimistic maximum likelihood with one likelihood set for the POMDP and one for each budget.

An episode's end depends only on what was seen, so the likelihood of a short episode needs no correction.
Budgets are visible, and their sets exact; the choice of models and policy is a local search.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from estimation.episodes import Episodes
from estimation.fitting.chains import KnapsackChains
from estimation.sequences import Steps
from estimation.thresholds import Threshold
from instances.arrays import Floats
from instances.errors import InputError
from instances.models.knapsack import KnapsackModel
from planner.learning.knapsack.landscape import KnapsackLandscape
from planner.learning.optimism.learner import OptimisticLearner
from planner.learning.protocol import Conclusion, Task

FINAL_PLAN_SECONDS = 20.0


class KnapsackMLE(OptimisticLearner):
    landscape: KnapsackLandscape

    def __init__(self, task: Task) -> None:
        shape, settings = task.shape, task.settings
        if not isinstance(shape, KnapsackModel):
            raise InputError(
                f"{settings.algorithm} needs a knapsack model, and {shape.name} is not one; "
                "factored-global takes a factored team, and memoryless-local any team"
            )
        if settings.sampling == "hybrid":
            raise InputError("hybrid sampling is for factored teams; here every episode shows every budget")
        self.like, self.chains = shape, KnapsackChains(shape, settings.per_step)
        self.threshold = Threshold.parse(settings.threshold)
        landscape = KnapsackLandscape(self.chains, settings.memory)
        super().__init__(task, landscape.lattice.shapes, landscape)
        if self.threshold.rule == "paper":
            for fit, beta in zip(self.fits, paper_betas(shape, settings.episodes, settings.delta), strict=True):
                fit.beta = self.threshold.number * beta

    def steps(self, episodes: Episodes, chain: int) -> Steps:
        return self.chains.steps(episodes, chain)

    def parameters(self, model: KnapsackModel) -> list[Floats]:
        return self.chains.parameters(model)

    def model(self, parameters: Sequence[Floats]) -> KnapsackModel:
        return self.chains.model(parameters)

    def conclude(self) -> Conclusion:
        conclusion = super().conclude()
        assert isinstance(conclusion.model, KnapsackModel)
        best = self.landscape.exact_play(np.concatenate(self.parameters(conclusion.model)), FINAL_PLAN_SECONDS)
        if best is not None:
            return dataclasses.replace(conclusion, graphs=self.landscape.lattice.graphs(best))
        note = (
            f"The final policy is from a local search: the fit's best was not proved within {FINAL_PLAN_SECONDS:g} s."
        )
        return dataclasses.replace(conclusion, notes=(*conclusion.notes, note))


def paper_betas(like: KnapsackModel, episodes: int, delta: float) -> list[float]:
    """The published radii with constant 1, for the POMDP and then each budget; S^2 A corrects the printed S A."""
    states, actions, seen, horizon = (
        len(like.states),
        len(like.agent.actions),
        len(like.agent.observations),
        like.horizon,
    )
    cells, union = episodes * states * actions * seen * horizon, math.log(episodes * max(len(like.budgets), 1) / delta)
    own = horizon * (states**2 * actions + states * seen) * math.log(cells)
    spending = [horizon * states * b.capacity**2 * seen * actions * math.log(cells * b.capacity) for b in like.budgets]
    return [covering + union for covering in (own, *spending)]
