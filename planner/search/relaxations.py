"""Upper bounds from teams that know more: the state (an MDP) or each other's observations (a POMDP)."""

import math
from dataclasses import replace

import numpy as np

from planner.core.answer import Answer
from planner.core.control import Control
from planner.core.process import Process, Step
from planner.search.history.engine import history_answer


def visible_state_value(process: Process) -> float:
    """The optimum when every agent sees the state, by backward induction. Exact, and linear in the tables."""
    onward = np.zeros(process.steps[-1].reward.size)
    for step in reversed(process.steps):
        best = (step.reward + process.discount * onward.reshape(step.reward.shape)).max(axis=1)
        onward = step.transition @ (step.emission @ best[step.states])
    return float(onward[0])


def centralised(process: Process) -> Process:
    """One agent that sees every joint observation and chooses the joint action."""

    def shared(step: Step) -> Step:
        signals, seen = np.unique(step.observations, axis=0, return_inverse=True)
        return replace(step, observations=seen.reshape(-1, 1), observation_counts=(len(signals),))

    steps = {step: shared(step) for step in process.distinct_steps}
    return Process(tuple(steps[step] for step in process.steps), (math.prod(process.action_counts),), process.discount)


def shared_observation_answer(process: Process, control: Control) -> Answer:
    """Solves `centralised(process)`. Its upper bound holds for the team even if the search is stopped."""
    return history_answer(centralised(process), control)
