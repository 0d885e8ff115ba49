"""Places where the paper, read literally, says something that a small instance contradicts.

Each is stated as printed and judged like any other claim. The learners use the corrected form.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from estimation.likelihood import log_likelihood
from estimation.sequences import Sequences
from instances.models.factored import FactoredAgent, FactoredModel
from instances.models.local import LocalTables
from planner.core.control import Control
from planner.equilibria.responders import responder
from planner.learning.learn import learn
from planner.policies.graph import memoryless_graph
from planner.simulation.play import simulate
from planner.solving.solve import solve
from planner.verification import assumptions, rules
from planner.verification.bounds import PAPER_BOUNDS, Bound, Sizes
from planner.verification.claims.confidence import chain_data, fixed_radius
from planner.verification.claims.regret import FACTORED, FACTORED_RESPONSE, RINGS
from planner.verification.claims.structure import reduction_check
from planner.verification.curves import curve_finding
from planner.verification.findings import Finding
from planner.verification.runs import response_runs, run_settings
from planner.verification.study import Pending, Source, Study, UnfitError, model_of

_OWN_INSTANCE = "the claim is shown on an instance of its own"
_SWITCHES, _SWITCH_EPSILON = 20, 0.5


def hybrid_episodes(study: Study) -> Iterator[Pending]:
    study.require(assumptions.factored)
    study.require_solvable(0)
    calls = [
        study.submit(
            _hybrid_regrets, source, run_settings(study, ("hybrid", k), source, study.effort.growth_episodes, 0)
        )
        for k, source in enumerate(study.sources(FACTORED.family, study.effort.growth_runs))
    ]

    def finding() -> Finding:
        regrets = np.array([call.result() for call in calls]) + rules.TOLERANCE
        found = rules.jackknife(lambda both: both[0] / both[1], regrets)
        brief = f"real regret is {found.text()} times that counted"
        detail = "Each round plays one hybrid episode for each agent. The learners here count every real episode."
        return Finding(found.at_most(1 + 1e-6), brief, detail, found.numbers("ratio"))

    yield finding


def _hybrid_regrets(source: Source, settings: dict[str, Any]) -> list[float]:
    """What the real episodes lost, and what one ordinary episode for each n of them would have."""
    model = model_of(source)
    run = learn(model, "factored-global", sampling="hybrid", **settings)
    played = np.diff([0, *(each.episodes for each in run.rounds)])
    losses = np.array([run.optimal_value], dtype=float) - np.array([each.value for each in run.rounds], dtype=float)
    return [float(run.regret_at(run.episodes)), float(played @ losses) / len(model.agents)]


def regret_without_agents(study: Study) -> Iterator[Pending]:
    study.require_built_ins("growth is measured on a family of sizes")

    def printed(sizes: Sizes) -> float:
        return PAPER_BOUNDS["factored-regret"](sizes.but(degrees=(sizes.d,)))

    yield FACTORED.growth_along(study, RINGS, Bound(printed, label="eq. 3"))


def replayed_trajectory(study: Study) -> Iterator[Pending]:
    study.require_built_ins(_OWN_INSTANCE)
    yield from replay_checks(study, replay=True)


def replay_checks(study: Study, replay: bool) -> list[Pending]:
    theorem = FACTORED_RESPONSE
    sources, episodes = study.sources(theorem.family, study.effort.curve_runs), study.effort.episodes
    replayed, fresh = (
        response_runs(study, theorem.algorithm, sources, episodes, study.memory, each) for each in (replay, False)
    )

    def finding() -> Finding:
        # The routine returns the uniform mixture of what it played.
        losses, usual = (runs.regrets(episodes) / episodes for runs in (replayed, fresh))
        detail = (
            f"After {episodes:,} episodes the returned mixture loses {losses.mean():.2g} on average, and "
            f"{usual.mean():.2g} when the non-descendants are drawn afresh in each episode, as the learner here does."
        )
        event = f"within {study.epsilon:g} of the best response"
        return rules.likely(int((losses <= study.epsilon).sum()), len(losses), study.delta, event, detail)

    sizes, bound = study.sizes(replayed.first, episodes, replayed.agent), PAPER_BOUNDS[theorem.claim]
    drawn, other = dataclasses.replace(replayed, label="replayed"), dataclasses.replace(fresh, label="drawn afresh")
    return [lambda: curve_finding(drawn, bound, sizes, [other]), finding]


def value_at_most_horizon(study: Study) -> Iterator[Pending]:
    study.require(assumptions.state_emissions, assumptions.unit_rewards)
    study.require_solvable(0)
    (source,) = study.sources(FACTORED.family, 1)
    call, model = study.submit(_optimum, source), model_of(source)

    def finding() -> Finding:
        value, agents, horizon = call.result(), len(model.agents), model.horizon
        return Finding(
            "holds" if value <= horizon + rules.TOLERANCE else "violated",
            f"the optimum is {value:.4g} at H = {horizon}",
            f"That is the best memoryless policy's value. Rewards are summed over agents, so values reach "
            f"nH = {agents * horizon}.",
            {"value": value, "horizon": horizon},
        )

    yield finding


def _optimum(source: Source) -> float:
    return solve(model_of(source)).value


def rounds_without_agents(study: Study) -> Iterator[Pending]:
    study.require_built_ins(_OWN_INSTANCE)
    yield switch_rounds_check(study, _SWITCHES)


def switch_rounds_check(study: Study, agents: int) -> Pending:
    call, limit = study.submit(_exact_rounds, agents, _SWITCH_EPSILON), 4 * 2 / _SWITCH_EPSILON

    def finding() -> Finding:
        rounds = call.result()
        return Finding(
            "holds" if rounds <= limit else "violated",
            f"{rounds} rounds, bound {limit:g}",
            f"Each of {agents} unconnected agents gains 1 by changing its first action, at H = 2 and epsilon = "
            f"{_SWITCH_EPSILON:g}, and the ascent has exact best responses. With nH for H, the bound is "
            f"{agents * limit:g}.",
            {"rounds": rounds, "bound": limit},
        )

    return finding


def _exact_rounds(agents: int, epsilon: float) -> int:
    """The passes of NASH-CA's loop, with no sampling error, on agents whose action sets their next state."""
    names, moves = ("off", "on"), [[[1, 0]] * 2, [[0, 1]] * 2]
    tables = LocalTables.checked("a switch", (2,), [1, 0], moves, np.eye(2), [0, 1])
    switches = tuple(FactoredAgent(f"switch{m}", names, names, names, (), tables) for m in range(agents))
    team = responder(FactoredModel(stated_horizon=2, agents=switches), 0, Control())
    team.start((memoryless_graph(np.zeros((2, 2), dtype=np.int64), 2),) * agents)
    rounds = 1
    while True:
        agent, best = max(enumerate(map(team.respond, range(agents))), key=lambda each: each[1].value)
        if best.value - team.value <= epsilon / 2:
            return rounds
        team.adopt(agent, best)
        rounds += 1


