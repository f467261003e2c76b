"""The Builder of one estimator's graph."""

from __future__ import annotations

from modelport.tabular.builder import TabularBuilder
from modelport.tabular.heads import Prediction
from modelport.tabular.table import Table


class EstimatorBuilder(TabularBuilder):
    """It remembers what each step gave, under the step's path."""

    def __init__(self, *, float32: bool) -> None:
        super().__init__(float32=float32)
        self.results: dict[str, Table | Prediction] = {}

    def remember(self, result: Table | Prediction) -> None:
        if self.open_graph is self._model.graph:
            self.results[self._layer] = result

    def forget_refusals(self) -> None:
        """For a graph that ends before the steps that were refused."""
        self._refusals.clear()
