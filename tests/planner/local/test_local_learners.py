import functools
import itertools

import highspy
import pytest

import instances
import planner
from instances import InputError
from instances.environments.simulators import environment
from planner.learning.local.factored import FactoredLocal, FactoredResponses
from planner.learning.local.memoryless import MemorylessLocal
from planner.learning.local.nash import NashAscent
from planner.learning.local.routine import learn_response
from tests.support.shared import MODELS, needs_shared

CASES = [("chain:agents=3", "factored-local"), ("crew:agents=3", "memoryless-local"), ("tiger", "memoryless-local")]


def learned(model, algorithm, episodes=None, **options):
    return planner.learn(model, algorithm, episodes, **{"engine": "search", "epsilon": 0.1, **options})


@pytest.mark.parametrize(
    ("source", "algorithm", "options"),
    [
        ("chain:agents=3,seed=1", "factored-local", {}),
        ("chain:agents=3,seed=1", "factored-local", {"sampling": "hybrid"}),
        ("chain:agents=2,seed=1", "factored-local", {"memory": 1, "alpha": 0.5}),
        ("ring:agents=3,seed=2,horizon=4", "factored-local", {"memory": "full"}),
        ("crew:agents=3", "memoryless-local", {}),
        ("crew:agents=2", "memoryless-local", {"alpha": 0.5, "per_step": True, "threshold": 40}),
        ("broadcast:horizon=3", "memoryless-local", {}),
    ],
)
def test_the_run_stops_at_an_equilibrium_and_every_change_gains(source, algorithm, options):
    model = instances.load(source)
    run = learned(model, algorithm, **options)
    assert run.goal_reached and run.covered
    assert run.nash_gap == planner.nash_gap(model, run.policy, options.get("memory", 0)) <= 0.1
    present = {each.details["ascent_round"]: each.value for each in run.rounds if each.details["stage"] != "respond"}
    values = [*(value for number, value in present.items() if number < run.details["ascent_rounds"]), run.policy_value]
    assert len(values) == run.details["ascent_rounds"] > 1
    assert all(after - before > 0.1 / 4 for before, after in itertools.pairwise(values))
    assert run.episodes == sum(run.details[f"{stage}_episodes"] for stage in ("fit", "respond", "compare"))


def test_memory_is_used_where_it_pays():
    model = instances.load("chain:agents=1,horizon=4,alpha=0.5,seed=127")
    start = planner.solve(model)
    run = learned(model, functools.partial(FactoredLocal, start=start.policy), 10**7, memory="full", epsilon=0.03)
    assert run.goal_reached and not run.policy.memoryless
    assert run.policy_value > start.value + 0.03


def test_a_gain_that_only_the_fit_believes_in_is_never_adopted():
    model, other = (instances.load("chain", agents=2, seed=seed) for seed in (0, 5))
    best = planner.solve(model)

    class Misled(FactoredResponses):
        def observe(self, episodes, agents):
            super().observe(planner.simulate(other, "uniform", len(episodes), int(self.task.rng.integers(1e9))), agents)

    run = learned(model, lambda task: NashAscent(Misled(task, best.policy.graphs, 0.025)), 10**6)
    assert run.goal_reached and not run.covered and run.details["comparisons"] > 0
    assert run.policy_value == pytest.approx(best.value)


def test_an_equilibrium_is_left_as_it_is():
    model = instances.load("chain:agents=3")
    best = planner.solve(model)
    run = learned(model, functools.partial(FactoredLocal, start=best.policy), 10**6)
    assert run.goal_reached and run.details["ascent_rounds"] == 1
    assert run.policy_value == pytest.approx(best.value)


@pytest.mark.parametrize(("source", "algorithm"), CASES)
def test_a_resumed_run_and_one_without_the_true_model_are_the_same_run(source, algorithm, tmp_path):
    model, path = instances.load(source, horizon=3), tmp_path / "run.checkpoint"
    whole = learned(environment(model), algorithm, 8000)

    def interrupt(number, record, decision):
        if number == len(whole.rounds) // 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learned(model, algorithm, 8000, checkpoint=path, watch=interrupt)
    resumed = learned(model, algorithm, 8000, checkpoint=path)
    assert resumed.resumed_at
    assert [(each.episodes, each.total_return, each.details) for each in resumed.rounds] == [
        (each.episodes, each.total_return, each.details) for each in whole.rounds
    ]


@pytest.mark.parametrize("episodes", [1, 50, 700])
def test_running_out_of_episodes_is_reported(decplan, episodes):
    result = decplan("learn", "crew", "-a", "memoryless-local", "-n", episodes, "--engine", "search")
    assert result.code == 0
    assert "not reached" in result.out


