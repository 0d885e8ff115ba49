"""The theorems' assumptions. Each function raises `UnfitError`, naming the one that a model breaks."""

from estimation.episodes import reward_tables
from instances.models.base import Model
from instances.models.decpomdp import DecPOMDP
from instances.models.factored import FactoredModel
from instances.models.knapsack import KnapsackModel
from planner.verification.study import UnfitError

# A smaller singular value is rounding: the emissions do not tell the states apart.
LEAST_ALPHA = 1e-7


def factored(model: Model) -> None:
    if not isinstance(model, FactoredModel):
        raise UnfitError("the model is not factored")


def knapsack(model: Model) -> None:
    if not isinstance(model, KnapsackModel) or not model.budgets:
        raise UnfitError("the model has no budgets")


def state_emissions(model: Model) -> None:
    if not model.observes_first:
        raise UnfitError("emissions depend on the last action, not on the state alone")


def team(model: Model) -> None:
    if len(model.agents) < 2:
        raise UnfitError("the model has only one agent")


def shared_state(model: Model) -> None:
    """The setting of the memoryless results: a team whose every agent observes the one state."""
    team(model)
    if not isinstance(model, DecPOMDP):
        raise UnfitError("each agent observes only its own state, not a shared one")
    state_emissions(model)


def revealing(model: Model) -> None:
    assert isinstance(model, DecPOMDP | FactoredModel | KnapsackModel)
    if model.alpha < LEAST_ALPHA:
        raise UnfitError("the model is not revealing (alpha = 0)")


def unit_rewards(model: Model) -> None:
    if any(table.min() < 0 or table.max() > 1 for table in reward_tables(model)):
        raise UnfitError("rewards lie outside [0, 1]")
