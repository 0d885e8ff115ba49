"""What an engine returns."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal, TypeAlias

from instances.errors import InputError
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


def checked_memory(memory: object) -> Memory:
    if memory == "full":
        return "full"
    if not isinstance(memory, Integral) or int(memory) < 0:
        raise InputError(f"memory must be a number of steps from 0, or 'full', not {memory!r}")
    return int(memory)


def policy_class(memory: Memory) -> str:
    """The policies that have this memory, in words."""
    if memory == "full":
        return "all history-dependent policies"
    if memory == 0:
        return "memoryless policies"
    return f"policies that remember {memory} step{'s' * (memory > 1)}"
