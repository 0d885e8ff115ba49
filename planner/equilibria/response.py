"""`planner.best_response` and `planner.nash_gap`. Both are exact, and every agent earns the team's reward."""

import math

import numpy as np

from instances.errors import InputError, TooLargeError, unknown_name
from instances.models.base import Model
from planner.core.answer import Answer, Memory, checked_memory
from planner.core.control import Control
from planner.core.stopping import StoppedError
from planner.equilibria.responders import responder
from planner.policies.given import GivenPolicy, given_graphs
from planner.solving.plan import Plan, certified, meets


def best_response(
    model: Model,
    policy: GivenPolicy,
    agent: int | str,
    memory: Memory = 0,
    time_limit: float | None = None,
    memory_limit: float | None = None,
) -> Plan:
    """The best that `agent` (a name or an index) can do with `memory` while the others keep to `policy`.

    The plan holds the whole team's policy, and its bound is on what this agent can reach alone.
    """
    graphs, index = given_graphs(model, policy), _agent_index(model, agent)
    memory, control = checked_memory(memory), Control(time_limit, memory_limit)

    def respond() -> Answer:
        team = responder(model, memory, control)
        team.start(graphs)
        try:
            response = team.respond(index)
        except StoppedError:
            raise _unfinished("the best response", control) from None
        return Answer((*graphs[:index], response.graph, *graphs[index + 1 :]), response.upper_bound, "search")

    return certified(model, control.run(respond), memory, control)


def nash_gap(
    model: Model,
    policy: GivenPolicy,
    memory: Memory = 0,
    time_limit: float | None = None,
    memory_limit: float | None = None,
) -> float:
    """The most that one agent can add to the value by switching alone to a policy with `memory`; 0 if none can.

    Raises `TooLargeError` if that is not proved within the limits.
    """
    graphs = given_graphs(model, policy)
    memory, control = checked_memory(memory), Control(time_limit, memory_limit)

    def largest_gain() -> float:
        team = responder(model, memory, control)
        team.start(graphs)
        best, bound = team.value, team.value
        try:
            for agent in range(len(graphs)):
                response = team.respond(agent)
                best, bound = max(best, response.value), max(bound, response.upper_bound)
        except StoppedError:
            bound = math.inf
        if not meets(model, best, bound):
            raise _unfinished("the Nash gap", control)
        return float(best - team.value) if best - team.value > team.least_gain else 0.0

    return control.run(largest_gain)


def _unfinished(what: str, control: Control) -> BaseException:
    if control.reason == "interrupted":
        return KeyboardInterrupt()
    limit = "memory limit" if control.reason == "memory_limit" else "time limit"
    return TooLargeError(f"{what} was not proved within the {limit}; raise it, or reduce the horizon or the memory")


def _agent_index(model: Model, agent: int | str) -> int:
    names = [each.name for each in model.agents]
    if isinstance(agent, str):
        if agent not in names:
            raise unknown_name("agent", agent, names)
        return names.index(agent)
    if not isinstance(agent, int | np.integer) or not 0 <= agent < len(names):
        raise InputError(f"the agent must be a name or an index from 0 to {len(names) - 1}, not {agent!r}")
    return int(agent)
