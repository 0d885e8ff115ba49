"""What every model type has: agents, a horizon and a discount."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from instances.arrays import Floats
from instances.errors import InputError
from instances.limits import MAX_HORIZON, require_within
from instances.models.checks import Names


@dataclass(frozen=True)
class Agent:
    """An agent as its policy sees it."""

    name: str
    actions: Names
    observations: Names


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Model:
    """Base of `DecPOMDP`, `FactoredModel` and `KnapsackModel`."""

    name: str = "model"
    stated_horizon: int | None = None
    discount: float = 1.0

    if TYPE_CHECKING:

        @property
        def agents(self) -> tuple[Agent, ...]: ...

    def __post_init__(self) -> None:
        if not 0 <= self.discount <= 1:
            raise InputError(f"the discount must be between 0 and 1, not {self.discount}")
        if self.stated_horizon is not None:
            if not isinstance(self.stated_horizon, Integral) or self.stated_horizon < 1:
                raise InputError(f"the horizon must be a whole number from 1, not {self.stated_horizon}")
            require_within("horizon", self.stated_horizon, MAX_HORIZON)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}: {len(self.agents)} agents, H={self.stated_horizon}>"

    @property
    def horizon(self) -> int:
        if self.stated_horizon is None:
            raise InputError(f"{self.name} states no horizon; give one with --horizon (horizon= in Python)")
        return self.stated_horizon

    @property
    def observes_first(self) -> bool:
        """Whether agents see something before their first action."""
        return True

    @property
    def action_counts(self) -> tuple[int, ...]:
        return tuple(len(agent.actions) for agent in self.agents)

    @property
    def observation_counts(self) -> tuple[int, ...]:
        return tuple(len(agent.observations) for agent in self.agents)

    def with_settings(self, horizon: int | None = None, discount: float | None = None) -> Self:
        """The same model with another horizon or discount; None keeps the present one."""
        if horizon in (None, self.stated_horizon) and discount in (None, self.discount):
            return self
        return dataclasses.replace(
            self,
            stated_horizon=self.stated_horizon if horizon is None else horizon,
            discount=self.discount if discount is None else discount,
        )


def at_step(tables: Sequence[Any] | Floats, step: int) -> Any:
    """The table in force at `step` (from 0), whether shared or given per step."""
    return tables[step if len(tables) > 1 else 0]


def revealing_alpha(emissions: Floats) -> float:
    """The least S-th singular value of `emissions[..., S, O]`; 0 with fewer observations than states."""
    states, observations = emissions.shape[-2:]
    if observations < states:
        return 0.0
    return float(np.linalg.svd(emissions, compute_uv=False).min())
