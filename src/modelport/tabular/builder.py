"""The Builder of the tabular readers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, listing
from modelport.ir import DOUBLE, FLOAT, Builder, Val
from modelport.ir.program import Program
from modelport.ir.traversal import remove_dead
from modelport.ir.types import TYPES, ShapeLike, data_type
from modelport.tabular.feeds import source_values
from modelport.tabular.missing import settle_blanks
from modelport.tabular.table import DOUBT, SEEN

_ARITHMETIC = {"Add", "Sub", "Mul", "Div", "MatMul", "Min", "Max", "Equal"}
_ARITHMETIC |= {"Less", "LessOrEqual", "Greater", "GreaterOrEqual"}


class TabularBuilder(Builder):
    """A Builder in which NumPy operands take the float type of the values beside them.

    With `float32`, every float64 that is asked for is a float32, so readers need no second path.
    """

    def __init__(self, *, float32: bool = False) -> None:
        super().__init__()
        self.real = FLOAT if float32 else DOUBLE
        if float32:
            self.note(
                "The graph computes in float32 only, which gives up exactness: a row close to a "
                "threshold can reach another leaf or label than in the source."
            )

    def finish(self) -> Program:
        graph = self._model.graph
        if not self._refusals:
            remove_dead(graph)
        for value in graph.inputs:
            settle_blanks(self, Val(self, value))
        if not self._refusals:
            self._drop_unread()
        if doubt := next(filter(None, map(DOUBT.of, graph.inputs)), None):
            raise ModelportError(doubt)
        return super().finish()

    def _drop_unread(self) -> None:
        graph = self._model.graph
        unread = [x for x in graph.inputs if not x.uses() and not x.is_graph_output()]
        if not unread or len(unread) == len(graph.inputs):
            return
        seen = {x.name or "": SEEN.of(x) for x in unread if SEEN.of(x).size}
        values = source_values(seen, unread)
        self._model.unread = {
            place: (x.name or "", values.get(x.name or "", np.full((1, 1), np.nan)))
            for place, x in enumerate(graph.inputs)
            if x in unread
        }
        names = listing(x.name for x in unread)
        self.note(f"The columns {names} change no output, so they are no inputs.")
        for x in unread:
            graph.inputs.remove(x)

    def _narrowed(self, dtype: Any) -> Any:
        if dtype is None or isinstance(dtype, TYPES):
            return dtype
        return self.real if data_type(dtype) == DOUBLE else dtype

    def input(self, name: str, dtype: Any, shape: ShapeLike | None) -> Val:
        return super().input(name, self._narrowed(dtype), shape)

    def const(self, data: Any, dtype: Any = None) -> Val:
        if dtype is None and isinstance(data, (np.ndarray, np.generic)) and data.dtype == "f8":
            dtype = DOUBLE
        return super().const(data, self._narrowed(dtype))

    def cast(self, x: Any, dtype: Any) -> Val:
        return super().cast(x, self._narrowed(dtype))

    def emit(
        self,
        op_type: str,
        inputs: Sequence[Any],
        attrs: dict[str, Any],
        outputs: int = 1,
        domain: str = "",
    ) -> list[Val]:
        reals = (x.dtype for x in inputs if isinstance(x, Val) and x.value.dtype in (FLOAT, DOUBLE))
        if (real := next(reals, None)) is not None:
            kinds = "fiub" if op_type in _ARITHMETIC else "f"
            inputs = [
                self.const(x, real)
                if isinstance(x, (np.ndarray, np.generic)) and x.dtype.kind in kinds
                else x
                for x in inputs
            ]
        return super().emit(op_type, inputs, attrs, outputs, domain)
