"""Keeps an operator as it is, in another domain, for a runtime that has a kernel for it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from modelport.core.errors import Refusal, quoted
from modelport.ir import Builder, DataType, Val
from modelport.ir import graph as ir
from modelport.sources.tensorflow.library import Library
from modelport.sources.tensorflow.planning import Step
from modelport.sources.tensorflow.values import array_of, attribute_of, dtype_of

_EMPTY = ir.AttributeType.INTS


def pass_through(
    b: Builder, library: Library, step: Step, domain: str, inputs: Iterable[Val]
) -> Any:
    operation = step.operation
    op_def = library.op_defs.get(operation.op)
    # A SavedModel leaves out attributes that have their default value.
    raw = (
        {a.name: a.default_value for a in op_def.attr if a.HasField("default_value")}
        if op_def
        else {}
    )
    raw |= {key: operation.raw[key] for key in operation.raw if not key.startswith("_")}
    count = library.port_count(operation) or max(step.outputs, default=0) + 1
    try:
        attrs = {key: _attribute(key, raw[key]) for key in sorted(raw)}
        outputs = b.emit(
            operation.op,
            list(inputs),
            attrs,
            count,
            domain,
        )
        for y, dtype in zip(outputs, _output_types(op_def, raw, count), strict=True):
            b.declare(y, dtype)
    except Refusal as refusal:
        return b.refuse(operation.op, str(refusal))
    b.name_results(outputs)
    return b.poison if any(isinstance(y, Val) and y.is_poisoned for y in outputs) else outputs


def _attribute(name: str, proto: Any) -> Any:
    """A type becomes ONNX's number for it, and a shape a list with -1 for unknown sizes."""
    kind, value = proto.WhichOneof("value"), attribute_of(proto)
    if kind == "tensor":
        return array_of(value)
    if kind == "shape":
        value = None if value is None else [-1 if size is None else size for size in value]
    if kind == "func" or proto.list.func or proto.list.shape or proto.list.tensor:
        raise Refusal(f"its attribute {quoted(name)} has no ONNX form")
    if value == []:
        return ir.Attr(name, _EMPTY, ())
    if isinstance(value, list):
        return [int(item) if isinstance(item, int) else item for item in value]
    return int(value) if isinstance(value, int) else value


def _output_types(op_def: Any, raw: dict[str, Any], count: int) -> list[DataType]:
    if op_def is None:
        stated = next((raw[key] for key in ("Tout", "out_type", "dtype", "T") if key in raw), None)
        numbers = [] if stated is None else list(stated.list.type) or [stated.type] * count
    else:
        numbers = []
        for arg in op_def.output_arg:
            if arg.type_list_attr:
                numbers += raw[arg.type_list_attr].list.type
            else:
                repeats = raw[arg.number_attr].i if arg.number_attr else 1
                numbers += [raw[arg.type_attr].type if arg.type_attr else arg.type] * repeats
    types = list(map(dtype_of, numbers))
    if len(types) != count or DataType.UNDEFINED in types:
        raise Refusal(
            "the file does not state the types of its outputs. Add it with modelport.register"
        )
    return types
