"""A built-in's parameters, given in Python or typed as `name:key=value,key=value`."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from instances.errors import InputError, unknown_name

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Parameter:
    """`kind` is int, float, bool, str (one of `choices`), or object for what the builder checks itself."""

    name: str
    kind: type
    default: Any
    meaning: str
    low: float = 0
    high: float = math.inf
    choices: tuple[str, ...] = ()

    def checked(self, value: Any) -> Any:
        if self.kind is object or (value is None and self.default is None):
            return value
        word = str(value).strip().lower()
        if self.kind is str:
            if word not in self.choices:
                raise unknown_name(self.name, word, self.choices)
            return word
        if self.kind is bool:
            if word not in _BOOLEANS:
                raise InputError(f"{self.name} must be true or false, not {value!r}")
            return _BOOLEANS[word]
        return self._number(value)

    def _number(self, value: Any) -> float:
        try:
            acceptable = isinstance(value, (str, Integral if self.kind is int else Real))
            number = self.kind(value) if acceptable else math.nan
        except ValueError:
            number = math.nan
        if not self.low <= number <= self.high:
            span = f"from {self.low:,}" + (f" to {self.high:,}" if self.high < math.inf else "")
            kind = "a whole number" if self.kind is int else "a number"
            raise InputError(f"{self.name} must be {kind} {span}, not {value!r}")
        return number


def count(name: str, default: int, meaning: str, low: int = 1, high: int = 1_000) -> Parameter:
    return Parameter(name, int, default, meaning, low, high)


def probability(name: str, default: float | None, meaning: str) -> Parameter:
    return Parameter(name, float, default, meaning, 0, 1)


def typed_values(text: str) -> dict[str, str]:
    """The pairs in `key=value,key=value`."""
    values: dict[str, str] = {}
    for pair in filter(str.strip, text.split(",")):
        key, equals, value = (part.strip() for part in pair.partition("="))
        key = key.lower().replace("-", "_")
        if not equals:
            raise InputError(f"expected key=value, not {pair!r}; parameters look like chain:agents=5,alpha=0.8")
        if key in values:
            raise InputError(f"the parameter {key!r} is given twice")
        values[key] = value
    return values
