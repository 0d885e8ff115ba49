"""Narrows a round's MIP to a size that solves in a fraction of a second. A heuristic: it keeps the known policy."""

import dataclasses

import numpy as np

from planner.learning.knapsack.passes import flow_of
from planner.learning.knapsack.program import Question, reachable

OPEN_RULES = 6
# Edges times hidden states that keep their own flows.
_FLOWS = 1500
_LEAST_MASS = 1e-3


def narrowed(question: Question) -> Question:
    """Reopens the early rules whose rival action loses least, and values the later steps by the known policy."""
    lattice, network, play = question.lattice, question.lattice.network, question.play
    widths = np.diff(network.starts) * reachable(lattice, play > 0) * network.states
    ends = np.array([lattice.sources[edges.stop - 1] + 1 for edges in lattice.layers] or [1])
    # The first step's spots always stay, so that the balls do.
    least = ends[: 1 + len(lattice.like.budgets)][-1]
    cut = int(ends[widths.cumsum()[ends - 1] <= _FLOWS].max(initial=least))
    flow, rules = flow_of(network, question.candidates[0], play, question.radii), lattice.rule_edges
    cells = lattice.sources[rules[:, 0]]
    mass = flow.mass.sum(axis=1)[cells]
    rules, mass = (array[(cells < cut) & (mass > _LEAST_MASS)] for array in (rules, mass))
    others = np.where(play[rules] > 0, -np.inf, flow.gains[rules])
    losses = ((flow.gains * play)[rules].sum(axis=1) - others.max(axis=1)) / mass
    closest = np.argsort(losses, kind="stable")[:OPEN_RULES]
    open_edges = play > 0
    open_edges[rules[closest, others[closest].argmax(axis=1)]] = True
    return dataclasses.replace(question, open_edges=open_edges, cut=max(cut, int(least)))
