"""The best policy of one model after another, all of the same factored shape.

The method is chosen once, by sizes alone, so that a seed gives the same run on any machine: value tables
with a kept elimination plan, or a search of the flattened team. Both are exact. Where either would take
too long for the hundreds of calls in a run, a local search over the rules stands in.
"""

from typing import NamedTuple

from instances.errors import TooLargeError
from instances.models.factored import FactoredModel
from planner.core.answer import Answer, Memory
from planner.core.control import Control
from planner.factored.elimination import Elimination, plan_elimination
from planner.factored.local import RuleAscent
from planner.factored.rules import rule_spaces
from planner.factored.tables import ValueTables
from planner.learning.optimism.landscape import planned_policy
from planner.policies.graph import Graphs
from planner.reductions.flatten import flat_entries
from planner.reductions.views import process_of
from planner.solving.engines import process_answer

# In multiplications and additions: about a millisecond for each agent, and a tenth of a second in all.
QUICK_WORK, _BEARABLE_WORK = 1_000_000, 100_000_000
# Up to this size, searching the flattened team beats large tables.
_FLAT_ENTRIES = 1024
_LOCAL_STARTS = 4


class PlannedTables(NamedTuple):
    values: ValueTables
    elimination: Elimination


def planned_tables(shape: FactoredModel, memory: Memory, candidates: int, budget: int) -> PlannedTables | None:
    """The tables for this many candidates an agent, or None if solving them is more work than `budget`."""
    try:
        values = ValueTables(shape, memory, [candidates] * len(shape.agents))
    except TooLargeError:
        return None
    elimination = plan_elimination(values.sizes, values.scopes) if values.multiplications <= budget else None
    if elimination is None or values.multiplications + elimination.work > budget:
        return None
    return PlannedTables(values, elimination)


class TeamPlanner:
    def __init__(self, shape: FactoredModel, memory: Memory) -> None:
        self._memory, self._flat = memory, flat_entries(shape) <= _FLAT_ENTRIES
        quick = QUICK_WORK * len(shape.agents)
        self._tables = planned_tables(shape, memory, 1, quick if self._flat else 2 * quick + _BEARABLE_WORK)
        self.exact = self._flat or self._tables is not None

    def best(self, model: FactoredModel) -> Graphs:
        if self._tables:
            values = self._tables.values
            for m, agent in enumerate(model.agents):
                values.set_candidates(m, [agent.tables])
            return values.graphs(self._tables.elimination.maximise(values.local_sum().tables)[1])
        return planned_policy(lambda control: self._searched(model, control))

    def _searched(self, model: FactoredModel, control: Control) -> Answer:
        if self._flat:
            return process_answer(process_of(model), self._memory, "search", control)
        ascent = RuleAscent(model, rule_spaces(model, self._memory), control)
        for _ in range(_LOCAL_STARTS):
            ascent.climb()
        return Answer(ascent.graphs, float("inf"), "local")
