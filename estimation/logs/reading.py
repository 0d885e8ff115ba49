"""Reads a log's rows, in any order, into episodes."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from estimation.episodes import ABSENT, MAX_AGENT_STEPS, Episodes, logged_agents, stated_rewards
from estimation.logs.cells import BUDGET_PREFIX, TEAM_REWARD, Vocabulary, optional_number, whole_number
from estimation.logs.table import Table, read_table
from instances.arrays import Bools, Floats, Ints
from instances.errors import InputError
from instances.files import FilePath
from instances.limits import MAX_HORIZON, require_within
from instances.models.base import Model
from instances.models.checks import Names
from instances.models.knapsack import KnapsackModel


class _Layout(NamedTuple):
    """Row i fills entry `places[i]` of the flattened array `[episode, step, agent]`."""

    places: Ints
    shape: tuple[int, int, int]
    lengths: Ints

    def arranged(self, values: Ints | Floats, padding: float) -> np.ndarray:
        array = np.full(math.prod(self.shape), padding, dtype=np.float64 if values.dtype.kind == "f" else np.int32)
        array[self.places] = values
        return array.reshape(self.shape)


def read_log(path: FilePath, like: Model) -> Episodes:
    """The episodes of a CSV log, ordered by their numbers. If `like` states no horizon, the log gives it."""
    team = logged_agents(like)
    table = read_table(path, ("episode", "step", *(["agent"] if len(team) > 1 else []), "observation", "action"))
    agents: Ints = np.zeros(len(table.rows), dtype=np.int64)
    if table.has("agent"):
        agents = _indices(table, "agent", [tuple(agent.name for agent in team)], agents)
    steps, first_step = _steps(table, like)
    like = like.with_settings(horizon=like.stated_horizon or int(steps.max()) + 1)
    levels = _budget_levels(table, like)
    layout = _lay_out(table, like, steps, first_step, agents, (levels == 0).any(axis=1))
    observations = _indices(table, "observation", [agent.observations for agent in team], agents)
    actions = _indices(table, "action", [agent.actions for agent in team], agents)
    seen = layout.arranged(observations, ABSENT)
    rewards = _own_rewards(table, like, layout, seen) if like.observes_first else _team_rewards(table, layout)
    return Episodes(like, seen, layout.arranged(actions, ABSENT), rewards, _budgets(levels, layout), layout.lengths)


def _indices(table: Table, kind: str, names: Sequence[Names], owners: Ints) -> Ints:
    """Each row's label as a position among `names[owners[row]]`."""
    cells, codes = table.column(kind)
    pairs, pair_of_row = np.unique(owners * len(cells) + codes, return_inverse=True)
    edges = np.searchsorted(pairs, np.arange(len(names) + 1) * len(cells))
    vocabulary = functools.cache(lambda own: Vocabulary(kind, own))
    meanings: list[int | None] = []
    for owner, own in enumerate(names):
        used = pairs[edges[owner] : edges[owner + 1]] % len(cells)
        meanings += vocabulary(own).indices([cells[code] for code in used.tolist()])
    indices = np.array([ABSENT if meaning is None else meaning for meaning in meanings])[pair_of_row]
    if None in meanings:
        row = indices.argmin()
        raise table.error(row, vocabulary(names[owners[row]]).complaint(cells[codes[row]]))
    return indices


def _steps(table: Table, like: Model) -> tuple[Ints, int]:
    """Steps from 0, and the number that the log gives its first step."""
    steps = table.values("step", whole_number, "a whole number").astype(np.int64)
    # A stray 0 in a log that counts from 1 is reported as such, not as a step missing everywhere.
    first = int(2 * np.count_nonzero(steps == 0) <= np.count_nonzero(steps == 1) and steps.max() > 0)
    if steps.min() < first:
        raise table.error(steps.argmin(), "step 0, though most episodes start at step 1")
    horizon = like.stated_horizon or MAX_HORIZON
    if steps.max() - first >= horizon:
        hint = "; if the episodes are that long, say so with --horizon" if like.stated_horizon else ""
        raise table.error(steps.argmax(), f"step {steps.max()} is past the horizon of {horizon:,}{hint}")
    return steps - first, first


