"""The strong programs over deterministic memoryless policies. They are exact.

Flows carry each source's probability through observations and actions. They are measured as
parts of the source's *ceiling*, an upper bound on its probability, so that rare events keep
coefficients near 1. The bottleneck is branching, as the relaxation lets agents see the source.
"""

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Floats, Ints
from planner.core.process import Process
from planner.formulations.cases import distinct, entry_rows, limited_product
from planner.formulations.flows import Flows, Shares
from planner.formulations.presolved import Presolved
from planner.formulations.rules import Rules
from planner.formulations.sources import Lifting, memoryless_stages
from planner.formulations.stages import Stage, regrets
from planner.programs.program import Keys, Program, ProgramBuilder

# Solvers cannot tell smaller coefficients from their tolerances.
_NEGLIGIBLE = 1e-7


def memoryless_program(process: Process, lifting: Lifting = "strong") -> Program:
    """Every memoryless policy is feasible and scores its value, so that users can add constraints."""
    stages = memoryless_stages(process, lifting, presolve=False)
    writer = _Writer(process, stages, least_inflow=0.0)
    for h, stage in enumerate(stages):
        writer.add_stage(h, stage.reward).add_visits(writer.ceiling)
    return writer.builder.build(writer.rules.decode)


def presolved_memoryless(process: Process) -> Presolved:
    stages = memoryless_stages(process, "strong", presolve=True)
    writer = _Writer(process, stages, least_inflow=_NEGLIGIBLE)
    writer.builder.offset, losses = regrets(stages)
    for h, loss in enumerate(losses):
        writer.add_stage(h, -loss)
    return Presolved(writer.builder, writer.rules, stages)


class _Writer:
    """Adds stages in order. `ceiling` and `_columns` are the last one's."""

    def __init__(self, process: Process, stages: list[Stage], least_inflow: float) -> None:
        self.builder = ProgramBuilder()
        self.rules = Rules(self.builder, process, stages)
        self.ceiling: Floats = np.ones(1)
        self._stages, self._least_inflow = stages, least_inflow
        self._columns: Ints = np.empty(0, dtype=np.int64)

    def add_stage(self, h: int, gain: Floats) -> Flows:
        stage = self._stages[h]
        ceiling = self._greatest_chances(h, stage.arrival)
        mass = self._add_mass(h, ceiling)
        flows = Flows(self.builder, h, stage, gain * ceiling[stage.move_source], "observation")
        for m in range(len(stage.standing)):
            self._add_links(h, m, flows.add_shares(m, mass), ceiling)
        self.ceiling, self._columns = ceiling, flows.columns
        return flows

    def _greatest_chances(self, h: int, events: csr_array) -> Floats:
        """Bounds for `events[previous move, event]`, as if the team picked each case's move to bring it about."""
        if h == 0:
            return np.ones(events.shape[1])
        before = self._stages[h - 1]
        move = entry_rows(events)
        first, pair = distinct(before.case[move], events.indices)
        best = np.zeros(len(first))
        np.maximum.at(best, pair, events.data)
        places = (before.move_source[move[first]], events.indices[first])
        by_source = csr_array((best, places), shape=(before.source_count, events.shape[1]))
        bounds = np.minimum(by_source.max(axis=0).toarray().ravel(), self.ceiling @ by_source)
        return np.maximum(bounds, np.finfo(float).tiny)

    def _add_mass(self, h: int, ceiling: Floats) -> Ints:
        stage = self._stages[h]
        keys: Keys = {"step": h, "source": np.arange(stage.source_count)}
        mass = self.builder.variables("mass", stage.source_count, lower=float(h == 0), keys=keys)
        if h:
            move, source = entry_rows(stage.arrival), stage.arrival.indices
            inflow = stage.arrival.data * self.ceiling[self._stages[h - 1].move_source[move]] / ceiling[source]
            rows = self.builder.rows("balance", stage.source_count, equal=0.0, keys=keys)
            self.builder.add(rows, mass, -1.0)
            self.builder.add(rows[source], self._columns[move], np.where(inflow > self._least_inflow, inflow, 0.0))
        return mass

    def _add_links(self, h: int, m: int, shares: Shares, ceiling: Floats) -> None:
        """One row per binary: the shares that follow it hold at most the chance of the sources that can show it."""
        act, stage = self.rules.columns[m][h], self._stages[h]
        seen, row = np.unique(shares.seen, return_inverse=True)
        showing = csr_array((np.ones(len(row)), (shares.source, row)), shape=(stage.source_count, len(seen)))
        part = ceiling[shares.source] / self._greatest_chances(h, limited_product(stage.arrival, showing))[row]
        where: Keys = {"agent": m, "step": h}
        action: Keys = {f"action{m}": np.arange(act.shape[1])}
        keys = {**where, f"observation{m}": seen[:, None], **action}
        summed = self.builder.rows("follow", (len(seen), act.shape[1]), upper=0.0, keys=keys)
        self.builder.add(summed, act[seen], -1.0)
        self.builder.add(summed[row], shares.columns, np.where(part > _NEGLIGIBLE, part, 0.0)[:, None])
        # A rare source would slip through that row's tolerance, so it gets rows of its own.
        rare = np.flatnonzero(part < 1e-3)
        keys = {**where, "source": shares.source[rare, None], f"observation{m}": shares.seen[rare, None], **action}
        single = self.builder.rows("obey", (len(rare), act.shape[1]), upper=0.0, keys=keys)
        self.builder.add(single, shares.columns[rare])
        self.builder.add(single, act[shares.seen[rare]], -1.0)
