"""One agent's deterministic policies with a given memory, as discrete variables.

A *view* is what the agent may act on at a step, and a *rule* gives an action for every view.
Until the window is full, the agent's own actions follow from its observations, so views leave
them out. The last action earns nothing and has no variable.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from instances.arrays import Floats, Ints
from instances.limits import MAX_TABLE_ENTRIES, require_within
from instances.models.factored import FactoredModel
from instances.models.local import LocalTables
from planner.core.answer import Memory
from planner.policies.graph import Graph, Graphs, Layer

# played[agent][step][view] is an action.
Played: TypeAlias = list[list[Ints]]


@dataclass(frozen=True, eq=False)
class RuleStep:
    """`view[node, o]` and `successor[node, o, a]` of one layer.

    The whole rule is one variable, or, if `split`, each view's action is a variable of its own.
    """

    view: Ints
    successor: Ints
    views: int
    actions: int
    split: bool

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.actions,) * self.views if self.split else (self.actions**self.views,)

    def played(self, values: Sequence[int] | Ints) -> Ints:
        """The action for each view, from the variables' values; the first view is the leading digit of a rule."""
        return np.asarray(values) if self.split else self._digits[values[0]]

    @functools.cached_property
    def _digits(self) -> Ints:
        return np.arange(self.sizes[0])[:, None] // self.actions ** np.arange(self.views)[::-1] % self.actions

    @functools.cached_property
    def tensor(self) -> Floats:
        """[option, node, o, a, next node]. An option is a rule, or if `split` a pair (view, action)."""
        if self.split:
            pairs = self.view[..., None] * self.actions + np.arange(self.actions)
            chosen = np.arange(sum(self.sizes))[:, None, None, None] == pairs
        else:
            chosen = self._digits[:, self.view, None] == np.arange(self.actions)
        return chosen[..., None] * np.eye(self.successor.max() + 1)[self.successor]

    def layer(self, played: Ints) -> Layer:
        return Layer((played[self.view, None] == np.arange(self.actions)).astype(np.float64), self.successor)


@dataclass(frozen=True, eq=False)
class RuleSpace:
    """`steps` has the H - 1 steps whose actions matter."""

    steps: tuple[RuleStep, ...]
    last: Layer

    @property
    def nodes(self) -> tuple[int, ...]:
        return (*(len(step.view) for step in self.steps), 1)

    def graph(self, played: Sequence[Ints]) -> Graph:
        """From the action for each view at each step."""
        return (*(step.layer(actions) for step, actions in zip(self.steps, played, strict=True)), self.last)


def team_graphs(spaces: Sequence[RuleSpace], played: Played) -> Graphs:
    return tuple(space.graph(own) for space, own in zip(spaces, played, strict=True))


def rule_spaces(model: FactoredModel, memory: Memory, known: bool = False) -> list[RuleSpace]:
    def unseen(tables: LocalTables) -> tuple[int, ...]:
        return tuple(np.flatnonzero(tables.initial @ tables.emission[0] == 0).tolist()) if known else ()

    return [
        rule_space(len(a.observations), len(a.actions), model.horizon, memory, unseen(a.tables)) for a in model.agents
    ]


@functools.lru_cache(maxsize=64)
def rule_space(
    observations: int, actions: int, horizon: int, memory: Memory, unseen: tuple[int, ...] = ()
) -> RuleSpace:
    """The `unseen` observations cannot occur at the first step, and share the view of one that can."""
    window = horizon if memory == "full" else memory
    # Actions are worth remembering only if some step forgets the observations behind them.
    recalled = actions if window < horizon - 2 else 1
    symbols, steps, entries = observations * recalled, [], 0
    for h in range(horizon - 1):
        nodes, last = symbols ** min(h, window), h == horizon - 2
        entries += nodes * observations * actions
        require_within("entries of an agent's policy", entries, MAX_TABLE_ENTRIES, "use a smaller --memory")
        pairs = np.arange(nodes * observations).reshape(nodes, observations)
        onward = pairs[..., None] * recalled + np.arange(actions) % recalled
        successor = onward % (1 if last else symbols ** min(h + 1, window))
        view = _without_actions(pairs, h, observations, recalled) if h <= window else pairs
        if h == 0 and unseen:
            view = np.maximum(np.isin(pairs, unseen, invert=True).cumsum(axis=1) - 1, 0)
        views = int(view.max()) + 1
        # Only at the last step is the value a sum over views, and only many rules repay the extra tables.
        split = last and actions ** min(views, 64) > 2 * actions * views
        steps.append(RuleStep(view, successor.astype(np.int32), views, actions, split))
    idle = np.zeros((1, observations, actions))
    idle[..., 0] = 1.0
    return RuleSpace(tuple(steps), Layer(idle, np.zeros(idle.shape, dtype=np.int32)))


def _without_actions(pairs: Ints, h: int, observations: int, recalled: int) -> Ints:
    """Numbers of observation histories, from numbers of histories (o, a, ..., o) with h actions."""
    view = np.zeros_like(pairs)
    for back in range(h + 1):
        view += pairs // (observations * recalled) ** back % observations * observations**back
    return view
