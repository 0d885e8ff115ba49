import dataclasses
import itertools
import math

import numpy as np
import pytest

import estimation
import instances
import planner
from estimation.fitting import acting
from estimation.fitting import fit as fitting
from instances.errors import InputError
from instances.formats.documents import to_document
from instances.models.base import at_step
from tests.support.oracle import constant_graphs, random_model
from tests.support.teams import SHAPES, random_knapsack, random_team

MODELS = {
    "factored": random_team(1, SHAPES["funnel"], sizes=[(2, 3, 2), (2, 2, 3), (1, 2, 2)]),
    "factored by step": random_team(3, SHAPES["mutual"]),
    "knapsack": random_knapsack(1, (2, 3)),
    "knapsack by step": random_knapsack(3, (2,)),
    "observes": random_model(2, observations=(3, 2), states=2),
    "observes by step": random_model(0, observations=(2, 3), states=2),
    "acts": random_model(7, states=2),
    "acts, paid by outcome": random_model(5, states=2),
    "acts by step": random_model(9, states=2),
}


def own_chain_probability(tables, seen, inputs):
    total = 0.0
    for path in itertools.product(range(len(tables.initial)), repeat=len(seen)):
        emitted = math.prod(at_step(tables.emission, h)[s, seen[h]] for h, s in enumerate(path))
        moved = math.prod(at_step(tables.transition, h)[inputs[h], *path[h : h + 2]] for h in range(len(seen) - 1))
        total += tables.initial[path[0]] * emitted * moved
    return total


def shared_path_probability(model, path, seen, actions, rewards):
    chance = model.initial[path[0]]
    for h, action in enumerate(actions):
        signals, row = at_step(model.signals, h), path[h] * model.joint_actions + action
        if h + 1 < len(path):
            chance *= at_step(model.transitions, h)[row, path[h + 1]]
        if model.observes_first:
            chance *= math.prod(emission[path[h], o] for emission, o in zip(signals.emissions, seen[h], strict=True))
            continue
        joint, paid = np.ravel_multi_index(seen[h], model.observation_counts), signals.reward[path[h], action]
        if signals.outcome_reward is not None:
            paid += signals.outcome_reward[row, path[h + 1] * model.joint_observations + joint]
        chance *= signals.emission[path[h + 1] * model.joint_actions + action, joint] * (abs(paid - rewards[h]) < 1e-7)
    return chance


def enumerated_log_likelihood(model, episodes):
    total = 0.0
    for e, length in enumerate(episodes.lengths):
        seen, actions = episodes.observations[e, :length], episodes.actions[e, :length]
        if isinstance(model, instances.FactoredModel):
            for m, agent in enumerate(model.agents):
                inputs = np.ravel_multi_index(actions[:, model.input_agents(m)].T, model.input_shape(m))
                total += math.log(own_chain_probability(agent.tables, seen[:, m], inputs))
        elif isinstance(model, instances.KnapsackModel):
            total += math.log(own_chain_probability(model.tables, seen[:, 0], actions[:, 0]))
            for budget, left in zip(model.budgets, episodes.budgets[e].T, strict=True):
                for h, level in enumerate([budget.capacity, *left][: min(length, model.horizon - 1)]):
                    total += math.log(at_step(budget.transition, h)[level, seen[h, 0], actions[h, 0], left[h]])
        else:
            paths = itertools.product(range(len(model.states)), repeat=model.horizon + (not model.observes_first))
            logged = (seen, episodes.joint_actions[e], episodes.rewards[e, :, 0])
            total += math.log(sum(shared_path_probability(model, path, *logged) for path in paths))
    return total


@pytest.mark.parametrize("name", MODELS)
def test_the_fit_has_the_likelihood_it_reports_and_beats_the_truth(name):
    episodes = planner.simulate(MODELS[name], "uniform", 25)
    fitted = estimation.fit(episodes)
    assert fitted.per_step == name.endswith("by step")
    assert fitted.log_likelihood == pytest.approx(enumerated_log_likelihood(fitted.model, episodes), abs=1e-6)
    assert fitted.log_likelihood > enumerated_log_likelihood(MODELS[name], episodes)


