"""Whether one agent's new policy gains enough, decided from pairs of episodes as early as possible.

The interval is an empirical-Bernstein confidence sequence (Howard, Ramdas, McAuliffe and Sekhon, 2021):
exp(rate * summed errors - penalty * summed squared surprises) is a supermartingale for each rate, so a
union over a grid of rates holds at all times. Its width follows the variance; the episodes are the cost.
"""

import math
from dataclasses import dataclass

import numpy as np

from estimation.episodes import Episodes
from instances.arrays import Floats
from planner.learning.local.stakes import Stakes
from planner.policies.graph import Graph

_RATES = 0.8 * 0.65 ** np.arange(32)
_PENALTIES = -np.log1p(-_RATES) - _RATES


@dataclass
class RunningMean:
    """The true mean stays within `radius` of `mean`, at every count, with probability at least 1 - `delta`.

    Samples lie between -`bound` and `bound`.
    """

    bound: float
    delta: float
    count: int = 0
    mean: float = 0.0
    surprises: float = 0.0

    def add(self, samples: Floats) -> None:
        # Each sample is measured against the mean of earlier batches only.
        errors = samples - self.mean
        self.count += len(samples)
        self.mean += float(errors.sum()) / max(self.count, 1)
        self.surprises += float(errors @ errors)

    @property
    def radius(self) -> float:
        if not self.count:
            return math.inf
        span = max(2 * self.bound, 1e-100)
        evidence = math.log(2 * len(_RATES) / self.delta)
        return span * float(((evidence + _PENALTIES * self.surprises / span**2) / _RATES).min()) / self.count


@dataclass(frozen=True, eq=False)
class Comparison:
    """The gain of `graph` over the agent's present policy."""

    graph: Graph
    stakes: Stakes
    gain: RunningMean
    epsilon: float

    def add(self, changed: Episodes, present: Episodes) -> None:
        self.gain.add(self.stakes.gains(changed, present))

    @property
    def promise(self) -> float:
        """The estimate plus about one standard error."""
        return self.gain.mean + self.gain.radius / 5

    @property
    def upper(self) -> float:
        return self.gain.mean + self.gain.radius

    @property
    def accepted(self) -> bool:
        """The estimate exceeds epsilon / 2, and the gain surely exceeds epsilon / 4."""
        return self.gain.mean > self.epsilon / 2 and self.gain.mean - self.gain.radius > self.epsilon / 4

    @property
    def rejected(self) -> bool:
        """The estimate is at most epsilon / 2, and the gain surely below 3 epsilon / 4."""
        return self.gain.mean <= self.epsilon / 2 and self.upper < 3 * self.epsilon / 4
