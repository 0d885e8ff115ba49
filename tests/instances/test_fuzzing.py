"""A damaged file is refused with an `InputError`, or is a sound model that can be written and read again."""

import copy
import json
import os
import random
import re

import numpy as np
import pytest

import instances
from instances.formats.documents import from_document, to_document
from instances.formats.text.reader import parse_text
from instances.summary import summary
from planner.policies.display import policy_text
from planner.policies.storage import policy_document, policy_from_document
from tests.support.models import SAMPLES

pytestmark = pytest.mark.filterwarnings("error")
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "500"))
TOKENS = [
    "*",
    ":",
    "\n",
    "#",
    '"',
    "-1",
    "0",
    "1",
    "2",
    "0.5",
    "1e999",
    "9" * 30,
    "٣",
    "²",
    "\0",
    "uniform",
    "identity",
]
TOKENS += ["reset", "T:", "\nO:", "\nR:", "\nstart:", "\nstart exclude:", "\nagents:", "\nhorizon:", ""]
VALUES = [None, True, -1, 0, 1, 2, 0.5, 1e308, 10**400, float("nan"), "", "*", "x", [], [[]], [1], ["x"], {}, [{}]]
VALUES += [{"entries": []}, {"entries": [[]]}, [[1, 0], [0, 1]]]


def damaged_text(text, rng):
    tokens = re.findall(r"\s+|:|[^\s:]+", text)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(tokens))
        tokens[start : start + rng.choice([0, 1, 1, 1, 5])] = [rng.choice(rng.choice([TOKENS, tokens]))]
    return "".join(tokens)


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def damaged_document(document, rng):
    document = copy.deepcopy(document)
    for _ in range(rng.randint(1, 2)):
        everywhere = list(places(document))
        named = [place for place in everywhere if isinstance(place[1], str)]
        (holder, key), (other, other_key) = rng.choice(rng.choice([everywhere, named])), rng.choice(everywhere)
        if rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(rng.choice([rng.choice(VALUES)] * 3 + [other[other_key], [holder[key]]]))
    return document


def survivors(read, inputs):
    accepted = []
    for each in inputs:
        try:
            accepted.append(read(each))
        except instances.InputError as error:
            assert len(str(error)) < 600
    assert 0 < len(accepted) < ROUNDS / 2
    return accepted


def assert_sound(model):
    assert 0 <= summary(model)["alpha"] < np.inf
    assert to_document(from_document(to_document(model))) == to_document(model)


@pytest.mark.parametrize("name", ["doors.dpomdp", "pump.pomdp"])
def test_text_files(name):
    rng, text = random.Random(0), (SAMPLES / name).read_text().split("\n", 1)[1]
    texts = (damaged_text(text, rng).encode() for _ in range(ROUNDS))
    for model in survivors(lambda content: parse_text(content, name, name.endswith(".dpomdp")), texts):
        assert_sound(model)


@pytest.mark.parametrize("name", ["decpomdp-act-first", "decpomdp-observe-first", "factored", "knapsack"])
def test_json_models(name):
    rng, document = random.Random(0), json.loads((SAMPLES / f"{name}.json").read_text())
    for model in survivors(from_document, (damaged_document(document, rng) for _ in range(ROUNDS))):
        assert_sound(model)


@pytest.mark.parametrize("model_file", [None, "pump.pomdp"])
def test_policies(model_file):
    rng, document = random.Random(0), json.loads((SAMPLES / "policy.json").read_text())
    model = model_file and instances.load(SAMPLES / model_file)
    documents = (damaged_document(document, rng) for _ in range(ROUNDS))
    for policy in survivors(lambda damaged: policy_from_document(damaged, model), documents):
        assert all(np.allclose(layer.choice.sum(axis=2), 1) for layer in policy.graphs[0])
        assert policy_text(policy_from_document(policy_document(policy))) == policy_text(policy)
