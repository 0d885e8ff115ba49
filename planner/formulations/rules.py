"""The binaries of a memoryless policy."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from instances.arrays import Floats, Ints
from planner.core.process import Process
from planner.formulations.stages import Stage, surviving
from planner.policies.graph import Graphs, memoryless_graph
from planner.programs.program import Keys, ProgramBuilder


class Rules:
    """`columns[m][h][o, a]` says: at step h, agent m answers o with a. Actions that `stages` drop are held at 0."""

    def __init__(self, builder: ProgramBuilder, process: Process, stages: Sequence[Stage] = ()) -> None:
        self.columns: list[list[Ints]] = []
        for m, actions in enumerate(process.action_counts):
            counts = np.array([step.observation_counts[m] for step in process.steps])
            step = np.repeat(np.arange(process.horizon), counts)
            seen = np.arange(len(step)) - (counts.cumsum() - counts)[step]
            keys: Keys = {"agent": m, "step": step[:, None], f"observation{m}": seen[:, None]}
            own = {**keys, f"action{m}": np.arange(actions)}
            upper: ArrayLike = np.concatenate([surviving(stage.standing[m]) for stage in stages]) if stages else 1.0
            act = builder.variables("act", (len(step), actions), binary=True, upper=upper, keys=own)
            builder.add(builder.rows("one_action", (len(step), 1), equal=1.0, keys=keys), act)
            self.columns.append(np.split(act, counts.cumsum()[:-1]))

    def decode(self, values: Floats) -> Graphs:
        return tuple(
            memoryless_graph([values[act].argmax(axis=1) for act in own], own[0].shape[1]) for own in self.columns
        )

    def encode(self, graphs: Graphs, stages: Sequence[Stage]) -> Ints:
        """The binaries that are 1 under a deterministic policy, once its dropped actions are replaced."""
        chosen = []
        for m, graph in enumerate(graphs):
            for act, layer, stage in zip(self.columns[m], graph, stages, strict=True):
                seen = np.arange(len(act))
                chosen.append(act[seen, stage.standing[m][seen, layer.choice[0].argmax(axis=1)]])
        return np.concatenate(chosen)
