"""The MIP that picks a candidate POMDP and a policy together, with the budgets' L1 balls as linear rows.

Probability flows through the lattice, one copy for each candidate. At a spot with mass m, the flow to
level j is centre_j m + raised_j - lowered_j, and the changes add up to at most radius * m. That holds
for each spot and hidden state apart, so a budget's row may differ with the state, the step, the memory
and the other budgets: the optimum is an upper bound on the value over the balls themselves. Binaries
pick each rule's action. The relaxation sees the hidden state, and closing that gap is the bottleneck.
"""

from dataclasses import dataclass

import numpy as np

from instances.arrays import Bools, Floats, Ints
from planner.learning.knapsack.lattice import CELL, Lattice
from planner.learning.knapsack.passes import values_of
from planner.programs.program import Keys, ProgramBuilder, require_program_size


@dataclass(frozen=True, eq=False)
class Question:
    """`candidates[k]` are points with the balls' centres as budgets, whose POMDPs have the likelihood `slacks[k]`.

    `play` is the best policy known. The MIP may play the `open_edges` out of cells, and has flows for
    the vertices before `cut`; from there on `play` is followed, and its exact value stands in for them.
    """

    lattice: Lattice
    candidates: Floats
    slacks: Floats
    radii: Floats
    play: Floats
    open_edges: Bools
    cut: int


