"""A policy as text, in the model's own names."""

import itertools
import re
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from instances.wording import abridged
from planner.policies.moves import Rule, alike_observations, observation_names, rules_of
from planner.policies.policy import Policy

_WIDTH = 85
_LEVEL = re.compile(r"(.+=)([0-9]{1,9})")


class _Room(NamedTuple):
    """How much is shown before the rest is only counted."""

    agents: int
    lines: int
    nodes: int
    items: int


def policy_text(policy: Policy, whole: bool = False) -> str:
    """Each agent's rules by step, counted from 1. Large policies are abridged unless `whole`."""
    room = _Room(*[sys.maxsize] * 4) if whole else _room_for(len(policy.agents))
    lines = []
    for m, agent in enumerate(policy.agents[: room.agents]):
        rows = list(_rows(policy, m, room))
        if len(rows) > room.lines + 1:
            tail = room.lines // 3
            rows[room.lines - tail : -tail] = [("", f"... ({len(rows) - room.lines:,} more lines)")]
        width = max(len(label) for label, _ in rows)
        lines += [agent.name, *(f"  {label:<{width}}  {text}" for label, text in rows)]
    if len(policy.agents) > room.agents:
        lines.append(f"... ({len(policy.agents) - room.agents:,} more agents)")
    return "\n".join(lines)


def _room_for(agents: int) -> _Room:
    """About a screen or two in all."""
    shown = agents if agents <= 8 else 4
    return _Room(agents=shown, lines=max(60 // shown, 12), nodes=8, items=5)


def _rows(policy: Policy, agent: int, room: _Room) -> Iterator[tuple[str, str]]:
    """A label and a text for each line. Steps in a row that read the same share their lines."""
    texts = (_step_lines(policy, agent, step, room) for step in range(policy.horizon))
    first = 1
    for lines, alike in itertools.groupby(texts):
        last = first + len(list(alike)) - 1
        label = f"step {first}" if first == last else f"steps {first}-{last}"
        yield from itertools.zip_longest([label], lines, fillvalue="")
        first = last + 1


def _step_lines(policy: Policy, agent: int, step: int, room: _Room) -> list[str]:
    graph, seen = policy.graphs[agent], observation_names(policy, agent, step)
    nodes, lines = len(graph[step].choice), []
    branches = step + 1 < policy.horizon and len(graph[step + 1].choice) > 1
    for node, rules in enumerate(rules_of(graph[step], room.nodes)):
        texts = {
            _rule_text(rule, policy.agents[agent].actions, branches, room.items): names
            for rule, names in alike_observations(rules, seen).items()
        }
        label = f"node {node}: " if nodes > 1 else ""
        for index, line in enumerate(_cases(texts, room.items)):
            lines.append((" " * len(label) if index else label) + line)
    return lines + [f"... ({nodes - room.nodes:,} more nodes)"] * (nodes > room.nodes)


def _cases(observations_by_rule: dict[str, list[str]], most: int) -> list[str]:
    """`observations -> rule` for each rule, on one line where they fit."""
    if len(observations_by_rule) == 1:
        return list(observations_by_rule)
    usual = max(observations_by_rule, key=lambda rule: len(observations_by_rule[rule]))
    otherwise = len(observations_by_rule[usual]) > min(most, 2)
    cases = [
        f"{line} -> {rule}"
        for rule, names in observations_by_rule.items()
        if not (otherwise and rule == usual)
        for line in _listing(_with_ranges(names), 3 * most)
    ] + [f"otherwise -> {usual}"] * otherwise
    joined = ";  ".join(cases)
    return [joined] if len(joined) <= _WIDTH else cases


def _listing(names: Sequence[str], most: int) -> list[str]:
    """Names separated by commas, on as many lines as they need."""
    lines: list[str] = []
    for name in abridged(names, most, "\0").split("\0"):
        if lines and len(lines[-1]) + len(name) < _WIDTH:
            lines[-1] += ", " + name
        else:
            lines.append(name)
    return lines


def _with_ranges(names: Sequence[str]) -> list[str]:
    """Join names that differ by a step in one level, as a knapsack's do: `fuel=1` and `fuel=2` to `fuel=1-2`."""
    rows = [name.split(" ") for name in names]
    for place in reversed(range(max(map(len, rows)))):
        joined: list[list[str]] = []
        open_runs: dict[tuple[str, ...], list[str]] = {}
        for words in rows:
            if not (found := _LEVEL.fullmatch(words[place] if place < len(words) else "")):
                joined.append(words)
                continue
            others = (*words[:place], found[1], *words[place + 1 :])
            if run := open_runs.pop((*others, found[2]), None):
                run[place] = f"{found[1]}{run[place][len(found[1]) :].partition('-')[0]}-{found[2]}"
            else:
                joined.append(run := words)
            open_runs[(*others, str(int(found[2]) + 1))] = run
        rows = joined
    return [" ".join(words) for words in rows]


def _rule_text(rule: Rule, actions: Sequence[str], branches: bool, most: int) -> str:
    moves = [
        f"{100 * move.probability:.4g}% " * (len(rule) > 1)
        + actions[move.action]
        + f" (node {move.successor})" * branches
        for move in rule
    ]
    return abridged(moves, most, " or ")
