"""Joins built-in operators that one of them can do alone.

FULLY_CONNECTED -> ADD -> RELU   becomes        FULLY_CONNECTED
CAST to int64 -> CAST to int32   becomes        nothing
"""

from __future__ import annotations

from modelport.ir import FLOAT, INT32, INT64, Node, Val
from modelport.ir.editing import Rules
from modelport.ir.program import Program
from modelport.ir.widening import WIDER
from modelport.passes import duplicates
from modelport.passes.matching import either_way, made_by, private, same_shape
from modelport.targets.tflite.kernels import DOMAIN, own
from modelport.targets.tflite.selection import select
from modelport.targets.tflite.selector import Selector

RESHAPING = own("EXPAND_DIMS", "RESHAPE", "SQUEEZE")
_ACTIVATING = own(
    *("ADD", "AVERAGE_POOL_2D", "CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "DIV"),
    *("FULLY_CONNECTED", "MAX_POOL_2D", "MUL", "SUB", "TRANSPOSE_CONV"),
)
rules = Rules()


def fuse(model: Program) -> None:
    b = Selector(model)
    b.apply(Rules(duplicates.merging(DOMAIN), rules))
    finish(b, model)


def finish(b: Selector, model: Program) -> None:
    select(b, model.graph)  # an output that has lost its node has been given an Identity
    b.finish()


def rebuilt(b: Selector, node: Node, *inputs: Val | None, **changes: object) -> Val:
    y, name = node.outputs[0], node.node.op_type
    return b.exactly(name, inputs or node.inputs, [(y.dtype, y.shape)], **node.attrs | changes)[0]


def is_weight(x: Val | None) -> bool:
    stored = made_by(x, *own("DEQUANTIZE"))
    return x is not None and (x.is_const or (stored is not None and stored.inputs[0].is_const))


@rules.on(*own("RELU", "RELU6", "RELU_N1_TO_1"))
def _activation(b: Selector, node: Node) -> Val | None:
    reshape = private(node.inputs[0], *RESHAPING)
    kernel = private((reshape or node).inputs[0], *_ACTIVATING)
    if kernel is None or "activation" in kernel.attrs:
        return None
    y = rebuilt(b, kernel, activation=node.node.op_type)
    return rebuilt(b, reshape, y, *reshape.inputs[1:]) if reshape else y


@rules.on(*own("ADD"))
def _bias(b: Selector, node: Node) -> Val | None:
    for x, bias in either_way(node):
        dense = private(x, *own("FULLY_CONNECTED"))
        if dense is None or dense.input(2) or "activation" in dense.attrs:
            continue
        if bias.is_const and same_shape(x, node.outputs[0]) and set(bias.dims[:-1]) == {1}:
            bias = b.stored(b.reshape(bias, -1))
        if is_weight(bias) and bias.shape == x.dims[-1:]:
            return rebuilt(b, dense, *dense.inputs[:2], bias, **node.attrs)
    return None


@rules.on(*own("CAST"))
def _casts(b: Selector, node: Node) -> Val | None:
    x, y = node.inputs[0], node.outputs[0]
    before = made_by(x, *own("CAST"))
    if before is None:
        return None
    source: Val = before.inputs[0]
    # A model in float16 is computed in float32, and need not round after each step.
    only_rounds = before.attrs.get("narrows") and source.dtype == y.dtype == FLOAT
    only_rounds = only_rounds and x.dtype.is_floating_point()
    if not only_rounds and x.dtype not in WIDER.get(source.dtype, ()):
        return None
    if source.dtype == y.dtype:
        return source
    return rebuilt(b, node, source) if x.dtype.is_integer() == source.dtype.is_integer() else None


@rules.on(*own("GATHER"))
def _narrow_indices(b: Selector, node: Node) -> Val | None:
    widened = made_by(node.inputs[1], *own("CAST"))
    if widened is None or widened.inputs[0].dtype != INT32 or node.inputs[1].dtype != INT64:
        return None
    return rebuilt(b, node, node.inputs[0], widened.inputs[0])


@rules.on(*RESHAPING)
def _reshapes(b: Selector, node: Node) -> Val | None:
    before = made_by(node.inputs[0], *RESHAPING)
    if before is None:
        return None
    if same_shape(before.inputs[0], node.outputs[0]):
        return b.const(before.inputs[0])
    is_absolute = node.node.op_type == "RESHAPE"
    return rebuilt(b, node, before.inputs[0], node.inputs[1]) if is_absolute else None


@rules.on(*RESHAPING)
def _reduction_that_drops_its_axes(b: Selector, node: Node) -> Val | None:
    x, y = node.inputs[0], node.outputs[0]
    before = private(x, *own("MEAN", "REDUCE_MAX", "REDUCE_MIN", "SUM"))
    if not before or not before.attrs["keep_dims"] or not before.inputs[1].is_const or not x.shape:
        return None
    axes = [axis % x.rank for axis in before.inputs[1].ints("")]
    if y.shape != tuple(size for axis, size in enumerate(x.dims) if axis not in axes):
        return None
    return b.exactly(before.node.op_type, before.inputs, [(y.dtype, y.shape)], keep_dims=0)[0]
