"""An agent's light cone as a tensor network.

Influence moves one edge a step, so an agent's reward depends only on the first H - d actions of
an ancestor d edges away. The network holds those agents' chains up to those steps. A flag along
the agent's own chain says whether a reward has been taken yet, so that one contraction gives
the sum over all steps. Cones of the same form share one plan.
"""

import functools
import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from instances.arrays import Ints
from planner.evaluation.cones_contraction import Axes, Contraction, Path, folded, planned

# The tensors of a chain. Axes are (kind of axis, member, step).
INITIAL, EMISSION, RULE, PAY, TRANSITION = range(5)


class Chain(NamedTuple):
    """An agent's sizes. At step h it has `options[h]` rules to choose from, and `nodes[h]` nodes."""

    states: int
    observations: int
    actions: int
    candidates: int
    options: tuple[int, ...]
    nodes: tuple[int, ...]


class Member(NamedTuple):
    """An agent in a cone, whose first `steps` actions matter. `inputs` are places in the cone."""

    chain: Chain
    steps: int
    inputs: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Network:
    """Input i of the contraction is the tensor `kinds[i]` of member `members[i]` at `steps[i]`."""

    contraction: Contraction
    members: Ints
    kinds: Ints
    steps: Ints


def cone_steps(parents: Sequence[Sequence[int]], agent: int, horizon: int) -> dict[int, int]:
    """How many actions of each agent can affect `agent`'s reward, nearest agents first."""
    steps, frontier = {agent: horizon - 1}, [agent]
    for count in range(horizon - 1, 0, -1):
        frontier = list(dict.fromkeys(k for child in frontier for k in parents[child] if k not in steps))
        steps.update(dict.fromkeys(frontier, count))
        if not frontier:
            break
    return steps


@functools.lru_cache(maxsize=512)
def network(cone: tuple[Member, ...], opened: int | None) -> Network | None:
    """The plan for the share of `cone[0]`, or None if it is too large.

    The result has an axis for each choice of candidate and of rule. Member `opened` has no rules;
    its observations and actions are axes instead.
    """
    tensors: dict[tuple[int, int, int], Axes] = {}
    sizes: dict[Hashable, int] = {}
    kept: list[Hashable] = []
    for k, member in enumerate(cone):
        tensors.update(_chain_tensors(k, member, k == opened))
        sizes.update(_axis_sizes(k, member))
        free = ("seen", "action") if k == opened else ("option",)
        kept += [("candidate", k, 0), *((kind, k, h) for h in range(member.steps) for kind in free)]
    contraction = planned(list(tensors.values()), sizes, kept, _paths(list(tensors)))
    return Network(contraction, *np.array(list(tensors)).T) if contraction else None


def _chain_tensors(k: int, member: Member, opened: bool) -> dict[tuple[int, int, int], Axes]:
    candidate, observed = ("candidate", k, 0), member.steps + (k == 0)
    tensors: dict[tuple[int, int, int], Axes] = {(k, INITIAL, 0): (candidate, ("state", k, 0))}
    for h in range(observed):
        state, seen = ("state", k, h), ("seen", k, h)
        tensors[k, EMISSION, h] = (candidate, state, seen)
        if h < member.steps and not opened:
            tensors[k, RULE, h] = (("option", k, h), ("node", k, h), seen, ("action", k, h), ("node", k, h + 1))
        if k == 0:
            tensors[k, PAY, h] = (("paid", k, h), seen, ("paid", k, h + 1))
        if h + 1 < observed:
            actions = (("action", source, h) for source in member.inputs)
            tensors[k, TRANSITION, h] = (candidate, *actions, state, ("state", k, h + 1))
    return tensors


def _axis_sizes(k: int, member: Member) -> dict[Hashable, int]:
    chain = member.chain
    sizes: dict[Hashable, int] = {("candidate", k, 0): chain.candidates, ("paid", k, member.steps + 1): 1}
    for h in range(member.steps + 1):
        sizes["state", k, h], sizes["seen", k, h] = chain.states, chain.observations
        sizes["node", k, h], sizes["paid", k, h] = chain.nodes[h], 2 if h else 1
        if h < member.steps:
            sizes["action", k, h], sizes["option", k, h] = chain.actions, chain.options[h]
    return sizes


def _paths(tensors: list[tuple[int, int, int]]) -> list[Path]:
    """Step by step suits long horizons; agent by agent suits long lines; whole chains suit tables of rules."""

    def path(keys: list[tuple[int, ...]]) -> Path:
        order = sorted(range(len(tensors)), key=keys.__getitem__)
        return folded([list(group) for _, group in itertools.groupby(order, keys.__getitem__)], len(tensors))

    return [
        path([(h, kind == TRANSITION, k) for k, kind, h in tensors]),
        path([(-k, h, kind == TRANSITION) for k, kind, h in tensors]),
        path([(-k,) for k, _, _ in tensors]),
    ]
