"""The sequence-form MILP over whole histories (Aras and Dutech, JAIR 2010), for any number of agents.

A binary says that an agent plays a sequence of actions along a sequence of observations, and a
flow is the product of the team's binaries on one joint history. It is exact. Each binary has a
row for every sequence of the others' observations, which is tighter than one summed row.
The bottleneck is the number of joint histories that can occur, exponential in the horizon.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import eye_array

from instances.arrays import Floats, Ints
from planner.core.process import Process
from planner.formulations.cases import distinct, limited_product, split_by_observation
from planner.formulations.flows import Flows
from planner.formulations.presolved import Presolved
from planner.formulations.stages import Layout, Stage, regrets, surviving
from planner.policies.graph import Graph, Graphs, Layer, compacted, deterministic_layer
from planner.programs.program import Keys, Program, ProgramBuilder


@dataclass(frozen=True, eq=False)
class _Histories:
    """One agent's at one step: history i extends the previous step's `parent[i]` by `action[i]` and `seen[i]`."""

    parent: Ints
    action: Ints
    seen: Ints
    observation_count: int


def sequence_program(process: Process) -> Program:
    """Every deterministic policy is feasible and scores its value, so that users can add constraints."""
    builder, (stages, histories) = ProgramBuilder(), _layout(process, presolve=False)
    tree = _Tree(builder, stages, histories)
    for stage, flows in zip(stages, _add_flows(builder, tree, stages, [each.reward for each in stages]), strict=True):
        flows.add_visits(np.ones(stage.source_count))
    return builder.build(tree.decode)


def presolved_sequences(process: Process) -> Presolved:
    builder, (stages, histories) = ProgramBuilder(), _layout(process, presolve=True)
    tree = _Tree(builder, stages, histories)
    builder.offset, losses = regrets(stages)
    _add_flows(builder, tree, stages, [-loss for loss in losses])
    # The relaxation is tight as it stands, and HiGHS's presolve takes far longer than the solve.
    return Presolved(builder, tree, stages, {"presolve": "off"})


def _layout(process: Process, presolve: bool) -> tuple[list[Stage], list[list[_Histories]]]:
    """Each move is a source of the next stage, and cases see own histories. Weights are not normalised."""
    layout = Layout(process, presolve)
    histories: list[list[_Histories]] = [[] for _ in process.action_counts]
    parents: Ints = np.zeros((len(histories), 1), dtype=np.int64)
    actions = parents
    for step in process.steps:
        outcomes = limited_product(limited_product(layout.weights, step.transition), step.emission)
        cases = split_by_observation(outcomes, step)
        numbers = np.empty_like(cases.seen)
        for m, own in enumerate(histories):
            parts = parents[m, cases.source], actions[m, cases.source], cases.seen[:, m]
            first, numbers[:, m] = distinct(*parts)
            own.append(_Histories(parts[0][first], parts[1][first], parts[2][first], step.observation_counts[m]))
        arrival, counts = eye_array(outcomes.shape[0], format="csr"), [len(own[-1].seen) for own in histories]
        stage = layout.add(arrival, dataclasses.replace(cases, seen=numbers), counts)
        parents, actions = numbers[stage.case].T, np.array(stage.own_actions())
    return layout.stages, histories


class _Tree:
    """`columns[m][h][history, a]` is 1 if agent m plays the history's actions, and then a."""

    def __init__(self, builder: ProgramBuilder, stages: list[Stage], histories: list[list[_Histories]]) -> None:
        self.histories = histories
        self.columns: list[list[Ints]] = [[] for _ in histories]
        for m, acts in enumerate(self.columns):
            for h, (stage, now) in enumerate(zip(stages, histories[m], strict=True)):
                allowed = surviving(stage.standing[m])
                keys: Keys = {"agent": m, "step": h, **self._spelled(m, h)}
                own = {**keys, f"action{m}": np.arange(allowed.shape[1])}
                acts.append(builder.variables("act", allowed.shape, binary=True, upper=allowed, keys=own))
                rows = builder.rows("one_action", (len(allowed), 1), equal=float(h == 0), keys=keys)
                builder.add(rows, acts[h])
                if h:
                    builder.add(rows[:, 0], acts[h - 1][now.parent, now.action], -1.0)

    def _spelled(self, m: int, h: int) -> Keys:
        """Each history as its observations and actions in turn, without a blank first observation."""
        keys: list[tuple[str, Ints]] = []
        history: Ints = np.arange(len(self.histories[m][h].seen))[:, None]
        for step in range(h, -1, -1):
            level = self.histories[m][step]
            keys += [(f"observation{m}@{step}", level.seen[history])] * (level.observation_count > 1)
            keys += [(f"action{m}@{step}", level.action[history])] * (step > 0)
            history = level.parent[history]
        return dict(keys[::-1])

    def decode(self, values: Floats) -> Graphs:
        return tuple(self._graph(m, values) for m in range(len(self.columns)))

    def _graph(self, m: int, values: Floats) -> Graph:
        """A node is the previous step's history, as the action after it is fixed."""
        layers: list[Layer] = []
        before = np.zeros(1, dtype=np.int64)
        for act, now in zip(self.columns[m], self.histories[m], strict=True):
            played, kept = values[act].argmax(axis=1), np.flatnonzero(before[now.parent] == now.action)
            history = np.full((len(before), now.observation_count), kept[0])
            history[now.parent[kept], now.seen[kept]] = kept
            last = len(layers) + 1 == len(self.columns[m])
            layers.append(deterministic_layer(played[history], act.shape[1], None if last else history))
            before = played
        return compacted(tuple(layers))

    def encode(self, graphs: Graphs, stages: Sequence[Stage]) -> Ints:
        """The binaries that are 1 under a deterministic policy, once its dropped actions are replaced."""
        chosen = []
        for m, graph in enumerate(graphs):
            # By history: the action taken (-1 off the policy's path) and the node that follows.
            taken = nodes = np.zeros(1, dtype=np.int64)
            for act, now, layer, stage in zip(self.columns[m], self.histories[m], graph, stages, strict=True):
                history, node = np.arange(len(act)), nodes[now.parent]
                wanted = layer.choice[node, now.seen].argmax(axis=1)
                taken = np.where(taken[now.parent] == now.action, stage.standing[m][history, wanted], -1)
                nodes = layer.successor[node, now.seen, wanted]
                chosen.append(act[history, taken][taken >= 0])
        return np.concatenate(chosen)