def _budget_levels(table: Table, like: Model) -> Ints:
    budgets = like.budgets if isinstance(like, KnapsackModel) else ()
    levels = np.empty((len(table.rows), len(budgets)), dtype=np.int64)
    for index, budget in enumerate(budgets):
        levels[:, index] = table.values(BUDGET_PREFIX + budget.name, whole_number, "a whole number")
        if levels[:, index].max() > budget.capacity:
            raise table.error(levels[:, index].argmax(), f"{budget.name} is above its capacity of {budget.capacity}")
    return levels


def _lay_out(table: Table, like: Model, steps: Ints, first_step: int, agents: Ints, emptied: Bools) -> _Layout:
    """Check that each episode has every step and agent once, up to the horizon or an `emptied` budget."""
    team = logged_agents(like)
    numbers, episodes = np.unique(table.values("episode", whole_number, "a whole number"), return_inverse=True)
    slots, width = steps * len(team) + agents, like.horizon * len(team)
    places = episodes * width + slots
    order = np.argsort(places, kind="stable")
    counts = np.bincount(episodes)
    ends = counts.cumsum()

    def describe(row: int, slot: int) -> str:
        step, agent = divmod(slot, len(team))
        return f"episode {numbers[episodes[row]]}, step {step + first_step}, agent {team[agent].name}"

    repeats = np.flatnonzero(np.diff(places[order]) == 0)
    if len(repeats):
        earlier, row = order[repeats[0]], order[repeats[0] + 1]
        raise table.error(row, f"{describe(row, slots[row])} is already in row {table.rows[earlier]}")
    expected = np.arange(len(order)) - np.repeat(ends - counts, counts)
    gaps = np.flatnonzero(slots[order] != expected)
    if len(gaps):
        row = order[gaps[0]]
        raise table.error(row, f"{describe(row, expected[gaps[0]])} is missing; it should come before this row")
    last_rows = order[ends - 1]
    short = last_rows[(counts < width) & ~emptied[last_rows]]
    if len(short):
        row = short[0]
        hint = f" (if episodes have {steps.max() + 1} steps, give --horizon)" if steps.max() + 1 < like.horizon else ""
        raise table.error(row, f"{describe(row, slots[row] + 1)} is missing; it should come after this row{hint}")
    overrun = np.flatnonzero(emptied & (slots < counts[episodes] - 1))
    if len(overrun):
        raise table.error(overrun[0], "a budget is empty, but the episode goes on")
    require_within("agent-steps", len(numbers) * width, MAX_AGENT_STEPS, "use fewer episodes")
    return _Layout(places, (len(numbers), like.horizon, len(team)), (counts // len(team)).astype(np.int32))


def _budgets(levels: Ints, layout: _Layout) -> Ints:
    """`[episode, step, budget]`, where an episode that has ended keeps its last levels."""
    episodes, horizon, _ = layout.shape
    if not levels.shape[1]:
        return np.empty((episodes, horizon, 0), dtype=np.int32)
    rows = layout.arranged(np.arange(len(levels)), ABSENT)[:, :, 0]
    played = np.minimum(np.arange(horizon), layout.lengths[:, None] - 1)
    return levels[np.take_along_axis(rows, played, axis=1)].astype(np.int32)


def _logged_rewards(table: Table, title: str) -> Floats:
    """NaN where the log gives none."""
    if not table.has(title):
        return np.full(len(table.rows), np.nan)
    return table.values(title, optional_number, "a number").astype(np.float64)


def _own_rewards(table: Table, like: Model, layout: _Layout, observations: Ints) -> Floats:
    logged = layout.arranged(_logged_rewards(table, "reward"), 0.0)
    return np.where(np.isnan(logged), stated_rewards(like, observations), logged)


def _team_rewards(table: Table, layout: _Layout) -> Floats:
    """A step's team reward may stand in any of its rows, or in all of them."""
    title = TEAM_REWARD if table.has(TEAM_REWARD) else "reward"
    if not table.has(title):
        raise InputError(f"{table.path} has no column named {TEAM_REWARD!r}, which this kind of model needs")
    logged = layout.arranged(_logged_rewards(table, title), np.nan)
    low, high = np.fmin.reduce(logged, axis=2), np.fmax.reduce(logged, axis=2)
    if (low != high).any():
        step = (low != high).argmax()
        row = (layout.places == step * layout.shape[2]).argmax()
        if np.isnan(low.flat[step]):
            raise table.error(row, f"{title} is missing for this step")
        raise table.error(row, f"the rows of this step differ in {title}; give the team's reward once, or in all")
    return high[:, :, None]
