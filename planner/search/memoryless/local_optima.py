"""For one agent with many observations: branch on single choices, and keep only local optima.

Where choices interact weakly, as between the budget levels of a knapsack, very many rules come
close to the best, which defeats a search by bounds; but fixing a few likely observations lets
`narrow` settle all the others. Exact; the bottleneck is strong interaction, as at long horizons.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from instances.arrays import Bools, Floats, Ints
from planner.core.control import STOP
from planner.search.memoryless.narrowing import narrow, with_scratch
from planner.search.tables import Tables

# Table entries that `narrow` handles in the time that the search by steps takes for one node.
_ENTRIES_PER_NODE = 24
_WORTH_ANOTHER_PASS = 6


def suits(tables: Tables) -> bool:
    """One agent, and few enough outcomes that a pass of `narrow` takes under a second or so."""
    outcomes = tables.steps["outcomes"].astype(float)
    return len(tables.action_counts) == 1 and outcomes[1:] @ outcomes[:-1] * tables.reward.shape[1] ** 2 < 5e8


@dataclass(frozen=True, eq=False)
class _Branch:
    allowed: Bools
    rivals: Bools
    bound: float


class LocalOptima:
    def __init__(self, tables: Tables, labels: int, gap: float) -> None:
        self._tables, self._scratch = with_scratch(tables)
        self._labels, self._gap = labels, gap
        signals = tables.steps["signals"]
        exists = np.arange(signals.max()) < signals[:, None]
        allowed = np.repeat(exists[..., None], tables.reward.shape[1], axis=2)
        self._open = [_Branch(allowed, np.zeros_like(allowed), math.inf)]
        # Ties may cost half the gap in all, so a larger gain contradicts optimality.
        self._tie = gap / (2 * allowed.size)
        self._credit = 0

    @property
    def bound(self) -> float:
        """No policy beats both this and the values given to and by `improvements`, but for the gap."""
        return max((branch.bound for branch in self._open), default=-math.inf)

    def improvements(self, value: float, work: int, signals: Floats) -> Iterator[tuple[float, Ints]]:
        """Search for about `work` nodes' time, and yield each better value with its rules."""
        self._credit += work * _ENTRIES_PER_NODE
        while self._open and self._credit > 0 and not signals[STOP]:
            branch = self._open.pop()
            if branch.bound <= value + self._gap / 2:
                continue
            before = np.count_nonzero(branch.allowed)
            bound, spent = narrow(self._tables, self._scratch, branch.allowed, branch.rivals, self._tie, self._gap)
            self._credit -= spent + 1000
            if bound <= value + self._gap / 2:
                continue
            if branch.allowed.sum(axis=2).max() == 1:
                value = bound
                yield value, self._rules(branch.allowed)
            elif before - np.count_nonzero(branch.allowed) >= _WORTH_ANOTHER_PASS:
                self._open.append(_Branch(branch.allowed, branch.rivals, bound))
            else:
                self._open += self._children(branch, bound)

    def _children(self, branch: _Branch, bound: float) -> list[_Branch]:
        """One for each action of the likeliest open observation, the most promising last."""
        tables, scratch = self._tables, self._scratch
        masses = np.zeros(branch.allowed.shape[:2])
        for h, step in enumerate(tables.steps):
            signals = tables.outcome_signal[step["first_outcome"] :][: step["outcomes"]]
            masses[h] = np.bincount(signals, scratch.mix[h, : len(signals)], masses.shape[1]) * tables.discount**h
        h, signal = divmod(int(np.where(branch.allowed.sum(axis=2) > 1, masses, -1).argmax()), masses.shape[1])
        step = tables.steps[h]
        own = slice(*tables.signal_starts[step["first_signal"] + signal :][:2] - step["first_outcome"])
        rivals = branch.rivals.copy()
        rivals[h, signal] = branch.allowed[h, signal]
        children = []
        for action in np.argsort(scratch.mix[h, own] @ scratch.high[h, own]):
            if branch.allowed[h, signal, action]:
                children.append(_Branch(branch.allowed.copy(), rivals, bound))
                children[-1].allowed[h, signal] = np.arange(rivals.shape[2]) == action
        return children

    def _rules(self, allowed: Bools) -> Ints:
        rules = np.zeros((len(allowed), self._labels), dtype=np.int64)
        for rule, own, step in zip(rules, allowed.argmax(axis=2), self._tables.steps, strict=True):
            seen = self._tables.signal_observations[step["first_signal"] :, 0][: step["signals"]]
            rule[seen] = own[: len(seen)]
        return rules
