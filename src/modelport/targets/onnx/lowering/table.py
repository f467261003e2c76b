"""The table of lowering rules, and the Builder that they work with.

A rule stays at the model's own opset, where inference and folding work. It rebuilds a node from
operators that the target can spell, and what it builds is lowered in turn.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from modelport.core.errors import Refusal
from modelport.ir import INT64, DataType, Node, Val, attributes
from modelport.ir import graph as ir
from modelport.ir.program import Program
from modelport.ir.schemas import ML, Schema, find_schema
from modelport.passes.definitions.rewriter import Rewriter
from modelport.targets.onnx.runtime import kernels

Result = Val | Sequence[Val | None] | None
R = TypeVar("R", bound=Callable[..., Result])

ALWAYS = 2**31  # for a rule that any target may need
OLD_RUNTIMES = kernels.OLD_RUNTIME + 1  # for a rule that only avoids a fault of such runtimes

# For each operator, its rules, each with the first opset that does not need it.
TABLE: dict[str, list[tuple[int, Callable[..., Result]]]] = {}


def below(opset: int, *op_types: str) -> Callable[[R], R]:
    """Register a rule for targets before `opset`. It returns None for a node that is fine."""

    def register(rule: R) -> R:
        for op_type in op_types:
            TABLE.setdefault(op_type, []).append((opset, rule))
        return rule

    return register


class Lowerer(Rewriter):
    def __init__(self, model: Program, targets: dict[str, int]) -> None:
        super().__init__(model)
        self.targets, self.target = targets, targets[""]
        self.keeps_quantization = True

    def target_schema(self, op_type: str, domain: str = "") -> Schema | None:
        schema = find_schema(op_type, domain, self.targets[domain])
        return None if schema is None or schema.definition.deprecated else schema

    def retired(self, op_type: str, x: Val, attrs: dict[str, Any], dtype: DataType) -> Val:
        """An operator of `ai.onnx.ml` that the target has, and the model's own version has not."""
        typed = attributes.to_ir(self.target_schema(op_type, ML), attrs)
        [value] = self._append(ML, op_type, [x], typed, 1)
        return self.declare(Val(self, value), dtype, [x.shape[0] if x.shape else None, None])

    def respell(
        self, node: ir.Node, schema: Schema, inputs: Sequence[Val | None], attrs: dict[str, Any]
    ) -> None:
        """Change a node in place, into a form that the model's own opset may not have."""
        node.op_type = schema.definition.name
        node.resize_inputs(len(inputs))
        for index, x in enumerate(inputs):
            self.set_input(node, index, x)
        node.attributes.clear()
        for attr in attributes.to_ir(schema, attrs):
            node.attributes.add(attr)

    def positions(self, x: Val, without: int | None = None) -> Val:
        """The place of each element in the flattened tensor. `without` counts that axis as 0."""
        if x.shape is None and without is None:
            return self.Reshape(self.arange(self.Size(x)), self.shape(x))
        total, stride = self.const(0, INT64), self.const(1, INT64)
        for axis in reversed(range(x.rank)):
            if axis != without:
                steps = self.along(self.arange(self.dim(x, axis)) * stride, axis, x.rank)
                total = steps if total.shape == () else steps + total
            stride = stride * self.scalar(self.dim(x, axis))
        return total


def constant(x: Val, what: str) -> Any:
    if x.const is None:
        raise Refusal(f"{what} must be constant at this opset")
    return x.const


def operands(node: Node) -> list[Val]:
    """`node.inputs`, typed for an operator whose inputs cannot be omitted."""
    return node.inputs
