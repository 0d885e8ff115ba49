"""A process as flat arrays for compiled searches, lumped and restricted to what is reachable."""

from typing import Any, NamedTuple

import numpy as np

from instances.arrays import Floats, Ints
from planner.core.kernels import inner
from planner.core.process import Process, Step
from planner.reductions.lumping import lumped

_PARTS = ("state", "situation", "outcome", "signal")
_STEP = np.dtype(
    [(name, np.int64) for part in _PARTS for name in (f"first_{part}", f"{part}s")] + [("first_successor", np.int64)]
)


class Tables(NamedTuple):
    """`steps[h]` gives, for each part, its count at step h and where it begins in the arrays below.

    The team arrives in a *situation* (the first step has one), which is a distribution over
    *outcomes*: pairs of a state and a *signal*, which is a joint observation that can occur.
    Outcomes are sorted by signal. Stored numbers count from the start of their own step.
    """

    steps: Any
    reward: Floats  # [first_state + state, joint action]
    successor: Ints  # [first_successor + state, joint action]: the next step's situation
    entry_starts: Ints  # [first_situation + situation]: where its entries begin
    entry_outcome: Ints
    entry_probability: Floats
    outcome_state: Ints  # [first_outcome + outcome]
    outcome_signal: Ints
    signal_starts: Ints  # [first_signal + signal]: where its outcomes begin, counted over all steps
    signal_observations: Ints  # [first_signal + signal, agent]
    action_counts: Ints
    action_strides: Ints
    own_actions: Ints  # [joint action, agent]
    discount: float


def tables_of(process: Process) -> Tables:
    process = lumped(process)
    blocks = {step: _block(step) for step in process.distinct_steps}
    joint_actions = process.steps[0].reward.shape[1]
    sizes = np.array(
        [(len(s.reward), s.emission.shape[0], len(s.states), len(b.signal_sizes)) for s, b in blocks.items()]
    )
    layout = np.stack([sizes.cumsum(axis=0) - sizes, sizes], axis=2).reshape(len(sizes), -1)
    # The first step follows no action; its block of successors serves the last step, which has none.
    last_states = len(process.steps[-1].reward)
    successors = [step.transition.indices.reshape(-1, joint_actions) for step in process.distinct_steps[1:]]
    successors.insert(0, np.zeros((last_states, joint_actions), dtype=np.int32))
    successor_starts = starts_of([len(block) for block in successors])
    numbers = {step: number for number, step in enumerate(blocks)}
    used = np.array([numbers[step] for step in process.steps])
    counts = np.array(process.action_counts, dtype=np.int64)
    parts = _Block(*zip(*blocks.values(), strict=True))
    return Tables(
        steps=np.column_stack([layout[used], successor_starts[np.roll(used, -1)]]).view(_STEP).ravel(),
        reward=np.concatenate([step.reward for step in blocks]),
        successor=np.concatenate(successors, dtype=np.uint32, casting="unsafe"),
        entry_starts=starts_of(np.concatenate(parts.entry_counts)),
        entry_outcome=np.concatenate(parts.entry_outcome, dtype=np.uint32, casting="unsafe"),
        entry_probability=np.concatenate(parts.entry_probability),
        outcome_state=np.concatenate(parts.outcome_state, dtype=np.int64),
        outcome_signal=np.concatenate(parts.outcome_signal, dtype=np.int64),
        signal_starts=starts_of(np.concatenate(parts.signal_sizes)),
        signal_observations=np.concatenate(parts.signal_observations, dtype=np.int64),
        action_counts=counts,
        action_strides=joint_actions // counts.cumprod(),
        own_actions=np.column_stack(np.unravel_index(np.arange(joint_actions), process.action_counts)),
        discount=float(process.discount),
    )


class _Block(NamedTuple):
    entry_counts: Any
    entry_outcome: Any
    entry_probability: Any
    outcome_state: Any
    outcome_signal: Any
    signal_sizes: Any
    signal_observations: Any


def _block(step: Step) -> _Block:
    joint = np.ravel_multi_index(tuple(step.observations.T), step.observation_counts)
    _, first, signals, sizes = np.unique(joint, return_index=True, return_inverse=True, return_counts=True)
    order = np.argsort(signals, kind="stable")
    rows = step.emission
    return _Block(
        np.diff(rows.indptr),
        np.argsort(order)[rows.indices],
        rows.data,
        step.states[order],
        signals[order],
        sizes,
        step.observations[first],
    )


def starts_of(counts: Ints | list[int]) -> Ints:
    """Where each run of these lengths begins, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts)], dtype=np.int64)


@inner
def add_situation(tables: Tables, h: int, situation: int, weight: float, outcomes: Floats) -> None:
    """Add `weight` times the situation's distribution to `outcomes`."""
    row = tables.steps[h].first_situation + situation
    for entry in range(np.uint64(tables.entry_starts[row]), np.uint64(tables.entry_starts[row + 1])):
        outcomes[tables.entry_outcome[entry]] += weight * tables.entry_probability[entry]


@inner
def fill_action_values(tables: Tables, h: int, following: Floats, values: Floats) -> None:
    """`values[state, joint action]` at step h, from the values of the next step's situations."""
    step = tables.steps[h]
    for state in range(step.states):
        for action in range(tables.reward.shape[1]):
            onward = following[tables.successor[step.first_successor + state, action]]
            values[state, action] = tables.reward[step.first_state + state, action] + tables.discount * onward
