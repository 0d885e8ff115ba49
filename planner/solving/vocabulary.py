"""The model's own words for the indices of a program."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from instances.arrays import Ints
from instances.models.base import Model
from instances.models.decpomdp import DecPOMDP
from planner.programs.names import BLANK, WINDOW
from planner.programs.program import Block, Program, Vocabulary

_START = "start"


def vocabulary_of(model: Model) -> Vocabulary:
    words = _choices(model) | {f"observation{m}": agent.observations for m, agent in enumerate(model.agents)}
    if isinstance(model, DecPOMDP):
        words["state"] = model.states
    if not model.observes_first:
        words[BLANK] = [_START]
    return words


def with_windows_spelled(program: Program, model: Model, views: Sequence[Sequence[Ints]]) -> Program:
    """Windows number their own states and observations, so each binary also says what its window holds.

    `views[m][h][number]` lists observations and actions in turn, oldest first.
    """
    words, blocks = _choices(model), list(program.column_blocks)
    for m, place in enumerate(place for place, block in enumerate(blocks) if block.name == "act"):
        texts = [_text(model, m, h, view) for h, listed in enumerate(views[m]) for view in listed.tolist()]
        distinct, numbers = np.unique(texts, return_inverse=True)
        words[f"{WINDOW}{m}"] = distinct.tolist()
        *before, action = blocks[place].keys.items()
        keys = dict([*before, (f"{WINDOW}{m}", numbers[:, None]), action])
        blocks[place] = Block("act", blocks[place].shape, keys)
    return dataclasses.replace(program, column_blocks=tuple(blocks), vocabulary=words)


def _choices(model: Model) -> dict[str, Sequence[str]]:
    actions = {f"action{m}": agent.actions for m, agent in enumerate(model.agents)}
    return {"agent": [agent.name for agent in model.agents], **actions}


def _text(model: Model, m: int, h: int, view: list[int]) -> str:
    agent = model.agents[m]
    words = [(agent.actions if place % 2 else agent.observations)[symbol] for place, symbol in enumerate(view)]
    if len(view) == 2 * h + 1 and not model.observes_first:
        words[0] = _START
    return " ".join(words)
