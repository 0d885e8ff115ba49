"""The regret lower bounds, on the two families that are bandits in disguise.

With K arms and T episodes, the best arm is better by sqrt(K / T) / 4: little enough that no learner can
find it in time. Regret is averaged over every choice of that arm. A lower bound speaks of all learners,
so a run can refute it but never prove it.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from instances.arrays import Floats
from planner.verification import rules
from planner.verification.bounds import Bound, Sizes
from planner.verification.findings import Finding, Series
from planner.verification.growth import DEGREE, JOINT_ACTIONS, TIME, Axis, Growth
from planner.verification.runs import Runs, run_settings, team_trace
from planner.verification.study import Pending, Study

_AGENTS = (1, 2, 3, 4)
_EPISODES = (50, 200, 800, 3200)
# The point that the two axes share.
_USUAL_AGENTS, _USUAL_EPISODES = 2, 200


@dataclass(frozen=True)
class _Cell:
    """One size and length: `replicates[i]` has a run for each hidden best arm."""

    sizes: Sizes
    arms: int
    replicates: Sequence[Runs]

    @property
    def regrets(self) -> Floats:
        return np.array([runs.regrets(runs.episodes).mean() for runs in self.replicates])


def general_lower_bound(study: Study) -> Iterator[Pending]:
    yield from _family(study, "general-lower-bound", "flat-mle", JOINT_ACTIONS, lambda n: f"hard-general:agents={n}")


def factored_lower_bound(study: Study) -> Iterator[Pending]:
    family = "factored-lower-bound", "factored-global", DEGREE
    yield from _family(study, *family, lambda n: f"hard-factored:parents={n - 1}")


def _family(study: Study, claim: str, algorithm: str, axis: Axis, named: Callable[[int], str]) -> Iterator[Pending]:
    study.require_built_ins("the claim is about a hard family")
    by_time = [_cell(study, algorithm, named, _USUAL_AGENTS, episodes) for episodes in study.ladder(_EPISODES)]
    by_arms = [_cell(study, algorithm, named, agents, _USUAL_EPISODES) for agents in study.ladder(_AGENTS)]

    bound = study.bound(claim)
    bound(by_time[0].sizes)  # A faulty formula is refused before the runs.
    floor = bound if bound.explicit else Bound(lambda s: regret_floor(s.A**s.n, s.T), label="the proved floor")

    def growth(along: Axis, cells: Sequence[_Cell]) -> Finding:
        samples = np.transpose([cell.regrets for cell in cells])
        found = Growth("mean regret", study.learner_label(algorithm), along, [cell.sizes for cell in cells], samples)
        floors = [floor(cell.sizes) for cell in cells]
        random = [cell.replicates[0].random_loss * cell.sizes.T for cell in cells]
        extra = [
            Series.line("uniformly random", "limit", found.positions, random),
            Series.line(floor.label, "baseline", found.positions, floors),
        ]
        note = "" if along is TIME else "With few arms K, the factor 1 - 1/K raises it."
        return found.against(bound, lower=True, note=note, extra=extra)

    yield lambda: growth(TIME, by_time)
    yield lambda: growth(axis, by_arms)
    yield lambda: _floor_finding(floor, [*by_time, *(cell for cell in by_arms if cell.arms != by_time[0].arms)])


def _cell(study: Study, algorithm: str, named: Callable[[int], str], agents: int, episodes: int) -> _Cell:
    arms = ["-".join(arm) for arm in itertools.product("01", repeat=agents)]
    sources = [f"{named(agents)},gap={hard_gap(len(arms), episodes)!r},best={arm}" for arm in arms]
    replicates = []
    for number in range(study.effort.hard_runs):
        # The arms share a seed, which makes their average vary far less than any one run.
        settings = run_settings(study, (algorithm, number), sources[0], episodes, study.memory)
        calls = [study.submit(team_trace, source, study.learner(algorithm), settings) for source in sources]
        replicates.append(Runs(algorithm, sources[0], episodes, calls))
    return _Cell(study.sizes(sources[0], episodes), len(arms), replicates)


def hard_gap(arms: int, episodes: float) -> float:
    return math.sqrt(arms / episodes) / 4


def regret_floor(arms: int, episodes: float) -> float:
    """What every learner must lose on average.

    If no arm were better, a learner would pull the average one T / K times. By Pinsker's inequality, the gap
    raises the share of pulls by at most the root of half the divergence that those pulls can reveal.
    """
    gap = hard_gap(arms, episodes)
    divergence = -math.log(1 - 4 * gap**2) / 2 * episodes / arms
    return gap * episodes * (1 - 1 / arms - math.sqrt(divergence / 2))


def _floor_finding(floor: Bound, cells: Sequence[_Cell]) -> Finding:
    ratios = [cell.regrets / max(floor(cell.sizes), rules.TOLERANCE) for cell in cells]
    found = min(map(rules.mean, ratios))
    constant = min(cell.regrets.mean() / math.sqrt(cell.arms * cell.sizes.T) for cell in cells)
    detail = (
        f"The least over {len(cells)} sizes and lengths of mean regret over {floor.label}. "
        f"With K arms, mean regret is at least {constant:.3f} sqrt(K T) in all of them."
    )
    numbers = {**found.numbers("ratio"), "constant": float(constant)}
    return Finding(found.at_least(1.0), f"{found.text()} times {floor.label}", detail, numbers)
