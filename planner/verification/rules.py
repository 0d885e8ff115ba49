"""The rules that turn measurements into verdicts.

A statistical rule gives an interval whose ends each hold with probability `LEVEL`. The claim holds
if the whole interval agrees with it, is violated if none of it does, and is otherwise inconclusive.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from instances.arrays import Floats
from planner.verification.findings import Finding, Verdict

LEVEL = 0.95
LEAST_RUNS = 4
# What rounding may leave of an identity.
TOLERANCE = 1e-9
# One hidden factor of log T adds 1 / ln T to a fitted exponent: about this much at the lengths run.
TIME_ALLOWANCE = 0.1
# The theorems' exponents in sizes are multiples of a half; a fit counts for the nearest one.
SIZE_ALLOWANCE = 0.25


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def at_most(self, limit: float) -> Verdict:
        return "holds" if self.high <= limit else "violated" if self.low > limit else "inconclusive"

    def at_least(self, limit: float) -> Verdict:
        return "holds" if self.low >= limit else "violated" if self.high < limit else "inconclusive"

    def text(self, spec: str = ".2f") -> str:
        if math.isinf(self.high):
            return f"{self.value:{spec}} (too few runs for an interval)"
        return f"{self.value:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"

    def numbers(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def share(successes: int, runs: int) -> Estimate:
    """A probability, with the exact binomial (Clopper-Pearson) interval."""
    low = special.betaincinv(successes, runs - successes + 1, 1 - LEVEL) if successes else 0.0
    high = special.betaincinv(successes + 1, runs - successes, LEVEL) if successes < runs else 1.0
    return Estimate(successes / max(runs, 1), float(low), float(high))


def jackknife(statistic: Callable[[Floats], float], samples: ArrayLike) -> Estimate:
    """A smooth `statistic` of the mean of `samples[run, ...]`, with a t interval from leaving each run out."""
    values = np.asarray(samples, dtype=np.float64)
    runs, value = len(values), float(statistic(values.mean(axis=0)))
    if runs < LEAST_RUNS:
        return Estimate(value, -math.inf, math.inf)
    without = [statistic(np.delete(values, run, axis=0).mean(axis=0)) for run in range(runs)]
    reach = float(special.stdtrit(runs - 1, LEVEL) * math.sqrt((runs - 1) * np.var(without)))
    return Estimate(value, value - reach, value + reach)


def mean(samples: ArrayLike) -> Estimate:
    return jackknife(float, samples)


def exponent(x: ArrayLike, samples: ArrayLike) -> Estimate:
    """The least-squares slope of the logarithm of the mean of `samples[run, point]` against log x."""
    return jackknife(lambda y: slope(x, y), samples)


def slope(x: ArrayLike, y: ArrayLike) -> float:
    """On logarithmic axes. What is within rounding of zero counts as that rounding, so no regret at all is flat."""
    return float(np.polyfit(np.log(np.asarray(x, dtype=np.float64)), np.log(np.maximum(y, TOLERANCE)), 1)[0])


def identity(error: float, detail: str) -> Finding:
    """An exact claim, whose two sides differed by at most `error`."""
    verdict: Verdict = "holds" if error <= TOLERANCE else "violated"
    return Finding(verdict, f"largest error {error:.2g}", detail, {"error": error})


def likely(successes: int, runs: int, delta: float, event: str, detail: str = "", **numbers: float) -> Finding:
    """A claim that `event` has probability at least 1 - `delta`."""
    found = share(successes, runs)
    verdict = found.at_least(1 - delta)
    needed = math.ceil(math.log(1 - LEVEL) / math.log1p(-delta))
    brief = f"{event} in {successes} of {runs} runs [{found.low:.3f}, {found.high:.3f}]"
    rule = f"The share must be at least {1 - delta:g}."
    if verdict == "inconclusive" and runs < needed:
        rule += f" It takes at least {needed} runs to confirm that."
    counts = {"runs": runs, "successes": successes, **found.numbers("share"), **numbers}
    return Finding(verdict, brief, f"{rule} {detail}".strip(), counts)


def rounded(count: float) -> str:
    """To two digits, and written out unless it is huge."""
    return f"{float(f'{count:.2g}'):,.10g}" if count < 1e9 else f"{count:.2g}"
