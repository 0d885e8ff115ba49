"""Nash gaps, episodes and time of `factored-local` and `memoryless-local`.

Run one part with `python -m benchmarks.local_learning factored|crew|flat|files|default`, or all
without a name. `files` reads the public .dpomdp files from ../shared/models. Only `default` uses the MIP engine.
"""

import dataclasses
import functools
import itertools
import json
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import sem
from tabulate import tabulate

import instances
import planner
from benchmarks.processes import DECPLAN, measured
from estimation.episodes import Episodes
from estimation.sequential import SequentialFit
from instances.arrays import Floats
from instances.environments.simulators import environment
from planner.learning.local.nash import NashAscent
from planner.learning.local.responses import ResponseLandscape, Responses, feed, replaced
from planner.learning.optimism.ascent import Objective
from planner.learning.protocol import Task
from planner.learning.registry import ALGORITHMS
from planner.learning.teams.flat import FlatMLE
from planner.policies.graph import Graph, Graphs, memoryless_graph
from planner.policies.policy import random_graphs

# A few close cases make up much of a crew's mean episodes, so its growth needs more runs.
RUNS, CREW_RUNS, FLAT_RUNS = 40, 80, 4
EPSILON = 0.05
BUDGET = 20_000_000
FILES = Path(__file__).resolve().parents[2] / "shared" / "models" / "dpomdp"
LEARNERS = {"chain": "factored-local", "crew": "memoryless-local"}

Row = dict[str, object]


class FlatResponses(Responses):
    """The single set of `flat-mle` in place of the structured ones, so that both stop by the same rule."""

    def __init__(self, task: Task, graphs: Graphs) -> None:
        super().__init__(task, graphs)
        halved = dataclasses.replace(task.settings, delta=task.settings.delta / 2)
        self.flat = FlatMLE(dataclasses.replace(task, settings=halved))

    def fits(self, agent: int) -> list[SequentialFit]:
        return self.flat.fits

    def landscape(self, agent: int, baseline: Graph | None) -> ResponseLandscape:
        return FlatResponse(self, agent, baseline)

    def parameters(self, truth: Any, graphs: Graphs, agent: int) -> list[Floats]:
        return self.flat.parameters(truth)

    def observe(self, episodes: Episodes, agents: Sequence[int]) -> None:
        feed(self.flat.fits[0], self.flat.steps(episodes, 0))


class FlatResponse(ResponseLandscape):
    def __init__(self, responses: FlatResponses, agent: int, baseline: Graph | None) -> None:
        super().__init__(responses.task.shape, responses.graphs, agent, baseline)
        self._team = responses.flat.landscape
        seen, actions = self.graphs[agent][0].choice.shape[1:]
        rules = itertools.product(range(actions), repeat=(self.shape.horizon - 1) * seen)
        self._policies = [memoryless_graph(np.reshape(each + (0,) * seen, (-1, seen)), actions) for each in rules]
        self._objective = self.values(self._policies)

    def values(self, own: Sequence[Graph]) -> Objective:
        return self._team.objective([replaced(self.graphs, self.agent, graph) for graph in own])

    def respond(self, point: Floats) -> Graph:
        return self._policies[self._objective(np.tile(point, (len(self._policies), 1)))[0].argmax()]


def flattened_ascent(task: Task, start: planner.Policy) -> NashAscent:
    return NashAscent(FlatResponses(task, start.graphs))


class Outcome(NamedTuple):
    gap: float
    stopped: bool
    episodes: int
    rounds: int
    seconds: float


def starts(source: str, epsilon: float) -> Iterator[tuple[int, instances.Model, planner.Policy]]:
    """Seeded instances, each with the first of its random policies whose Nash gap exceeds `epsilon`."""
    for seed in itertools.count():
        if source.endswith(".dpomdp"):
            model = instances.load(source, horizon=4, discount=1)
        else:
            model = instances.load(source, horizon=3, seed=seed)
        rng = np.random.default_rng([seed, 1])
        drawn = (planner.Policy.of(model, random_graphs(model, rng)) for _ in range(20))
        if start := next((policy for policy in drawn if planner.nash_gap(model, policy) > epsilon), None):
            yield seed, model, start


