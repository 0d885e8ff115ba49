import contextlib
import csv
import shutil
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import instances
import planner
from instances.errors import InputError
from planner.sweeps.grid import points_of, read_description

SAMPLE = Path(__file__).resolve().parents[2] / "samples" / "sweep.toml"
CLEAN = SAMPLE.read_text()


def runs_in(path):
    return [(p.source, p.loading, p.algorithm, p.options) for p in points_of(read_description(path))]


def test_rows_match_direct_calls_however_many_workers_ran(decplan, tmp_path):
    path = Path(shutil.copy(SAMPLE, tmp_path))
    report = decplan("sweep", path, "--workers", 2, "--json").json
    assert (report["runs"], report["resumed"], report["failed"]) == (10, 0, 0)
    model, (solved, *_, learned) = instances.load("chain:horizon=2", agents=3), report["rows"][5:]
    assert (solved["model_agents"], solved["seed"], solved["value"]) == (3, None, planner.solve(model).value)
    assert (learned["seed"], learned["regret"]) == (1, planner.learn(model, "greedy", 100, seed=1).regret)
    assert planner.sweep(path, workers=0).equals(planner.sweep(path, tmp_path / "sweep.sweep"))
    table = (tmp_path / "sweep.sweep" / "results.csv").read_bytes()
    assert "10 runs (10 from before, 0 failed)" in decplan("sweep", path, "-o", tmp_path / "again.csv").out
    assert (tmp_path / "again.csv").read_bytes() == table


def test_a_failed_run_is_a_row_and_a_changed_model_runs_again(decplan, tmp_path):
    path, model = tmp_path / "study.toml", tmp_path / "=doors.json"
    path.write_text('models = ["=doors.json"]\nalgorithms = ["knapsack-l1", "solve"]')
    instances.save(instances.load("dectiger", horizon=2), model)
    planner.sweep(path, tmp_path / "study.sweep", workers=0)
    assert decplan("sweep", path, "--workers", 1).code == 1
    failed, solved = csv.DictReader((tmp_path / "study.sweep" / "results.csv").open())
    assert (failed["status"], solved["status"], float(solved["value"])) == ("failed", "optimal", pytest.approx(-4))
    assert failed["error"] and failed["model"] == "'=doors.json"
    instances.save(instances.load("dectiger", horizon=3), model)
    assert planner.sweep(path, tmp_path / "study.sweep", workers=0).value[1] == pytest.approx(-6)


def test_grids_share_the_keys_above_them_and_take_model_objects():
    grids = [{"memory": [0, "full"]}, {"models": instances.load("tiger", horizon=2), "horizon": 1}]
    table = planner.sweep(
        {"models": "dectiger:horizon=3", "algorithms": "solve", "grid": grids}, workers=0, timings=True
    )
    assert table.value.tolist() == pytest.approx([-6, 5.190813, -1])
    assert (table.seconds > 0).all()


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "# My study\n\n" + CLEAN.replace(" = ", "\t=\t").replace('"', "'").rstrip(),
        CLEAN.replace("models", "Model").replace("[settings]", "[Settings]").replace('"greedy"', '" Greedy "'),
        CLEAN.replace("[50, 100]", '["50", 1e2,]').replace('["chain:horizon=2"]', '"chain:horizon=2"'),
        CLEAN.replace("seeds = 2\n", "").replace("[settings]", "[settings]\nseeds = [0, 1]"),
        CLEAN.replace("[settings]", "").replace('format = "decplan-sweep"\nversion = 1', ""),
    ],
)
def test_files_as_people_save_them(saved, tmp_path):
    (tmp_path / "saved.toml").write_bytes(saved.encode())
    assert runs_in(tmp_path / "saved.toml") == runs_in(SAMPLE)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("episodes", "episods", "did you mean 'episodes'"),
        ('"greedy"', '"gredy"', "did you mean 'greedy'"),
        ('"greedy"', "\u201cgreedy\u201d", "plain quotes"),
        ("chain:horizon=2", "models\\mine.json", "write paths with /"),
        ("chain:horizon=2", "models\\team.json", "a path with /"),
        ("chain:horizon=2", "chian", "did you mean 'chain'"),
        ("seeds = 2", "seeds = 1_000_000_000_000", "past the limit"),
        ("seeds = 2", "seeds = 2\nseed = 4", "seed is given twice"),
        ("seeds = 2", "time_limit = -1", "must be positive"),
        (', "greedy"', "", "none of the algorithms takes the setting episodes"),
        ("[50, 100]", "[]", "empty"),
        ("[50, 100]", "[50.5]", "episodes = 50.5"),
        ("[50, 100]", "true", "true or false"),
        ("agents = [2, 3]", "seeds = 3", "move it above"),
        ("version = 1", "version = 2", "version 2"),
    ],
)
def test_mistakes_are_named_before_any_work(decplan, tmp_path, old, new, cause):
    (tmp_path / "bad.toml").write_text(CLEAN.replace(old, new))
    run = decplan("sweep", tmp_path / "bad.toml")
    assert (run.code, run.err.count("\n")) == (2, 1)
    assert cause in run.err
    assert [path.name for path in tmp_path.iterdir()] == ["bad.toml"]


scalars = (
    st.integers() | st.floats() | st.booleans() | st.text(max_size=4) | st.dates() | st.sampled_from(["full", "solve"])
)
keys = st.sampled_from(
    ["models", "algorithms", "seeds", "grid", "settings", "parameters", "memory", "threshold", "alpha", "version"]
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3), max_leaves=5
)


@settings(max_examples=150)
@given(st.dictionaries(keys, values, max_size=2))
def test_any_values_give_runs_or_a_message(changes):
    with contextlib.suppress(InputError):
        assert points_of(tomllib.loads(CLEAN) | changes)


@settings(max_examples=100)
@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 4),
    st.binary(max_size=2) | st.sampled_from([b"[", b"9", b"-", b".", b"\n"]),
)
def test_any_damage_gives_runs_or_a_message(tmp_path_factory, position, length, inserted):
    path = tmp_path_factory.getbasetemp() / "damaged.toml"
    path.write_bytes(CLEAN.encode()[:position] + inserted + CLEAN.encode()[position + length :])
    with contextlib.suppress(InputError):
        assert runs_in(path)
