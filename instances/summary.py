"""A model's sizes, alpha and influence graph, as plain data."""

from collections.abc import Sequence
from typing import Any

from instances.errors import unknown_name
from instances.formats.records import ORDERS
from instances.models.base import Model
from instances.models.decpomdp import DecPOMDP
from instances.models.factored import FactoredModel
from instances.models.knapsack import KnapsackModel


def summary(model: Model) -> dict[str, Any]:
    """What holds for the model as a whole."""
    facts: dict[str, Any] = {
        "name": model.name,
        "order": ORDERS[not model.observes_first],
        "horizon": model.stated_horizon,
        "discount": model.discount,
        "agents": len(model.agents),
        "actions": list(model.action_counts),
        "observations": list(model.observation_counts),
    }
    if isinstance(model, DecPOMDP):
        per_step = len(model.transitions) > 1 or len(model.signals) > 1
        kind = "Dec-POMDP" if len(model.agents) > 1 else "POMDP"
        return facts | {"kind": kind, "states": len(model.states), "alpha": model.alpha, "per_step": per_step}
    if isinstance(model, KnapsackModel):
        return facts | {
            "kind": "knapsack",
            "states": len(model.states),
            "observations": [len(model.agent.observations)],
            "alpha": model.alpha,
            "per_step": model.tables.per_step or any(len(budget.transition) > 1 for budget in model.budgets),
            "budgets": {budget.name: budget.capacity for budget in model.budgets},
        }
    assert isinstance(model, FactoredModel)
    from instances.influence import InfluenceGraph

    graph = InfluenceGraph(model)
    return facts | {
        "kind": "factored",
        "states": [len(agent.states) for agent in model.agents],
        "alpha": model.alpha,
        "per_step": any(agent.tables.per_step for agent in model.agents),
        "edges": graph.edges,
        "d": graph.degree,
        "cycles": graph.has_cycle,
    }


def agent_summaries(model: Model, names: Sequence[str]) -> list[dict[str, Any]]:
    """What holds for each of the named agents."""
    team = (model.agent,) if isinstance(model, KnapsackModel) else model.agents
    numbers = {agent.name: m for m, agent in enumerate(team)}
    for name in names:
        if name not in numbers:
            raise unknown_name("agent", name, numbers)
    chosen = [numbers[name] for name in names]
    facts = [{"name": team[m].name, "actions": team[m].actions, "observations": team[m].observations} for m in chosen]
    if not isinstance(model, FactoredModel):
        return facts
    from instances.influence import InfluenceGraph

    graph, everyone = InfluenceGraph(model), list(numbers)
    return [
        {
            **own,
            "states": model.agents[m].states,
            "alpha": model.agents[m].tables.alpha,
            "d_m": graph.local_degree(m),
            "parents": [everyone[other] for other in model.agents[m].parents],
            "ancestors": [everyone[other] for other in graph.ancestors(m)],
            "descendants": [everyone[other] for other in graph.descendants(m)],
        }
        for m, own in zip(chosen, facts, strict=True)
    ]
