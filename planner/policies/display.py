"""A policy as text, in the model's own names."""

import itertools
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from instances.wording import abridged
from planner.policies.moves import Rule, alike_observations, observation_names, rules_of
from planner.policies.policy import Policy

_WIDTH = 110


class _Room(NamedTuple):
    """How much is shown before the rest is only counted."""

    agents: int
    lines: int
    nodes: int
    items: int


def policy_text(policy: Policy, whole: bool = False) -> str:
    """Each agent's rules by step, counted from 1. Large policies are abridged unless `whole`."""
    few = len(policy.agents) <= 8
    room = _Room(*[sys.maxsize] * 4) if whole else _Room(8 if few else 4, 30 if few else 12, 8, 5)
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
        f"{abridged(names, most)} -> {rule}"
        for rule, names in observations_by_rule.items()
        if not (otherwise and rule == usual)
    ] + [f"otherwise -> {usual}"] * otherwise
    joined = ";  ".join(cases)
    return [joined] if len(joined) <= _WIDTH - 20 else cases


def _rule_text(rule: Rule, actions: Sequence[str], branches: bool, most: int) -> str:
    moves = [
        f"{100 * move.probability:.4g}% " * (len(rule) > 1)
        + actions[move.action]
        + f" (node {move.successor})" * branches
        for move in rule
    ]
    return abridged(moves, most, " or ")
