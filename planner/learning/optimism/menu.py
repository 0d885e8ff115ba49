"""The joint choice of candidate models and a policy, as a sum of local tables and as a MIP.

Exact over the candidates offered. Elimination solves it; the MIP is the same problem in a form that
any solver reads. The bottleneck is the number of entries in the tables.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from estimation.likelihood_set import LikelihoodSet
from instances.arrays import Floats, Ints
from planner.factored.elimination import Elimination
from planner.factored.marginals import HIGHS_OPTIONS, Marginals, add_marginals
from planner.factored.sums import LocalSum, original_values
from planner.learning.optimism.ascent import spans_of
from planner.policies.graph import Graphs
from planner.programs.program import Keys, Program, ProgramBuilder, Vocabulary
from planner.programs.solvers import solve_program


@dataclass(frozen=True, eq=False)
class Menu:
    """Variable `pickers[i]` of `total` says from which of the points `candidates[k]` set i takes its model."""

    candidates: Floats
    total: LocalSum
    elimination: Elimination
    pickers: Sequence[int]
    graphs: Callable[[Ints], Graphs]
    labels: Callable[[], Sequence[tuple[str, Keys]]]

    def best(self) -> tuple[float, Ints]:
        return self.elimination.maximise(self.total.tables)

    def point(self, sets: Sequence[LikelihoodSet], assignment: Ints) -> Floats:
        spans = spans_of([each.shape.size for each in sets])
        return np.concatenate([self.candidates[assignment[v], s] for v, s in zip(self.pickers, spans, strict=True)])

    def program(self, sets: Sequence[LikelihoodSet], vocabulary: Vocabulary | None = None) -> Program:
        """The whole MIP, without presolve."""
        domains = [np.arange(size) for size in self.total.sizes]
        builder, columns = self._written(sets, self.total, domains, self.labels())
        return builder.build(lambda values: self.graphs(columns.assignment(values)), vocabulary)

    def best_by_mip(self, sets: Sequence[LikelihoodSet], solver: str | None) -> tuple[float, Ints]:
        """Elimination is the presolve and the warm start: each variable keeps its best value and closest rival."""
        _, start = self.best()
        domains = _with_rivals(self.total, start)
        builder, columns = self._written(sets, self.total.restricted(domains), domains, None)
        within = np.array([np.searchsorted(domain, value) for domain, value in zip(domains, start, strict=True)])
        warm = columns.start(within, builder.column_count)
        solution = solve_program(builder.build(), solver=solver, start=warm, highs_options=HIGHS_OPTIONS)
        if solution.values is None:
            raise RuntimeError("the solver found no choice of models and policy, though it was given one")
        chosen = original_values(domains, columns.assignment(solution.values))
        return self.total.value(chosen), chosen

    def _written(
        self,
        sets: Sequence[LikelihoodSet],
        total: LocalSum,
        domains: Sequence[Ints],
        labels: Sequence[tuple[str, Keys]] | None,
    ) -> tuple[ProgramBuilder, Marginals]:
        builder = ProgramBuilder()
        columns = add_marginals(builder, total, labels)
        # Each coefficient is a candidate's log-likelihood less the threshold, as both are large and close.
        rows = builder.rows("likelihood", len(sets), lower=0.0, keys={"set": np.arange(len(sets))})
        spans = spans_of([each.shape.size for each in sets])
        for row, members, span, v in zip(rows, sets, spans, self.pickers, strict=True):
            builder.add(row, columns.indicators[v], [members.slack(each) for each in self.candidates[domains[v], span]])
        return builder, columns


def _with_rivals(total: LocalSum, best: Ints) -> list[Ints]:
    """For each variable, its value in `best` and the value that loses least when it alone changes."""
    scores = [np.zeros(size) for size in total.sizes]
    for scope, table in zip(total.scopes, total.tables, strict=True):
        for v in scope:
            scores[v] += table[tuple(slice(None) if u == v else best[u] for u in scope)]
    for own, value in zip(scores, best, strict=True):
        own[value] = np.inf
    return [np.sort(np.argsort(-own, kind="stable")[:2]) for own in scores]
