"""The declarations of a .dpomdp or .pomdp file, in any order."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from instances.arrays import Floats
from instances.errors import InputError, unknown_name
from instances.formats.text.statements import Source, Statement, hidden, is_index, number, revealed
from instances.limits import MAX_JOINT_AGENTS, MAX_NAMES, MAX_TABLE_ROWS, require_within
from instances.models import checks
from instances.models.base import Agent
from instances.models.checks import Names

Value = TypeVar("Value")


class Labels:
    """A declared count or list of names. Entries refer to one by name or, failing that, by index."""

    def __init__(self, kind: str, declaration: str, limit: int = MAX_NAMES) -> None:
        self.kind = kind
        tokens = declaration.split()
        self.counted = len(tokens) == 1 and is_index(tokens[0])
        self.count = int(tokens[0]) if self.counted else len(tokens)
        require_within(f"{kind}s", self.count, limit)
        if self.count == 0:
            raise InputError(f"at least one {kind} is needed")
        if "*" in tokens or (len(tokens) == 1 and not self.counted and not tokens[0].strip("+-.0123456789")):
            raise InputError(f"expected a count or names of {kind}s, not {declaration.strip()[:40]!r}")
        given = () if self.counted else checks.names_for(f"{kind}s", list(map(revealed, tokens)), self.count)
        self._by_name = {hidden(name): index for index, name in enumerate(given)}
        # Beside names such as 1 2 3, an index would be a second name for the wrong thing.
        self._takes_indices = all(not is_index(name) or int(name) == index for index, name in enumerate(given))

    def names(self, prefix: str = "") -> Names:
        return checks.names_for(self.kind, list(map(revealed, self._by_name)) or None, self.count, prefix)

    def knows(self, token: str) -> bool:
        return token in self._by_name or (self._takes_indices and is_index(token) and int(token) < self.count)

    def index(self, token: str) -> int:
        if token in self._by_name:
            return self._by_name[token]
        if self.knows(token):
            return int(token)
        if self.counted or (self._takes_indices and is_index(token)):
            raise InputError(f"{self.kind} {token[:40]!r} is out of range; indices run from 0 to {self.count - 1}")
        raise unknown_name(self.kind, revealed(token), self.names())


@dataclass(frozen=True)
class Header:
    team_format: bool
    agent_names: Names
    states: Labels
    actions: Sequence[Labels]
    observations: Sequence[Labels]
    initial: Floats
    discount: float
    horizon: int | None
    reward_sign: float

    def agents(self) -> tuple[Agent, ...]:
        rows = zip(self.agent_names, self.actions, self.observations, strict=True)
        return tuple(Agent(name, actions.names(), observations.names()) for name, actions, observations in rows)


def read_header(source: Source, needs_agents: bool) -> Header:
    declared = _declarations(source)
    for keyword in ("agents",) * needs_agents + ("states", "actions", "observations"):
        if keyword not in declared:
            for statement in source.statements():
                source.refuse_stray_keyword(statement)
            raise InputError(f"the file has no '{keyword}:' line")

    def read(keyword: str, parse: Callable[[str], Value], default: str = "") -> Value:
        statement = declared.get(keyword, Statement(keyword, default, 0))
        try:
            return parse(statement.body)
        except InputError as error:
            raise source.error(statement.offset, error) from None

    team_format = "agents" in declared
    agents = read("agents", lambda body: Labels("agent", body, MAX_JOINT_AGENTS), "1")
    states = read("states", functools.partial(Labels, "state"))
    start_keyword = declared["start"].keyword if "start" in declared else "start"
    return Header(
        team_format=team_format,
        agent_names=agents.names("agent"),
        states=states,
        actions=read("actions", lambda body: _team_labels("action", body, agents.count, states.count)),
        observations=read("observations", lambda body: _team_labels("observation", body, agents.count, 1)),
        initial=read("start", lambda body: _start(start_keyword, body.split(), states), "uniform"),
        discount=read("discount", number, "1"),
        horizon=read("horizon", _horizon) if "horizon" in declared else None,
        reward_sign=read("values", _reward_sign, "reward"),
    )


def _declarations(source: Source) -> dict[str, Statement]:
    declared: dict[str, Statement] = {}
    for statement in source.header():
        keyword = statement.keyword.split()[0]
        if len(keyword) == 1:
            continue
        if keyword in declared:
            raise source.error(statement.offset, f"'{keyword}' is declared twice")
        if ":" in statement.body:
            source.refuse_stray_keyword(statement)
            raise source.error(statement.offset + statement.body.index(":"), f"a stray colon after '{keyword}:'")
        declared[keyword] = statement
    return declared


def _team_labels(kind: str, body: str, agents: int, rows_each: int) -> list[Labels]:
    lines = [body] if agents == 1 else [line for line in body.split("\n") if line.strip()]
    if len(lines) == 1 and len(body.split()) == agents > 1 and all(map(is_index, body.split())):
        lines = body.split()
    if len(lines) != agents:
        raise InputError(f"{agents} agents need one line of {kind}s each, but there are {len(lines)}")
    team = [Labels(kind, line) for line in lines]
    what = f"joint {kind}s" if rows_each == 1 else f"pairs of state and joint {kind}"
    require_within(what, rows_each * math.prod(labels.count for labels in team), MAX_TABLE_ROWS)
    return team


def _start(keyword: str, tokens: list[str], states: Labels) -> Floats:
    listed = keyword != "start" or (len(tokens) == 1 and states.knows(tokens[0]))
    if not listed and [token.lower() for token in tokens] == ["uniform"]:
        return np.full(states.count, 1 / states.count)
    if not listed and not (tokens and tokens[0][0].isalpha()):
        vector = np.array([number(token) for token in tokens])
        if len(vector) != states.count:
            raise InputError(f"the start vector has {len(vector)} numbers, but there are {states.count} states")
        return checks.distributions("the start vector", vector, checks.START_TOLERANCE)
    chosen = np.zeros(states.count, dtype=bool)
    chosen[[states.index(token) for token in tokens]] = True
    chosen ^= keyword == "start exclude"
    if not chosen.any():
        raise InputError("no start state is left")
    return chosen / chosen.sum()


def _horizon(body: str) -> int:
    if not is_index(body.strip()):
        raise InputError(f"the horizon must be a whole number, not {body.strip()[:40]!r}")
    return int(body)


def _reward_sign(body: str) -> float:
    signs = {"reward": 1.0, "rewards": 1.0, "cost": -1.0, "costs": -1.0}
    word = body.strip().lower()
    if word not in signs:
        raise unknown_name("kind of values", word[:40], ("reward", "cost"))
    return signs[word]
