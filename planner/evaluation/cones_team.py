"""A factored team's numbers in one flat array, and each agent's cone wired to them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from instances.arrays import Floats, Ints
from instances.errors import TooLargeError
from instances.limits import require_within
from instances.models.factored import FactoredModel
from instances.models.local import LocalTables
from planner.evaluation.cones_contraction import MAX_WORK_ENTRIES, Contraction, forward, load
from planner.evaluation.cones_network import (
    EMISSION,
    INITIAL,
    PAY,
    RULE,
    TRANSITION,
    Chain,
    Member,
    cone_steps,
    network,
)

MAX_AGENT_STEPS = 500_000
_MAX_CONE_STEPS = 100_000


@dataclass(frozen=True, eq=False)
class Cone:
    """The contraction's inputs start at `addresses` in the team's numbers; its axes name places in `agents`."""

    agents: tuple[int, ...]
    contraction: Contraction
    addresses: Ints


class Team:
    """`numbers` holds, for each agent: initial, transition, emission, rules, and pay.

    A table is [step, candidate, ...], and the rules of step h are [option, node, o, a, next node].
    The tables start as the model's, and the rules as zeros.
    """

    def __init__(self, model: FactoredModel, chains: Sequence[Chain]) -> None:
        require_within("agents times steps", len(chains) * model.horizon, MAX_AGENT_STEPS, "reduce either")
        self.model, self.chains = model, chains
        self.parents = [agent.parents for agent in model.agents]
        self.addresses = np.zeros((len(chains), 5, model.horizon), dtype=np.int64)
        size = 0
        for m in range(len(chains)):
            size = self._place(m, size)
        self.numbers: Floats = np.zeros(size)
        self._work: Floats = np.empty(0)
        weights = model.discount ** np.arange(model.horizon)[:, None]
        for m, agent in enumerate(model.agents):
            self.set_tables(m, [agent.tables] * chains[m].candidates)
            pay = _pay(weights * agent.tables.reward)
            self.numbers[self.addresses[m, PAY, 0] :][: len(pay)] = pay

    def _place(self, m: int, start: int) -> int:
        chain, tables, horizon = self.chains[m], self.model.agents[m].tables, self.model.horizon
        for kind, table in _by_kind(tables):
            stride = chain.candidates * table[0].size
            self.addresses[m, kind] = start + np.arange(horizon) * stride if len(table) > 1 else start
            start += len(table) * stride
        for h in range(horizon):
            self.addresses[m, RULE, h] = start
            start += math.prod(self._rule_shape(m, h)) if h + 1 < horizon else 0
            require_within("entries of the team's tables and rules", start, MAX_WORK_ENTRIES, "use less memory")
        self.addresses[m, PAY] = [start, *(start + chain.observations * (4 * h - 2) for h in range(1, horizon))]
        return start + chain.observations * max(4 * horizon - 4, 1)

    def _rule_shape(self, m: int, h: int) -> tuple[int, ...]:
        chain = self.chains[m]
        return (chain.options[h], chain.nodes[h], chain.observations, chain.actions, chain.nodes[h + 1])

    def rules(self, m: int, h: int, within: Floats | None = None) -> Floats:
        """A view of the agent's rules at step h < H - 1, in `numbers` or an array laid out like it."""
        flat = self.numbers if within is None else within
        return flat[self.addresses[m, RULE, h] : self.addresses[m, RULE, h + 1]].reshape(self._rule_shape(m, h))

    def span(self, m: int) -> slice:
        """Where the agent's initial, transition and emission tables lie, in that order."""
        return slice(int(self.addresses[m, INITIAL, 0]), int(self.addresses[m, RULE, 0]))

    def set_tables(self, m: int, candidates: Sequence[LocalTables]) -> None:
        """Candidates have the shapes of the model's own tables. Rewards stay the model's."""
        by_kind = zip(*([table for _, table in _by_kind(tables)] for tables in candidates), strict=True)
        self.numbers[self.span(m)] = np.concatenate([np.array(each).swapaxes(0, 1) for each in by_kind], axis=None)

    def cone(self, agent: int, opened: int | None = None) -> Cone:
        """The cone of `agent`'s share; with `opened`, as a table over that agent's observations and actions."""
        steps = cone_steps(self.parents, agent, self.model.horizon)
        place = {k: index for index, k in enumerate(steps)}
        members = tuple(
            Member(
                self.chains[k], count, tuple(place[j] for j in (k, *self.parents[k])) if count > (k != agent) else ()
            )
            for k, count in steps.items()
        )
        small = sum(steps.values()) <= _MAX_CONE_STEPS
        plan = network(members, None if opened is None else place[opened]) if small else None
        if plan is None:
            raise TooLargeError(
                f"the light cone of {self.model.agents[agent].name} ({len(steps)} agents over {self.model.horizon} "
                f"steps) needs more than {MAX_WORK_ENTRIES:,} entries; reduce the horizon, the memory or the parents"
            )
        agents = tuple(steps)
        return Cone(agents, plan.contraction, self.addresses[np.array(agents)[plan.members], plan.kinds, plan.steps])

    def contract(self, cone: Cone) -> Floats:
        """The cone's table, as a view that the next call overwrites."""
        plan = cone.contraction
        if len(self._work) < plan.work_size:
            self._work = np.empty(plan.work_size)
        load(self.numbers, cone.addresses, plan.input_sizes, self._work)
        return self._work[forward(plan.products, plan.offsets, self._work) : plan.work_size].reshape(plan.shape)


def _by_kind(tables: LocalTables) -> tuple[tuple[int, Floats], ...]:
    return ((INITIAL, tables.initial[None]), (TRANSITION, tables.transition), (EMISSION, tables.emission))


def _pay(rewards: Floats) -> Floats:
    """Each step's [paid, o, paid after]: the flag starts down, ends up, and earns the reward as it goes up."""
    if len(rewards) == 1:
        return rewards[0]
    pay = np.zeros((len(rewards), 2, rewards.shape[1], 2))
    pay[:, 0, :, 0] = pay[:, 1, :, 1] = 1.0
    pay[:, 0, :, 1] = rewards
    return np.concatenate([pay[0, 0], pay[1:-1], pay[-1, :, :, 1]], axis=None)
