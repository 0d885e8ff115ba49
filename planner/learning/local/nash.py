"""NASH-CA: learn every agent's best response, adopt the largest gain, and stop when none is left.

The responses run side by side, in passes. A pass plays the present policy, which fits whatever an agent
cannot influence, and then each agent's most optimistic change. A response whose fitted gain stands out
is compared with the present policy on fresh episodes, and only such a comparison changes the policy.
An agent is *settled* once no model found in its sets leaves it a gain above epsilon. That search is
local, so the stop is a heuristic. Episodes are the bottleneck, most of them in the last round.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from estimation.episodes import Episodes
from planner.learning.local.comparison import Comparison, RunningMean
from planner.learning.local.responses import Responses, centre_of, replaced, share_of_delta
from planner.learning.local.stakes import Stakes
from planner.learning.pacing import largest_batch
from planner.learning.protocol import Conclusion, Decision, Play, Scratch, StandIns, Task
from planner.policies.given import GivenPolicy, given_graphs
from planner.policies.graph import Graph, Graphs
from planner.policies.policy import random_graphs

Stage: TypeAlias = Literal["fit", "respond", "compare"]

_FIRST_BATCH = 32
# Larger batches fall out of the processor's cache.
_CACHED_BATCH = 8192
# A batch is this share of the response's episodes so far.
_GROWTH = 0.3
# This share of it is played first, and shows whether the rest is needed.
_PROBE = 0.125
# A cell with less than this share of the episodes is cheap to play again, so the sets may forget it.
_FORGETTABLE = 0.02
# A response is worth comparing once its fitted gain is this share of its optimistic one,
_STANDS_OUT = 0.25
# or this many times the rewards' range over the root of its episodes.
_AFFORDABLE = 3.0
# A comparison looks at its interval whenever it has grown by this share, and pauses when it has doubled.
_COMPARISON_GROWTH, _FIRST_PAUSE = 0.2, 2000
# A round starts with batches of this share of the last round's episodes for one agent.
_HEAD_START = 0.1
# While comparisons run, the other responses together may explore for this share of their length.
_MEANWHILE = 0.5


@dataclass
class _Search:
    """One agent's response so far, with the comparison under way and the last one that failed.

    It has explored for `episodes`, and seen `present` episodes of the present policy.
    """

    batch: int = _FIRST_BATCH
    episodes: int = 0
    present: int = 0
    settled: bool = False
    proposal: Comparison | None = None
    rejected: Comparison | None = None

    @property
    def planned(self) -> int:
        return self.episodes + self.batch


def first_policy(task: Task, start: GivenPolicy | None) -> Graphs:
    return random_graphs(task.shape, task.rng) if start is None else given_graphs(task.shape, start)


class NashAscent:
    """Half of delta goes to the comparisons; `responses` must keep its sets within the other half."""

    def __init__(self, responses: Responses) -> None:
        self.responses, self.task = responses, responses.task
        responses.forgettable = _FORGETTABLE
        self._searches = [_Search() for _ in responses.graphs]
        self._waiting: list[int] = []
        self._round, self._comparisons = 1, 0
        self._played: Counter[str] = Counter()
        self._stage: Stage = "fit"
        self._agent = 0
        self._latest, self._most = Scratch(), min(largest_batch(self.task.shape), _CACHED_BATCH)

    def select(self) -> Decision | None:
        if self._waiting:
            self._stage, self._agent = "respond", self._waiting.pop(0)
            return self._respond(self._agent)
        if self._finished():
            return None
        self._waiting = self._due()
        self._stage = "fit" if self._waiting else "compare"
        program = self._latest["selection"].program if self._latest else None
        return Decision(self.responses.graphs, program=program, details=self._details())

    def gather(self, decision: Decision, play: Play) -> None:
        {"fit": self._fit, "respond": self._explore, "compare": self._compare}[self._stage](play)

    def conclude(self) -> Conclusion:
        notes, epsilon = self.responses.notes, self.task.settings.epsilon
        if not self._finished():
            notes += (
                f"The goal was not reached: the episodes ran out before a Nash gap of at most {epsilon:g} was "
                "established. Raise --episodes or --epsilon.",
            )
        details = {"ascent_rounds": self._round, "comparisons": self._comparisons}
        details |= {f"{stage}_episodes": self._played[stage] for stage in ("fit", "respond", "compare")}
        graphs, model = self.responses.graphs, self.responses.model()
        return Conclusion(graphs, model, self._finished(), self.responses.per_step, notes, details)

    def _finished(self) -> bool:
        return not self._unsettled()

    def _unsettled(self) -> list[int]:
        return [m for m, search in enumerate(self._searches) if not search.settled]

    def _due(self) -> list[int]:
        """Who may explore. A close comparison takes long, and is moot if another agent has a clear gain."""
        racing = self._proposals()
        compared = sum(each.gain.count for each in racing.values()) if racing else math.inf
        allowance = _MEANWHILE * compared / len(self._searches)
        return [m for m in self._unsettled() if m not in racing and self._searches[m].planned < allowance]

    def _proposals(self) -> dict[int, Comparison]:
        return {m: search.proposal for m, search in enumerate(self._searches) if search.proposal is not None}

    def _details(self) -> dict[str, object]:
        return {"ascent_round": self._round, "stage": self._stage}

    def _respond(self, agent: int) -> Decision:
        """Settle the agent, propose its fitted best response, or leave it to explore."""
        search, (baseline, granted) = self._searches[agent], self._baseline(agent)
        landscape = self.responses.landscape(agent, baseline)
        chosen = self._latest["selection"] = self.responses.select(landscape, baseline)
        centre, allowed = centre_of(chosen.sets), self.task.settings.epsilon - granted
        leader = landscape.respond(centre)
        fitted = landscape.value(leader, centre)
        if chosen.value <= allowed:
            search.settled, search.proposal = True, None
        elif search.proposal is None and fitted > allowed / 2:
            stakes = Stakes(self.task.shape, agent, self.responses.earners(agent), self._present(agent), leader)
            # Where the sets shrink slowly, a comparison is worth its price long before the gain stands out.
            if fitted > _STANDS_OUT * chosen.value or fitted * math.sqrt(search.episodes) > _AFFORDABLE * stakes.bound:
                search.proposal = self._comparison(leader, stakes)
        gains = {"fitted_gain": fitted, "optimistic_gain": chosen.value}
        return self.responses.decision(agent, chosen, None, **self._details(), **gains)

    def _present(self, agent: int) -> Graph:
        return self.responses.graphs[agent]

    def _baseline(self, agent: int) -> tuple[Graph, float]:
        """The policy to measure gains from, and the most that it gains itself.

        That is the present one, unless the fit still favours a response which its comparison rejected.
        """
        present, rejected = self._present(agent), self._searches[agent].rejected
        if rejected is not None:
            centre = centre_of(self.responses.sets(agent))
            fitted = self.responses.landscape(agent, present).value(rejected.graph, centre)
            if fitted > min(rejected.upper, self.task.settings.epsilon / 2):
                return rejected.graph, rejected.upper
        return present, 0.0

    def _comparison(self, graph: Graph, stakes: Stakes) -> Comparison:
        self._comparisons += 1
        settings = self.task.settings
        gain = RunningMean(stakes.bound, settings.delta / 2 * share_of_delta(self._comparisons, len(self._searches)))
        return Comparison(graph, stakes, gain, settings.epsilon)

    def _fit(self, play: Play) -> None:
        # These episodes serve k responses at once, so they should total root k times those of one.
        searches = [self._searches[agent] for agent in self._waiting]
        lacking = [max(each.planned - each.present / math.sqrt(len(searches)), 0) for each in searches]
        for count in self._parts(max(math.ceil(math.hypot(*lacking)), _FIRST_BATCH)):
            self._play_present(play, count)
        self.responses.survey(self._counted(play))

    def _explore(self, play: Play) -> None:
        """Play the optimistic response for a batch, or only until the visits to some cell have doubled."""
        if self._agent not in self._due():
            return
        search, before = self._searches[self._agent], self.responses.visits(self._agent)
        probe = math.ceil(_PROBE * search.batch)
        self._play_response(play, probe)
        grown = float(((self.responses.visits(self._agent) - before) / (before + _FIRST_BATCH)).max(initial=0.0))
        self._play_response(play, round(probe / max(grown, probe / search.batch)) - probe)
        search.batch = max(math.ceil(_GROWTH * search.episodes), search.batch)

    def _play_response(self, play: Play, episodes: int) -> None:
        for count in self._parts(episodes):
            self.responses.explore(self._counted(play), self._agent, self._latest["selection"], count)
            self._searches[self._agent].episodes += count

    def _compare(self, play: Play) -> None:
        """Keep playing the most promising proposal until that is an accepted one, or all are rejected."""
        present = self.responses.graphs
        policies = {m: replaced(present, m, each.graph) for m, each in self._proposals().items()}
        pause = max(_FIRST_PAUSE, *(2 * each.gain.count for each in self._proposals().values()))
        while racing := self._proposals():
            agent, leader = max(racing.items(), key=lambda item: item[1].promise)
            if leader.accepted:
                self._adopt(agent, leader.graph)
                return
            if leader.gain.count >= pause:
                # These episodes also shrink the sets, which may settle a close case sooner.
                self._waiting = list(racing)
                return
            count = min(max(math.ceil(_COMPARISON_GROWTH * leader.gain.count), _FIRST_BATCH), self._most)
            before = self._play_present(play, count)
            leader.add(self._play(play, policies[agent], count, [agent]), before)
            if leader.rejected:
                self._searches[agent].rejected, self._searches[agent].proposal = leader, None

    def _adopt(self, agent: int, graph: Graph) -> None:
        """Agents that the change cannot reach keep their verdicts and their comparisons."""
        self._round += 1
        for other in {agent, *self.responses.adopt(agent, graph)}:
            batch = max(int(_HEAD_START * self._searches[other].episodes), _FIRST_BATCH)
            self._searches[other] = _Search(batch)
        self._waiting = [m for m in self._unsettled() if self._searches[m].proposal is None]

    def _parts(self, count: int) -> list[int]:
        return [min(self._most, count - done) for done in range(0, count, self._most)]

    def _play(self, play: Play, graphs: Graphs, count: int, agents: Sequence[int]) -> Episodes:
        episodes = self._counted(play)(graphs, count)
        self.responses.observe(episodes, agents)
        return episodes

    def _play_present(self, play: Play, count: int) -> Episodes:
        for search in self._searches:
            search.present += count
        return self._play(play, self.responses.graphs, count, self._unsettled())

    def _counted(self, play: Play) -> Play:
        def counted(graphs: Graphs, count: int, stand_ins: StandIns | None = None) -> Episodes:
            episodes = play(graphs, count, stand_ins)
            self._played[self._stage] += len(episodes)
            return episodes

        return counted
