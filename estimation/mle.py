"""Maximum likelihood for one chain.

Where the data show the state, one cone program gives the exact maximum. Otherwise the likelihood is
not concave: closed-form EM brings each of several random starts near a local maximum, and cone-program
EM steps finish the best. That is a heuristic for the global maximum. The E step is the bottleneck,
or the cone steps while the revealing constraint binds.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from estimation.likelihood import expected_counts, log_likelihood, run_em
from estimation.sequences import Sequences
from estimation.tally import ConeTally
from instances.arrays import Bools, Floats
from instances.errors import InputError

if TYPE_CHECKING:
    from estimation.cone import ConeProgram

_UNVISITED = 1e-9
_SCREENING_PASSES, _SCREENING_STEPS = 45, 8
_FINISHING_STEPS = 300
_GAIN = 1e-7


@dataclass(frozen=True, eq=False)
class Fit:
    """`exact` says that `theta` is proved to be the global maximum.

    `unvisited` marks the entries of rows that no episode used, which are uniform as far as the
    constraints allow; `shape.split(unvisited)` lays them out as tables.
    """

    theta: Floats
    log_likelihood: float
    exact: bool
    unvisited: Bools
    cones: ConeTally


def maximum_likelihood(
    data: Sequences,
    rng: np.random.Generator,
    alpha: float | None = None,
    restarts: int = 8,
    start: Floats | None = None,
    cone: bool = True,
    tally: ConeTally | None = None,
    gain: float = _GAIN,
) -> Fit:
    """The best fit from `start` and `restarts` random starts, with every emission's alpha at least `alpha`.

    Without `cone`, cone programs run only where closed-form steps break the revealing constraint.
    EM stops once a step adds less than `gain` to the log-likelihood.
    """
    shape, tally = data.shape, tally or ConeTally()
    if alpha is not None:
        shape.require_revealable(alpha)
    exact = shape.concave and shape.alpha(shape.normalised(data.counts)) >= (alpha or 0.0)
    if exact:
        theta, alpha = shape.normalised(data.counts), None
    else:
        starts = [] if start is None else [start]
        starts += [shape.random(rng, alpha) for _ in range(max(restarts, 1 - len(starts)))]
        near = [climb(data, each, alpha, tally, passes=_SCREENING_PASSES, steps=_SCREENING_STEPS) for each in starts]
        near.sort(key=lambda each: -log_likelihood(data, each))
        finished = [climb(data, each, alpha, tally, gain=gain) for each in near[:2]]
        theta = max(finished, key=lambda each: log_likelihood(data, each))
    if cone:
        theta = cone_steps(data, theta, alpha, tally, 1 if exact else _FINISHING_STEPS, gain=gain)
    value, counts = expected_counts(data, theta)
    if value == -np.inf:
        raise InputError("the episodes include a step that the model's shape rules out")
    unvisited = shape.row_sums(counts) < _UNVISITED
    tidied = np.where(unvisited, shape.normalised(np.ones(shape.size)), theta)
    if not alpha or shape.alpha(tidied) >= alpha:
        theta = tidied
    return Fit(theta, log_likelihood(data, theta), exact, unvisited, tally)


def climb(
    data: Sequences,
    start: Floats,
    alpha: float | None,
    tally: ConeTally,
    *,
    prior: Floats | None = None,
    passes: int = 3000,
    steps: int = _FINISHING_STEPS,
    gain: float = _GAIN,
) -> Floats:
    """EM from a `start` that satisfies `alpha`: closed-form `passes`, or cone `steps` if those break it."""
    free = run_em(data, start, prior, passes, max(gain, 1e-10 * data.episodes))
    if not alpha or data.shape.alpha(free) >= alpha:
        return free
    # The restriction at the unconstrained maximum can be infeasible; the one at `start` never is.
    projected = _cone_step(data, free, alpha, tally, prior)
    if projected is not None and log_likelihood(data, projected) > log_likelihood(data, start):
        start = projected
    return cone_steps(data, start, alpha, tally, steps, prior, gain)


def cone_steps(
    data: Sequences,
    theta: Floats,
    alpha: float | None,
    tally: ConeTally,
    steps: int,
    prior: Floats | None = None,
    gain: float = _GAIN,
) -> Floats:
    """Up to `steps` cone-program EM steps; they stop at one that fails, loses or gains next to nothing."""
    score, noise = _score(data, theta, prior), 1e-6 + 1e-8 * data.episodes
    for _ in range(steps):
        stepped = _cone_step(data, theta, alpha, tally, prior)
        if stepped is None or (gained := _score(data, stepped, prior) - score) < -noise:
            break
        theta, score = stepped, score + gained
        if gained < max(noise, gain):
            break
    return theta


def em_step_program(data: Sequences, anchor: Floats, alpha: float | None = None) -> "ConeProgram":
    """The EM step from `anchor` as cvxpy's `.problem` over `.theta`; the whole MLE if the shape is concave."""
    from estimation.cone import ConeProgram

    return ConeProgram(data.shape, alpha, False).pose_em_step(anchor, expected_counts(data, anchor)[1])


def _cone_step(
    data: Sequences, anchor: Floats, alpha: float | None, tally: ConeTally, prior: Floats | None
) -> Floats | None:
    from estimation.cone import shared_program

    counts = expected_counts(data, anchor)[1] + (0.0 if prior is None else prior)
    theta = shared_program(data.shape, alpha, False).pose_em_step(anchor, counts).solve(tally)
    return None if theta is None or (alpha and data.shape.alpha(theta) < alpha) else theta


def _score(data: Sequences, theta: Floats, prior: Floats | None) -> float:
    return log_likelihood(data, theta) + (0.0 if prior is None else float(prior @ np.log(np.maximum(theta, 1e-300))))
