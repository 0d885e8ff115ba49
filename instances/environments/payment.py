"""Works out, from trial episodes, how a user's environment pays its agents.

Learners need a known reward for each observation. A PettingZoo step pays for the observation
before it, for the one after it, or for something hidden. The last two need one more step than the
environment has, to show the final reward; the last also makes the reward part of the observation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsqr

from instances.arrays import Floats, Ints
from instances.environments.copies import Moment
from instances.errors import InputError

MAX_REWARD_LEVELS = 16
# Environments often pay in single precision.
_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Payment:
    """`tables[agent][step, o]` is the reward of each observation that the learner sees.

    `common` says that every agent is paid the team's reward. `levels[agent]` are the rewards that
    have become part of the observation, which is then numbered `level * observations + o`.
    """

    timing: Literal["before", "after"]
    common: bool
    counts: tuple[int, ...]
    tables: tuple[Floats, ...] = ()
    levels: tuple[Floats, ...] = ()

    def shares(self, moment: Moment) -> Floats:
        """Rewards that add up to the team's."""
        return moment.rewards / len(self.counts) if self.common else moment.rewards

    def view(self, moment: Moment, absent: Ints) -> Ints:
        """What the learner sees of a moment; `absent` is each agent's observation once it has left."""
        if self.timing == "before":
            return np.where(moment.acting, moment.observations, absent)
        seen, shares = moment.observations.copy(), self.shares(moment)
        for m, levels in enumerate(self.levels):
            seen[..., m] += self.counts[m] * np.abs(shares[..., m, None] - levels).argmin(axis=-1)
        return seen

    def stated(self, step: int, seen: Ints) -> Floats:
        """The team's reward for `seen[episode, agent]`."""
        return np.sum([table[step % len(table)][seen[:, m]] for m, table in enumerate(self.tables)], axis=0)

    def agree(self, stated: Floats, paid: Floats) -> bool:
        return bool(np.abs(stated - paid).max(initial=0.0) <= _TOLERANCE * self._scale)

    @cached_property
    def _scale(self) -> float:
        return sum(float(np.abs(table).max()) for table in self.tables)


def infer_payment(trials: Moment, absent: Ints, given: Sequence[Floats] | None) -> Payment:
    """From `trials[episode, step, agent]`, where step 0 is the reset. `given` are the user's own `reward[o]`."""
    common = len(absent) > 1 and bool((trials.rewards == trials.rewards[..., :1]).all())
    leaves = not trials.acting[:, :-1].all() or bool((trials.observations == absent).any())
    counts = tuple((absent + leaves).tolist())
    plain = [Payment("before", common, counts), Payment("after", common, counts)]
    if given is not None:
        tables = tuple(np.pad(table, (0, leaves))[None] for table in given)
        options = [_with_tables(payment, tables, trials) for payment in plain]
        return min(options, key=lambda payment: np.square(np.subtract(*_totals(payment, trials, absent))).sum())
    for by_step in (False, True):
        for payment in plain:
            fitted = _with_tables(payment, _regressed(payment, trials, absent, by_step), trials)
            if fitted.agree(*_totals(fitted, trials, absent)):
                return fitted
    return _observed_rewards(plain[1], trials)


def _paid_for(payment: Payment, trials: Moment, absent: Ints) -> tuple[Ints, Floats]:
    """Each step's rewards beside the observations that they are taken to be for."""
    seen = payment.view(trials, absent)
    return seen[:, :-1] if payment.timing == "before" else seen[:, 1:], payment.shares(trials)[:, 1:]


def _totals(payment: Payment, trials: Moment, absent: Ints) -> tuple[Floats, Floats]:
    seen, shares = _paid_for(payment, trials, absent)
    delay = payment.timing == "after"
    stated = [payment.stated(step + delay, seen[:, step]) for step in range(seen.shape[1])]
    return np.stack(stated, axis=1), shares.sum(axis=2)


def _with_tables(payment: Payment, tables: Sequence[Floats], trials: Moment) -> Payment:
    if payment.timing == "after":
        # Nothing is paid for the observation at the reset.
        steps = trials.rewards.shape[1] - 1
        tables = [np.pad(np.broadcast_to(table, (steps, table.shape[1])), ((1, 0), (0, 0))) for table in tables]
    return replace(payment, tables=tuple(tables))


def _regressed(payment: Payment, trials: Moment, absent: Ints, by_step: bool) -> list[Floats]:
    """Least squares: each agent's own reward on its observation, or a common reward on all of them."""
    seen, shares = _paid_for(payment, trials, absent)
    steps = seen.shape[1] if by_step else 1
    counts = np.array(payment.counts)
    ends = (steps * counts).cumsum()
    columns = (ends - steps * counts + (np.arange(seen.shape[1]) % steps)[:, None] * counts + seen).ravel()
    if payment.common:
        design = csr_array((np.ones(seen.size), columns, np.arange(0, seen.size + 1, len(counts))))
        design.resize(design.shape[0], ends[-1])
        solution = lsqr(design, shares.sum(axis=2).ravel(), atol=1e-14, btol=1e-14)[0]
    else:
        solution = np.bincount(columns, shares.ravel(), ends[-1]) / np.bincount(columns, None, ends[-1]).clip(1)
    return [table.reshape(steps, -1) for table in np.split(solution, ends[:-1])]


def _observed_rewards(payment: Payment, trials: Moment) -> Payment:
    levels = tuple(np.unique(own) for own in np.moveaxis(payment.shares(trials), 2, 0))
    if max(map(len, levels)) > MAX_REWARD_LEVELS:
        raise InputError(
            f"the rewards take more than {MAX_REWARD_LEVELS} values and do not follow from the observations; "
            "give each observation's mean reward with rewards="
        )
    tables = tuple(np.repeat(own, count)[None] for own, count in zip(levels, payment.counts, strict=True))
    return replace(payment, tables=tables, levels=levels)
