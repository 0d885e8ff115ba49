import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import instances
import planner
from estimation import read_log
from estimation.episodes import ABSENT, Episodes
from instances.errors import InputError, TooLargeError
from planner.reductions.flatten import flattened
from tests.support.oracle import enumerated_value, random_graphs, random_model
from tests.support.teams import SHAPES, knapsack_value, random_knapsack, random_team


def assert_mean_agrees(model, graphs, exact):
    returns = planner.simulate(model, planner.Policy.of(model, graphs), 40_000, seed=1).returns
    assert abs(returns.mean() - exact) < 4.5 * returns.std() / np.sqrt(len(returns)) + 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_means_agree_with_exact_values_in_either_order_of_events(seed):
    model = random_model(seed, actions=(2, 3), observations=(3, 2), discount=0.9)
    graphs = random_graphs(model, seed)
    assert_mean_agrees(model, graphs, enumerated_value(model, graphs))


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(["funnel", "ring", "mutual", "triangle", "alone"])))
def test_means_agree_with_exact_values_for_factored_teams(seed, shape):
    sizes = [(2, 3, 2), (3, 2, 3), (1, 2, 2)][: len(SHAPES[shape])]
    model = random_team(seed, SHAPES[shape], sizes=sizes, discount=0.8)
    graphs = random_graphs(model, seed, nodes=1)
    assert_mean_agrees(model, graphs, enumerated_value(flattened(model), graphs))


@pytest.mark.parametrize(("seed", "capacities"), list(enumerate([(2,), (3, 2), (), (2, 4), (1,)])))
def test_means_agree_with_exact_values_under_budgets(seed, capacities):
    model = random_knapsack(seed, capacities, sizes=(2, 3, 2), horizon=4, discount=0.9)
    graphs = random_graphs(model, seed)
    assert_mean_agrees(model, graphs, knapsack_value(model, graphs[0]))


@given(st.integers(0, 1000), st.integers(1, 5))
def test_an_episode_ends_exactly_when_a_budget_is_empty(seed, horizon):
    episodes = planner.simulate(random_knapsack(seed, (3, 2), horizon=horizon), "uniform", 200, seed)
    emptied = (episodes.budgets == 0).any(axis=2)
    assert (episodes.lengths == np.where(emptied.any(axis=1), emptied.argmax(axis=1) + 1, horizon)).all()
    over = np.arange(horizon) >= episodes.lengths[:, None]
    assert ((episodes.observations[..., 0] == ABSENT) == over).all()
    assert ((episodes.actions[..., 0] == ABSENT) == over).all()
    assert not episodes.rewards[over].any()


def test_the_seed_decides_the_episodes():
    model = random_team(1, SHAPES["ring"])
    first, again, other = (planner.simulate(model, "uniform", 50, seed) for seed in (3, 3, 4))
    assert all(np.array_equal(a, b) for a, b in zip(first.arrays, again.arrays, strict=True))
    assert not np.array_equal(first.observations, other.observations)
    rejoined = Episodes.joined([first[:20], first[20:]])
    assert all(np.array_equal(a, b) for a, b in zip(first.arrays, rejoined.arrays, strict=True))


def test_bad_requests_are_refused():
    model = random_team(1, SHAPES["ring"])
    with pytest.raises(InputError, match="whole number"):
        planner.simulate(model, "uniform", 0)
    with pytest.raises(TooLargeError):
        planner.simulate(model, "uniform", 10**12)
    with pytest.raises(InputError, match="agents"):
        planner.simulate(model, planner.Policy.uniform(random_model(0)), 5)


def test_the_command_writes_a_log_that_reads_back(decplan, tmp_path):
    log = tmp_path / "log.csv"
    result = decplan("simulate", "dectiger", "uniform", "-H", 3, "--episodes", 2000, "--output", log, "--json").json
    model = instances.load("dectiger", horizon=3)
    assert log.read_text().startswith("episode,step,agent,observation,action,reward,team_reward\n")
    assert result["rows"] == len(log.read_text().splitlines()) - 1 == 12_000
    assert read_log(log, model).returns.mean() == pytest.approx(result["mean_return"])
    assert abs(result["mean_return"] - planner.evaluate(model, "uniform")) < 4 * result["standard_error"]
    assert decplan("simulate", "dectiger", "uniform", "-H", 3, "--output", tmp_path / "no" / "log.csv").code == 2
