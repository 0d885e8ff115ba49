"""A knapsack POMDP's value over its parameters.

Over whole histories every plan is exact. In other classes the fit's plan is exact where the policy has
few rules, and all others come from a local search, as an exact one can take seconds.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from estimation.fitting.chains import KnapsackChains
from instances.arrays import Floats
from instances.errors import TooLargeError
from planner.core.answer import Memory
from planner.core.control import Control
from planner.factored.elimination import plan_elimination
from planner.factored.sums import LocalSum
from planner.learning.knapsack.lattice import Lattice
from planner.learning.knapsack.passes import flow_of, improved, value_of
from planner.learning.optimism.ascent import Objective
from planner.learning.optimism.landscape import Landscape
from planner.learning.optimism.menu import Menu
from planner.policies.graph import Graphs, memoryless_graph
from planner.policies.policy import Policy
from planner.solving.engines import model_answer

# Sizes, not a clock, decide which plans are exact, so that a seed decides the run.
_EXACT_RULES, _EXACT_HORIZON = 64, 8
_CONSTANTS = 3


class KnapsackLandscape(Landscape):
    def __init__(self, chains: KnapsackChains, memory: Memory) -> None:
        self.shape, self.chains, self.memory = chains.like, chains, memory
        self.lattice = Lattice(chains, memory)
        self._small = len(self.lattice.rule_edges) <= _EXACT_RULES and self.shape.horizon <= _EXACT_HORIZON
        self._uniform = Policy.uniform(self.shape).graphs
        # Where local searches start: the uniform policy, the last plan, and the last menu's choice.
        self._starts = [self.lattice.play(self._uniform)]

    def objective(self, policies: Sequence[Graphs]) -> Objective:
        plays = [self.lattice.play(graphs) for graphs in policies]

        def objective(points: Floats) -> tuple[Floats, Floats]:
            flows = [flow_of(self.lattice.network, *pair) for pair in zip(points, plays, strict=True)]
            return np.array([flow.value for flow in flows]), np.array([flow.gradient for flow in flows])

        return objective

    def plan(self, point: Floats) -> Graphs:
        exact = self.exact_play(point) if self._small else None
        self._starts[1:] = [self._best_play(point) if exact is None else exact]
        return self.lattice.graphs(self._starts[1])

    def probes(self, rng: np.random.Generator) -> list[Graphs]:
        (views,), (actions,) = self.shape.observation_counts, self.shape.action_counts
        constants = (np.full((self.shape.horizon, views), action) for action in rng.permutation(actions)[:_CONSTANTS])
        return [self._uniform, *((memoryless_graph(rules, actions),) for rules in constants)]

    def menu(self, candidates: Floats, set_count: int) -> Menu:
        """Picks the POMDP from one candidate, the budgets from another, and the policy of a third."""
        count, cut, lattice = len(candidates), self.lattice.spans[0].stop, self.lattice
        plays = (
            [self._best_play(point) for point in candidates] if count > 1 else [lattice.play(self.plan(*candidates))]
        )
        points = [np.append(own[:cut], other[cut:]) for own, other in itertools.product(candidates, repeat=2)]
        values = np.array([[value_of(lattice.network, point, play) for play in plays] for point in points])
        self._starts[2:] = [plays[values.max(axis=0).argmax()]]
        scope = (0, 1, 2) if count > 1 else ()
        total = LocalSum((count,) * 3, (scope,), [values.reshape([count] * len(scope))])
        elimination = plan_elimination(total.sizes, total.scopes)
        assert elimination is not None
        labels = [(name, {"candidate": np.arange(count)}) for name in ("pomdp", "budgets", "policy")]
        pickers = [0] + [1] * (set_count - 1)
        return Menu(candidates, total, elimination, pickers, lambda at: lattice.graphs(plays[at[2]]), lambda: labels)

    def _best_play(self, point: Floats) -> Floats:
        starts = self._starts[:1] if self.lattice.is_tree else self._starts
        return max((improved(self.lattice.network, point, start) for start in starts), key=lambda found: found[0])[1]

    def exact_play(self, point: Floats, seconds: float | None = None) -> Floats | None:
        """The best play, or None if it is too large or not proved in time."""
        if self.lattice.is_tree:
            return self._best_play(point)
        # With every possible move positive, the plan has a rule for every cell.
        pairs = zip(self.lattice.shapes, self.lattice.spans, strict=True)
        model = self.chains.model([shape.normalised(point[span] + 1e-12) for shape, span in pairs])
        control = Control(seconds)
        try:
            answer = control.run(lambda: model_answer(model, self.memory, "search", control))
        except TooLargeError:
            answer = None
        if control.reason == "interrupted":
            raise KeyboardInterrupt
        # A plan cut short depends on the clock, and the same seed should give the same run.
        return None if answer is None or control.stopped else self.lattice.play(answer.graphs)
