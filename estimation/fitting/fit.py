"""`estimation.fit`: the maximum-likelihood model of a given shape.

Each chain is fitted apart. Budgets and chains with one state have an exact maximum; with hidden
states it is the best of several local ones. The E step over distinct prefixes is the bottleneck.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from estimation.episodes import Episodes
from estimation.fitting.acting import ActingChain
from estimation.fitting.chains import Chain, KnapsackChains, ModelChains, chains_of
from estimation.mle import Fit, maximum_likelihood
from estimation.sequences import Sequences, Steps
from instances.errors import InputError
from instances.limits import require_within
from instances.models.base import Model
from instances.models.knapsack import KnapsackModel

MAX_PASS_WORK = 200_000_000
_LISTED_ROWS = 1000
# EM stops once a cycle gains less than this: 0.02 nats on a million steps, far below the data's own noise.
_GAIN_PER_STEP = 2e-8
# Restarts are compared on at most about this many distinct prefixes.
_SCREENED_PREFIXES = 20_000
# Cone programs finish a fit up to this many parameters in all; closed-form steps reach the same point.
_CONE_PARAMETERS = 3000


@dataclass(frozen=True, eq=False)
class FittedModel:
    """`exact` says that the maximum is proved global, and `per_step` that some table differs by step.

    No episode used `unvisited_rows` of the tables' rows, which are uniform; `unvisited` names the first 1,000.
    `cut_short` says that a large model that acts first reached the limit on work while EM was still gaining.
    """

    model: Model
    log_likelihood: float
    exact: bool
    per_step: bool
    unvisited_rows: int
    unvisited: tuple[str, ...]
    cut_short: bool = False


def fit(
    episodes: Episodes,
    *,
    alpha: float | None = None,
    per_step: bool = False,
    restarts: int = 8,
    seed: int = 0,
    progress: Callable[[range], Iterable[int]] = iter,
) -> FittedModel:
    """The likeliest model with the sizes, graph and rewards of `episodes.like`.

    A table is shared across steps where that model shares it, unless `per_step`. With `alpha`, every
    emission is at least that revealing. `progress` wraps the range of chains, as `tqdm` does.
    """
    if not isinstance(episodes, Episodes) or not len(episodes):
        raise InputError("fit takes one or more Episodes, from estimation.read_log or planner.simulate")
    if not isinstance(restarts, int) or restarts < 1:
        raise InputError(f"restarts must be a whole number from 1, not {restarts!r}")
    if alpha is not None and not (isinstance(alpha, Real) and 0 <= alpha < 1):
        raise InputError(f"alpha must be at least 0 and below 1, not {alpha!r}")
    rng = np.random.default_rng(seed)
    if not episodes.like.observes_first:
        if alpha:
            raise InputError(f"alpha applies to models that observe first, and {episodes.like.name} acts first")
        acting = ActingChain(episodes, per_step)
        _require_quick(acting.data)
        best, converged = acting.maximum_likelihood(rng, restarts)
        return dataclasses.replace(_fitted(acting.model(best.theta), [acting.chain], [best]), cut_short=not converged)
    parts = chains_for(episodes, per_step)
    cone = sum(chain.shape.size for chain in parts.chains) <= _CONE_PARAMETERS
    fits = [
        _best_fit(parts.chains[index], parts.steps(episodes, index), rng, alpha, restarts, cone)
        for index in progress(range(len(parts.chains)))
    ]
    return _fitted(parts.model([each.theta for each in fits]), parts.chains, fits)


def chains_for(episodes: Episodes, per_step: bool) -> ModelChains:
    """The chains of `episodes.like`, where a budget may rise if the episodes show that it does."""
    if isinstance(episodes.like, KnapsackModel):
        refilled = [bool((np.diff(left) > 0).any()) for left in np.moveaxis(episodes.budgets, 2, 0)]
        return KnapsackChains(episodes.like, per_step, refilled)
    return chains_of(episodes.like, per_step)


def _best_fit(
    chain: Chain, steps: Steps, rng: np.random.Generator, alpha: float | None, restarts: int, cone: bool
) -> Fit:
    data, alpha = Sequences.of(chain.shape, steps), None if chain.shape.visible else alpha
    _require_quick(data)
    gain = _GAIN_PER_STEP * steps.observations.size
    if len(data.nodes) <= 2 * _SCREENED_PREFIXES:
        return maximum_likelihood(data, rng, alpha, restarts, cone=cone, gain=gain)
    sample = rng.choice(data.episodes, max(data.episodes * _SCREENED_PREFIXES // len(data.nodes), 1), replace=False)
    few = Sequences.of(chain.shape, Steps(*(array[sample] for array in steps)))
    start = maximum_likelihood(few, rng, alpha, restarts, cone=False, gain=gain).theta
    # What the sample never showed may still happen in the rest.
    start = chain.shape.normalised(start + 1e-3)
    if alpha and chain.shape.alpha(start) < alpha:
        return maximum_likelihood(data, rng, alpha, restarts, cone=cone, gain=gain)
    return maximum_likelihood(data, rng, alpha, 0, start, cone, gain=gain)


def _require_quick(data: Sequences) -> None:
    work = len(data.nodes) * data.shape.states**2
    require_within("distinct steps times squared states", work, MAX_PASS_WORK, "use fewer states or episodes")


def _fitted(model: Model, chains: Sequence[Chain], fits: Sequence[Fit]) -> FittedModel:
    pairs = [(chain, each.unvisited) for chain, each in zip(chains, fits, strict=True) if each.unvisited.any()]
    described = itertools.chain.from_iterable(chain.describe(marked) for chain, marked in pairs)
    return FittedModel(
        model=dataclasses.replace(model, name=f"{model.name} (fitted)"),
        log_likelihood=sum(each.log_likelihood for each in fits),
        exact=all(each.exact for each in fits),
        per_step=any(chain.shape.per_step for chain in chains),
        unvisited_rows=sum(int(rows.sum()) for chain, marked in pairs for rows in chain.open_rows(marked)),
        unvisited=tuple(itertools.islice(described, _LISTED_ROWS)),
    )
