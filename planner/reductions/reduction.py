"""The value that every reduction returns."""

from collections.abc import Callable
from dataclasses import dataclass

from planner.core.process import Process
from planner.policies.graph import Graphs


@dataclass(frozen=True, eq=False)
class Reduction:
    """A process with the same optimum, and the way from its policies back to the original's."""

    process: Process
    invert: Callable[[Graphs], Graphs]
