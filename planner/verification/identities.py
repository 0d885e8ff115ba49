"""The two sides of the paper's exact identities, each side by its own route. Enumeration is the bottleneck."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from instances.arrays import Floats
from instances.errors import TooLargeError
from instances.influence import InfluenceGraph
from instances.models.base import Model, at_step
from instances.models.factored import FactoredModel
from instances.models.local import LocalTables
from planner.reductions.views import process_of
from planner.verification.histories import MAX_ENTRIES, Histories


class Mismatch(NamedTuple):
    """The largest difference between two sides, over `cases` histories of up to `steps` steps."""

    error: float
    cases: int
    steps: int


def decomposition_mismatch(
    model: FactoredModel, seed: int, scope: Callable[[int], Sequence[int]] | None = None
) -> Mismatch:
    """Q on the flattened model, against the sum of terms that see only an agent and its `scope` (its ancestors)."""
    agents, scope = len(model.agents), scope or InfluenceGraph(model).ancestors
    tree = Histories.under_random_policy(process_of(model), [model.horizon] * agents, np.random.default_rng(seed))
    # Each agent's rewards from the present step on, weighted by the probability of the history.
    later: list[Floats] = []
    error, cases = 0.0, 0
    for h in reversed(range(tree.steps)):
        chance = tree.reach[h].sum(axis=-1)
        onward = [model.discount * each.reshape(*chance.shape, -1).sum(axis=-1) for each in later] or [0.0] * agents
        rewards = [at_step(agent.tables.reward, h) for agent in model.agents]
        later = [onward[m] + chance * rewards[m].reshape(-1, *[1] * (2 * agents - 1 - m)) for m in range(agents)]
        difference = _ratio(np.sum(later, axis=0), chance)
        for m, own in enumerate(later):
            kept = [m, *scope(m)]
            difference -= _ratio(tree.marginal(own, kept), tree.marginal(chance, kept))
        error, cases = max(error, float(np.abs(difference[chance > 0]).max())), cases + int((chance > 0).sum())
    return Mismatch(error, cases, tree.steps)


def operator_mismatch(chain: LocalTables, horizon: int) -> Mismatch:
    """P(observations | inputs) by filtering the hidden state, against products of observable operators."""
    inputs, seen = chain.transition.shape[1], chain.emission.shape[2]
    steps = max(h for h in range(1, min(horizon, 20) + 1) if h == 1 or (inputs * seen) ** (h - 1) * seen <= MAX_ENTRIES)
    if steps < min(horizon, 2):
        raise TooLargeError(f"too many trajectories to list: over {MAX_ENTRIES:,} by step 2")
    hidden = chain.initial[None]
    observable = hidden @ chain.emission[0]
    for h in range(steps - 1):
        emission, moves = at_step(chain.emission, h), at_step(chain.transition, h)
        onward = at_step(chain.emission, h + 1)
        operators = np.einsum("xs,so,ast,ty->xoay", np.linalg.pinv(emission), emission, moves, onward, optimize=True)
        hidden = np.einsum("ks,so,ast->koat", hidden, emission, moves, optimize=True).reshape(-1, len(emission))
        observable = np.tensordot(observable, operators, axes=1).reshape(-1, seen)
    error = np.abs(hidden @ at_step(chain.emission, steps - 1) - observable).max()
    return Mismatch(float(error), observable.size, steps)


def reduction_mismatch(model: Model, central: int, others_memory: int, seed: int) -> Mismatch:
    """The law of the central agent's trajectory, and of each pair's, against their own small POMDP's.

    The central agent remembers everything. The error is the total variation between the two laws.
    """
    agents = len(model.agents)
    memories = [model.horizon if m == central else others_memory for m in range(agents)]
    tree = Histories.under_random_policy(process_of(model), memories, np.random.default_rng(seed))
    chance, error, cases = tree.reach[-1].sum(axis=-1), 0.0, 0
    for partner in range(agents):
        kept = sorted({central, partner})
        law = tree.marginal(chance, kept)
        error, cases = max(error, float(np.abs(law - _markov_law(tree, kept)).sum()) / 2), cases + law.size
    return Mismatch(error, cases, tree.steps)


def _markov_law(tree: Histories, kept: Sequence[int]) -> Floats:
    """The law of the `kept` agents' trajectory if the state screened off their past, as the reduction says.

    The tables are the exact one-step conditionals: their observations given the state, and the next state
    given the state and their observations and actions. With the others memoryless, those are eq. 19-20.
    """
    agents, hidden = tree.agents, tree.kernels[0][0, 0].sum(axis=0)
    others = tuple(k for k in range(2 * agents) if k % agents not in kept)
    for h, reach in enumerate(tree.reach):
        now = reach.reshape(-1, *reach.shape[-2 * agents - 1 :]).sum(axis=0)
        own = now.sum(axis=others, keepdims=True)
        emission = _ratio(own.sum(axis=tuple(range(agents, 2 * agents)), keepdims=True), own.sum(axis=_but_last(own)))
        hidden = np.expand_dims(hidden, tuple(range(-2 * agents - 1, -1))) * emission
        hidden = hidden * math.prod(tree.rules[h][m][..., None] for m in kept)
        if h + 1 < tree.steps:
            moves = tree.kernels[h + 1].sum(axis=2).swapaxes(0, 1).reshape(*now.shape[agents:], -1)
            transition = _ratio((now[..., None] * moves).sum(axis=others, keepdims=True), own[..., None])
            hidden = (hidden[..., None] * transition).sum(axis=-2)
    return hidden.sum(axis=-1)


def _but_last(table: Floats) -> tuple[int, ...]:
    return tuple(range(table.ndim - 1))


def _ratio(part: Floats, whole: Floats) -> Floats:
    """0 where the whole is, as nothing that cannot happen is compared."""
    return part / np.where(whole > 0, whole, 1.0)
