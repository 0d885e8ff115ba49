"""`planner.learn`."""

import importlib
from typing import Any

import numpy as np

from instances.environments.protocol import Environment
from instances.environments.simulators import environment as environment_of
from instances.errors import InputError
from instances.files import FilePath, require_writable
from instances.models.base import Model
from planner.core.compiling import working_clock
from planner.learning.checkpoint import Checkpoint, fingerprint
from planner.learning.loop import State, Watcher, run_rounds
from planner.learning.protocol import Decision, LearnerFactory, Task
from planner.learning.referee import Referee
from planner.learning.registry import ALGORITHMS, DEFAULT_EPISODES, OPTIMUM_SECONDS, algorithm_name
from planner.learning.run import Run
from planner.learning.settings import Settings
from planner.policies.policy import Policy


def learn(
    source: Model | Environment,
    algorithm: str | LearnerFactory = "factored-global",
    episodes: int | None = None,
    *,
    checkpoint: FilePath | None = None,
    watch: Watcher | None = None,
    **options: Any,
) -> Run:
    """Learn by playing in a model or an environment. The same seed gives the same run.

    `algorithm` is a name, or your own callable from a `Task` to a `Learner`. `options` are the fields
    of `Settings`: seed, memory, engine, solver, threshold, delta, alpha, per_step, sampling, sweeps,
    epsilon and explore. The file `checkpoint` is written at every replan, resumed from if it is there, and
    removed at the end. `watch(number, round, decision)` is called after each round.
    """
    if not isinstance(source, Model | Environment):
        raise InputError("learn takes a model or an environment; instances.load and from_pettingzoo make them")
    settings = settings_for(algorithm, episodes, **options)
    factory = ALGORITHMS[settings.algorithm].factory() if isinstance(algorithm, str) else algorithm
    environment = environment_of(source) if isinstance(source, Model) else source
    referee = Referee(source, settings.memory) if isinstance(source, Model) else None
    saved = None
    if checkpoint is not None:
        require_writable(checkpoint)
        run = fingerprint(referee.truth if referee else environment.shape, settings)
        saved = Checkpoint(checkpoint, run, factory.__module__)
    if settings.engine == "mip" and isinstance(algorithm, str):
        # Start-up stays out of the reported time.
        importlib.import_module("estimation.cone")
    state = (saved.load() if saved else None) or _first_state(environment, factory, settings, referee)
    resumed_at = state.episodes or None
    last = run_rounds(state, environment, referee, saved, watch)
    finished = _concluded(state, referee, resumed_at, last)
    if saved:
        saved.discard()
    return finished


def settings_for(algorithm: str | LearnerFactory, episodes: int | None = None, **options: Any) -> Settings:
    if isinstance(algorithm, str):
        name = algorithm_name(algorithm)
        default = ALGORITHMS[name].episodes
    else:
        name, default = getattr(algorithm, "__name__", type(algorithm).__name__), DEFAULT_EPISODES
    return Settings.of(algorithm=name, episodes=default if episodes is None else episodes, **options)


def _first_state(
    environment: Environment, factory: LearnerFactory, settings: Settings, referee: Referee | None
) -> State:
    started = working_clock()
    own, played = np.random.default_rng(settings.seed).spawn(2)
    task = Task(environment.shape, settings, own)
    learner = factory(task)
    known = ALGORITHMS.get(settings.algorithm)
    optimum = referee.optimum(known.optimum_seconds if known else OPTIMUM_SECONDS) if referee else None
    return State(task, learner, played, optimum, seconds=working_clock() - started)


def _concluded(state: State, referee: Referee | None, resumed_at: int | None, last: Decision | None) -> Run:
    started, shape = working_clock(), state.task.shape
    conclusion = state.learner.conclude()
    policy, notes = Policy.of(shape, conclusion.graphs), conclusion.notes
    policy.graphs_for(shape)
    if referee and state.optimum is None:
        notes += ("No regret is given, as the true optimum was not proved in the time allowed for it.",)
    return Run(
        name=shape.name,
        settings=state.task.settings,
        optimal_value=state.optimum,
        random_value=referee.value(Policy.uniform(shape).graphs) if referee else None,
        policy_value=referee.value(policy.graphs) if referee else None,
        nash_gap=referee.nash_gap(policy) if referee else None,
        goal_reached=conclusion.goal_reached,
        per_step=conclusion.per_step,
        cones=state.task.cones,
        notes=notes,
        details=dict(conclusion.details),
        rounds=tuple(state.rounds),
        policy=policy,
        model=conclusion.model,
        resumed_at=resumed_at,
        last_decision=last,
        seconds=state.seconds + working_clock() - started,
    )
