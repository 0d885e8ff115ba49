import numpy as np
import pytest

import instances
import planner
from planner.learning.local.comparison import Comparison, RunningMean
from planner.learning.local.responses import replaced, share_of_delta
from planner.learning.local.stakes import Stakes
from tests.support.oracle import random_graphs


def ever_misses(seed, chance, delta):
    rng, estimate = np.random.default_rng(seed), RunningMean(1.0, delta)
    for count in np.geomspace(1, 1000, 20).astype(int):
        estimate.add(np.where(rng.random(count) < chance, 1.0, -1.0))
        if abs(estimate.mean - (2 * chance - 1)) > estimate.radius:
            return True
    return False


@pytest.mark.parametrize("chance", [0.5, 0.002, 0.97])
def test_the_interval_holds_at_every_look(chance):
    assert sum(ever_misses(seed, chance, 0.05) for seed in range(200)) <= 10


@pytest.mark.parametrize("spread", [0.1, 1.0])
def test_the_width_follows_the_variance_and_not_the_range(spread):
    estimate, count = RunningMean(10.0, 0.05), 2_000_000
    estimate.add(np.random.default_rng(0).choice([-spread, spread], count))
    assert 2 < estimate.radius / (spread / count**0.5) < 6


def decided(gain, epsilon=0.1):
    rng = np.random.default_rng(1)
    comparison = Comparison((), None, RunningMean(1.0, 0.05), epsilon)
    while not (comparison.accepted or comparison.rejected):
        comparison.gain.add(1.0 * (rng.random(50) < 0.3 + gain) - (rng.random(50) < 0.3))
    return comparison


def test_a_comparison_stops_as_soon_as_it_is_decided():
    clear, close, none, loss = map(decided, (0.6, 0.08, 0.0, -0.25))
    assert [each.accepted for each in (clear, close, none, loss)] == [True, True, False, False]
    assert 10 * clear.gain.count < close.gain.count
    assert 4 * loss.gain.count < none.gain.count


@pytest.mark.parametrize(
    ("source", "earners"), [("crew:agents=2", [0, 1]), ("meeting-grid", [0]), ("chain:agents=2", [1])]
)
@pytest.mark.parametrize("nodes", [1, 2])
def test_the_samples_of_a_gain_are_unbiased_and_quieter_than_returns(source, earners, nodes):
    model = instances.load(source, horizon=4, discount=0.8)
    present = random_graphs(model, 0, nodes)
    own = list(present[1])
    choice = own[1].choice.copy()
    choice[0, 0] = np.eye(choice.shape[2])[choice[0, 0].argmin()]
    own[1] = own[1]._replace(choice=choice)
    stakes = Stakes(model, 1, earners, present[1], tuple(own))
    policies = [planner.Policy.of(model, graphs) for graphs in (replaced(present, 1, tuple(own)), present)]
    after, before = (planner.simulate(model, each, 40_100, seed) for seed, each in enumerate(policies))
    stakes.gains(after[:100], before[:99])
    gains = stakes.gains(after[100:], before[100:])
    exact = planner.evaluate(model, policies[0]) - planner.evaluate(model, policies[1])
    assert gains.mean() == pytest.approx(exact, abs=4 * gains.std() / 200)
    assert np.abs(gains).max() <= stakes.bound
    assert gains.var() < 0.9 * (after.returns - before.returns).var()


@pytest.mark.parametrize("agents", [1, 2, 10])
def test_the_shares_of_delta_approach_the_whole_from_below(agents):
    assert 0.99 < sum(share_of_delta(number, agents) for number in range(1, 2000)) < 1
