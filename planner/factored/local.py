"""A locally optimal policy and an upper bound, for teams whose value tables are too large. Heuristic.

The value is linear in any one agent's rule at any one step, so one gradient gives the best
replacement for every such rule. Each round adopts as many of the best replacements as raise the
value together, and the ascent ends when no single rule can be improved. The bottleneck is
evaluating the light cones.
"""

import contextlib
import functools
import math
from collections.abc import Sequence

import numpy as np

from instances.arrays import Floats, Ints
from instances.models.base import at_step
from instances.models.factored import FactoredModel
from instances.models.local import LocalTables
from planner.core.control import Control
from planner.core.stopping import StoppedError, require_running
from planner.evaluation.cones import ConeValues, add_gradient
from planner.evaluation.cones_network import RULE
from planner.factored.rules import Played, RuleSpace, RuleStep, team_graphs
from planner.policies.graph import Graphs

# A gain below this share of the largest return is rounding.
ROUNDING = 1e-12
# Changes are adopted together if they bring this share of their separate gains, as one alone always does.
_ENOUGH = 0.25
_MAX_INFORMED_ENTRIES = 1_000_000
_MULTIPLICATIONS_BETWEEN_CHECKS = 20_000_000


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
        if len(arrival) * earned.size > _MAX_INFORMED_ENTRIES:
            # Seeing the present state too is a weaker bound, and a much cheaper one.
            earned = earned.max(axis=0, keepdims=True)
        onward = (arrival[:, None] @ earned).max(axis=1).sum(axis=2)
    return float(onward[0, 0])


class RuleAscent:
    """`played` is the best policy so far and `value` its value, even after `control` stops."""

    def __init__(self, model: FactoredModel, spaces: Sequence[RuleSpace], control: Control) -> None:
        self._spaces, self._control, self._rng = spaces, control, np.random.default_rng(0)
        self.cones = ConeValues(model, [space.nodes for space in spaces])
        pieces = min(self.cones.multiplications // _MULTIPLICATIONS_BETWEEN_CHECKS + 1, len(spaces))
        self._pieces = np.array_split(self.cones.everyone, pieces)
        self._least_gain = ROUNDING * largest_return(model)
        steps = [step for space in spaces for step in space.steps]
        # Views are numbered through all rules, and a policy is one action for each.
        self._view_starts = np.cumsum([0, *(step.views for step in steps)])
        self._rule_of = np.repeat(np.arange(len(steps)), np.diff(self._view_starts))
        self._actions = np.array([step.actions for step in steps], dtype=np.intp)[self._rule_of]
        self._entries = _rule_entries(steps, self.cones.team.addresses[:, RULE, :-1].ravel(), self._view_starts)
        self._best: Ints = np.zeros(len(self._rule_of), dtype=np.intp)
        self.value = -np.inf

    @property
    def played(self) -> Played:
        rules = iter(np.split(self._best, self._view_starts[1:-1]))
        return [[next(rules) for _ in space.steps] for space in self._spaces]

    @property
    def graphs(self) -> Graphs:
        return team_graphs(self._spaces, self.played)

    def climb(self, start: Played | None = None, rounds: float = math.inf) -> None:
        """From `start`, or from a seeded random policy."""
        rules = [rule for own in start or () for rule in own]
        policy = np.concatenate(rules) if rules else self._rng.integers(self._actions)
        if self.value == -np.inf:
            self._best = policy
        with contextlib.suppress(StoppedError):
            value, count = self._tried(policy), len(policy)
            while rounds > 0 and len(policy):
                better, gains = self._improvements(policy)
                # A random order keeps neighbours whose gains are equal from always changing together.
                order = np.argsort(-gains * self._rng.random(len(gains)))[: min(2 * count, np.count_nonzero(gains))]
                if not len(order):
                    return
                for count in (len(order) >> halvings for halvings in range(len(order).bit_length())):
                    tried = np.where(np.isin(self._rule_of, order[:count]), better, policy)
                    if (reached := self._tried(tried)) >= value + _ENOUGH * gains[order[:count]].sum():
                        break
                policy, value, rounds = tried, reached, rounds - 1

    def _tried(self, policy: Ints) -> float:
        """Put `policy` in place, and return its value."""
        places, views, actions = self._entries
        self.cones.numbers[places] = policy[views] == actions
        value = 0.0
        for agents in self._pieces:
            require_running(self._control)
            value += self.cones.values(agents).sum()
        if value > self.value:
            self._best, self.value = policy, value
            self._control.report(value=value)
        return value

    def _improvements(self, policy: Ints) -> tuple[Ints, Floats]:
        """The best action for each view, and what each rule gains if it alone takes those."""
        gradient, (places, views, actions) = np.zeros(len(self.cones.numbers)), self._entries
        for agents in self._pieces:
            require_running(self._control)
            add_gradient(self.cones.tape, agents, self.cones.numbers, gradient)
        scores = np.where(np.arange(self._actions.max()) < self._actions[:, None], 0.0, -np.inf)
        np.add.at(scores, (views, actions), gradient[places])
        by_view = scores.max(axis=1) - scores[np.arange(len(policy)), policy]
        gains = np.add.reduceat(by_view, self._view_starts[:-1])
        return np.where(by_view > 0, scores.argmax(axis=1), policy), np.where(gains > self._least_gain, gains, 0.0)


def _rule_entries(steps: Sequence[RuleStep], addresses: Ints, first_views: Ints) -> Ints:
    """Three rows: the place in the team's numbers, the view and the action of every (node, o, a) of every rule."""

    @functools.cache
    def within(step: RuleStep) -> Ints:
        successor = step.successor.ravel()
        cells = np.arange(len(successor))
        return np.stack(
            [cells * (successor.max() + 1) + successor, step.view.repeat(step.actions), cells % step.actions]
        )

    parts = [within(step) for step in steps]
    entries = np.concatenate([np.empty((3, 0), dtype=np.intp), *parts], axis=1)
    entries[:2] += np.repeat([addresses, first_views[:-1]], [part.shape[1] for part in parts], axis=1)
    return entries
