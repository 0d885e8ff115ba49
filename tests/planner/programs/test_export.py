import gzip
import itertools
import re
import shutil
import subprocess

import highspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import instances
import planner
from planner.programs.listing import listing_of
from planner.programs.program import ProgramBuilder
from planner.programs.writers import write_program
from tests.support.oracle import brute_force_memoryless, random_model, random_rows
from tests.support.shared import close_to


def read_with_highs(path):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0.0)
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    highs.run()
    return highs.getObjectiveValue()


def read_with_scip(path):
    scip = pytest.importorskip("pyscipopt").Model()
    scip.hideOutput()
    scip.readProblem(str(path))
    scip.optimize()
    return scip.getObjVal()


def read_with_cbc(path):
    if not shutil.which("cbc"):
        pytest.skip("cbc is not installed")
    answer = path.with_suffix(".solution")
    log = subprocess.run(["cbc", path, "solve", "solution", answer], capture_output=True, text=True, check=True).stdout
    assert "###" not in log, log
    return float(re.match(r"Optimal - objective value (\S+)", answer.read_text())[1])


readers = pytest.mark.parametrize("read", [read_with_highs, read_with_scip, read_with_cbc])
suffixes = pytest.mark.parametrize(("suffix", "sign"), [("lp", 1), ("mps", -1)])


def named_model(names):
    rng = np.random.default_rng(4)
    return instances.act_first(
        agents=names[:2],
        states=names[:3],
        actions=[names[:2], names[1:3]],
        observations=[names[1:3], names[:2]],
        initial=[0.2, 0.3, 0.5],
        transition=random_rows(rng, 2, 2, 3, 3),
        emission=random_rows(rng, 2, 2, 3, 4).reshape(2, 2, 3, 2, 2),
        reward=rng.normal(size=(2, 2, 3)),
        horizon=3,
    )


@readers
@suffixes
def test_three_solvers_read_the_same_optimum(read, suffix, sign, tmp_path):
    model, path = named_model(["e1 <= 2:\\", "é1+2", "End " * 40]), tmp_path / f"program.{suffix}"
    best = brute_force_memoryless(model)
    planner.formulate(model).write(path)
    assert sign * read(path) == close_to(best)
    short, lone = model.with_settings(horizon=2), random_model(1, (2,), (2,), states=2)
    for other, memory, formulation in [(short, 0, "textbook"), (short, "full", None), (lone, 1, None)]:
        planner.formulate(other, memory, formulation).write(path)
        assert sign * read(path) == close_to(planner.solve(other, memory).value)
    planner.formulate(model, 0, "summed", relax=True).write(path)
    assert sign * read(path) > best + 0.01


@readers
@suffixes
def test_constants_ranges_free_and_unused_columns(read, suffix, sign, tmp_path):
    builder = ProgramBuilder()
    builder.offset = 10.0
    pick = builder.variables("pick", 2, binary=True, objective=[3.0, 2.0])
    free = builder.variables("level", (), lower=-np.inf, upper=np.inf, objective=-1.0)
    builder.variables("idle", 1)
    builder.add(builder.rows("room", (), upper=3.0), pick, 2.0)
    builder.add(builder.rows("band", (), lower=-4.0, upper=7.0), free)
    builder.rows("empty", 1, upper=1.0)
    write_program(builder.build(), tmp_path / f"program.{suffix}")
    assert sign * read(tmp_path / f"program.{suffix}") == close_to(10 + 3 + 4)


@given(
    st.lists(
        st.text("aA1_ .-é日#", min_size=1).filter(lambda name: name == name.strip()),
        min_size=3,
        max_size=3,
        unique=True,
    )
)
def test_names_are_legal_and_unique_whatever_the_models_are(names):
    plain, windowed = (listing_of(planner.formulate(named_model(names), memory).program) for memory in (0, 1))
    for written in (plain.columns, plain.rows, windowed.columns):
        assert len(set(written)) == len(written)
        assert all(re.fullmatch(r"[a-z][A-Za-z0-9_.#]{0,99}", name) for name in written)


def test_a_windows_binaries_say_what_the_policy_does():
    model = instances.load("dectiger", horizon=3)
    formulation = planner.formulate(model, memory=1)
    graph, agent = formulation.solve().graphs[0], model.agents[0]
    chosen = [name.split(".") for name, each in formulation.variables.items() if (each.value() or 0) > 0.5]
    rules = {(name[2], name[4]): name[5] for name in chosen if name[:2] == ["act", "agent0"]}
    for heard in itertools.product(range(2), repeat=2):
        node, words = 0, []
        for step, (layer, seen) in enumerate(zip(graph, (0, *heard), strict=True), 1):
            words.append(agent.observations[seen].replace("-", "_") if step > 1 else "start")
            action = layer.choice[node, seen].argmax()
            played = agent.actions[action].replace("-", "_")
            assert rules[f"step{step}", "_".join(words[-3:])] == played
            node, words = layer.successor[node, seen, action], [*words, played]


def test_the_command_writes_the_models_own_words(decplan, tmp_path):
    path = tmp_path / "tiger.LP.gz"
    report = decplan("export", "dectiger", "-H", 3, "-o", path, "--json").json
    assert (report["formulation"], report["binaries"]) == ("strong", 30)
    text = gzip.decompress(path.read_bytes()).decode()
    assert re.search(r"act\.\w+\.step1\.start\.listen\n", text)
    assert re.search(r"act\.\w+\.step3\.hear_left\.open_right\n", text)
    assert decplan("export", "dectiger", "-H", 3, "--memory", "full", "-o", path).code == 0
    assert ".step3.listen.hear_left.listen.hear_left.open_right\n" in gzip.decompress(path.read_bytes()).decode()


def test_the_command_says_that_mps_is_negated(decplan, tmp_path):
    run = decplan("export", "dectiger", "-H", 3, "-o", tmp_path / "tiger.mps", "--relax")
    assert "minimum is minus an upper bound" in run.out
    assert -read_with_highs(tmp_path / "tiger.mps") >= -6


def test_a_refused_export_keeps_the_old_file(decplan, tmp_path, monkeypatch):
    monkeypatch.setattr("planner.programs.program.MAX_PROGRAM_ENTRIES", 10_000)
    path = tmp_path / "old.lp"
    path.write_text("kept")
    assert decplan("export", "dectiger", "-H", 40, "--memory", "full", "-o", path).code == 2
    assert "end the name in .lp or .mps" in decplan("export", "dectiger", "-H", 2, "-o", tmp_path / "x.txt").err
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("old.lp", "kept")]
