"""`memoryless-local`: NASH-CA over memoryless policies, on a team with any shared state."""

from instances.errors import InputError
from instances.models.decpomdp import DecPOMDP
from instances.models.factored import FactoredModel
from planner.learning.local.nash import NashAscent, first_policy
from planner.learning.local.pairs import PairResponses
from planner.learning.local.responses import Responses
from planner.learning.local.whole_team import WholeTeamResponses
from planner.learning.protocol import Task
from planner.policies.given import GivenPolicy
from planner.policies.graph import Graphs


class MemorylessLocal(NashAscent):
    def __init__(self, task: Task, start: GivenPolicy | None = None) -> None:
        super().__init__(memoryless_responses(task, first_policy(task, start), task.settings.delta / 2))


def memoryless_responses(task: Task, graphs: Graphs, delta: float) -> Responses:
    """Pairwise models where they are exact, and otherwise one model of the whole team."""
    shape, settings = task.shape, task.settings
    if settings.memory != 0 or any(len(layer.choice) > 1 for graph in graphs for layer in graph):
        raise InputError(
            "memoryless-local takes no --memory: an agent who remembers carries a hidden state of its own, so the "
            "pairwise models would no longer describe the team; factored-local takes any memory"
        )
    if settings.sampling == "hybrid":
        raise InputError("hybrid sampling needs a state for each agent, and memoryless-local assumes a shared one")
    if not isinstance(shape, DecPOMDP):
        other = "factored-local" if isinstance(shape, FactoredModel) else "knapsack-mle"
        raise InputError(f"memoryless-local needs a team with one shared state; for {shape.name}, use {other}")
    return (PairResponses if shape.observes_first else WholeTeamResponses)(task, graphs, delta)
