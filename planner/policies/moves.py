"""A layer as plain lists of moves, the form that is saved, printed and drawn."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from instances.errors import InputError
from instances.limits import MAX_TABLE_ENTRIES, require_within
from planner.policies.graph import Layer
from planner.policies.policy import Policy

_SUM_TOLERANCE = 1e-5


class Move(NamedTuple):
    action: int
    probability: float = 1.0
    successor: int = 0


Rule: TypeAlias = tuple[Move, ...]


def rules_of(layer: Layer, most_nodes: int | None = None) -> list[list[Rule]]:
    """`[node][observation]`: the moves that have positive probability."""
    choice, successor = layer.choice[:most_nodes], layer.successor[:most_nodes]
    played = choice > 0
    parts = (np.nonzero(played)[2], choice[played], successor[played])
    moves = tuple(map(Move, *(part.tolist() for part in parts)))
    ends = played.sum(axis=2).cumsum().tolist()
    rules, width = [moves[start:end] for start, end in zip([0, *ends], ends, strict=False)], choice.shape[1]
    return [rules[start : start + width] for start in range(0, len(rules), width)]


def layer_of(rules: Sequence[Sequence[Rule]], actions: int) -> Layer:
    """The inverse of `rules_of`."""
    shape = (len(rules), len(rules[0]), actions)
    choice, successor = np.zeros(shape), np.zeros(shape, dtype=np.int32)
    for node, by_observation in enumerate(rules):
        for observation, rule in enumerate(by_observation):
            for action, probability, following in rule:
                choice[node, observation, action], successor[node, observation, action] = probability, following
    return Layer(choice, successor)


def checked_rule(moves: Sequence[Move]) -> Rule:
    """The moves as a distribution over distinct actions. Only rounding error is rescaled."""
    if len({move.action for move in moves}) < len(moves):
        raise InputError("an action is listed twice")
    total = sum(move.probability for move in moves)
    if not (all(move.probability >= 0 for move in moves) and abs(total - 1) <= _SUM_TOLERANCE):
        raise InputError(f"probabilities must be 0 or more and sum to 1; these sum to {total:.6g}")
    scale = total if abs(total - 1) > 1e-14 else 1.0
    return tuple(Move(action, share / scale, following) for action, share, following in moves if share > 0)


def require_policy_size(entries: int, advice: str = "") -> None:
    require_within("entries (node, observation, action) of the policy", entries, MAX_TABLE_ENTRIES, advice)


def observation_names(policy: Policy, agent: int, step: int) -> Sequence[str]:
    """An agent that acts first has seen nothing at step 0, which `*` stands for."""
    return policy.agents[agent].observations if step or policy.observes_first else ("*",)


def alike_observations(rules: Sequence[Rule], names: Sequence[str]) -> dict[Rule, list[str]]:
    """Each distinct rule of a node, with the observations that lead to it."""
    groups: dict[Rule, list[str]] = {}
    for rule, name in zip(rules, names, strict=True):
        groups.setdefault(rule, []).append(name)
    return groups
