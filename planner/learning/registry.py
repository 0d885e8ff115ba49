"""The learners by name. Each is imported on use, so that listing them is quick."""

import pkgutil
from typing import Any, NamedTuple

from instances.errors import unknown_name

DEFAULT_EPISODES = 100_000
OPTIMUM_SECONDS = 60.0


class Algorithm(NamedTuple):
    """`path` names a callable from a `Task` to a `Learner`; `episodes` is the default length or budget.

    `optimum_seconds` is the time allowed for proving the true optimum, which a local learner barely needs.
    """

    path: str
    summary: str
    episodes: int = DEFAULT_EPISODES
    optimum_seconds: float = OPTIMUM_SECONDS

    def factory(self) -> Any:
        return pkgutil.resolve_name(f"planner.learning.{self.path}")


ALGORITHMS = {
    "factored-global": Algorithm("teams.learner:FactoredGlobal", "optimistic MLE for a factored team"),
    "factored-local": Algorithm(
        "local.factored:FactoredLocal", "a Nash equilibrium of a factored team", 20_000_000, 5.0
    ),
    "memoryless-local": Algorithm("local.memoryless:MemorylessLocal", "the same, for a shared state", 20_000_000, 5.0),
    "knapsack-mle": Algorithm("knapsack.mle:KnapsackMLE", "budgets, with likelihood sets"),
    "knapsack-l1": Algorithm("knapsack.l1:KnapsackL1", "budgets, with L1 balls"),
    "greedy": Algorithm("teams.baselines:Greedy", "baseline: the best policy of the fit"),
    "epsilon-greedy": Algorithm("teams.baselines:EpsilonGreedy", "baseline: episode t is random w.p. t^(-1/3)"),
    "explore-then-commit": Algorithm("teams.baselines:ExploreThenCommit", "baseline: random episodes, then one policy"),
    "flat-mle": Algorithm("teams.flat:FlatMLE", "baseline: optimistic MLE on the flattened model"),
}


def algorithm_name(given: str) -> str:
    name = given.strip().lower().replace("_", "-")
    if name not in ALGORITHMS:
        raise unknown_name("algorithm", given, ALGORITHMS)
    return name
