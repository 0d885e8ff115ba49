"""The MODEL and POLICY arguments, read together."""

import instances
import planner
from instances.models.base import Model
from planner.policies.policy import Policy


def model_and_policy(
    source: str, policy_source: str, horizon: int | None, discount: float | None = None
) -> tuple[Model, Policy]:
    """Without `horizon`, a policy file's own horizon applies."""
    if policy_source.lower() == "uniform":
        model = instances.load(source, horizon=horizon, discount=discount)
        return model, Policy.uniform(model)
    if horizon is None:
        horizon = planner.load_policy(policy_source).horizon
    model = instances.load(source, horizon=horizon, discount=discount)
    return model, planner.load_policy(policy_source, model)
