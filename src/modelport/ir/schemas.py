"""What the ONNX standard says of an operator, in a form that is quick to look up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import onnx

from modelport.ir import graph as ir
from modelport.ir.types import DataType

OPSET = 21
OLDEST_OPSET = 7  # an older file is raised to it when it is read
IR_VERSION = 10
ML = "ai.onnx.ml"
ML_OPSET = 5

_TENSOR_TYPES = {f"tensor({dtype.name.lower()})": dtype for dtype in DataType}


@dataclass(frozen=True, eq=False)
class Schema:
    definition: onnx.defs.OpSchema
    # The definition's own fields are slow to read.
    name: str
    domain: str
    min_inputs: int
    inputs: Sequence[onnx.defs.OpSchema.FormalParameter]
    outputs: Sequence[onnx.defs.OpSchema.FormalParameter]
    opset: int
    input_variables: tuple[str, ...]
    output_variables: tuple[str, ...]
    allowed: dict[str, frozenset[DataType]]
    attribute_types: dict[str, ir.AttributeType]

    def input_variable(self, index: int) -> str:
        """The type variable of an input, or "" if the input shares its type with no other."""
        variables = self.input_variables
        return variables[index if index < len(variables) else -1]

    def output_variable(self, index: int) -> str:
        return self.output_variables[min(index, len(self.output_variables) - 1)]


@cache
def find_schema(op_type: str, domain: str, opset: int) -> Schema | None:
    if not onnx.defs.has(op_type, opset, domain):
        return None
    definition = onnx.defs.get_schema(op_type, opset, domain)
    attributes = definition.attributes

    def variables(formals: Sequence[onnx.defs.OpSchema.FormalParameter]) -> tuple[str, ...]:
        return tuple(f.type_str if f.is_homogeneous else "" for f in formals) or ("",)

    allowed = {
        formal.type_str: frozenset(_TENSOR_TYPES[t] for t in formal.types if t in _TENSOR_TYPES)
        for formal in (*definition.inputs, *definition.outputs)
    }
    return Schema(
        definition,
        definition.name,
        definition.domain,
        definition.min_input,
        definition.inputs,
        definition.outputs,
        opset,
        variables(definition.inputs),
        variables(definition.outputs),
        allowed,
        {name: ir.AttributeType[str(a.type).rpartition(".")[2]] for name, a in attributes.items()},
    )


def versions_for(opset: int) -> tuple[int, int]:
    """The newest IR and `ai.onnx.ml` versions that every runtime of this opset reads."""
    _, ir_version, _, ml, *_ = next(row for row in onnx.helper.VERSION_TABLE if row[2] >= opset)
    return ir_version, ml
