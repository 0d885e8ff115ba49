"""`planner.evaluate`: the one judge of every policy, whichever engine made it."""

from typing import Literal

from instances.errors import InputError
from instances.models.base import Model
from instances.models.factored import FactoredModel
from planner.evaluation.forward import process_value
from planner.policies.policy import Policy
from planner.reductions.views import process_of


def evaluate(model: Model, policy: Policy | Literal["uniform"]) -> float:
    """The exact expected total reward."""
    if not isinstance(policy, Policy):
        if policy != "uniform":
            raise InputError(f"expected a Policy or 'uniform', not {policy!r}; load_policy reads a file")
        policy = Policy.uniform(model)
    graphs = policy.graphs_for(model)
    if isinstance(model, FactoredModel):
        from planner.evaluation.cones import agent_values

        return float(agent_values(model, graphs).sum())
    return process_value(process_of(model), graphs)
