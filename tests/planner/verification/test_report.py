import base64
import dataclasses
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

import instances
import planner
from planner.sweeps import jobs
from planner.verification.catalogue import CHECKS
from tests.support.learners import Stubborn

SMALL = {"claims": "factored-regret", "runs": 4, "episodes": 100, "memory": 0}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path):
    name = "<script>alert(1)</script> $\\frac & {{ 7*7 }}"
    model = dataclasses.replace(instances.load("trap:agents=2"), name=name)
    learner = type("_<i>$\\bad$", (Stubborn,), {})
    planner.verify(model, learner=learner, runs=4, episodes=100, workers=0, folder=tmp_path)
    page = Page(tmp_path / "report.html")
    assert name in page.text and learner.__name__ in page.text and not page.tags & {"script", "i", "link"}
    assert page.text.index("Verdicts") < page.text.index("Regret curves")
    (image,) = (link for link in page.links if not link.startswith("#"))
    assert (
        base64.b64decode(image.removeprefix("data:image/png;base64,"))
        == (tmp_path / "figures/own-regret.png").read_bytes()
    )
    assert (tmp_path / "figures/own-regret.pdf").read_bytes().startswith(b"%PDF")


def test_a_model_without_regret_still_gets_its_figure(tmp_path):
    result = planner.verify(instances.load("trap", horizon=1), **SMALL, workers=0, folder=tmp_path)
    assert result.claims[0].verdict == "holds" and (tmp_path / "figures/factored-regret.png").exists()


def test_the_command_lists_every_claim(decplan, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = decplan("verify", "tiger", "--json").json
    assert [claim["name"] for claim in record["claims"]] == list(CHECKS)
    assert {claim["verdict"] for claim in record["claims"]} == {"violated", "not_applicable"}
    assert Path(record["report"]) == Path("decplan-verify-tiger/report.html") and Page(record["report"]).tags
    assert re.search(r"revealing +holds +alpha = 0.7", decplan("verify", "crew", "--claim", "Revealing").out)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--claim", "optimsm"], "did you mean 'optimism'"),
        (["--horizon", "3"], "need a MODEL"),
        (["--workers", "2", "--scheduler", "x"], "either"),
        (["--folder", "taken"], "cannot make the folder"),
        (["missing.json"], "cannot read"),
    ],
)
def test_bad_options_exit_2_and_leave_nothing(decplan, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    Path("taken").write_text("mine")
    run = decplan("verify", *arguments)
    assert run.code == 2 and cause in run.err and [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_an_interrupted_call_resumes_on_other_workers_with_the_same_result(tmp_path, monkeypatch):
    model, attempt, made = instances.load("trap:agents=2"), jobs.attempt, []

    def interrupted(job):
        if len(made) == 7:
            raise KeyboardInterrupt
        made.append(job)
        return attempt(job)

    whole = planner.verify(model, **SMALL, workers=0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(jobs, "attempt", interrupted)
        planner.verify(model, **SMALL, workers=0, folder=tmp_path)
    resumed = planner.verify(model, **SMALL, workers=1, folder=tmp_path)
    assert (resumed.resumed, resumed.runs) == (7, 12) and resumed.claims == whole.claims
    assert {path.name for path in tmp_path.iterdir()} == {"report.html", "figures"}
    assert planner.verify(model, **SMALL, workers=0, seed=1).claims != whole.claims


def test_the_manual_lists_every_claim():
    manual = (Path(__file__).parents[3] / "docs" / "verification.md").read_text("utf-8")
    assert [name for name in CHECKS if f"`{name}`" not in manual] == []
