"""`factored-global`: optimistic maximum likelihood with one confidence set for each agent.

Given its own and its parents' actions, an agent's observations depend on its own tables alone, so the
sets are estimated apart and tied only by the choice of policy. That choice is a local search.
"""

import dataclasses
from collections.abc import Sequence

from estimation.episodes import Episodes
from estimation.sequences import Steps
from instances.arrays import Floats
from instances.errors import InputError
from instances.models.factored import FactoredModel
from planner.learning.optimism.learner import OptimisticLearner
from planner.learning.protocol import Conclusion, Decision, Play, Task
from planner.learning.teams.landscape import TeamLandscape

_LOCAL_PLANNING = "Policies were planned by local search, as this team is too large to plan exactly in every round."


class FactoredGlobal(OptimisticLearner):
    landscape: TeamLandscape

    def __init__(self, task: Task) -> None:
        if not isinstance(task.shape, FactoredModel):
            raise InputError(
                f"{task.settings.algorithm} needs a factored model, and {task.shape.name} is not one; "
                "memoryless-local takes any team, and knapsack-mle takes budgets"
            )
        landscape = TeamLandscape(task.shape, task.settings.memory, task.settings.per_step)
        super().__init__(task, landscape.chains, landscape)

    def steps(self, episodes: Episodes, chain: int) -> Steps:
        return Steps.driven(self.fits[chain].shape, episodes.observations[:, :, chain], episodes.inputs(chain))

    def parameters(self, model: FactoredModel) -> list[Floats]:
        return [fit.shape.flat(agent.tables) for fit, agent in zip(self.fits, model.agents, strict=True)]

    def model(self, parameters: Sequence[Floats]) -> FactoredModel:
        return self.landscape.model(parameters)

    def conclude(self) -> Conclusion:
        notes = () if self.landscape.planner.exact else (_LOCAL_PLANNING,)
        return dataclasses.replace(super().conclude(), notes=notes)

    def gather(self, decision: Decision, play: Play) -> None:
        if self.task.settings.sampling == "hybrid":
            simulated = [(m, self.landscape.tables(m, theta)) for m, theta in enumerate(self.models)]
            self._stand_ins = [dict(simulated[m + 1 :]) for m in range(len(simulated))]
        super().gather(decision, play)

    def advance(self, decision: Decision, play: Play, count: int) -> None:
        """In hybrid sampling each agent has its own episodes, with the agents after it simulated optimistically."""
        if self.task.settings.sampling != "hybrid":
            super().advance(decision, play, count)
            return
        for m, (fit, stand_ins) in enumerate(zip(self.fits, self._stand_ins, strict=True)):
            fit.observe(self.steps(play(decision.graphs, count, stand_ins), m))