@pytest.mark.parametrize(
    "source", ["chain", "inspection:horizon=4", "crew", "dectiger:horizon=3", "recycling:horizon=3"]
)
def test_the_best_policy_of_a_fit_is_nearly_optimal(source):
    model = instances.load(source)
    fitted = estimation.fit(planner.simulate(model, "uniform", 10_000)).model
    best, random = planner.solve(model).value, planner.evaluate(model, "uniform")
    assert planner.evaluate(model, planner.solve(fitted).policy) > best - 0.05 * (best - random)


@pytest.mark.parametrize("name", ["factored", "knapsack", "observes", "acts"])
def test_the_true_tables_play_no_part(name):
    episodes = planner.simulate(MODELS[name], "uniform", 50)
    told = estimation.fit(dataclasses.replace(episodes, like=MODELS[name]))
    assert to_document(told.model) == to_document(estimation.fit(episodes).model)


def test_screening_on_a_sample_reaches_the_same_fit(monkeypatch):
    episodes = planner.simulate(instances.load("chain:agents=1,horizon=8"), "uniform", 2000)
    whole = estimation.fit(episodes)
    monkeypatch.setattr(fitting, "_SCREENED_PREFIXES", 1000)
    assert estimation.fit(episodes).log_likelihood == pytest.approx(whole.log_likelihood, abs=0.01)


def test_a_fit_that_is_cut_short_says_so(monkeypatch):
    episodes = planner.simulate(instances.load("dectiger"), "uniform", 300)
    whole = estimation.fit(episodes)
    monkeypatch.setattr(acting, "_WORK", 1)
    monkeypatch.setattr(acting, "_FEWEST_PASSES", 1)
    short = estimation.fit(episodes)
    assert short.cut_short and not whole.cut_short and short.log_likelihood < whole.log_likelihood


def test_unvisited_rows_are_named_and_stay_valid():
    model = random_team(1, SHAPES["alone"])
    fitted = estimation.fit(planner.simulate(model, planner.Policy.of(model, constant_graphs(model)), 200))
    assert fitted.unvisited == tuple(f"agent0: transition for agent0 playing a1, state {s}" for s in range(2))
    assert fitted.unvisited_rows == 2 and (fitted.model.agents[0].tables.transition[0, 1] == 0.5).all()


def test_an_unvisited_budget_row_never_refills():
    fitted = estimation.fit(planner.simulate(random_knapsack(1, (6,), horizon=2), "uniform", 50))
    assert not np.triu(fitted.model.budgets[0].transition.sum(axis=(0, 2, 3)), 1).any()


def test_a_reward_that_the_model_never_pays_is_refused():
    episodes = planner.simulate(instances.load("dectiger"), "uniform", 5)
    episodes.rewards[2, 1] = 3.5
    with pytest.raises(InputError, match=r"episode 3 .*step 2: dectiger never pays 3\.5"):
        estimation.fit(episodes)


@pytest.mark.parametrize("source", ["machines", "inspection:horizon=3", "dectiger"])
def test_from_simulate_through_fit_to_solve(decplan, tmp_path, source):
    log, fitted, policy = (tmp_path / name for name in ("log.csv", "fitted.json", "policy.json"))
    assert decplan("simulate", source, "uniform", "--episodes", 2000, "--output", log).code == 0
    assert decplan("fit", log, "--like", source, "--output", fitted, "--json").json["log_likelihood"] < 0
    planned = decplan("solve", fitted, "--output", policy, "--json").json["value"]
    result = decplan("fit", log, "--like", source, "--policy", policy, "--json").json
    assert result["policy_value"] == pytest.approx(planned)
    low, high = result["interval"]
    assert low <= decplan("evaluate", source, policy, "--time-limit", 0, "--json").json["value"] <= high


def test_options_of_the_command(decplan, tmp_path):
    log = tmp_path / "log.csv"
    decplan("simulate", "chain:agents=1", "uniform", "--episodes", 300, "--output", log)
    fit = ("fit", log, "--like", "chain:agents=1")
    assert "shared by all steps" in decplan(*fit).out and "differ by step" in decplan(*fit, "--per-step").out
    assert decplan(*fit, "--alpha", 0.95, "--json").json["alpha"] >= 0.95
    for bad in (("--alpha", 1.5), ("--output", log), ("--horizon", 3), ("--delta", 1)):
        assert decplan(*fit, *bad).code == 2
    assert len(log.read_text().splitlines()) == 1201
