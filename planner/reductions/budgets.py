"""The planning view of a knapsack POMDP.

Costs depend on the observation, so a state is (budget levels, hidden state, observation), over
the levels that can occur at that step. One last state stands for every ended episode. The view
is exact; its size, the product of the budgets' levels, is the bottleneck.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Floats, Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within
from instances.models.base import at_step
from instances.models.knapsack import KnapsackModel
from planner.core.process import Process, Step, make_step


@dataclass(frozen=True, eq=False)
class _Stage:
    """`levels` lists the combinations, numbered row-major, in which every budget is positive."""

    step: Step
    levels: Ints


def budget_process(model: KnapsackModel) -> Process:
    """Observations are numbered as in `model.agents[0]`; an ended episode shows observation 0."""
    per_step = model.tables.per_step or any(len(budget.transition) > 1 for budget in model.budgets)
    full = np.array([np.prod(model.view_shape[1:], dtype=np.intp) - 1])
    start = csr_array(np.append(model.tables.initial, 0.0)[None])
    stages = [_stage(model, 0, start, full)]
    built: dict[tuple[int, bytes], _Stage] = {}
    spent = 0
    for h in range(1, model.horizon):
        key = (h if per_step else 0, stages[-1].levels.tobytes())
        if key not in built:
            built[key] = _stage(model, h, *_arrival(model, h - 1, stages[-1].levels, spent))
            spent += built[key].step.transition.nnz
        stages.append(built[key])
    return Process(tuple(stage.step for stage in stages), model.action_counts, model.discount)


def _require_room(entries: int) -> None:
    advice = "use fewer budgets, coarser units or a shorter horizon"
    require_within("table entries over the budget levels", entries, MAX_TABLE_ENTRIES, advice)


def _stage(model: KnapsackModel, h: int, arrival: csr_array, levels: Ints) -> _Stage:
    """`arrival` leads to the columns (levels, hidden state), and a last one for an ended episode."""
    emission, reward = at_step(model.tables.emission, h), at_step(model.tables.reward, h)
    hidden, observations = emission.shape
    live, views, actions = len(levels) * emission.size, model.observation_counts, len(model.agent.actions)
    _require_room(live * actions)
    states = np.flatnonzero(np.tile(emission.ravel(), len(levels)))
    level, state, seen = np.unravel_index(states, (max(len(levels), 1), hidden, observations))
    earned = np.append(np.tile(reward, len(levels) * hidden), 0.0)
    step = make_step(
        arrival,
        np.append(states // observations, len(levels) * hidden),
        np.append(states, live),
        np.append(seen * (views[0] // observations) + levels[level], 0),
        np.append(emission[state, seen], 1.0),
        views,
        np.repeat(earned[:, None], actions, axis=1),
    )
    return _Stage(step, levels)


def _spending(model: KnapsackModel, h: int, levels: Ints) -> tuple[Ints, Ints, Floats]:
    """Entries (row, levels', probability) over rows (levels, o, a), leaving out emptied budgets."""
    shape = (len(levels), len(model.agent.observations), len(model.agent.actions))
    rows = np.arange(np.prod(shape))
    after, shares = np.zeros_like(rows), np.ones(len(rows))
    stride = int(np.prod(model.view_shape[1:]))
    for budget in model.budgets:
        count, choices = budget.capacity + 1, shape[1] * shape[2]
        stride //= count
        table = csr_array(at_step(budget.transition, h)[..., 1:].reshape(-1, count - 1))
        sources = levels[rows // choices] // stride % count * choices + rows % choices
        _require_room(int(np.diff(table.indptr)[sources].sum()) * len(model.states) ** 2)
        moves = table[sources].tocoo()
        rows, after, shares = rows[moves.row], after[moves.row] * count + moves.col + 1, shares[moves.row] * moves.data
    return rows, after, shares


def _arrival(model: KnapsackModel, h: int, levels: Ints, spent: int) -> tuple[csr_array, Ints]:
    hidden, observations, actions = len(model.states), len(model.agent.observations), len(model.agent.actions)
    rows, after, shares = _spending(model, h, levels)
    following, column = np.unique(after, return_inverse=True)
    level, seen, action = np.unravel_index(rows, (max(len(levels), 1), observations, actions))
    table = csr_array(at_step(model.tables.transition, h).reshape(actions, -1))
    _require_room(spent + int(np.diff(table.indptr)[action].sum()))
    moves = table[action].tocoo()
    entry, (state, next_state) = moves.row, np.divmod(moves.col, hidden)
    sources = ((level[entry] * hidden + state) * observations + seen[entry]) * actions + action[entry]
    height, ended = (len(levels) * hidden * observations + 1) * actions, len(following) * hidden
    data = shares[entry] * moves.data
    # Whatever does not reach a live combination ends the episode; rounding must not invent that.
    lost = 1 - np.bincount(sources, data, minlength=height)
    ending = np.flatnonzero(lost > 1e-14)
    places = (np.append(sources, ending), np.append(column[entry] * hidden + next_state, np.full(len(ending), ended)))
    return csr_array((np.append(data, lost[ending]), places), shape=(height, ended + 1)), following
