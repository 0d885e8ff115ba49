"""The influence graph of a factored model: an edge leads from each parent to the agent that it moves."""

import math
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from instances.figures import saved_figure
from instances.files import FilePath
from instances.models.factored import FactoredModel
from instances.wording import clipped

_MOST_DRAWN = 64


class InfluenceGraph:
    """Agents are numbered as in the model. Each question about one agent takes time linear in the graph."""

    def __init__(self, model: FactoredModel) -> None:
        self.model = model
        parents = [agent.parents for agent in model.agents]
        listed, ends = [parent for own in parents for parent in own], np.cumsum([0, *map(len, parents)])
        self._to_parents = csr_array((np.ones(len(listed)), listed, ends), shape=(len(parents),) * 2)
        self._to_children = self._to_parents.T.tocsr()

    @property
    def edges(self) -> int:
        return self._to_parents.nnz

    @property
    def degree(self) -> int:
        """d, the most parents that any agent has."""
        return max(len(agent.parents) for agent in self.model.agents)

    @property
    def has_cycle(self) -> bool:
        return connected_components(self._to_parents, connection="strong")[0] < len(self.model.agents)

    def ancestors(self, agent: int) -> list[int]:
        """The other agents with a path to this one, nearest first."""
        return breadth_first_order(self._to_parents, agent, return_predecessors=False)[1:].tolist()

    def descendants(self, agent: int) -> list[int]:
        """The other agents that a path from this one reaches, nearest first."""
        return breadth_first_order(self._to_children, agent, return_predecessors=False)[1:].tolist()

    def local_degree(self, agent: int) -> int:
        """d_m, the degree of the graph that is left with only this agent and its descendants."""
        kept = np.zeros(len(self.model.agents))
        kept[[agent, *self.descendants(agent)]] = 1
        return int((self._to_parents @ kept * kept).max())

    def draw(self, path: FilePath) -> None:
        """Write .png, .svg or .pdf. A large team's picture has its first agents only, and says so."""
        import networkx as nx

        team = self.model.agents[:_MOST_DRAWN]
        graph = nx.from_scipy_sparse_array(self._to_children[: len(team), : len(team)], create_using=nx.DiGraph)
        places = _places(graph)
        width, height = np.ptp(list(places.values()), axis=0) + 1.6
        with saved_figure(path, max(width, 5), height + 0.4) as figure:
            axes = figure.subplots()
            labels = {m: clipped(agent.name, 12) for m, agent in enumerate(team)}
            style = {"node_size": 1700, "node_color": "#cfe2f3", "edge_color": "0.35", "font_size": 7}
            nx.draw_networkx(graph, places, ax=axes, labels=labels, connectionstyle="arc3,rad=0.1", **style)
            (left, bottom), (right, top) = (bound(list(places.values()), axis=0) for bound in (np.min, np.max))
            axes.set(xlim=(left - 0.7, right + 0.7), ylim=(bottom - 0.7, top + 0.7))
            part = f", the first {len(team)} of {len(self.model.agents):,} agents" * (team != self.model.agents)
            axes.set_title(f"{clipped(self.model.name, 40)}: d = {self.degree}{part}")
            axes.set_axis_off()


def _places(graph: Any) -> dict[int, tuple[float, float]]:
    """Positions in inches: generations from the top down, or a circle where those are undefined or too many."""
    import networkx as nx

    generations = list(nx.topological_generations(graph)) if nx.is_directed_acyclic_graph(graph) else []
    if 0 < len(generations) <= 16 and max(map(len, generations)) <= 32:
        return {
            agent: (1.1 * (place - len(generation) / 2), -1.2 * depth)
            for depth, generation in enumerate(generations)
            for place, agent in enumerate(sorted(generation))
        }
    return nx.circular_layout(graph, scale=max(1.2, 1.1 * len(graph) / math.tau))
