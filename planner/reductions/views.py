"""The planning view of any model type."""

from weakref import WeakKeyDictionary

from instances.models.base import Model
from instances.models.decpomdp import DecPOMDP
from instances.models.factored import FactoredModel
from instances.models.knapsack import KnapsackModel
from planner.core.process import Process
from planner.reductions.budgets import budget_process
from planner.reductions.flatten import flattened
from planner.reductions.joint import joint_process

_views: WeakKeyDictionary[Model, Process] = WeakKeyDictionary()


def process_of(model: Model) -> Process:
    """Kept for as long as the model lives. A factored model is flattened, which only small ones allow."""
    if model not in _views:
        _views[model] = _derived(model)
    return _views[model]


def _derived(model: Model) -> Process:
    if isinstance(model, KnapsackModel):
        return budget_process(model)
    if isinstance(model, FactoredModel):
        return joint_process(flattened(model))
    assert isinstance(model, DecPOMDP)
    return joint_process(model)
