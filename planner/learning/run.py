"""The record of a learning run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from estimation.tally import ConeTally
from instances.arrays import Floats
from instances.errors import InputError
from instances.models.base import Model
from planner.learning.protocol import Decision
from planner.learning.settings import Settings
from planner.policies.policy import Policy


@dataclass
class Round:
    """One replan and its play. `episodes`, `regret` and `total_return` count from the start of the run.

    `value` is the true value of the round's policy. What needs the true model is None without one.
    """

    episodes: int
    regret: float | None
    total_return: float
    value: float | None = None
    optimistic_value: float | None = None
    covered: bool | None = None
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """`policy` and `model` are what the learner ended with. Values are exact, under the true model.

    They are None for an environment without one, and where it is too large to solve exactly.
    `last_decision` hands out the last round's MIP and cone programs; it is not stored in files.
    """

    name: str
    settings: Settings
    optimal_value: float | None
    random_value: float | None
    policy_value: float | None
    nash_gap: float | None
    goal_reached: bool | None
    per_step: bool | None
    seconds: float
    cones: ConeTally
    notes: tuple[str, ...]
    details: Mapping[str, Any]
    rounds: tuple[Round, ...] = field(repr=False)
    policy: Policy = field(repr=False)
    model: Model | None = field(repr=False)
    resumed_at: int | None = None
    last_decision: Decision | None = field(default=None, repr=False)

    @property
    def episodes(self) -> int:
        return self.rounds[-1].episodes if self.rounds else 0

    @property
    def regret(self) -> float | None:
        """Expected, summed over every real episode, against the optimum of the learner's policy class."""
        if not self.rounds:
            return None if self.optimal_value is None else 0.0
        return self.rounds[-1].regret

    @property
    def random_regret(self) -> float | None:
        """What the uniformly random policy would have lost over as many episodes."""
        if self.optimal_value is None or self.random_value is None:
            return None
        return self.episodes * (self.optimal_value - self.random_value)

    @property
    def mean_return(self) -> float | None:
        return self.rounds[-1].total_return / self.episodes if self.episodes else None

    @property
    def covered(self) -> bool | None:
        """Whether the truth was in every confidence set at every replan; None if that was never checked."""
        checks = [each.covered for each in self.rounds if each.covered is not None]
        return all(checks) if checks else None

    def regret_at(self, episodes: ArrayLike) -> Floats:
        """The regret after so many episodes, linear within a round."""
        if self.regret is None:
            raise InputError("this run has no regret, as the true optimum is not known")
        ends, regrets = np.array([(0, 0.0), *((each.episodes, each.regret) for each in self.rounds)]).T
        return np.interp(np.asarray(episodes, dtype=np.float64), ends, regrets)

    def summary(self) -> dict[str, Any]:
        """The results as JSON values."""
        settings = {key: getattr(self.settings, key) for key in ("algorithm", "memory", "engine", "seed")}
        return {
            **settings,
            **{key: getattr(self, key) for key in _RESULTS},
            "replans": len(self.rounds),
            "cone_solves": self.cones.solved,
            "cone_retries": self.cones.retried,
            "cone_failures": self.cones.failed,
            "notes": list(self.notes),
            "details": dict(self.details),
        }


_RESULTS = (
    *("episodes", "regret", "random_regret", "mean_return", "optimal_value", "random_value", "policy_value"),
    *("covered", "nash_gap", "goal_reached", "per_step", "resumed_at", "seconds"),
)
