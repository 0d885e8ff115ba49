import dataclasses
import gzip
import itertools
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import instances
import planner
from instances.formats.text.reader import parse_text
from instances.formats.text.writer import model_text
from tests.support.models import SAMPLES, assert_same_tables, dense_tables
from tests.support.oracle import random_model, random_rows
from tests.support.shared import MODELS, close_to, needs_shared, reference_rows

DOORS, PUMP = ((SAMPLES / name).read_text() for name in ("doors.dpomdp", "pump.pomdp"))


def parsed(text):
    return parse_text(text.encode() if isinstance(text, str) else text, "test", needs_agents=False)


def changed(text, old, new):
    assert old in text
    return text.replace(old, new)


@needs_shared
@pytest.mark.parametrize("row", reference_rows("reading.csv"), ids=lambda row: row["file"])
def test_public_files(row):
    if row["refusal"]:
        with pytest.raises(instances.InputError, match=r"line \d+|row for action"):
            instances.load(MODELS / row["file"])
        return
    model = instances.load(MODELS / row["file"], horizon=5)
    sizes = ["x".join(map(str, counts)) for counts in (model.action_counts, model.observation_counts)]
    assert [str(len(model.states)), *sizes] == [row["states"], row["actions"], row["observations"]]
    assert model.discount == float(row["discount"])
    assert planner.evaluate(model, "uniform") == close_to(row["random_policy_value"])


def test_samples_have_the_values_worked_out_on_paper():
    doors = instances.load(SAMPLES / "doors.dpomdp", horizon=2)
    shut = (-1 + (0.2 * -1 + 0.8 * 9)) / 4
    assert [agent.name for agent in doors.agents] == ["north", "south"]
    assert planner.evaluate(doors, "uniform") == close_to(shut + 0.5 * (5 / 8 * shut + 3 / 8 * 4))
    assert planner.evaluate(instances.load(SAMPLES / "pump.pomdp", horizon=1), "uniform") == close_to(-2.5)


def test_rewards_that_ignore_the_outcome_are_stored_by_state_and_action():
    model = parsed(PUMP + "R: run : worn : worn : * 5\nR: run : worn : sound : * 77")
    assert model.signals[0].outcome_reward is None
    assert model.signals[0].reward.tolist() == [[0, -3], [-5, -3]]


class RandomFile:
    """Writes random entries in every form, and applies each to dense tables as the format defines it."""

    def __init__(self, seed, team):
        self.rng, self.team = np.random.default_rng(seed), team
        agents = self.rng.integers(1, 4) if team else 1
        self.actions, self.seen = (self.rng.integers(1, 4, agents).tolist() for _ in range(2))
        self.states = [int(self.rng.integers(1, 4))]
        a, s, o = np.prod(self.actions), self.states[0], np.prod(self.seen)
        self.tables = {"T": np.full((a, s, s), 1 / s), "O": np.full((a, s, o), 1 / o), "R": np.zeros((a, s, s, o))}
        self.lines = [f"agents: {agents}"] * team
        for keyword, counts in (("states", self.states), ("actions", self.actions), ("observations", self.seen)):
            self.lines += [f"{keyword}:", *(" ".join(f"n{i}" for i in range(count)) for count in counts)]
        self.lines += [f"{kind}: *{' :' * team}\nuniform" for kind in "TO"]
        for kind in self.rng.choice(list("TORR"), 12):
            self.reward() if kind == "R" else self.probabilities(kind)

    def selector(self, counts):
        everything, form = np.arange(np.prod(counts)).reshape(counts), self.rng.integers(5)
        if form < 2:
            joint = self.rng.integers(everything.size)
            return ("*", everything.ravel()) if form else (str(joint), [joint])
        own = [self.rng.integers(-1, count) for count in counts]
        text = " ".join("*" if i < 0 else self.rng.choice([f"{i}", f"n{i}", f'"n{i}"']) for i in own)
        return text, np.ravel(everything[tuple(slice(None) if i < 0 else i for i in own)])

    def entry(self, kind, selectors, values, word=None):
        self.tables[kind][np.ix_(*(cells for _, cells in selectors))] = values
        numbers = word or " ".join(map(repr, np.ravel(values).tolist()))
        start = f"{kind}: " + " : ".join(text for text, _ in selectors) + " :" * self.team
        self.lines.append(start + ("\n" if np.ndim(values) else " ") + numbers)

    def reward(self):
        axes = [self.actions, self.states, self.states, self.seen][: self.rng.integers(2, 5)]
        values = self.rng.integers(-2, 3, self.tables["R"].shape[len(axes) :])
        self.entry("R", [self.selector(counts) for counts in axes], values)

    def probabilities(self, kind):
        selectors, form = [self.selector(self.actions), self.selector(self.states)], self.rng.integers(5)
        shape = self.tables[kind].shape
        if form == 0:
            self.entry(kind, selectors[:1], random_rows(self.rng, *shape[1:]))
        elif form == 1:
            self.entry(kind, selectors, random_rows(self.rng, shape[2]))
        elif form == 2 and kind == "T":
            self.entry(kind, selectors[:1], np.eye(shape[1]), "identity")
        elif form == 3:
            self.entry(kind, selectors, np.full(shape[2], 1 / shape[2]), "uniform")
        else:
            last = self.selector(self.states if kind == "T" else self.seen)
            self.entry(kind, [*selectors, ("*", range(shape[2]))], 0)
            self.entry(kind, [*selectors, last], 1 / len(last[1]))


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.booleans())
def test_entries_in_every_form_overwrite_like_dense_tables(seed, team):
    file = RandomFile(seed, team)
    moves, seen, reward = dense_tables(parsed("\n".join(file.lines)))
    np.testing.assert_allclose(moves, file.tables["T"])
    np.testing.assert_allclose(seen, file.tables["O"])
    np.testing.assert_array_equal(reward, file.tables["R"] * (moves[..., None] * seen[:, None] > 0))


