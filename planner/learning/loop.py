"""The one learning loop: fit, select, play, record."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from estimation.episodes import Episodes
from instances.environments.protocol import Environment
from instances.errors import InputError
from planner.core.compiling import working_clock
from planner.learning.checkpoint import Checkpoint
from planner.learning.hybrid import HybridEnvironment
from planner.learning.protocol import Decision, Learner, StandIns, Task
from planner.learning.referee import Referee
from planner.learning.run import Round
from planner.policies.graph import Graphs, PackedGraphs, packed
from planner.policies.policy import Policy
from planner.simulation.play import play

# Called after each round with its number (from 1), its record and its decision.
Watcher = Callable[[int, Round, Decision], None]
_MAX_IDLE_ROUNDS = 1000
_KEPT_BEHAVIOURS = 8


@dataclass
class State:
    """All that a checkpoint holds. `rng` drives the environment, apart from the learner's own."""

    task: Task
    learner: Learner
    rng: np.random.Generator
    optimum: float | None
    rounds: list[Round] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def episodes(self) -> int:
        return self.rounds[-1].episodes if self.rounds else 0


class _OutOfEpisodesError(Exception):
    """Ends a round that asks for episodes when none are left."""


def run_rounds(
    state: State,
    environment: Environment,
    referee: Referee | None,
    checkpoint: Checkpoint | None,
    watch: Watcher | None,
) -> Decision | None:
    """Until the episodes run out or the learner stops. Returns the last decision."""
    last, idle, clock = None, 0, working_clock()
    while state.episodes < state.task.settings.episodes:
        state.seconds, clock = state.seconds + working_clock() - clock, working_clock()
        if checkpoint and state.rounds:
            checkpoint.save(state)
        if (decision := state.learner.select()) is None:
            break
        last, before = decision, state.episodes
        player = _Player(state, environment, referee, decision)
        with contextlib.suppress(_OutOfEpisodesError):
            state.learner.gather(decision, player.play)
        if watch:
            watch(len(state.rounds), state.rounds[-1], decision)
        idle = idle + 1 if state.episodes == before else 0
        if idle > _MAX_IDLE_ROUNDS:
            raise InputError(f"the learner played no episode in {idle} rounds; return None from select to stop")
    state.seconds += working_clock() - clock
    return last


@dataclass(frozen=True, eq=False)
class _Behaviour:
    """A policy made ready to play. It holds `graphs` and `stand_ins` so that their identities stay theirs."""

    graphs: Graphs
    stand_ins: StandIns | None
    policy: PackedGraphs
    environment: Environment
    value: float | None


class _Player:
    """Opens a round's record, then plays for the learner and adds every real episode to it."""

    def __init__(self, state: State, environment: Environment, referee: Referee | None, decision: Decision) -> None:
        self._state, self._environment, self._referee = state, environment, referee
        self._behaviours: dict[tuple[int, int], _Behaviour] = {}
        before = state.rounds[-1] if state.rounds else Round(0, None if state.optimum is None else 0.0, 0.0)
        self._round = Round(
            before.episodes,
            before.regret,
            before.total_return,
            value=self._behaviour(decision.graphs, None).value,
            optimistic_value=None if decision.optimistic_value is None else float(decision.optimistic_value),
            covered=bool(decision.covers(referee.truth)) if referee and decision.covers else None,
            details=dict(decision.details),
        )
        state.rounds.append(self._round)

    def play(self, graphs: Graphs, count: int, stand_ins: StandIns | None = None) -> Episodes:
        record, optimum = self._round, self._state.optimum
        left = self._state.task.settings.episodes - record.episodes
        if count < 0:
            raise InputError(f"the learner asked to play {count} episodes")
        if left == 0:
            raise _OutOfEpisodesError
        count, behaviour = min(int(count), left), self._behaviour(graphs, stand_ins)
        episodes = play(behaviour.environment, behaviour.policy, count, self._state.rng)
        record.episodes += count
        record.total_return += float(episodes.returns.sum())
        if record.regret is None or optimum is None or behaviour.value is None:
            record.regret = None
        else:
            record.regret += count * (optimum - behaviour.value)
        return episodes

    def _behaviour(self, graphs: Graphs, stand_ins: StandIns | None) -> _Behaviour:
        key = (id(graphs), id(stand_ins or None))
        if key not in self._behaviours:
            shape = self._environment.shape
            if len(self._behaviours) > _KEPT_BEHAVIOURS + len(shape.agents):
                del self._behaviours[next(iter(self._behaviours))]
            self._behaviours[key] = _Behaviour(
                graphs,
                stand_ins,
                packed(Policy.of(shape, graphs).graphs_for(shape)),
                HybridEnvironment(self._environment, stand_ins) if stand_ins else self._environment,
                self._referee.value(graphs, stand_ins) if self._referee else None,
            )
        return self._behaviours[key]
