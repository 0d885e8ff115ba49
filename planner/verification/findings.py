"""What a check reports: verdicts, the numbers behind them, and the curves to draw."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Verdict: TypeAlias = Literal["holds", "violated", "inconclusive", "vacuous", "not_applicable"]
Style: TypeAlias = Literal["measured", "baseline", "bound", "limit"]
# A claim takes the first of these that any of its findings has.
PRECEDENCE: tuple[Verdict, ...] = ("violated", "inconclusive", "holds", "vacuous", "not_applicable")
# The group of claims that are expected to fail.
SLIPS = "Slips, read as printed"
_BAND_PERCENTILES = (10, 90)


@dataclass(frozen=True)
class Series:
    """One line of a plot, with a band from `low` to `high` where it averages several runs."""

    label: str
    style: Style
    x: list[float]
    y: list[float]
    low: list[float] | None = None
    high: list[float] | None = None

    @classmethod
    def line(cls, label: str, style: Style, x: ArrayLike, y: ArrayLike) -> "Series":
        return cls(label, style, _listed(x), _listed(y))

    @classmethod
    def over_runs(cls, label: str, style: Style, x: ArrayLike, samples: ArrayLike) -> "Series":
        """The mean of `samples[run, point]`, in the band that holds the middle 80% of runs."""
        values = np.asarray(samples, dtype=np.float64)
        low, high = np.percentile(values, _BAND_PERCENTILES, axis=0)
        return cls(label, style, _listed(x), _listed(values.mean(axis=0)), _listed(low), _listed(high))


@dataclass(frozen=True)
class Plot:
    """Both axes are logarithmic. A `curve` follows single runs through time; a `scaling` plot compares runs."""

    kind: Literal["curve", "scaling"]
    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]


@dataclass(frozen=True)
class Finding:
    """One rule applied to one measurement. `brief` is its headline; `numbers` are the figures in its text."""

    verdict: Verdict
    brief: str
    detail: str = ""
    numbers: Mapping[str, float] = field(default_factory=dict)
    plot: Plot | None = None


@dataclass(frozen=True)
class Claim:
    """A statement of the paper, where it is made (`source`), and what was found."""

    name: str
    group: str
    source: str
    statement: str
    findings: tuple[Finding, ...]

    @property
    def verdict(self) -> Verdict:
        return combined(finding.verdict for finding in self.findings)

    @property
    def evidence(self) -> str:
        """The headlines of the findings that decide the verdict."""
        return "; ".join(finding.brief for finding in self.findings if finding.verdict == self.verdict)


def combined(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=PRECEDENCE.index, default="not_applicable")


def _listed(values: ArrayLike) -> list[float]:
    return np.asarray(values, dtype=np.float64).tolist()