@pytest.mark.parametrize(("source", "algorithm"), CASES)
def test_the_default_engine_records_plots_and_exports(decplan, source, algorithm, tmp_path):
    paths = {"--export": tmp_path / "round.lp", "--output": tmp_path / "run.json", "--plot": tmp_path / "run.svg"}
    options = ["--horizon", 2, "--epsilon", 1, "--json", *itertools.chain(*paths.items())]
    result = decplan("learn", source, "-a", algorithm, *options).json
    assert result["goal_reached"] and result["nash_gap"] <= 1 and result["cone_solves"] > 0
    assert ("outside the paper's guarantee" in " ".join(result["notes"])) == (source == "tiger")
    assert all(path.stat().st_size for path in paths.values())
    solver = highspy.Highs()
    solver.silent()
    solver.readModel(str(paths["--export"]))
    solver.run()
    last = planner.load_run(paths["--output"]).rounds[-1]
    assert solver.getObjectiveValue() == pytest.approx(last.details["optimistic_gain"], abs=1e-6)


@pytest.mark.parametrize(
    ("source", "algorithm", "options", "cause"),
    [
        ("crew", "memoryless-local", {"memory": 1}, "hidden state of its own"),
        ("dectiger", "memoryless-local", {"memory": "full"}, "takes no --memory"),
        ("dectiger", "memoryless-local", {"alpha": 0.5}, "act first"),
        ("crew", "memoryless-local", {"sampling": "hybrid"}, "hybrid"),
        ("inspection", "memoryless-local", {}, "knapsack-mle"),
        ("crew", "factored-local", {}, "needs a factored model"),
    ],
)
def test_what_a_learner_cannot_do_is_refused_with_the_reason(source, algorithm, options, cause):
    with pytest.raises(InputError, match=cause):
        learned(instances.load(source), algorithm, **options)


@needs_shared
@pytest.mark.parametrize(("name", "epsilon"), [("dpomdp/dectiger.dpomdp", 2.0), ("pomdp/1d.noisy.POMDP", 0.05)])
def test_public_files(name, epsilon):
    run = learned(instances.load(MODELS / name, horizon=3), "memoryless-local", epsilon=epsilon)
    assert run.goal_reached and run.covered and run.nash_gap <= epsilon
    assert planner.evaluate(run.model, run.policy) == pytest.approx(run.policy_value, abs=epsilon)


@pytest.mark.parametrize(("algorithm", "states"), [("factored-local", 2), ("memoryless-local", 4)])
def test_a_users_environment(algorithm, states):
    pytest.importorskip("pettingzoo")
    from tests.support.workshop import GRAPH, Workshop

    graph = GRAPH if algorithm == "factored-local" else "shared"
    source = instances.from_pettingzoo(Workshop, horizon=2, states=states, graph=graph)
    run = learned(source, algorithm, epsilon=0.5, seed=1)
    assert run.goal_reached and run.nash_gap is None and run.details["ascent_rounds"] > 1
    assert planner.simulate(source, run.policy, 500).returns.mean() > 1.9


@pytest.mark.parametrize(("source", "agent"), [("chain:agents=3", 1), ("crew:agents=3", 0), ("broadcast", 1)])
def test_one_response_has_sublinear_regret_against_the_exact_one(source, agent):
    model = instances.load(source, horizon=3)
    run = learn_response(model, "uniform", agent, 30_000, engine="search")
    best = planner.best_response(model, "uniform", agent).value
    assert run.episodes == 30_000 and run.covered and run.optimal_value == best
    ends = itertools.pairwise([0, *(each.episodes for each in run.rounds)])
    losses = [(end - start) * (best - each.value) for (start, end), each in zip(ends, run.rounds, strict=True)]
    assert run.regret == pytest.approx(sum(losses))
    assert run.regret < 0.25 * run.random_regret
    assert all(each.optimistic_value > best - 1e-3 for each in run.rounds if each.optimistic_value is not None)
    assert run.policy_value == pytest.approx(best, abs=0.01)


def test_replaying_one_episode_of_the_others_leaves_inputs_unlearned():
    model = instances.load("chain:agents=2,horizon=2,seed=3")
    fresh, replayed = (learn_response(model, "uniform", 1, 5000, replay=r, engine="search") for r in (False, True))
    assert fresh.policy_value == pytest.approx(fresh.optimal_value, abs=0.01)
    assert replayed.policy_value < fresh.policy_value - 0.1


def test_a_whole_team_model_sees_every_joint_action():
    made = []

    def learner(task):
        made.append(MemorylessLocal(task))
        return made[0]

    planner.learn(instances.load("recycling", horizon=3), learner, 3000, epsilon=0.01, engine="search")
    (fit,) = made[0].responses.fits(0)
    assert fit.data.visits.sum(axis=1).min() > 50
