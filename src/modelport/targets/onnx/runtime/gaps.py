"""Cases that the standard defines and ONNX Runtime's kernels reject or get wrong."""

from __future__ import annotations

from modelport.ir import BOOL, INT32, INT64, STRING, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops import gathering
from modelport.ops.arithmetic import affine
from modelport.ops.axes import fixed_count
from modelport.passes.matching import made_by

rules = Rules()


@rules.on("Gather")
def _rows_of_strings(b: Builder, node: Node) -> Val | None:
    """It copies only the first string of each row, so single strings are gathered."""
    (x, indices), axis = node.inputs, node.attrs.get("axis", 0)
    if x.value.dtype != STRING or axis == -1 or len(x.shape or ()) == axis + 1:
        return None
    places = b.Reshape(
        b.Range(0, b.Size(x), 1), b.Shape(x), allowzero=1 if b.opsets[""] >= 14 else None
    )
    return b.Gather(b.Reshape(x, [-1]), b.Gather(places, indices, axis=axis))


@rules.on("Pad")
def _padded_strings(b: Builder, node: Node) -> Val | None:
    """It pads no strings, so their positions are padded instead."""
    x, fill = node.inputs[0], node.input(2)
    if x.value.dtype != STRING:
        return None
    positions = gathering.positions(b, b.shape(x))
    places = b.Pad(positions, node.inputs[1], -1, node.input(3), **node.attrs)
    texts = b.concat([b.reshape(x, -1), [""] if fill is None else b.reshape(fill, 1)])
    return b.Gather(texts, places)


@rules.on("Expand")
def _expanded_to_nothing(b: Builder, node: Node) -> Val | None:
    """Its optimiser drops an Expand that makes no axis longer, even if one goes from 1 to 0."""
    x, y = node.inputs[0], node.outputs[0]
    if not x.shape or not y.shape:
        return None
    axes = [axis for axis in range(-x.rank, 0) if (x.dims[axis], y.dims[axis]) == (1, 0)]
    none = [0] * len(axes)
    return b.Expand(b.slice(x, none, none, axes), node.inputs[1]) if axes else None


@rules.on("Relu")
def _relu_of_int64(b: Builder, node: Node) -> Val | None:
    return b.Max(node.inputs[0], 0) if node.inputs[0].value.dtype == INT64 else None


@rules.on("ReduceMax", "ReduceMin")
def _any_or_all_of_nothing(b: Builder, node: Node) -> Val | None:
    """It has no extreme of no booleans, so they are counted unless there are sure to be some."""
    x, *axes = node.inputs
    if x.value.dtype != BOOL or (x.shape is not None and fixed_count(x.dims)):
        return None

    def any_(flags: Val) -> Val:
        return b.cast(b.ReduceSum(b.cast(flags, INT32), *axes, **node.attrs), BOOL)

    if node.op_type == "ReduceMax":
        return any_(x)
    negation = made_by(x, "Not")
    return ~any_(negation.inputs[0] if negation else ~x)


@rules.on("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def _without_spread(b: Builder, node: Node) -> Val | None:
    """It ends its process on a deviation that is not positive, or limits in the wrong order."""
    attrs, seed = node.attrs, node.attrs.get("seed")
    scale, low, high = attrs.get("scale", 1.0), attrs.get("low", 0.0), attrs.get("high", 1.0)
    if scale > 0 and low <= high:
        return None
    shape = b.shape(node.inputs[0]) if node.inputs else b.vector(attrs["shape"])
    like = b.full(shape, 0, node.outputs[0].dtype)
    if node.op_type in ("RandomUniform", "RandomUniformLike"):
        return affine(b.RandomUniformLike(like, seed=seed), high - low, low)
    return affine(b.RandomNormalLike(like, seed=seed), scale, attrs.get("mean", 0.0))
