"""Depth-first enumeration of one step's rules, up to the next question for the following step."""

import math

import numpy as np

from instances.arrays import Floats
from planner.core.kernels import inner
from planner.search.memoryless.games import OPEN, Games, agrees, best_answer, bound_children, fix, fixed_action, release
from planner.search.memoryless.state import ASK, CHOOSE, DONE, EXPAND, Search
from planner.search.tables import Tables

# Ask about a partial rule whenever the mass that is still open has shrunk by this factor.
_ASK_AGAIN_AT = 0.5
# With no more than this many open, trying them is cheaper than asking.
_FEW_VARIABLES = 2


@inner
def branch(tables: Tables, games: Games, search: Search, h: int, work: int) -> int:
    """Visit at most `work` nodes and return what is left of it; stops early at ASK or DONE."""
    frame, last = search.frames[h], h == search.last
    while work > 0:
        depth, cutoff = frame.depth, max(frame.floor, frame.best)
        node = search.nodes[h, depth]
        if depth == games.headers[h].branching:
            if frame.phase == EXPAND and not last:
                _pose_question(tables, games, search, h, node.bound)
                break
            if last and node.bound > frame.best:
                record_rule(tables, games, search, h, node.bound)
        else:
            index, children = games.order[h, depth], search.children[h, depth]
            if frame.phase == EXPAND:
                work -= 1
                frame.phase = CHOOSE
                bound_children(tables, games, h, index, node.bound, children)
                if not last and _has_choice(tables, games, search, h, cutoff + frame.tolerance + node.loss):
                    open_mass = _open_mass(tables, games, h)
                    if (
                        open_mass < _ASK_AGAIN_AT * node.open_mass
                        and games.headers[h].branching - depth > _FEW_VARIABLES
                    ):
                        node.open_mass = open_mass
                        _pose_question(tables, games, search, h, children[_largest(children)])
                        break
            action = _largest(children)
            if children[action] - node.loss > cutoff + frame.tolerance:
                child = search.nodes[h, depth + 1]
                child.bound, child.loss, child.open_mass = children[action], node.loss, node.open_mass
                children[action] = -math.inf
                fix(games, h, index, action)
                frame.depth, frame.phase = depth + 1, EXPAND
                continue
            frame.ceiling = max(frame.ceiling, children[action] - node.loss)
        if depth == 0:
            frame.phase = DONE
            break
        release(games, h, games.order[h, depth - 1])
        frame.depth, frame.phase = depth - 1, CHOOSE
    return work


@inner
def record_rule(tables: Tables, games: Games, search: Search, h: int, value: float) -> None:
    search.frames[h].best = value
    for index in range(games.headers[h].variables):
        search.rules[h, games.variables[h, index].label] = best_answer(tables, games, h, index)


@inner
def _largest(children: Floats) -> int:
    best = 0
    for action in range(1, len(children)):
        if children[action] > children[best]:
            best = action
    return best


@inner
def _has_choice(tables: Tables, games: Games, search: Search, h: int, cutoff: float) -> bool:
    """Drop dominated children, and tell whether more than one still beats `cutoff`."""
    children, alive = search.children[h, search.frames[h].depth], 0
    for action in range(len(children)):
        if children[action] > cutoff:
            for rival in range(len(children)):
                contends = rival != action and children[rival] >= children[action]
                if contends and _dominates(tables, games, search, h, rival, action):
                    children[action] = -math.inf
                    break
            alive += children[action] > cutoff
    return alive > 1


@inner
def _dominates(tables: Tables, games: Games, search: Search, h: int, rival: int, action: int) -> bool:
    """Whether `rival` always leads where `action` does, and earns at least as much."""
    step, variable = tables.steps[h], games.variables[h, games.order[h, search.frames[h].depth]]
    stride = tables.action_strides[variable.agent]
    shift = (rival - action) * stride
    for place in range(variable.first, variable.end):
        row = games.members[h, place]
        signal = games.row_signal[h, row]
        for block in range(action * stride, tables.reward.shape[1], stride * tables.action_counts[variable.agent]):
            for joint in range(block, block + stride):
                if not agrees(tables, games, h, row, joint, variable.agent):
                    continue
                for outcome in range(tables.signal_starts[signal], tables.signal_starts[signal + 1]):
                    if search.outcomes[h, outcome - step.first_outcome] > 0.0:
                        state = tables.outcome_state[outcome]
                        onward, reward = (
                            tables.successor[step.first_successor + state],
                            tables.reward[step.first_state + state],
                        )
                        if onward[joint] != onward[joint + shift] or reward[joint] > reward[joint + shift]:
                            return False
    return True


@inner
def _open_mass(tables: Tables, games: Games, h: int) -> float:
    mass = 0.0
    for row in range(games.headers[h].rows):
        if fixed_action(tables, games, h, row) == OPEN:
            mass += games.row_mass[h, row]
    return mass


@inner
def _pose_question(tables: Tables, games: Games, search: Search, h: int, bound: float) -> None:
    """Collect what the fixed rows earn now and which situations they lead to."""
    frame, step, asked_mass = search.frames[h], tables.steps[h], search.asked_mass[h]
    for i in range(frame.support):
        asked_mass[search.asked[h, i]] = 0.0
    support, earned, promised, total = 0, 0.0, 0.0, 0.0
    for row in range(games.headers[h].rows):
        joint, signal = fixed_action(tables, games, h, row), games.row_signal[h, row]
        if joint == OPEN:
            continue
        promised += games.payoff[h, row, joint]
        total += games.row_mass[h, row]
        for outcome in range(tables.signal_starts[signal], tables.signal_starts[signal + 1]):
            mass = search.outcomes[h, outcome - step.first_outcome]
            if mass > 0.0:
                state = tables.outcome_state[outcome]
                situation = tables.successor[step.first_successor + state, joint]
                earned += mass * tables.reward[step.first_state + state, joint]
                if asked_mass[situation] == 0.0:
                    search.asked[h, support] = np.int64(situation)
                    support += 1
                asked_mass[situation] += mass
    frame.earned, frame.promised, frame.mass, frame.support = earned, promised, total, support
    frame.needed = max(frame.floor, frame.best) - (bound - promised)
    frame.phase, frame.cursor = ASK, 0
    frame.questions += 1