def outcome(seed: int, model: instances.Model, start: planner.Policy, learner: Any, epsilon: float) -> Outcome:
    """The learner gets the environment alone; the gap is computed afterwards, off the clock."""
    began, factory = time.process_time(), functools.partial(learner, start=start)
    run = planner.learn(environment(model), factory, BUDGET, seed=seed, epsilon=epsilon, engine="search")
    seconds, gap = time.process_time() - began, planner.nash_gap(model, run.policy)
    return Outcome(gap, bool(run.goal_reached), run.episodes, run.details["ascent_rounds"], seconds)


def outcomes(source: str, learner: Any, epsilon: float = EPSILON, runs: int = RUNS) -> list[Outcome]:
    return [outcome(*case, learner, epsilon) for case in itertools.islice(starts(source, epsilon), runs)]


def summary(found: list[Outcome], goal: float = EPSILON) -> Row:
    gaps, stopped, episodes, rounds, seconds = np.array(found).T
    return {
        "stopped": f"{stopped.sum():.0f}/{len(found)}",
        "gap within goal": f"{(gaps <= goal).sum()}/{len(found)}",
        "largest gap": f"{gaps.max():.3f}",
        "mean episodes": f"{episodes.mean():,.0f}",
        "median": f"{np.median(episodes):,.0f}",
        "rounds": f"{rounds.mean():.1f}",
        "median CPU s": f"{np.median(seconds):.2f}",
    }


def exponent(small: Floats, large: Floats, factor: float) -> str:
    """With its standard error, by the delta method."""
    error = np.hypot(*(sem(each) / each.mean() for each in (small, large)))
    return f"n^{np.log(large.mean() / small.mean()) / np.log(factor):.2f} ± {error / np.log(factor):.2f}"


def team_rows(family: str, sizes: Sequence[int], learner: Any = None, runs: int = RUNS) -> Iterator[Row]:
    """`growth` is the exponent of the mean episodes in the number of agents, from the first size."""
    learner, first = learner or ALGORITHMS[LEARNERS[family]].factory(), None
    for agents in sizes:
        found = outcomes(f"{family}:agents={agents}", learner, runs=runs)
        episodes = np.array([each.episodes for each in found], dtype=float)
        growth = "" if first is None else exponent(first, episodes, agents / sizes[0])
        first = episodes if first is None else first
        yield {"team": family, "agents": agents, **summary(found), "growth": growth}


def file_rows() -> Iterator[Row]:
    """The goal is 2% of the distance between the optimal and the random policy's values, and is given as epsilon."""
    for name in ("dectiger", "broadcastChannel", "recycling"):
        source = str(FILES / f"{name}.dpomdp")
        model = instances.load(source, horizon=4, discount=1)
        goal = 0.02 * (planner.solve(model).value - planner.evaluate(model, "uniform"))
        found = outcomes(source, ALGORITHMS["memoryless-local"].factory(), goal)
        yield {"file": name, "goal": f"{goal:.3f}", **summary(found, goal)}


def default_rows() -> Iterator[Row]:
    for family, algorithm in LEARNERS.items():
        source = f"{family}:agents=4"
        finished = measured(DECPLAN, "learn", source, "--algorithm", algorithm, "--json")
        run = json.loads(finished.output)
        yield {
            "model": source,
            "episodes": f"{run['episodes']:,}",
            "Nash gap": f"{run['nash_gap']:.3f}",
            "covered": run["covered"],
            "whole command, s": f"{finished.seconds:.1f}",
        }


def flat_rows() -> Iterator[Row]:
    """Past two agents a run takes seconds, so there are fewer."""
    for family, larger in (("chain", 3), ("crew", 4)):
        yield from team_rows(family, (2,), flattened_ascent)
        yield from team_rows(family, (larger,), flattened_ascent, FLAT_RUNS)


PARTS = {
    "factored": lambda: team_rows("chain", (2, 3, 4, 8)),
    "crew": lambda: team_rows("crew", (2, 4, 8), runs=CREW_RUNS),
    "flat": flat_rows,
    "files": file_rows,
    "default": default_rows,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(tabulate(list(PARTS[part]()), headers="keys", tablefmt="github", disable_numparse=True), end="\n\n")
