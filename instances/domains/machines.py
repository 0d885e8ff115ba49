"""A production line. A rushed machine makes more, but may wear itself and the machine that it feeds."""

import numpy as np

from instances.arrays import Floats
from instances.domains.tables import noisy_identity
from instances.models.factored import FactoredAgent, FactoredModel
from instances.models.local import LocalTables

_STATES = ("steady", "fast", "worn")
_ACTIONS = ("ease", "rush")
_OUTPUTS = {"normal": 0.6, "high": 1.0, "scrap": 0.0}


def machine_line(horizon: int, agents: int, wear: float, spill: float, repair: float, accuracy: float) -> FactoredModel:
    def tables(transition: Floats) -> LocalTables:
        emission, reward = noisy_identity(len(_STATES), accuracy), list(_OUTPUTS.values())
        return LocalTables.checked("a machine", transition.shape[:-2], [0.8, 0, 0.2], transition, emission, reward)

    alone = np.array(
        [
            [[1, 0, 0], [1, 0, 0], [repair, 0, 1 - repair]],
            [[0, 1 - wear, wear], [0, 1 - wear, wear], [0, 0, 1]],
        ]
    )
    first, fed = tables(alone), tables(np.stack([alone, (1 - spill) * alone + [0, 0, spill]], axis=1))
    line = (
        FactoredAgent(f"machine{m}", _ACTIONS, tuple(_OUTPUTS), _STATES, (m - 1,) * (m > 0), fed if m else first)
        for m in range(agents)
    )
    return FactoredModel(stated_horizon=horizon, agents=tuple(line))
