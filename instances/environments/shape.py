"""A model's shape: all that a learner may know before it plays."""

import dataclasses
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Floats
from instances.models.base import Model
from instances.models.decpomdp import ActionSignals, DecPOMDP, StateSignals
from instances.models.factored import FactoredModel
from instances.models.knapsack import Budget, KnapsackModel
from instances.models.local import LocalTables

AnyModel = TypeVar("AnyModel", bound=Model)


def shape_of(model: AnyModel) -> AnyModel:
    """The model with its probabilities erased.

    Names, graph, horizon, discount, rewards, which tables the steps share, and whether a budget
    can ever rise all stay. Dense tables become uniform; a `DecPOMDP`'s sparse ones put every row's
    mass on its first column.
    """
    if isinstance(model, FactoredModel):
        return model.with_tables([_blank_tables(agent.tables) for agent in model.agents])
    if isinstance(model, KnapsackModel):
        budgets = tuple(map(_blank_budget, model.budgets))
        return dataclasses.replace(model, tables=_blank_tables(model.tables), budgets=budgets)
    assert isinstance(model, DecPOMDP)
    return dataclasses.replace(
        model,
        initial=_uniform(model.initial),
        transitions=tuple(_first_column(table) for table in model.transitions),
        signals=tuple(_blank_signals(signals) for signals in model.signals),  # type: ignore[arg-type]
    )


def can_rise(budget: Budget) -> bool:
    """Whether any row refills a budget that is not yet empty."""
    return bool(np.triu(budget.transition.any(axis=(0, 2, 3)), 1)[1:].any())


def _blank_budget(budget: Budget) -> Budget:
    levels = budget.capacity + 1
    possible = np.ones((levels, levels)) if can_rise(budget) else np.tri(levels)
    rows = possible / possible.sum(axis=1, keepdims=True)
    return Budget(budget.name, np.broadcast_to(rows[:, None, None], budget.transition.shape))


def _uniform(table: Floats) -> Floats:
    return np.full(table.shape, 1 / table.shape[-1])


def _first_column(table: csr_array) -> csr_array:
    rows = table.shape[0]
    return csr_array((np.ones(rows), np.zeros(rows, dtype=np.int32), np.arange(rows + 1)), shape=table.shape)


def _blank_tables(tables: LocalTables) -> LocalTables:
    return LocalTables(_uniform(tables.initial), _uniform(tables.transition), _uniform(tables.emission), tables.reward)


def _blank_signals(signals: StateSignals | ActionSignals) -> StateSignals | ActionSignals:
    if isinstance(signals, StateSignals):
        return StateSignals(tuple(_uniform(emission) for emission in signals.emissions), signals.rewards)
    return dataclasses.replace(signals, emission=_first_column(signals.emission))
