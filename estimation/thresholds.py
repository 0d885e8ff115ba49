"""The rules that say how far below the best log-likelihood a confidence set reaches."""

import math
from dataclasses import dataclass
from typing import Literal

from estimation.chain import ChainShape
from instances.errors import InputError


@dataclass(frozen=True)
class Threshold:
    """`anytime` is the sequential likelihood ratio. `paper` scales the published radius by `number`,
    its unnamed constant, and `fixed` takes `number` as the radius.
    """

    rule: Literal["anytime", "paper", "fixed"] = "anytime"
    number: float = 1.0

    @classmethod
    def parse(cls, given: "str | float | Threshold") -> "Threshold":
        """From `anytime`, `paper`, `paper:CONSTANT` or a number."""
        if isinstance(given, Threshold):
            return given
        text = str(given).strip().lower()
        if text in ("anytime", "paper"):
            return cls("anytime" if text == "anytime" else "paper")
        try:
            number = float(text.removeprefix("paper:"))
        except ValueError:
            number = math.nan
        if not 0 < number < math.inf:
            raise InputError(f"a threshold is anytime, paper, paper:CONSTANT or a positive number, not {given!r}")
        return cls("paper" if text.startswith("paper:") else "fixed", number)

    def __str__(self) -> str:
        return {"anytime": "anytime", "paper": f"paper:{self.number!r}", "fixed": repr(self.number)}[self.rule]

    def beta(self, shape: ChainShape, *, horizon: int, actions: int, episodes: int, delta: float) -> float | None:
        """The radius for a run of `episodes`, where `delta` is this set's share; None for `anytime`."""
        if self.rule != "paper":
            return self.number if self.rule == "fixed" else None
        states, seen = shape.states, shape.observations
        entries = states**2 * math.prod(shape.transitions[1:]) + states * seen * math.prod(shape.emissions[1:])
        covering = horizon**2 * entries * math.log(episodes * states * actions * seen * horizon)
        return self.number * (covering + math.log(episodes / delta))
