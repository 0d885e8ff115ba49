"""That the confidence sets keep the true model, and that the learners are therefore optimistic."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from estimation.chain import ChainShape
from estimation.episodes import Episodes
from estimation.sequences import Steps
from estimation.sequential import SequentialFit
from estimation.thresholds import Threshold
from instances.arrays import Floats
from instances.models.factored import FactoredModel
from planner.simulation.play import simulate
from planner.verification import assumptions, rules
from planner.verification.claims.regret import FACTORED, KNAPSACK_L1, THEOREMS, Theorem
from planner.verification.findings import Finding
from planner.verification.runs import Runs, Trace
from planner.verification.study import Pending, Source, Study, UnfitError, model_of

# The learners' search for the optimistic model is local and stops short of the last digits.
OPTIMISM_TOLERANCE = 1e-3
_SHORT_RUN = 1000
_PASSIVE_CHECKS = (10, 100, 1000)


def likelihood_coverage(study: Study) -> Iterator[Pending]:
    pool = _pool(study, [theorem for theorem in THEOREMS if theorem is not KNAPSACK_L1])
    yield lambda: _pooled_finding(study, pool, "truth in every anytime set", lambda trace: trace.covered)
    if study.model is None or isinstance(study.model, FactoredModel):
        yield fixed_radius_check(study, "paper")


def optimism(study: Study) -> Iterator[Pending]:
    pool = _pool(study, THEOREMS)

    def optimistic(trace: Trace) -> bool | None:
        return None if trace.shortfall is None else trace.shortfall <= OPTIMISM_TOLERANCE

    def finding() -> Finding:
        covered = [t.shortfall for runs in pool for t in runs.traces if t.covered and t.shortfall is not None]
        note = (
            f"A run counts if every round's optimistic value is at least the optimum less {OPTIMISM_TOLERANCE:g}. "
            f"In runs that kept the truth in their sets, the most it fell short was {max([0, *covered]):.2g}."
        )
        return _pooled_finding(study, pool, "optimistic throughout", optimistic, note)

    yield finding


def _pool(study: Study, theorems: Sequence[Theorem]) -> list[Runs]:
    """The runs that the regret claims make anyway. One model has too few, so its first learner gets short ones too."""
    pool, unfit = [], []
    for theorem in theorems:
        try:
            pool.append(theorem.curve_runs(study))
        except UnfitError as error:
            unfit.append(str(error))
            continue
        if study.model is None:
            pool += [runs for ladder in theorem.ladders for runs in theorem.ladder_runs(study, ladder)]
        elif len(pool) == 1:
            short = min(_SHORT_RUN, max(study.effort.episodes // 2, 1))
            pool.append(theorem.runs(study, [study.model] * study.effort.coverage_runs, short))
    if not pool:
        study.require(assumptions.state_emissions, assumptions.revealing)
        raise UnfitError("no learner of the paper takes it: " + ", ".join(dict.fromkeys(unfit)))
    return pool


def _pooled_finding(
    study: Study, pool: Sequence[Runs], event: str, test: Callable[[Trace], bool | None], note: str = ""
) -> Finding:
    """Over all the learners together, unless one of them alone breaks the claim."""
    outcomes: defaultdict[str, list[bool]] = defaultdict(list)
    for runs in pool:
        outcomes[runs.label] += [passed for passed in map(test, runs.traces) if passed is not None]
    counts = {label: (sum(each), len(each)) for label, each in outcomes.items() if each}
    if not counts:
        return Finding("not_applicable", "the learner reports no confidence sets or optimistic values")
    shares = ", ".join(f"{label} {passed} of {runs}" for label, (passed, runs) in counts.items())
    detail = f"By learner: {shares}. {note}"
    for label, (passed, total) in counts.items():
        own = rules.likely(passed, total, study.delta, f"{label}: {event}", detail)
        if own.verdict == "violated":
            return own
    passed, total = map(sum, zip(*counts.values(), strict=True))
    return rules.likely(passed, total, study.delta, event, detail)


def fixed_radius_check(study: Study, threshold: str) -> Pending:
    """The paper's kind of set, on episodes of the uniformly random policy."""
    calls = [
        study.submit(_radius_used, source, threshold, study.delta, study.seed_for("radius", number))
        for number, source in enumerate(study.sources(FACTORED.family, study.effort.coverage_runs))
    ]

    def finding() -> Finding:
        used = [call.result() for call in calls]
        detail = (
            f"Random play, checked after {', '.join(map(str, _PASSIVE_CHECKS))} episodes. The truth's "
            f"log-likelihood was never further below the best fit found than {max(used):.2g} times the radius."
        )
        event = "truth within " + ("the paper's radius" if threshold == "paper" else f"the radius {threshold}")
        return rules.likely(sum(each <= 1 for each in used), len(used), study.delta, event, detail, used=max(used))

    return finding


def _radius_used(source: Source, threshold: str, delta: float, seed: int) -> float:
    model, rng = model_of(source), np.random.default_rng(seed)
    assert isinstance(model, FactoredModel)
    episodes, used = simulate(model, "uniform", _PASSIVE_CHECKS[-1], seed), 0.0
    for agent in range(len(model.agents)):
        chain, truth, steps = chain_data(model, episodes, agent)
        beta = fixed_radius(threshold, model, chain, len(episodes), delta)
        fit = SequentialFit(chain, delta, rng, beta=beta)
        for end in _PASSIVE_CHECKS:
            fit.observe(steps.part(fit.data.episodes, end))
            used = max(used, 1 - fit.confidence_set().slack(truth) / beta)
    return used


def chain_data(model: FactoredModel, episodes: Episodes, agent: int) -> tuple[ChainShape, Floats, Steps]:
    """An agent's own chain, its true parameters, and what the episodes show of it."""
    tables = model.agents[agent].tables
    chain = ChainShape.like(tables, model.horizon)
    return chain, chain.flat(tables), Steps.driven(chain, episodes.observations[:, :, agent], episodes.inputs(agent))


def fixed_radius(threshold: str, model: FactoredModel, chain: ChainShape, episodes: int, delta: float) -> float:
    sizes = {"horizon": model.horizon, "actions": max(model.action_counts), "episodes": episodes}
    beta = Threshold.parse(threshold).beta(chain, **sizes, delta=delta / len(model.agents))
    assert beta is not None
    return beta
