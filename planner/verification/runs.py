"""Learning runs as jobs, and the few figures of each that the claims need."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from instances.arrays import Floats
from instances.errors import TooLargeError
from planner.core.answer import Memory
from planner.learning.learn import learn
from planner.learning.local.routine import learn_response
from planner.learning.protocol import LearnerFactory
from planner.learning.run import Run
from planner.verification.study import Call, Source, Study, model_of

# What an optimal policy may seem to lose in an episode; left in, it would grow linearly.
_ROUNDING = 1e-9


class Trace(NamedTuple):
    """A run's regret after each round, against `optimum`.

    `shortfall` is the most that an optimistic value fell below the optimum. It is None, like `covered`,
    for a learner that reports no such thing.
    """

    episodes: list[int]
    regrets: list[float]
    optimum: float
    random_value: float
    policy_value: float
    covered: bool | None
    shortfall: float | None

    @classmethod
    def of(cls, run: Run) -> "Trace":
        if run.regret is None or run.optimal_value is None or run.random_value is None or run.policy_value is None:
            raise TooLargeError("the model is too large for its regret to be exact")
        ends = np.array([0, *(each.episodes for each in run.rounds)])
        regrets = run.regret_at(ends)
        hopes = [each.optimistic_value for each in run.rounds if each.optimistic_value is not None]
        return cls(
            ends.tolist(),
            np.where(regrets > _ROUNDING * ends, regrets, 0.0).tolist(),
            run.optimal_value,
            run.random_value,
            run.policy_value,
            run.covered,
            run.optimal_value - min(hopes) if hopes else None,
        )

    def regret_at(self, episodes: ArrayLike) -> Floats:
        """A learner that stopped early goes on playing its final policy."""
        at = np.asarray(episodes, dtype=np.float64)
        after = np.maximum(at - self.episodes[-1], 0) * (self.optimum - self.policy_value)
        return np.interp(at, self.episodes, self.regrets) + after


@dataclass(frozen=True)
class Runs:
    """Independent runs of one learner, each for `episodes`.

    `first` is the model of the first run, and `agent` the one who learns in a best response.
    """

    label: str
    first: Source
    episodes: int
    calls: Sequence[Call]
    agent: int = 0

    @cached_property
    def traces(self) -> list[Trace]:
        return [Trace(*call.result()) for call in self.calls]

    def regrets(self, episodes: ArrayLike) -> Floats:
        """`[run, point]`, or `[run]` for one number of episodes."""
        return np.array([trace.regret_at(episodes) for trace in self.traces])

    @property
    def random_loss(self) -> float:
        """What acting at random loses per episode."""
        return float(np.mean([trace.optimum - trace.random_value for trace in self.traces]))


def team_runs(study: Study, algorithm: str, sources: Sequence[Source], episodes: int) -> Runs:
    learner, calls = study.learner(algorithm), []
    for number, source in enumerate(sources):
        settings = run_settings(study, (algorithm, number), source, episodes, study.memory)
        calls.append(study.submit(team_trace, source, learner, settings))
    return Runs(study.learner_label(algorithm), sources[0], episodes, calls)


def response_runs(
    study: Study, routine: str, sources: Sequence[Source], episodes: int, memory: Memory, replay: bool = False
) -> Runs:
    """The second agent learns its best response while the others play uniformly at random."""
    agent, calls = min(len(model_of(sources[0]).agents) - 1, 1), []
    for number, source in enumerate(sources):
        settings = run_settings(study, (routine, number), source, episodes, memory) | {"replay": replay}
        calls.append(study.submit(_response_trace, source, study.learners.get(routine), agent, settings))
    return Runs(study.learner_label(routine), sources[0], episodes, calls, agent)


def run_settings(study: Study, purpose: object, source: Source, episodes: int, memory: Memory) -> dict[str, Any]:
    """The search engine chooses as the MIP does, and is several times faster."""
    seed = study.seed_for(purpose, source if isinstance(source, str) else None, episodes)
    return {"episodes": episodes, "seed": seed, "memory": memory, "engine": "search", "delta": study.delta}


def team_trace(source: Source, learner: str | LearnerFactory, settings: dict[str, Any]) -> Trace:
    return Trace.of(learn(model_of(source), learner, **settings))


def _response_trace(source: Source, routine: Any, agent: int, settings: dict[str, Any]) -> Trace:
    own = {"routine": routine} if routine else {}
    return Trace.of(learn_response(model_of(source), "uniform", agent, **own, **settings))
