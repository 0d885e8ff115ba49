"""What a solver says about a program."""

from dataclasses import dataclass

from instances.arrays import Floats

# Solvers stop at this gap, absolute or relative: a tenth of the gap that counts as optimal.
GAP = 1e-7


@dataclass(frozen=True, eq=False)
class Solution:
    """`values` is None and `objective` is -inf where no feasible point was found.

    `finished` says that the solver closed its gap, or proved that there is no feasible point
    (`upper_bound` is then -inf). Both figures carry the solver's tolerances, so evaluate the policy.
    """

    values: Floats | None
    objective: float
    upper_bound: float
    finished: bool
