"""Drop unreachable states and merge those that no policy can tell apart. Exact; linear in the kernel.

Going backwards, two pairs of state and joint action share a *situation* when they lead to the
same distribution over observations and merged states, and two states merge when they agree on
every reward and situation. Policies of every class keep their values and need no mapping back.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Bools, Floats, Ints
from planner.core.fingerprints import leading_digits, with_entry
from planner.core.kernels import compiled
from planner.core.process import Process, Step


class _Reach(NamedTuple):
    states: Ints
    outcomes: Ints


def lumped(process: Process) -> Process:
    """In the result, each row of a step's `transition` holds a single 1, in its situation's column."""
    reach = _reachable(process)
    steps: list[Step] = []
    known: dict[tuple[object, ...], tuple[Step, Ints]] = {}
    final = process.steps[-1].reward[reach[-1].states]
    classes = _row_classes(final, np.zeros(final.shape, dtype=np.int64))
    for h in reversed(range(process.horizon)):
        before = (process.steps[h - 1], id(reach[h - 1])) if h else ()
        key = (process.steps[h], id(reach[h]), classes.tobytes(), *before)
        if key not in known:
            sources = reach[h - 1].states if h else np.zeros(1, dtype=np.int64)
            rewards = process.steps[h - 1].reward[sources] if h else np.zeros((1, 1))
            known[key] = _lumped_step(process.steps[h], reach[h], classes, sources, rewards)
        step, classes = known[key]
        steps.append(step)
    return Process(tuple(steps[::-1]), process.action_counts, process.discount)


def _reachable(process: Process) -> list[_Reach]:
    known: dict[tuple[Step, bytes], _Reach] = {}
    sources: Ints = np.zeros(1, dtype=np.int64)
    reach, actions = [], 1
    for step in process.steps:
        key = (step, sources.tobytes())
        if key not in known:
            starts, columns, _ = _kernel_arrays(step)
            outcomes = np.flatnonzero(_hit_columns(starts, columns, sources, actions, len(step.states)))
            known[key] = _Reach(np.flatnonzero(np.bincount(step.states[outcomes])), outcomes)
        reach.append(known[key])
        sources, actions = known[key].states, step.reward.shape[1]
    return reach


def _kernel_arrays(step: Step) -> tuple[Ints, Ints, Floats]:
    kernel = step.kernel
    return kernel.indptr.astype(np.int32, copy=False), kernel.indices.astype(np.int32, copy=False), kernel.data


def _lumped_step(step: Step, reach: _Reach, classes: Ints, sources: Ints, rewards: Floats) -> tuple[Step, Ints]:
    """The step over `classes` of its reachable states, and the classes of the states before it."""
    states = classes[np.searchsorted(reach.states, step.states[reach.outcomes])]
    seen = step.observations[reach.outcomes]
    keys = np.ravel_multi_index((states, *seen.T), (len(classes), *step.observation_counts))
    _, kept, merged = np.unique(keys, return_index=True, return_inverse=True)
    renumbered = np.zeros(len(step.states), dtype=np.int64)
    renumbered[reach.outcomes] = merged
    situations, starts, columns, data = _distinct_rows(*_kernel_arrays(step), renumbered, sources, rewards.shape[1])
    earlier = _row_classes(rewards, situations)
    targets = situations[_first_members(earlier)].ravel()
    count = len(starts) - 1
    lumped_step = Step(
        transition=csr_array((np.ones(len(targets)), targets, np.arange(len(targets) + 1)), (len(targets), count)),
        emission=csr_array((data, columns, starts), (count, len(kept))),
        states=states[kept],
        observations=seen[kept],
        observation_counts=step.observation_counts,
        reward=step.reward[reach.states[_first_members(classes)]],
    )
    return lumped_step, earlier


def _first_members(classes: Ints) -> Ints:
    return np.unique(classes, return_index=True)[1]


@compiled
def _hit_columns(starts: Ints, columns: Ints, sources: Ints, actions: int, width: int) -> Bools:
    hit = np.zeros(width, dtype=np.bool_)
    for source in sources:
        for entry in range(starts[source * actions], starts[(source + 1) * actions]):
            hit[columns[entry]] = True
    return hit


@compiled
def _row_classes(rewards: Floats, situations: Ints) -> Ints:
    classes = np.empty(len(rewards), dtype=np.int64)
    numbers = {(0, 0): 0}
    numbers.clear()
    for state in range(len(rewards)):
        fingerprint = (0, 0)
        for action in range(rewards.shape[1]):
            position = situations[state, action] * rewards.shape[1] + action
            fingerprint = with_entry(fingerprint, position, leading_digits(rewards[state, action]))
        classes[state] = numbers.setdefault(fingerprint, len(numbers))
    return classes


@compiled
def _distinct_rows(
    starts: Ints, columns: Ints, data: Floats, renumbered: Ints, sources: Ints, actions: int
) -> tuple[Ints, Ints, Ints, Floats]:
    """Each (source, action)'s number among the distinct merged rows, and those rows as CSR arrays."""
    situations = np.empty((len(sources), actions), dtype=np.int64)
    new_starts = np.zeros(situations.size + 1, dtype=np.int64)
    new_columns, new_data = np.empty(len(data), dtype=np.int64), np.empty(len(data))
    sums = np.zeros(len(renumbered))
    numbers = {(0, 0): 0}
    numbers.clear()
    for i in range(len(sources)):
        for action in range(actions):
            row, count = sources[i] * actions + action, len(numbers)
            end = new_starts[count]
            for entry in range(starts[row], starts[row + 1]):
                column = renumbered[columns[entry]]
                if sums[column] == 0.0 and data[entry] > 0.0:
                    new_columns[end] = column
                    end += 1
                sums[column] += data[entry]
            fingerprint = (0, 0)
            for entry in range(new_starts[count], end):
                column = new_columns[entry]
                new_data[entry], sums[column] = sums[column], 0.0
                fingerprint = with_entry(fingerprint, column, leading_digits(new_data[entry]))
            situations[i, action] = numbers.setdefault(fingerprint, count)
            new_starts[count + 1] = end
    size = new_starts[len(numbers)]
    return situations, new_starts[: len(numbers) + 1], new_columns[:size].copy(), new_data[:size].copy()
