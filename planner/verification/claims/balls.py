"""The L1 balls around the budgets' empirical rows, on episodes of the uniformly random policy."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from estimation.fitting.chains import KnapsackChains
from estimation.l1_ball import WHOLE_SIMPLEX, L1Ball, paper_radius, row_visits
from estimation.sequences import Sequences
from instances.arrays import Floats
from instances.models.knapsack import KnapsackModel
from planner.simulation.play import simulate
from planner.verification import assumptions, rules
from planner.verification.claims.regret import KNAPSACK_L1
from planner.verification.findings import Finding
from planner.verification.study import Call, Pending, Source, Study, model_of

# Each row's radius, from one budget's data, the model, the run's length and delta.
Radii: TypeAlias = Callable[[Sequences, KnapsackModel, int, float], Floats]


class Balls(NamedTuple):
    """Over one run's checks. `used` is the most that a true row took up of a radius below 2."""

    covered: bool
    used: float
    least_radius: float
    unvisited_rows: int
    unvisited_radius: float


def anytime_radii(data: Sequences, model: KnapsackModel, episodes: int, delta: float) -> Floats:
    return L1Ball.anytime(data, delta / len(model.budgets)).radii


def printed_radii(data: Sequences, model: KnapsackModel, episodes: int, delta: float) -> Floats:
    """The paper's bonus, which divides by the visits and so is infinite without any."""
    capacity, visits = data.shape.states - 1, row_visits(data)
    cases = capacity * math.prod(data.shape.transitions[1:]) * episodes * model.horizon * len(model.budgets)
    return np.where(visits > 0, paper_radius(visits, capacity, math.log(cases / delta)), math.inf)


def l1_coverage(study: Study) -> Iterator[Pending]:
    yield coverage_check(study, printed_radii, "the paper's")
    yield coverage_check(study, anytime_radii, "Weissman's")


def coverage_check(study: Study, radii: Radii, whose: str) -> Pending:
    calls = _submitted(study, radii, study.effort.coverage_runs)

    def finding() -> Finding:
        runs = [Balls(*call.result()) for call in calls]
        used, least = max(run.used for run in runs), min(run.least_radius for run in runs)
        if least >= WHOLE_SIMPLEX:
            return Finding("vacuous", f"{whose} radius never falls below 2, the largest possible distance")
        detail = (
            f"Random play for {study.effort.growth_episodes:,} episodes, checked whenever their number doubles. "
            f"The radius falls to {least:.2g}, and no true row was further out than {used:.2g} times its radius."
        )
        event, covered = f"truth within {whose} radius", sum(run.covered for run in runs)
        return rules.likely(covered, len(runs), study.delta, event, detail, used=used, least_radius=least)

    return finding


def unvisited_radius(study: Study) -> Iterator[Pending]:
    yield unvisited_check(study, printed_radii)


def unvisited_check(study: Study, radii: Radii) -> Pending:
    (call,) = _submitted(study, radii, 1)

    def finding() -> Finding:
        run = Balls(*call.result())
        if not run.unvisited_rows:
            return Finding("not_applicable", "the first episode visits every row")
        radius = run.unvisited_radius
        return Finding(
            "vacuous" if radius > WHOLE_SIMPLEX else "holds" if radius == WHOLE_SIMPLEX else "violated",
            f"radius {radius:g} on {run.unvisited_rows} unvisited rows",
            "After the first episode. No two distributions are more than 2 apart, and such a row may be any; "
            "the learner here gives it the whole simplex.",
            {"radius": radius, "rows": run.unvisited_rows},
        )

    return finding


def _submitted(study: Study, radii: Radii, runs: int) -> list[Call]:
    study.require(assumptions.knapsack)
    return [
        study.submit(_balls, source, radii, study.effort.growth_episodes, study.delta, study.seed_for("balls", number))
        for number, source in enumerate(study.sources(KNAPSACK_L1.family, runs))
    ]


def _balls(source: Source, radii: Radii, count: int, delta: float, seed: int) -> Balls:
    model = model_of(source)
    assert isinstance(model, KnapsackModel)
    chains, episodes = KnapsackChains(model, per_step=True), simulate(model, "uniform", count, seed)
    covered, used, least, unvisited = True, 0.0, math.inf, list[float]()
    for index, truth in list(enumerate(chains.parameters(model)))[1:]:
        shape, steps = chains.chains[index].shape, chains.steps(episodes, index)
        data, starts = Sequences.empty(shape), shape.row_starts[:-1]
        uncertain = np.add.reduceat(shape.allowed.astype(np.int64), starts) > 1
        while data.episodes < count:
            data = data.extended(steps.part(data.episodes, max(2 * data.episodes, 1)))
            ball = L1Ball(data, radii(data, model, count, delta))
            telling = uncertain & (ball.radii < WHOLE_SIMPLEX)
            distances = np.add.reduceat(np.abs(truth - ball.centre), starts)
            covered &= ball.contains(truth)
            used = float((distances[telling] / ball.radii[telling]).max(initial=used))
            least = float(ball.radii[telling].min(initial=least))
            if data.episodes == 1:
                unvisited += ball.radii[uncertain & (row_visits(data) == 0)].tolist()
    return Balls(covered, used, least, len(unvisited), min(unvisited, default=0.0))
