"""What an engine returns."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from planner.policies.graph import Graphs

Memory: TypeAlias = int | Literal["full"]


@dataclass(frozen=True, eq=False)
class Answer:
    """The best policy found and a valid upper bound on the optimum.

    It carries no value and no status: the evaluator supplies the one, and the gap the other.
    """

    graphs: Graphs
    upper_bound: float
    engine: str
