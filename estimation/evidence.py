"""The anytime-valid likelihood set, from the scores that earlier fits gave to later episodes.

Under the true parameters, the product of those scores over the true likelihood is a nonnegative
martingale with mean 1, so by Ville's inequality it ever reaches 1/delta with probability at most delta.
That holds for any policy that sees no hidden state, and however poor the fits are. But each poor score
widens the set for good. So a further martingale starts whenever the episodes have doubled, and all share
delta. They then hold together, and the data may choose among them.
"""

import math
from typing import NamedTuple

from estimation.likelihood import log_likelihood
from estimation.likelihood_set import LikelihoodSet
from estimation.sequences import Sequences
from instances.arrays import Floats

_FIRST_LATE_START, _LATE_STARTS = 16, 32
# So few visits say too little to be worth keeping.
_FEW_VISITS = 16
_LEAST_KEPT = 0.5
# The threshold stays this far under the fit's log-likelihood, so that the set is never empty.
_LEAST_BETA = 0.5


class _Start(NamedTuple):
    """The episodes that a martingale leaves out, their summed scores, and its share of delta."""

    data: Sequences
    score: float
    share: float


class Evidence:
    def __init__(self, empty: Sequences) -> None:
        self._data, self._score, self._starts = empty, 0.0, [_Start(empty, 0.0, 0.5)]

    def add(self, data: Sequences, score: float) -> None:
        """`data` extends the episodes so far, and a fit to those gave the new ones the log-probability `score`."""
        self._data, self._score = data, self._score + score
        due = max(2 * self._starts[-1].data.episodes, _FIRST_LATE_START)
        if data.episodes >= due and len(self._starts) <= _LATE_STARTS:
            self._starts.append(_Start(data, self._score, 0.5 / _LATE_STARTS))

    def confidence_set(
        self, centre: Floats, likelihood: float, delta: float, alpha: float | None, forgettable: float = 0.0
    ) -> LikelihoodSet:
        """From the start with the least radius for each visit, in the cell that loses most visits by it.

        A learner would only have to play a forgotten cell again. `likelihood` is the centre's, over all episodes.
        """
        offers = []
        for start in self._starts:
            kept = self._kept(start.data, _FEW_VISITS + forgettable * self._data.episodes)
            if kept < _LEAST_KEPT:
                break
            fitted = likelihood - log_likelihood(start.data, centre)
            beta = max(fitted - (self._score - start.score) - math.log(start.share * delta), _LEAST_BETA)
            offers.append((beta / kept, fitted - beta, start.data))
        _, threshold, left_out = min(offers, key=lambda offer: offer[0])
        return LikelihoodSet(self._data.since(left_out), threshold, centre, alpha)

    def _kept(self, left_out: Sequences, few: float) -> float:
        cells = (left_out.visits / (self._data.visits + few)).max(initial=0.0)
        return 1 - max(float(cells), left_out.episodes / (self._data.episodes + _FEW_VISITS))
