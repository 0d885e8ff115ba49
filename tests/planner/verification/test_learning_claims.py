"""Each check meets a broken learner, a false bound or an unfit model, and must say so."""

import dataclasses
import functools
import math

import numpy as np
import pytest

import instances
import planner
from instances.errors import InputError
from planner.verification.claims import balls, confidence, lower_bounds, slips
from planner.verification.claims.regret import THEOREMS
from planner.verification.study import QUICK, Study
from tests.support.learners import Cheat, Dawdler, Stubborn

PAIR = instances.load("trap:agents=2")
verify = functools.partial(planner.verify, workers=0, runs=4, episodes=1000)
each_regret_bound = pytest.mark.parametrize(("algorithm", "claim"), [(each.algorithm, each.claim) for each in THEOREMS])


def judged(check, *arguments, runs=4, **options):
    effort = dataclasses.replace(QUICK, coverage_runs=runs, curve_runs=runs, growth_episodes=300)
    study = Study(effort=effort, **options)
    pending = check(study, *arguments)
    study.run()
    return pending()


def test_the_factored_learner_keeps_its_bound_and_the_figures_agree_with_the_curve():
    (finding,) = verify(PAIR, claims="factored-regret", episodes=100_000).claims[0].findings
    assert finding.verdict == "holds"
    learner, *_, drawn, tightest = finding.plot.series
    assert np.all(np.array(learner.high) <= tightest.y)
    assert tightest.y == pytest.approx(finding.numbers["least_constant"] * np.array(drawn.y))
    # The bound is c sqrt(T), and an episode of two agents over three steps loses at most 6.
    assert finding.numbers["silent_until"] == pytest.approx(drawn.y[-1] ** 2 / drawn.x[-1] / 36)


@each_regret_bound
def test_a_learner_that_never_learns_violates_the_regret_bound(algorithm, claim):
    (finding,) = verify(claims=claim, learner={algorithm: Stubborn}, episodes=100)[claim].findings
    assert finding.verdict == "violated" and finding.numbers["exponent"] == pytest.approx(1)


@each_regret_bound
def test_growth_violates_a_bound_that_shrinks_with_size_and_keeps_a_steep_one(algorithm, claim):
    def verdicts(power):
        bound = {claim: lambda s: (s.n * max(s.d, 1) * (2**s.d if s.degrees else 1)) ** power}
        result = verify(claims=f"{claim}-growth", learner={algorithm: Stubborn}, bound=bound, episodes=100)
        return {finding.verdict for finding in result.claims[0].findings}

    assert (verdicts(-4), verdicts(4)) == ({"violated"}, {"holds"})


def test_ones_own_bound_is_judged_like_the_papers():
    crew = instances.load("crew:agents=2,horizon=2")

    def verdict(bound, **options):
        return verify(crew, learner=Stubborn, bound=bound, episodes=100, **options)["own-regret"].verdict

    assert verdict(lambda s: s.n * math.sqrt(s.T * math.log(s.T))) == "violated"
    assert verdict(lambda s: 1e-6 * s.T) == "holds"
    assert verdict(lambda s: 1e-6 * s.T, runs=3) == "inconclusive"
    assert verdict(planner.Bound(lambda s: 1e-6 * s.T, explicit=True)) == "violated"
    assert verdict(planner.Bound(lambda s: s.T / 2, explicit=True), runs=59) == "holds"
    assert verdict(planner.Bound(lambda s: 1000 * math.sqrt(s.T), explicit=True)) == "vacuous"


def test_ones_own_learner_and_bound_need_none_of_the_papers_assumptions():
    tiger = instances.load("dectiger", horizon=2)
    assert verify(tiger, learner=Stubborn, bound=lambda s: s.T**0.5)["own-regret"].verdict == "violated"
    with pytest.raises(InputError, match="bound of your own"):
        verify(tiger, learner=Stubborn)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bound": lambda s: s.t}, "your bound failed"),
        ({"bound": lambda s: -s.T}, "not negative"),
        ({"bound": 3}, "function of the sizes"),
        ({"bound": {"factored-regrets": abs}}, "did you mean 'factored-regret'"),
        ({"learner": "gredy"}, "did you mean 'greedy'"),
        ({"learner": 3}, "callable"),
        ({"runs": 0}, "runs must be"),
        ({"episodes": 5}, "episodes must be"),
        ({"delta": 1}, "delta must be"),
    ],
)
def test_bad_input_is_refused_before_any_run(options, cause):
    with pytest.raises(InputError, match=cause):
        verify(PAIR, **options)


def test_a_model_too_large_for_whole_histories_is_learned_memoryless_unless_they_were_asked_for():
    options = {"claims": "knapsack-mle-regret", "learner": {"knapsack-mle": Stubborn}, "episodes": 100}
    model = instances.load("inspection", battery=7)
    lowered, asked = verify(model, **options), verify(model, **options, memory="full")
    assert lowered.settings["memory"] == 0 and "memoryless" in lowered.subject and lowered.runs == 4
    assert asked.claims[0].verdict == "inconclusive" and asked.runs == 0


def test_a_run_that_fails_leaves_its_claim_open_and_the_others_alone():
    claims = ["factored-regret", "revealing"]
    result = verify(PAIR, claims=claims, learner={"factored-global": lambda task: 1 / 0}, episodes=100)
    assert result["factored-regret"].verdict == "inconclusive" and "ZeroDivision" in result["factored-regret"].evidence
    assert result["revealing"].verdict == "holds" and result.failed == 4


def test_sets_that_miss_the_truth_and_values_without_hope_are_caught():
    result = verify(
        PAIR, claims=["likelihood-coverage", "optimism"], learner={"factored-global": Stubborn}, episodes=100
    )
    assert [claim.verdict for claim in result.claims] == ["violated"] * 2
    assert "Stubborn" in result["optimism"].evidence


