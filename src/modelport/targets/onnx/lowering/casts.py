"""Casts around the types that an older operator, or its kernel in ONNX Runtime, does not take."""

from __future__ import annotations

from modelport.core.errors import Refusal
from modelport.ir import BOOL, INT64, UINT64, DataType, Node, Val, widening
from modelport.ir import graph as ir
from modelport.ir.replay import count_outputs
from modelport.ir.schemas import Schema, find_schema
from modelport.ir.types import type_name
from modelport.targets.onnx.lowering.spelling import Form
from modelport.targets.onnx.lowering.table import Lowerer
from modelport.targets.onnx.runtime import kernels

# These give the same bits in int64 as in uint64.
_BLIND = {"Equal", "Trilu", "Where"}


def fit_types(b: Lowerer, node: Node, schema: Schema, form: Form) -> list[Val] | None:
    """The node in wider types if it needs them. A type that nothing can hold is a refusal."""
    source = node.node
    own = find_schema(source.op_type, source.domain, b.opsets[source.domain])
    assert own is not None
    casts: widening.Casts = {}
    for index, x in enumerate(form.inputs):
        if x is None or x.value.type is None:
            continue
        formal = schema.inputs[min(index, len(schema.inputs) - 1)]
        if not isinstance(x.value.type, ir.TensorType):
            _check_container(x, set(formal.types))
            continue
        allowed = schema.allowed[formal.type_str]
        runnable = allowed
        if index == (form.op_type == "Where"):
            runnable = kernels.kernel_types(node.op_type, b.target, allowed)
        if x.dtype in runnable:
            continue
        is_blind = x.dtype == UINT64 and node.op_type in _BLIND
        target = INT64 if is_blind else widening.wider(x.dtype, runnable)
        variable = own.input_variable(node.inputs.index(x) if node.input(index) != x else index)
        if target is not None and variable:
            casts[variable] = x.dtype, target
        elif x.dtype not in allowed:
            raise Refusal(f"it takes no {type_name(x.dtype)} at this opset")
    if casts:
        if node.op_type == "Cast":  # the wider type would need the very same Cast
            raise Refusal(f"it takes no {type_name(node.inputs[0].dtype)} at this opset")
        return widening.with_casts(b, own, node.inputs, node.attrs, count_outputs(source), casts)
    for index, y in enumerate(node.outputs[: schema.definition.max_output]):
        formal = schema.outputs[min(index, len(schema.outputs) - 1)]
        if not isinstance(y.value.type, ir.TensorType):
            _check_container(y, set(formal.types))
        elif y.dtype not in schema.allowed[formal.type_str] and not _is_old_mask(node, y.dtype):
            raise Refusal(f"it gives no {type_name(y.dtype)} at this opset")
    return None


def _is_old_mask(node: Node, dtype: DataType) -> bool:
    return node.op_type == "Dropout" and dtype == BOOL


def _check_container(x: Val, allowed: set[str]) -> None:
    for kind, prefix in ((ir.SequenceType, "seq("), (ir.OptionalType, "optional(")):
        if isinstance(x.value.type, kind) and not any(t.startswith(prefix) for t in allowed):
            raise Refusal(f"it takes no {kind.__name__.removesuffix('Type').lower()} at this opset")
