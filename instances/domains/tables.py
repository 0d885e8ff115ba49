"""Pieces that several built-ins are made of."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Floats
from instances.errors import InputError
from instances.limits import MAX_TABLE_ENTRIES, require_within
from instances.models.base import Agent
from instances.models.checks import Names
from instances.models.local import LocalTables

_USUAL_ALPHA = 0.7
_BISECTIONS = 42


def require_entries(entries: int) -> None:
    require_within("table entries", entries, MAX_TABLE_ENTRIES, "use fewer agents, states, actions or steps")


def alike_agents(noun: str, count: int, actions: Sequence[str], observations: Sequence[str]) -> tuple[Agent, ...]:
    return tuple(Agent(f"{noun}{index}", tuple(actions), tuple(observations)) for index in range(count))


def joint_names(own: Sequence[str], count: int) -> Names:
    return tuple("_".join(parts) for parts in itertools.product(own, repeat=count))


def noisy_identity(size: int, accuracy: float) -> Floats:
    """Show the truth with probability `accuracy`, and otherwise anything else alike."""
    return np.where(np.eye(size, dtype=bool), accuracy, (1 - accuracy) / (size - 1))


def independent(tables: Sequence[Floats]) -> csr_array:
    """The product of each agent's `table[s, a, x]`, with rows (joint s, joint a) and columns joint x."""
    require_entries(math.prod(int(np.count_nonzero(table)) for table in tables))
    cells, values, shape = np.zeros((3, 1), dtype=np.int64), np.ones(1), np.ones(3, dtype=np.int64)
    for table in tables:
        own = np.array(np.nonzero(table))
        cells = ((cells.T * table.shape).T[:, :, None] + own[:, None, :]).reshape(3, -1)
        values, shape = np.outer(values, table[table != 0]).ravel(), shape * table.shape
    return csr_array((values, (cells[0] * shape[1] + cells[1], cells[2])), shape=(shape[0] * shape[1], shape[2]))


def joint_rows(own: Sequence[Floats]) -> Floats:
    """Independent draws from each `own[m][..., x_m]`, as one distribution `[..., joint x]`."""
    joint = own[0]
    for table in own[1:]:
        joint = joint[..., :, None] * table[..., None, :]
        joint = joint.reshape(*joint.shape[:-2], -1)
    return joint


def random_rows(rng: np.random.Generator, *shape: int) -> Floats:
    """Distributions drawn uniformly from the simplex."""
    return rng.dirichlet(np.ones(shape[-1]), size=shape[:-1])


def random_rewards(rng: np.random.Generator, *shape: int) -> Floats:
    """Evenly spaced rewards from 0 to 1, in a random order along the last axis."""
    return rng.permuted(np.broadcast_to(np.linspace(0, 1, shape[-1]), shape), axis=-1)


def random_emissions(rng: np.random.Generator, shape: tuple[int, ...], alpha: float | None) -> Floats:
    """Matrices `[..., s, o]` whose least singular value is `alpha`, where observations suffice.

    Each mixes noise, which ignores the state and has singular value 0, with showing observation s
    in state s, which has 1. Bisection finds the mixture in between.
    """
    *stack, states, observations = shape
    if observations < states:
        if alpha:
            raise InputError(f"alpha above 0 needs at least as many observations as the {states} states")
        return random_rows(rng, *shape)
    alpha = _USUAL_ALPHA if alpha is None else alpha
    noise, truth = rng.dirichlet(np.full(observations, 4.0), size=(*stack, 1)), np.eye(states, observations)
    weight = np.full((*stack, 1, 1), float(alpha > 0))
    for halvings in range(1, _BISECTIONS if 0 < alpha < 1 else 0):
        trial = weight - 0.5**halvings
        least = np.linalg.svd(trial * truth + (1 - trial) * noise, compute_uv=False)[..., -1:, None]
        weight = np.where(least >= alpha, trial, weight)
    return weight * truth + (1 - weight) * noise


def random_local_tables(
    rng: np.random.Generator, inputs: Sequence[int], states: int, observations: int, alpha: float | None, steps: int
) -> list[LocalTables]:
    """One agent's tables for each count in `inputs`. With one step, all steps share them."""
    require_entries(steps * states * (sum(inputs) * states + len(inputs) * observations))
    emissions = random_emissions(rng, (len(inputs), steps, states, observations), alpha)
    rewards, starts = random_rewards(rng, len(inputs), steps, observations), random_rows(rng, len(inputs), states)
    return [
        LocalTables(starts[m], random_rows(rng, max(steps - 1, 1), count, states, states), emissions[m], rewards[m])
        for m, count in enumerate(inputs)
    ]
