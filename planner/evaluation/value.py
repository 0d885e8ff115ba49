"""`planner.evaluate`: the one judge of every policy, whichever engine made it."""

from instances.models.base import Model
from instances.models.factored import FactoredModel
from planner.core.compiling import starting_up
from planner.evaluation.forward import process_value
from planner.policies.given import GivenPolicy, given_graphs
from planner.reductions.views import process_of


def evaluate(model: Model, policy: GivenPolicy) -> float:
    """The exact expected total reward."""
    graphs = given_graphs(model, policy)
    if isinstance(model, FactoredModel):
        with starting_up():
            from planner.evaluation.cones import agent_values

        return float(agent_values(model, graphs).sum())
    return process_value(process_of(model), graphs)
