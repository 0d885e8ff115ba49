"""One best response by itself: optimistic MLE for one agent while the others keep to a given policy.

This is the routine whose regret Theorems D.1 and E.1 bound, so it is optimistic about the value, and
plays a fixed number of episodes. In a factored team its first sqrt(T) episodes, under the given policy,
fit the agents whom it cannot influence. It ends with the best response to its fit.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

from estimation.episodes import Episodes
from instances.errors import InputError
from instances.models.base import Model
from instances.models.factored import FactoredModel
from planner.equilibria.response import best_response
from planner.evaluation.value import evaluate
from planner.learning.learn import learn
from planner.learning.local.factored import FactoredResponses
from planner.learning.local.memoryless import memoryless_responses
from planner.learning.local.responses import Responses, centre_of, replaced
from planner.learning.pacing import pace
from planner.learning.protocol import Conclusion, Decision, Learner, Play, Scratch, Task
from planner.learning.run import Run
from planner.policies.given import GivenPolicy, given_graphs
from planner.policies.graph import Graph, memoryless_graph
from planner.policies.policy import Policy


class BestResponse:
    """With `replay`, those whom the agent cannot influence repeat the actions of one episode for good.

    That is the published procedure. It never learns the inputs which that episode lacks.
    """

    def __init__(self, task: Task, policy: GivenPolicy, agent: int, replay: bool = False) -> None:
        graphs, delta = given_graphs(task.shape, policy), task.settings.delta
        if not 0 <= agent < len(graphs):
            raise InputError(f"the agent must be an index from 0 to {len(graphs) - 1}, not {agent!r}")
        self.responses: Responses = (
            FactoredResponses(task, graphs, delta, whole=True)
            if isinstance(task.shape, FactoredModel)
            else memoryless_responses(task, graphs, delta)
        )
        self._agent, self._last, self._latest = agent, graphs[agent], Scratch()
        self._fitting, self._replay = bool(self.responses.outsiders(agent)), replay
        self._replayed: dict[int, Graph] = {}
        self._episodes = 0

    def select(self) -> Decision:
        if self._fitting:
            return Decision(self.responses.graphs, details={"stage": "fit"})
        chosen = self.responses.select(self.responses.landscape(self._agent, None), self._last)
        self._latest["selection"], self._last = chosen, chosen.graphs[self._agent]
        return self.responses.decision(self._agent, chosen, chosen.value, stage="respond")

    def gather(self, decision: Decision, play: Play) -> None:
        if self._fitting:
            self._fitting = False
            self._fit(play(decision.graphs, math.isqrt(self.responses.task.settings.episodes)))
            return
        played = tuple(self._replayed.get(m, graph) for m, graph in enumerate(decision.graphs))
        chosen = dataclasses.replace(self._latest["selection"], graphs=played)

        def advance(count: int) -> None:
            self._episodes += count
            self.responses.explore(play, self._agent, chosen, count)

        pace(advance, lambda: self.responses.visits(self._agent), self._episodes, self.responses.task.shape)

    def conclude(self) -> Conclusion:
        responses = self.responses
        centre = centre_of(responses.sets(self._agent))
        graphs = responses.landscape(self._agent, None).plan(centre)
        return Conclusion(graphs, responses.model(), per_step=responses.per_step, notes=responses.notes)

    def _fit(self, episodes: Episodes) -> None:
        outsiders, shape = self.responses.outsiders(self._agent), self.responses.task.shape
        assert isinstance(self.responses, FactoredResponses)
        self.responses.feed(episodes, outsiders)
        for m in outsiders if self._replay else ():
            rules = episodes.actions[-1, :, m, None].repeat(shape.observation_counts[m], axis=1)
            self._replayed[m] = memoryless_graph(rules, shape.action_counts[m])


def learn_response(
    model: Model,
    policy: GivenPolicy,
    agent: int,
    episodes: int,
    *,
    routine: Callable[..., Learner] = BestResponse,
    replay: bool = False,
    **options: Any,
) -> Run:
    """Run `routine(task, policy=, agent=)` with the options of `learn`.

    The run's optimum is the exact best response, and its regret is measured against that.
    """
    best = best_response(model, policy, agent, options.get("memory", 0)).value
    factory = functools.partial(routine, policy=policy, agent=agent, **({"replay": True} if replay else {}))
    run = learn(model, factory, episodes, **options)
    for each in run.rounds:
        if each.regret is not None and run.optimal_value is not None:
            each.regret -= each.episodes * (run.optimal_value - best)
    uniform = replaced(given_graphs(model, policy), agent, given_graphs(model, "uniform")[agent])
    return dataclasses.replace(
        run,
        settings=dataclasses.replace(run.settings, algorithm="best-response"),
        optimal_value=best,
        random_value=evaluate(model, Policy.of(model, uniform)),
    )
