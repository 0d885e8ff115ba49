"""The regret bounds: for the factored learner, both knapsack learners and the two best-response routines."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from instances.models.base import Model
from planner.verification import assumptions
from planner.verification.bounds import PAPER_BOUNDS, Bound
from planner.verification.curves import curve_finding
from planner.verification.findings import Finding
from planner.verification.growth import AGENTS, BUDGETS, DEGREE, Axis, Growth
from planner.verification.runs import Runs, response_runs, team_runs
from planner.verification.study import Pending, Source, Study


@dataclass(frozen=True)
class Ladder:
    """Built-in instances that differ along `axis`: `family` with each of `rungs` in its braces."""

    axis: Axis
    family: str
    rungs: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Theorem:
    """A regret bound, its learner and its instances. A best-response routine `responds`."""

    claim: str
    algorithm: str
    family: str
    ladders: tuple[Ladder, ...] = ()
    needs: tuple[Callable[[Model], None], ...] = ()
    baselines: tuple[str, ...] = ()
    responds: bool = False
    memoryless: bool = False

    def curve(self, study: Study) -> Iterator[Pending]:
        runs, bound = self.curve_runs(study), study.bound(self.claim)
        sizes = study.sizes(runs.first, runs.episodes, runs.agent)
        bound(sizes)  # A faulty formula is refused before the runs, not after.
        sources = study.sources(self.family, study.effort.curve_runs)
        baselines = [team_runs(study, name, sources, runs.episodes) for name in self.baselines]
        yield lambda: curve_finding(runs, bound, sizes, baselines)

    def growth(self, study: Study) -> Iterator[Pending]:
        study.require_built_ins("growth is measured on a family of sizes")
        for ladder in self.ladders:
            yield self.growth_along(study, ladder, study.bound(self.claim))

    def curve_runs(self, study: Study) -> Runs:
        count = study.effort.curve_runs
        if study.bound(self.claim).explicit:
            count = max(count, study.effort.coverage_runs)
        return self.runs(study, study.sources(self.family, count), study.effort.episodes)

    def ladder_runs(self, study: Study, ladder: Ladder) -> list[Runs]:
        effort = study.effort
        families = [ladder.family.format(rung) for rung in study.ladder(ladder.rungs)]
        return [self.runs(study, study.sources(each, effort.growth_runs), effort.growth_episodes) for each in families]

    def runs(self, study: Study, sources: Sequence[Source], episodes: int) -> Runs:
        study.require(*self.needs)
        if study.bound(self.claim) in PAPER_BOUNDS.values():
            study.require(assumptions.revealing)
        memory = 0 if self.memoryless else study.memory
        study.require_solvable(memory)
        if self.responds:
            return response_runs(study, self.algorithm, sources, episodes, memory)
        return team_runs(study, self.algorithm, sources, episodes)

    def growth_along(self, study: Study, ladder: Ladder, bound: Bound) -> Pending:
        by_size = self.ladder_runs(study, ladder)
        sizes = [study.sizes(runs.first, runs.episodes, runs.agent) for runs in by_size]
        ladder.axis.exponent_of(bound, sizes[-1])  # Likewise.

        def finding() -> Finding:
            samples = np.transpose([runs.regrets(runs.episodes) for runs in by_size])
            note = f"Regret at T = {by_size[0].episodes:,} on {ladder.family.format('k')}."
            return Growth("regret", by_size[0].label, ladder.axis, sizes, samples).against(bound, note=note)

        return finding


# Every agent of a ring is alike, so its regret has no offset that would bend the fitted exponent.
RINGS = Ladder(AGENTS, "ring:agents={},horizon=2", (2, 4, 8, 16))
STARS = Ladder(DEGREE, "star:agents={},inward=true,horizon=2", (2, 3, 4, 5))
CREWS = Ladder(AGENTS, "crew:agents={}", (2, 3, 4, 6))
_KNAPSACK = "random-knapsack:horizon=3,capacity=2,max_cost=1,budgets={}"
_BUDGETS = Ladder(BUDGETS, _KNAPSACK, (1, 2, 3))

FACTORED = Theorem(
    claim="factored-regret",
    algorithm="factored-global",
    family="trap:agents=3",
    ladders=(RINGS, STARS),
    needs=(assumptions.factored,),
    baselines=("greedy", "epsilon-greedy"),
)
KNAPSACK_MLE, KNAPSACK_L1 = (
    Theorem(
        claim=f"{name}-regret",
        algorithm=name,
        family=_KNAPSACK.format(1),
        ladders=(_BUDGETS,),
        needs=(assumptions.knapsack,),
    )
    for name in ("knapsack-mle", "knapsack-l1")
)
FACTORED_RESPONSE = Theorem(
    claim="factored-response-regret",
    algorithm="factored-response",
    family="trap:agents=3",
    ladders=(RINGS, STARS),
    needs=(assumptions.factored,),
    responds=True,
)
MEMORYLESS_RESPONSE = Theorem(
    claim="memoryless-response-regret",
    algorithm="memoryless-response",
    family="crew:agents=3",
    ladders=(CREWS,),
    needs=(assumptions.shared_state,),
    responds=True,
    memoryless=True,
)
THEOREMS = (FACTORED, KNAPSACK_MLE, KNAPSACK_L1, FACTORED_RESPONSE, MEMORYLESS_RESPONSE)
