"""At the true parameters, each kind of response model must reproduce the exact planner."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import instances
import planner
from estimation.likelihood import expected_counts
from estimation.likelihood_set import LikelihoodSet
from instances import InputError
from instances.environments.shape import shape_of
from instances.models.builders import act_first
from instances.models.factored import FactoredModel
from planner.learning.local.factored import FactoredResponses
from planner.learning.local.memoryless import memoryless_responses
from planner.learning.local.pairwise import pairwise_models, pairwise_values
from planner.learning.local.responses import replaced
from planner.learning.local.team_chain import TeamChain
from planner.learning.protocol import Task
from planner.learning.settings import Settings
from tests.support.oracle import enumerated_value, random_graphs, random_model, random_rows
from tests.support.teams import SHAPES, random_team

seeds = st.integers(0, 10_000)


def responses_for(model, graphs, memory=0):
    task = Task(shape_of(model), Settings(algorithm="test", episodes=1000, memory=memory), np.random.default_rng(0))
    return (FactoredResponses if isinstance(model, FactoredModel) else memoryless_responses)(task, graphs, 0.05)


def outcome_model(seed, varies):
    """Rewards that vary with the chosen ones of (s, s', o)."""
    rng = np.random.default_rng(seed)
    sizes = [size if axis in varies else 1 for axis, size in zip("stoo", (3, 3, 2, 2), strict=True)]
    return act_first(
        actions=[2, 2],
        observations=[2, 2],
        initial=random_rows(rng, 3),
        transition=random_rows(rng, 2, 2, 3, 3),
        emission=random_rows(rng, 2, 2, 3, 4).reshape(2, 2, 3, 2, 2),
        reward=np.broadcast_to(rng.integers(-2, 3, (2, 2, *sizes)), (2, 2, 3, 3, 2, 2)),
        horizon=3,
        discount=0.9,
    )


MODELS = {
    "pairs": lambda seed: random_model(seed, (2, 3, 2), (2, 2, 3), order="observe", discount=0.9),
    "pairs, searched": lambda seed: random_model(seed, (3, 3), (3, 3), horizon=4, order="observe"),
    "alone": lambda seed: random_model(seed, (2,), (2,), order="observe"),
    "acting": lambda seed: random_model(seed, (2, 3), (3, 2), order="act", discount=0.9),
    "by state": lambda seed: outcome_model(seed, "s"),
    "by arrival": lambda seed: outcome_model(seed, "t"),
    "by outcome": lambda seed: outcome_model(seed, "sto"),
    "factored": lambda seed: random_team(seed, SHAPES["diamond"], discount=0.9),
    "factored, long": lambda seed: random_team(seed, SHAPES["mutual"], horizon=9),
}


@given(seeds, st.integers(1, 4), st.integers(1, 3))
def test_the_pairwise_models_add_up_to_the_true_value(seed, agents, horizon):
    model = random_model(seed, (2, 3, 2, 2)[:agents], (2, 2, 3, 1)[:agents], 2, horizon, "observe", 0.9)
    graphs = random_graphs(model, seed, nodes=1)
    shares = np.array([pairwise_values(model, graphs, central) for central in range(agents)])
    assert shares.sum(axis=1) == pytest.approx(planner.evaluate(model, planner.Policy.of(model, graphs)))
    assert shares == pytest.approx(np.tile(shares[0], (agents, 1)))


def test_the_pairwise_models_agree_with_enumeration_and_keep_the_revealing_constant():
    model = instances.load("crew:agents=3,horizon=2")
    graphs = random_graphs(model, 1, nodes=1)
    assert pairwise_values(model, graphs, 2).sum() == pytest.approx(enumerated_value(model, graphs))
    assert min(tables.alpha for tables in pairwise_models(model, graphs, 2)) >= model.alpha / np.sqrt(2)


def test_the_reduction_refuses_what_it_does_not_hold_for():
    tiger, crew = instances.load("dectiger"), instances.load("crew")
    with pytest.raises(InputError, match="depend on it alone"):
        pairwise_models(tiger, planner.Policy.uniform(tiger).graphs, 0)
    with pytest.raises(InputError, match="memoryless"):
        pairwise_models(crew, random_graphs(crew, 0, nodes=2), 0)


@pytest.mark.parametrize("kind", MODELS)
@settings(max_examples=3)
@given(seed=seeds)
def test_gains_gradients_and_best_responses_are_exact(kind, seed):
    model = MODELS[kind](seed)
    graphs, agent = random_graphs(model, seed, nodes=1), seed % len(model.agents)
    responses = responses_for(model, graphs)
    landscape, policy = responses.landscape(agent, graphs[agent]), planner.Policy.of(model, graphs)
    point = np.concatenate(responses.parameters(model, graphs, agent))
    best = landscape.respond(point)
    gain = planner.best_response(model, policy, agent).value - planner.evaluate(model, policy)
    assert landscape.value(best, point) == pytest.approx(gain, abs=1e-9)

    rng = np.random.default_rng(seed)
    step = 1e-6 * (np.concatenate([fit.shape.random(rng) for fit in responses.fits(agent)]) - point)
    gradient = landscape.objective([replaced(graphs, agent, best)])(point[None])[1][0]
    assert landscape.value(best, point + step) - gain == pytest.approx(gradient @ step, abs=1e-9)


@pytest.mark.parametrize("kind", ["pairs", "acting", "by state", "by arrival", "by outcome", "factored"])
def test_episodes_follow_the_chains_that_they_are_given_to(kind):
    """Under the parameters that made the data, and only then, the E step's counts are proportional to them."""
    model = MODELS[kind](4)
    graphs = random_graphs(model, 4, nodes=1)
    responses = responses_for(model, graphs)
    explorer = replaced(graphs, 1, planner.Policy.uniform(model).graphs[1])
    responses.observe(planner.simulate(model, planner.Policy.of(model, explorer), 20_000), [1])
    for fit, theta in zip(responses.fits(1), responses.parameters(model, graphs, 1), strict=True):
        counts = expected_counts(fit.data, theta)[1]
        visits = fit.shape.row_sums(counts)
        assert visits.max() >= 19_999
        assert (np.abs(counts - visits * theta) <= 3 * np.sqrt(visits) + 1).all()
        assert fit.confidence_set().contains(theta)


@pytest.mark.parametrize("varies", ["s", "t", "to", "st", "sto"])
def test_the_team_chain_gives_back_a_model_with_the_same_values(varies):
    model = outcome_model(2, varies)
    layout = TeamChain(shape_of(model), per_step=False)
    rebuilt = layout.model(layout.parameters(model))
    policy = planner.Policy.of(model, random_graphs(model, 2))
    assert planner.evaluate(rebuilt, policy) == pytest.approx(planner.evaluate(model, policy))
    assert (len(rebuilt.states) > 3) == (varies in ("st", "sto"))


def test_pairwise_fits_grow_with_the_square_of_the_team():
    def parameters(agents):
        model = instances.load("crew", agents=agents)
        responses = responses_for(model, planner.Policy.uniform(model).graphs)
        return sum(fit.shape.size for agent in range(agents) for fit in responses.fits(agent))

    assert parameters(10) <= 4.5 * parameters(5)


def test_a_change_of_policy_keeps_the_data_that_stay_valid():
    model = instances.load("crew:agents=3")
    graphs = random_graphs(model, 0, nodes=1)
    responses = responses_for(model, graphs)
    responses.observe(planner.simulate(model, planner.Policy.of(model, graphs), 100), [0, 1, 2])
    responses.adopt(1, random_graphs(model, 1, nodes=1)[1])
    kept = [[fit.data.episodes for fit in responses.fits(agent)] for agent in range(3)]
    assert kept == [[0, 100, 0], [100, 100, 100], [0, 100, 0]]


def test_stale_episodes_narrow_a_new_set_without_losing_the_truth():
    model = instances.load("crew:agents=5")
    before = random_graphs(model, 0, nodes=1)
    after = replaced(before, 1, random_graphs(model, 1, nodes=1)[1])
    carried, fresh = responses_for(model, before), responses_for(model, after)
    carried.observe(planner.simulate(model, planner.Policy.of(model, before), 20_000), [0])
    carried.adopt(1, after[1])
    for responses in (carried, fresh):
        responses.observe(planner.simulate(model, planner.Policy.of(model, after), 5000, seed=1), [0])
        assert all(map(LikelihoodSet.contains, responses.sets(0), responses.parameters(model, after, 0)))
    assert sum(each.beta for each in carried.sets(0)[2:]) < 0.8 * sum(each.beta for each in fresh.sets(0)[2:])


def test_a_factored_response_involves_its_neighbourhood_only():
    model = instances.load("chain:agents=12,horizon=3")
    responses = responses_for(model, planner.Policy.uniform(model).graphs)
    assert (responses.outsiders(6), responses.earners(6)) == ([4, 5], [6, 7, 8])
    assert set(responses.adopt(6, responses.graphs[6])) == {4, 5, 6, 7, 8}
