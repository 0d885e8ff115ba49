import itertools
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import instances
import planner
from instances.domains.registry import BUILT_INS
from instances.formats.documents import to_document
from planner.policies.graph import memoryless_graph
from planner.policies.policy import Policy
from tests.support.oracle import brute_force_memoryless, constant_graphs, random_graphs
from tests.support.shared import MODELS, close_to, needs_shared


@pytest.mark.parametrize("name", BUILT_INS)
def test_every_built_in_loads_at_any_horizon(name):
    assert instances.load(name).horizon == BUILT_INS[name].horizon
    for horizon in (1, 7):
        model = instances.load(name, horizon, 0.5)
        assert (model.name, model.horizon, model.discount) == (name, horizon, 0.5)


@needs_shared
@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("dectiger", "dpomdp/dectiger.dpomdp"),
        ("dectiger:left=0.8", "dpomdp/dectiger_skewed.dpomdp"),
        ("tiger", "pomdp/tiger.POMDP"),
        ("broadcast", "dpomdp/broadcastChannel.dpomdp"),
        ("recycling", "dpomdp/recycling.dpomdp"),
        ("meeting-grid", "dpomdp/GridSmall.dpomdp"),
        ("meeting-corners", "dpomdp/Grid3x3corners.dpomdp.gz"),
    ],
)
def test_policies_have_the_same_value_as_in_the_public_file(name, file):
    ours, public = instances.load(name, 5), instances.load(MODELS / file, 5, 1)
    for seed in range(3):
        graphs = random_graphs(ours, seed)
        value = planner.evaluate(public, Policy.of(public, graphs))
        assert planner.evaluate(ours, Policy.of(ours, graphs)) == close_to(value)


@needs_shared
@pytest.mark.parametrize("seed", range(3))
def test_fire_fighting_agrees_with_the_public_file_to_its_two_decimals(seed):
    ours, public = instances.load("fire-fighting", 5), instances.load(MODELS / "dpomdp/fireFighting_2_3_3.dpomdp.gz", 5)
    graphs = random_graphs(ours, seed)
    value = planner.evaluate(public, Policy.of(public, graphs))
    assert planner.evaluate(ours, Policy.of(ours, graphs)) == pytest.approx(value, rel=1e-3)


@needs_shared
def test_fire_fighting_agrees_exactly_with_the_four_house_file_when_the_second_fighter_does_not_look():
    """In that file the second fighter lands one place past its house, and so sees another one."""
    ours = instances.load("fire-fighting", 5, houses=4)
    public = instances.load(MODELS / "dpomdp/fireFighting_2_4_3.dpomdp.gz", 5)
    graphs = (random_graphs(ours, 0)[0], Policy.uniform(ours).graphs[1])
    value = planner.evaluate(public, Policy.of(public, graphs))
    assert planner.evaluate(ours, Policy.of(ours, graphs)) == close_to(value)


@pytest.mark.parametrize(("name", "value"), [("dectiger", -4), ("broadcast", 2), ("recycling", 7)])
def test_published_two_step_optima(name, value):
    assert brute_force_memoryless(instances.load(name, 2)) == close_to(value)


def test_four_fighters_in_pairs_put_out_two_houses_at_once():
    model = instances.load("fire-fighting", 1, agents=4, houses=2)
    graphs = tuple(memoryless_graph([np.array([house])], 2) for house in (0, 1, 0, 1))
    assert planner.evaluate(model, Policy.of(model, graphs)) == 0
    # With all four at the first house, the second grows from 0 or 1, more surely beside a fire.
    growth = 2 / 3 * (2 / 3 * 0.8) + 1 / 3 * (1 / 3 * 0.4)
    assert planner.evaluate(model, Policy.of(model, constant_graphs(model))) == close_to(-1 - growth)


@given(
    name=st.sampled_from(["random", "random:order=act-first", "ring", "random-knapsack"]),
    alpha=st.floats(0, 1),
    states=st.integers(2, 4),
    spare=st.integers(0, 2),
    per_step=st.booleans(),
    seed=st.integers(0, 99),
)
def test_random_models_have_the_chosen_alpha(name, alpha, states, spare, per_step, seed):
    model = instances.load(name, alpha=alpha, states=states, observations=states + spare, per_step=per_step, seed=seed)
    assert model.alpha == pytest.approx(alpha, abs=1e-9)


