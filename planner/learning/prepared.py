"""Keeps a factored team's light-cone evaluators, as preparing one costs far more than using it."""

from collections.abc import Sequence

from instances.models.factored import FactoredModel
from planner.evaluation.cones import ConeValues
from planner.policies.graph import Graphs


class PreparedCones:
    """One evaluator, which grows when a policy has more nodes than any before it."""

    def __init__(self, model: FactoredModel) -> None:
        self._model = model
        self._nodes = [[1] * model.horizon for _ in model.agents]
        self._cones: ConeValues | None = None

    def __getstate__(self) -> dict[str, object]:
        # The widths decide the order of sums, so a resumed run needs them to round alike.
        return {**vars(self), "_cones": None}

    def fitting(self, policies: Sequence[Graphs]) -> ConeValues:
        for graphs in policies:
            for widths, graph in zip(self._nodes, graphs, strict=True):
                for step, layer in enumerate(graph):
                    if len(layer.choice) > widths[step]:
                        widths[step], self._cones = len(layer.choice), None
        if self._cones is None:
            self._cones = ConeValues(self._model, self._nodes)
        return self._cones
