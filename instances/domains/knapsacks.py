"""Built-in knapsack POMDPs."""

import numpy as np

from instances.domains.tables import noisy_identity, random_local_tables, random_rows, require_entries
from instances.models import checks
from instances.models.base import Agent
from instances.models.knapsack import Budget, KnapsackModel, require_few_views
from instances.models.local import LocalTables


def inspection(horizon: int, battery: int, parts: int, accuracy: float) -> KnapsackModel:
    """A robot stands at a joint of a pipe. It can wait, drive to the next joint, or mend this one.

    A joint that reads as newly mended pays 1, and a clear one 0.2. Cracks grow into leaks, which
    are harder to mend, and a joint that drips may take two parts.
    """
    next_joint = [0.4, 0.35, 0.25, 0]
    wait = [[1, 0, 0, 0], [0, 0.7, 0.3, 0], [0, 0, 1, 0], [1, 0, 0, 0]]
    mend = [[1, 0, 0, 0], [0, 0.1, 0, 0.9], [0, 0, 0.3, 0.7], [1, 0, 0, 0]]
    moves, emission = np.array([wait, [next_joint] * 4, mend]), noisy_identity(4, accuracy)
    # By observation and action, the chances of spending 0, 1 and 2 units.
    charge = np.tile([[0.8, 0.2, 0], [0, 0.8, 0.2], [0.3, 0.7, 0]], (4, 1, 1))
    spares = np.tile([[1.0, 0, 0], [1, 0, 0], [0, 1, 0]], (4, 1, 1))
    spares[2, 2] = [0, 0.6, 0.4]
    return KnapsackModel(
        stated_horizon=horizon,
        agent=Agent("robot", ("wait", "drive", "mend"), ("clear", "hairline", "drip", "sealed")),
        states=("sound", "cracked", "leaking", "mended"),
        tables=LocalTables.checked("robot", (3,), next_joint, moves, emission, [0.2, 0, 0, 1]),
        budgets=(Budget.from_costs("battery", battery, charge), Budget.from_costs("parts", parts, spares)),
    )


def random_knapsack(
    horizon: int,
    budgets: int,
    capacity: int,
    max_cost: int,
    states: int,
    actions: int,
    observations: int,
    alpha: float | None,
    per_step: bool,
    seed: int,
) -> KnapsackModel:
    """Each budget's cost is drawn from 0..max_cost, by a random law for each observation and action."""
    rng, steps = np.random.default_rng(seed), horizon if per_step else 1
    require_few_views([observations, *[capacity + 1] * budgets])
    require_entries(budgets * steps * observations * actions * max((capacity + 1) ** 2, max_cost))
    (tables,) = random_local_tables(rng, [actions], states, observations, alpha, steps)
    costs = random_rows(rng, budgets, max(steps - 1, 1), observations, actions, max_cost + 1)
    played, seen, hidden = (checks.names_for("names", None, count) for count in (actions, observations, states))
    return KnapsackModel(
        stated_horizon=horizon,
        agent=Agent("agent0", played, seen),
        states=hidden,
        tables=tables,
        budgets=tuple(Budget.from_costs(f"budget{index}", capacity, cost) for index, cost in enumerate(costs)),
    )
