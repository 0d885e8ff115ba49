import dataclasses
import pickle
from pathlib import Path

import numpy as np
import pytest

import instances
import planner
from instances import InputError
from instances.environments.simulators import environment
from planner.learning.hybrid import HybridEnvironment
from planner.learning.pacing import GROWTH, pace
from planner.learning.protocol import Conclusion, Decision
from planner.learning.referee import Referee
from planner.simulation.play import play

TRAP = instances.load("trap", seed=1)


class Uniform:
    """A user's learner, which plays at random for three rounds and then stops."""

    def __init__(self, task):
        self.task, self.rounds = task, 0
        self.graphs = planner.Policy.uniform(task.shape).graphs

    def select(self):
        self.rounds += 1
        return Decision(self.graphs, details={"number": self.rounds}) if self.rounds <= 3 else None

    def gather(self, decision, play):
        play(decision.graphs, 60)
        play(decision.graphs, 40)

    def conclude(self):
        return Conclusion(self.graphs, self.task.shape, goal_reached=self.rounds > 3)


def interrupted_at(last_round):
    def watch(number, record, decision):
        if number == last_round:
            raise KeyboardInterrupt

    return watch


@pytest.mark.parametrize("source", ["trap", "dectiger", "inspection"])
def test_a_users_learner_is_scored_exactly_and_may_stop_by_itself(source):
    model = instances.load(source, horizon=3)
    gap = planner.solve(model).value - planner.evaluate(model, "uniform")
    run = planner.learn(model, Uniform, 1000)
    assert (run.episodes, run.goal_reached, run.covered, run.settings.algorithm) == (300, True, None, "Uniform")
    assert [run.regret, run.random_regret] == pytest.approx([300 * gap] * 2)
    assert run.regret_at([0, 150]) == pytest.approx([0, 150 * gap])
    assert run.nash_gap == pytest.approx(planner.nash_gap(model, "uniform"))
    cut = planner.learn(model, Uniform, 130)
    assert (cut.episodes, cut.goal_reached) == (130, False)


def test_a_learner_is_given_no_probability_of_the_true_model():
    shown = planner.learn(TRAP, Uniform, 10).model
    assert all(
        np.all(agent.tables.transition == 0.5) and np.all(agent.tables.emission == 0.5) for agent in shown.agents
    )


def test_a_learner_that_never_plays_is_stopped():
    class Idle(Uniform):
        def select(self):
            return Decision(self.graphs)

        def gather(self, decision, play):
            pass

    with pytest.raises(InputError, match="played no episode"):
        planner.learn(instances.load("trap", agents=1), Idle, 10)


def test_an_environment_gives_the_same_returns_and_no_regret():
    scored, blind = (planner.learn(source, episodes=500, engine="search") for source in (TRAP, environment(TRAP)))
    assert blind.mean_return == scored.mean_return
    assert [blind.regret, blind.covered, blind.optimal_value, blind.policy_value, blind.nash_gap] == [None] * 5
    other = planner.learn(TRAP, episodes=500, engine="search", seed=1)
    assert other.mean_return != scored.mean_return


@pytest.mark.parametrize(
    "options",
    [
        {"engine": "mip", "episodes": 40},
        {"engine": "search", "episodes": 300, "sampling": "hybrid"},
        {"engine": "search", "episodes": 300, "algorithm": "epsilon-greedy"},
    ],
)
def test_a_resumed_run_is_the_uninterrupted_one(tmp_path, options):
    path = tmp_path / "run.checkpoint"
    whole = planner.learn(TRAP, **options)
    with pytest.raises(KeyboardInterrupt):
        planner.learn(TRAP, checkpoint=path, watch=interrupted_at(6), **options)
    resumed = planner.learn(TRAP, checkpoint=path, **options)
    assert resumed.resumed_at == whole.rounds[4].episodes
    assert (resumed.rounds, resumed.cones) == (whole.rounds, whole.cones)
    assert not path.exists()


def test_a_checkpoint_of_another_run_or_a_damaged_one_is_refused_and_kept(tmp_path):
    path = tmp_path / "run.checkpoint"
    with pytest.raises(KeyboardInterrupt):
        planner.learn(TRAP, Uniform, checkpoint=path, watch=interrupted_at(2))
    saved = path.read_bytes()
    header = saved.partition(b"\n")[0] + b"\n"
    with pytest.raises(InputError, match="another model"):
        planner.learn(TRAP, Uniform, checkpoint=path, seed=1)
    for content, cause in ((saved[:-50], "cannot be read"), (header + pickle.dumps(len), "names"), (b"a,b", "not a")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            planner.learn(TRAP, Uniform, checkpoint=path)
        assert path.read_bytes() == content


def test_the_value_of_a_hybrid_episode_matches_its_simulation():
    graphs = planner.solve(TRAP).policy.graphs
    other = instances.load("trap", seed=2)
    stand_ins = {m: dataclasses.replace(other.agents[m].tables, initial=np.array([1.0, 0.0])) for m in (1, 2)}
    returns = play(HybridEnvironment(environment(TRAP), stand_ins), graphs, 60_000, np.random.default_rng(0)).returns
    referee = Referee(TRAP, 0)
    assert referee.value(graphs, stand_ins) == pytest.approx(returns.mean(), abs=0.025)
    assert referee.value(graphs) > returns.mean() + 0.1


def test_a_round_ends_when_a_rare_cell_has_grown():
    visits, rng = np.array([10_000.0, 100.0]), np.random.default_rng(0)

    def advance(count):
        visits[:] += rng.binomial(count, [1.0, 0.25])

    pace(advance, visits.copy, 10_000, TRAP)
    assert visits[1] == pytest.approx(100 * GROWTH, rel=0.15)


def test_a_run_survives_its_file(tmp_path):
    run = planner.learn(TRAP, episodes=50, engine="search", threshold="paper:0.5")
    planner.save_run(run, tmp_path / "run.json.gz")
    read = planner.load_run(tmp_path / "run.json.gz")
    assert (read.summary(), read.rounds, read.settings) == (run.summary(), run.rounds, run.settings)
    assert planner.evaluate(TRAP, read.policy) == pytest.approx(run.policy_value)
    assert planner.solve(read.model).value == pytest.approx(planner.evaluate(run.model, run.policy))


def test_the_stored_sample_still_reads():
    run = planner.load_run(Path(__file__).parents[2] / "samples" / "run.json")
    model = instances.load("trap", agents=2)
    assert (run.episodes, run.settings.algorithm) == (10, "factored-global")
    assert run.policy_value == pytest.approx(planner.evaluate(model, run.policy))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"episodes": 0}, "episodes"),
        ({"episodes": 2.5}, "episodes"),
        ({"delta": 1}, "delta"),
        ({"alpha": float("nan")}, "alpha"),
        ({"engine": "auto"}, "engine"),
        ({"treshold": 3}, "did you mean 'threshold'"),
        ({"algorithm": "factored-globl"}, "did you mean"),
        ({"algorithm": "greedy", "sampling": "hybrid"}, "optimistic model"),
        ({"engine": "search", "solver": "cbc"}, "MIP engine only"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        planner.learn(TRAP, **options)
