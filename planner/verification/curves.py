"""Sets a learner's regret curves beside a bound."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from planner.verification import rules
from planner.verification.bounds import Bound, Sizes, return_span
from planner.verification.findings import Finding, Plot, Series
from planner.verification.growth import TIME, Growth
from planner.verification.runs import Runs
from planner.verification.study import model_of

_FITTED_POINTS, _DRAWN_POINTS = 11, 50


def curve_finding(runs: Runs, bound: Bound, sizes: Sizes, baselines: Sequence[Runs] = ()) -> Finding:
    """By the exponent over the last decade of episodes, or run by run where the bound is explicit."""
    span, constants = return_span(model_of(runs.first)), _least_constants(runs, bound, sizes)
    least = max(constants)
    silent = bound.silent_until(sizes, span)
    silent_at_least = bound.silent_until(sizes, span, least) if math.isfinite(least) else math.inf
    decade = np.geomspace(runs.episodes / 10, runs.episodes, _FITTED_POINTS)
    finding = Growth("regret", runs.label, TIME, [sizes.but(T=at) for at in decade], runs.regrets(decade)).against(
        bound
    )
    numbers = {
        **finding.numbers,
        "regret": float(runs.regrets(runs.episodes).mean()),
        "drawn_constant": 1.0,
        "least_constant": least,
        "silent_until": silent,
        "silent_until_at_least_constant": silent_at_least,
    }
    if bound.explicit:
        finding = _explicit_finding(finding, constants, silent >= runs.episodes, sizes.delta)
    detail = (
        f"{finding.detail} No episode can lose more than {span:.3g}. The bound is drawn with the constant 1, and then "
        f"{_silence(silent)}. The smallest constant that holds for every run and every T is {least:.2g}, and with "
        f"that it {_silence(silent_at_least)}."
    )
    plot = _plot(runs, bound, sizes, least, baselines)
    return dataclasses.replace(finding, detail=detail, numbers={**numbers, **finding.numbers}, plot=plot)


def _silence(until: float) -> str:
    if math.isinf(until):
        return "says nothing at any T"
    return f"says nothing below T = {rules.rounded(until)}" if until > 1 else "says something from the first episode"


def _least_constants(runs: Runs, bound: Bound, sizes: Sizes) -> list[float]:
    """For each run. Regret is linear within a round, so a concave bound is nearest at a round's end."""
    constants = []
    for trace in runs.traces:
        ends = sorted({*trace.episodes, 1, runs.episodes} - {0})
        regrets, bounds = trace.regret_at(ends), np.array([bound(sizes.but(T=end)) for end in ends])
        with np.errstate(divide="ignore"):
            constants.append(float((regrets[regrets > 0] / bounds[regrets > 0]).max(initial=0.0)))
    return constants


def _explicit_finding(by_exponent: Finding, constants: Sequence[float], silent: bool, delta: float) -> Finding:
    note = f"For comparison: {by_exponent.brief}."
    if silent:
        return Finding("vacuous", "the bound exceeds the largest possible regret at every T run", note)
    kept = sum(constant <= 1 + rules.TOLERANCE for constant in constants)
    return rules.likely(kept, len(constants), delta, "regret under the bound throughout", note)


def _plot(runs: Runs, bound: Bound, sizes: Sizes, least: float, baselines: Sequence[Runs]) -> Plot:
    at = np.geomspace(min(10, runs.episodes / 10), runs.episodes, _DRAWN_POINTS)
    drawn = np.array([bound(sizes.but(T=each)) for each in at])
    series = [
        Series.over_runs(runs.label, "measured", at, runs.regrets(at)),
        *(Series.over_runs(other.label, "baseline", at, other.regrets(at)) for other in baselines),
        Series.line("uniformly random", "limit", at, at * runs.random_loss),
        Series.line(f"{bound.label}, constant 1", "bound", at, drawn),
    ]
    if 0 < least < math.inf:
        series.append(Series.line(f"{bound.label}, constant {least:.2g}", "bound", at, least * drawn))
    return Plot("curve", f"regret over {len(runs.calls)} runs", TIME.label, "regret", tuple(series))
