"""A certified confidence interval for a policy's value, from logged episodes.

The value is a sum of terms, each linear in the sequence form of one light cone up to one step. Every
form has an anytime-valid likelihood set, with an equal share of delta, and the bounds over those sets
add up. An episode counts until its actions leave those that the policy could play: what follows says
nothing about the value and would only loosen the set. Sorting the prefixes is the bottleneck.
"""

import math
from typing import NamedTuple

import numpy as np

from estimation.episodes import Episodes
from estimation.sequence_form import PrefixTree, SequenceFormSet
from instances.arrays import Ints
from instances.errors import InputError
from planner.intervals.terms import Term, term_count, value_terms
from planner.policies.given import GivenPolicy, given_graphs


class Interval(NamedTuple):
    low: float
    high: float


def value_interval(episodes: Episodes, policy: GivenPolicy, delta: float = 0.05) -> Interval:
    """Holds the policy's true value with probability at least 1 - `delta`.

    That holds for all policies at once, so `policy` may come from a fit to these very episodes. They
    must be in the order collected, by policies that saw no hidden state. Of `episodes.like`, only the
    graph and rewards must be right.
    """
    if not 0 < delta < 1:
        raise InputError(f"delta must lie strictly between 0 and 1, not {delta}")
    graphs, share = given_graphs(episodes.like, policy), delta / term_count(episodes)
    bounds = [_term_interval(term, share) for term in value_terms(episodes, graphs, np.random.default_rng(0))]
    return Interval(*np.sum(bounds, axis=0).tolist())


def _term_interval(term: Term, delta: float) -> Interval:
    if term.lowest == term.highest:
        return Interval(term.lowest, term.highest)
    chances = np.stack([stage.move.chances for stage in term.stages], axis=1)
    counted = np.logical_and.accumulate(chances > 0, axis=1)
    tree = PrefixTree.of(
        np.stack([_codes(stage.move.actions) for stage in term.stages], axis=1),
        np.stack([_codes(stage.observations) for stage in term.stages], axis=1),
        counted.sum(axis=1),
    )
    scores = [tree.counting_score(np.array([stage.log_choices for stage in term.stages]))]
    if forecasts := [stage.scores for stage in term.stages if stage.scores is not None]:
        scores.append(float(np.stack(forecasts, axis=1)[counted].sum()))
    forms = SequenceFormSet.anytime(tree, scores, math.log(delta) - sum(stage.move.nats for stage in term.stages))
    whole = np.flatnonzero(counted[:, -1])
    reach, rewards = np.zeros(len(tree.through)), np.full(len(tree.through), term.lowest)
    reach[tree.last_nodes[whole]] = chances[whole].prod(axis=1)
    rewards[tree.last_nodes[whole]] = term.rewards[whole].clip(term.lowest, term.highest)
    # Whatever the data never showed is taken to pay the least, and then the most.
    return Interval(
        term.lowest + forms.least(reach * (rewards - term.lowest)),
        term.highest - forms.least(reach * (term.highest - rewards)),
    )


def _codes(columns: Ints) -> Ints:
    """One number below 2^31 for each distinct row of `columns`, which are not negative."""
    codes = np.zeros(len(columns), dtype=np.int64)
    for column in columns.T:
        codes = codes * (int(column.max()) + 1) + column
        if codes.max() >= 2**31:
            codes = np.unique(codes, return_inverse=True)[1]
    return codes