def uniform_mixture(study: Study) -> Iterator[Pending]:
    runs = FACTORED.curve_runs(study)

    def finding() -> Finding:
        mixed = runs.regrets(runs.episodes) / runs.episodes
        final = np.array([trace.optimum - trace.policy_value for trace in runs.traces])
        found, scale = rules.mean(mixed - final), max(runs.random_loss, rules.TOLERANCE)
        detail = (
            f"After {runs.episodes:,} episodes the mixture loses {mixed.mean() / scale:.2%} of the distance from "
            f"the optimum to random play, and the best policy of the final fit {final.mean() / scale:.2%}. The "
            "mixture is what the proofs need; the learners here return the other."
        )
        brief = f"the mixture loses {found.text('.2g')} more"
        return Finding(found.at_most(rules.TOLERANCE), brief, detail, found.numbers("extra_loss"))

    yield finding


def set_without_logarithm(study: Study) -> Iterator[Pending]:
    study.require(assumptions.factored)
    episodes, sources = study.effort.growth_episodes, study.sources(FACTORED.family, study.effort.curve_runs)
    calls = [
        study.submit(_depth, source, episodes, study.delta, study.seed_for("logarithm", k))
        for k, source in enumerate(sources)
    ]

    def finding() -> Finding:
        depths = [call.result() for call in calls]
        detail = (
            "A sum of probabilities is not negative, so members need a log-likelihood of at least -beta. After "
            f"{episodes:,} episodes the first agent's true one is {np.mean(depths):.3g} times -beta."
        )
        return rules.likely(sum(each <= 1 for each in depths), len(depths), study.delta, "truth in the set", detail)

    yield finding


def _depth(source: Source, count: int, delta: float, seed: int) -> float:
    model = model_of(source)
    assert isinstance(model, FactoredModel)
    chain, truth, steps = chain_data(model, simulate(model, "uniform", count, seed), 0)
    return -log_likelihood(Sequences.of(chain, steps), truth) / fixed_radius("paper", model, chain, count, delta)


def pairwise_with_windows(study: Study) -> Iterator[Pending]:
    study.require(assumptions.team, assumptions.state_emissions)
    yield reduction_check(study, study.sources("crew:agents=3", 1), others_memory=1)


def pairwise_with_action_emissions(study: Study) -> Iterator[Pending]:
    study.require(assumptions.team)
    if study.model is not None and study.model.observes_first:
        raise UnfitError("emissions depend on the state alone")
    yield reduction_check(study, [study.model or "dectiger:horizon=3"], others_memory=0)
