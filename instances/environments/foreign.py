"""A user's discrete PettingZoo `ParallelEnv` as an `Environment` that the learners run on."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from instances.arrays import Floats, Ints
from instances.environments.copies import Copies, Moment
from instances.environments.parallel import require_pettingzoo
from instances.environments.payment import Payment, infer_payment
from instances.environments.protocol import Feedback
from instances.errors import InputError, unknown_name
from instances.limits import MAX_HORIZON, MAX_TABLE_ENTRIES, require_within
from instances.models import checks
from instances.models.base import Agent, Model
from instances.models.builders import labelled, observe_first
from instances.models.factored import FactoredAgent, FactoredModel
from instances.models.local import LocalTables

Graph: TypeAlias = Mapping[Any, Iterable[Any]] | Literal["shared"]


def from_pettingzoo(
    source: Any,
    *,
    horizon: int,
    states: int | Mapping[Any, int],
    graph: Graph,
    rewards: Mapping[Any, ArrayLike] | None = None,
    per_step: bool = False,
    trial_episodes: int = 500,
    seed: int = 0,
) -> "ForeignEnvironment":
    """`source` is a `ParallelEnv`, or a function that makes one, which is faster.

    `graph` maps an agent to those whose actions move its own hidden state, of which it has `states`;
    "shared" means one hidden state for the whole team. `trial_episodes` random episodes show how
    rewards follow from observations, unless `rewards[agent][o]` says so.
    """
    require_pettingzoo()
    for what, count in (("horizon", horizon), ("trial_episodes", trial_episodes)):
        _require_count(what, count)
    require_within("horizon", horizon, MAX_HORIZON - 1)
    copies = Copies(source)
    require_within("agent-steps of the trials", trial_episodes * horizon * len(copies.keys), MAX_TABLE_ENTRIES)
    parents = None if graph == "shared" else _parents(copies.keys, graph)
    hidden = _each_agent("states", copies.keys, states) if isinstance(states, Mapping) else [states] * len(copies.keys)
    for count in hidden:
        _require_count("states", count)
    trials = _trials(copies, horizon, trial_episodes, np.random.default_rng(seed))
    payment = infer_payment(trials, np.array(copies.observation_counts), _given_rewards(copies, rewards))
    steps = horizon + (payment.timing == "after")
    if parents is None:
        shape: Model = _shared_shape(copies, payment, max(hidden), steps, per_step)
    else:
        shape = _factored_shape(copies, payment, hidden, parents, steps, per_step)
    return ForeignEnvironment(copies, payment, shape, checked=rewards is None)


class ForeignEnvironment:
    """Where rewards arrive with the next observation, `shape` has one more step, whose action is not played."""

    def __init__(self, copies: Copies, payment: Payment, shape: Model, checked: bool) -> None:
        self.shape, self.batch_limit = shape, copies.limit
        self._copies, self._payment, self._checked = copies, payment, checked
        self._absent = np.array(copies.observation_counts)

    def reset(self, count: int, rng: np.random.Generator) -> Ints:
        self._step = 0
        self._show(self._copies.reset(count, rng))
        return self._seen.copy()

    def step(self, actions: Ints) -> Feedback:
        seen, paid, last = self._seen, self._moment, self._step + 1 == self.shape.horizon
        if self._payment.timing == "before":
            paid = self._copies.step(actions)
            if not last:
                self._show(paid)
        elif not last:
            self._show(self._copies.step(actions))
        shares = self._payment.shares(paid)
        if self._checked and not self._payment.agree(self._payment.stated(self._step, seen), shares.sum(axis=1)):
            raise InputError(
                f"at step {self._step + 1} the environment paid a reward that its trial episodes never showed; "
                "give each observation's reward with rewards=, or raise trial_episodes="
            )
        self._step += 1
        return Feedback(self._seen.copy(), shares, np.zeros(len(seen), dtype=np.bool_))

    def _show(self, moment: Moment) -> None:
        base = moment.observations if self._payment.timing == "after" else self._payment.view(moment, self._absent)
        if (base >= self._payment.counts).any():
            raise InputError("an agent left before the horizon, which no trial episode showed; raise trial_episodes=")
        self._moment, self._seen = moment, self._payment.view(moment, self._absent)


def _require_count(what: str, count: Any) -> None:
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"{what} must be a whole number from 1, not {count!r}")


def _each_agent(what: str, keys: Sequence[Hashable], given: Mapping[Any, Any]) -> list[Any]:
    if missing := [key for key in keys if key not in given]:
        raise InputError(f"{what} has no entry for {missing[0]}")
    return [given[key] for key in keys]


def _parents(keys: Sequence[Hashable], graph: Graph) -> list[tuple[int, ...]]:
    if not isinstance(graph, Mapping):
        raise InputError("graph must map each agent to a list of its parents, or be 'shared'")
    places = {key: index for index, key in enumerate(keys)}
    listed = {key: [own] if isinstance(own, str) else list(own) for key, own in graph.items()}
    for key in [*listed, *(parent for own in listed.values() for parent in own)]:
        if key not in places:
            raise unknown_name("agent", str(key), map(str, keys))
    return [tuple(places[parent] for parent in listed.get(key, ())) for key in keys]


def _given_rewards(copies: Copies, rewards: Mapping[Any, ArrayLike] | None) -> list[Floats] | None:
    if rewards is None:
        return None
    tables = [checks.numbers("rewards", table) for table in _each_agent("rewards", copies.keys, rewards)]
    for key, table, count in zip(copies.keys, tables, copies.observation_counts, strict=True):
        if table.shape != (count,):
            raise InputError(f"the rewards of {key} must be {count} numbers, one for each observation")
    return tables


def _trials(copies: Copies, horizon: int, count: int, rng: np.random.Generator) -> Moment:
    batches = []
    for first in range(0, count, copies.limit):
        size = (min(copies.limit, count - first), len(copies.keys))
        moments = [copies.reset(size[0], rng)]
        moments += [copies.step(rng.integers(copies.action_counts, size=size)) for _ in range(horizon)]
        batches.append([np.stack(field, axis=1) for field in zip(*moments, strict=True)])
    return Moment(*map(np.concatenate, zip(*batches, strict=True)))


def _agent(copies: Copies, payment: Payment, m: int) -> Agent:
    names = [*map(str, range(copies.observation_counts[m])), "left"][: payment.counts[m]]
    if payment.levels:
        names = [f"{name} reward={level!r}" for level in payment.levels[m].tolist() for name in names]
    return Agent(str(copies.keys[m]), labelled("actions", copies.action_counts[m]), tuple(names))


def _uniform(*shape: int) -> Floats:
    require_within("entries of a table", math.prod(shape), MAX_TABLE_ENTRIES, "use fewer states, parents or agents")
    return np.full(shape, 1 / shape[-1])


def _factored_shape(
    copies: Copies, payment: Payment, hidden: list[int], parents: list[tuple[int, ...]], steps: int, per_step: bool
) -> FactoredModel:
    if payment.common and payment.levels:
        raise InputError("the team's reward is not a sum over the agents' own observations; use graph='shared'")
    team = []
    for m, own_parents in enumerate(parents):
        agent = _agent(copies, payment, m)
        # The hidden state also holds whether the agent has left, and the reward that it is about to show.
        leaves = payment.counts[m] - copies.observation_counts[m]
        states = (hidden[m] + leaves) * (len(payment.levels[m]) if payment.levels else 1)
        inputs = math.prod(copies.action_counts[source] for source in (m, *own_parents))
        tables = LocalTables(
            _uniform(states),
            _uniform(max(steps - 1, 1) if per_step else 1, inputs, states, states),
            _uniform(steps if per_step else 1, states, len(agent.observations)),
            payment.tables[m],
        )
        names = labelled("states", states)
        team.append(FactoredAgent(agent.name, agent.actions, agent.observations, names, own_parents, tables))
    return FactoredModel(name="environment", stated_horizon=steps, agents=tuple(team))


def _shared_shape(copies: Copies, payment: Payment, hidden: int, steps: int, per_step: bool) -> Model:
    team = [_agent(copies, payment, m) for m in range(len(copies.keys))]
    levels = math.prod(map(len, payment.levels[:1] if payment.common else payment.levels))
    states = (hidden + payment.counts[0] - copies.observation_counts[0]) * levels
    return observe_first(
        name="environment",
        horizon=steps,
        agents=[agent.name for agent in team],
        actions=[agent.actions for agent in team],
        observations=[agent.observations for agent in team],
        initial=_uniform(states),
        transition=_uniform(max(steps - 1, 1) if per_step else 1, *copies.action_counts, states, states),
        emissions=[_uniform(steps if per_step else 1, states, len(agent.observations)) for agent in team],
        rewards=payment.tables,
    )
