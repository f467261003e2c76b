"""Reads from a graph what an output is: the type that it is computed in, and what it stands for."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from modelport.catalog.running import BRAIN, BYTES, FULL, HALF, NIBBLES, Arithmetic
from modelport.ir import DataType
from modelport.ir import graph as ir
from modelport.ir.attributes import subgraphs
from modelport.ir.program import Program

SHORT_FLOATS = {DataType.FLOAT16: HALF, DataType.BFLOAT16: BRAIN}
_RANDOM = ("Random", "Multinomial", "Bernoulli")
_MOVING = {"Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}


def nodes_behind(y: ir.Value) -> Iterator[ir.Node]:
    """The nodes whose values, and not only their sizes, reach `y`."""
    pending, seen = [y], set()
    while pending:
        node = pending.pop().producer()
        if node is not None and node not in seen and node.op_type not in ("Shape", "Size"):
            seen.add(node)
            yield node
            pending += [x for x in node.inputs if x is not None]
            pending += [end for inner in subgraphs(node) for end in inner.outputs]


def is_integer_layer(node: ir.Node) -> bool:
    """An operator that takes quantised weights as they are stored."""
    words = ("Integer", "NBits", "QLinear", "QGemm", "QAttention", "QEmbed", "DynamicQuantize")
    return node.op_type != "DynamicQuantizeLinear" and any(w in node.op_type for w in words)


def _is_decoded_weight(product: ir.Node) -> bool:
    """Stored int8 codes times their scales."""
    levels, scales = product.inputs
    cast = levels and levels.producer()
    codes = cast.inputs[0] if cast and cast.op_type == "Cast" else None
    is_stored = all(x is not None and x.const_value is not None for x in (codes, scales))
    return (
        is_stored
        and codes is not None
        and codes.dtype == DataType.INT8
        and len(codes.shape or ()) > 1
    )


def _of_node(node: ir.Node) -> Arithmetic:
    if node.op_type == "MatMulNBits":
        return NIBBLES if node.attributes.get_int("bits", 4) < 8 else BYTES
    if node.op_type == "DequantizeLinear" and (codes := node.inputs[0]) and codes.dtype:
        return NIBBLES if codes.dtype.bitwidth < 8 else BYTES
    if node.op_type.endswith("QuantizeLinear") or is_integer_layer(node):
        return BYTES
    if node.op_type == "Mul" and _is_decoded_weight(node):
        return BYTES
    types = (v.dtype for v in (*node.inputs, *node.outputs) if v is not None)
    return max((SHORT_FLOATS[t] for t in types if t in SHORT_FLOATS), default=FULL)


def arithmetic_of(y: ir.Value) -> Arithmetic:
    """The coarsest type on the way to `y`. What other outputs are computed in does not count."""
    return max(map(_of_node, nodes_behind(y)), default=FULL)


def folded_away(model: Program) -> Arithmetic:
    """The type of weights that a file stores in 16 bits, and that reading it made float32."""
    stored, read = (
        max(
            (SHORT_FLOATS.get(w.dtype, FULL) for w in form.graph.initializers.values() if w.dtype),
            default=FULL,
        )
        for form in (model.as_stated, model)
    )
    return stored if stored > read else FULL


def is_all_double(y: ir.Value) -> bool:
    types = {x.dtype for node in nodes_behind(y) for x in node.inputs if x is not None}
    return y.dtype == DataType.DOUBLE and DataType.FLOAT not in types


def is_random(y: ir.Value) -> bool:
    return any(
        node.op_type.startswith(_RANDOM) or (node.op_type == "Dropout" and len(node.inputs) > 2)
        for node in nodes_behind(y)
    )


def follows(y: ir.Value, inputs: Collection[ir.Value]) -> bool:
    """Whether the values of any of the inputs reach `y`."""
    return y in inputs or any(x in inputs for node in nodes_behind(y) for x in node.inputs)


def _moved_from(y: ir.Value) -> Iterator[ir.Value]:
    """`y`, and the earlier tensors that hold the same values."""
    yield y
    while (node := y.producer()) and node.op_type in _MOVING and (x := node.inputs[0]):
        yield (y := x)


def is_whole(y: ir.Value) -> bool:
    """Whether it holds counts or indices, even if as floats."""
    return any(x.dtype and not x.dtype.is_floating_point() for x in _moved_from(y))


def is_squashed(y: ir.Value) -> bool:
    """Runtimes approximate these functions, to an absolute error and not a relative one."""
    *_, origin = _moved_from(y)
    node = origin.producer()
    return node is not None and node.op_type in ("Elu", "Selu", "Sigmoid", "Softplus")


def _scalar(node: ir.Node, index: int) -> float | None:
    x = node.inputs[index] if index < len(node.inputs) else None
    if x is None or x.const_value is None or x.const_value.size != 1:
        return None
    return float(x.const_value.numpy().item())


def grid_of(node: ir.Node) -> tuple[float, float] | None:
    """The scale and zero point of a QuantizeLinear or DequantizeLinear that has one of each."""
    scale = _scalar(node, 1)
    return None if scale is None else (scale, _scalar(node, 2) or 0.0)


def zero_point_of(y: ir.Value) -> float | None:
    """The zero point if `y` holds quantised reals, or None for any other output."""
    while (node := y.producer()) and y.dtype and y.dtype.is_integer() and node.op_type != "Cast":
        if node.op_type == "QuantizeLinear":
            return _scalar(node, 2) or 0.0
        if node.op_type.startswith("QLinear"):
            places = {"QLinearConv": 7, "QLinearConcat": 1}
            return _scalar(node, places.get(node.op_type, len(node.inputs) - 1)) or 0.0
        same = [x for x in node.inputs if x is not None and x.dtype == y.dtype and x.producer()]
        if not same:
            break
        y = same[0]
    return None


def step_of(y: ir.Value) -> float:
    """The distance between the values that `y` can take, or 0 if it is not quantised."""
    if zero_point_of(y) is not None:
        return 1.0
    *_, origin = _moved_from(y)
    node = origin.producer()
    grid = grid_of(node) if node is not None and node.op_type == "DequantizeLinear" else None
    return grid[0] if grid else 0.0
