"""The general Dec-POMDP, in either order of events.

Joint actions and observations are numbered row-major (last agent fastest), and the rows of
every sparse table are `state * joint_actions + joint_action`.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from instances.arrays import Floats
from instances.errors import InputError
from instances.limits import MAX_JOINT_AGENTS, MAX_TABLE_ENTRIES, require_within
from instances.models import checks
from instances.models.base import Agent, Model, revealing_alpha
from instances.models.checks import Names


@dataclass(frozen=True, eq=False)
class StateSignals:
    """Observe first: agent m sees o ~ emissions[m][s], independently, earns rewards[m][o], then acts."""

    emissions: tuple[Floats, ...]
    rewards: tuple[Floats, ...]


@dataclass(frozen=True, eq=False)
class ActionSignals:
    """Act first: the team earns R(s, a, s', o), then sees the joint o ~ emission[(s', a)].

    R is `reward[s, a]` plus `outcome_reward[(s, a), s' * joint_observations + o]`.
    """

    emission: csr_array
    reward: Floats
    outcome_reward: csr_array | None = None


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class DecPOMDP(Model):
    """A team with one shared hidden state. `observe_first` and `act_first` build one from arrays.

    `transitions` and `signals` hold one entry for all steps, or one per step. A model that
    observes first has no transition after its last step.
    """

    agents: tuple[Agent, ...] = field()
    states: Names
    initial: Floats
    transitions: tuple[csr_array, ...]
    signals: tuple[StateSignals, ...] | tuple[ActionSignals, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_names()
        self._check_steps()
        initial = self._shaped("the start vector", checks.numbers("start", self.initial), len(self.states))
        checked = {
            "initial": checks.distributions("the start vector", initial, checks.START_TOLERANCE),
            "transitions": tuple(self._rows("transition", t, len(self.states)) for t in self.transitions),
            "signals": tuple(self._checked_signals(signals) for signals in self.signals),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def observes_first(self) -> bool:
        return isinstance(self.signals[0], StateSignals)

    @property
    def joint_actions(self) -> int:
        return math.prod(self.action_counts)

    @property
    def joint_observations(self) -> int:
        return math.prod(self.observation_counts)

    @cached_property
    def alpha(self) -> float:
        """The revealing constant; where emissions depend on the action, the least over actions."""
        if min(self.observation_counts) < len(self.states):
            return 0.0
        agents = range(len(self.agents))
        return min(revealing_alpha(self._own_emission(each, m)) for each in self.signals for m in agents)

    def joint_action_name(self, joint_action: int) -> str:
        own = np.unravel_index(joint_action, self.action_counts)
        return " ".join(agent.actions[action] for agent, action in zip(self.agents, own, strict=True))

    def _own_emission(self, signals: StateSignals | ActionSignals, agent: int) -> Floats:
        if isinstance(signals, StateSignals):
            return signals.emissions[agent]
        entries = signals.emission.tocoo()
        own = np.unravel_index(entries.col, self.observation_counts)[agent]
        # Observations that never occur leave the singular values as they are.
        occurring, own = np.unique(own, return_inverse=True)
        require_within("entries of an agent's emission", entries.shape[0] * len(occurring), MAX_TABLE_ENTRIES)
        table = np.zeros((entries.shape[0], len(occurring)))
        np.add.at(table, (entries.row, own), entries.data)
        return table.reshape(len(self.states), self.joint_actions, -1).swapaxes(0, 1)

    def _check_names(self) -> None:
        require_within("agents that share one state", len(self.agents), MAX_JOINT_AGENTS, "use a factored model")
        checks.names_for("states", self.states, len(self.states))
        checks.names_for("agents", [agent.name for agent in self.agents], len(self.agents))
        for agent in self.agents:
            checks.names_for(f"actions of {agent.name}", agent.actions, len(agent.actions))
            checks.names_for(f"observations of {agent.name}", agent.observations, len(agent.observations))

    def _check_steps(self) -> None:
        if len(self.transitions) != 1 or len(self.signals) != 1:
            checks.require_steps("the emission or reward", len(self.signals), self.horizon)
            checks.require_steps("the transition", len(self.transitions), self.horizon - self.observes_first)

    def _checked_signals(self, signals: StateSignals | ActionSignals) -> StateSignals | ActionSignals:
        states = len(self.states)
        if isinstance(signals, ActionSignals):
            reward = checks.numbers("the reward", signals.reward)
            if signals.outcome_reward is not None:
                checks.numbers("the reward", signals.outcome_reward.data)
                outcomes = states * self.joint_observations
                self._shaped("the reward", signals.outcome_reward, states * self.joint_actions, outcomes)
            return ActionSignals(
                self._rows("observation", signals.emission, self.joint_observations),
                self._shaped("the reward", reward, states, self.joint_actions),
                signals.outcome_reward,
            )
        if not len(signals.emissions) == len(signals.rewards) == len(self.agents):
            raise InputError(f"each of the {len(self.agents)} agents needs one emission and one reward")
        emissions, rewards = [], []
        for agent, emission, reward in zip(self.agents, signals.emissions, signals.rewards, strict=True):
            what, seen = f"the emission of {agent.name}", len(agent.observations)
            emission = self._shaped(what, checks.numbers(what, emission), states, seen)
            emissions.append(checks.distributions(what, emission))
            what = f"the reward of {agent.name}"
            rewards.append(self._shaped(what, checks.numbers(what, reward), seen))
        return StateSignals(tuple(emissions), tuple(rewards))

    def _rows(self, kind: str, table: csr_array, columns: int) -> csr_array:
        def describe(row: int) -> str:
            state, action = divmod(row, self.joint_actions)
            return f"the {kind} row for action {self.joint_action_name(action)!r}, state {self.states[state]!r}"

        self._shaped(f"the {kind} table", table, len(self.states) * self.joint_actions, columns)
        return checks.sparse_distributions(table, describe)

    @staticmethod
    def _shaped(what: str, table: Floats, *shape: int) -> Floats:
        if table.shape != shape:
            raise InputError(f"{what} has shape {table.shape}; expected {shape}")
        return table
