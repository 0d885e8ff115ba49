"""The paper's bounds as formulas of a problem's sizes, with constants, logarithms and powers of H left out."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.optimize import brentq

from estimation.episodes import reward_tables
from instances.errors import InputError
from instances.influence import InfluenceGraph
from instances.models.base import Model
from instances.models.decpomdp import DecPOMDP
from instances.models.factored import FactoredModel
from instances.models.knapsack import KnapsackModel
from planner.reductions.views import process_of

_LONGEST_RUN = 1e30


@dataclass(frozen=True, kw_only=True)
class Sizes:
    """What a bound may depend on, in the paper's letters. S, A and O are the most that any one agent has.

    `d` is the largest in-degree, or the number of budgets; `M` is the largest budget, in units. For each
    agent, `degrees` has its in-degree and `local_degrees` its d_m; `d_i` is that of the responding agent.
    """

    T: float
    n: int
    S: int
    A: int
    O: int  # noqa: E741
    H: int
    alpha: float
    delta: float
    epsilon: float
    d: int = 0
    d_i: int = 0
    M: int = 0
    degrees: tuple[int, ...] = ()
    local_degrees: tuple[int, ...] = ()

    @classmethod
    def of(cls, model: Model, episodes: int, delta: float, epsilon: float, agent: int = 0) -> "Sizes":
        assert isinstance(model, DecPOMDP | FactoredModel | KnapsackModel)
        factored = isinstance(model, FactoredModel)
        states = max(len(each.states) for each in (model.agents if factored else [model]))  # type: ignore[union-attr]
        sizes = cls(
            T=episodes,
            n=len(model.agents),
            S=states,
            A=max(model.action_counts),
            O=max(model.observation_counts),
            H=model.horizon,
            alpha=model.alpha,
            delta=delta,
            epsilon=epsilon,
        )
        if isinstance(model, KnapsackModel):
            capacity = max((budget.capacity for budget in model.budgets), default=0)
            return sizes.but(O=len(model.agent.observations), d=len(model.budgets), M=capacity)
        if isinstance(model, FactoredModel):
            graph = InfluenceGraph(model)
            local = tuple(map(graph.local_degree, range(sizes.n)))
            degrees = tuple(len(each.parents) for each in model.agents)
            return sizes.but(d=graph.degree, d_i=local[agent], degrees=degrees, local_degrees=local)
        return sizes

    def but(self, **changes: object) -> "Sizes":
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]


Formula: TypeAlias = Callable[[Sizes], float]


@dataclass(frozen=True)
class Bound:
    """A `formula` of `Sizes`. It is judged by its exponents, or number for number if it is `explicit`."""

    formula: Formula
    explicit: bool = False
    label: str = "your bound"

    def __call__(self, sizes: Sizes) -> float:
        try:
            value = float(self.formula(sizes))
        except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{self.label} failed at T = {sizes.T:g}: {error}") from error
        if not 0 <= value < math.inf:
            raise InputError(f"{self.label} is {value} at T = {sizes.T:g}; it must be finite and not negative")
        return value

    def silent_until(self, sizes: Sizes, span: float, constant: float = 1.0) -> float:
        """The T below which `constant` times the bound exceeds `span` per episode, which no regret can."""

        def excess(log_episodes: float) -> float:
            episodes = math.exp(log_episodes)
            return constant * self(sizes.but(T=episodes)) / episodes - span

        # A formula with log T in it is 0 at T = 1, so the crossing that counts is the last one.
        grid = np.linspace(0, math.log(_LONGEST_RUN), 140)
        above = np.flatnonzero([excess(point) > 0 for point in grid])
        if not len(above) or above[-1] == len(grid) - 1:
            return math.inf if len(above) else 1.0
        return math.exp(brentq(excess, grid[above[-1]], grid[above[-1] + 1]))


def return_span(model: Model) -> float:
    """How far apart two episodes' returns can be, and so the most regret that one episode can add."""
    if isinstance(model, DecPOMDP) and not model.observes_first:
        spans = np.array([np.ptp(step.reward) for step in process_of(model).steps])
    else:
        tables = reward_tables(model)
        if isinstance(model, KnapsackModel):
            tables = [np.pad(tables[0], ((0, 0), (0, 1)))]  # An ended episode earns 0.
        spans = np.sum([np.resize(np.ptp(table, axis=1), model.horizon) for table in tables], axis=0)
    return float(spans @ model.discount ** np.arange(model.horizon))


def _chain_regret(s: Sizes, explored_inputs: float, inputs: float) -> float:
    """One hidden chain's regret: the eluder term, times the root of T and of the chain's parameters."""
    return s.S**2 * s.O * explored_inputs / s.alpha**2 * math.sqrt(s.T * (s.S**2 * inputs + s.S * s.O))


def _factored(s: Sizes) -> float:
    return sum(_chain_regret(s, s.A ** (degree + 1), s.A ** (degree + 1)) for degree in s.degrees)


def _knapsack_mle(s: Sizes) -> float:
    rows = s.M**2 * s.O * s.A
    return _chain_regret(s, s.A, s.A) + s.d * rows * math.sqrt(s.T * rows)


def _knapsack_l1(s: Sizes) -> float:
    return _chain_regret(s, s.A, s.A) + s.d * s.H * s.M * math.sqrt(s.T * s.O * s.A)


def _factored_response(s: Sizes) -> float:
    return _chain_regret(s, s.A ** (s.d_i + 1), s.A ** (s.d + 1))


def _memoryless_response(s: Sizes) -> float:
    inputs = (s.A * s.O) ** 2
    return s.S**2 * inputs / s.alpha**2 * math.sqrt(s.T * (s.S**2 * inputs + s.S * s.O**2))


def _factored_episodes(s: Sizes) -> float:
    return sum(_factored_response(s.but(T=1, d_i=own)) ** 2 for own in s.local_degrees) / s.epsilon**3


def _memoryless_episodes(s: Sizes) -> float:
    return _memoryless_response(s.but(T=1)) ** 2 / s.epsilon**3


def _rounds(s: Sizes) -> float:
    return 4 * s.H / s.epsilon


# By the name of the claim that each belongs to.
PAPER_BOUNDS = {
    "factored-regret": Bound(_factored, label="Theorem C.1"),
    "knapsack-mle-regret": Bound(_knapsack_mle, label="Theorem F.1"),
    "knapsack-l1-regret": Bound(_knapsack_l1, label="Theorem F.3"),
    "factored-response-regret": Bound(_factored_response, label="Theorem D.1"),
    "memoryless-response-regret": Bound(_memoryless_response, label="Theorem E.1"),
    "general-lower-bound": Bound(lambda s: math.sqrt(s.A**s.n * s.T), label="Theorem 3.1"),
    "factored-lower-bound": Bound(lambda s: math.sqrt(s.A ** (s.d + 1) * s.T), label="Theorem 4.2"),
    "factored-local-rounds": Bound(_rounds, explicit=True, label="4H/epsilon"),
    "memoryless-local-rounds": Bound(_rounds, explicit=True, label="4H/epsilon"),
    "factored-local-episodes": Bound(_factored_episodes, label="Theorem 4.3"),
    "memoryless-local-episodes": Bound(_memoryless_episodes, label="Theorem 5.1"),
}
