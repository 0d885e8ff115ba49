"""The options of a learning run."""

import dataclasses
import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from estimation.thresholds import Threshold
from instances.errors import InputError, unknown_name
from instances.limits import require_within
from planner.core.answer import Memory, checked_memory

MAX_EPISODES = 10**10
_CHOICES = {"engine": ("mip", "search"), "sampling": ("shared", "hybrid")}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`episodes` is the run's length, or its budget if the learner stops by itself.

    `delta` is the chance allowed for any confidence set to lose the truth, and `epsilon` the Nash
    gap that the local learners aim for. `explore` is the random episodes of explore-then-commit.
    `sweeps` is how many steps the optimistic search takes from the fit under each policy.
    """

    algorithm: str
    episodes: int
    seed: int = 0
    memory: Memory = 0
    engine: str = "mip"
    solver: str | None = None
    threshold: str = "anytime"
    delta: float = 0.05
    alpha: float | None = None
    per_step: bool = False
    sampling: str = "shared"
    sweeps: int = 1
    epsilon: float = 0.05
    explore: int = 1000

    def __post_init__(self) -> None:
        tidy: dict[str, Any] = {
            "episodes": _whole("episodes", self.episodes, 1),
            "seed": _whole("seed", self.seed, 0),
            "explore": _whole("explore", self.explore, 0),
            "sweeps": _whole("sweeps", self.sweeps, 1),
            "memory": checked_memory(self.memory),
            "threshold": str(Threshold.parse(self.threshold)),
            "delta": _between("delta", self.delta, 1.0),
            "epsilon": _between("epsilon", self.epsilon, math.inf),
            "alpha": _between("alpha", self.alpha, 1.0) if self.alpha else None,
            "per_step": bool(self.per_step),
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        require_within("episodes", self.episodes, MAX_EPISODES)
        for name, known in _CHOICES.items():
            if getattr(self, name) not in known:
                raise unknown_name(name, str(getattr(self, name)), known)
        if self.solver is not None and self.engine == "search":
            raise InputError("a solver applies to the MIP engine only; drop one of the two options")

    @classmethod
    def of(cls, **options: Any) -> "Settings":
        """The constructor, with a hint for a misspelt option."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in options.keys() - known:
            raise unknown_name("option", name, known)
        return cls(**options)


def _whole(name: str, value: Any, least: int) -> int:
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or value < least:
        raise InputError(f"{name} must be a whole number from {least}, not {value!r}")
    return int(value)


def _between(name: str, value: Any, ceiling: float) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < ceiling:
        raise InputError(f"{name} must be a number above 0 and below {ceiling:g}, not {value!r}")
    return float(value)
