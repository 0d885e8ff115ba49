import numpy as np
import pytest

import estimation
import instances
import planner
from estimation.chain import ChainShape
from estimation.episodes import Episodes
from estimation.fitting.forecasts import forecast_scores
from estimation.sequences import Steps
from planner.intervals.interval import value_interval
from planner.policies.graph import stochastic_graph
from tests.support.oracle import constant_graphs, random_graphs, random_model
from tests.support.teams import SHAPES, random_knapsack, random_team

FAMILIES = {
    "chain": lambda seed: random_team(seed, SHAPES["chain"], discount=0.9),
    "cycle": lambda seed: random_team(seed, SHAPES["mutual"], sizes=[(3, 2, 2), (2, 3, 2)]),
    "knapsack": lambda seed: random_knapsack(seed, (2, 3)),
    "observes": lambda seed: random_model(seed, order="observe"),
    "acts": lambda seed: random_model(seed, order="act", states=2, horizon=2, discount=0.8),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_coverage_under_changing_logging_policies_with_memory(family):
    for seed in range(12):
        model = FAMILIES[family](seed)
        loggers = [planner.Policy.of(model, random_graphs(model, seed + k)) for k in (100, 200)]
        episodes = Episodes.joined([planner.simulate(model, each, 400, seed) for each in [*loggers, "uniform"]])
        policy = planner.Policy.of(model, random_graphs(model, seed)) if seed % 2 else planner.solve(model).policy
        low, high = value_interval(episodes, policy)
        assert low - 1e-9 <= planner.evaluate(model, policy) <= high + 1e-9


def test_coverage_when_the_policy_is_the_luckiest_of_many():
    arms = 40
    model = instances.observe_first(
        actions=[arms],
        observations=[2],
        initial=[1, 0],
        transition=np.full((arms, 2, 2), 0.5),
        emissions=[np.eye(2)],
        rewards=[[0, 1]],
        horizon=2,
    )
    missed = 0
    for seed in range(60):
        episodes = planner.simulate(model, "uniform", 400, seed)
        first = episodes.actions[:, 0, 0]
        luckiest = np.bincount(first, episodes.returns - 0.5).argmax()
        missed += value_interval(episodes, planner.Policy.of(model, constant_graphs(model, luckiest)), 0.2).low > 0.5
    assert missed <= 0.2 * 60


@pytest.mark.parametrize("family", FAMILIES)
def test_the_interval_closes_in_on_the_value(family):
    model = FAMILIES[family](1)
    policy = planner.solve(model).policy
    few, many = (value_interval(planner.simulate(model, policy, count), policy) for count in (500, 50_000))
    assert many.low <= planner.evaluate(model, policy) <= many.high
    assert many.high - many.low < 0.25 * (few.high - few.low)


def test_actions_that_were_never_logged_leave_the_whole_range():
    model = random_team(1, SHAPES["alone"], horizon=2)
    other = planner.Policy.of(model, (stochastic_graph(np.tile([0.0, 1.0], (2, 2, 1))),))
    low, high = value_interval(planner.simulate(model, planner.Policy.of(model, constant_graphs(model)), 5000), other)
    span = np.ptp(model.agents[0].tables.reward)
    assert span <= high - low < 1.1 * span


def test_a_forecast_uses_earlier_episodes_only():
    episodes = planner.simulate(random_team(1, SHAPES["alone"]), "uniform", 100)
    shape, scores = ChainShape.like(episodes.like.agents[0].tables, 3), []
    for last in range(2):
        seen = episodes.observations[:, :, 0].copy()
        seen[60, 2] = last
        scores.append(forecast_scores(shape, Steps.driven(shape, seen, episodes.inputs(0)), np.random.default_rng(0)))
    assert np.array_equal(scores[0].ravel()[:182], scores[1].ravel()[:182])
    assert np.exp(scores[0][60, 2]) + np.exp(scores[1][60, 2]) == pytest.approx(1)


def test_forms_that_are_too_large_are_refused_and_the_fit_is_kept(decplan, tmp_path):
    source, log = "chain:agents=1,horizon=2000", tmp_path / "log.csv"
    estimation.write_log(planner.simulate(instances.load(source), "uniform", 1), log)
    result = decplan("fit", log, "--like", source, "--policy", "uniform", "--restarts", 1, "--json").json
    assert result["interval"] is None and "sequence forms" in result["interval_missing"]
