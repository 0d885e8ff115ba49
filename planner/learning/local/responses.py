"""What a best response needs: the confidence sets that bear on one agent, and the value over them.

The others keep to their present policies. The search over the sets is the shared optimistic one, so it
is a heuristic; the best policy at any one point of the sets is exact.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from estimation.episodes import Episodes
from estimation.likelihood_set import LikelihoodSet
from estimation.sequences import Steps
from estimation.sequential import SequentialFit
from instances.arrays import Floats
from instances.models.base import Model
from planner.learning.optimism.ascent import Objective, ascend
from planner.learning.optimism.landscape import Landscape
from planner.learning.optimism.optimist import Selection, optimistic_selection
from planner.learning.pacing import visits_of
from planner.learning.protocol import Decision, Play, Task
from planner.policies.graph import Graph, Graphs, Layer, stochastic_graph

_SCREENED, _SCREENING_SWEEPS, _PROMOTED = 24, 2, 2
_FEW_VISITS = 8


def replaced(graphs: Graphs, agent: int, graph: Graph) -> Graphs:
    return (*graphs[:agent], graph, *graphs[agent + 1 :])


def share_of_delta(number: int, agents: int) -> float:
    """For the `number`-th of an endless series, from 1, that is likely to be as long as there are agents."""
    return agents / ((number + agents - 1) * (number + agents))


class ResponseLandscape(Landscape):
    """The team's value as `agent` alone changes its policy; with a `baseline` policy, the gain over that.

    A gain is far better determined than a value, as all that both policies share cancels.
    """

    def __init__(self, shape: Model, graphs: Graphs, agent: int, baseline: Graph | None) -> None:
        self.shape, self.graphs, self.agent, self.baseline = shape, graphs, agent, baseline

    @abstractmethod
    def values(self, own: Sequence[Graph]) -> Objective:
        """The objective for these policies of the agent; with a baseline, any term that they share may be left out."""

    @abstractmethod
    def respond(self, point: Floats) -> Graph:
        """The agent's best policy if `point` were the truth."""

    def objective(self, policies: Sequence[Graphs]) -> Objective:
        own = [graphs[self.agent] for graphs in policies]
        if self.baseline is None:
            return self.values(own)
        both, count = self.values(own + [self.baseline] * len(own)), len(own)

        def gains(points: Floats) -> tuple[Floats, Floats]:
            values, gradients = both(np.concatenate([points, points]))
            return values[:count] - values[count:], gradients[:count] - gradients[count:]

        return gains

    def value(self, graph: Graph, point: Floats) -> float:
        return float(self.objective([replaced(self.graphs, self.agent, graph)])(point[None])[0][0])

    def plan(self, point: Floats) -> Graphs:
        return replaced(self.graphs, self.agent, self.respond(point))

    def probes(self, rng: np.random.Generator) -> list[Graphs]:
        shapes = [layer.choice.shape[1:] for layer in self.graphs[self.agent]]
        uniform = stochastic_graph([np.full(shape, 1 / shape[1]) for shape in shapes])
        return [replaced(self.graphs, self.agent, uniform)]


