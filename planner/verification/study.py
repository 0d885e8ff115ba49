"""What the claims share while they plan their runs: the user's choices, and one list of jobs."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from instances.errors import TooLargeError
from instances.files import FilePath
from instances.formats.documents import to_document
from instances.loading import load
from instances.models.base import Model
from instances.models.factored import FactoredModel
from instances.models.knapsack import KnapsackModel
from planner.core.answer import Memory, policy_class
from planner.learning.learn import learn
from planner.learning.protocol import LearnerFactory
from planner.solving.solve import solve
from planner.sweeps.jobs import Job, Outcome, digest
from planner.sweeps.runner import run_jobs
from planner.verification.bounds import PAPER_BOUNDS, Bound, Sizes
from planner.verification.findings import Finding

# A built-in's name with its parameters, or the user's model.
Source: TypeAlias = str | Model
# Gives a finding once the jobs have run.
Pending: TypeAlias = Callable[[], Finding]
OWN_CLAIM = "own-regret"
# A learner plans hundreds of times a run, so a model that takes longer than this to solve once is out of reach.
_SOLVE_SECONDS = 5.0


class UnfitError(Exception):
    """The model breaks an assumption of the claim; the message names it."""


class FailedRunError(Exception):
    """A job that the claim needs ended in an error."""


@dataclass(frozen=True, kw_only=True)
class Effort:
    """How many runs each kind of claim gets, how long they are, and how many sizes a scaling plot has.

    `growth_runs` and `ascent_runs` are for each point of a scaling plot, of regret and of a local learner's
    episodes. `hard_runs` is for each hidden best arm.
    """

    curve_runs: int
    growth_runs: int
    coverage_runs: int
    hard_runs: int
    local_runs: int
    ascent_runs: int
    episodes: int
    growth_episodes: int
    sizes: int
    local_budget: int = 20_000_000


QUICK = Effort(
    curve_runs=8,
    growth_runs=6,
    coverage_runs=100,
    hard_runs=4,
    local_runs=60,
    ascent_runs=12,
    episodes=100_000,
    growth_episodes=10_000,
    sizes=3,
)
THOROUGH = Effort(
    curve_runs=32,
    growth_runs=40,
    coverage_runs=400,
    hard_runs=8,
    local_runs=120,
    ascent_runs=60,
    episodes=300_000,
    growth_episodes=30_000,
    sizes=4,
)


@dataclass
class Call:
    """A call that is made once, however many claims ask for it, and then its value or its error."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    value: Any = None
    error: str | None = None

    def result(self) -> Any:
        if self.error is not None:
            raise FailedRunError(self.error)
        return self.value


@dataclass(kw_only=True)
class Study:
    """Without a `model`, each claim picks its own instances."""

    model: Model | None = None
    effort: Effort = QUICK
    seed: int = 0
    given_memory: Memory | None = None
    delta: float = 0.05
    epsilon: float = 0.05
    learners: Mapping[str, str | LearnerFactory] = field(default_factory=dict)
    bounds: Mapping[str, Bound] = field(default_factory=dict)
    calls: dict[str, Call] = field(default_factory=dict)
    memory_lowered: bool = False
    _refusals: dict[Memory, str | None] = field(default_factory=dict)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Call:
        text = json.dumps([function.__name__, arguments], default=self._identity)
        return self.calls.setdefault(digest(text), Call(function, arguments))

    def run(
        self,
        folder: FilePath | None = None,
        workers: int | None = 0,
        scheduler: str | None = None,
        progress: bool = False,
    ) -> list[Outcome]:
        """Make every call that has been submitted."""
        jobs = [Job(key, call.function, call.arguments) for key, call in self.calls.items()]
        outcomes = run_jobs(jobs, folder, workers, scheduler, progress)
        for call, outcome in zip(self.calls.values(), outcomes, strict=True):
            call.value, call.error = outcome.value, outcome.error
        return outcomes

    def sources(self, family: str, runs: int) -> list[Source]:
        """For each run, the user's model or else a fresh instance of a built-in `family`."""
        if self.model is not None:
            return [self.model] * runs
        return [f"{family},seed={self.seed_for('instance', run)}" for run in range(runs)]

    def seed_for(self, *purpose: object) -> int:
        """Independent for each purpose, so that runs of different claims can be pooled."""
        return int(digest(repr((self.seed, purpose)))[:8], 16)

    def learner(self, name: str) -> str | LearnerFactory:
        return self.learners.get(name, name)

    def learner_label(self, name: str) -> str:
        learner = self.learner(name)
        return learner if isinstance(learner, str) else getattr(learner, "__name__", "your learner")

    def bound(self, claim: str) -> Bound:
        return self.bounds.get(claim) or PAPER_BOUNDS[claim]

    def sizes(self, source: Source, episodes: int, agent: int = 0) -> Sizes:
        return Sizes.of(model_of(source), episodes, self.delta, self.epsilon, agent)

    def ladder(self, rungs: Sequence[int]) -> Sequence[int]:
        return rungs[: self.effort.sizes]

    def require(self, *assumptions: Callable[[Model], object]) -> None:
        """Of the user's model; the built-in instances are chosen to meet them."""
        if self.model is not None:
            for assumption in assumptions:
                assumption(self.model)

    def require_built_ins(self, reason: str) -> None:
        if self.model is not None:
            raise UnfitError(f"{reason}, not one model")

    @cached_property
    def memory(self) -> Memory:
        """The learners' policy class: unless given, the paper's, or memoryless where that is out of reach."""
        if self.given_memory is not None:
            return self.given_memory
        self.memory_lowered = self._refusal("full") is not None
        return 0 if self.memory_lowered else "full"

    def require_solvable(self, memory: Memory) -> None:
        if refusal := self._refusal(memory):
            raise TooLargeError(refusal)

    def _refusal(self, memory: Memory) -> str | None:
        if self.model is not None and memory not in self._refusals:
            self._refusals[memory] = None
            try:
                _rehearse(self.model, memory)
            except TooLargeError as error:
                self._refusals[memory] = str(error)
        return self._refusals.get(memory)

    def _identity(self, argument: Any) -> str:
        """Of what JSON cannot hold: the user's model, a learner of theirs, or a function of this package."""
        if argument is self.model:
            return self._model_digest
        return str(id(argument)) if argument in self.learners.values() else argument.__name__

    @cached_property
    def _model_digest(self) -> str:
        assert self.model is not None
        return digest(json.dumps(to_document(self.model)))


def _rehearse(model: Model, memory: Memory) -> None:
    """Solve once and learn from one episode, so that what is too large is refused once and not in every run."""
    status = solve(model, memory, time_limit=_SOLVE_SECONDS).status
    if status == "interrupted":
        raise KeyboardInterrupt
    if status != "optimal":
        raise TooLargeError(
            f"no optimum among {policy_class(memory)} was proved in {_SOLVE_SECONDS:g} s; lower --memory or --horizon"
        )
    if isinstance(model, FactoredModel | KnapsackModel):
        algorithm = "factored-global" if isinstance(model, FactoredModel) else "knapsack-mle"
        learn(model, algorithm, 1, memory=memory, engine="search")


def model_of(source: Source) -> Model:
    return load(source) if isinstance(source, str) else source
