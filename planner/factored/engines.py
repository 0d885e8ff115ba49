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
from planner.reductions.flatten import flat_entries, flattened
from planner.reductions.joint import joint_process

ProcessEngine: TypeAlias = Callable[[Process, Memory, str, Control, str | None], Answer]

# Without a time limit, `auto` gives this long to methods whose running time it cannot foresee.
AUTO_SECONDS = 60.0
MAX_FLAT_ENTRIES = 300_000
_MAX_ELIMINATION_WORK = 200 * SECOND
_MAX_MIP_WEIGHTS = 500_000


def factored_answer(
    model: FactoredModel,
    memory: Memory,
    engine: str,
    control: Control,
    solver: str | None = None,
    flat_engine: ProcessEngine | None = None,
) -> Answer:
    """`flat_engine` solves the flattened model, where the team is small and its value tables are not."""
    solve = _Solve(model, memory, engine, control, solver)
    try:
        answer = solve.by_tables()
    except StoppedError:
        answer = solve.local()
    except TooLargeError:
        solve.limit_auto()
        if flat_engine and flat_entries(model) <= MAX_FLAT_ENTRIES:
            answer = solve.flat(flat_engine)
        elif engine == "auto":
            answer = solve.local()
        else:
            raise
    return answer if memory == 0 else dataclasses.replace(answer, graphs=tuple(map(compacted, answer.graphs)))


@dataclasses.dataclass
class _Solve:
    model: FactoredModel
    memory: Memory
    engine: str
    control: Control
    solver: str | None
    _local: Answer | None = None

    def by_tables(self) -> Answer:
        tables = ValueTables(self.model, self.memory, known=True)
        total = tables.local_sum()
        plan = None if self.engine == "mip" else self._elimination(total, 3 * tables.largest)
        # The dual keeps every table, and a copy of each while it shrinks them.
        room = self.control.memory_bytes // 20
        if not plan or (plan.work > SECOND + 50 * total.entries and total.entries <= room):
            advice = "reduce the horizon or the memory, or raise --memory-limit"
            require_within("entries of the value tables", total.entries, room, advice)
            self._prepare_for(tables.multiplications + 10 * total.entries)
            return self._narrowed(tables, Dual(total, self.control))
        require_within("multiplications for the value tables", tables.multiplications, _MAX_ELIMINATION_WORK)
        self._prepare_for(tables.multiplications + plan.work)
        value, assignment = plan.maximise(total.tables, self.control)
        return Answer(tables.graphs(assignment), value, "search")

    def local(self) -> Answer:
        if self._local is None or not self.control.stopped:
            self._local = self._better(local_answer(self.model, self.memory, self.control))
        return self._local

    def flat(self, flat_engine: ProcessEngine) -> Answer:
        local = self.local()
        try:
            process = joint_process(flattened(self.model))
            return self._better(flat_engine(process, self.memory, self.engine, self.control, self.solver))
        except TooLargeError:
            if self.engine != "auto":
                raise
            return local

    def limit_auto(self) -> None:
        if self.engine == "auto" and self.control.time_limit == math.inf:
            self.control.time_limit = self.control.seconds + AUTO_SECONDS

    def _prepare_for(self, work: int) -> None:
        """Work that is cut short leaves nothing, so find a good policy first if that may happen."""
        if work > SECOND * min(5.0, self.control.seconds_left / 3):
            self._local = local_answer(self.model, self.memory, self.control, quick=True)

    def _better(self, answer: Answer) -> Answer:
        """The better policy and the lower bound of `answer` and the local one."""
        if self._local is None:
            return answer
        best = max(answer, self._local, key=lambda each: agent_values(self.model, each.graphs).sum())
        return Answer(best.graphs, min(answer.upper_bound, self._local.upper_bound), answer.engine)

    def _elimination(self, total: LocalSum, other_entries: int) -> Elimination | None:
        plan = plan_elimination(total.sizes, total.scopes)
        fits = plan and plan.peak_bytes + 8 * other_entries <= 0.8 * self.control.memory_bytes
        return plan if plan and fits and plan.work <= _MAX_ELIMINATION_WORK else None

    def _narrowed(self, tables: ValueTables, dual: Dual) -> Answer:
        self.limit_auto()
        with contextlib.suppress(StoppedError):
            plan = None
            while not dual.finished and not (plan and plan.work < SECOND):
                if dual.improve() or dual.finished:
                    plan = None if self.engine == "mip" else self._elimination(dual.total, dual.total.entries)
            if plan and not dual.closed:
                value, assignment = plan.maximise(dual.total.tables, self.control)
                return Answer(tables.graphs(original_values(dual.domains, assignment)), value, "search")
            if self.engine == "mip" or (self.engine == "auto" and not dual.closed):
                return self._better(self._by_mip(tables, dual))
        if dual.upper_bound == math.inf:
            return self.local()
        engine = "mip" if self.engine == "mip" else "search"
        return self._better(Answer(tables.graphs(dual.assignment), dual.upper_bound, engine))

    def _by_mip(self, tables: ValueTables, dual: Dual) -> Answer:
        from planner.factored.marginals import HIGHS_OPTIONS, add_marginals
        from planner.programs.program import ProgramBuilder
        from planner.programs.solvers import solve_program

        total, best, bound = dual.contenders(), dual.best, dual.upper_bound
        if sum(np.count_nonzero(table > -np.inf) for table in total.tables) <= _MAX_MIP_WEIGHTS:
            builder = ProgramBuilder()
            marginals = add_marginals(builder, total)
            start = marginals.start(best, builder.column_count)
            solution = solve_program(builder.build(), self.control, self.solver, start, HIGHS_OPTIONS)
            if solution.values is not None:
                best = max(best, marginals.assignment(solution.values), key=total.value)
                bound = min(bound, max(solution.upper_bound, total.value(best)))
        return Answer(tables.graphs(original_values(dual.domains, best)), bound, "mip")