def test_a_radius_that_is_too_small_loses_the_truth():
    assert judged(confidence.fixed_radius_check, "0.5", model=PAIR).verdict == "violated"
    assert judged(confidence.fixed_radius_check, "paper", model=PAIR).numbers["successes"] == 4


def test_the_balls_hold_fail_or_say_nothing_by_their_radius():
    def scaled(factor):
        return lambda *arguments: factor * balls.anytime_radii(*arguments)

    assert judged(balls.coverage_check, balls.anytime_radii, "its", runs=59).verdict == "holds"
    assert judged(balls.coverage_check, scaled(0.1), "its").verdict == "violated"
    assert judged(balls.coverage_check, scaled(100), "its").verdict == "vacuous"
    radii = (balls.printed_radii, balls.anytime_radii, scaled(0.5))
    assert [judged(balls.unvisited_check, each).verdict for each in radii] == ["vacuous", "holds", "violated"]


@pytest.mark.parametrize(
    ("algorithm", "claim"), [("flat-mle", "general-lower-bound"), ("factored-global", "factored-lower-bound")]
)
def test_only_a_cheat_beats_the_lower_bounds(algorithm, claim):
    cheated = verify(claims=claim, learner={algorithm: Cheat})[claim]
    assert [finding.verdict for finding in cheated.findings] == ["violated"] * 3


def test_an_honest_learner_refutes_a_lower_bound_that_is_too_steep():
    algorithm, claim = "factored-global", "factored-lower-bound"
    honest = verify(claims=claim, learner={algorithm: Stubborn}, bound={claim: planner.Bound(lambda s: s.T, True)})[
        claim
    ]
    assert [finding.verdict for finding in honest.findings] == ["violated", "holds", "violated"]
    # Random play on 4 arms misses the best one 3 times in 4.
    assert honest.findings[0].plot.series[0].y[0] == pytest.approx(50 * lower_bounds.hard_gap(4, 50) * 3 / 4)


@pytest.mark.parametrize("algorithm", ["factored-local", "memoryless-local"])
def test_a_local_learner_that_dawdles_is_caught(algorithm):
    def verdicts(**habits):
        claims = [f"{algorithm}-{kind}" for kind in ("nash-gap", "rounds", "episodes")]
        result = verify(claims=claims, learner={algorithm: functools.partial(Dawdler, **habits)}, memory=0, epsilon=0.1)
        return [claim.verdict for claim in result.claims]

    assert verdicts() == ["violated", "inconclusive", "holds"]
    assert verdicts(rounds=1000, cost=lambda task: 0.2 / task.settings.epsilon**4) == ["violated"] * 3
    assert verdicts(cost=lambda task: 3 ** len(task.shape.agents))[2] == "violated"


def test_the_gain_from_small_local_degrees_can_fail():
    def verdict(power):
        learner = functools.partial(Dawdler, cost=lambda task: 2 ** (power * len(task.shape.agents)))
        return verify(claims="local-degree-gain", learner={"factored-local": learner}, memory=0).claims[0].verdict

    assert (verdict(1), verdict(3)) == ("holds", "violated")


def test_local_bounds_can_be_vacuous_or_not_apply():
    one, learner = instances.load("hard-factored:parents=0"), {"factored-local": Dawdler}
    assert verify(one, claims="factored-local-nash-gap", learner=learner, epsilon=2).claims[0].verdict == "vacuous"
    assert verify(one, claims="factored-local-rounds", learner=learner).claims[0].verdict == "vacuous"
    rich = one.with_tables([dataclasses.replace(a.tables, reward=5 * a.tables.reward) for a in one.agents])
    assert "outside [0, 1]" in verify(rich, claims="factored-local-rounds").claims[0].evidence


def test_the_slips_show_on_the_built_in_instances():
    claims = [
        *("set-without-logarithm", "value-at-most-horizon", "rounds-without-agents"),
        *("pairwise-with-windows", "pairwise-with-action-emissions"),
    ]
    assert {claim.verdict for claim in verify(claims=claims, episodes=30_000).claims} == {"violated"}
    result = verify(PAIR, claims=["hybrid-episodes-uncounted", "uniform-mixture"], episodes=20_000, runs=6)
    assert {claim.verdict for claim in result.claims} == {"violated"}


def test_the_slips_vanish_where_their_cause_does():
    alone = instances.load("trap:agents=1")
    result = verify(alone, claims=["hybrid-episodes-uncounted", "value-at-most-horizon"])
    assert {claim.verdict for claim in result.claims} == {"holds"}
    assert verify(alone, claims="set-without-logarithm", episodes=100, runs=59).claims[0].verdict == "holds"
    assert verify(alone, claims="uniform-mixture", learner={"factored-global": Stubborn}).claims[0].verdict == "holds"
    assert verify(instances.load("crew", horizon=2), claims="pairwise-with-windows").claims[0].verdict == "holds"
    few = judged(slips.switch_rounds_check, 5)
    assert few.verdict == "holds" and few.numbers["rounds"] == 6


def test_one_replayed_trajectory_loses_what_fresh_draws_do_not():
    study = Study(effort=dataclasses.replace(QUICK, curve_runs=4), epsilon=0.01, given_memory=0)
    replayed, fresh = (slips.replay_checks(study, replay) for replay in (True, False))
    study.run()
    assert replayed[1]().verdict == "violated" and fresh[1]().numbers["successes"] == 4
    assert replayed[0]().numbers["exponent"] > 0.6 > fresh[0]().numbers["exponent"]
