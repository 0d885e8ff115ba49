"""Sets a measured quantity beside a bound along one axis, and judges by the two exponents."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from instances.errors import InputError
from planner.verification import rules
from planner.verification.bounds import Bound, Sizes
from planner.verification.findings import Finding, Plot, Series

_STEEPEST_DRAWN = 10


@dataclass(frozen=True)
class Axis:
    """`at(sizes, k)` moves the sizes along the axis, and `far` holds two values of k well beyond any run."""

    symbol: str
    label: str
    position: Callable[[Sizes], float]
    at: Callable[[Sizes, int], Sizes]
    far: tuple[int, int]
    allowance: float = rules.SIZE_ALLOWANCE

    def exponent_of(self, bound: Bound, sizes: Sizes) -> float:
        """Taken far out, where the fastest term leads whatever constants the others hide."""
        ends = [self.at(sizes, k) for k in self.far]
        bound(sizes)
        try:
            near, far = (bound(each) for each in ends)
        except InputError:
            # It is finite at the sizes run, so it overflowed: it grows faster than any power.
            return math.inf
        if min(near, far) == 0:
            return 0.0
        return round(math.log(far / near) / math.log(self.position(ends[1]) / self.position(ends[0])), 2) + 0.0


def _with_agents(s: Sizes, n: int) -> Sizes:
    return s.but(n=n, degrees=s.degrees[-1:] * n, local_degrees=s.local_degrees[-1:] * n)


def _with_degree(s: Sizes, d: int) -> Sizes:
    """The agents with the most parents get more; the d_m stay as they are."""
    return s.but(d=d, degrees=tuple(d if own == s.d else own for own in s.degrees))


TIME = Axis("T", "episodes T", lambda s: s.T, lambda s, k: s.but(T=10.0**k), (29, 30), rules.TIME_ALLOWANCE)
AGENTS = Axis("n", "agents n", lambda s: s.n, _with_agents, (128, 256))
JOINT_ACTIONS = Axis("A^n", "joint actions A^n", lambda s: s.A**s.n, _with_agents, (30, 31))
DEGREE = Axis("A^(d+1)", "inputs A^(d+1)", lambda s: s.A ** (s.d + 1), _with_degree, (30, 31))
BUDGETS = Axis("d", "budgets d", lambda s: s.d, lambda s, k: s.but(d=k), (10**5, 10**6))
ACCURACY = Axis("1/epsilon", "1/epsilon", lambda s: 1 / s.epsilon, lambda s, k: s.but(epsilon=10.0**-k), (8, 9))


@dataclass(frozen=True)
class Growth:
    """`samples[run, point]` is the `quantity` measured on a problem of `sizes[point]`."""

    quantity: str
    label: str
    axis: Axis
    sizes: Sequence[Sizes]
    samples: ArrayLike

    @property
    def positions(self) -> list[float]:
        return [self.axis.position(each) for each in self.sizes]

    def against(self, bound: Bound, lower: bool = False, note: str = "", extra: Sequence[Series] = ()) -> Finding:
        axis, found = self.axis, rules.exponent(self.positions, self.samples)
        stated = axis.exponent_of(bound, self.sizes[-1])
        limit = stated - axis.allowance if lower else stated + axis.allowance
        first, *_, last = self.positions
        if stated == 0:
            note = f"As written, it has no factor of {axis.symbol}. {note}"
        detail = (
            f"The exponent of {self.quantity} in {axis.symbol} over {first:,.10g} to {last:,.10g}, from "
            f"{len(np.asarray(self.samples))} runs a point. That of {bound.label} is {stated:g}, "
            f"so it may be {'no less' if lower else 'no more'} than {limit:.3g}. {note}"
        )
        return Finding(
            found.at_least(limit) if lower else found.at_most(limit),
            f"exponent {found.text()} in {axis.symbol}, bound {stated:g}",
            detail.strip(),
            {**found.numbers("exponent"), "bound_exponent": stated, "allowed_exponent": limit},
            self._plot(bound, stated, extra),
        )

    def _plot(self, bound: Bound, stated: float, extra: Sequence[Series]) -> Plot:
        measured = Series.over_runs(self.label, "measured", self.positions, self.samples)
        series = [measured, *extra]
        if abs(stated) <= _STEEPEST_DRAWN:
            rise = (np.array(measured.x) / measured.x[0]) ** stated
            series.append(Series.line(f"slope of {bound.label}: {stated:g}", "bound", measured.x, measured.y[0] * rise))
        title = f"{self.quantity} against {self.axis.symbol}"
        return Plot("scaling", title, self.axis.label, self.quantity, tuple(series))
