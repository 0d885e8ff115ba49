"""Policy files: one layered graph per agent, in the model's own names.

`steps[step][node]` maps each observation, or `*` for all the rest, to a rule: an action's name,
an object with `action` and the `next` node, or a list of such objects with a `probability` each.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from instances import files
from instances.errors import InputError, naming, unknown_name
from instances.files import FilePath
from instances.formats.records import ORDERS, VERSION, Record, document_text, format_of, observes_first, typed
from instances.limits import MAX_AGENTS, MAX_HORIZON, require_within
from instances.models import checks
from instances.models.base import Agent, Model
from planner.policies.graph import Graph
from planner.policies.moves import Move, Rule, checked_rule, layer_of, observation_names, require_policy_size, rules_of
from planner.policies.policy import Policy

FORMAT = "decplan-policy"


def save_policy(policy: Policy, path: FilePath) -> None:
    """Write JSON, gzipped if the name ends in .gz."""
    files.write_text(path, document_text(policy_document(policy)))


def load_policy(path: FilePath, model: Model | None = None) -> Policy:
    """Read a policy. With `model`, agents, actions and observations are matched to its own by name."""
    document = files.read_json(path)
    with naming(path):
        return policy_from_document(document, model)


def policy_document(policy: Policy) -> dict[str, Any]:
    agents = [
        {
            "name": agent.name,
            "actions": list(agent.actions),
            "observations": list(agent.observations),
            "steps": [_written_step(policy, m, step) for step in range(policy.horizon)],
        }
        for m, agent in enumerate(policy.agents)
    ]
    order = ORDERS[not policy.observes_first]
    return {"format": FORMAT, "version": VERSION, "horizon": policy.horizon, "order": order, "agents": agents}


def policy_from_document(document: Any, model: Model | None = None) -> Policy:
    format_of(document, [FORMAT])
    record = Record("the policy", document, ("format", "version", "horizon", "order", "agents"))
    sees_first, horizon = observes_first(record), record.get("horizon", int)
    require_within("horizon", horizon, MAX_HORIZON)
    stored = _agent_records(record.get("agents", list), horizon)
    agents = tuple(map(_declared_agent, stored.values())) if model is None else model.agents
    if model is not None:
        if len(stored) == len(agents) == 1:
            # A .pomdp file cannot name its agent.
            stored = {agents[0].name: stored.popitem()[1]}
        _require_same_team(model, stored, sees_first, horizon)
    steps = [stored[agent.name]["steps"] for agent in agents]
    require_policy_size(
        sum(sum(map(len, own)) * len(a.observations) * len(a.actions) for a, own in zip(agents, steps, strict=True))
    )
    graphs = tuple(_GraphReader(agent).graph(own, sees_first) for agent, own in zip(agents, steps, strict=True))
    return Policy(agents, sees_first, graphs)


def _written_step(policy: Policy, agent: int, step: int) -> list[dict[str, Any]]:
    actions, seen = policy.agents[agent].actions, observation_names(policy, agent, step)
    branches = step + 1 < policy.horizon and len(policy.graphs[agent][step + 1].choice) > 1

    def written(rule: Rule) -> Any:
        if len(rule) == 1 and not branches:
            return actions[rule[0].action]
        moves = [
            {
                "action": actions[move.action],
                **({"probability": move.probability} if len(rule) > 1 else {}),
                **({"next": move.successor} if branches else {}),
            }
            for move in rule
        ]
        return moves if len(rule) > 1 else moves[0]

    return [dict(zip(seen, map(written, rules), strict=True)) for rules in rules_of(policy.graphs[agent][step])]


def _agent_records(listed: list[Any], horizon: int) -> dict[str, Record]:
    require_within("agents", len(listed), MAX_AGENTS)
    keys = ("name", "actions", "observations", "steps")
    records = [Record(f"agents[{index}]", entry, keys) for index, entry in enumerate(listed)]
    names = checks.names_for("agents", [record.get("name", str) for record in records], len(records))
    for name, record in zip(names, records, strict=True):
        steps = record.get("steps", list)
        if len(steps) != horizon or not steps:
            raise InputError(f"{name} has {len(steps)} steps, but the horizon is {horizon}")
        counts = [len(typed(f"{name}: each of steps", nodes, list)) for nodes in steps]
        if counts[0] != 1 or min(counts) == 0:
            raise InputError(f"{name} needs exactly one node at its first step, and one or more at each other")
    return dict(zip(names, records, strict=True))


def _declared_agent(record: Record) -> Agent:
    actions, observations = (
        checks.names_for(f"{key} of {record['name']}", record.names(key), len(record.get(key, list)))
        for key in ("actions", "observations")
    )
    return Agent(record["name"], actions, observations)


def _require_same_team(model: Model, stored: Mapping[str, Record], sees_first: bool, horizon: int) -> None:
    if len(stored) != len(model.agents):
        raise InputError(f"the policy has {len(stored)} agents, and the model {len(model.agents)}")
    names = dict.fromkeys(agent.name for agent in model.agents)
    for name in stored:
        if name not in names:
            raise unknown_name("agent", name, names)
    if sees_first != model.observes_first:
        raise InputError(f"the policy is {ORDERS[not sees_first]}, and the model {ORDERS[sees_first]}")
    if model.stated_horizon not in (None, horizon):
        raise InputError(f"the policy has horizon {horizon}, and the model {model.horizon}")


class _GraphReader:
    """Reads one agent's steps into the numbering of `agent`."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.actions = {name: index for index, name in enumerate(agent.actions)}
        self.observations = dict.fromkeys(agent.observations)

    def graph(self, steps: Sequence[list[Any]], sees_first: bool) -> Graph:
        layers = []
        for step, nodes in enumerate(steps):
            seen = self.observations if step or sees_first else {"*": None}
            following = len(steps[step + 1]) if step + 1 < len(steps) else 1
            rules = []
            for index, node in enumerate(nodes):
                with naming(f"{self.agent.name}: steps[{step}][{index}]"):
                    rules.append(self._node(typed("a node", node, dict), seen, following))
            layers.append(layer_of(rules, len(self.actions)))
        return tuple(layers)

    def _node(self, node: dict[str, Any], seen: Mapping[str, None], following: int) -> list[Rule]:
        for name in node:
            if name not in seen and name != "*":
                raise unknown_name("observation", name, seen)
        rules = {name: self._rule(rule, following) for name, rule in node.items()}
        try:
            return [rules[name] if name in rules or "*" in seen else rules.get("*") or rules[name] for name in seen]
        except KeyError as missing:
            raise InputError(f"there is no rule for the observation {missing}") from None

    def _rule(self, rule: Any, following: int) -> Rule:
        if isinstance(rule, list):
            return checked_rule([self._move(move, following) for move in rule])
        return checked_rule([self._move(rule, following)])

    def _move(self, move: Any, following: int) -> Move:
        if not isinstance(move, str | dict):
            raise InputError("a rule is an action's name in quotes, an object, or a list of objects")
        given = {"action": move} if isinstance(move, str) else move
        record = Record("a rule", given, ("action",), ("probability", "next"))
        action, successor = record.get("action", str), record.get("next", int, 0)
        if action not in self.actions:
            raise unknown_name("action", action, self.actions)
        if not 0 <= successor < following or (following > 1 and "next" not in record):
            raise InputError(f"the rule for {action!r} needs a 'next' node from 0 to {following - 1}")
        return Move(self.actions[action], record.get("probability", float, 1.0), successor)
