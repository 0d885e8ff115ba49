"""Each type of model that observes first, taken apart into hidden chains and put together again."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from estimation.chain import ChainShape, ChainTables
from estimation.episodes import ABSENT, Episodes
from estimation.sequences import STAY, Steps
from instances.arrays import Bools, Floats
from instances.environments.shape import can_rise
from instances.models.base import Agent, Model, at_step
from instances.models.checks import Names
from instances.models.decpomdp import DecPOMDP, StateSignals
from instances.models.factored import FactoredModel
from instances.models.knapsack import Budget, KnapsackModel


class Axis(NamedTuple):
    kind: str
    names: Names


class Chain(NamedTuple):
    """`moves` and `emits` name the axes that follow the step in a transition's and an emission's rows."""

    owner: str
    shape: ChainShape
    moves: tuple[Axis, ...]
    emits: tuple[Axis, ...]

    def open_rows(self, marked: Bools) -> ChainTables:
        """Which rows are `marked` and have more than one possible outcome."""
        return ChainTables(*(table.sum(axis=-1) > 1 for table in self.shape.split(marked & self.shape.allowed)))

    def describe(self, marked: Bools) -> Iterator[str]:
        _, moves, emits = self.open_rows(marked)
        for table, rows, axes in (("transition", moves, self.moves), ("emission", emits, self.emits)):
            for step, *places in np.argwhere(rows.reshape(len(rows), *(len(axis.names) for axis in axes))):
                labels = [f"{axis.kind} {axis.names[place]}" for axis, place in zip(axes, places, strict=True)]
                yield f"{self.owner}: {table} for " + ", ".join([f"step {step + 1}"] * (len(rows) > 1) + labels)


class ModelChains(ABC):
    """The chains of models of one shape. Given the actions, their likelihoods multiply."""

    chains: list[Chain]

    @abstractmethod
    def steps(self, episodes: Episodes, chain: int) -> Steps:
        """What `episodes` show of one chain."""

    @abstractmethod
    def model(self, parameters: Sequence[Floats]) -> Model:
        """Data cannot tell which hidden state has which name, so the states are numbered."""


def chains_of(like: Model, per_step: bool = False) -> ModelChains:
    if isinstance(like, FactoredModel):
        return TeamChains(like, per_step)
    if isinstance(like, KnapsackModel):
        return KnapsackChains(like, per_step)
    assert isinstance(like, DecPOMDP) and like.observes_first
    return SharedChain(like, per_step)


def action_axes(agents: Sequence[Agent]) -> tuple[Axis, ...]:
    return tuple(Axis(f"{agent.name} playing", agent.actions) for agent in agents)


def sparse_rows(table: Floats) -> csr_array:
    """`table[joint action, s, column]` with a `DecPOMDP`'s row order, less what EM has driven to nothing."""
    return csr_array(np.where(table > 1e-12, table, 0.0).swapaxes(0, 1).reshape(-1, table.shape[-1]))


def _numbered(count: int) -> Names:
    return tuple(map(str, range(count)))


def _own_chain(owner: str, shape: ChainShape, actors: Sequence[Agent]) -> Chain:
    states = Axis("state", _numbered(shape.states))
    return Chain(owner, shape, (*action_axes(actors), states), (states,))


def _zeros_where(shape: ChainShape, initial: Bools | bool, moves: Bools | bool, emits: Bools | bool) -> ChainShape:
    impossible = shape.flat(ChainTables(np.asarray(initial), np.asarray(moves), np.asarray(emits)))
    return dataclasses.replace(shape, zeros=tuple(np.flatnonzero(impossible).tolist()))


class TeamChains(ModelChains):
    """One chain for each agent."""

    def __init__(self, like: FactoredModel, per_step: bool) -> None:
        self.like = like
        self.chains = [
            _own_chain(
                agent.name,
                ChainShape.like(agent.tables, like.horizon, per_step),
                [like.agents[source] for source in like.input_agents(m)],
            )
            for m, agent in enumerate(like.agents)
        ]

    def steps(self, episodes: Episodes, chain: int) -> Steps:
        return Steps.driven(self.chains[chain].shape, episodes.observations[:, :, chain], episodes.inputs(chain))

    def model(self, parameters: Sequence[Floats]) -> FactoredModel:
        team = tuple(
            dataclasses.replace(agent, states=_numbered(own.states), tables=own.tables(theta, agent.tables.reward))
            for agent, (_, own, _, _), theta in zip(self.like.agents, self.chains, parameters, strict=True)
        )
        return dataclasses.replace(self.like, agents=team)


