import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import instances
import planner
from planner.policies.policy import Policy
from planner.policies.storage import policy_document, policy_from_document
from tests.support.models import SAMPLES
from tests.support.oracle import random_graphs, random_model
from tests.support.shared import close_to


def test_the_sample_has_the_value_worked_out_on_paper():
    """It lists actions and observations in another order than the model."""
    model = instances.load(SAMPLES / "pump.pomdp", horizon=3)
    after_run = 2 + 0.375 * 0.1 * 3 + 0.625 * (0.8 * 3 + 0.2 * 8)
    policy = planner.load_policy(SAMPLES / "policy.json", model)
    assert planner.evaluate(model, policy) == close_to(-(after_run + 3) / 2 - 3)


@given(st.integers(0, 99), st.integers(1, 3), st.integers(1, 4))
def test_random_graphs_keep_every_digit(seed, nodes, horizon):
    model = random_model(seed, (2, 3), (3, 1), horizon=horizon)
    policy = Policy.of(model, random_graphs(model, seed, nodes))
    again = policy_from_document(policy_document(policy))
    assert (again.agents, again.observes_first) == (policy.agents, policy.observes_first)
    for ours, theirs in zip(sum(again.graphs, ()), sum(policy.graphs, ()), strict=True):
        np.testing.assert_array_equal(ours.choice, theirs.choice)
        np.testing.assert_array_equal(ours.successor, theirs.successor * (theirs.choice > 0))


@pytest.mark.parametrize("name", ["dectiger", "machines", "inspection"])
def test_agents_are_matched_by_name(tmp_path, name):
    model = instances.load(name, horizon=3)
    policy = Policy.of(model, random_graphs(model, 0))
    planner.save_policy(Policy(policy.agents[::-1], model.observes_first, policy.graphs[::-1]), tmp_path / "p.json.gz")
    again = planner.load_policy(tmp_path / "p.json.gz", model)
    assert planner.evaluate(model, again) == close_to(planner.evaluate(model, policy))


def test_a_policy_for_a_model_in_another_order_is_not_evaluated_by_position():
    model = instances.load(SAMPLES / "pump.pomdp", horizon=3)
    with pytest.raises(instances.InputError, match="another order"):
        planner.evaluate(model, planner.load_policy(SAMPLES / "policy.json"))


def test_an_observation_named_like_the_wildcard_is_only_itself():
    model = instances.load("tiger", horizon=2)
    model = dataclasses.replace(model, agents=(instances.Agent("a", ("x", "y", "z"), ("*", "o")),))
    document = policy_document(Policy.uniform(model))
    del document["agents"][0]["steps"][1][0]["o"]
    with pytest.raises(instances.InputError, match="no rule for the observation 'o'"):
        policy_from_document(document)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"hum": "run"', '"hum": "rnu"', r"steps\[1\]\[0\]: unknown action 'rnu'; did you mean 'run'"),
        ('"hum": "run"', '"humm": "run"', "did you mean 'hum'"),
        ('"hum": "run", ', "", "no rule for the observation 'hum'"),
        ('"hum": "run"', '"hum": 0', "name in quotes"),
        ('0.5, "next": 0', '0.4, "next": 0', "sum to 0.9"),
        ('"next": 1', '"next": 2', "'next' node from 0 to 1"),
        (', "next": 1', "", "needs a 'next' node"),
        ('"next": 1', '"nxt": 1', "did you mean 'next'"),
        ('"action": "mend"', '"action": "run"', "listed twice"),
        ('"horizon": 3', '"horizon": 4', "has 3 steps"),
        ("act-first", "observe-first", "the policy is observe-first, and the model act-first"),
    ],
)
def test_refusals_name_the_cause(tmp_path, old, new, cause):
    text = (SAMPLES / "policy.json").read_text()
    assert old in text
    (tmp_path / "bad.json").write_text(text.replace(old, new))
    with pytest.raises(instances.InputError, match=cause):
        planner.load_policy(tmp_path / "bad.json", instances.load(SAMPLES / "pump.pomdp"))


@pytest.mark.parametrize(
    ("model", "cause"),
    [("tiger", "2 agents, and the model 1"), ("recycling", "unknown agent"), ("dectiger:horizon=5", "horizon 4")],
)
def test_a_policy_for_another_model_is_refused(model, cause):
    with pytest.raises(instances.InputError, match=cause):
        policy_from_document(policy_document(Policy.uniform(instances.load("dectiger"))), instances.load(model))
