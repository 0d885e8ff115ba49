import highspy
import pytest

from planner.learning.storage import load_run
from planner.learning.teams.learner import FactoredGlobal


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_every_output_is_written_and_usable(decplan, tmp_path):
    files = "--output run.json --save-policy policy.json --save-model fit.json --plot regret.png --export round.lp"
    result = decplan("learn", "trap:agents=2", "-n", 40, *files.split(), "--export-round", 5, "--json").json
    assert {"episodes", "regret", "optimal_value", "policy_value", "covered", "nash_gap", "seconds"} <= result.keys()
    assert decplan("evaluate", "trap:agents=2", "policy.json", "--json").json["value"] == pytest.approx(
        result["policy_value"]
    )
    assert decplan("solve", "fit.json", "--json").json["status"] == "optimal"
    assert (tmp_path / "regret.png").read_bytes().startswith(b"\x89PNG")
    assert "likelihood.set1" in (tmp_path / "round.lp").read_text()
    highs = highspy.Highs()
    highs.silent()
    highs.readModel("round.lp")
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(load_run("run.json").rounds[4].optimistic_value)


def test_the_same_command_resumes_after_an_interruption(decplan, monkeypatch, tmp_path):
    command = ("learn", "trap", "-n", 200, "--engine", "search")
    whole, select = decplan(*command, "--json").json, FactoredGlobal.select

    def interrupted(learner):
        if learner.fits[0].data.episodes > 50:
            raise KeyboardInterrupt
        return select(learner)

    with monkeypatch.context() as patch:
        patch.setattr(FactoredGlobal, "select", interrupted)
        stopped = decplan(*command)
    assert stopped.code == 130 and "resumes" in stopped.err
    resumed = decplan(*command, "--json").json
    assert resumed["resumed_at"] > 50 and resumed["regret"] == whole["regret"]
    assert not list((tmp_path / "cache").rglob("*.checkpoint"))


def test_the_text_names_the_policy_class_and_the_tables(decplan):
    text = decplan("learn", "trap", "-n", 20, "--engine", "search", "--per-step").out
    assert "among memoryless policies" in text and "fitted for each step" in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--plot regret.txt", "picture"),
        ("--export round.txt", "format"),
        ("--export-round 2", "needs --export"),
        ("--output a.json --save-policy a.json", "different names"),
        ("--output missing/run.json", "does not exist"),
        ("--threshold chi2", "threshold"),
        ("-n 3 --engine search --export a.lp --export-round 99", "not exported"),
    ],
)
def test_bad_input_exits_2_with_its_cause(decplan, arguments, cause):
    run = decplan("learn", "trap", *arguments.split())
    assert run.code == 2 and cause in run.err
