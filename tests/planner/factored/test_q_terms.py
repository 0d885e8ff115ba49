import itertools
import math

import numpy as np
import pytest

from instances.errors import InputError
from instances.models.base import at_step
from planner.factored.q_terms import q_terms
from planner.policies.policy import Policy
from tests.support.oracle import random_graphs
from tests.support.teams import SHAPES, random_team


def chance_of_observations(model, seen, played):
    """Summed over every path of hidden states."""
    chance = 1.0
    for m, tables in enumerate(agent.tables for agent in model.agents):
        inputs = [np.ravel_multi_index([a[k] for k in model.input_agents(m)], model.input_shape(m)) for a in played]
        chance *= sum(
            tables.initial[path[0]]
            * math.prod(at_step(tables.emission, h)[s, seen[h][m]] for h, s in enumerate(path))
            * math.prod(
                at_step(tables.transition, h)[inputs[h], *move] for h, move in enumerate(itertools.pairwise(path))
            )
            for path in itertools.product(range(2), repeat=len(seen))
        )
    return chance


@pytest.mark.parametrize("seed", [1, 3])
def test_q_terms_match_an_enumeration_of_whole_episodes(seed):
    model = random_team(seed, SHAPES["mutual"], horizon=3, discount=0.9)
    graphs, pairs = random_graphs(model, seed), list(itertools.product(range(2), repeat=2))

    def enumerated(seen, played, nodes):
        h = len(seen) - 1
        terms = np.array([at_step(a.tables.reward, h)[o] for a, o in zip(model.agents, seen[h], strict=True)])
        nodes = [graphs[m][h].successor[nodes[m], seen[h][m], played[h][m]] for m in range(2)]
        for o, a in itertools.product(pairs, pairs) if h < 2 else ():
            chance = chance_of_observations(model, [*seen, o], played) / chance_of_observations(model, seen, played)
            chance *= math.prod(graphs[m][h + 1].choice[nodes[m], o[m], a[m]] for m in range(2))
            if chance > 0:
                terms = terms + 0.9 * chance * enumerated([*seen, o], [*played, a], nodes)
        assert q_terms(model, Policy.of(model, graphs), seen, played) == pytest.approx(terms)
        return terms

    first = max(pairs, key=lambda o: chance_of_observations(model, [o], []))
    enumerated([first], [(1, 0)], [0, 0])


def test_histories_take_names_and_bad_ones_are_refused():
    model = random_team(1, SHAPES["mutual"])
    model.agents[0].tables.emission[:] = [1.0, 0.0]
    by_name = q_terms(model, "uniform", [["o0", "o1"]], [["a1", "a0"]])
    assert by_name == pytest.approx(q_terms(model, "uniform", [[0, 1]], [[1, 0]]))
    for seen, cause in ([[1, 0]], "cannot observe"), ([["x", 0]], "unknown observation"), ([[0]], "each of the 2"):
        with pytest.raises(InputError, match=cause):
            q_terms(model, "uniform", seen, [[0, 0]])