class KnapsackChains(ModelChains):
    """The POMDP, then each budget as a visible chain over its levels, driven by (observation, action)."""

    def __init__(self, like: KnapsackModel, per_step: bool, refilled: Sequence[bool] | None = None) -> None:
        """`refilled[i]` lets budget i rise even if it cannot in `like`."""
        self.like, agent = like, like.agent
        self.chains = [_own_chain(agent.name, ChainShape.like(like.tables, like.horizon, per_step), [agent])]
        for budget, rises in zip(like.budgets, refilled or [False] * len(like.budgets), strict=True):
            count, steps = budget.capacity + 1, max(like.horizon - 1, 1) if per_step else len(budget.transition)
            shape = ChainShape(count, count, (steps, len(agent.observations), len(agent.actions)), visible=True)
            before, after = np.ogrid[:count, :count]
            barred = (after > before) & ((before == 0) | (not (rises or can_rise(budget))))
            levels = Axis("level", _numbered(count))
            axes = (Axis("observation", agent.observations), Axis("action", agent.actions), levels)
            shape = _zeros_where(shape, after[0] < budget.capacity, barred, False)
            self.chains.append(Chain(f"budget {budget.name}", shape, axes, (levels,)))

    def steps(self, episodes: Episodes, chain: int) -> Steps:
        shape, seen, played = self.chains[chain].shape, episodes.observations[:, :, 0], episodes.actions[:, :, 0]
        if chain == 0:
            return Steps.driven(shape, seen, played)
        levels = np.full(seen.shape, shape.states - 1, dtype=np.int32)
        levels[:, 1:] = np.where(seen[:, :-1] == ABSENT, ABSENT, episodes.budgets[:, :-1, chain - 1])
        return Steps.driven(shape, levels, seen * len(self.like.agent.actions) + played)

    def model(self, parameters: Sequence[Floats]) -> KnapsackModel:
        budgets = tuple(
            Budget(budget.name, chain.shape.split(theta).transition.transpose(0, 3, 1, 2, 4))
            for budget, chain, theta in zip(self.like.budgets, self.chains[1:], parameters[1:], strict=True)
        )
        tables = self.chains[0].shape.tables(parameters[0], self.like.tables.reward)
        return dataclasses.replace(self.like, states=_numbered(len(tables.initial)), tables=tables, budgets=budgets)

    def parameters(self, model: KnapsackModel) -> list[Floats]:
        """The inverse of `model`."""
        found = [self.chains[0].shape.flat(model.tables)]
        for budget, (_, shape, _, _) in zip(model.budgets, self.chains[1:], strict=True):
            same = np.eye(shape.states)
            moves = budget.transition.transpose(0, 2, 3, 1, 4).copy()
            moves[..., 0, :] = same[0]
            found.append(shape.flat(ChainTables(same[-1], moves, same)))
        return found


class SharedChain(ModelChains):
    """One state for the team, which emits once for each agent at every step."""

    def __init__(self, like: DecPOMDP, per_step: bool) -> None:
        self.like, counts = like, np.array(like.observation_counts)
        moves = max(like.horizon - 1, 1) if per_step else len(like.transitions)
        emits = like.horizon if per_step else len(like.signals)
        shape = ChainShape(len(like.states), int(counts.max()), (moves, like.joint_actions), (emits, len(counts)))
        shape = _zeros_where(shape, False, False, np.arange(counts.max()) >= counts[:, None, None])
        chain = _own_chain("the team", shape, like.agents)
        self.chains = [chain._replace(emits=(Axis("agent", tuple(a.name for a in like.agents)), *chain.emits))]

    def steps(self, episodes: Episodes, chain: int) -> Steps:
        seen = episodes.observations
        own = Steps.driven(self.chains[0].shape, seen[:, :, 0], episodes.joint_actions)
        agents = np.arange(seen.shape[2])
        moves = np.where(agents == 0, own.moves[..., None], STAY)
        emits = own.emits[..., None] * len(agents) + agents
        return Steps(*(array.reshape(len(seen), -1) for array in (moves, emits, seen)))

    def model(self, parameters: Sequence[Floats]) -> DecPOMDP:
        like, (initial, transition, emission) = self.like, self.chains[0].shape.split(parameters[0])
        signals = tuple(
            StateSignals(
                tuple(own[:, :count] for own, count in zip(tables, like.observation_counts, strict=True)),
                at_step(like.signals, step).rewards,
            )
            for step, tables in enumerate(emission)
        )
        moves = tuple(map(sparse_rows, transition))
        return dataclasses.replace(
            like, states=_numbered(len(initial)), initial=initial, transitions=moves, signals=signals
        )