def _add_flows(builder: ProgramBuilder, tree: _Tree, stages: list[Stage], gains: list[Floats]) -> list[Flows]:
    added, mass = [], builder.variables("start", (), lower=1.0).reshape(1)
    # For each agent and source, a number for the sequence that the others have observed.
    others: list[Ints] = [np.zeros(1, dtype=np.int64) for _ in tree.columns]
    for h, (stage, gain) in enumerate(zip(stages, gains, strict=True)):
        flows = Flows(builder, h, stage, gain, "history")
        observed = [own[h].seen[stage.cases.seen[:, m]] for m, own in enumerate(tree.histories)]
        for m, acts in enumerate(tree.columns):
            shares, actions = flows.add_shares(m, mass), np.arange(acts[h].shape[1])
            first, row = distinct(shares.seen, others[m][shares.source])
            history, context = shares.seen[first], others[m][shares.source[first]]
            keys: Keys = {"agent": m, "step": h, "history": history[:, None], "others": context[:, None]}
            follow = builder.rows("follow", (len(first), len(actions)), upper=0.0, keys={**keys, f"action{m}": actions})
            builder.add(follow, acts[h][history], -1.0)
            builder.add(follow[row], shares.columns)
            others[m] = distinct(others[m][stage.cases.source], *observed[:m], *observed[m + 1 :])[1][stage.case]
        added.append(flows)
        mass = flows.columns
    return added
