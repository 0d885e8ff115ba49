"""Fits a chain as its episodes arrive, and keeps the anytime-valid confidence set.

Each episode is scored by a fit to earlier episodes only, so better fits make the set smaller. EM is the bottleneck.
"""

import math

import numpy as np

from estimation.chain import ChainShape
from estimation.evidence import Evidence
from estimation.likelihood import log_likelihood
from estimation.likelihood_set import LikelihoodSet
from estimation.mle import climb
from estimation.sequences import Sequences, Steps
from estimation.tally import ConeTally
from instances.errors import InputError

_PSEUDO_COUNT = 1.0
# More on the emissions that name the states, which keeps early fits off the saddle where all states are alike.
_LABEL_COUNT = 2.0
# Refit at least whenever the episodes have grown by this share.
_GROWTH = 0.15
_RESTART_GROWTH = 2.0
_PASSES, _GAIN, _CONE_STEPS = 30, 0.02, 3


class SequentialFit:
    """The truth stays in every `confidence_set()` with probability at least 1 - `delta`.

    A `beta` replaces that guarantee with a fixed radius around the fit's log-likelihood.
    """

    def __init__(
        self,
        shape: ChainShape,
        delta: float,
        rng: np.random.Generator,
        *,
        beta: float | None = None,
        alpha: float | None = None,
        tally: ConeTally | None = None,
    ) -> None:
        if not 0 < delta < 1:
            raise InputError(f"delta must lie strictly between 0 and 1, not {delta}")
        self.shape, self.delta, self.beta, self.alpha = shape, delta, beta, alpha
        self.tally = tally or ConeTally()
        self.data = Sequences.empty(shape)
        self._rng = rng
        self.prior = _PSEUDO_COUNT * shape.allowed + _LABEL_COUNT * shape.labelling
        self.theta = shape.random(rng, alpha) if alpha else shape.normalised(self.prior)
        # Up to the last refit: the episodes, and their log-likelihood under `theta`.
        self._fitted, self._likelihood = 0, 0.0
        self._evidence = Evidence(self.data)
        self._restart_at = 16.0

    def observe(self, steps: Steps) -> None:
        """Add episodes, in the order collected."""
        done, count = 0, len(steps.observations)
        while done < count:
            room = math.ceil(self._fitted * (1 + _GROWTH)) + 1 - self.data.episodes
            self.data = self.data.extended(steps.part(done, done + room))
            if done + room <= count:
                self.refit()
            done += room

    def refit(self) -> None:
        """Score the episodes since the last refit, then fit to all of them."""
        if self._fitted == self.data.episodes:
            return
        self._evidence.add(self.data, log_likelihood(self.data, self.theta) - self._likelihood)
        self._fitted = self.data.episodes
        starts = [self.theta]
        if self._fitted >= self._restart_at and not self.shape.concave:
            starts.append(self.shape.random(self._rng, self.alpha))
            self._restart_at = self._fitted * _RESTART_GROWTH
        options = {"prior": self.prior, "passes": _PASSES, "steps": _CONE_STEPS, "gain": _GAIN}
        fits = [climb(self.data, start, self.alpha, self.tally, **options) for start in starts]  # type: ignore[arg-type]
        values = [log_likelihood(self.data, fit) for fit in fits]
        # A restart may name the states differently, so it must win clearly.
        best = int(values[-1] > values[0] + 1.0)
        self.theta, self._likelihood = fits[best], values[best]

    def confidence_set(self, forgettable: float = 0.0) -> LikelihoodSet:
        """It may leave out early episodes, and any visits to a cell that has under the share `forgettable` of all."""
        self.refit()
        if self.beta is None:
            return self._evidence.confidence_set(self.theta, self._likelihood, self.delta, self.alpha, forgettable)
        return LikelihoodSet(self.data, self._likelihood - self.beta, self.theta, self.alpha)
