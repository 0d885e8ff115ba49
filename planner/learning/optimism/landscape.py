"""What the optimistic search needs to know about a problem."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from instances.arrays import Floats
from instances.errors import TooLargeError
from instances.models.base import Model
from planner.core.answer import Answer
from planner.core.control import Control
from planner.factored.elimination import plan_elimination
from planner.factored.sums import LocalSum
from planner.learning.optimism.ascent import Objective
from planner.learning.optimism.menu import Menu
from planner.policies.graph import Graphs
from planner.policies.policy import Policy

_PLAN_SECONDS = 120.0


def planned_policy(engine: Callable[[Control], Answer]) -> Graphs:
    """Run a planner to its end, with Ctrl-C heeded. One that passes its limits is refused, as its answer would vary."""
    control = Control(_PLAN_SECONDS)
    answer = control.run(lambda: engine(control))
    if control.reason == "interrupted":
        raise KeyboardInterrupt
    if control.reason:
        raise TooLargeError("planning for one candidate model passed its limits; reduce the horizon or the memory")
    return answer.graphs


class Landscape(ABC):
    """The value of policies as a function of a point, which holds every set's parameters in turn.

    `objective` and `plan` are enough. `breadth` is how many candidate points go into one menu.
    """

    shape: Model
    breadth = 3

    @abstractmethod
    def objective(self, policies: Sequence[Graphs]) -> Objective:
        """`ascent.one_at_a_time` makes one from any value-and-gradient function."""

    @abstractmethod
    def plan(self, point: Floats) -> Graphs:
        """The best policy of the class if `point` were the truth."""

    def probes(self, rng: np.random.Generator) -> list[Graphs]:
        """Policies to climb under, beside the greedy one. Rows that a policy never plays have no
        gradient, so together they should play every row. They are never chosen, and may be stochastic.
        """
        return [Policy.uniform(self.shape).graphs]

    def menu(self, candidates: Floats, set_count: int) -> Menu:
        """One choice of a whole point and one of a policy, among the best policies of those points."""
        policies = [self.plan(point) for point in candidates]
        count = len(policies)
        values, _ = self.objective(policies * count)(np.repeat(candidates, count, axis=0))
        # With one candidate there is nothing to choose, and the table has no axes.
        scopes = ((0, 1) if count > 1 else (),)
        total = LocalSum((count, count), scopes, [values.reshape([count] * len(scopes[0]))])
        elimination = plan_elimination(total.sizes, total.scopes)
        assert elimination is not None
        labels = [("model", {"candidate": np.arange(count)}), ("play", {"policy": np.arange(count)})]
        return Menu(candidates, total, elimination, [0] * set_count, lambda chosen: policies[chosen[1]], lambda: labels)
