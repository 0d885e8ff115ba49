"""The planning view: every model and reduction looks like this to an engine."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Floats, Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within


@dataclass(frozen=True, eq=False)
class Step:
    """How the team arrives at a step, what it sees there and what it can earn.

    An *outcome* k is a pair that can occur of `states[k]` and each agent's `observations[k, m]`.
    Outcomes are distinct and sorted by state. They follow from the previous step's
    `state * joint_actions + joint_action` (a single row at the first step) through
    `transition @ emission`; the factors are kept because their product can be far larger.
    `reward[state, joint_action]` is expected and undiscounted. Sizes may differ by step.
    """

    transition: csr_array
    emission: csr_array
    states: Ints
    observations: Ints
    observation_counts: tuple[int, ...]
    reward: Floats

    @cached_property
    def kernel(self) -> csr_array:
        """P(outcome | previous state, previous joint action)."""
        entries = int(np.diff(self.emission.indptr)[self.transition.indices].sum())
        require_within("entries of the joint kernel", entries, 2 * MAX_TABLE_ENTRIES, "use a smaller team")
        kernel = self.transition @ self.emission
        kernel.sort_indices()
        return kernel


@dataclass(frozen=True, eq=False)
class Process:
    """Steps that share tables are the same object, so that engines prepare them once.

    Joint actions are numbered row-major. Step h counts `discount ** h`, from h = 0.
    """

    steps: tuple[Step, ...]
    action_counts: tuple[int, ...]
    discount: float = 1.0

    @property
    def horizon(self) -> int:
        return len(self.steps)

    @cached_property
    def distinct_steps(self) -> tuple[Step, ...]:
        return tuple(dict.fromkeys(self.steps))

    @cached_property
    def reward_scale(self) -> float:
        """The largest reward in absolute value; tolerances are relative to it."""
        return max(float(np.abs(step.reward).max()) for step in self.distinct_steps)


def make_step(
    transition: csr_array,
    situations: Ints,
    states: Ints,
    observations: Ints,
    probabilities: Floats,
    observation_counts: tuple[int, ...],
    reward: Floats,
) -> Step:
    """A step from its emission's entries, in any order and with repeats.

    Entry i says: column `situations[i]` of `transition` leads to `states[i]` and the row-major
    joint observation `observations[i]` with `probabilities[i]`.
    """
    shape = (len(reward), *observation_counts)
    require_within("pairs of state and joint observation", np.prod(shape, dtype=object), 2**62)
    keys = states.astype(np.int64) * np.prod(observation_counts) + observations
    distinct, outcomes = np.unique(keys, return_inverse=True)
    emission = csr_array((probabilities, (situations, outcomes)), shape=(transition.shape[1], len(distinct)))
    outcome_states, *seen = np.unravel_index(distinct, shape)
    return Step(transition, emission, outcome_states, np.stack(seen, axis=1), observation_counts, reward)
