import networkx as nx
from hypothesis import given
from hypothesis import strategies as st

import instances


@given(st.integers(0, 999), st.integers(1, 8))
def test_answers_match_networkx_on_graphs_with_cycles(seed, agents):
    graph = nx.gnp_random_graph(agents, 0.25, seed=seed, directed=True)
    influence = instances.InfluenceGraph(instances.load("graph", edges=graph))
    assert influence.degree == max(degree for _, degree in graph.in_degree)
    assert influence.has_cycle != nx.is_directed_acyclic_graph(graph)
    for agent in graph:
        below = nx.descendants(graph, agent)
        assert sorted(influence.ancestors(agent)) == sorted(nx.ancestors(graph, agent))
        assert sorted(influence.descendants(agent)) == sorted(below)
        assert influence.local_degree(agent) == max(degree for _, degree in graph.subgraph({agent, *below}).in_degree)
