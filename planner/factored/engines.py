"""Which method takes which factored team.

Elimination takes narrow graphs. On wide ones the dual first discards what cannot be optimal, and
elimination or the MIP finishes. Where the value tables themselves are too large, a small team is
flattened, and any other gets a locally optimal policy with an upper bound.
"""

import contextlib
import dataclasses
import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from instances.errors import TooLargeError
from instances.limits import require_within
from instances.models.factored import FactoredModel
from planner.core.answer import Answer, Memory
from planner.core.control import Control
from planner.core.process import Process
from planner.core.stopping import StoppedError
from planner.evaluation.cones import agent_values
from planner.factored.dual import Dual
from planner.factored.elimination import Elimination, plan_elimination
from planner.factored.fallback import SECOND, local_answer
from planner.factored.sums import LocalSum, original_values
from planner.factored.tables import ValueTables
from planner.policies.graph import compacted
from planner.reductions.flatten import flat_entries
from planner.reductions.views import process_of

ProcessEngine: TypeAlias = Callable[[Process, Memory, str, Control, str | None], Answer]

# Without a time limit, `auto` gives this long to methods whose running time it cannot foresee.
AUTO_SECONDS = 60.0
# A team is small, or tiny, if its flattened model has at most this many entries.
MAX_FLAT_ENTRIES, _TINY_FLAT_ENTRIES = 300_000, 1000
# Entries times steps: the joint search makes a few passes of this size before it can stop.
_MAX_FLAT_PASS = 2_000_000
_MAX_ELIMINATION_WORK = 200 * SECOND
_MAX_MIP_WEIGHTS = 500_000
# The dual keeps every table, and a copy of each while it shrinks them.
_BYTES_PER_KEPT_ENTRY = 20


def factored_answer(
    model: FactoredModel,
    memory: Memory,
    engine: str,
    control: Control,
    solver: str | None = None,
    flat_engine: ProcessEngine | None = None,
) -> Answer:
    """`flat_engine` solves the flattened model, where the team is small and its value tables are not."""
    solve = _Solve(model, memory, engine, control, solver, flat_engine)
    try:
        answer = solve.by_tables()
    except StoppedError:
        answer = solve.local()
    except TooLargeError as refusal:
        answer = solve.without_tables(refusal)
    return answer if memory == 0 else dataclasses.replace(answer, graphs=tuple(map(compacted, answer.graphs)))


@dataclasses.dataclass
class _Solve:
    model: FactoredModel
    memory: Memory
    engine: str
    control: Control
    solver: str | None
    flat_engine: ProcessEngine | None
    insurance: Answer | None = None

    def by_tables(self) -> Answer:
        tables = ValueTables(self.model, self.memory, known=True)
        require_within("multiplications for the value tables", tables.multiplications, _MAX_ELIMINATION_WORK)
        total = tables.local_sum()
        plan = self._elimination(total, 3 * tables.largest)
        if plan and plan.work + tables.multiplications > SECOND // 50 and (flat := self._flat(_TINY_FLAT_ENTRIES)):
            return flat
        room = self.control.memory_bytes // _BYTES_PER_KEPT_ENTRY
        if plan and (plan.work < SECOND + 50 * total.entries or total.entries > room):
            self._insure_against(tables.multiplications + plan.work)
            value, assignment = plan.maximise(total.tables, self.control)
            return Answer(tables.graphs(assignment), value, "search")
        advice = "reduce the horizon or the memory, or raise --memory-limit"
        require_within("entries of the value tables", total.entries, room, advice)
        self._insure_against(tables.multiplications + 10 * total.entries)
        return self._better(self._narrowed(tables, Dual(total, self.control)))

    def without_tables(self, refusal: TooLargeError) -> Answer:
        self._limit_auto()
        if flat := self._flat(MAX_FLAT_ENTRIES):
            return flat
        if self.engine != "auto":
            raise refusal
        return self.local()

    def local(self) -> Answer:
        if self.insurance and self.control.stopped:
            return self.insurance
        return self._better(local_answer(self.model, self.memory, self.control))

    def _flat(self, most_entries: int) -> Answer | None:
        if self.flat_engine and flat_entries(self.model) <= min(most_entries, _MAX_FLAT_PASS // self.model.horizon):
            with contextlib.suppress(TooLargeError):
                return self.flat_engine(process_of(self.model), self.memory, self.engine, self.control, self.solver)
        return None

    def _limit_auto(self) -> None:
        if self.engine == "auto" and self.control.time_limit == math.inf:
            self.control.time_limit = self.control.seconds + AUTO_SECONDS

    def _insure_against(self, work: int) -> None:
        """Work that is cut short leaves nothing, so find a fair policy first if that may happen."""
        if work > SECOND * min(5.0, self.control.seconds_left / 3):
            self.insurance = local_answer(self.model, self.memory, self.control, quick=True)

    def _better(self, answer: Answer) -> Answer:
        """The better policy and the lower bound of `answer` and the insurance."""
        if self.insurance is None:
            return answer
        best = max(answer, self.insurance, key=lambda each: agent_values(self.model, each.graphs).sum())
        return Answer(best.graphs, min(answer.upper_bound, self.insurance.upper_bound), answer.engine)

    def _elimination(self, total: LocalSum, other_entries: int) -> Elimination | None:
        plan = None if self.engine == "mip" else plan_elimination(total.sizes, total.scopes)
        if plan and plan.peak_bytes + 8 * other_entries <= 0.8 * self.control.memory_bytes:
            return plan if plan.work <= _MAX_ELIMINATION_WORK else None
        return None

    def _narrowed(self, tables: ValueTables, dual: Dual) -> Answer:
        self._limit_auto()
        with contextlib.suppress(StoppedError):
            plan = None
            while not dual.finished and not (plan and plan.work < SECOND):
                if dual.improve() or dual.finished:
                    plan = self._elimination(dual.total, dual.total.entries)
            if plan and not dual.closed:
                value, assignment = plan.maximise(dual.total.tables, self.control)
                return Answer(tables.graphs(original_values(dual.domains, assignment)), value, "search")
            wanted = self.engine == "mip" or (self.engine == "auto" and not dual.closed)
            if wanted and (answer := self._by_mip(tables, dual)):
                return answer
        if dual.upper_bound == math.inf:
            raise StoppedError
        return Answer(tables.graphs(dual.assignment), dual.upper_bound, "mip" if self.engine == "mip" else "search")

    def _by_mip(self, tables: ValueTables, dual: Dual) -> Answer | None:
        from planner.factored.marginals import HIGHS_OPTIONS, add_marginals
        from planner.programs.program import ProgramBuilder
        from planner.programs.solvers import solve_program

        total, best, bound = dual.contenders(), dual.best, dual.upper_bound
        if sum(np.count_nonzero(table > -np.inf) for table in total.tables) > _MAX_MIP_WEIGHTS:
            return None
        builder = ProgramBuilder()
        marginals = add_marginals(builder, total)
        start = marginals.start(best, builder.column_count)
        solution = solve_program(builder.build(), self.control, self.solver, start, HIGHS_OPTIONS)
        if solution.values is not None:
            best = max(best, marginals.assignment(solution.values), key=total.value)
            bound = min(bound, max(solution.upper_bound, total.value(best)))
        return Answer(tables.graphs(original_values(dual.domains, best)), bound, "mip")
