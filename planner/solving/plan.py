"""The result of solving, and the one place where a policy is called optimal."""

import math
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from instances.models.base import Model
from instances.models.factored import FactoredModel
from planner.core.answer import Answer, Memory, policy_class
from planner.core.control import Control, StopReason
from planner.evaluation.value import evaluate
from planner.policies.policy import Policy
from planner.reductions.views import process_of

Status: TypeAlias = Literal["optimal", "unproved"] | StopReason
_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Plan:
    """`value` is the policy's exact value; no policy with this `memory` earns more than `upper_bound`.

    `status` is "optimal" when the two meet. Otherwise it names the limit that ended the search, or
    is "unproved" when no exact engine could take the problem.
    """

    status: Status
    value: float
    upper_bound: float
    memory: Memory
    engine: str
    seconds: float
    policy: Policy = field(repr=False)

    @property
    def policy_class(self) -> str:
        return policy_class(self.memory)


def certified(model: Model, answer: Answer, memory: Memory, control: Control) -> Plan:
    """Re-evaluate an engine's policy and hold it against the engine's bound."""
    policy = Policy.of(model, answer.graphs)
    value = evaluate(model, policy)
    if not meets(model, answer.upper_bound, value):
        raise RuntimeError(f"the {answer.engine} engine's bound {answer.upper_bound} is below its policy's {value}")
    status: Status = "optimal" if meets(model, value, answer.upper_bound) else control.reason or "unproved"
    return Plan(status, value, float(max(answer.upper_bound, value)), memory, answer.engine, control.seconds, policy)


def meets(model: Model, value: float, bound: float) -> bool:
    """Whether `value` reaches `bound`, to 1e-6 times the larger of 1 and its size."""
    if not math.isfinite(bound - value):
        return value > bound
    # Where all rewards are tiny, an absolute tolerance would call anything optimal.
    return bound - value <= _TOLERANCE * abs(value) or bound - value <= _TOLERANCE * min(_reward_scale(model), 1.0)


def _reward_scale(model: Model) -> float:
    if isinstance(model, FactoredModel):
        return max(float(abs(agent.tables.reward).max()) for agent in model.agents)
    return process_of(model).reward_scale
