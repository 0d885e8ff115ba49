"""Read a .dpomdp or .pomdp file."""

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Floats, Ints
from instances.errors import InputError
from instances.formats.text.entries import Axis, EntryReader
from instances.formats.text.header import Header, read_header
from instances.formats.text.patterns import PatternTable, keyed_matrix
from instances.formats.text.statements import Source, Statement, split_line
from instances.limits import MAX_TABLE_ENTRIES, require_within
from instances.models.decpomdp import ActionSignals, DecPOMDP


def parse_text(content: bytes, name: str, needs_agents: bool) -> DecPOMDP:
    """The model in a file's content. A .dpomdp file must declare its agents."""
    source = Source(content)
    header = read_header(source, needs_agents)
    tables = _read_entries(source, header)
    transition, emission = tables["t"].matrix(), tables["o"].matrix()
    reward, outcome_reward = _rewards(tables["r"], transition, emission, header.reward_sign)
    return DecPOMDP(
        name=name,
        stated_horizon=header.horizon,
        discount=header.discount,
        agents=header.agents(),
        states=header.states.names(),
        initial=header.initial,
        transitions=(transition,),
        signals=(ActionSignals(emission, reward, outcome_reward),),
    )


def _read_entries(source: Source, header: Header) -> dict[str, PatternTable]:
    state, action, observation = Axis([header.states]), Axis(header.actions), Axis(header.observations)
    readers = {
        "t": EntryReader("transition", (action, state, state), header),
        "o": EntryReader("observation", (action, state, observation), header),
        "r": EntryReader("reward", (action, state, state, observation), header),
    }

    def read_apart(statement: Statement) -> None:
        for part in split_line(statement):
            try:
                if part.keyword in readers:
                    readers[part.keyword].read(part.body)
                elif statement.keyword in readers:
                    raise InputError(f"'{part.keyword}:' must start a line")
            except InputError as error:
                source.refuse_stray_keyword(part)
                raise source.error(part.offset, error) from None

    for statement in source.statements():
        if statement.keyword not in readers:
            read_apart(statement)
            continue
        try:
            readers[statement.keyword].read(statement.body)
        except InputError as error:
            # Several entries on one line are rare, so they are looked for only now.
            if _holds_one_entry(statement, header):
                source.refuse_stray_keyword(statement)
                raise source.error(statement.offset, error) from None
            read_apart(statement)
    for keyword in "to":
        if not readers[keyword].table.values:
            raise InputError(f"the file has no '{keyword.upper()}:' entries")
    return {keyword: reader.table for keyword, reader in readers.items()}


def _holds_one_entry(statement: Statement, header: Header) -> bool:
    """False if a keyword, which no declared name could be mistaken for, stands inside the body."""
    inner = {part.keyword for part in list(split_line(statement))[1:]}
    declared = (header.states, *header.actions, *header.observations)
    return not inner or any(labels.knows(w) or labels.knows(w.upper()) for w in inner for labels in declared)


def _rewards(
    table: PatternTable, transition: csr_array, emission: csr_array, sign: float
) -> tuple[Floats, csr_array | None]:
    """R(s, a) where the outcome makes no difference, and R(s, a, s', o) on the possible outcomes elsewhere."""
    states, actions, _, observations = table.shape
    rows, columns = states * actions, states * observations
    if not (table.fixes(2) or table.fixes(3)):
        return sign * table.at(np.arange(rows) * columns).reshape(states, actions) + 0.0, None
    keys = _possible_outcomes(transition, emission, actions)
    values, owners = sign * table.at(keys) + 0.0, keys // columns
    reward = np.zeros(rows)
    reward[owners] = values
    varies = np.zeros(rows, dtype=bool)
    varies[owners[values != reward[owners]]] = True
    reward[varies] = 0
    kept = varies[owners]
    outcome_reward = keyed_matrix(keys[kept], values[kept], rows, columns) if kept.any() else None
    return reward.reshape(states, actions), outcome_reward


def _possible_outcomes(transition: csr_array, emission: csr_array, actions: int) -> Ints:
    """The sorted row-major numbers of every (s, a, s', o) with positive probability."""
    rows = np.repeat(np.arange(transition.shape[0]), np.diff(transition.indptr))
    arrivals = transition.indices * actions + rows % actions
    counts = np.diff(emission.indptr)[arrivals]
    what = "outcomes (s, a, s', o) of the reward table"
    require_within(what, int(counts.sum()), MAX_TABLE_ENTRIES, "give rewards by state and action only")
    moves = (rows * transition.shape[1] + transition.indices) * emission.shape[1]
    return np.repeat(moves, counts) + emission[arrivals].indices
