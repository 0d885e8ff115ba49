"""Users' own learners and bounds."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from instances.errors import InputError
from instances.models.decpomdp import DecPOMDP
from instances.models.knapsack import KnapsackModel
from planner.learning.protocol import LearnerFactory
from planner.learning.registry import algorithm_name
from planner.verification.bounds import PAPER_BOUNDS, Bound, Formula
from planner.verification.catalogue import Check, known_name
from planner.verification.claims import regret
from planner.verification.study import OWN_CLAIM, Pending, Study

OwnLearners: TypeAlias = str | LearnerFactory | Mapping[str, Any]
OwnBounds: TypeAlias = Formula | Mapping[str, Formula]

_ROUTINES = ("factored-response", "memoryless-response")
_ALGORITHMS = ("factored-global", "knapsack-mle", "knapsack-l1", "flat-mle", "factored-local", "memoryless-local")


def own_choices(
    learner: OwnLearners | None, bound: OwnBounds | None
) -> tuple[dict[str, str | LearnerFactory], dict[str, Bound]]:
    """Learners by the algorithm, and bounds by the claim, that they stand in for; a single one is `OWN_CLAIM`'s."""
    learners = _by_name(learner, "algorithm to replace", (*_ALGORITHMS, *_ROUTINES))
    bounds = _by_name(bound, "claim with a bound", tuple(PAPER_BOUNDS))
    for name, each in learners.items():
        if isinstance(each, str) and name not in _ROUTINES:
            learners[name] = algorithm_name(each)
        elif not callable(each):
            raise InputError(f"a learner is a callable that makes one from a Task, not {each!r}")
    for name, each in bounds.items():
        if not callable(each):
            raise InputError(f"a bound is a function of the sizes, such as lambda s: s.n * s.T**0.5, not {each!r}")
        bounds[name] = each if isinstance(each, Bound) else Bound(each)
    return learners, bounds


def _by_name(given: Any, kind: str, known: tuple[str, ...]) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return {known_name(kind, name, known): each for name, each in given.items()}
    return {} if given is None else {OWN_CLAIM: given}


def own_regret_check(study: Study) -> Check | None:
    """What the user leaves out, of learner and bound, is the paper's for that type of model."""
    if OWN_CLAIM not in study.learners and OWN_CLAIM not in study.bounds:
        return None
    paper = regret.KNAPSACK_MLE if isinstance(study.model, KnapsackModel) else regret.FACTORED
    theorem = dataclasses.replace(paper, claim=OWN_CLAIM, algorithm=OWN_CLAIM, needs=())
    if isinstance(study.model, DecPOMDP):
        if OWN_CLAIM not in study.bounds:
            raise InputError("the paper bounds no regret on a general Dec-POMDP; give a bound of your own")
        theorem = dataclasses.replace(theorem, baselines=())
    usual = "flat-mle" if isinstance(study.model, DecPOMDP) else paper.algorithm
    study.learners = {OWN_CLAIM: usual, **study.learners}
    if OWN_CLAIM not in study.bounds:
        study.bounds = {OWN_CLAIM: PAPER_BOUNDS[paper.claim], **study.bounds}

    def plan(study: Study) -> Iterator[Pending]:
        yield from theorem.curve(study)
        if study.model is None:
            yield from theorem.growth(study)

    statement = f"The regret of {study.learner_label(OWN_CLAIM)} keeps to {study.bound(OWN_CLAIM).label}."
    return Check(OWN_CLAIM, "yours", plan, statement)
