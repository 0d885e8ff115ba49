"""Best responses in a team that acts first, as in .dpomdp and .pomdp files, from one model of the whole team.

Emissions depend on the last joint action there, so the pairwise reduction fails. The team is one hidden
chain over joint actions and observations, exponential in the agents, and every episode stays valid for it.
The team's reward is one more emission: the learner sees it, and the policies do not. The reward function
is known, so that emission is fixed, and it also names the hidden states.
"""

import functools
from collections.abc import Sequence

import numpy as np

from estimation.episodes import Episodes
from estimation.sequential import SequentialFit
from instances.arrays import Floats
from instances.errors import InputError
from instances.models.decpomdp import DecPOMDP
from planner.core.control import Control
from planner.equilibria.responders import responder
from planner.learning.local.chain_value import add_values, joint_rules, rules_of
from planner.learning.local.responses import ResponseLandscape, Responses, feed
from planner.learning.local.team_chain import TeamChain
from planner.learning.optimism.ascent import Objective
from planner.learning.pacing import largest_batch
from planner.learning.protocol import Play, Task
from planner.policies.graph import Graph, Graphs
from planner.policies.policy import Policy

# The share of all episodes in which everyone plays at random, unless it is short by only a few.
_SURVEYED, _FEW_EPISODES = 0.2, 16


class WholeTeamResponses(Responses):
    notes = (
        "Agents act first here, so the pairwise reduction fails and one model of the whole team was fitted, "
        "with the team's reward as one more emission. This is outside the paper's guarantee.",
    )

    def __init__(self, task: Task, graphs: Graphs, delta: float) -> None:
        if task.settings.alpha:
            raise InputError("--alpha is for emissions that depend on the state alone, and here agents act first")
        super().__init__(task, graphs)
        assert isinstance(task.shape, DecPOMDP)
        self.layout = TeamChain(task.shape, task.settings.per_step)
        self._fit = task.new_fit(self.layout.chain, delta)
        self._surveyed = 0

    def fits(self, agent: int) -> list[SequentialFit]:
        return [self._fit]

    def landscape(self, agent: int, baseline: Graph | None) -> ResponseLandscape:
        return _TeamLandscape(self, agent, baseline)

    def parameters(self, truth: DecPOMDP, graphs: Graphs, agent: int) -> list[Floats]:
        return [self.layout.parameters(truth)]

    def observe(self, episodes: Episodes, agents: Sequence[int]) -> None:
        feed(self._fit, self.layout.steps(episodes))

    def survey(self, play: Play) -> None:
        """Random play reaches every row. The optimistic search is local, and overlooks some unplayed ones."""
        shape = self.task.shape
        while (lacking := int(_SURVEYED * self._fit.data.episodes) - self._surveyed) > _FEW_EPISODES:
            count = min(lacking, largest_batch(shape))
            self.observe(play(Policy.uniform(shape).graphs, count), ())
            self._surveyed += count

    def model(self) -> DecPOMDP:
        return self.layout.model(self._fit.theta)


class _TeamLandscape(ResponseLandscape):
    def __init__(self, responses: WholeTeamResponses, agent: int, baseline: Graph | None) -> None:
        super().__init__(responses.task.shape, responses.graphs, agent, baseline)
        self._layout, counts = responses.layout, self.shape.observation_counts
        self._rules = [rules_of(graph, False, seen) for graph, seen in zip(self.graphs, counts, strict=True)]

    def values(self, own: Sequence[Graph]) -> Objective:
        rules = list(self._rules)
        rules[self.agent] = np.array([rules_of(g, False, self.shape.observation_counts[self.agent]) for g in own])
        joint = functools.reduce(joint_rules, rules)

        def objective(points: Floats) -> tuple[Floats, Floats]:
            values, gradients = np.zeros(len(points)), np.zeros(points.shape)
            add_values(np.ascontiguousarray(points), 0, joint, values, gradients, *self._layout.course)
            return values, gradients

        return objective

    def respond(self, point: Floats) -> Graph:
        team = responder(self._layout.model(point), 0, Control())
        team.start(self.graphs)
        return team.respond(self.agent).graph
