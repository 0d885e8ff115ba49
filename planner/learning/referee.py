"""Scores a run against the true model. Nothing here reaches the learner."""

from instances.errors import TooLargeError
from instances.models.base import Model
from instances.models.factored import FactoredModel
from planner.core.answer import Memory
from planner.evaluation.cones import agent_values
from planner.evaluation.value import evaluate
from planner.learning.hybrid import hybrid_team
from planner.learning.prepared import PreparedCones
from planner.learning.protocol import StandIns
from planner.policies.graph import Graphs
from planner.policies.policy import Policy
from planner.solving.solve import solve

_NASH_GAP_SECONDS = 60.0


class Referee:
    """A figure is None where the model is too large for it to be exact."""

    def __init__(self, truth: Model, memory: Memory) -> None:
        self.truth, self._memory = truth, memory
        self._cones = PreparedCones(truth) if isinstance(truth, FactoredModel) else None

    def optimum(self, seconds: float) -> float | None:
        """The best value in the learner's own policy class, if it is proved in so many `seconds`."""
        try:
            plan = solve(self.truth, self._memory, time_limit=seconds)
        except TooLargeError:
            return None
        if plan.status == "interrupted":
            raise KeyboardInterrupt
        return plan.value if plan.status == "optimal" else None

    def value(self, graphs: Graphs, stand_ins: StandIns | None = None) -> float | None:
        """The expected real return of one episode."""
        try:
            if stand_ins and isinstance(self.truth, FactoredModel):
                return float(agent_values(*hybrid_team(self.truth, graphs, stand_ins)).sum())
            if self._cones is None:
                return evaluate(self.truth, Policy.of(self.truth, graphs))
            cones = self._cones.fitting([graphs])
            cones.set_graphs(graphs)
            return float(cones.values().sum())
        except TooLargeError:
            return None

    def nash_gap(self, policy: Policy) -> float | None:
        from planner.equilibria.response import nash_gap

        try:
            return float(nash_gap(self.truth, policy, self._memory, _NASH_GAP_SECONDS))
        except TooLargeError:
            return None
