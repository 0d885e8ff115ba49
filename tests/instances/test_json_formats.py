import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import instances
import planner
from instances.domains.registry import BUILT_INS
from instances.formats.documents import from_document, to_document
from planner.policies.policy import Policy
from tests.support.models import SAMPLES, assert_same_tables
from tests.support.oracle import random_graphs, random_model
from tests.support.shared import MODELS, close_to, needs_shared


def assert_survives_json(model):
    again = from_document(json.loads(json.dumps(to_document(model))))
    assert to_document(again) == to_document(model)
    graphs = random_graphs(model, 0)
    value = planner.evaluate(model, Policy.of(model, graphs))
    assert planner.evaluate(again, Policy.of(again, graphs)) == pytest.approx(value, abs=1e-12)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("decpomdp-act-first.json", -2.5 - 0.25 * 0.5 - (1.5 + 0.3125 * 4.5)),
        ("decpomdp-observe-first.json", 0.5 * 0.8 + 0.5),
        ("factored.json", 0.1 + (0.4 * 0.9 + 0.6 * 0.1)),
        ("knapsack.json", 1 + 0.5 + 0.5 * 0.5 * 0.8),
    ],
)
def test_samples_have_the_values_worked_out_on_paper(name, value):
    model = instances.load(SAMPLES / name)
    assert planner.evaluate(model, "uniform") == close_to(value)
    assert_survives_json(model)


@pytest.mark.parametrize("name", [*BUILT_INS, "ring:per_step=true", "random-knapsack:per_step=true,budgets=2"])
def test_built_ins_survive(name):
    assert_survives_json(instances.load(name, horizon=3, discount=0.9))


@given(st.integers(0, 99), st.sampled_from([((3,), (2,)), ((2, 3), (3, 1))]), st.integers(1, 3))
def test_random_models_survive(seed, sizes, horizon):
    assert_survives_json(random_model(seed, *sizes, horizon=horizon))


def test_a_large_sparse_model_is_stored_by_entries(tmp_path):
    model = instances.load("fire-fighting")
    instances.save(model, tmp_path / "model.json.gz")
    assert len(to_document(model)["transition"]["entries"]) == model.transitions[0].nnz
    assert_same_tables(instances.load(tmp_path / "model.json.gz"), model)


@needs_shared
def test_the_public_factored_form_is_read_and_written_as_it_is():
    stored = json.loads((MODELS / "factored/diamond4.json").read_text())
    for ours, theirs in zip(to_document(from_document(stored))["agents"], stored["agents"], strict=True):
        assert ours.keys() == theirs.keys()
        assert ours["parents"] == theirs["parents"]
        np.testing.assert_allclose(ours["transition"], theirs["transition"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(tmp_path, encoding):
    text = (SAMPLES / "factored.json").read_text().replace('"horizon": 2', '"horizon": 2.0')
    (tmp_path / "factored.JSON").write_text(text, encoding=encoding, newline="\r\n")
    assert to_document(instances.load(tmp_path / "factored.JSON")) == to_document(
        instances.load(SAMPLES / "factored.json")
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("factored", '"horizon"', '"horizn"', "unknown key 'horizn'; did you mean 'horizon'"),
        ("factored", '"states"', '"State"', r"agents\[1\]: unknown key 'State'; did you mean 'states'"),
        ("factored", '"parents": [], ', "", "'parents' is missing"),
        ("factored", '["valve"]', '["valv"]', "tank: unknown parent 'valv'; did you mean 'valve'"),
        ("factored", '["valve"]', '["tank"]', "tank: "),
        ("factored", '"tank"', '"valve"', "used twice"),
        ("factored", '"tank"', '"\\ud800"', "half of a character"),
        ("factored", "[0.2, 0.8]", "[0.2, 0.7]", r"tank: transition\[0\]\[1\]\[0\] sums to 0.9"),
        ("factored", "[0.2, 0.8]", "[1]", "not a rectangular table"),
        ("factored", "[0.2, 0.8]", "[NaN, 0.8]", "not finite"),
        ("factored", '"horizon": 2', '"horizon": 2, "horizon": 3', "appears twice"),
        ("factored", '"horizon": 2', '"horizon": true', "whole number"),
        ("factored", '"version": 1', '"version": 2', "version 2 is not known"),
        ("factored", "decplan-factored", "decplan-policy", "the format is 'decplan-policy'"),
        ("factored", "\n ]", ",\n ]", "not valid JSON: .* line"),
        ("knapsack", '"capacity": 1', '"capacity": 2', "the top level is 1"),
        ("knapsack", '"capacity": 2', '"capacity": 0', "capacity of 1 or more"),
        ("decpomdp-act-first", "[0, 1, 1, 1]", "[0, 1, 2, 1]", "entry 2 has an index outside"),
        ("decpomdp-act-first", "[0, 0, 1, 0.5]", "[0, 0, 0, 0.5]", "listed twice"),
        ("decpomdp-act-first", '"act-first"', '"act first"', "did you mean 'act-first'"),
        ("decpomdp-observe-first", '"horizon": 2', '"horizon": 3', "given for 2 steps"),
        ("decpomdp-observe-first", '"initial"', '"reward": [1], "initial"', "for act-first models"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, name, old, new, cause):
    text = (SAMPLES / f"{name}.json").read_text()
    assert old in text
    (tmp_path / "bad.json").write_text(text.replace(old, new))
    with pytest.raises(instances.InputError, match=f"bad.json.*{cause}"):
        instances.load(tmp_path / "bad.json")
