import sys

import numpy as np
import pytest

import instances
import planner
from estimation.episodes import stated_rewards
from instances.environments.foreign import from_pettingzoo
from instances.environments.parallel import to_pettingzoo
from instances.errors import InputError
from tests.support.oracle import enumerated_value, random_model
from tests.support.teams import SHAPES, random_knapsack, random_team

pytest.importorskip("pettingzoo")
from pettingzoo.test import parallel_api_test, parallel_seed_test

from tests.support.workshop import GRAPH, Workshop

MODELS = [random_model(0), random_model(1), random_team(1, SHAPES["ring"]), random_knapsack(2, (2, 3), horizon=5)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", MODELS, ids=["observe", "act", "factored", "knapsack"])
@pytest.mark.parametrize("show_step", [False, True])
def test_every_model_passes_pettingzoos_own_tests(model, show_step):
    parallel_api_test(to_pettingzoo(model, show_step=show_step), num_cycles=20)
    parallel_seed_test(lambda: to_pettingzoo(model, show_step=show_step))


@pytest.mark.parametrize("model", MODELS[:2], ids=["observe", "act"])
@pytest.mark.parametrize("own_rewards", [False, True])
def test_returns_agree_with_the_exact_value(model, own_rewards):
    env, rng, returns = to_pettingzoo(model, own_rewards=own_rewards), np.random.default_rng(0), np.zeros(600)
    for episode in range(len(returns)):
        seen, _ = env.reset(seed=episode)
        while env.agents:
            assert all(env.observation_space(name).contains(own) for name, own in seen.items())
            seen, rewards, *_ = env.step({name: rng.integers(2) for name in env.agents})
            returns[episode] += sum(rewards.values()) if own_rewards else rewards["agent1"]
    exact = enumerated_value(model, planner.Policy.uniform(model).graphs)
    assert abs(returns.mean() - exact) < 4 * returns.std() / np.sqrt(len(returns))


@pytest.mark.parametrize("own_rewards", [False, True])
@pytest.mark.parametrize("seed", [1, 3])
def test_a_models_rewards_are_found_again(seed, own_rewards):
    model = random_team(seed, SHAPES["chain"])
    graph = {"agent1": ["agent0"], "agent2": ["agent1"]}
    env = from_pettingzoo(lambda: to_pettingzoo(model, own_rewards=own_rewards), horizon=3, states=2, graph=graph)
    assert [agent.parents for agent in env.shape.agents] == SHAPES["chain"]
    episodes = planner.simulate(env, "uniform", 100)
    assert episodes.returns == pytest.approx(stated_rewards(model, episodes.observations).sum(axis=(1, 2)))


@pytest.mark.parametrize(
    ("pays", "leaving", "steps", "observations"),
    [("before", 0, 3, 2), ("after", 0, 4, 2), ("hidden", 0, 4, 4), ("before", 0.2, 3, 3), ("after", 0.2, 4, 3)],
)
def test_the_shape_pays_what_the_environment_pays(pays, leaving, steps, observations):
    workshop = Workshop(pays, leaving)
    env = from_pettingzoo(workshop, horizon=3, states=2, graph=GRAPH, trial_episodes=100)
    assert (env.shape.horizon, env.shape.observation_counts) == (steps, (observations,) * 2)
    workshop.paid = 0
    episodes = planner.simulate(env, "uniform", 50, seed=4)
    assert stated_rewards(env.shape, episodes.observations).sum() == pytest.approx(workshop.paid)
    assert episodes.returns.sum() == pytest.approx(workshop.paid)
    assert np.array_equal(episodes.observations, planner.simulate(env, "uniform", 50, seed=4).observations)


def test_a_step_that_pays_nothing_agrees_with_rewards_found_by_regression():
    env = to_pettingzoo(instances.load("chain", agents=2, horizon=3))
    env = from_pettingzoo(env, horizon=3, states=2, graph={"agent1": ["agent0"]}, trial_episodes=50)
    assert not planner.simulate(env, "uniform", 50).rewards.sum(axis=2).all()


def test_noisy_rewards_need_their_means():
    with pytest.raises(InputError, match="rewards="):
        from_pettingzoo(Workshop("noisy"), horizon=3, states=2, graph=GRAPH, trial_episodes=50)
    means = dict.fromkeys(["press", "lathe"], (0, 1))
    env = from_pettingzoo(Workshop("noisy"), horizon=3, states=2, graph=GRAPH, rewards=means, trial_episodes=50)
    assert env.shape.agents[0].tables.reward.tolist() == [[0, 0], [0, 1], [0, 1], [0, 1]]


def test_a_team_with_one_hidden_state_and_one_reward():
    model = random_model(7)
    with pytest.raises(InputError, match="graph='shared'"):
        from_pettingzoo(to_pettingzoo(model), horizon=3, states=3, graph={}, trial_episodes=200)
    env = from_pettingzoo(to_pettingzoo(model), horizon=3, states=3, graph="shared", trial_episodes=200)
    episodes = planner.simulate(env, "uniform", 20)
    assert episodes.returns == pytest.approx(stated_rewards(env.shape, episodes.observations).sum(axis=(1, 2)))


def test_a_reward_that_the_trials_missed_is_not_passed_over():
    workshop = Workshop("before")
    env = from_pettingzoo(workshop, horizon=3, states=2, graph=GRAPH, trial_episodes=50)
    workshop.pays = "noisy"
    with pytest.raises(InputError, match="never showed"):
        planner.simulate(env, "uniform", 5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"graph": {"lathe": ["pres"]}}, "did you mean 'press'"),
        ({"states": 0}, "states"),
        ({"horizon": 2.5}, "horizon"),
    ],
)
def test_bad_descriptions_name_the_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        from_pettingzoo(Workshop(), **{"horizon": 3, "states": 2, "graph": GRAPH} | change)


def test_a_missing_extra_names_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    with pytest.raises(InputError, match=r'pip install "\.\[pettingzoo\]"'):
        to_pettingzoo(MODELS[0])


@pytest.mark.parametrize("pays", ["before", "after"])
def test_a_learner_runs_on_a_users_environment(pays):
    env = from_pettingzoo(lambda: Workshop(pays), horizon=3, states=2, graph=GRAPH, trial_episodes=50)
    run = planner.learn(env, "factored-global", 1000, engine="search")
    assert run.regret is None
    # Each machine works with probability 0.9 at best, which reads as working with probability 0.82.
    best = 2 * (0.5 + 2 * 0.82) if pays == "before" else 2 * 3 * 0.82
    assert planner.simulate(env, run.policy, 400).returns.mean() > best - 0.25
    assert planner.simulate(env, "uniform", 100).returns.mean() < run.mean_return
