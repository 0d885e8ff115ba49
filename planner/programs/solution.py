"""What a solver is asked, and what it says."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from instances.arrays import Floats
from planner.programs.program import Program

# Solvers stop at this gap, absolute or relative: a tenth of the gap that counts as optimal.
GAP = 1e-7

# Told the best objective and bound so far, it says whether to stop.
Listener: TypeAlias = Callable[[float, float], bool]


@dataclass(frozen=True, eq=False)
class Request:
    program: Program
    start: Floats | None
    seconds: float
    highs_options: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Solution:
    """`values` is None and `objective` is -inf where no feasible point was found.

    `finished` says that the solver closed its gap, or proved that there is no feasible point
    (`upper_bound` is then -inf). Both figures carry the solver's tolerances, so evaluate the policy.
    """

    values: Floats | None = None
    objective: float = -math.inf
    upper_bound: float = math.inf
    finished: bool = False
    out_of_time: bool = False


Backend: TypeAlias = Callable[[Request, Listener], Solution]
