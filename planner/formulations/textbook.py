"""The textbook program over deterministic memoryless policies, which is exact but slow to solve.

A flow is the probability of a state, joint observation and joint action: the product of the
outcome's probability and one binary per agent. McCormick rows tie it to each factor.
"""

import math

import numpy as np

from instances.arrays import Ints
from planner.core.process import Process, Step
from planner.formulations.cases import entry_rows, product_entries
from planner.formulations.flows import team_keys
from planner.formulations.rules import Rules
from planner.programs.program import Keys, Program, ProgramBuilder, require_program_size


def textbook_program(process: Process) -> Program:
    counts = process.action_counts
    entries = {
        step: len(step.states) * math.prod(counts) * (3 * len(counts) + 4)
        + product_entries(step.transition, step.emission)
        for step in process.distinct_steps
    }
    require_program_size(sum(entries[step] for step in process.steps))
    builder = ProgramBuilder()
    rules = Rules(builder, process)
    actions = np.unravel_index(np.arange(math.prod(counts)), counts)
    played, visit = team_keys("action", actions), None
    for h, step in enumerate(process.steps):
        outcome = {"step": h, "state": step.states[:, None], **team_keys("observation", step.observations.T[..., None])}
        mass = _add_mass(builder, step, visit, outcome)
        keys, shape = {**outcome, **played}, (len(step.states), math.prod(counts))
        flow = builder.variables("flow", shape, keys=keys)
        split = builder.rows("split", mass.shape, equal=0.0, keys=outcome)
        builder.add(split, flow)
        builder.add(split, mass, -1.0)
        floor = builder.rows("at_least", shape, lower=-len(counts), keys=keys)
        builder.add(floor, flow)
        builder.add(floor, mass, -1.0)
        for m, own in enumerate(actions):
            act = rules.columns[m][h][step.observations[:, m, None], own]
            cap = builder.rows("at_most", shape, upper=0.0, keys={"agent": m, **keys})
            builder.add(cap, flow)
            builder.add(np.stack([cap, floor]), act, -1.0)
        keys = {"step": h, "state": np.arange(len(step.reward))[:, None], **played}
        visit = builder.variables("visit", step.reward.shape, objective=process.discount**h * step.reward, keys=keys)
        count = builder.rows("count", visit.shape, equal=0.0, keys=keys)
        builder.add(count, visit, -1.0)
        builder.add(count[step.states], flow)
    return builder.build(rules.decode)


def _add_mass(builder: ProgramBuilder, step: Step, visit: Ints | None, keys: Keys) -> Ints:
    """The probability of each outcome, from the previous step's visits."""
    mass = builder.variables("mass", (len(step.states), 1), keys=keys)
    balance = builder.rows("balance", mass.shape, equal=step.kernel.toarray().T if visit is None else 0.0, keys=keys)
    builder.add(balance, mass)
    if visit is not None:
        builder.add(balance[step.kernel.indices, 0], visit.ravel()[entry_rows(step.kernel)], -step.kernel.data)
    return mass
