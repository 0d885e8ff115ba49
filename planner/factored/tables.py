"""A factored team's value as a sum of local tables.

The variables are the agents' rules at each step and, optionally, a choice among candidate models
for each agent. Each agent's share is one exact table over its light cone. The bottleneck is the
size of that table, exponential in the cone but independent of the team.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from instances.arrays import Floats, Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within
from instances.models.factored import FactoredModel
from instances.models.local import LocalTables
from planner.core.answer import Memory
from planner.evaluation.cones_network import Chain
from planner.evaluation.cones_team import Cone, Team
from planner.factored.rules import Played, RuleSpace, rule_spaces, team_graphs
from planner.factored.sums import LazyTables, LocalSum, Scope
from planner.policies.graph import Graphs
from planner.programs.program import Keys

MAX_TABLES = 500_000
_ADVICE = "reduce the horizon or the memory"


@dataclass(frozen=True, eq=False)
class _Axis:
    """An axis of a cone's table: `count` variables from `first`, one after another."""

    first: int
    count: int


class ValueTables:
    """The structure, prepared once for a team's sizes, graph and rewards; `local_sum` fills in the numbers.

    With `candidates`, variable m picks one of agent m's `candidates[m]` models. The variables of
    agent m's rule at step h are `rule_variables[m][h]`.
    """

    def __init__(
        self, model: FactoredModel, memory: Memory = 0, candidates: Sequence[int] | None = None, known: bool = False
    ) -> None:
        """If the model is `known`, first observations that cannot occur get no choice of their own."""
        self.spaces = rule_spaces(model, memory, known)
        options = {space: _options(space) for space in set(self.spaces)}
        counts = candidates or [1] * len(model.agents)
        chains = [
            Chain(len(agent.states), len(agent.observations), len(agent.actions), count, options[space], space.nodes)
            for agent, space, count in zip(model.agents, self.spaces, counts, strict=True)
        ]
        self._team = Team(model, chains)
        self._cones = [self._team.cone(m) for m in range(len(chains))]
        self.multiplications = sum(cone.contraction.multiplications for cone in self._cones)
        self.largest = max(math.prod(cone.contraction.shape) for cone in self._cones)
        sizes = list(candidates or ())
        self._candidate_count = len(sizes)
        self.rule_variables: list[list[range]] = [[] for _ in chains]
        for m, space in enumerate(self.spaces):
            for h, step in enumerate(space.steps):
                self._team.rules(m, h)[...] = step.tensor
                self.rule_variables[m].append(range(len(sizes), len(sizes) + len(step.sizes)))
                sizes += step.sizes
        self.sizes = tuple(sizes)
        self._axes = [self._axes_of(cone) for cone in self._cones]
        count = sum(math.prod(axis.count for axis in axes) for axes in self._axes)
        require_within("value tables", count, MAX_TABLES, _ADVICE)
        self._parts: list[tuple[int, tuple[slice, ...]]] = []
        self.scopes: tuple[Scope, ...] = tuple(scope for m in range(len(chains)) for scope in self._add_parts(m))

    def _axes_of(self, cone: Cone) -> list[_Axis]:
        axes = []
        for kind, member, h in cone.contraction.axes:
            agent = cone.agents[member]
            variables = self.rule_variables[agent][h] if kind == "option" else range(agent, agent + 1)
            axes.append(_Axis(variables.start, len(variables)))
        return axes

    def _add_parts(self, agent: int) -> list[Scope]:
        """Along a split rule's axis, a cone's table is a row of tables, one for each view."""
        axes = self._axes[agent]
        scopes = list(itertools.product(*(range(axis.first, axis.first + axis.count) for axis in axes)))
        for scope in scopes:
            starts = [(v - axis.first) * self.sizes[v] for v, axis in zip(scope, axes, strict=True)]
            part = tuple(slice(start, start + self.sizes[v]) for v, start in zip(scope, starts, strict=True))
            self._parts.append((agent, part))
        return scopes

    def set_candidates(self, agent: int, candidates: Sequence[LocalTables]) -> None:
        """As many as were declared (one by default), shaped like the model's tables. Rewards stay the model's."""
        self._team.set_tables(agent, candidates)

    def local_sum(self) -> LocalSum:
        """Tables are computed when read, from the candidates set at that moment. `list(tables)` keeps them."""

        @functools.lru_cache(maxsize=max(MAX_TABLE_ENTRIES // self.largest, 1))
        def shared_by_parts(agent: int) -> Floats:
            return self._team.contract(self._cones[agent]).copy()

        def table(t: int) -> Floats:
            agent, part = self._parts[t]
            if any(axis.count > 1 for axis in self._axes[agent]):
                return shared_by_parts(agent)[part].copy()
            return self._team.contract(self._cones[agent]).copy()

        return LocalSum(self.sizes, self.scopes, LazyTables(len(self.scopes), table))

    def played(self, assignment: Ints) -> Played:
        return [
            [step.played(assignment[at.start : at.stop]) for step, at in zip(space.steps, own, strict=True)]
            for space, own in zip(self.spaces, self.rule_variables, strict=True)
        ]

    def graphs(self, assignment: Ints) -> Graphs:
        """Agent m's graph has `spaces[m].nodes` nodes, whatever the assignment."""
        return team_graphs(self.spaces, self.played(assignment))

    def labels(self) -> list[tuple[str, Keys]]:
        """Names for each variable's binaries in an exported program."""
        labels: list[tuple[str, Keys]] = [
            ("model", {"agent": m, "candidate": np.arange(self.sizes[m])}) for m in range(self._candidate_count)
        ]
        for m, space in enumerate(self.spaces):
            for h, step in enumerate(space.steps):
                if step.split:
                    view, actions = f"observation{m}" if len(step.view) == 1 else "view", np.arange(step.actions)
                    labels += [
                        ("act", {"agent": m, "step": h, view: v, f"action{m}": actions}) for v in range(step.views)
                    ]
                else:
                    labels.append(("play", {"agent": m, "step": h, "rule": np.arange(step.sizes[0])}))
        return labels


def _options(space: RuleSpace) -> tuple[int, ...]:
    for step in space.steps:
        rules = step.actions * step.views if step.split else step.actions ** min(step.views, 1000)
        require_within("an agent's rules at one step", rules, MAX_TABLE_ENTRIES, _ADVICE)
    return tuple(sum(step.sizes) for step in space.steps)
