"""`knapsack-l1`: a likelihood set for the POMDP, and an L1 ball around each empirical budget row.

The shared search finds candidate POMDPs and a policy. The policy is then chosen for the relaxed
problem, in which the balls are linear (see `program`). Its value is an upper bound on what that policy
earns over the balls with that POMDP; averaging the rows that it used extracts a true member, whose
value is given too. The choice is a local search: the MIP reopens only the rules that are closest.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from estimation.l1_ball import WHOLE_SIMPLEX, L1Ball, fixed_radius, paper_radius, row_visits
from estimation.likelihood_set import LikelihoodSet
from estimation.sequences import Sequences
from instances.arrays import Floats
from planner.learning.knapsack.mle import KnapsackMLE
from planner.learning.knapsack.passes import flow_of, improved, value_of
from planner.learning.knapsack.presolve import narrowed
from planner.learning.knapsack.program import BallProgram, Question
from planner.learning.optimism.optimist import optimistic_selection
from planner.learning.protocol import Conclusion, Decision
from planner.programs.program import Program
from planner.programs.solvers import solve_program
from planner.solving.vocabulary import vocabulary_of

# The start is nearly always the optimum, so time spent looking for better ones is lost.
_HIGHS_OPTIONS: dict[str, Any] = {
    **{f"mip_heuristic_run_{name}": False for name in ("feasibility_jump", "rins", "rens", "root_reduced_cost")},
    "mip_heuristic_effort": 0.0,
    "mip_allow_restart": False,
    "mip_detect_symmetry": False,
    "mip_pscost_minreliable": 0,
}


class KnapsackL1(KnapsackMLE):
    bounds: dict[str, float]
    failed_programs = 0

    def select(self) -> Decision:
        lattice, members = self.landscape.lattice, self.fits[0].confidence_set()
        balls = [self._ball(fit.data, fit.delta) for fit in self.fits[1:]]
        sets: list[Any] = [members, *balls]
        searching = dataclasses.replace(
            self.task, settings=dataclasses.replace(self.task.settings, engine="search", solver=None)
        )
        found = optimistic_selection(searching, self.landscape, sets, self.earlier)
        question = self._question(members, balls, found.point, lattice.play(found.graphs))
        point, play = self._chosen(question)
        flow = flow_of(lattice.network, point, play, question.radii)
        self.models = [point[lattice.spans[0]], *self._extracted(balls, flow.gradient)]
        extracted = value_of(lattice.network, np.concatenate(self.models), play)
        self.earlier, self.bounds = [lattice.graphs(play)], {"upper_bound": flow.value, "extracted_value": extracted}
        return Decision(
            self.earlier[0],
            flow.value,
            lambda truth: all(each.contains(own) for each, own in zip(sets, self.parameters(truth), strict=True)),
            lambda: self._whole_program(dataclasses.replace(question, play=play)),
            lambda: [members.optimistic_program(flow.gradient[lattice.spans[0]], point[lattice.spans[0]]).problem],
            {"beta": members.beta, "extracted_value": extracted},
        )

    def conclude(self) -> Conclusion:
        conclusion = super().conclude()
        note = (
            "Optimistic values are upper bounds, as they let budgets depend on the hidden state and on each other. "
            "The last was {upper_bound:.6g}; under the extracted model its policy earns {extracted_value:.6g}."
        )
        notes = (*conclusion.notes, note.format(**self.bounds))
        if self.failed_programs:
            notes += (f"The solver failed on {self.failed_programs} MIPs, whose rounds played the search's policy.",)
        return dataclasses.replace(conclusion, notes=notes, details=self.bounds)

    def _ball(self, data: Sequences, delta: float) -> L1Ball:
        like, settings, (rule, number) = self.like, self.task.settings, dataclasses.astuple(self.threshold)
        if rule == "anytime":
            return L1Ball.anytime(data, delta)
        if rule == "fixed":
            return L1Ball(data, fixed_radius(row_visits(data), number))
        capacity, choices = data.shape.states - 1, math.prod(data.shape.transitions[1:])
        log_term = math.log(capacity * choices * settings.episodes * like.horizon * len(like.budgets) / settings.delta)
        # The constant belongs to the POMDP's radius; this one has none.
        return L1Ball(data, paper_radius(row_visits(data), capacity, log_term))

    def _question(self, members: LikelihoodSet, balls: Sequence[L1Ball], found: Floats, play: Floats) -> Question:
        """The whole problem over the search's POMDP and the one that a further step reaches, best first."""
        lattice, own = self.landscape.lattice, self.landscape.lattice.spans[0]
        point = np.concatenate([found[own], *(ball.centre for ball in balls)])
        radii = np.concatenate([np.full(own.stop, WHOLE_SIMPLEX), *(ball.radii[ball.shape.row_of] for ball in balls)])
        play = improved(lattice.network, point, play, radii)[1]
        slope, stepped = flow_of(lattice.network, point, play, radii).gradient[own], point.copy()
        if self.task.settings.engine == "search":
            stepped[own] = members.furthest(point[None, own], slope[None])[0]
        elif (by_cone := members.furthest_by_cone(point[own], slope, self.task.cones)) is not None:
            point[own] = stepped[own] = by_cone
        value, better = improved(lattice.network, stepped, play, radii)
        if value >= value_of(lattice.network, point, play, radii):
            point, stepped, play = stepped, point, better
        candidates = np.array([point] if np.array_equal(point, stepped) else [point, stepped])
        slacks = np.array([members.slack(each[own]) for each in candidates])
        everything = np.ones(len(play), dtype=np.bool_)
        return Question(lattice, candidates, slacks, radii, play, everything, len(lattice.network.rows))

    def _chosen(self, question: Question) -> tuple[Floats, Floats]:
        """A point and a play."""
        if self.task.settings.engine == "search":
            return question.candidates[0], question.play
        program = BallProgram(narrowed(question))
        built, solver = program.builder.build(), self.task.settings.solver
        # Flows can be as small as the solver's tolerances, and its presolve may then call the program infeasible.
        for options in (_HIGHS_OPTIONS, _HIGHS_OPTIONS | {"presolve": "off"}):
            values = solve_program(built, solver=solver, start=program.start(0), highs_options=options).values
            if values is not None:
                return question.candidates[program.candidate(values)], program.play(values)
        self.failed_programs += 1
        return question.candidates[0], question.play

    def _extracted(self, balls: Sequence[L1Ball], flows: Floats) -> list[Floats]:
        """Each row's mean over the spots that used it, weighted by their flow. Balls are convex, so it is a member."""
        used = [flows[span] for span in self.landscape.lattice.spans[1:]]
        return [
            np.where(ball.shape.row_sums(own) > 0, ball.shape.normalised(own), ball.centre)
            for ball, own in zip(balls, used, strict=True)
        ]

    def _whole_program(self, question: Question) -> Program:
        program = BallProgram(question)
        return program.builder.build(lambda at: question.lattice.graphs(program.play(at)), vocabulary_of(self.like))