@pytest.mark.parametrize("text", [DOORS, PUMP])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \t\n\n  "),
        lambda text: text.replace("\n", ' # a "note": T: 1\n'),
        lambda text: text.replace(" : ", ":").replace(": ", ":"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace("states", "States ").replace("uniform", "UNIFORM").replace("R:", "r:"),
        lambda text: text.replace("0.5", "5E-1").replace("0.1", "+.1").rstrip(),
        lambda text: text.replace("*", '"*"'),
        lambda text: text.encode("utf-8-sig"),
        lambda text: ("# Andr\xe9\n" + text).encode("latin-1"),
        lambda text: text[text.index("T:") :] + text[: text.index("T:")],
    ],
)
def test_files_as_people_save_them(text, save):
    assert_same_tables(parsed(save(text)), parsed(text))


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (PUMP, "\n", " "),
        (PUMP, "sound 1", "sound : 1"),
        (PUMP, "T: run\n", "T: run :\n"),
        (PUMP, "mend : * : * : * 3", "mend : * : * 3"),
        (PUMP, "worn : rattle 0.8", "worn :\nrattle\n0.8"),
        (DOORS, "T: * :\n", "T: *\n"),
        (DOORS, "T: * :\n", "T: * * "),
        (DOORS, "shut :\n0.5", "shut : 0.5"),
        (DOORS, "creak * : 9", "creak * 9"),
        (DOORS, "open : * : * : 4", "open : 4"),
        (DOORS, "open : * : * : 4", "open : * : * 4"),
        (DOORS, "start: shut", "start: 0"),
        (DOORS, "start: shut", "start:\n1 0"),
        (DOORS, "start: shut", "start: 1.004 0"),
        (DOORS, "start: shut", "start include: shut"),
        (DOORS, "start: shut", "start exclude: open"),
    ],
)
def test_other_spellings_of_the_same_model(text, old, new):
    text = text.split("\n", 1)[1]
    assert_same_tables(parsed(changed(text, old, new)), parsed(text))


def test_any_header_order():
    lines = PUMP.split("\n")
    for order in itertools.islice(itertools.permutations(lines[1:7]), 0, None, 60):
        assert_same_tables(parsed("\n".join([*order, *lines[7:]])), parsed(PUMP))


def test_reset_restarts_from_the_start_vector_and_rounding_is_rescaled():
    model = parsed(PUMP + "T: mend : worn reset\nT: run : sound\n0.33333 0.66666")
    np.testing.assert_allclose(model.transitions[0].toarray()[[0, 3]], [[1 / 3, 2 / 3], [0.75, 0.25]], rtol=1e-12)


def test_numbers_used_as_names_are_not_indices():
    text = "states: 1 2\nactions: 1\nobservations: 1\nT: * identity\nO: * uniform\nR: * : {} : * : * 5"
    assert parsed(text.format(1)).signals[0].reward.ravel().tolist() == [5, 0]
    with pytest.raises(instances.InputError, match="unknown state '0'"):
        parsed(text.format(0))


