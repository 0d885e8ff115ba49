"""One step's choice of rules as a Bayesian game, with a bound for every partial choice.

A *variable* is an (agent, observation) that has probability, and a *row* is a signal that has.
One agent, the responder, best-responds for each of its observations, while the others' open
variables may take the best action row by row. The bound is exact once those are all fixed.
Every array has one game per step.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from instances.arrays import Floats, Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within
from planner.core.kernels import inner
from planner.search.tables import Tables

OPEN = -1
_HEADER = np.dtype([(name, np.int64) for name in ("rows", "variables", "responder", "branching")])
_VARIABLE = np.dtype([(name, np.int64) for name in ("agent", "label", "action", "first", "end")] + [("mass", "f8")])


class Games(NamedTuple):
    headers: Any
    variables: Any  # [h, variable]; `first` and `end` delimit its places in `members`
    order: Ints  # [h, depth]: the variable that is fixed at each depth
    members: Ints  # [h, place]: a row that the variable occurs in
    row_signal: Ints  # [h, row]
    row_mass: Floats
    row_variables: Ints  # [h, row, agent]
    payoff: Floats  # [h, row, joint action]
    response: Floats  # [h, responder's variable, action]
    change: Floats  # [h, place, action, responder's action]: what fixing the action adds to `response`
    undo: Floats  # [h, place, responder's action]
    pending: Floats  # [responder's variable, action, responder's action], zero between calls
    label_starts: Ints  # [agent]: an (agent, observation)'s label is this plus the observation
    by_label: Ints  # OPEN between calls


def empty_games(tables: Tables, label_starts: Ints) -> Games:
    steps, agents, labels = len(tables.steps), len(tables.action_counts), int(label_starts[-1])
    rows, widest = int(tables.steps["signals"].max()), int(tables.action_counts.max())
    answers = widest if agents > 1 else 0
    entries = steps * rows * (tables.reward.shape[1] + agents * widest * answers)
    require_within("entries of the search's step games", entries, 5 * MAX_TABLE_ENTRIES, "reduce the horizon or memory")
    variables = min(labels, rows * agents)
    return Games(
        headers=np.zeros(steps, _HEADER),
        variables=np.zeros((steps, variables), _VARIABLE),
        order=np.zeros((steps, variables), np.int64),
        members=np.zeros((steps, rows * agents), np.int64),
        row_signal=np.zeros((steps, rows), np.int64),
        row_mass=np.zeros((steps, rows)),
        row_variables=np.zeros((steps, rows, agents), np.int64),
        payoff=np.zeros((steps, rows, tables.reward.shape[1])),
        response=np.zeros((steps, variables, widest)),
        change=np.zeros((steps, rows * agents, widest, answers)),
        undo=np.zeros((steps, rows * agents, widest)),
        pending=np.zeros((variables, widest, answers)),
        label_starts=label_starts,
        by_label=np.full(labels, OPEN, np.int64),
    )


@inner
def open_game(tables: Tables, games: Games, h: int, outcomes: Floats, values: Floats, last: bool) -> float:
    """Set up the game for a distribution over `outcomes` and `values[state, joint action]`; return its bound.

    In the `last` step nothing follows from the responder's choice, so it is not branched on.
    """
    _fill_rows(tables, games, h, outcomes, values)
    _list_variables(tables, games, h)
    _order_variables(tables, games, h, last)
    header = games.headers[h]
    responder = header.responder
    for variable in range(header.variables):
        for action in range(games.response.shape[2]):
            games.response[h, variable, action] = 0.0
    stride, answers = tables.action_strides[responder], tables.action_counts[responder]
    for row in range(header.rows):
        variable = games.row_variables[h, row, responder]
        for answer in range(answers):
            best = -math.inf
            for block in range(answer * stride, games.payoff.shape[2], stride * answers):
                for joint in range(np.uint64(block), np.uint64(block + stride)):
                    best = max(best, games.payoff[h, row, joint])
            games.response[h, variable, answer] += best
    bound = 0.0
    for variable in range(header.variables):
        if games.variables[h, variable].agent == responder:
            bound += games.response[h, variable, best_answer(tables, games, h, variable)]
    return bound


@inner
def _fill_rows(tables: Tables, games: Games, h: int, outcomes: Floats, values: Floats) -> None:
    step, rows = tables.steps[h], 0
    for signal in range(step.first_signal, step.first_signal + step.signals):
        total, payoff = 0.0, games.payoff[h, rows]
        for outcome in range(tables.signal_starts[signal], tables.signal_starts[signal + 1]):
            mass = outcomes[outcome - step.first_outcome]
            if mass > 0.0:
                own = values[tables.outcome_state[outcome]]
                if total == 0.0:
                    for joint in range(len(payoff)):
                        payoff[joint] = mass * own[joint]
                else:
                    for joint in range(len(payoff)):
                        payoff[joint] += mass * own[joint]
                total += mass
        if total > 0.0:
            games.row_signal[h, rows], games.row_mass[h, rows] = signal, total
            rows += 1
    games.headers[h].rows = rows


@inner
def _list_variables(tables: Tables, games: Games, h: int) -> None:
    header, agents, count = games.headers[h], len(tables.action_counts), 0
    for row in range(header.rows):
        for agent in range(agents):
            label = games.label_starts[agent] + tables.signal_observations[games.row_signal[h, row], agent]
            if games.by_label[label] == OPEN:
                games.by_label[label], new = count, games.variables[h, count]
                new.agent, new.label, new.action, new.end, new.mass = agent, label, OPEN, 0, 0.0
                count += 1
            games.row_variables[h, row, agent] = games.by_label[label]
            variable = games.variables[h, games.by_label[label]]
            variable.end += 1
            variable.mass += games.row_mass[h, row]
    header.variables, place = count, 0
    for index in range(count):
        variable = games.variables[h, index]
        games.by_label[variable.label] = OPEN
        variable.first, variable.end, place = place, place, place + variable.end
    for row in range(header.rows):
        for agent in range(agents):
            variable = games.variables[h, games.row_variables[h, row, agent]]
            games.members[h, variable.end] = row
            variable.end += 1


@inner
def _order_variables(tables: Tables, games: Games, h: int, last: bool) -> None:
    """The agent with the most choices responds; likely observations are branched on first."""
    header, most = games.headers[h], -1
    for agent in range(len(tables.action_counts)):
        choices = 0
        for index in range(header.variables):
            choices += (games.variables[h, index].agent == agent) * (tables.action_counts[agent] - 1)
        if choices >= most:
            header.responder, most = agent, choices
    header.branching = 0
    for index in range(header.variables):
        variable, depth = games.variables[h, index], header.branching
        if not last or variable.agent != header.responder:
            while depth and games.variables[h, games.order[h, depth - 1]].mass < variable.mass:
                games.order[h, depth] = games.order[h, depth - 1]
                depth -= 1
            games.order[h, depth] = index
            header.branching += 1


@inner
def best_answer(tables: Tables, games: Games, h: int, variable: int) -> int:
    """The action of one of the responder's variables: the fixed one, or else the best."""
    best = games.variables[h, variable].action
    if best == OPEN:
        best = 0
        for action in range(1, tables.action_counts[games.headers[h].responder]):
            if games.response[h, variable, action] > games.response[h, variable, best]:
                best = action
    return best


