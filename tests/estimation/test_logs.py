import contextlib
import csv
import dataclasses
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import planner
from estimation import read_log, write_log
from instances.errors import InputError
from instances.models.base import Agent
from tests.support.oracle import random_model
from tests.support.teams import SHAPES, random_knapsack, random_team

SAMPLE = Path(__file__).parents[1] / "samples" / "log.csv"
PAIR = random_team(1, SHAPES["mutual"], horizon=2)
MODELS = [PAIR, random_model(0), random_model(1), random_knapsack(3, (2, 3), horizon=4), random_knapsack(1, ())]
LINES = SAMPLE.read_text().splitlines()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("logs") / "log.csv"


def read(path, lines, like=PAIR, ending="\n"):
    path.write_bytes(ending.join(lines).encode())
    return read_log(path, like)


def assert_same(first, second):
    for left, right in zip(first.arrays, second.arrays, strict=True):
        np.testing.assert_array_equal(left, right)


def renamed(model, **names):
    return dataclasses.replace(model, agents=tuple(dataclasses.replace(agent, **names) for agent in model.agents))


def test_the_stored_sample_still_reads():
    episodes = read_log(SAMPLE, PAIR)
    assert episodes.observations.tolist() == [[[0, 1], [1, 1]], [[1, 0], [0, 0]]]
    assert episodes.actions.tolist() == [[[1, 0], [0, 1]], [[1, 1], [0, 0]]]
    assert episodes.returns.tolist() == [1.5, 0.5]


@pytest.mark.parametrize("model", MODELS)
def test_logs_come_back_from_any_row_order(model, path):
    episodes = planner.simulate(model, "uniform", 30)
    write_log(episodes, path)
    header, *rows = path.read_text().splitlines()
    random.Random(0).shuffle(rows)
    assert_same(read(path, [header, *rows], model), episodes)
    write_log(episodes, path.with_suffix(".gz"))
    assert_same(read_log(path.with_suffix(".gz"), model), episodes)


@given(st.lists(st.text("=+-@' \t\r\n\",;01aAé", max_size=4), min_size=3, max_size=3, unique=True))
@settings(max_examples=150)
def test_any_names_come_back_and_none_is_a_formula(path, names):
    base = random_model(0, actions=(3,), observations=(3,), horizon=2)
    model = dataclasses.replace(base, agents=(Agent(names[0], tuple(names), tuple(names[::-1])),))
    episodes = planner.simulate(model, "uniform", 10)
    write_log(episodes, path)
    assert_same(read_log(path, model), episodes)
    with path.open(newline="") as stream:
        cells = {cell for row in csv.reader(stream) for cell in row[2:5]}
    assert all(cell[1:].isdigit() for cell in cells if cell.lstrip().startswith(tuple("=+-@")))


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: [line.replace(",", ";").replace(".", ",") for line in lines],
        lambda lines: [line.replace(",", "\t") for line in lines],
        lambda lines: [line.replace(",", " , ") for line in lines],
        lambda lines: [line.upper() + "," for line in lines],
        lambda lines: ["\ufeff" + lines[0], *lines[1:]],
        lambda lines: ['The 5" press, week 2', "", *lines[:3], ",,,,,", "", *lines[3:], " "],
        lambda lines: [",".join(f'"{cell}"' for cell in ["note", *line.split(",")[::-1]]) for line in lines],
        lambda lines: [*lines[:5], *lines[:1], *lines[5:]],
        lambda lines: [lines[0], *(line.replace("agent", "").replace("a", "").replace("o", "") for line in lines[1:])],
        lambda lines: [line.replace(",1,", ",0.0,").replace(",2,", ",1.0,") for line in lines],
        lambda lines: [
            '"1,000"' + line[1:] if line[0] == "2" else line.replace("1", "999", line[0] == "1") for line in lines
        ],
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_logs_as_people_save_them(path, change, ending):
    assert_same(read(path, change(LINES), ending=ending), read_log(SAMPLE, PAIR))


def test_names_that_are_numbers_win_unless_only_indices_make_sense(path):
    model = renamed(random_model(0, actions=(3,), observations=(2,), horizon=1), actions=("1", "2", "3"))
    header = "episode,step,observation,action"
    assert read(path, [header, "1,1,0,1", "2,1,0,2"], model).actions.ravel().tolist() == [0, 1]
    assert read(path, [header, "1,1,0,0", "2,1,0,2"], model).actions.ravel().tolist() == [0, 2]
    with pytest.raises(InputError, match="row 2: unknown action '0'"):
        read(path, [header, "1,1,0,0", "2,1,0,3"], model)


