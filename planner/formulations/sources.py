"""Chooses the sources of the memoryless program, step by step, over what can be reached.

The linear relaxation lets agents react to the source, so the less a source gives away, the
tighter and larger the program. Every choice is exact once the binaries are whole. From tightest
to smallest, with sources that are equal distributions merged:

    beliefs   the previous source, joint observation and joint action
    lifted    the previous state and joint action
    states    the current state, with the way it is observed
    summed    the current state and joint observation
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.sparse import csr_array, eye_array

from instances.arrays import Floats
from planner.core.process import Process, Step
from planner.formulations.cases import (
    Cases,
    distinct,
    entry_rows,
    equal_rows,
    indicator,
    limited_product,
    product_entries,
    split_by_observation,
)
from planner.formulations.stages import Layout, Stage

Lifting: TypeAlias = Literal["summed", "lifted", "strong"]

# "strong" takes the tightest sources that need at most this many flows, or no more than "summed".
# Beyond that, slower nodes cost HiGHS more than the tighter bound saves.
_FLOW_BUDGET = 1200
# At the second step beliefs give nothing away, which is worth more flows.
_EARLY_FLOW_BUDGET = 3000
_MAX_BELIEF_ENTRIES = 500_000


@dataclass(frozen=True, eq=False)
class _Factors:
    """The chance of each outcome, as `arrival[origin, source] @ outcomes[source, outcome]`."""

    arrival: csr_array
    outcomes: csr_array


def memoryless_stages(process: Process, lifting: Lifting, presolve: bool) -> list[Stage]:
    factorings = {step: _factorings(step) for step in process.distinct_steps}
    layout = Layout(process, presolve)
    for h, step in enumerate(process.steps):
        lifted, by_state, summed = factorings[step]
        if lifting == "strong" and h:
            budget = (_EARLY_FLOW_BUDGET if h == 1 else _FLOW_BUDGET) // step.reward.shape[1]
            arrival, cases = _tightest(layout.weights, step, [lifted, by_state, summed], budget)
        else:
            chosen = _reached(layout.weights, summed if lifting == "summed" and h else lifted)
            arrival, cases = chosen.arrival, split_by_observation(chosen.outcomes, step)
        layout.add(arrival, cases, step.observation_counts)
    return layout.stages


def _factorings(step: Step) -> list[_Factors]:
    """The kernel's rows whole, cut by state and cut by outcome."""
    first, merged = equal_rows(step.kernel)
    to_rows, rows = indicator(merged, len(first)), step.kernel[first]
    row, outcome = entry_rows(rows), rows.indices
    first, piece = distinct(row, step.states[outcome])
    chance, pieces = _normalised(csr_array((rows.data, (piece, outcome)), shape=(len(first), rows.shape[1])))
    kept, source = equal_rows(pieces)
    to_pieces = csr_array((chance, (row[first], source)), shape=(rows.shape[0], len(kept)))
    return [
        _Factors(to_rows, rows),
        _Factors(to_rows @ to_pieces, pieces[kept]),
        _Factors(step.kernel, eye_array(rows.shape[1], format="csr")),
    ]


def _normalised(matrix: csr_array) -> tuple[Floats, csr_array]:
    sums = matrix.sum(axis=1)
    return sums, csr_array((matrix.data / sums[entry_rows(matrix)], matrix.indices, matrix.indptr), matrix.shape)


def _reached(weights: csr_array, factors: _Factors) -> _Factors:
    """From the previous step's moves, to the sources that they can reach."""
    arrival = limited_product(weights, factors.arrival)
    reached, source = np.unique(arrival.indices, return_inverse=True)
    renumbered = csr_array((arrival.data, source, arrival.indptr), shape=(arrival.shape[0], len(reached)))
    return _Factors(renumbered, factors.outcomes[reached])


def _tightest(weights: csr_array, step: Step, factorings: list[_Factors], budget: int) -> tuple[csr_array, Cases]:
    lifted = _reached(weights, factorings[0])
    budget = max(budget, len(np.unique(lifted.outcomes.indices)))
    for factors in _candidates(weights, lifted, factorings[1:]):
        if factors.outcomes.shape[0] <= budget:
            cases = split_by_observation(factors.outcomes, step)
            if len(cases) <= budget:
                break
    return factors.arrival, cases


def _candidates(weights: csr_array, lifted: _Factors, looser: list[_Factors]) -> Iterator[_Factors]:
    chance, posteriors = _normalised(lifted.arrival)
    first, merged = equal_rows(posteriors)
    few = len(first) <= 2 * lifted.arrival.shape[1]
    if few and product_entries(posteriors[first], lifted.outcomes) <= _MAX_BELIEF_ENTRIES:
        yield _Factors(indicator(merged, len(first), chance), posteriors[first] @ lifted.outcomes)
    yield lifted
    yield from (_reached(weights, factors) for factors in looser)
