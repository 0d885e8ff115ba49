import dataclasses

import pytest

import instances
import planner
from planner.policies.display import policy_text
from planner.policies.drawing import draw_policy
from planner.policies.policy import Policy
from tests.support.models import SAMPLES
from tests.support.oracle import random_graphs


def test_a_graph_reads_node_by_node():
    assert policy_text(planner.load_policy(SAMPLES / "policy.json")).split("\n") == [
        "keeper",
        "  step 1  50% mend (node 1) or 50% run (node 0)",
        "  step 2  node 0: rattle -> mend;  hum -> run",
        "          node 1: run",
        "  step 3  mend",
    ]


def test_steps_with_the_same_rule_share_a_line():
    policy = planner.from_callables(instances.load("tiger", 500), lambda _, seen: 2 * (seen == "hear-left"))
    assert policy_text(policy).split("\n")[1:] == [
        "  step 1       listen",
        "  steps 2-500  hear-left -> open-right;  hear-right -> listen",
    ]


def test_budget_levels_are_shown_as_ranges():
    def mend_while_stocked(_, seen):
        reading, battery, parts = seen.split()
        return "mend" if reading == "drip" and battery not in ("battery=0", "battery=3") and parts > "parts=1" else 0

    policy = planner.from_callables(instances.load("inspection", 1), mend_while_stocked)
    assert "drip battery=1-2 parts=2-3, drip battery=4-5 parts=2-3 -> mend" in policy_text(policy)


@pytest.mark.parametrize(("name", "nodes"), [("chain:agents=300", 1), ("tiger:horizon=500", 1), ("tiger", 50)])
def test_large_policies_are_abridged_and_say_so(name, nodes):
    model = instances.load(name)
    policy = Policy.of(model, random_graphs(model, 0, nodes))
    short, whole = policy_text(policy), policy_text(policy, whole=True)
    assert short.count("\n") < 70 < whole.count("\n")
    assert " more " in short
    assert " more " not in whole


@pytest.mark.parametrize(("nodes", "horizon"), [(1, 2), (1, 20), (2, 2)])
def test_pictures_keep_names_as_text(tmp_path, nodes, horizon):
    model = instances.load("tiger", horizon)
    model = dataclasses.replace(model, agents=(instances.Agent("a", ("$x^$", "_y", "z"), ("$o_$", "p")),))
    draw_policy(Policy.of(model, random_graphs(model, 1, nodes)), tmp_path / "policy.svg")
    assert all(name in (tmp_path / "policy.svg").read_text() for name in ("$x^$", "$o_$"))


def test_picture_formats(tmp_path):
    policy = planner.load_policy(SAMPLES / "policy.json")
    for name, start in (("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")):
        draw_policy(policy, tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(instances.InputError, match=r"ends in \.png"):
        draw_policy(policy, tmp_path / "a.doc")
