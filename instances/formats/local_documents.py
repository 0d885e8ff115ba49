"""The JSON forms of factored and knapsack models, which are both made of `LocalTables`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from instances.arrays import Floats
from instances.errors import InputError, unknown_name
from instances.formats.records import Record
from instances.limits import MAX_AGENTS, require_within
from instances.models import checks
from instances.models.base import Agent
from instances.models.checks import Names
from instances.models.factored import FactoredAgent, FactoredModel
from instances.models.knapsack import Budget, KnapsackModel, require_few_views
from instances.models.local import LocalTables

TABLE_KEYS = ("initial", "transition", "emission", "reward")
NAME_KEYS = ("states", "actions", "observations")


def read_factored(document: Record, settings: Mapping[str, Any]) -> FactoredModel:
    listed = document.get("agents", list)
    require_within("agents", len(listed), MAX_AGENTS)
    records = [
        Record(f"agents[{index}]", entry, ("parents", *TABLE_KEYS), ("name", *NAME_KEYS))
        for index, entry in enumerate(listed)
    ]
    given = [record.get("name", str, f"agent{index}") for index, record in enumerate(records)]
    numbers = {name: index for index, name in enumerate(checks.names_for("agents", given, len(given)))}
    parents = [_parents(name, record, numbers) for name, record in zip(given, records, strict=True)]
    moves = [_transition(name, r, len(own)) for name, r, own in zip(given, records, parents, strict=True)]
    actions = [table.shape[-3 - len(own)] for table, own in zip(moves, parents, strict=True)]

    def agent(index: int) -> FactoredAgent:
        name, record = given[index], records[index]
        inputs = tuple(actions[source] for source in (index, *parents[index]))
        tables = _tables(name, record, inputs, moves[index])
        states, own, seen = _names(name, record, tables, inputs[0])
        return FactoredAgent(name, own, seen, states, parents[index], tables)

    return FactoredModel(agents=tuple(map(agent, range(len(records)))), **settings)


def write_factored(model: FactoredModel) -> dict[str, Any]:
    return {
        "agents": [
            {
                "name": agent.name,
                "parents": [model.agents[parent].name for parent in agent.parents],
                **_local_fields(agent, agent.states, agent.tables, model.input_shape(index)),
            }
            for index, agent in enumerate(model.agents)
        ]
    }


def read_knapsack(document: Record, settings: Mapping[str, Any]) -> KnapsackModel:
    record = Record("agent", document["agent"], TABLE_KEYS, ("name", *NAME_KEYS))
    name = record.get("name", str, "agent0")
    moves = _transition(name, record, 0)
    tables = _tables(name, record, (moves.shape[-3],), moves)
    states, actions, observations = _names(name, record, tables, moves.shape[-3])
    listed = [
        Record(f"budgets[{index}]", entry, ("capacity",), ("name", "cost", "transition"))
        for index, entry in enumerate(document.get("budgets", list))
    ]
    require_few_views([len(observations), *(max(budget.get("capacity", int), 1) + 1 for budget in listed)])
    budgets = tuple(_budget(index, budget) for index, budget in enumerate(listed))
    agent = Agent(name, actions, observations)
    return KnapsackModel(agent=agent, states=states, tables=tables, budgets=budgets, **settings)


def write_knapsack(model: KnapsackModel) -> dict[str, Any]:
    fields = _local_fields(model.agent, model.states, model.tables, (len(model.agent.actions),))
    return {"agent": {"name": model.agent.name, **fields}, "budgets": list(map(_budget_fields, model.budgets))}


def shared_or_by_step(tables: Floats | Sequence[Floats]) -> list[Any]:
    """Nested lists, with a step axis only where steps differ."""
    return (tables[0] if len(tables) == 1 else np.asarray(tables)).tolist()


def _parents(owner: str, record: Record, numbers: Mapping[str, int]) -> tuple[int, ...]:
    names = record.names("parents") or []
    for name in names:
        if name not in numbers:
            raise InputError(f"{owner}: {unknown_name('parent', name, numbers)}")
    return tuple(numbers[name] for name in names)


def _transition(owner: str, record: Record, parents: int) -> Floats:
    table = checks.numbers(f"{owner}: transition", record["transition"])
    if table.ndim - parents not in (3, 4):
        axes = "[own action]" + "[parent's action]" * min(parents, 8) + "[s][s']"
        raise InputError(f"{owner}: transition has {table.ndim} axes; expected {axes}, or that for each step")
    return table


def _tables(owner: str, record: Record, inputs: tuple[int, ...], moves: Floats) -> LocalTables:
    return LocalTables.checked(owner, inputs, record["initial"], moves, record["emission"], record["reward"])


def _names(owner: str, record: Record, tables: LocalTables, actions: int) -> list[Names]:
    counts = (len(tables.initial), actions, tables.emission.shape[-1])
    pairs = zip(NAME_KEYS, counts, strict=True)
    return [checks.names_for(f"{key} of {owner}", record.names(key), count) for key, count in pairs]


def _local_fields(agent: Agent, states: Names, tables: LocalTables, inputs: tuple[int, ...]) -> dict[str, Any]:
    labels = zip(NAME_KEYS, (states, agent.actions, agent.observations), strict=True)
    return {
        **{key: list(names) for key, names in labels if names != checks.names_for(key, None, len(names))},
        "initial": tables.initial.tolist(),
        "transition": shared_or_by_step(tables.transition.reshape(-1, *inputs, len(states), len(states))),
        "emission": shared_or_by_step(tables.emission),
        "reward": shared_or_by_step(tables.reward),
    }


def _budget(index: int, record: Record) -> Budget:
    name, capacity = record.get("name", str, f"budget{index}"), record.get("capacity", int)
    if ("cost" in record) == ("transition" in record):
        raise InputError(f"budget {name} needs either 'cost' or 'transition'")
    if "cost" in record:
        return Budget.from_costs(name, capacity, record["cost"])
    budget = Budget(name, record["transition"])
    if budget.capacity != capacity:
        raise InputError(f"budget {name}: the capacity is {capacity}, but the top level is {budget.capacity}")
    return budget


def _budget_fields(budget: Budget) -> dict[str, Any]:
    """Costs where they say the same as the transition, which is larger by a factor of the capacity."""
    fields = {"name": budget.name, "capacity": budget.capacity}
    cost = budget.transition[:, -1, :, :, ::-1]
    cost = cost[..., : np.flatnonzero(cost.any(axis=(0, 1, 2)))[-1] + 1]
    if np.array_equal(Budget.from_costs(budget.name, budget.capacity, cost).transition, budget.transition):
        return {**fields, "cost": shared_or_by_step(cost)}
    return {**fields, "transition": shared_or_by_step(budget.transition)}
