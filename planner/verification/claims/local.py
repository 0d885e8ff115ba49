"""The two local learners: the exact Nash gap of what they return, and the rounds and episodes they take."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from instances.arrays import Floats
from instances.errors import TooLargeError
from instances.models.base import Model
from planner.learning.learn import learn
from planner.learning.protocol import LearnerFactory
from planner.verification import assumptions, rules
from planner.verification.bounds import Bound, Sizes, return_span
from planner.verification.claims.regret import STARS, Ladder
from planner.verification.findings import Finding, Series
from planner.verification.growth import ACCURACY, AGENTS, DEGREE, Axis, Growth
from planner.verification.runs import run_settings
from planner.verification.study import Call, Pending, Source, Study, model_of

# Multiples of epsilon. Teams of growing size are run at the coarser accuracy, which takes far fewer episodes.
_ACCURACIES, _COARSER = (4, 2, 1), 2


class Ending(NamedTuple):
    nash_gap: float
    rounds: int
    episodes: int
    stopped: bool


@dataclass(frozen=True)
class Ascents:
    """Independent runs on problems of the same `sizes`; `first` is the model of the first."""

    first: Source
    sizes: Sizes
    calls: Sequence[Call]

    @property
    def endings(self) -> list[Ending]:
        return [Ending(*call.result()) for call in self.calls]


@dataclass(frozen=True, kw_only=True)
class LocalTheorem:
    algorithm: str
    family: str
    teams: Ladder
    needs: tuple[Callable[[Model], None], ...]
    memoryless: bool = False

    def nash_gap(self, study: Study) -> Iterator[Pending]:
        runs = self._main_runs(study)

        def finding() -> Finding:
            span, endings = return_span(model_of(runs.first)), runs.endings
            if study.epsilon >= span:
                return Finding("vacuous", f"epsilon = {study.epsilon:g} is no less than any gap can be ({span:.3g})")
            gaps = [each.nash_gap for each in endings]
            detail = f"The largest exact gap is {max(gaps):.2g}. {_unfinished(endings)}"
            event, kept = f"gap at most {study.epsilon:g}", sum(gap <= study.epsilon + rules.TOLERANCE for gap in gaps)
            found = rules.likely(kept, len(gaps), study.delta, event, detail, largest_gap=max(gaps))
            # The theorem does not speak of a run that was cut short.
            cut = any(not each.stopped and each.nash_gap > study.epsilon for each in endings)
            return dataclasses.replace(found, verdict="inconclusive") if cut and found.verdict == "violated" else found

        yield finding

    def rounds(self, study: Study) -> Iterator[Pending]:
        runs, bound = self._main_runs(study, assumptions.unit_rewards), study.bound(f"{self.algorithm}-rounds")
        limit = bound(runs.sizes)

        def finding() -> Finding:
            counts = [each.rounds for each in runs.endings]
            detail = f"The bound is {bound.label}. {_unfinished(runs.endings)}"
            if math.log(max(limit, 1)) > _log_policies(model_of(runs.first), self.memoryless or study.memory == 0):
                return Finding("vacuous", f"{limit:g} rounds exceed the number of joint policies", detail)
            kept = sum(each.rounds <= limit and each.stopped for each in runs.endings)
            decided = kept + sum(count > limit for count in counts)
            event = f"at most {limit:g} rounds (the most: {max(counts)})"
            return rules.likely(kept, decided, study.delta, event, detail, most=max(counts))

        yield finding

    def episodes(self, study: Study) -> Iterator[Pending]:
        count = study.effort.ascent_runs
        by_accuracy = [self.runs(study, self.family, count, factor * study.epsilon) for factor in _ACCURACIES]
        yield self.growth(study, ACCURACY, by_accuracy)
        if study.model is None:
            yield self.growth(study, AGENTS, self.ladder_runs(study, self.teams))

    def growth(self, study: Study, axis: Axis, points: Sequence[Ascents]) -> Pending:
        bound, label = study.bound(f"{self.algorithm}-episodes"), study.learner_label(self.algorithm)
        axis.exponent_of(bound, points[-1].sizes)  # A faulty formula is refused before the runs.
        return lambda: _episodes_finding(label, bound, axis, points)

    def ladder_runs(self, study: Study, ladder: Ladder) -> list[Ascents]:
        families = [ladder.family.format(rung) for rung in study.ladder(ladder.rungs)]
        return [self.runs(study, each, study.effort.ascent_runs, _COARSER * study.epsilon) for each in families]

    def runs(self, study: Study, family: str, count: int, epsilon: float) -> Ascents:
        study.require(*self.needs, assumptions.revealing)
        memory = 0 if self.memoryless else study.memory
        study.require_solvable(memory)
        sources, budget, calls = study.sources(family, count), study.effort.local_budget, []
        for number, source in enumerate(sources):
            settings = run_settings(study, (self.algorithm, epsilon, number), source, budget, memory)
            calls.append(study.submit(_ending, source, study.learner(self.algorithm), settings | {"epsilon": epsilon}))
        return Ascents(sources[0], study.sizes(sources[0], budget).but(epsilon=epsilon), calls)

    def _main_runs(self, study: Study, *needs: Callable[[Model], None]) -> Ascents:
        study.require(*self.needs, *needs)
        return self.runs(study, self.family, study.effort.local_runs, study.epsilon)


FACTORED = LocalTheorem(
    algorithm="factored-local",
    family="trap:agents=3",
    teams=Ladder(AGENTS, "ring:agents={},horizon=2", (2, 3, 4, 6)),
    needs=(assumptions.factored,),
)
MEMORYLESS = LocalTheorem(
    algorithm="memoryless-local",
    family="crew:agents=3,horizon=2",
    teams=Ladder(AGENTS, "crew:agents={},horizon=2", (2, 3, 4, 6)),
    needs=(assumptions.shared_state,),
    memoryless=True,
)


def degree_gain(study: Study) -> Iterator[Pending]:
    """Inward stars have every d_m at most 1. Teams of the same n and d with every forward edge have d_m up to d."""
    study.require_built_ins("growth is measured on a family of sizes")
    stars = FACTORED.ladder_runs(study, STARS)
    dense = [
        FACTORED.runs(
            study, f"graph:edges={_forward_edges(each.sizes.n)},horizon=2", len(each.calls), each.sizes.epsilon
        )
        for each in stars
    ]
    bound = study.bound("factored-local-episodes")

    def finding() -> Finding:
        both = np.stack([_episodes(dense), _episodes(stars)], axis=1)
        gain = rules.jackknife(lambda means: math.log(means[0, -1] / means[1, -1]), both)
        gain, last = rules.Estimate(*np.exp(gain).tolist()), stars[-1].sizes
        note = (
            f"At d = {last.d}, a team with d_m up to d takes {gain.text()} times the episodes of one with d_m = 1; "
            f"their bounds differ by {bound(dense[-1].sizes) / max(bound(last), rules.TOLERANCE):.3g} times."
        )
        other = Series.over_runs("d_m up to d", "baseline", [DEGREE.position(each.sizes) for each in dense], both[:, 0])
        found = _episodes_finding("d_m = 1", bound, DEGREE, stars, note, [other])
        brief = f"{found.brief}; gain {gain.text()} at d = {last.d}"
        return dataclasses.replace(found, brief=brief, numbers={**found.numbers, **gain.numbers("gain")})

    yield finding


def _forward_edges(agents: int) -> str:
    return "+".join(f"a{parent}-a{child}" for child in range(agents) for parent in range(child))


def _episodes(points: Sequence[Ascents]) -> Floats:
    return np.transpose([[each.episodes for each in point.endings] for point in points]).astype(np.float64)


def _episodes_finding(
    label: str, bound: Bound, axis: Axis, points: Sequence[Ascents], note: str = "", extra: Sequence[Series] = ()
) -> Finding:
    samples, sizes = _episodes(points), [point.sizes for point in points]
    endings = [each for point in points for each in point.endings]
    limits = np.array([bound(each) for each in sizes])
    least = float((samples / np.maximum(limits, rules.TOLERANCE)).max())
    note = (
        f"At the last point runs take {samples[:, -1].mean():,.0f} episodes, beside {rules.rounded(limits[-1])} from "
        f"the bound with the constant 1; the smallest constant that holds for every run is {least:.2g}. {note} "
        + _unfinished(endings)
    )
    found = Growth("episodes", label, axis, sizes, samples).against(bound, note=note, extra=extra)
    if bound.explicit:
        kept = int((samples <= limits).sum())
        by_run = rules.likely(kept, samples.size, sizes[0].delta, "episodes under the bound", note)
        found = dataclasses.replace(by_run, plot=found.plot)
    # A run that was cut short would have taken more.
    cut = found.verdict == "holds" and not all(each.stopped for each in endings)
    verdict = "inconclusive" if cut else found.verdict
    return dataclasses.replace(found, verdict=verdict, numbers={**found.numbers, "least_constant": least})


def _unfinished(endings: Sequence[Ending]) -> str:
    count = sum(not each.stopped for each in endings)
    return f"In {count} of {len(endings)} runs the episodes ran out before the learner stopped." if count else ""


def _log_policies(model: Model, memoryless: bool) -> float:
    """Of deterministic joint policies. An ascent never returns to one, so it cannot take more rounds."""
    lengths = [1] * model.horizon if memoryless else [min(h + 1, 64) for h in range(model.horizon)]
    sizes = zip(model.observation_counts, model.action_counts, strict=True)
    return sum(min(seen**length, 2**64) * math.log(actions) for seen, actions in sizes for length in lengths)


def _ending(source: Source, learner: str | LearnerFactory, settings: dict[str, Any]) -> Ending:
    run = learn(model_of(source), learner, **settings)
    if run.nash_gap is None:
        raise TooLargeError("the model is too large for its Nash gap to be exact")
    stopped = run.episodes < settings["episodes"] if run.goal_reached is None else run.goal_reached
    return Ending(run.nash_gap, run.details.get("ascent_rounds", len(run.rounds)), run.episodes, stopped)
