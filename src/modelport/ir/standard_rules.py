"""The types and shapes that ONNX's own rules infer. Asking is slow, so answers are remembered."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import onnx

from modelport.ir import traits
from modelport.ir.graph import Attr
from modelport.ir.schemas import Schema
from modelport.ir.serialization import write_attribute
from modelport.ir.traits import Trait
from modelport.ir.types import STRING, Dim, Shape, Type, read_type, write_type
from modelport.ir.val import Val

# Literals up to this many elements fold at once. Others wait for the writer.
MAX_IMMEDIATE = 1024

# Operators whose output shape depends on the values of an input, and the first such input.
_SHAPED_BY_VALUE = {
    **dict.fromkeys(("BlackmanWindow", "ConstantOfShape", "HammingWindow", "HannWindow"), 0),
    **dict.fromkeys(("MelWeightMatrix", "Range"), 0),
    **dict.fromkeys(("AffineGrid", "CenterCropPad", "Col2Im", "DFT", "Expand", "OneHot"), 1),
    **dict.fromkeys(("Pad", "Reshape", "Resize", "STFT", "Slice", "Split", "SplitToSequence"), 1),
    **dict.fromkeys(("Squeeze", "Tile", "TopK", "Unsqueeze", "Upsample"), 1),
}
# Operators that only pass sizes on, and compute none.
_PASSING_SIZES = {*traits.standard(Trait.UNARY | Trait.BROADCASTING), "Transpose", "Unsqueeze"}
_PLAIN = (int, float, str, tuple)

# Each input's type and shape, with its values if they decide a shape.
Operands = tuple[tuple[Type, Shape | None, bytes | None] | None, ...]
Results = list[tuple[Type, tuple[Dim | None, ...] | None]]


def standard_results(
    schema: Schema, inputs: Sequence[Val | None], attrs: Sequence[Attr], outputs: int
) -> Results:
    """The type and shape of each output, or ONNX's own exception."""
    op_type = schema.name
    first_value = 1 if op_type.startswith("Reduce") else _SHAPED_BY_VALUE.get(op_type, len(inputs))
    operands: list[Any] = [x and (x.value.type, x.value.shape, None) for x in inputs]
    for index in range(first_value, len(inputs)):
        tensor = None if (x := inputs[index]) is None else x.value.const_value
        if x and tensor is not None and tensor.size <= MAX_IMMEDIATE and tensor.dtype != STRING:
            operands[index] = x.value.type, x.value.shape, tensor.tobytes()
    is_plain = not schema.domain
    for attr in attrs:  # tensors and trees would stay in the cache
        is_plain = is_plain and isinstance(attr.value, _PLAIN)
    if is_plain:
        return _recalled(schema, tuple(operands), tuple(attrs), outputs)
    numbered, dims = _numbered(tuple(operands), sizes_too=False)
    return _restored(_ask(schema, numbered, tuple(attrs), outputs), dims)


@lru_cache(maxsize=8192)
def _recalled(schema: Schema, operands: Operands, attrs: tuple[Attr, ...], outputs: int) -> Results:
    if schema.name in _PASSING_SIZES:  # one answer serves all sizes, unless they may conflict
        numbered, dims = _numbered(operands, sizes_too=True)
        results = _restored(_ask_once(schema, numbered, attrs, outputs), dims)
        if all(shape is not None and None not in shape for _, shape in results):
            return results
    numbered, dims = _numbered(operands, sizes_too=False)
    return _restored(_ask_once(schema, numbered, attrs, outputs), dims)


def _numbered(operands: Operands, sizes_too: bool) -> tuple[Operands, dict[str, Dim]]:
    """The operands with symbols numbered by first appearance, and what each number stands for."""
    numbers: dict[Dim, str] = {}

    def shown(dim: Dim) -> Dim:
        is_hidden = isinstance(dim, str) or (sizes_too and dim != 1)
        return numbers.setdefault(dim, str(len(numbers))) if is_hidden else dim

    numbered = [
        x
        if x is None or x[1] is None or x[2] is not None
        else (x[0], tuple(map(shown, x[1])), None)
        for x in operands
    ]
    return tuple(numbered), {number: dim for dim, number in numbers.items()}


def _restored(results: Results, dims: dict[str, Dim]) -> Results:
    return [
        (type_, shape and tuple([dims.get(d) if isinstance(d, str) else d for d in shape]))
        for type_, shape in results
    ]


def _ask(schema: Schema, operands: Operands, attrs: tuple[Attr, ...], outputs: int) -> Results:
    names = ["" if operand is None else f"in{index}" for index, operand in enumerate(operands)]
    results = [f"out{index}" for index in range(outputs)]
    node = onnx.NodeProto(op_type=schema.name, domain=schema.domain, input=names, output=results)
    for attr in attrs:
        write_attribute(node.attribute.add(), attr)
    types, data = {}, {}
    for name, operand in zip(names, operands, strict=True):
        if operand is not None:
            type_, shape, raw = operand
            types[name] = onnx.TypeProto()
            write_type(types[name], type_, shape)
            if raw is not None:
                sizes = map(int, shape or ())
                data[name] = onnx.TensorProto(data_type=type_.dtype, dims=sizes, raw_data=raw)
    imports = [onnx.OperatorSetIdProto(domain=schema.domain, version=schema.opset)]
    found = onnx.shape_inference.infer_node_outputs(
        schema.definition, node, types, data, None, imports
    )
    return [read_type(found[name]) if name in found else (None, None) for name in results]


_ask_once = lru_cache(maxsize=8192)(_ask)
