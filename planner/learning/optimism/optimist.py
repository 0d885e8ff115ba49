"""Searches for the policy, and the models in the confidence sets, with the highest value.

Climb from the fit under several policies; let a menu choose among the points reached, and a policy
with them; climb again under that policy; repeat while points wait. The sets are not
convex, so this is a heuristic: the value found is attained, and a higher one may exist. With the MIP
engine, cone programs then take the finalists' last step and the MIP makes the choice.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimation.likelihood_set import LikelihoodSet
from instances.arrays import Floats
from planner.learning.optimism.ascent import ascend, cone_stepped, spans_of
from planner.learning.optimism.landscape import Landscape
from planner.learning.optimism.menu import Menu
from planner.learning.protocol import Task
from planner.policies.graph import Graphs
from planner.programs.program import Program
from planner.solving.vocabulary import vocabulary_of


@dataclass(frozen=True, eq=False)
class Selection:
    """`value` is what `graphs` earns at `point`, whose parts are members of `sets`; `menu` made the choice."""

    landscape: Landscape
    sets: Sequence[LikelihoodSet]
    graphs: Graphs
    point: Floats
    value: float
    menu: Menu

    @property
    def models(self) -> list[Floats]:
        """Each set's parameters."""
        return self._parts(self.point)

    def program(self) -> Program:
        return self.menu.program(self.sets, vocabulary_of(self.landscape.shape))

    def cone_programs(self) -> list[Any]:
        """For each set, the cvxpy problem of the optimistic step at the chosen model and policy."""
        slopes = self._parts(self.landscape.objective([self.graphs])(self.point[None])[1][0])
        steps = zip(self.sets, slopes, self.models, strict=True)
        return [members.optimistic_program(slope, model).problem for members, slope, model in steps]

    def _parts(self, flat: Floats) -> list[Floats]:
        return [flat[span] for span in spans_of([each.shape.size for each in self.sets])]


def optimistic_selection(
    task: Task, landscape: Landscape, sets: Sequence[LikelihoodSet], earlier: Sequence[Graphs] = ()
) -> Selection:
    """`earlier` are further policies to climb under, such as the last round's."""
    centre = np.concatenate([each.centre for each in sets])
    policies = [landscape.plan(centre), *earlier, *landscape.probes(task.rng)]
    climb = ascend(sets, landscape.objective(policies), np.tile(centre, (len(policies), 1)), task.settings.sweeps)
    # The greedy policy's point goes first, so that the choice is never worth less than the fit's optimum.
    order = [0, *(1 + np.argsort(-climb.values[1:], kind="stable"))]
    point, waiting = climb.points[0], climb.points[order[1:]]
    while True:
        offered, waiting = waiting[: landscape.breadth - 1], waiting[landscape.breadth - 1 :]
        best = _chosen(landscape, sets, np.vstack([point, offered]))
        if not len(waiting):
            break
        point = ascend(sets, landscape.objective([best.graphs]), best.point[None], 1).points[0]
    if task.settings.engine == "search":
        return best
    rival = order[min(1, len(order) - 1)]
    objective = landscape.objective([best.graphs, policies[rival]])
    finalists = cone_stepped(sets, objective, np.vstack([best.point, climb.points[rival]]), task.cones)
    return _chosen(landscape, sets, finalists, task)


def greedy_selection(task: Task, landscape: Landscape, sets: Sequence[LikelihoodSet]) -> Selection:
    """The best policy at the sets' centres."""
    centre = np.concatenate([each.centre for each in sets])
    return _chosen(landscape, sets, centre[None], task if task.settings.engine == "mip" else None)


def _chosen(
    landscape: Landscape, sets: Sequence[LikelihoodSet], candidates: Floats, by_mip: Task | None = None
) -> Selection:
    menu = landscape.menu(candidates, len(sets))
    value, assignment = menu.best_by_mip(sets, by_mip.settings.solver) if by_mip else menu.best()
    return Selection(landscape, sets, menu.graphs(assignment), menu.point(sets, assignment), value, menu)
