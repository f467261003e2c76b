"""The Builder of one estimator's graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

from modelport.core.errors import ModelportError, Refusal, printable
from modelport.sources.sklearn import inner
from modelport.tabular.builder import TabularBuilder
from modelport.tabular.heads import Prediction
from modelport.tabular.table import Table


class EstimatorBuilder(TabularBuilder):
    """It remembers what each step gave, under the step's path.

    `run` calls the real estimator on the sample. It is None for a file that is not trusted.
    """

    def __init__(self, *, float32: bool, run: Callable[[], Any] | None) -> None:
        super().__init__(float32=float32)
        self.results: dict[str, Table | Prediction] = {}
        self._run, self._turns = run, Counter[int]()

    @property
    def may_run_code(self) -> bool:
        return self._run is not None

    @property
    def is_surveying(self) -> bool:
        """Whether steps are converted only to find their refusals."""
        return self.open_graph is not self._model.graph

    def apart(self) -> EstimatorBuilder:
        """A Builder for another graph of a part of this estimator."""
        return EstimatorBuilder(float32=False, run=self._run)

    def given_to(self, step: Any) -> Any:
        """What a step gets when the estimator runs on the sample."""
        assert self._run is not None
        self._turns[id(step)] += 1
        try:
            return inner.given_to(step, self._run, self._turns[id(step)] - 1)
        except ModelportError:
            raise
        except Exception as error:  # the steps before it can raise anything
            cause = printable(f"{type(error).__name__}: {error}"[:300])
            raise Refusal(f"the sample does not get as far as this step ({cause})") from error

    def remember(self, result: Table | Prediction) -> None:
        if not self.is_surveying:
            self.results[self._layer] = result

    def forget_refusals(self) -> None:
        """For a graph that ends before the steps that were refused."""
        self._refusals.clear()
