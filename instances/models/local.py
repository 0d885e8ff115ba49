"""One agent's own hidden chain, driven by an input: the unit of factored and knapsack models."""

import math
from dataclasses import dataclass

from numpy.typing import ArrayLike

from instances.arrays import Floats
from instances.errors import InputError
from instances.models import checks
from instances.models.base import revealing_alpha


@dataclass(frozen=True, eq=False)
class LocalTables:
    """`initial[s]`, `transition[step, input, s, s']`, `emission[step, s, o]` and `reward[step, o]`.

    A step axis has length 1 when all steps share the table. An input numbers the agent's own
    action and its parents' actions row-major. `checked` validates; the constructor trusts.
    """

    initial: Floats
    transition: Floats
    emission: Floats
    reward: Floats

    @classmethod
    def checked(
        cls,
        owner: str,
        inputs: tuple[int, ...],
        initial: ArrayLike,
        transition: ArrayLike,
        emission: ArrayLike,
        reward: ArrayLike,
    ) -> "LocalTables":
        """From users' tables: one axis per entry of `inputs`, and step axes only where needed."""
        what = f"{owner}: initial"
        start = checks.distributions(what, checks.numbers(what, initial), checks.START_TOLERANCE)
        earned = checks.numbers(f"{owner}: reward", reward)
        if start.ndim != 1 or earned.ndim == 0:
            raise InputError(f"{owner}: initial and reward must be lists of numbers")
        states, observations = start.size, earned.shape[-1]

        def rows(name: str, table: ArrayLike, shape: tuple[int, ...]) -> Floats:
            what = f"{owner}: {name}"
            return checks.by_step(what, checks.distributions(what, checks.numbers(what, table)), shape)

        moves = rows("transition", transition, (*inputs, states, states))
        return cls(
            start,
            moves.reshape(-1, math.prod(inputs), states, states),
            rows("emission", emission, (states, observations)),
            checks.by_step(f"{owner}: reward", earned, (observations,)),
        )

    @property
    def alpha(self) -> float:
        return revealing_alpha(self.emission)

    @property
    def per_step(self) -> bool:
        return max(len(self.transition), len(self.emission), len(self.reward)) > 1

    def require_fit(self, owner: str, states: int, inputs: int, observations: int, horizon: int | None) -> None:
        sizes = (*self.transition.shape[1:3], self.emission.shape[2])
        if sizes != (inputs, states, observations):
            raise InputError(
                f"{owner}: the tables have {sizes} inputs, states and observations; "
                f"expected {(inputs, states, observations)}"
            )
        if horizon is None:
            if self.per_step:
                raise InputError(f"{owner}: tables that differ by step need a horizon")
            return
        checks.require_steps(f"{owner}: transition", len(self.transition), horizon - 1)
        checks.require_steps(f"{owner}: emission", len(self.emission), horizon)
        checks.require_steps(f"{owner}: reward", len(self.reward), horizon)
