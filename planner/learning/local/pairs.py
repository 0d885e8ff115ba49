"""Best responses in a team with a shared state, from one confidence set for each agent and each pair.

The value is the sum of the agents' shares, and agent m's share depends on its chain with the central
agent alone. A pair's chain serves both its members, and lasts until a third agent changes its policy.
Nothing here grows faster than the number of pairs. Fitting them all is the bottleneck.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import block_diag, csr_array

from estimation.chain import ChainShape
from estimation.episodes import Episodes
from estimation.likelihood import expected_counts
from estimation.sequences import Steps
from estimation.sequential import SequentialFit
from instances.arrays import Bools, Floats, Ints
from instances.models.base import at_step
from instances.models.decpomdp import DecPOMDP
from planner.core.control import Control
from planner.core.process import Process, Step, make_step
from planner.learning.local.chain_value import add_values, joint_rules, rules_of
from planner.learning.local.pairwise import Group, group_course, group_of, group_reward, pairwise_models
from planner.learning.local.responses import ResponseLandscape, Responses, feed, share_of_delta
from planner.learning.optimism.ascent import Objective, spans_of
from planner.learning.protocol import Task
from planner.policies.graph import Graph, Graphs, memoryless_graph
from planner.solving.engines import process_answer

# Up to this many policies, trying them all is quicker than setting up a search.
_FEW_POLICIES = 256
# One of n agents tends to move a transition by about 1 / n, which a multiple of n^2 visits cannot detect.
_CARRIED_VISITS = 3
# Expected counts of hidden states overstate what is known. Carried whole, they would pin the fit to its errors.
_CARRIED_SHARE = 0.02


class PairResponses(Responses):
    def __init__(self, task: Task, graphs: Graphs, delta: float) -> None:
        super().__init__(task, graphs)
        self._groups = [group_of(*pair) for pair in itertools.combinations_with_replacement(range(len(graphs)), 2)]
        self._delta, self._policies = delta, 1
        self._fits = {group: self._new_fit(group) for group in self._groups}

    def fits(self, agent: int) -> list[SequentialFit]:
        return [self._fits[group_of(agent, partner)] for partner in range(len(self.graphs))]

    def landscape(self, agent: int, baseline: Graph | None) -> ResponseLandscape:
        return _PairLandscape(self, agent, baseline)

    def parameters(self, truth: DecPOMDP, graphs: Graphs, agent: int) -> list[Floats]:
        found = []
        for fit, tables in zip(self.fits(agent), pairwise_models(truth, graphs, agent), strict=True):
            moves = tables.transition[: fit.shape.transitions[0]]
            found.append(fit.shape.flat(dataclasses.replace(tables, transition=moves)))
        return found

    def observe(self, episodes: Episodes, agents: Sequence[int]) -> None:
        shape, zeros = self.task.shape, np.zeros(episodes.actions.shape[:2], dtype=np.int32)
        # Laid out once for all groups: by agent, and with each action at the step that it leads to.
        arrays = episodes.observations, np.roll(episodes.actions, 1, axis=1)
        seen, played = (np.ascontiguousarray(np.moveaxis(array, 2, 0)) for array in arrays)
        blank = functools.cache(lambda chain: Steps.driven(chain, zeros, zeros))
        for group, fit in self._fits.items():
            if group[0] in agents or group[-1] in agents:
                moves, emits, _ = blank(fit.shape)
                moves = moves + _joint(played, group, shape.action_counts)
                feed(fit, Steps(moves, emits, _joint(seen, group, shape.observation_counts)))

    def adopt(self, agent: int, graph: Graph) -> Iterable[int]:
        self._policies += 1
        changed = np.array([(a.choice != b.choice).any() for a, b in zip(self.graphs[agent], graph, strict=True)])
        for group in self._groups:
            if agent not in group:
                old, self._fits[group] = self._fits[group], self._new_fit(group)
                _carry(old, self._fits[group], changed, _CARRIED_VISITS * len(self.graphs) ** 2)
        return super().adopt(agent, graph)

    def _new_fit(self, group: Group) -> SequentialFit:
        task, share = self.task, share_of_delta(self._policies, len(self.graphs))
        if task.settings.alpha and len(group) > 1:
            alpha = task.settings.alpha / math.sqrt(max(task.shape.observation_counts))
            task = dataclasses.replace(task, settings=dataclasses.replace(task.settings, alpha=alpha))
        return task.new_fit(self._chain(group), self._delta * share / len(self._groups))

    def _chain(self, group: Group) -> ChainShape:
        shape, per_step = self.task.shape, self.task.settings.per_step
        assert isinstance(shape, DecPOMDP)
        # The others' rules differ by step, and so does any transition that they are folded into.
        moves = max(shape.horizon - 1, 1) if per_step or len(group) < len(shape.agents) else len(shape.transitions)
        return ChainShape(
            len(shape.states),
            math.prod(shape.observation_counts[m] for m in group),
            (moves, math.prod(shape.action_counts[m] for m in group)),
            (shape.horizon if per_step else len(shape.signals),),
        )


def _carry(old: SequentialFit, new: SequentialFit, changed: Bools, visits: float) -> None:
    """Pass old episodes on as pseudo-counts: `visits` to a row, or more outside the transitions at `changed` steps.

    They only sharpen the predictions that set the threshold, so the new set is valid however stale they are.
    """
    counts = np.maximum(expected_counts(old.data, old.theta)[1] + old.prior - new.prior, 0.0)
    shares = np.full(len(counts), _CARRIED_SHARE)
    moves = new.shape.split(shares).transition
    moves[changed[: len(moves)]] = 0.0
    shares = np.maximum(shares, visits / np.maximum(new.shape.row_sums(counts), visits))
    new.prior, new.theta = new.prior + shares * counts, old.theta


def _joint(own: Ints, group: Group, counts: Sequence[int]) -> Ints:
    return own[group[0]] if len(group) == 1 else own[group[0]] * counts[group[1]] + own[group[1]]


class _PairLandscape(ResponseLandscape):
    def __init__(self, responses: PairResponses, agent: int, baseline: Graph | None) -> None:
        super().__init__(responses.task.shape, responses.graphs, agent, baseline)
        shape = self.shape
        self._chains = [fit.shape for fit in responses.fits(agent)]
        self._spans = spans_of([chain.size for chain in self._chains])
        self._rewards = [group_reward(shape, group_of(agent, m), m) for m in range(len(self.graphs))]
        self._courses = [group_course(shape, *each) for each in zip(self._chains, self._rewards, strict=True)]
        self._rules = [rules_of(g, True, seen) for g, seen in zip(self.graphs, shape.observation_counts, strict=True)]

    def values(self, own: Sequence[Graph]) -> Objective:
        seen = self.shape.observation_counts[self.agent]
        return self._objective(np.array([rules_of(graph, True, seen) for graph in own]))

    def respond(self, point: Floats) -> Graph:
        horizon, seen, actions = self._rules[self.agent].shape
        if actions ** ((horizon - 1) * seen) > _FEW_POLICIES:
            return process_answer(self._process(point), 0, "search", Control()).graphs[0]
        played, objective = self._every_policy
        best = objective(np.tile(point, (len(played), 1)))[0].argmax()
        return memoryless_graph(np.roll(played[best], -1, axis=0), actions)

    def _objective(self, own: Floats) -> Objective:
        rules = [self._group_rules(own, partner) for partner in range(len(self.graphs))]

        def objective(points: Floats) -> tuple[Floats, Floats]:
            points, values, gradients = np.ascontiguousarray(points), np.zeros(len(points)), np.zeros(points.shape)
            for span, joint, course in zip(self._spans, rules, self._courses, strict=True):
                add_values(points, span.start, joint, values, gradients, *course)
            return values, gradients

        return objective

    def _group_rules(self, own: Floats, partner: int) -> Floats:
        group = group_of(self.agent, partner)
        return functools.reduce(joint_rules, (own if m == self.agent else self._rules[m] for m in group))

    @functools.cached_property
    def _every_policy(self) -> tuple[Ints, Objective]:
        """`played[k, stage, o]`, and their objective."""
        horizon, seen, actions = self._rules[self.agent].shape
        digits = itertools.product(range(actions), repeat=(horizon - 1) * seen)
        played = np.array([(0,) * seen + each for each in digits]).reshape(-1, horizon, seen)
        return played, self._objective(np.eye(actions)[played])

    def _process(self, point: Floats) -> Process:
        """One agent who is in one of the chains at random. Its state is (chain, state, the group's observation)."""
        shape, actions = self.shape, self.shape.action_counts[self.agent]
        return Process(tuple(self._step(point, h) for h in range(shape.horizon)), (actions,), shape.discount)

    def _step(self, point: Floats, h: int) -> Step:
        counts, actions = self.shape.observation_counts, self.shape.action_counts[self.agent]
        each_action = np.eye(actions)[:, None, None].repeat(counts[self.agent], axis=2)
        arrivals, outcomes, first = [], [], 0
        for partner, (chain, span) in enumerate(zip(self._chains, self._spans, strict=True)):
            initial, transition, emission = chain.split(point[span])
            rules = self._group_rules(each_action, partner)[:, h if partner != self.agent else 0]
            moves = np.einsum("boa,ast->sobt", rules, at_step(transition, max(h - 1, 0)))
            arrivals.append(moves.reshape(-1, chain.states) if h else initial / len(self._chains))
            group = group_of(self.agent, partner)
            states, *seen = np.indices((chain.states, *(counts[m] for m in group))).reshape(len(group) + 1, -1)
            reward = np.tile(at_step(self._rewards[partner], h), chain.states)
            outcomes.append((first + states, seen[group.index(self.agent)], at_step(emission, h).ravel(), reward))
            first += chain.states
        situations, own, chances, reward = map(np.concatenate, zip(*outcomes, strict=True))
        arrival = csr_array(block_diag(arrivals) if h else np.concatenate(arrivals)[None])
        rewards = np.repeat(reward[:, None], actions, axis=1)
        return make_step(arrival, situations, np.arange(len(own)), own, chances, (counts[self.agent],), rewards)
