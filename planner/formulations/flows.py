"""Flow variables, and the rows that keep agents from reacting to each other's observations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from instances.arrays import Floats, Ints
from planner.formulations.cases import distinct, entry_rows
from planner.formulations.stages import Stage
from planner.programs.program import Keys, ProgramBuilder


@dataclass(frozen=True, eq=False)
class Shares:
    """`columns[i, a]` is the part of `source[i]`'s mass under which one agent would answer `seen[i]` with a."""

    source: Ints
    seen: Ints
    columns: Ints


def team_keys(kind: str, by_agent: Sequence[Ints] | Ints) -> Keys:
    return {f"{kind}{m}": own for m, own in enumerate(by_agent)}


class Flows:
    """A variable for each move of step h: its source's mass if the team would play that move, and else 0.

    `seen_kind` says what `stage.cases.seen` numbers, for exported names.
    """

    def __init__(self, builder: ProgramBuilder, h: int, stage: Stage, objective: Floats, seen_kind: str) -> None:
        self._builder, self._h, self._stage, self._seen_kind = builder, h, stage, seen_kind
        self._actions = stage.own_actions()
        keys = {
            "step": h,
            "source": stage.move_source,
            **team_keys(seen_kind, stage.cases.seen[stage.case].T),
            **team_keys("action", self._actions),
        }
        self.columns = builder.variables("flow", len(stage.case), objective=objective, keys=keys)

    def add_shares(self, m: int, mass: Ints) -> Shares:
        """Split each source's `mass` over agent m's actions, alike for whatever the others observe."""
        builder, cases, count = self._builder, self._stage.cases, self._stage.standing[m].shape[1]
        first, view = distinct(cases.source, cases.seen[:, m])
        source, seen = cases.source[first], cases.seen[first, m]
        where: Keys = {"agent": m, "step": self._h}
        action: Keys = {f"action{m}": np.arange(count)}
        keys = {**where, "source": source[:, None], f"{self._seen_kind}{m}": seen[:, None]}
        share = builder.variables("share", (len(first), count), keys={**keys, **action})
        split = builder.rows("split", (len(first), 1), equal=0.0, keys=keys)
        builder.add(split, share)
        builder.add(split[:, 0], mass[source], -1.0)
        keys = {**where, "source": cases.source[:, None], **team_keys(self._seen_kind, cases.seen.T[..., None])}
        marginal = builder.rows("marginal", (len(cases), count), equal=0.0, keys={**keys, **action})
        builder.add(marginal[self._stage.case, self._actions[m]], self.columns)
        builder.add(marginal, share[view], -1.0)
        return Shares(source, seen, share)

    def add_visits(self, scale: Floats) -> None:
        """Name the probability of each state and joint action. A source's probability is `scale` times its mass."""
        builder, stage = self._builder, self._stage
        weights = stage.cases.weights[stage.case]
        move = entry_rows(weights)
        first, visit = distinct(weights.indices, stage.action[move])
        actions = team_keys("action", [own[move[first]] for own in self._actions])
        keys = {"step": self._h, "state": weights.indices[first], **actions}
        rows = builder.rows("count", len(first), equal=0.0, keys=keys)
        builder.add(rows, builder.variables("visit", len(first), upper=np.inf, keys=keys), -1.0)
        builder.add(rows[visit], self.columns[move], weights.data * scale[stage.move_source[move]])
