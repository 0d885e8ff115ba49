"""A policy as the Python API takes it."""

from typing import Literal, TypeAlias

from instances.errors import InputError
from instances.models.base import Model
from planner.policies.graph import Graphs
from planner.policies.policy import Policy

GivenPolicy: TypeAlias = Policy | Literal["uniform"]


def given_graphs(model: Model, policy: GivenPolicy) -> Graphs:
    if isinstance(policy, Policy):
        return policy.graphs_for(model)
    if policy != "uniform":
        raise InputError(f"expected a Policy or 'uniform', not {policy!r}; load_policy reads a file")
    return Policy.uniform(model).graphs
