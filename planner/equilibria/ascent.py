"""`planner.best_response_ascent`: agents take turns at exact best responses until none can gain.

Every turn raises the team's value, so each climb ends in a Nash equilibrium of the memory class.
That is a local optimum only; several starts make a good one likelier. The bottleneck is the
best response.
"""

import contextlib
from collections import deque
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from instances.errors import InputError
from instances.models.base import Model
from planner.core.answer import Memory, checked_memory
from planner.core.control import Control, StopReason
from planner.core.stopping import StoppedError, require_running
from planner.equilibria.responders import Responder, responder
from planner.evaluation.value import evaluate
from planner.policies.given import GivenPolicy, given_graphs
from planner.policies.policy import Policy, random_graphs


@dataclass(frozen=True, eq=False)
class Ascent:
    """The best policy found and its exact `value`; `values` has what each climb reached.

    `status` is "equilibrium" if no agent can improve `policy` alone, and otherwise names the limit
    that ended its climb.
    """

    status: Literal["equilibrium"] | StopReason
    value: float
    values: tuple[float, ...]
    memory: Memory
    seconds: float
    policy: Policy = field(repr=False)


def best_response_ascent(
    model: Model,
    memory: Memory = 0,
    starts: int = 8,
    seed: int = 0,
    policy: GivenPolicy | None = None,
    time_limit: float | None = None,
    memory_limit: float | None = None,
) -> Ascent:
    """Climb `starts` times, from `policy` if it is given and then from seeded random policies."""
    if starts < 1:
        raise InputError(f"the number of starts must be 1 or more, not {starts}")
    given = None if policy is None else given_graphs(model, policy)
    memory, control, rng = checked_memory(memory), Control(time_limit, memory_limit), np.random.default_rng(seed)

    def climb_all() -> Ascent:
        team, values = responder(model, memory, control), list[float]()
        for start in range(starts):
            team.start(given if given and start == 0 else random_graphs(model, rng))
            settled = _climb(team)
            if team.value > max(values, default=-np.inf):
                best, best_settled = Policy.of(model, tuple(team.graphs)), settled
            values.append(float(team.value))
            if control.stopped:
                break
        status: Literal["equilibrium"] | StopReason = "equilibrium"
        if control.reason and not best_settled:
            status = control.reason
        return Ascent(status, evaluate(model, best), tuple(values), memory, control.seconds, best)

    return control.run(climb_all)


def _climb(team: Responder) -> bool:
    """Whether it reached an equilibrium before a limit."""
    waiting = deque(range(len(team.graphs)))
    queued = set(waiting)
    with contextlib.suppress(StoppedError):
        while waiting:
            agent = waiting.popleft()
            response = team.respond(agent)
            if response.value - team.value > team.least_gain:
                woken = sorted(set(team.adopt(agent, response)) - queued)
                waiting.extend(woken)
                queued.update(woken)
            queued.remove(agent)
            require_running(team.control)
        return True
    return False
