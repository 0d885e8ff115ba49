"""Turn policies given as Python callables into graphs, which every evaluator takes.

Each callable is asked once for everything that its agent can remember. This is exact; the number
of such views, exponential in the memory, is the bottleneck, so views that cannot occur are skipped.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from instances.errors import InputError, naming, unknown_name
from instances.limits import require_within
from instances.models.base import Agent, Model
from instances.models.factored import FactoredModel
from planner.core.answer import Memory, checked_memory
from planner.core.process import Process
from planner.policies.graph import Graph, compacted
from planner.policies.moves import Move, Rule, checked_rule, layer_of, require_policy_size
from planner.policies.policy import Policy, seen_by_step
from planner.reductions.views import process_of

MAX_CALLS = 1_000_000
_ADVICE = "use less memory or a shorter horizon"

AgentCallable: TypeAlias = Callable[[int, Any], Any]
_States: TypeAlias = frozenset[int]
# From a step and the agent's own (possible states, action) before it, to the states behind each observation.
_Sightings: TypeAlias = Callable[[int, _States, int], Mapping[int, _States]]


def from_callables(
    model: Model,
    callables: AgentCallable | Sequence[AgentCallable] | Mapping[str, AgentCallable],
    memory: Memory = 0,
    indices: bool = False,
) -> Policy:
    """A policy from one callable per agent, listed or by name, or from one that all agents use.

    Each is called as `f(step, observation)`, with steps from 0, or with `memory` as
    `f(step, (observation, action, ..., observation))` over the steps it remembers. These are names, or
    numbers with `indices`. An agent that acts first has the observation None at step 0. The answer
    is an action's name or number, a mapping from those to probabilities, or every action's probability.
    """
    memory = checked_memory(memory)
    own = _one_each(model, callables)
    process = None if memory == 0 or isinstance(model, FactoredModel) else process_of(model)
    graphs = []
    for m, agent in enumerate(model.agents):
        ask = _Asker(agent, own[m], model.observes_first, memory != 0, indices)
        sightings = _anything(seen_by_step(model, m)) if process is None else _possible(process, m)
        graphs.append(_graph(ask, sightings, seen_by_step(model, m), model.horizon if memory == "full" else memory))
    return Policy.of(model, tuple(graphs))


def _one_each(model: Model, callables: Any) -> list[AgentCallable]:
    names = dict.fromkeys(agent.name for agent in model.agents)
    if callable(callables):
        return [callables] * len(names)
    if isinstance(callables, Mapping):
        for name in callables:
            if name not in names:
                raise unknown_name("agent", str(name), names)
        callables = [callables.get(name) for name in names]
    if not (isinstance(callables, Sequence) and len(callables) == len(names) and all(map(callable, callables))):
        raise InputError(f"expected one callable, or one for each of the {len(names)} agents")
    return list(callables)


class _Asker:
    """Puts a view, which is observations and actions in turn, to one agent's callable."""

    def __init__(self, agent: Agent, function: AgentCallable, sees_first: bool, remembers: bool, indices: bool) -> None:
        self.agent, self.function, self.sees_first, self.remembers = agent, function, sees_first, remembers
        self.actions = {name: index for index, name in enumerate(agent.actions)}
        self.labels = [range(len(names)) if indices else names for names in (agent.observations, agent.actions)]

    def __call__(self, step: int, view: tuple[int, ...]) -> Rule:
        shown: list[Any] = [self.labels[position % 2][index] for position, index in enumerate(view)]
        if not self.sees_first and len(view) == 2 * step + 1:
            shown[0] = None
        argument = tuple(shown) if self.remembers else shown[0]
        answer = self.function(step, argument)
        if isinstance(answer, str) and answer in self.actions:
            return (Move(self.actions[answer]),)
        with naming(f"{self.agent.name} at step {step}, given {argument!r}"):
            return checked_rule([Move(self._action(action), share) for action, share in self._shares(answer)])

    def _shares(self, answer: Any) -> list[tuple[Any, float]]:
        try:
            if isinstance(answer, Mapping):
                return [(action, float(share)) for action, share in answer.items()]
            if np.ndim(answer) == 0:
                return [(np.asarray(answer).item(), 1.0)]
            return list(zip(self.actions, map(float, answer), strict=True))
        except (TypeError, ValueError):
            raise InputError(f"expected an action or {len(self.actions)} probabilities, not {answer!r}") from None

    def _action(self, action: Any) -> int:
        if isinstance(action, Integral) and 0 <= int(action) < len(self.actions):
            return int(action)
        if not isinstance(action, str) or action not in self.actions:
            raise unknown_name("action", str(action), self.actions)
        return self.actions[action]


def _graph(ask: _Asker, sightings: _Sightings, seen_counts: Sequence[int], memory: int) -> Graph:
    """A node is what the agent remembers, with each (possible states, last action) that leads to it."""
    nodes: dict[tuple[int, ...], set[tuple[_States, int]]] = {(): {(frozenset([0]), 0)}}
    layers, entries, calls = [], 0, 0
    for step, count in enumerate(seen_counts):
        possible = [_merged([sightings(step, *origin) for origin in origins]) for origins in nodes.values()]
        entries, calls = entries + len(nodes) * count * len(ask.actions), calls + sum(map(len, possible))
        require_policy_size(entries, _ADVICE)
        require_within(f"views of {ask.agent.name}", calls, MAX_CALLS, _ADVICE)
        kept = 2 * memory if step + 1 < len(seen_counts) else 0
        rules: list[list[Rule]] = [[(Move(0),)] * count for _ in nodes]
        numbers: dict[tuple[int, ...], int] = {}
        following: dict[tuple[int, ...], set[tuple[_States, int]]] = {}
        for own, past, behind in zip(rules, nodes, possible, strict=True):
            for observation, states in behind.items():
                moves = []
                for action, probability, _ in ask(step, (*past, observation)):
                    remembered = (*past, observation, action)[-kept:] if kept else ()
                    following.setdefault(remembered, set()).add((states, action))
                    moves.append(Move(action, probability, numbers.setdefault(remembered, len(numbers))))
                own[observation] = tuple(moves)
        layers.append(layer_of(rules, len(ask.actions)))
        nodes = following
    return compacted(tuple(layers)) if memory else tuple(layers)


def _merged(sightings: Sequence[Mapping[int, _States]]) -> Mapping[int, _States]:
    if len(sightings) == 1:
        return sightings[0]
    seen = sorted(set().union(*sightings))
    return {o: frozenset().union(*(each[o] for each in sightings if o in each)) for o in seen}


def _anything(seen_counts: Sequence[int]) -> _Sightings:
    return functools.cache(lambda step, *_: dict.fromkeys(range(seen_counts[step]), frozenset()))


def _possible(process: Process, agent: int) -> _Sightings:
    """What the agent can see next, whatever the others do."""
    joint_actions = math.prod(process.action_counts)
    own_actions = np.unravel_index(np.arange(joint_actions), process.action_counts)[agent]

    @functools.cache
    def sightings(step: int, states: _States, action: int) -> Mapping[int, _States]:
        tables = process.steps[step]
        played = np.flatnonzero(own_actions == action) if step else [0]
        rows = np.add.outer(np.array(list(states)) * joint_actions, played).ravel()
        outcomes = np.unique(tables.emission[np.unique(tables.transition[rows].indices)].indices)
        seen, reached = tables.observations[outcomes, agent], tables.states[outcomes]
        return {o: frozenset(reached[seen == o].tolist()) for o in np.unique(seen).tolist()}

    return sightings
