import numpy as np
import pytest

import instances
import planner
from planner.learning.local.comparison import Comparison, RunningMean
from planner.learning.local.responses import replaced
from planner.learning.local.stakes import rewards_of, stakes
from planner.policies.graph import memoryless_graph
from planner.policies.policy import seen_by_step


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
    comparison = Comparison((), np.ones((1, 1)), RunningMean(1.0, 0.05), epsilon)
    while not (comparison.accepted or comparison.rejected):
        comparison.add(rng.random((50, 1, 1)) < 0.3 + gain, (rng.random((60, 1, 1)) < 0.3) * 1.0)
    return comparison


def test_a_comparison_stops_as_soon_as_it_is_decided():
    clear, close, none, loss = map(decided, (0.6, 0.08, 0.0, -0.25))
    assert [each.accepted for each in (clear, close, none, loss)] == [True, True, False, False]
    assert 10 * clear.gain.count < close.gain.count
    assert 4 * loss.gain.count < none.gain.count


@pytest.mark.parametrize("source", ["crew:agents=2", "meeting-grid:horizon=3", "chain:agents=2"])
def test_the_rewards_at_stake_carry_the_whole_gain(source):
    model = instances.load(source, discount=0.8)
    rules = [np.zeros(seen, dtype=int) for seen in seen_by_step(model, 1)]
    present = replaced(planner.Policy.uniform(model).graphs, 1, memoryless_graph(rules, model.action_counts[1]))
    changed = replaced(present, 1, memoryless_graph([rules[0], *(r + 1 for r in rules[1:])], model.action_counts[1]))
    earners = {"crew": [0, 1], "meet": [0], "chai": [1]}[source[:4]]
    weights, bound = stakes(model, earners, present[1], changed[1])
    policies = [planner.Policy.of(model, graphs) for graphs in (changed, present)]
    after, before = (rewards_of(planner.simulate(model, each, 40_000, seed)) for seed, each in enumerate(policies))
    gains = ((after - before) * weights).sum(axis=(1, 2))
    assert not weights[0].any()
    assert np.abs(gains).max() <= bound + 1e-9
    exact = planner.evaluate(model, policies[0]) - planner.evaluate(model, policies[1])
    assert gains.mean() == pytest.approx(exact, abs=4 * gains.std() / 200)
