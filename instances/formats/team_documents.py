"""The JSON form of a `DecPOMDP`.

Its large tables are indexed `[a_1]..[a_n][s]...`, as nested lists or as `{"entries": [...]}` that
lists each nonzero cell's indices and value. A list of such tables differs by step.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from instances.errors import InputError
from instances.formats.local_documents import shared_or_by_step
from instances.formats.records import ORDERS, Record, observes_first
from instances.limits import MAX_JOINT_AGENTS, MAX_NAMES, MAX_TABLE_ROWS, require_within
from instances.models import checks
from instances.models.base import Agent, at_step
from instances.models.builders import common_steps, labelled, state_major, state_signals
from instances.models.checks import Names
from instances.models.decpomdp import ActionSignals, DecPOMDP, StateSignals

_TEAM_SIGNALS = ("emission", "reward", "outcome_reward")
# Nested lists are easier to read and edit, so small tables keep them even when mostly zero.
_ALWAYS_NESTED = 2_000


def read_team(document: Record, settings: Mapping[str, Any]) -> DecPOMDP:
    sees_first = observes_first(document)
    listed = document.get("agents", list)
    require_within("agents", len(listed), MAX_JOINT_AGENTS)
    keys = ("actions", "observations", *_TEAM_SIGNALS[:2] * sees_first)
    records = [Record(f"agents[{index}]", entry, keys, ("name",)) for index, entry in enumerate(listed)]
    initial = checks.numbers("initial", document["initial"])
    states = _labels(document, "states") if "states" in document else checks.names_for("states", None, initial.size)
    team = _team(records, len(states))
    rows = (*(len(agent.actions) for agent in team), len(states))
    transitions = _read_table("transition", document["transition"], rows, (len(states),))
    signals = (
        _state_signals(document, records, team, len(states)) if sees_first else _action_signals(document, team, rows)
    )
    return DecPOMDP(agents=team, states=states, initial=initial, transitions=transitions, signals=signals, **settings)


def write_team(model: DecPOMDP) -> dict[str, Any]:
    states = len(model.states)
    rows = (*model.action_counts, states)
    agents = [{"name": a.name, "actions": list(a.actions), "observations": list(a.observations)} for a in model.agents]
    fields = {
        "order": ORDERS[not model.observes_first],
        "states": list(model.states),
        "agents": agents,
        "initial": model.initial.tolist(),
        "transition": _written_table(model.transitions, rows, (states,)),
    }
    if observed := [signals for signals in model.signals if isinstance(signals, StateSignals)]:
        for m, agent in enumerate(agents):
            agent["emission"] = shared_or_by_step([signals.emissions[m] for signals in observed])
            agent["reward"] = shared_or_by_step([signals.rewards[m] for signals in observed])
        return fields
    acted = [signals for signals in model.signals if isinstance(signals, ActionSignals)]
    fields["emission"] = _written_table([signals.emission for signals in acted], rows, model.observation_counts)
    fields["reward"] = _written_table([csr_array(signals.reward.reshape(-1, 1)) for signals in acted], rows, ())
    if any(signals.outcome_reward is not None for signals in acted):
        nothing = csr_array((math.prod(rows), states * model.joint_observations))
        tables = [nothing if signals.outcome_reward is None else signals.outcome_reward for signals in acted]
        fields["outcome_reward"] = _written_table(tables, rows, (states, *model.observation_counts))
    return fields


def _labels(record: Record, key: str) -> Names:
    labels = record.names(key) if isinstance(record[key], list) else record.get(key, int)
    return labelled(f"{record.where}: {key}", labels or 0)


def _team(records: Sequence[Record], states: int) -> tuple[Agent, ...]:
    team, pairs, observations = [], states, 1
    for index, record in enumerate(records):
        name = record.get("name", str, f"agent{index}")
        team.append(Agent(name, _labels(record, "actions"), _labels(record, "observations")))
        pairs, observations = pairs * len(team[-1].actions), observations + len(team[-1].observations)
        require_within("pairs of state and joint action", pairs, MAX_TABLE_ROWS)
        require_within("observations of all agents", observations, 2 * MAX_NAMES)
    checks.names_for("agents", [agent.name for agent in team], len(team))
    return tuple(team)


def _state_signals(
    document: Record, records: Sequence[Record], team: tuple[Agent, ...], states: int
) -> tuple[StateSignals, ...]:
    for key in _TEAM_SIGNALS:
        if key in document:
            raise InputError(f"{key!r} is for act-first models; here each agent has its own emission and reward")
    return state_signals(team, states, [r["emission"] for r in records], [r["reward"] for r in records])


def _action_signals(document: Record, team: tuple[Agent, ...], rows: tuple[int, ...]) -> tuple[ActionSignals, ...]:
    if "emission" not in document or not ("reward" in document or "outcome_reward" in document):
        raise InputError("an act-first model needs the keys 'emission' and 'reward'")
    seen = tuple(len(agent.observations) for agent in team)
    require_within("joint observations", math.prod(seen), MAX_TABLE_ROWS)
    nothing: dict[str, list[float]] = {"entries": []}
    emissions, rewards, by_outcome = (
        _read_table(key, nothing if document[key] is None else document[key], rows, columns)
        for key, columns in zip(_TEAM_SIGNALS, (seen, (), (rows[-1], *seen)), strict=True)
    )
    steps = common_steps([emissions, rewards, by_outcome])
    require_within("rows of the reward tables", steps * math.prod(rows), MAX_TABLE_ROWS)
    return tuple(
        ActionSignals(
            at_step(emissions, step),
            at_step(rewards, step).toarray().reshape(rows[-1], -1),
            at_step(by_outcome, step) if "outcome_reward" in document else None,
        )
        for step in range(steps)
    )


def _read_table(what: str, table: Any, rows: tuple[int, ...], columns: tuple[int, ...]) -> tuple[csr_array, ...]:
    steps = [table] if isinstance(table, dict) else table
    if not (isinstance(steps, list) and steps and isinstance(steps[0], dict)):
        return tuple(csr_array(state_major(dense, rows)) for dense in checks.by_step(what, table, rows + columns))
    require_within(f"rows of {what}", len(steps) * math.prod(rows), MAX_TABLE_ROWS)
    return tuple(_from_entries(what, Record(what, step, ("entries",))["entries"], rows, columns) for step in steps)


def _from_entries(what: str, listed: Any, rows: tuple[int, ...], columns: tuple[int, ...]) -> csr_array:
    entries, shape = checks.numbers(f"{what}: entries", listed), rows + columns
    if listed == []:
        entries = entries.reshape(0, len(shape) + 1)
    if entries.shape[1:] != (len(shape) + 1,):
        raise InputError(f"{what}: each entry needs {len(shape)} indices and a value")
    given = entries[:, :-1]
    wrong = ((given < 0) | (given >= shape) | (given % 1 != 0)).any(axis=1)
    if wrong.any():
        raise InputError(f"{what}: entry {wrong.argmax()} has an index outside the shape {shape}")
    indices, count = given.T.astype(np.int64), len(rows)
    row = np.ravel_multi_index((indices[count - 1], *indices[: count - 1]), (rows[-1], *rows[:-1]))
    column = np.ravel_multi_index(tuple(indices[count:]), columns) if columns else np.zeros_like(row)
    matrix = csr_array((entries[:, -1], (row, column)), shape=(math.prod(rows), math.prod(columns)))
    if matrix.nnz < len(entries):
        raise InputError(f"{what}: a cell is listed twice")
    return matrix


def _written_table(tables: Sequence[csr_array], rows: tuple[int, ...], columns: tuple[int, ...]) -> Any:
    cells, filled = math.prod(rows + columns) * len(tables), sum(table.nnz for table in tables)
    if cells <= max(_ALWAYS_NESTED, filled * len(rows + columns)):
        shape = (rows[-1], *rows[:-1], *columns)
        return shared_or_by_step([np.moveaxis(t.toarray().reshape(shape), 0, len(rows) - 1) for t in tables])
    written = [{"entries": _entries(table, rows, columns)} for table in tables]
    return written if len(written) > 1 else written[0]


def _entries(table: csr_array, rows: tuple[int, ...], columns: tuple[int, ...]) -> list[list[float]]:
    cells = table.tocoo()
    state, *actions = np.unravel_index(cells.row, (rows[-1], *rows[:-1]))
    outcome = np.unravel_index(cells.col, columns) if columns else ()
    return list(map(list, zip(*(part.tolist() for part in (*actions, state, *outcome, cells.data)), strict=True)))
