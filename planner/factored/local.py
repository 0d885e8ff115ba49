"""A locally optimal policy and an upper bound, for teams whose value tables are too large. Heuristic.

The value is linear in any one agent's rule at any one step, so one gradient gives the best
replacement for every such rule. Each round adopts as many of the best replacements as raise the
value together, and the ascent ends when no single rule can be improved. The bottleneck is
evaluating the light cones.
"""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from instances.arrays import Floats, Ints
from instances.models.base import at_step
from instances.models.factored import FactoredModel
from instances.models.local import LocalTables
from planner.core.control import Control
from planner.core.stopping import StoppedError, require_running
from planner.evaluation.cones import ConeValues, add_gradient
from planner.factored.rules import Played, RuleSpace, RuleStep, team_graphs
from planner.policies.graph import Graphs

# A gain below this share of the largest return is rounding.
ROUNDING = 1e-12
_MULTIPLICATIONS_BETWEEN_CHECKS = 20_000_000


class _Change(NamedTuple):
    gain: float
    agent: int
    step: int
    actions: Ints


def largest_return(model: FactoredModel) -> float:
    return model.horizon * sum(float(abs(agent.tables.reward).max()) for agent in model.agents)


def informed_bound(model: FactoredModel) -> float:
    """An upper bound for every memory class: each agent picks its parents' actions too, and sees its last state."""
    return sum(_own_bound(agent.tables, model.horizon, model.discount) for agent in model.agents)


def _own_bound(tables: LocalTables, horizon: int, discount: float) -> float:
    onward = np.zeros((1, len(tables.initial)))  # [input, state]
    for h in reversed(range(horizon)):
        arrival = at_step(tables.transition, h - 1) if h else tables.initial[None, None]
        earned = at_step(tables.emission, h) * (at_step(tables.reward, h) + discount * onward[..., None])
        onward = np.array([(rows @ earned).max(axis=0).sum(axis=1) for rows in arrival])
    return float(onward[0, 0])


class RuleAscent:
    """`played` is the best policy so far and `value` its value, even after `control` stops."""

    def __init__(self, model: FactoredModel, spaces: Sequence[RuleSpace], control: Control) -> None:
        self._spaces, self._control = spaces, control
        self.cones = ConeValues(model, [space.nodes for space in spaces])
        pieces = min(self.cones.multiplications // _MULTIPLICATIONS_BETWEEN_CHECKS + 1, len(spaces))
        self._pieces = np.array_split(self.cones.everyone, pieces)
        self._least_gain = ROUNDING * largest_return(model)
        self.played: Played = [[np.zeros(step.views, dtype=np.intp) for step in space.steps] for space in spaces]
        self.value = -np.inf

    @property
    def graphs(self) -> Graphs:
        return team_graphs(self._spaces, self.played)

    def climb(self, start: Played) -> None:
        with contextlib.suppress(StoppedError):
            played, count = start, sum(map(len, start))
            for m, own in enumerate(played):
                self.cones.set_graph(m, self._spaces[m].graph(own))
            while True:
                value, gradient = self._gradient()
                self._record(played, value)
                changes = self._improvements(played, gradient)
                if not changes:
                    return
                played, count = self._adopt(played, changes[: 2 * count], value)

    def random_start(self, rng: np.random.Generator) -> Played:
        return [[rng.integers(step.actions, size=step.views) for step in space.steps] for space in self._spaces]

    def _record(self, played: Played, value: float) -> None:
        if value > self.value:
            self.played, self.value = played, value
            self._control.report(value=value)

    def _gradient(self) -> tuple[float, Floats]:
        value, gradient = 0.0, np.zeros(len(self.cones.numbers))
        for agents in self._pieces:
            require_running(self._control)
            value += add_gradient(self.cones.tape, agents, self.cones.numbers, gradient)
        return value, gradient

    def _value(self) -> float:
        value = 0.0
        for agents in self._pieces:
            require_running(self._control)
            value += self.cones.values(agents).sum()
        return value

    def _improvements(self, played: Played, gradient: Floats) -> list[_Change]:
        changes = []
        for m, space in enumerate(self._spaces):
            for h, step in enumerate(space.steps):
                scores = _scores(step, self.cones.team.rules(m, h, gradient)[0])
                gains = scores.max(axis=1) - scores[np.arange(step.views), played[m][h]]
                if gains.sum() > self._least_gain:
                    changes.append(_Change(gains.sum(), m, h, np.where(gains > 0, scores.argmax(axis=1), played[m][h])))
        return sorted(changes, key=lambda change: -change.gain)

    def _adopt(self, played: Played, changes: list[_Change], value: float) -> tuple[Played, int]:
        """Halve `changes` until they raise the value together, as the first alone does; say how many were kept."""
        agents = {change.agent for change in changes}
        while True:
            tried = [list(own) for own in played]
            for change in changes:
                tried[change.agent][change.step] = change.actions
            for m in agents:
                self.cones.set_graph(m, self._spaces[m].graph(tried[m]))
            if len(changes) == 1 or self._value() >= value + changes[0].gain:
                return tried, len(changes)
            agents, changes = {change.agent for change in changes}, changes[: len(changes) // 2]


def _scores(step: RuleStep, slopes: Floats) -> Floats:
    """The worth of each action in each view, from the gradient in [node, o, a, next node]."""
    scores = np.zeros((step.views, step.actions))
    np.add.at(scores, step.view, np.take_along_axis(slopes, step.successor[..., None], axis=3)[..., 0])
    return scores
