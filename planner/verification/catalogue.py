"""Every claim: its name, where the paper makes it, its statement and its check."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from instances.errors import unknown_name
from planner.verification.claims import balls, confidence, local, lower_bounds, regret, slips, structure
from planner.verification.findings import SLIPS
from planner.verification.study import Pending, Study


class Check(NamedTuple):
    name: str
    source: str
    plan: Callable[[Study], Iterator[Pending]]
    statement: str


GROUPS = {
    "Structure": (
        Check(
            "revealing", "Assumption 3.1", structure.revealing,
            "Every agent's emission matrix has an S-th singular value of at least some alpha > 0.",
        ),
        Check(
            "pairwise-revealing", "Corollary E.1", structure.pairwise_revealing,
            "The joint emissions of any two agents keep a singular value of at least alpha/sqrt(O).",
        ),
        Check(
            "value-decomposition", "Proposition 4.1", structure.value_decomposition,
            "At every history, Q is a sum of one term per agent that sees only that agent and its ancestors.",
        ),
        Check(
            "observable-operators", "Definition C.2", structure.observable_operators,
            "A trajectory's probability is a product of O x O operators, with no hidden state.",
        ),
        Check(
            "pairwise-reduction", "eq. 18-20", structure.pairwise_reduction,
            "With the others memoryless, an agent alone and each pair with it follow a POMDP on the same states.",
        ),
    ),
    "Confidence sets": (
        Check(
            "likelihood-coverage", "Lemma C.1", confidence.likelihood_coverage,
            "With probability 1 - delta, the true model stays in every likelihood set.",
        ),
        Check(
            "l1-coverage", "Lemma F.5", balls.l1_coverage,
            "With probability 1 - delta, every true budget row stays in the L1 ball around its empirical row.",
        ),
        Check(
            "optimism", "Lemma C.4", confidence.optimism,
            "With probability 1 - delta, every round's optimistic value is at least the true optimum.",
        ),
    ),
    "Regret bounds": (
        Check(
            "factored-regret", "Theorems 4.1, C.1", regret.FACTORED.curve,
            "The factored learner's regret grows at most like sqrt(T).",
        ),
        Check(
            "factored-regret-growth", "Theorem C.1", regret.FACTORED.growth,
            "The factored learner's regret grows at most like n, and like A^(d+1) to the power 1.5.",
        ),
        Check(
            "knapsack-mle-regret", "Theorem F.1", regret.KNAPSACK_MLE.curve,
            "With likelihood sets for the budgets, regret grows at most like sqrt(T).",
        ),
        Check(
            "knapsack-mle-regret-growth", "Theorem F.1", regret.KNAPSACK_MLE.growth,
            "With likelihood sets, regret grows at most linearly in the number of budgets.",
        ),
        Check(
            "knapsack-l1-regret", "Theorem F.3", regret.KNAPSACK_L1.curve,
            "With L1 balls for the budgets, regret grows at most like sqrt(T).",
        ),
        Check(
            "knapsack-l1-regret-growth", "Theorem F.3", regret.KNAPSACK_L1.growth,
            "With L1 balls, regret grows at most linearly in the number of budgets.",
        ),
        Check(
            "factored-response-regret", "Theorem D.1", regret.FACTORED_RESPONSE.curve,
            "Learning a best response in a factored team has regret at most like sqrt(T).",
        ),
        Check(
            "factored-response-regret-growth", "Theorem D.1", regret.FACTORED_RESPONSE.growth,
            "A factored response's regret does not grow with n, and at a fixed d_i at most like sqrt(A^(d+1)).",
        ),
        Check(
            "memoryless-response-regret", "Theorem E.1", regret.MEMORYLESS_RESPONSE.curve,
            "Learning a best response from pairwise models has regret at most like sqrt(T).",
        ),
        Check(
            "memoryless-response-regret-growth", "Theorem E.1", regret.MEMORYLESS_RESPONSE.growth,
            "The regret of a response from pairwise models does not grow with n.",
        ),
    ),
    "Lower bounds": (
        Check(
            "general-lower-bound", "Theorems 3.1, 5.2", lower_bounds.general_lower_bound,
            "On a general team, any learner's regret can be made to grow like sqrt(A^n T).",
        ),
        Check(
            "factored-lower-bound", "Theorem 4.2", lower_bounds.factored_lower_bound,
            "On a factored team, any learner's regret can be made to grow like sqrt(A^(d+1) T).",
        ),
    ),
    "Local learners": (
        Check(
            "factored-local-nash-gap", "Theorem 4.3", local.FACTORED.nash_gap,
            "With probability 1 - delta, the factored ascent ends with a Nash gap of at most epsilon.",
        ),
        Check(
            "factored-local-rounds", "Theorem 4.3", local.FACTORED.rounds,
            "With probability 1 - delta, the factored ascent ends within 4H/epsilon rounds.",
        ),
        Check(
            "factored-local-episodes", "Theorem 4.3", local.FACTORED.episodes,
            "The factored ascent's episodes grow at most like 1/epsilon^3, and linearly in n.",
        ),
        Check(
            "local-degree-gain", "Theorem 4.3", local.degree_gain,
            "Where every d_m stays at 1, episodes grow at most like A^(d+1), not like the cube of that.",
        ),
        Check(
            "memoryless-local-nash-gap", "Theorem 5.1", local.MEMORYLESS.nash_gap,
            "With probability 1 - delta, the memoryless ascent ends with a Nash gap of at most epsilon.",
        ),
        Check(
            "memoryless-local-rounds", "Theorem 5.1", local.MEMORYLESS.rounds,
            "With probability 1 - delta, the memoryless ascent ends within 4H/epsilon rounds.",
        ),
        Check(
            "memoryless-local-episodes", "Theorem 5.1", local.MEMORYLESS.episodes,
            "The memoryless ascent's episodes grow at most like 1/epsilon^3, and not with n.",
        ),
    ),
    SLIPS: (
        Check(
            "hybrid-episodes-uncounted", "Algorithm 1", slips.hybrid_episodes,
            "Counting one episode a round gives the regret of the n hybrid episodes played.",
        ),
        Check(
            "regret-without-agents", "eq. 3", slips.regret_without_agents,
            "The factored learner's regret does not grow with n (the appendix sums over agents).",
        ),
        Check(
            "one-replayed-trajectory", "Algorithm 2, Theorem D.1", slips.replayed_trajectory,
            "Replaying one trajectory of the non-descendants gives sqrt(T) regret and an epsilon-best response.",
        ),
        Check(
            "set-without-logarithm", "eq. 4", slips.set_without_logarithm,
            "The set that compares a log-likelihood with a sum of plain probabilities holds the true model.",
        ),
        Check(
            "uniform-mixture", "Algorithms 2, 3", slips.uniform_mixture,
            "Returning the uniform mixture of the policies played gives up nothing against the final fit's best.",
        ),
        Check(
            "value-at-most-horizon", "proof of Theorem 4.3", slips.value_at_most_horizon,
            "No policy's value exceeds H.",
        ),
        Check(
            "rounds-without-agents", "Theorems 4.3, 5.1", slips.rounds_without_agents,
            "The ascent ends within 4H/epsilon rounds however large the team is.",
        ),
        Check(
            "pairwise-with-windows", "Section 5", slips.pairwise_with_windows,
            "The pairwise reduction carries over to agents who remember their last steps.",
        ),
        Check(
            "pairwise-with-action-emissions", "eq. 18-20, beyond their setting", slips.pairwise_with_action_emissions,
            "The pairwise reduction carries over to emissions that depend on the last action, as in .dpomdp files.",
        ),
        Check(
            "l1-radius-unvisited", "Section F.4", balls.unvisited_radius,
            "The L1 radius, which divides by a row's visits, bounds the error of a row never visited.",
        ),
    ),
}  # fmt: skip
CHECKS = {check.name: check for checks in GROUPS.values() for check in checks}
GROUP_OF = {check.name: group for group, checks in GROUPS.items() for check in checks}


def known_name(kind: str, given: str, known: Iterable[str]) -> str:
    name = str(given).strip().lower().replace("_", "-")
    if name not in known:
        raise unknown_name(kind, str(given), known)
    return name
