"""Every built-in's name, parameters and default horizon. Listing them loads no numerical library."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from instances.domains.parameters import Parameter, count, probability
from instances.errors import unknown_name
from instances.limits import MAX_AGENTS

if TYPE_CHECKING:
    from instances.models.base import Model


@dataclass(frozen=True)
class BuiltIn:
    """`builder` names a function of this package that takes the horizon and every parameter."""

    name: str
    kind: str
    builder: str
    horizon: int
    summary: str
    parameters: tuple[Parameter, ...]

    def values(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter's checked value."""
        known = {parameter.name: parameter for parameter in self.parameters}
        for key in given:
            if key not in known:
                raise unknown_name("parameter", key, known)
        return {key: known[key].checked(given[key]) if key in given else known[key].default for key in known}

    def build(self, horizon: int, values: Mapping[str, Any]) -> "Model":
        return pkgutil.resolve_name(f"instances.domains.{self.builder}")(horizon=horizon, **values)


_SEED = Parameter("seed", int, 0, "which instance to draw")
_TIGER = (
    probability("accuracy", 0.85, "chance of hearing the tiger on its own side"),
    probability("left", 0.5, "chance that the tiger starts on the left"),
)
_SLIP = probability("slip", 0.4, "chance that a move goes astray")
_ARMS = (
    count("actions", 2, "actions of each agent"),
    Parameter("gap", float, 0.1, "how much more the best joint action earns", 0, 0.5),
    Parameter("best", object, None, "the best joint action, as 1-0-1; drawn from the seed if not given"),
    _SEED,
)
_RANDOM = (
    count("states", 2, "hidden states", 2),
    count("actions", 2, "actions of each agent"),
    count("observations", 2, "observations of each agent"),
    probability("alpha", None, "the revealing constant; 0.7 if not given, and 0 with fewer observations than states"),
    Parameter("per_step", bool, False, "draw other tables for each step"),
    _SEED,
)


def _agents(default: int, low: int = 1, high: int = MAX_AGENTS) -> Parameter:
    return count("agents", default, "size of the team", low, high)


