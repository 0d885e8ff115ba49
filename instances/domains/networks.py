"""Seeded random factored models, by the shape of their influence graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from instances.domains.tables import noisy_identity, random_local_tables
from instances.errors import InputError
from instances.limits import MAX_AGENTS, require_within
from instances.models import checks
from instances.models.factored import FactoredAgent, FactoredModel
from instances.models.local import LocalTables

Parents = Sequence[tuple[int, ...]]


def chain(agents: int, **tables: Any) -> FactoredModel:
    return tree(agents, branching=1, **tables)


def ring(agents: int, **tables: Any) -> FactoredModel:
    return _random_model([((m - 1) % agents,) for m in range(agents)], **tables)


def star(agents: int, inward: bool, **tables: Any) -> FactoredModel:
    if inward:
        return _random_model([tuple(range(1, agents)), *[()] * (agents - 1)], **tables)
    return tree(agents, branching=agents, **tables)


def tree(agents: int, branching: int, **tables: Any) -> FactoredModel:
    return _random_model([(), *(((m - 1) // branching,) for m in range(1, agents))], **tables)


def grid(rows: int, columns: int, **tables: Any) -> FactoredModel:
    require_within("agents", rows * columns, MAX_AGENTS)
    parents = [(m - columns,) * (m >= columns) + (m - 1,) * (m % columns > 0) for m in range(rows * columns)]
    return _random_model(parents, **tables)


def graph(edges: Any, **tables: Any) -> FactoredModel:
    """`edges` is a networkx graph, a list of (parent, child), or text such as `a-b+b-c+loner`."""
    if isinstance(edges, str):
        links = [[name.strip() for name in link.split("-")] for link in edges.split("+")]
    elif hasattr(edges, "to_directed"):
        links = [[node] for node in edges] + list(edges.to_directed().edges())
    else:
        links = list(edges) if np.iterable(edges) else [edges]
    numbers: dict[str, int] = {}
    parents: dict[int, dict[int, None]] = {}
    for link in links:
        if not isinstance(link, list | tuple | np.ndarray) or len(link) not in (1, 2) or "" in map(str, link):
            raise InputError(f"an edge is a pair of parent and child, as in a-b+b-c, not {link!r}")
        *parent, child = (numbers.setdefault(str(name), len(numbers)) for name in link)
        parents.setdefault(child, {}).update(dict.fromkeys(parent))
    return _random_model([tuple(parents.get(m, ())) for m in range(len(numbers))], names=list(numbers), **tables)


def trap(horizon: int, agents: int, accuracy: float, seed: int) -> FactoredModel:
    """Each agent after the first has a safe action, and a risky one that is worse on average.

    In each state the risky action does far better after one of the parent's actions, and far
    worse after the other. Only a learner that tries the combinations finds out.
    """
    rng = np.random.default_rng(seed)
    levels, actions, team = ("poor", "good"), ("0", "1"), []
    for m in range(agents):
        if m == 0:
            good = rng.permutation([[0.55, 0.55], [0.65, 0.65]])
        else:
            risky = rng.permuted([[0.09, 0.09], [0.91, 0.91]], axis=0)
            good = rng.permutation([np.full((2, 2), 0.65), risky]).reshape(4, 2)
        good = good + rng.uniform(-0.04, 0.04, good.shape)
        start, moves = rng.uniform(0.35, 0.65), np.stack([1 - good, good], axis=-1)
        tables = LocalTables(
            np.array([1 - start, start]), moves[None], noisy_identity(2, accuracy)[None], np.eye(2)[1:]
        )
        team.append(FactoredAgent(f"agent{m}", actions, levels, levels, (m - 1,) * (m > 0), tables))
    return FactoredModel(stated_horizon=horizon, agents=tuple(team))


def _random_model(
    parents: Parents,
    *,
    horizon: int,
    states: int,
    actions: int,
    observations: int,
    alpha: float | None,
    per_step: bool,
    seed: int,
    names: Sequence[str] | None = None,
) -> FactoredModel:
    names = checks.names_for("agents", names, len(parents), "agent")
    inputs = [actions ** (len(own) + 1) for own in parents]
    rng, steps = np.random.default_rng(seed), horizon if per_step else 1
    tables = random_local_tables(rng, inputs, states, observations, alpha, steps)
    played, seen, hidden = (checks.names_for("names", None, count) for count in (actions, observations, states))
    team = (FactoredAgent(names[m], played, seen, hidden, parents[m], tables[m]) for m in range(len(parents)))
    return FactoredModel(stated_horizon=horizon, agents=tuple(team))