@inner
def agrees(tables: Tables, games: Games, h: int, row: int, joint: int, free_agent: int) -> bool:
    """Whether the joint action matches what is fixed in this row, whatever `free_agent` does."""
    for agent in range(len(tables.action_counts)):
        action = games.variables[h, games.row_variables[h, row, agent]].action
        if agent != free_agent and action != OPEN and action != tables.own_actions[joint, agent]:
            return False
    return True


@inner
def fixed_action(tables: Tables, games: Games, h: int, row: int) -> int:
    """The row's joint action, or OPEN while any of its variables is."""
    joint = 0
    for agent in range(len(tables.action_counts)):
        action = games.variables[h, games.row_variables[h, row, agent]].action
        if action == OPEN:
            return OPEN
        joint += action * tables.action_strides[agent]
    return joint


@inner
def bound_children(tables: Tables, games: Games, h: int, index: int, bound: float, children: Floats) -> None:
    """From the present `bound`, the bound after fixing variable `index` to each action."""
    variable, responder = games.variables[h, index], games.headers[h].responder
    actions, answers = tables.action_counts[variable.agent], tables.action_counts[responder]
    for action in range(len(children)):
        children[action] = bound if action < actions else -math.inf
    if variable.agent == responder:
        present = games.response[h, index, best_answer(tables, games, h, index)]
        for action in range(actions):
            children[action] += games.response[h, index, action] - present
        return
    for place in range(variable.first, variable.end):
        _fill_change(tables, games, h, place, variable.agent)
        answering = games.row_variables[h, games.members[h, place], responder]
        for action in range(actions):
            for answer in range(answers):
                games.pending[answering, action, answer] += games.change[h, place, action, answer]
    for place in range(variable.first, variable.end):
        answering = games.row_variables[h, games.members[h, place], responder]
        response, fixed = games.response[h, answering], games.variables[h, answering].action
        present = response[best_answer(tables, games, h, answering)]
        for action in range(actions):
            best, pending = -math.inf, games.pending[answering, action]
            for answer in range(answers):
                if fixed == OPEN or fixed == answer:  # noqa: SIM109
                    best = max(best, response[answer] + pending[answer])
                pending[answer] = 0.0
            children[action] += best - present


