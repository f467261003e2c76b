"""The Builder that definitions work with."""

from __future__ import annotations

from typing import Any

from modelport.ir import (
    INT64,
    Node,
    Val,
)
from modelport.ir import graph as ir
from modelport.ir.editing import Editor
from modelport.ir.replay import count_outputs
from modelport.ir.types import INT64_MIN
from modelport.ops.layout import per_channel


class Rewriter(Editor):
    def again(self, node: Node, *inputs: Any, **changes: Any) -> list[Val]:
        """The node's operator with other inputs or attributes. None removes an attribute."""
        attrs, source = node.attrs | changes, node.node
        operands = inputs or node.inputs
        return self.emit(source.op_type, operands, attrs, count_outputs(source), source.domain)

    def set_input(self, node: ir.Node, index: int, x: Val | None) -> None:
        node.replace_input_with(index, None if x is None else self._adopt(x.value))

    def along(self, vector: Val, axis: int, rank: int) -> Val:
        """A vector, shaped to broadcast along one axis of a tensor."""
        return per_channel(self, vector, rank, axis)

    def flipped(self, x: Val, axis: int) -> Val:
        return self.slice(x, -1, INT64_MIN, axis, -1)

    def counted_from_start(self, indices: Val, size: Val) -> Val:
        """Indices without the negative ones, which count from the end."""
        indices = self.cast(indices, INT64)
        if (known := indices.const) is not None and known.min(initial=0) >= 0:
            return indices
        return indices + self.cast(indices < 0, INT64) * size
