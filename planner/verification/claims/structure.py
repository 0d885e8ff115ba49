"""Claims about the model alone. They are exact, and need no learner."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from instances.arrays import Floats
from instances.limits import require_within
from instances.models.base import Model, revealing_alpha
from instances.models.decpomdp import DecPOMDP, StateSignals
from instances.models.factored import FactoredModel
from instances.models.knapsack import KnapsackModel
from instances.models.local import LocalTables
from planner.evaluation.value import evaluate
from planner.learning.local.pairwise import pairwise_values
from planner.learning.teams.flat import joint_tables
from planner.policies.graph import stochastic_graph
from planner.policies.policy import Policy
from planner.reductions.views import process_of
from planner.verification import assumptions, rules
from planner.verification.findings import Finding
from planner.verification.histories import steps_that_fit
from planner.verification.identities import Mismatch, decomposition_mismatch, operator_mismatch, reduction_mismatch
from planner.verification.study import Call, Pending, Source, Study, model_of

_INSTANCES = 2
_FACTORED = (
    "chain:agents=3,horizon=3",
    "ring:agents=3,per_step=true",
    "star:agents=3,inward=true,states=3,observations=3,horizon=2",
    "chain:agents=2,horizon=5,alpha=0.2",
)
_SHARED = ("crew:agents=3", "random:agents=3,per_step=true,alpha=0.2", "random:agents=2,states=3,observations=4")
_KNAPSACKS = ("random-knapsack:states=3,observations=4,alpha=0.3",)
_MAX_PAIR_ENTRIES = 10**7


def revealing(study: Study) -> Iterator[Pending]:
    models = list(map(model_of, _sources(study, (*_FACTORED, *_SHARED, *_KNAPSACKS))))
    yield lambda: _revealing_finding(models)


def _revealing_finding(models: Sequence[Model]) -> Finding:
    alpha = min(model.alpha for model in models)  # type: ignore[attr-defined]
    if alpha < assumptions.LEAST_ALPHA:
        detail = "Some agent's observations cannot tell two mixtures of states apart, so no learning guarantee applies."
        return Finding("violated", "alpha = 0", detail, {"alpha": 0.0})
    which = f"the least of {len(models)} models" if len(models) > 1 else "the least over agents and steps"
    detail = f"That is {which}. The regret bounds grow by 1/alpha^2 = {alpha**-2:.3g}."
    return Finding("holds", f"alpha = {alpha:.3g}", detail, {"alpha": alpha})


def pairwise_revealing(study: Study) -> Iterator[Pending]:
    models = list(map(model_of, _sources(study, _SHARED, assumptions.shared_state, assumptions.revealing)))
    yield lambda: pairwise_finding(models, lambda alpha, observations: alpha / math.sqrt(observations))


def pairwise_finding(models: Sequence[Model], floor: Callable[[float, int], float]) -> Finding:
    """Each pair's emissions against `floor` of the central agent's own alpha and the partner's observations."""
    ratios = [
        revealing_alpha(_pair_emission(own, other)) / floor(revealing_alpha(own), other.shape[1])
        for model in models
        if isinstance(model, DecPOMDP)
        for signals in model.signals
        if isinstance(signals, StateSignals)
        for own, other in itertools.permutations(signals.emissions, 2)
    ]
    least = min(ratios)
    return Finding(
        "holds" if least >= 1 - rules.TOLERANCE else "violated",
        f"at least {least:.3g} times the floor",
        f"Over {len(ratios)} pair emissions; the most is {max(ratios):.3g} times. "
        "The floor is met exactly by a partner who observes pure noise.",
        {"least_ratio": least, "largest_ratio": max(ratios), "pairs": len(ratios)},
    )


def _pair_emission(own: Floats, other: Floats) -> Floats:
    require_within("entries of a pair's emission", own.size * other.shape[1], _MAX_PAIR_ENTRIES)
    return np.einsum("so,sp->sop", own, other).reshape(len(own), -1)


