import pytest

import instances
from instances.domains.registry import BUILT_INS
from tests.support.models import SAMPLES, assert_same_tables


def test_list_shows_every_built_in_and_its_parameters(decplan):
    assert [model["name"] for model in decplan("list", "--json").json["models"]] == list(BUILT_INS)
    assert "production line" in decplan("list").out
    assert "spill" in decplan("list", "machines").out
    assert "did you mean 'machines'" in decplan("list", "machine").err


@pytest.mark.parametrize("name", BUILT_INS)
def test_info_describes_every_built_in(decplan, name):
    assert decplan("info", name, "--json").json["kind"] == BUILT_INS[name].kind
    assert "alpha" in decplan("info", name).out


def test_info_on_a_file_without_a_horizon(decplan):
    facts = decplan("info", SAMPLES / "doors.dpomdp", "--json").json
    assert (facts["states"], facts["actions"], facts["horizon"], facts["discount"]) == (2, [2, 2], None, 0.5)
    assert "none stated" in decplan("info", SAMPLES / "doors.dpomdp").out


def test_info_shows_the_influence_graph(decplan):
    facts = decplan("info", "graph:edges=a-c+b-c+c-d,alpha=0.6", "--agent", "c", "--json").json
    (c,) = facts["team"]
    assert (facts["d"], c["d_m"], c["ancestors"], c["descendants"]) == (2, 1, ["a", "b"], ["d"])
    assert c["alpha"] == pytest.approx(0.6)
    assert "980 more; --agent" in decplan("info", "chain:agents=1000").out


@pytest.mark.parametrize("edges", ["$a^$-b+$a^$-c", "$a^$-b+b-$a^$"])
def test_info_draws_names_as_text(decplan, tmp_path, edges):
    assert decplan("info", f"graph:edges={edges}", "--draw", tmp_path / "graph.svg").code == 0
    assert "$a^$" in (tmp_path / "graph.svg").read_text()


def test_convert_through_every_format(decplan, tmp_path):
    source = SAMPLES / "pump.pomdp"
    for name in ("a.json", "b.dpomdp.gz", "c.POMDP"):
        assert decplan("convert", source, tmp_path / name, *["-H", 7] * (name == "a.json")).code == 0
        source = tmp_path / name
    assert_same_tables(instances.load(source), instances.load(SAMPLES / "pump.pomdp"))
    assert instances.load(source).horizon == 7


@pytest.mark.parametrize(
    ("model", "target", "cause"),
    [
        ("dectiger", "x.pomdp", "cannot express 2 agents"),
        ("crew", "x.dpomdp", "observe before their first action"),
        ("random:order=act-first,per_step=true", "x.dpomdp", "differ by step"),
        ("chain", "x.dpomdp", "influence graph"),
        ("inspection", "x.pomdp", "budgets"),
        ("tiger", "x.txt", "ends in .dpomdp"),
    ],
)
def test_convert_refuses_and_keeps_the_old_file(decplan, tmp_path, model, target, cause):
    (tmp_path / target).write_text("old")
    run = decplan("convert", model, "--output", tmp_path / target)
    assert (run.code, cause in run.err, (tmp_path / target).read_text()) == (2, True, "old")
