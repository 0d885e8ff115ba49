"""Write a .dpomdp or .pomdp file: one line for each nonzero entry, with every digit kept."""

import itertools
import re
from collections.abc import Iterator, Sequence

from scipy.sparse import csr_array

from instances.errors import InputError
from instances.formats.text.statements import HORIZON_COMMENT, revealed
from instances.models.base import Model
from instances.models.checks import Names, names_for
from instances.models.decpomdp import ActionSignals, DecPOMDP

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")


def model_text(model: Model, team_format: bool) -> str:
    """The text of a .dpomdp file if `team_format`, and otherwise of a .pomdp file."""
    model, signals = _expressible(model, team_format)
    actions = _joint([agent.actions for agent in model.agents])
    observations = _joint([agent.observations for agent in model.agents])
    states, before_number = _tokens(model.states), " : " if team_format else " "
    lines = list(_header(model, team_format))

    def cells(table: csr_array) -> Iterator[tuple[str, int, float]]:
        entries = table.tocoo()
        for row, column, value in zip(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), strict=True):
            yield f"{actions[row % len(actions)]} : {states[row // len(actions)]}", column, value

    lines += [f"T: {row} : {states[to]}{before_number}{p!r}" for row, to, p in cells(model.transitions[0])]
    lines += [f"O: {row} : {observations[o]}{before_number}{p!r}" for row, o, p in cells(signals.emission)]
    base = csr_array(signals.reward.reshape(-1, 1))
    lines += [f"R: {row} : * : *{before_number}{value!r}" for row, _, value in cells(base)]
    if signals.outcome_reward is not None:
        # A later entry replaces an earlier one, so each outcome's entry holds the whole reward.
        whole = signals.outcome_reward.tocoo(copy=True)
        whole.sum_duplicates()
        whole.data = whole.data + signals.reward.ravel()[whole.row]
        for row, column, value in cells(whole):
            following, seen = divmod(column, len(observations))
            lines.append(f"R: {row} : {states[following]} : {observations[seen]}{before_number}{value!r}")
    return "\n".join(lines) + "\n"


def _expressible(model: Model, team_format: bool) -> tuple[DecPOMDP, ActionSignals]:
    if not isinstance(model, DecPOMDP):
        lost = "budgets" if hasattr(model, "budgets") else "a factored model's influence graph"
    elif not isinstance(model.signals[0], ActionSignals):
        lost = "agents who observe before their first action and earn by observation"
    elif len(model.signals) > 1 or len(model.transitions) > 1:
        lost = "tables that differ by step"
    elif len(model.agents) > 1 and not team_format:
        raise InputError(f".pomdp cannot express {len(model.agents)} agents; write .dpomdp or .json")
    else:
        return model, model.signals[0]
    raise InputError(f"{'.dpomdp' if team_format else '.pomdp'} cannot express {lost}; write .json")


def _header(model: DecPOMDP, team_format: bool) -> Iterator[str]:
    new_line = "\n" if team_format else " "
    if model.stated_horizon is not None:
        yield f"{HORIZON_COMMENT} {model.stated_horizon}"
    if team_format:
        yield "agents: " + _declaration(tuple(agent.name for agent in model.agents), "agent")
    yield f"discount: {float(model.discount)!r}\nvalues: reward\nstates: {_declaration(model.states)}"
    start = f"start:{new_line}" + " ".join(map(repr, model.initial.tolist()))
    start = start if len(model.states) > 1 else f"start:{new_line}uniform"
    team = [
        f"actions:{new_line}" + "\n".join(_declaration(agent.actions) for agent in model.agents),
        f"observations:{new_line}" + "\n".join(_declaration(agent.observations) for agent in model.agents),
    ]
    # Other readers insist on their own order.
    yield from [start, *team] if team_format else [*team, start]


def _declaration(names: Names, prefix: str = "") -> str:
    if names == names_for("names", None, len(names), prefix):
        return str(len(names))
    if len(names) == 1 and not names[0].strip("+-.0123456789"):
        raise InputError(f"the lone name {names[0]!r} would be read as a count; rename it, or write .json")
    return " ".join(map(_token, names))


def _tokens(names: Names) -> Sequence[str]:
    return names if names == names_for("names", None, len(names)) else list(map(_token, names))


def _joint(names: Sequence[Names]) -> list[str]:
    return list(map(" ".join, itertools.product(*map(_tokens, names))))


def _token(name: str) -> str:
    if _IDENTIFIER.fullmatch(name):
        return name
    if name in ("", "*") or '"' in name or "\ufffd" in name or not name.isprintable() or revealed(name) != name:
        raise InputError(f"this format cannot express the name {name!r}; rename it, or write .json")
    return f'"{name}"'