@pytest.mark.parametrize(
    ("row", "text", "cause"),
    [
        (4, "", "row 5: episode 1, step 2, agent agent0 is missing"),
        (9, "", "row 8: episode 2, step 2, agent agent1 is missing"),
        (4, "1,1,agent0,o0,a0,0", "row 4: .* is already in row 2"),
        (3, "1,1,agent1,o1,b0,0", "row 3: unknown action 'b0'; did you mean 'a0'"),
        (3, "1,1,agent1,2,a0,0", "row 3: unknown observation '2'"),
        (3, "1,1,agent7,o1,a0,0", "row 3: unknown agent"),
        (3, "1,1,agent1,,a0,0", "row 3: the observation is missing"),
        (3, "1,1,agent1", "row 3: the observation is missing"),
        (3, "1.5,1,agent1,o1,a0,0", "row 3: episode must be a whole number"),
        (3, "1,3,agent1,o1,a0,0", "row 3: step 3 is past the horizon"),
        (3, "1,0,agent1,o1,a0,0", "row 3: step 0"),
        (3, "1,1,agent1,o1,a0,#REF!", "row 3: reward must be a number"),
        (3, "1,1,agent1,o1,a0,0,5", "row 3: there are more cells"),
        (3, "1,1,agent1,o1,a0,0,5,5", "row 3: there are more cells"),
        (3, '1,1,"agent1,o1,a0,0', "row 3: a quotation mark"),
        (3, "1,1,agent1,o1\0x,a0,0", "not a text file"),
        (1, "episode,step,agent,seen,action,reward", r"not found: observation\)"),
        (1, "episode,step,agent,observation,action,Action", "2 columns named 'action'"),
    ],
)
def test_a_fault_is_named_with_its_row(path, row, text, cause):
    with pytest.raises(InputError, match=cause):
        read(path, [*LINES[: row - 1], text, *LINES[row:]])


def test_only_an_empty_budget_ends_an_episode_early(path):
    model, header = random_knapsack(1, (2,), horizon=3), "episode,step,observation,action,budget_left:b0"
    assert read(path, [header, "1,1,o0,a0,1", "1,2,o0,a0,0"], model).lengths.tolist() == [2]
    for levels, cause in [
        ("11", "row 3: .* step 3, .* missing"),
        ("00", "row 2: a budget is empty"),
        ("30", "capacity"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(path, [header, f"1,1,o0,a0,{levels[0]}", f"1,2,o0,a0,{levels[1]}"], model)


def test_the_team_reward_may_stand_once_or_in_every_row(path):
    model, header = (
        dataclasses.replace(random_model(1), stated_horizon=None),
        "episode,step,agent,observation,action,reward",
    )
    for first, second in [("2", ""), ("NA", "2"), ("2", "2.0")]:
        assert read(path, [header, f"1,1,0,0,0,{first}", f"1,1,1,0,0,{second}"], model).returns.tolist() == [2]
    for first, second, cause in [("", "", "missing"), ("1", "2", "differ")]:
        with pytest.raises(InputError, match=f"row 2: .*{cause}"):
            read(path, [header, f"1,1,0,0,0,{first}", f"1,1,1,0,0,{second}"], model)


@given(st.sampled_from(MODELS), st.randoms(use_true_random=False))
@settings(max_examples=200)
def test_damaged_logs_give_valid_episodes_or_a_message(path, model, chance):
    write_log(planner.simulate(model, "uniform", 2), path)
    content = path.read_bytes()
    pieces = [b"", b",", b"\n", b"\r", b'"', b"\0", b"\xff", b"-", b"9" * 30, b"1e400", b"0", b";", "²".encode()]
    for _ in range(chance.randint(1, 3)):
        at = chance.randint(0, len(content))
        content = content[:at] + chance.choice(pieces) + content[at + chance.choice([0, 1, 30, 999]) :]
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        episodes = read_log(path, model)
        played = np.arange(model.horizon) < episodes.lengths[:, None]
        assert np.isin(episodes.observations[played], [0, 1]).all() and np.isin(episodes.actions[played], [0, 1]).all()
        assert np.isfinite(episodes.rewards).all()