class Responses(ABC):
    """The fits behind every agent's best response to `graphs`, the team's present policy."""

    notes: tuple[str, ...] = ()
    forgettable = 0.0

    def __init__(self, task: Task, graphs: Graphs) -> None:
        self.task, self.graphs = task, graphs

    @abstractmethod
    def fits(self, agent: int) -> list[SequentialFit]:
        """In the order in which the landscape's points hold their parameters."""

    @abstractmethod
    def landscape(self, agent: int, baseline: Graph | None) -> ResponseLandscape: ...

    @abstractmethod
    def parameters(self, truth: Any, graphs: Graphs, agent: int) -> list[Floats]:
        """What `fits(agent)` should find in a model while the others play `graphs`. For the referee alone."""

    @abstractmethod
    def observe(self, episodes: Episodes, agents: Sequence[int]) -> None:
        """Give episodes to the responses of `agents`. For each of them, all others played the present policy."""

    def adopt(self, agent: int, graph: Graph) -> Iterable[int]:
        """Change the present policy, and return the agents whose best responses may change."""
        self.graphs = replaced(self.graphs, agent, graph)
        return range(len(self.graphs))

    def explore(self, play: Play, agent: int, chosen: Selection, count: int) -> None:
        self.observe(play(chosen.graphs, count), [agent])

    def survey(self, play: Play) -> None:  # noqa: B027
        """Play whatever the fits need beside the present policy and the responses."""

    def outsiders(self, agent: int) -> list[int]:
        """The agents who bear on this one's response and are beyond its influence."""
        return []

    def earners(self, agent: int) -> list[int]:
        """The columns of the rewards that this agent's actions can move."""
        return list(range(len(self.graphs) if self.task.shape.observes_first else 1))

    def model(self) -> Model | None:
        """The fitted model of the whole team, if there is one."""
        return None

    @property
    def per_step(self) -> bool:
        return any(fit.shape.per_step for agent in range(len(self.graphs)) for fit in self.fits(agent))

    def sets(self, agent: int) -> list[LikelihoodSet]:
        return [fit.confidence_set(self.forgettable) for fit in self.fits(agent)]

    def visits(self, agent: int) -> Floats:
        return visits_of(self.fits(agent))

    def select(self, landscape: ResponseLandscape, around: Graph) -> Selection:
        """The optimistic response, searched for also among the single changes to the policy `around`."""
        sets = self.sets(landscape.agent)
        changes = _single_changes(around, self.task.shape.horizon - self.task.shape.observes_first, self.task.rng)
        policies = [replaced(self.graphs, landscape.agent, graph) for graph in changes]
        if len(policies) > _PROMOTED:
            starts = np.tile(centre_of(sets), (len(policies), 1))
            values = ascend(sets, landscape.objective(policies), starts, _SCREENING_SWEEPS).values
            policies = [policies[k] for k in np.argsort(-values, kind="stable")[:_PROMOTED]]
        return optimistic_selection(self.task, landscape, sets, policies)

    def decision(self, agent: int, chosen: Selection, value: float | None, **details: Any) -> Decision:
        graphs = self.graphs

        def covers(truth: Model) -> bool:
            return all(map(LikelihoodSet.contains, chosen.sets, self.parameters(truth, graphs, agent)))

        details |= {"agent": self.task.shape.agents[agent].name, "beta": max(each.beta for each in chosen.sets)}
        return Decision(chosen.graphs, value, covers, chosen.program, chosen.cone_programs, details)


def feed(fit: SequentialFit, steps: Steps) -> None:
    """Observe, refitting whenever the visits to some cell have grown by half.

    A new policy brings many visits to rows that are barely fitted, and each poor score widens the set.
    The sets are valid only if the times of the refits, too, follow from episodes already observed.
    """
    before = fitted = fit.data.visits
    done, room = 0, 2 * _FEW_VISITS
    while True:
        fit.observe(steps.part(done, done + room))
        done += room
        if done >= len(steps.moves):
            return
        visits = fit.data.visits
        if (visits > 1.5 * fitted + _FEW_VISITS).any():
            fit.refit()
            fitted = visits
        room = int(done * ((visits + _FEW_VISITS) / (visits - before + 1e-6)).min(initial=len(steps.moves)))


def centre_of(sets: Sequence[LikelihoodSet]) -> Floats:
    return np.concatenate([each.centre for each in sets])


def _single_changes(graph: Graph, steps: int, rng: np.random.Generator) -> list[Graph]:
    """The policy with another action for one observation at one of the first `steps`; a sample, if they are many."""
    places = [
        (h, seen, action)
        for h, layer in enumerate(graph[:steps])
        for seen, action in itertools.product(*map(range, layer.choice.shape[1:]))
        if layer.choice[:, seen, action].min() < 1
    ]
    changed = []
    for k in np.sort(rng.permutation(len(places))[:_SCREENED]):
        h, seen, action = places[k]
        choice, successor = graph[h].choice.copy(), graph[h].successor.copy()
        successor[:, seen, action] = successor[np.arange(len(choice)), seen, choice[:, seen].argmax(axis=1)]
        choice[:, seen] = np.arange(choice.shape[2]) == action
        changed.append((*graph[:h], Layer(choice, successor), *graph[h + 1 :]))
    return changed