@pytest.mark.parametrize("name", [name for name, b in BUILT_INS.items() if "seed" in b.values({})])
def test_the_seed_decides_the_instance(name):
    def tables(seed):
        return {**to_document(instances.load(name, seed=seed)), "name": ""}

    assert tables(1) == tables(1) != tables(2)


@pytest.mark.parametrize(
    ("source", "parents"),
    [
        ("chain", [(), (0,), (1,)]),
        ("ring:agents=3", [(2,), (0,), (1,)]),
        ("star", [(), (0,), (0,), (0,)]),
        ("star:inward=true", [(1, 2, 3), (), (), ()]),
        ("tree:agents=5", [(), (0,), (0,), (1,), (1,)]),
        ("grid:columns=3", [(), (0,), (1,), (0,), (1, 3), (2, 4)]),
        ("graph:edges=x-y+y-x+z", [(1,), (0,), ()]),
        ("machines:agents=2", [(), (0,)]),
    ],
)
def test_graph_shapes(source, parents):
    assert [agent.parents for agent in instances.load(source).agents] == parents


def test_a_graph_can_come_from_networkx_or_pairs():
    for edges in (nx.path_graph(3), [(0, 1), (1, 0), (1, 2), (2, 1)]):
        assert [agent.parents for agent in instances.load("graph", edges=edges).agents] == [(1,), (0, 2), (1,)]


@pytest.mark.parametrize("name", ["hard-general", "hard-factored"])
def test_hard_families_hide_one_better_joint_action(name):
    model = instances.load(name, actions=3, gap=0.2, best="2-0-1")
    for arm in itertools.product(range(3), repeat=3):
        graphs = tuple(memoryless_graph(np.full((2, 2), action), 3) for action in arm)
        assert planner.evaluate(model, Policy.of(model, graphs)) == close_to(0.7 if arm == (2, 0, 1) else 0.5)


def test_the_risky_action_of_a_trap_is_worse_on_average_and_better_at_best():
    for agent in instances.load("trap", agents=20).agents[1:]:
        good = agent.tables.transition[0, :, :, 1].reshape(2, 2, 2)
        risky, safe = sorted(good, key=np.mean)
        assert (risky.max(axis=0) > safe.max() + 0.1).all()


@pytest.mark.parametrize("agents", [2, 10])
def test_the_crew_is_revealing_with_a_small_state(agents):
    model = instances.load("crew", agents=agents)
    assert (len(model.agents), len(model.states), model.observes_first) == (agents, 2, True)
    assert model.alpha == pytest.approx(0.7)


def test_typed_and_keyword_parameters_agree():
    typed = instances.load("Random_Knapsack: Max-Cost = 1, per_step=TRUE, horizon=3")
    assert to_document(typed) == to_document(instances.load("random-knapsack", 3, max_cost=1, per_step=True))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("dectigre", "did you mean 'dectiger'"),
        ("chain:agent=3", "did you mean 'agents'"),
        ("chain:agents=2.5", "whole number"),
        ("chain:agents=0", "from 1 to"),
        ("chain:5", "key=value"),
        ("chain:seed=1,seed=2", "twice"),
        ("chain:alpha=nan", "from 0 to 1"),
        ("chain:states=3,alpha=0.5", "as many observations"),
        ("graph:edges=a-b-c", "pair of parent and child"),
        ("graph:edges=a-a", "other agents"),
        ("hard-general:best=1-1", "each of 3 agents"),
        ("star:agents=100000,inward=true", "past the limit"),
        ("fire-fighting:agents=20,houses=20", "past the limit"),
        ("meeting-grid:size=30", "past the limit"),
        ("broadcast:agents=20", "past the limit"),
        ("recycling:agents=20", "past the limit"),
        ("random:agents=20,actions=9", "past the limit"),
        ("random-knapsack:budgets=20", "past the limit"),
        ("chain:horizon=1000000,per_step=true", "horizon"),
    ],
)
def test_bad_parameters_are_refused_with_the_cause(source, cause):
    with pytest.raises(instances.InputError, match=cause):
        instances.load(source)


def test_listing_built_ins_loads_no_numerical_library():
    script = "import sys; from planner.cli.main import main; main(['list']); assert 'numpy' not in sys.modules"
    assert (
        "dectiger" in subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, text=True).stdout
    )