def value_decomposition(study: Study) -> Iterator[Pending]:
    sources = _sources(study, _FACTORED, assumptions.factored, _listable)
    calls = [study.submit(_decomposition, source, study.seed) for source in sources]
    yield lambda: mismatch_finding(study, calls, "joint histories", "Agents follow random policies with full memory.")


def _decomposition(source: Source, seed: int) -> Mismatch:
    model = model_of(source)
    assert isinstance(model, FactoredModel)
    return decomposition_mismatch(model, seed)


def observable_operators(study: Study) -> Iterator[Pending]:
    sources = _sources(study, (*_FACTORED, *_SHARED, *_KNAPSACKS), assumptions.state_emissions, assumptions.revealing)
    study.require(_chains)
    calls = [study.submit(_operators, source) for source in sources]
    note = "The operators' product is set against the forward filter over hidden states."
    yield lambda: mismatch_finding(study, calls, "trajectories", note)


def _operators(source: Source) -> Mismatch:
    model = model_of(source)
    errors, cases, steps = zip(*(operator_mismatch(chain, model.horizon) for chain in _chains(model)), strict=True)
    return Mismatch(max(errors), sum(cases), min(steps))


def _chains(model: Model) -> list[LocalTables]:
    if isinstance(model, FactoredModel):
        return [agent.tables for agent in model.agents]
    return [model.tables if isinstance(model, KnapsackModel) else joint_tables(model)]


def pairwise_reduction(study: Study) -> Iterator[Pending]:
    sources = _sources(study, _SHARED, assumptions.team, assumptions.state_emissions)
    yield reduction_check(study, sources, others_memory=0)
    if not isinstance(study.model, FactoredModel):
        calls = [study.submit(_share_error, source, study.seed) for source in sources]
        note = "The values of the pairwise models that the learner aims at, summed, against the team's exact value."
        yield lambda: rules.identity(max(call.result() for call in calls), note)


def _share_error(source: Source, seed: int) -> float:
    model, rng = model_of(source), np.random.default_rng(seed)
    sizes = zip(model.observation_counts, model.action_counts, strict=True)
    graphs = tuple(stochastic_graph(rng.dirichlet(np.ones(a), (model.horizon, o))) for o, a in sizes)
    value = evaluate(model, Policy.of(model, graphs))
    errors = [abs(pairwise_values(model, graphs, central).sum() - value) for central in range(len(graphs))]
    return float(max(errors)) / max(abs(value), 1.0)


def reduction_check(study: Study, sources: Sequence[Source], others_memory: int) -> Pending:
    study.require(_listable)
    calls = [study.submit(_reduction, source, others_memory, study.seed) for source in sources]
    note = "The error is the total variation between the true law and the small POMDP's, with each agent central."
    return lambda: mismatch_finding(study, calls, "trajectories of agents and pairs", note)


def _reduction(source: Source, others_memory: int, seed: int) -> Mismatch:
    model = model_of(source)
    found = [reduction_mismatch(model, central, others_memory, seed) for central in range(len(model.agents))]
    return Mismatch(max(each.error for each in found), sum(each.cases for each in found), found[0].steps)


def mismatch_finding(study: Study, calls: Sequence[Call], cases: str, note: str) -> Finding:
    found = [Mismatch(*call.result()) for call in calls]
    scope = f"Over all {sum(each.cases for each in found):,} {cases}"
    if len(found) > 1:
        scope += f" of {len(found)} models"
    elif study.model is not None and found[0].steps < study.model.horizon:
        scope += f" of the first {found[0].steps} steps, as longer ones are too many to list"
    return rules.identity(max(each.error for each in found), f"{scope}. {note}")


def _listable(model: Model) -> None:
    steps_that_fit(process_of(model))


def _sources(study: Study, families: Sequence[str], *needs: Callable[[Model], None]) -> list[Source]:
    if study.model is None:
        return [source for family in families for source in study.sources(family, _INSTANCES)]
    study.require(*needs)
    return [study.model]
