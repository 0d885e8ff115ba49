import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import instances
import planner
from instances.errors import TooLargeError
from planner.policies.graph import stochastic_graph
from planner.reductions.views import process_of
from planner.verification import rules
from planner.verification.claims.structure import pairwise_finding
from planner.verification.histories import Histories
from planner.verification.identities import decomposition_mismatch, operator_mismatch, reduction_mismatch
from tests.support.teams import SHAPES, random_team

STRUCTURE = ["revealing", "pairwise-revealing", "value-decomposition", "observable-operators", "pairwise-reduction"]


def verdicts(source, claims=STRUCTURE):
    result = planner.verify(source and instances.load(source), claims=claims, workers=0)
    return {claim.name: claim.verdict for claim in result.claims}, result


def test_the_listed_histories_give_the_evaluators_value():
    model = random_team(3, SHAPES["mutual"], sizes=[(2, 3, 2), (3, 2, 2)])
    tree = Histories.under_random_policy(process_of(model), [0, 0], np.random.default_rng(0))
    value = 0.0
    for h, reach in enumerate(tree.reach):
        for m, agent in enumerate(model.agents):
            seen = reach.sum(axis=tuple(k for k in range(reach.ndim) if k != 4 * h + m))
            value += seen @ agent.tables.reward[h]
    graphs = tuple(stochastic_graph([np.squeeze(step[m]) for step in tree.rules]) for m in range(2))
    assert value == pytest.approx(planner.evaluate(model, planner.Policy.of(model, graphs)))


@settings(max_examples=10)
@given(st.integers(0, 99), st.sampled_from(["alone", "apart", "chain", "mutual", "funnel"]))
def test_q_decomposes_over_ancestors(seed, shape):
    found = decomposition_mismatch(random_team(seed, SHAPES[shape], discount=0.9), seed)
    assert found.error < 1e-12 and found.steps == 3


def test_q_does_not_decompose_over_parents_alone():
    model = instances.load("chain", horizon=3)
    found = decomposition_mismatch(model, 0, scope=lambda m: model.agents[m].parents)
    assert rules.identity(found.error, "").verdict == "violated"


def test_operators_fail_without_revealing_emissions():
    tables = instances.load("chain:states=3,observations=2").agents[1].tables
    assert rules.identity(operator_mismatch(tables, 4).error, "").verdict == "violated"


@settings(max_examples=10)
@given(st.integers(0, 99), st.integers(2, 3))
def test_the_reduction_is_exact_only_with_the_others_memoryless(seed, agents):
    model = instances.load("random", agents=agents, seed=seed, per_step=True)
    assert reduction_mismatch(model, seed % agents, 0, seed).error < 1e-12
    assert reduction_mismatch(model, seed % agents, 1, seed).error > 1e-6


def test_a_partner_who_sees_noise_meets_the_pairwise_floor_and_breaks_a_higher_one():
    model = instances.load("random")
    signals = dataclasses.replace(model.signals[0], emissions=(np.eye(2), np.array([[0.5001, 0.4999], [0.5, 0.5]])))
    model = dataclasses.replace(model, signals=(signals,))
    tight = pairwise_finding([model], lambda alpha, seen: alpha / seen**0.5)
    assert tight.verdict == "holds" and tight.numbers["least_ratio"] == pytest.approx(1, abs=1e-6)
    assert pairwise_finding([model], lambda alpha, seen: alpha).verdict == "violated"


def test_the_structure_holds_on_the_built_in_instances():
    assert set(verdicts(None)[0].values()) == {"holds"}


def test_an_unfit_model_is_told_which_assumption_it_breaks():
    found, result = verdicts("chain:states=3,observations=2,agents=2,horizon=3")
    assert (found["revealing"], found["value-decomposition"]) == ("violated", "holds")
    assert found["observable-operators"] == "not_applicable" and "revealing" in result["observable-operators"].evidence
    result = verdicts("dectiger", claims=None)[1]
    assert "last action" in result["pairwise-reduction"].evidence
    assert "not factored" in result["factored-regret"].evidence
    assert "no budgets" in result["l1-coverage"].evidence
    decided = {claim.name for claim in result.claims if claim.verdict != "not_applicable"}
    assert decided == {"revealing", "pairwise-with-action-emissions"}


def test_a_long_horizon_is_cut_and_a_large_team_refused():
    finding = verdicts("chain:agents=2,horizon=30", "value-decomposition")[1].claims[0].findings[0]
    assert finding.verdict == "holds" and "first 5 steps" in finding.detail
    assert verdicts("chain:agents=40", "value-decomposition")[0] == {"value-decomposition": "inconclusive"}
    with pytest.raises(TooLargeError):
        decomposition_mismatch(instances.load("chain:agents=6"), 0)