class BallProgram:
    def __init__(self, question: Question) -> None:
        self._question, self._network, lattice = question, question.lattice.network, question.lattice
        self.builder = ProgramBuilder()
        self._vertices = np.flatnonzero(reachable(lattice, question.open_edges)[: question.cut])
        self._place = np.full(len(self._network.rows), -1)
        self._place[self._vertices] = np.arange(len(self._vertices))
        self._rules = lattice.rule_edges[self._place[lattice.sources[lattice.rule_edges[:, 0]]] >= 0]
        self._rule_of, self._actions = np.nonzero(question.open_edges[self._rules])
        self._edges = self._rules[self._rule_of, self._actions]
        widths = np.diff(self._network.starts)[self._vertices]
        require_program_size(int(widths.sum()) * len(question.candidates) * self._network.states * 8)
        self._add_choices()
        for k in range(len(question.candidates)):
            self._add_flows(k)

    def start(self, candidate: int) -> Floats:
        """The known policy with this candidate, for the solver to complete."""
        values = np.full(self.builder.column_count, np.nan)
        values[self._picks] = np.arange(len(self._picks)) == candidate
        values[self._acts] = self._question.play[self._edges]
        return values

    def candidate(self, values: Floats) -> int:
        return int(values[self._picks].argmax())

    def play(self, values: Floats) -> Floats:
        play = self._question.play.copy()
        play[self._rules] = 0.0
        play[self._edges] = values[self._acts].round()
        return play

    def _keys(self, vertices: Ints) -> dict[str, Ints]:
        return {"step": self._network.steps[vertices], "vertex": vertices}

    def _by_state(self, candidate: int, keys: dict[str, Ints]) -> Keys:
        columns = {kind: numbers[:, None] for kind, numbers in keys.items()}
        return {"candidate": candidate, **columns, "state": np.arange(self._network.states)}

    def _add_choices(self) -> None:
        builder, question, lattice = self.builder, self._question, self._question.lattice
        count = len(question.candidates)
        self._picks = builder.variables("pomdp", count, binary=True, keys={"candidate": np.arange(count)})
        builder.add(builder.rows("one_pomdp", 1, equal=1), self._picks)
        builder.add(builder.rows("likelihood", 1, lower=0), self._picks, question.slacks)
        self._rule_keys = lattice.rule_keys(self._rules[:, 0])
        self._edge_keys = {kind: own[self._rule_of] for kind, own in self._rule_keys.items()} | {
            "action0": self._actions
        }
        self._acts = builder.variables("act", len(self._edges), binary=True, keys=self._edge_keys)
        builder.add(
            builder.rows("one_action", len(self._rules), equal=1, keys=self._rule_keys)[self._rule_of], self._acts
        )
        self._links = builder.rows("follow", len(self._edges), upper=0, keys=self._edge_keys)
        builder.add(self._links, self._acts, -1)

    def _add_flows(self, k: int) -> None:
        builder, network, question, point = self.builder, self._network, self._question, self._question.candidates[k]
        shape, keys = (len(self._vertices), network.states), self._by_state(k, self._keys(self._vertices))
        self._values = values_of(network, point, question.play, question.radii)
        value = builder.variables("value", 1, lower=-np.inf, upper=np.inf, objective=1, keys={"candidate": k})
        self._earned = builder.rows("earned", 1, equal=0, keys={"candidate": k})
        builder.add(self._earned, value, -1)
        self._mass = builder.variables("mass", shape, keys=keys)
        self._balance = builder.rows("balance", shape, equal=0, keys=keys)
        builder.add(self._balance, self._mass, -1)
        builder.add(self._balance[0], self._picks[k], point[: network.states])
        self._add_cells(k, point)
        self._add_spots(k, point)

    def _arrive(self, targets: Ints, states: Ints, columns: Ints, shares: Floats | float) -> None:
        """Send `shares * columns` to `targets` in `states`; all four broadcast."""
        targets, states, columns, weights = np.broadcast_arrays(targets, states, columns, shares)
        inside = self._place[targets] >= 0
        self.builder.add(self._balance[self._place[targets], states][inside], columns[inside], weights[inside])
        self.builder.add(self._earned, columns[~inside], (weights * self._values[targets, states])[~inside])

    def _add_cells(self, k: int, point: Floats) -> None:
        builder, network, lattice = self.builder, self._network, self._question.lattice
        _, transition, emission = lattice.shapes[0].split(point[lattice.spans[0]])
        cells = self._vertices[network.rows[self._vertices] == CELL]
        steps = network.steps[cells]
        earned = np.einsum("cso,co->cs", emission[steps % len(emission)], network.rewards[steps])
        builder.add(self._earned, self._mass[self._place[cells]], earned)
        owners = lattice.sources[self._rules[:, 0]]
        seen, steps = (self._rules[:, 0] - network.starts[owners]) // network.actions, network.steps[owners]
        flows = builder.variables("flow", (len(self._edges), network.states), keys=self._by_state(k, self._edge_keys))
        builder.add(self._links[:, None], flows)
        split = builder.rows("observe", (len(owners), network.states), equal=0, keys=self._by_state(k, self._rule_keys))
        builder.add(split[self._rule_of], flows)
        builder.add(split, self._mass[self._place[owners]], -emission[steps % len(emission), :, seen])
        moves = transition[steps[self._rule_of] % len(transition), self._actions]
        self._arrive(network.targets[self._edges, None, None], np.arange(network.states), flows[..., None], moves)

    def _add_spots(self, k: int, point: Floats) -> None:
        builder, network, states = self.builder, self._network, np.arange(self._network.states)
        spots = self._vertices[network.rows[self._vertices] != CELL]
        shape, keys, mass = (
            (len(spots), len(states)),
            self._by_state(k, self._keys(spots)),
            self._mass[self._place[spots]],
        )
        kept, ball = (
            builder.rows("conserve", shape, equal=0, keys=keys),
            builder.rows("l1_ball", shape, upper=0, keys=keys),
        )
        builder.add(ball, mass, -self._question.radii[network.rows[spots], None])
        widths = np.diff(network.starts)[spots] + 1
        owners, levels = np.nonzero(np.arange(widths.max(initial=0)) < widths[:, None])
        centres = point[network.rows[spots[owners]] + levels]
        for name, sign, present in (("raised", 1.0, centres >= 0), ("lowered", -1.0, centres > 0)):
            owner, level, centre = owners[present], levels[present], centres[present, None]
            keys = self._by_state(k, self._keys(spots[owner]) | {"level": level})
            changes = builder.variables(name, (len(owner), len(states)), keys=keys)
            builder.add(kept[owner], changes, sign)
            builder.add(ball[owner], changes)
            live = level > 0
            targets = network.targets[network.starts[spots[owner[live]]] + level[live] - 1, None]
            self._arrive(targets, states, changes[live], sign)
        # Only the levels that have been seen carry the centre's own flow, and can lose it.
        self._arrive(targets, states, mass[owner[live]], centre[live])
        room = builder.rows("room", changes.shape, upper=0, keys=keys)
        builder.add(room, changes)
        builder.add(room, mass[owner], -centre)


def reachable(lattice: Lattice, open_edges: Bools) -> Bools:
    """The vertices that `open_edges` out of cells, and any edges out of spots, lead to."""
    network = lattice.network
    passable, reached = open_edges | (network.rows[lattice.sources] != CELL), np.arange(len(network.rows)) == 0
    for edges in lattice.layers:
        reached[network.targets[edges][passable[edges] & reached[lattice.sources[edges]]]] = True
    return reached