_ALL = (
    BuiltIn(
        "dectiger", "Dec-POMDP", "classics:dectiger", 4,
        "Two agents listen for a tiger, and should open the other door together",
        _TIGER,
    ),
    BuiltIn(
        "tiger", "POMDP", "classics:tiger", 5,
        "One agent listens for a tiger behind one of two doors",
        _TIGER,
    ),
    BuiltIn(
        "broadcast", "Dec-POMDP", "classics:broadcast", 5,
        "Nodes share a channel on which messages collide",
        (
            _agents(2, 1, 20),
            probability("busy_rate", 0.9, "chance of a new message at the first node"),
            probability("quiet_rate", 0.1, "chance of a new message at each other node"),
            probability("accuracy", 0.9, "chance of hearing rightly whether there was a collision"),
        ),
    ),
    BuiltIn(
        "recycling", "Dec-POMDP", "classics:recycling", 5,
        "Robots collect cans on a battery; the big can needs them all",
        (
            _agents(2, 1, 20),
            Parameter("rescue", float, 10.0, "cost of a robot running flat", 0, 10**9),
        ),
    ),
    BuiltIn(
        "meeting-grid", "Dec-POMDP", "meeting:meeting_grid", 4,
        "Two robots that sense only side walls try to share a cell",
        (count("size", 2, "cells along each side", 2, 30), _SLIP),
    ),
    BuiltIn(
        "meeting-corners", "Dec-POMDP", "meeting:meeting_corners", 4,
        "Two robots that know their own cell try to meet in one of two corners",
        (count("size", 3, "cells along each side", 2, 30), _SLIP),
    ),
    BuiltIn(
        "fire-fighting", "Dec-POMDP", "fire:fire_fighting", 3,
        "Fire fighters choose houses in a burning row",
        (_agents(2, 1, 20), count("houses", 3, "houses in the row", 1, 20), count("levels", 3, "fire levels", 2)),
    ),
    BuiltIn(
        "random", "Dec-POMDP", "teams:random_team", 3,
        "Random tables with a chosen alpha",
        (
            _agents(2, 1, 20),
            *_RANDOM,
            Parameter("order", str, "observe-first", "or act-first", choices=("observe-first", "act-first")),
        ),
    ),
    BuiltIn(
        "crew", "Dec-POMDP", "teams:crew", 3,
        "A crew tends one small shared plant, which pairs of neighbours steer",
        (
            _agents(4, 2, 16),
            count("states", 2, "conditions of the plant", 2),
            count("actions", 2, "actions of each agent"),
            probability("alpha", 0.7, "the revealing constant"),
            _SEED,
        ),
    ),
    BuiltIn(
        "hard-general", "Dec-POMDP", "hard:hard_general", 2,
        "A bandit with one arm for each joint action of the whole team",
        (_agents(3, 1, 20), *_ARMS),
    ),
    BuiltIn(
        "hard-factored", "factored", "hard:hard_factored", 2,
        "A bandit with one arm for each joint action of an agent and its parents",
        (count("parents", 2, "parents of the one agent that earns", 0, 20), *_ARMS),
    ),
    BuiltIn(
        "chain", "factored", "networks:chain", 4,
        "Random tables; each agent influences the next",
        (_agents(3), *_RANDOM),
    ),
    BuiltIn(
        "ring", "factored", "networks:ring", 3,
        "Random tables; a chain whose last agent influences the first",
        (_agents(4, 2), *_RANDOM),
    ),
    BuiltIn(
        "star", "factored", "networks:star", 3,
        "Random tables; one hub influences everyone else",
        (_agents(4), Parameter("inward", bool, False, "everyone influences the hub instead"), *_RANDOM),
    ),
    BuiltIn(
        "tree", "factored", "networks:tree", 4,
        "Random tables; each agent has one parent",
        (_agents(7), count("branching", 2, "children of each agent"), *_RANDOM),
    ),
    BuiltIn(
        "grid", "factored", "networks:grid", 3,
        "Random tables; the parents are the agents above and to the left",
        (count("rows", 2, "rows of agents"), count("columns", 2, "columns of agents"), *_RANDOM),
    ),
    BuiltIn(
        "graph", "factored", "networks:graph", 3,
        "Random tables on any influence graph",
        (Parameter("edges", object, "a-b+a-c+b-d+c-d", "parent-child pairs joined by +"), *_RANDOM),
    ),
    BuiltIn(
        "trap", "factored", "networks:trap", 3,
        "A chain whose safe actions look best until a learner explores",
        (_agents(3), probability("accuracy", 0.85, "chance of observing the true state"), _SEED),
    ),
    BuiltIn(
        "machines", "factored", "machines:machine_line", 4,
        "A production line, where a rushed machine wears the next one",
        (
            _agents(4),
            probability("wear", 0.15, "chance that rushing wears the machine itself"),
            probability("spill", 0.3, "chance that rushing wears the next machine"),
            probability("repair", 0.7, "chance that easing off mends a worn machine"),
            probability("accuracy", 0.9, "chance that the output shows the true state"),
        ),
    ),
    BuiltIn(
        "inspection", "knapsack", "knapsacks:inspection", 6,
        "A robot inspects and mends a pipe, with a battery and spare parts",
        (
            count("battery", 5, "units of charge"),
            count("parts", 3, "spare parts"),
            probability("accuracy", 0.85, "chance that the sensor shows the true state"),
        ),
    ),
    BuiltIn(
        "random-knapsack", "knapsack", "knapsacks:random_knapsack", 4,
        "Random tables and random costs",
        (
            count("budgets", 1, "number of budgets", 0, 20),
            count("capacity", 3, "units in each budget"),
            count("max_cost", 2, "most units that one step can cost"),
            *_RANDOM,
        ),
    ),
)  # fmt: skip

BUILT_INS = {built_in.name: built_in for built_in in _ALL}


def built_in_named(name: str) -> BuiltIn:
    """Letter case, hyphens and underscores make no difference."""

    def plain(word: str) -> str:
        return word.strip().lower().replace("-", "").replace("_", "")

    for built_in in _ALL:
        if plain(built_in.name) == plain(name):
            return built_in
    raise unknown_name("built-in model", name, BUILT_INS)
