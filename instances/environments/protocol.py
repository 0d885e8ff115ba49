"""The contract between environments and whoever plays in them."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from instances.arrays import Bools, Floats, Ints
from instances.models.base import Model


class Feedback(NamedTuple):
    """What one step gives back, for every episode of the batch.

    `observations[episode, agent]` are what policies see next; after the last step they mean
    something only where agents act first. `rewards[episode, agent]` are the realised, undiscounted
    rewards of the step just played, with a single column where only the team has a reward.
    `ended[episode]` says that a budget is empty; such an episode earns nothing more.
    """

    observations: Ints
    rewards: Floats
    ended: Bools


@runtime_checkable
class Environment(Protocol):
    """Plays a batch of episodes side by side: one `reset`, then `shape.horizon` calls of `step`.

    All chance comes from the generator given to `reset`, so equal generators give equal episodes
    and nothing needs saving between batches.
    """

    @property
    def shape(self) -> Model:
        """Sizes, names, graph, order of events and rewards; its probabilities are placeholders."""

    @property
    def batch_limit(self) -> int:
        """The most episodes that one `reset` should be asked for."""

    def reset(self, count: int, rng: np.random.Generator) -> Ints:
        """Begin `count` episodes and return `observations[episode, agent]`: all 0 where agents act first."""

    def step(self, actions: Ints) -> Feedback:
        """Play `actions[episode, agent]`."""