@inner
def _fill_change(tables: Tables, games: Games, h: int, place: int, agent: int) -> None:
    row, responder, change = games.members[h, place], games.headers[h].responder, games.change[h, place]
    actions, answers, payoff = tables.action_counts[agent], tables.action_counts[responder], games.payoff[h, row]
    if len(tables.action_counts) == 2:
        stride, answer_stride = tables.action_strides[agent], tables.action_strides[responder]
        for action in range(actions):
            for answer in range(answers):
                change[action, answer] = payoff[np.uint64(action * stride + answer * answer_stride)]
    else:
        for action in range(actions):
            for answer in range(answers):
                change[action, answer] = -math.inf
        for joint in range(len(payoff)):
            if agrees(tables, games, h, row, joint, responder):
                action, answer = tables.own_actions[joint, agent], tables.own_actions[joint, responder]
                change[action, answer] = max(change[action, answer], payoff[joint])
    for answer in range(answers):
        best = change[0, answer]
        for action in range(1, actions):
            best = max(best, change[action, answer])
        for action in range(actions):
            change[action, answer] -= best


@inner
def fix(games: Games, h: int, index: int, action: int) -> None:
    """Fix the variable whose children were bounded last at this depth."""
    variable, responder = games.variables[h, index], games.headers[h].responder
    variable.action = action
    if variable.agent != responder:
        for place in range(variable.first, variable.end):
            response = games.response[h, games.row_variables[h, games.members[h, place], responder]]
            for answer in range(len(response)):
                games.undo[h, place, answer] = response[answer]
                response[answer] += games.change[h, place, action, answer]


@inner
def release(games: Games, h: int, index: int) -> None:
    variable, responder = games.variables[h, index], games.headers[h].responder
    variable.action = OPEN
    if variable.agent != responder:
        for place in range(variable.end - 1, variable.first - 1, -1):
            response = games.response[h, games.row_variables[h, games.members[h, place], responder]]
            for answer in range(len(response)):
                response[answer] = games.undo[h, place, answer]