@pytest.mark.parametrize(
    ("text", "old", "new", "cause"),
    [
        (DOORS, "R: * : open", "R: * : opne", "line 23: unknown state 'opne'; did you mean 'open'"),
        (DOORS, "T: 3 : shut : open", "T: 4 : shut : open", "line 17: joint action 4 is out of range"),
        (DOORS, "T: push *", "T: push", "line 15: expected one action for each of 2 agents"),
        (DOORS, "0.1 0.1 0.4 0.4", "0.2 0.4 0.4", "line 21: expected 4 numbers .* found 3"),
        (DOORS, "0.5 0.5", "0.5 0.501", "row for action 'push wait', state 'shut' sums to 1.001"),
        (DOORS, "0.5 0.5", "1.5 -0.5", "line 15: .* negative"),
        (DOORS, "discount: 0.5", "discount: 0,5", "line 3: .* decimals with a point"),
        (DOORS, "discount", "discont", "line 3: unknown keyword 'discont'; did you mean 'discount'"),
        (DOORS, "states", "state", "line 5: unknown keyword 'state'"),
        (DOORS, "wait push\nwait push", "wait push", "line 7: 2 agents need one line of actions each"),
        (DOORS, "# Two", "Two", "line 1: .* a comment starts with #"),
        (DOORS, "* : 4", "* :", "line 23: expected one number"),
        (DOORS, "* : 4", "* : nan", "line 23: expected a number"),
        (DOORS, "* : 4", "* : 4 : 4", "line 23: too many colons"),
        (DOORS, "shut open", "shut shut", "line 5: .* used twice"),
        (DOORS, "values: reward", "values: reward\nvalues: cost", "line 5: 'values' is declared twice"),
        (PUMP, "values: cost", "values: cots", "did you mean 'cost'"),
        (PUMP, "0.75 0.25", "0.75 0.26", "line 7: the start vector sums to 1.01"),
        (PUMP, "0.75 0.25", "0.75", "line 7: .* 1 numbers, but there are 2 states"),
        (PUMP, "* : * 8", "* : *", "line 17: expected one number"),
        (PUMP, "T: mend : * : sound 1", "", "row for action 'mend', state 'sound' sums to 0"),
        (PUMP, "* 8", "* 8 discount: 0.5", "line 17: 'discount:' must start a line"),
        (PUMP, "* : sound 1", "* :\n0 1", "line 11: this could be a row or one cell"),
        (PUMP, PUMP, "# nothing", "empty"),
    ],
)
def test_refusals_name_the_cause_and_place(text, old, new, cause):
    with pytest.raises(instances.InputError, match=cause):
        parsed(changed(text, old, new))


def test_other_encodings_are_refused_by_name():
    with pytest.raises(instances.InputError, match="UTF-8"):
        parsed(PUMP.encode("utf-16"))


def test_wildcards_over_a_large_state_space_stay_sparse():
    header = "states: 50000\nactions: 3\nobservations: 1000\n"
    model = parsed(header + "T: * : * : * 0\nT: * identity\nO: * : * : 7 1\nR: * : * : * : * -1\nR: 1 : * : 9 : * 4")
    assert model.transitions[0].nnz == 150_000
    assert model.signals[0].reward.sum() == -150_000 + 5


def test_suffixes_in_any_case_and_gzip(tmp_path):
    (tmp_path / "Pump.POMDP.GZ").write_bytes(gzip.compress(PUMP.encode()))
    model = instances.load(tmp_path / "Pump.POMDP.GZ")
    assert model.name == "Pump"
    assert_same_tables(model, parsed(PUMP))


@given(
    st.sampled_from([1, 2, 5, 7]), st.sampled_from([((3,), (2,)), ((1,), (1,)), ((2, 3), (3, 1))]), st.integers(1, 3)
)
def test_writing_and_reading_keeps_every_digit(seed, sizes, states):
    model = random_model(seed, *sizes, states=states, order="act", discount=0.9)
    for team_format in {True, len(model.agents) > 1}:
        again = parsed(model_text(model, team_format))
        assert_same_tables(again, model)
        assert again.horizon == model.horizon


AWKWARD = st.sampled_from(["T", "R", "start", "uniform", "0", "1", "1.0", "*", "a b", "a:b", "#", 'a"', "\n", "", "é"])


@settings(max_examples=100)
@given(
    st.lists(
        st.lists(AWKWARD | st.text("ab1.- \t:#*\xa0", max_size=3), min_size=1, max_size=2, unique=True),
        min_size=3,
        max_size=3,
    )
)
def test_any_names_are_kept_or_refused(names):
    states, actions, observations = map(tuple, names)
    model = random_model(5, (len(actions),), (len(observations),), states=len(states))
    model = dataclasses.replace(model, states=states, agents=(instances.Agent("the agent", actions, observations),))
    for team_format in (True, False):
        try:
            text = model_text(model, team_format)
        except instances.InputError as error:
            assert "rename it" in str(error)
        else:
            assert_same_tables(parsed(text), model)


def test_a_small_file_loads_without_heavy_libraries():
    script = "import sys, instances; instances.load(sys.argv[1]); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script, SAMPLES / "pump.pomdp"], capture_output=True, text=True)
    assert {"numpy", "numba", "pydantic", "networkx", "pandas"} & set(run.stdout.split()) == {"numpy"}
