"""A program that is good for the unconstrained optimum only, and is never handed to users.

It lacks dominated actions, and its objective is an upper bound less each move's regret.
Regrets are never negative, so probability that is dropped as negligible, by us or by the
solver, can only raise the objective: the solver's bound stays valid.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from instances.arrays import Floats, Ints
from planner.formulations.stages import Stage
from planner.policies.graph import Graphs
from planner.programs.program import Program, ProgramBuilder


class Binaries(Protocol):
    """`columns[m][h][seen, a]` is 1 if agent m plays a at step h, where `seen` is as in the stages' cases."""

    columns: list[list[Ints]]

    def decode(self, values: Floats) -> Graphs: ...

    def encode(self, graphs: Graphs, stages: Sequence[Stage]) -> Ints: ...


@dataclass(frozen=True, eq=False)
class Presolved:
    builder: ProgramBuilder
    binaries: Binaries
    stages: list[Stage]
    highs_options: Mapping[str, Any] = field(default_factory=dict)

    def program(self) -> Program:
        return self.builder.build(self.binaries.decode)

    def start(self, program: Program, graphs: Graphs) -> Floats:
        """A warm start that is at least as good as the deterministic policy `graphs`."""
        values = np.where(program.binary, 0.0, np.nan)
        values[self.binaries.encode(graphs, self.stages)] = 1.0
        return values

    def exclude(self, values: Floats) -> None:
        """Cut off a solution's policy, and all that differ from it only where it never arrives."""
        used, played = [], np.ones(1, dtype=bool)
        for h, stage in enumerate(self.stages):
            played = (played @ stage.arrival > 0)[stage.move_source]
            seen, own = stage.cases.seen[stage.case], stage.own_actions()
            columns = np.stack([acts[h][seen[:, m], own[m]] for m, acts in enumerate(self.binaries.columns)])
            played &= (values[columns] > 0.5).all(axis=0)
            used.append(np.unique(columns[:, played]))
        chosen = np.concatenate(used)
        self.builder.add(self.builder.rows("differ", (), upper=len(chosen) - 1), chosen)
