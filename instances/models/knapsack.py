"""One POMDP agent with visible integer budgets; the episode ends when one of them reaches 0."""

import itertools
import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from instances.arrays import Floats
from instances.errors import InputError
from instances.limits import MAX_NAMES, MAX_TABLE_ENTRIES, require_within
from instances.models import checks
from instances.models.base import Agent, Model
from instances.models.checks import Names
from instances.models.local import LocalTables


@dataclass(frozen=True, eq=False)
class Budget:
    """Starts full and moves by `transition[step, level, o, a, level']` over levels 0..capacity."""

    name: str
    transition: Floats

    def __post_init__(self) -> None:
        what = f"budget {self.name}: transition"
        table = checks.numbers(what, self.transition)
        if table.ndim not in (4, 5) or table.shape[-4] != table.shape[-1] or table.shape[-1] < 2:
            raise InputError(f"{what} must be [level][observation][action][level'] over levels 0..capacity")
        table = checks.distributions(what, table)
        object.__setattr__(self, "transition", checks.by_step(what, table, table.shape[-4:]))

    @classmethod
    def from_costs(cls, name: str, capacity: int, cost: ArrayLike) -> "Budget":
        """`cost[o][a][c]` is the probability of spending c units; overspending empties the budget."""
        what = f"budget {name}: cost"
        spent = checks.distributions(what, checks.numbers(what, cost))
        if capacity < 1 or spent.ndim not in (3, 4):
            raise InputError(f"{what} must be [observation][action][units], with a capacity of 1 or more")
        spent = checks.by_step(what, spent, spent.shape[-3:])
        entries = (capacity + 1) ** 2 * math.prod(spent.shape[:-1])
        require_within(f"entries of budget {name}", entries, MAX_TABLE_ENTRIES, "use coarser units")
        levels = np.arange(capacity + 1)
        table = np.zeros((len(levels), len(levels), *spent.shape[:-1]))
        for units in range(spent.shape[-1]):
            table[levels, np.maximum(levels - units, 0)] += spent[..., units]
        return cls(name, table.transpose(2, 0, 3, 4, 1))

    @property
    def capacity(self) -> int:
        return self.transition.shape[-1] - 1


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class KnapsackModel(Model):
    """The agent observes, earns `reward[o]` while every budget is positive, then acts.

    `agent` has the POMDP's own observations. Policies see the budgets too, so in `agents` an
    observation is (o, each budget's level), numbered row-major over `view_shape`.
    """

    agent: Agent
    states: Names
    tables: LocalTables
    budgets: tuple[Budget, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = (len(self.agent.observations), len(self.agent.actions))
        self.tables.require_fit(self.agent.name, len(self.states), sizes[1], sizes[0], self.stated_horizon)
        if self.budgets:
            checks.names_for("budgets", [budget.name for budget in self.budgets], len(self.budgets))
        require_few_views(self.view_shape)
        for budget in self.budgets:
            if budget.transition.shape[2:4] != sizes:
                raise InputError(f"budget {budget.name} needs {sizes[0]} observations and {sizes[1]} actions")
            if len(budget.transition) > 1:
                checks.require_steps(f"budget {budget.name}", len(budget.transition), self.horizon - 1)

    @property
    def view_shape(self) -> tuple[int, ...]:
        return (len(self.agent.observations), *(budget.capacity + 1 for budget in self.budgets))

    @cached_property
    def agents(self) -> tuple[Agent, ...]:
        levels = [[f"{b.name}={level}" for level in range(b.capacity + 1)] for b in self.budgets]
        views = tuple(" ".join(view) for view in itertools.product(self.agent.observations, *levels))
        return (Agent(self.agent.name, self.agent.actions, views),)

    @property
    def alpha(self) -> float:
        return self.tables.alpha


def require_few_views(view_shape: Iterable[int]) -> None:
    """Policies need a rule for each combination, so check this before building any budget."""
    for views in itertools.accumulate(view_shape, operator.mul):
        what = "combinations of observation and budget levels"
        require_within(what, views, MAX_NAMES, "use fewer budgets or coarser units")
