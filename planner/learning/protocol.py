"""The contract between the learning loop and a learner.

A learner is made from a `Task`. Each round the loop calls `select`, then `gather`; at the end it calls
`conclude`. It never sees the true model. To be resumable it must pickle between rounds, and draw all
its chance from `task.rng`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np

from estimation.chain import ChainShape
from estimation.episodes import Episodes
from estimation.sequential import SequentialFit
from estimation.tally import ConeTally
from estimation.thresholds import Threshold
from instances.models.base import Model
from instances.models.local import LocalTables
from planner.learning.settings import Settings
from planner.policies.graph import Graphs
from planner.programs.program import Program

# Agents that act on observations simulated from these tables instead of their real ones.
StandIns: TypeAlias = Mapping[int, LocalTables]


@dataclass(frozen=True, eq=False)
class Task:
    """`shape` has the model's sizes, graph and rewards, with placeholders for its probabilities."""

    shape: Model
    settings: Settings
    rng: np.random.Generator
    cones: ConeTally = field(default_factory=ConeTally)

    def new_fit(self, chain: ChainShape, delta: float) -> SequentialFit:
        """A fit with the run's threshold and revealing constraint; `delta` is its share of the run's."""
        settings, actions = self.settings, max(self.shape.action_counts)
        rule = Threshold.parse(settings.threshold)
        beta = rule.beta(chain, horizon=self.shape.horizon, actions=actions, episodes=settings.episodes, delta=delta)
        alpha = None if chain.visible else settings.alpha
        return SequentialFit(chain, delta, self.rng, beta=beta, alpha=alpha, tally=self.cones)


@dataclass(frozen=True, eq=False)
class Decision:
    """A round's policy, and what the record may ask about it.

    `covers(true_model)` says whether the truth is in every confidence set; only the referee calls it.
    `program()` builds the round's MIP and `cone_programs()` its cvxpy problems. `details` go into the
    round's record, and must be JSON values.
    """

    graphs: Graphs
    optimistic_value: float | None = None
    covers: Callable[[Any], bool] | None = None
    program: Callable[[], Program] | None = None
    cone_programs: Callable[[], list[Any]] | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Conclusion:
    """The final policy and fitted model.

    `goal_reached` is for learners that stop by themselves. `per_step` says whether any fitted table
    differs by step. `notes` are sentences shown with the result; `details` must be JSON values.
    """

    graphs: Graphs
    model: Model | None = None
    goal_reached: bool | None = None
    per_step: bool | None = None
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)


class Play(Protocol):
    def __call__(self, graphs: Graphs, count: int, stand_ins: StandIns | None = None) -> Episodes:
        """Play `count` real episodes, or as many as are left; with none left, the run ends in this call.

        The episodes show what each agent's policy saw, so a stand-in's observations are simulated.
        """


class Learner(Protocol):
    def select(self) -> Decision | None:
        """Fit to the episodes so far and choose the next round's policy; None ends the run."""

    def gather(self, decision: Decision, play: Play) -> None:
        """Play the round, with as many calls of `play` and whichever policies it needs."""

    def conclude(self) -> Conclusion: ...


LearnerFactory: TypeAlias = Callable[[Task], Learner]


class Scratch(dict[Any, Any]):
    """A cache of what can be rebuilt, which checkpoints leave out."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, ()
