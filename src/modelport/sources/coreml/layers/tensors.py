"""Layers that make, regroup and index tensors of any rank."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Builder, Val
from modelport.ops.axes import along, axis_of, fixed_count
from modelport.sources.coreml.common import Ints, integers, op
from modelport.sources.coreml.ops import detection, indexing, random, shaping

op("getShape")(shaping.shape_of)
op("expandDims")(shaping.expand_dims)
op("whereNonZero")(indexing.non_zero)
op("gather")(indexing.gather)
op("gatherAlongAxis")(indexing.gather_along_axis)
op("gatherND")(indexing.gather_nd)
op("concatND")(shaping.concat)
op("stack")(shaping.stack)


def _shape(b: Builder, op_type: str, source: Val | None, stated: Ints) -> Val:
    """The shape that a layer takes from its fields, from another blob, or from a blob's values."""
    if (source is None) != op_type.endswith("Static"):
        raise Refusal("it has the wrong number of inputs")
    if source is None:
        return b.vector(stated)
    return b.shape(source) if op_type.endswith("Like") else b.vector(integers(b, source))


@op("fillLike", "fillStatic", "fillDynamic")
def fill(
    b: Builder,
    source: Val | None = None,
    *,
    op_type: str,
    value: float = 0.0,
    targetShape: Ints = (),
) -> Val:
    return b.full(_shape(b, op_type, source, targetShape), value, FLOAT)


@op(
    "broadcastToLike",
    "broadcastToStatic",
    "broadcastToDynamic",
    "reshapeLike",
    "reshapeStatic",
    "reshapeDynamic",
)
def reshape(
    b: Builder, x: Val, source: Val | None = None, *, op_type: str, targetShape: Ints = ()
) -> Val:
    shape = _shape(b, op_type, source, targetShape)
    y = b.reshape(x, shape) if op_type.startswith("reshape") else b.Expand(x, shape)
    rank = fixed_count(shape.dims)
    return y if y.shape is not None or rank is None else b.declare(y, shape=[None] * rank)


@op(
    "randomNormalLike",
    "randomNormalStatic",
    "randomNormalDynamic",
    "randomUniformLike",
    "randomUniformStatic",
    "randomUniformDynamic",
    "randomBernoulliLike",
    "randomBernoulliStatic",
    "randomBernoulliDynamic",
)
def draw(
    b: Builder,
    source: Val | None = None,
    *,
    op_type: str,
    outputShape: Ints = (),
    seed: int = 0,
    mean: float = 0.0,
    stdDev: float = 0.0,
    minVal: float = 0.0,
    maxVal: float = 0.0,
    prob: float = 0.0,
) -> Val:
    shape = _shape(b, op_type, source, outputShape)
    if "Normal" in op_type:
        return random.normal(b, shape, mean=mean, stddev=stdDev, seed=seed)
    if "Uniform" in op_type:
        return random.uniform(b, shape, low=minVal, high=maxVal, seed=seed)
    return random.bernoulli(b, shape, prob=prob, seed=seed)


@op("categoricalDistribution")
def categorical(
    b: Builder,
    x: Val,
    *,
    numSamples: int,
    seed: int = 0,
    isLogits: bool = False,
    eps: float = 1e-10,
    temperature: float = 1.0,
) -> Val:
    logits = x if isLogits else b.Log(x + eps)
    return random.categorical(b, logits / temperature, size=numSamples, seed=seed)


@op("rangeStatic", "rangeDynamic")
def range_(
    b: Builder,
    *given: Val,
    endValue: float = 0.0,
    startValue: float = 0.0,
    stepSizeValue: float = 0.0,
) -> Val:
    stated = [b.const(value, FLOAT) for value in (endValue, startValue, stepSizeValue)]
    end, start, step = [*given, *stated[len(given) :]]
    return shaping.range_1d(b, start, end, step)


@op("oneHot")
def one_hot(
    b: Builder,
    x: Val,
    size: Val | None = None,
    *,
    oneHotVectorSize: int = 0,
    axis: int = 0,
    onValue: float = 0.0,
    offValue: float = 0.0,
) -> Val:
    depth = integers(b, size or b.const(oneHotVectorSize))
    return shaping.one_hot(b, integers(b, x), depth, b.const(onValue), b.const(offValue), axis=axis)


@op("rankPreservingReshape")
def rank_preserving_reshape(b: Builder, x: Val, *, targetShape: Ints) -> Val:
    return shaping.reshape(b, x, b.vector(targetShape))


@op("flattenTo2D")
def flatten_to_2d(b: Builder, x: Val, *, axis: int = 0) -> Val:
    return b.Flatten(x, axis=axis)


@op("squeeze")
def squeeze(b: Builder, x: Val, *, axes: Ints = (), squeezeAll: bool = False) -> Val:
    if squeezeAll and fixed_count(x.dims) is None:
        # Which axes go is known only at run time. A blob keeps at least one.
        sizes = b.Shape(b.Squeeze(x))
        return b.Reshape(
            x, b.slice(b.pad(sizes, [0], [1], value=1), 0, b.Max(b.Shape(sizes), 1), 0)
        )
    return shaping.squeeze(b, x, axes=None if squeezeAll else axes)


@op("transpose")
def transpose(b: Builder, x: Val, *, axes: Ints) -> Val:
    return b.transpose(x, axes)


@op("splitND", harmless=["numSplits"])
def split(b: Builder, x: Val, *, outputs: int, axis: int = 0, splitSizes: Ints = ()) -> list[Val]:
    """If the parts cannot be equal, each of the first ones is longer by 1."""
    length = x.dims[axis_of(x, axis)]
    if splitSizes or (isinstance(length, int) and length % outputs == 0):
        return b.split(x, splitSizes or outputs, axis)
    sizes = (b.dim(x, axis) + list(range(outputs))[::-1]) / outputs
    return b.node("Split", x, sizes, outputs=outputs, axis=axis)


@op("tile")
def tile(b: Builder, x: Val, given: Val | None = None, *, reps: Ints = ()) -> Val:
    return shaping.tile_(b, x, integers(b, given or b.vector(reps)))


@op("constantPad")
def constant_pad(
    b: Builder,
    x: Val,
    given: Val | None = None,
    *,
    value: float = 0.0,
    padAmounts: Ints = (),
    padToGivenOutputSizeMode: bool = False,
) -> Val:
    amounts = integers(b, given or b.vector(padAmounts))
    before, after = amounts[::2], amounts[1::2]
    if padToGivenOutputSizeMode:
        before, after = (b.Max(sizes - b.shape(x), 0) for sizes in (before, after))
    return b.pad(x, before, after, value=value or None)


@op("reverse")
def reverse(b: Builder, x: Val, *, reverseDim: Sequence[bool] = ()) -> Val:
    axes = [axis for axis, is_reversed in enumerate(reverseDim) if is_reversed]
    return shaping.reverse(b, x, axes=axes if reverseDim else None)


@op("reverseSeq")
def reverse_seq(
    b: Builder, x: Val, lengths: Val, *, batchAxis: int = 0, sequenceAxis: int = 0
) -> Val:
    counts = integers(b, lengths)
    return shaping.reverse_sequence(b, x, counts, seq_axis=sequenceAxis, batch_axis=batchAxis)


@op("matrixBandPart")
def matrix_band_part(b: Builder, x: Val, *, numLower: int = 0, numUpper: int = 0) -> Val:
    return shaping.band_part(b, x, lower=numLower, upper=numUpper)


@op("upperTriangular", "lowerTriangular")
def triangular(b: Builder, x: Val, *, op_type: str, k: int = 0) -> Val:
    return b.Trilu(x, k, upper=int(op_type == "upperTriangular"))


@op("sliceStatic", "sliceDynamic")
def strided_slice(
    b: Builder,
    x: Val,
    *given: Val,
    beginIds: Ints = (),
    endIds: Ints = (),
    strides: Ints = (),
    beginMasks: Sequence[bool] = (),
    endMasks: Sequence[bool] = (),
    squeezeMasks: Sequence[bool] = (),
) -> Val:
    """Further inputs replace the fields, in the order of this signature."""
    stated = (beginIds, endIds, strides, beginMasks, endMasks, squeezeMasks)
    begin, end, step, *masks = [*given, *(b.vector(v) for v in stated[len(given) :])]
    from_start, to_end, is_index = ([bool(n) for n in mask.ints("its masks")] for mask in masks)
    from_start = [flag and not any(is_index[i : i + 1]) for i, flag in enumerate(from_start)]
    return indexing.slice_by_index(
        b, x, begin, end, step, begin_mask=from_start, end_mask=to_end, squeeze_mask=is_index
    )


@op("sliceBySize")
def slice_by_size(b: Builder, x: Val, begin: Val, *, size: int = 0, axis: int = 0) -> Val:
    return along(x, axis, b.scalar(integers(b, begin)) + b.arange(size))


@op("slidingWindows")
def sliding_windows(b: Builder, x: Val, *, windowSize: int, step: int, axis: int = 0) -> Val:
    return indexing.sliding_windows(b, x, axis=axis, size=windowSize, stride=step)


@op("scatter", "scatterAlongAxis", "scatterND")
def scatter(
    b: Builder,
    x: Val,
    indices: Val,
    updates: Val,
    *,
    op_type: str,
    axis: int = 0,
    mode: str = "SCATTER_UPDATE",
) -> Val:
    mode = mode.removeprefix("SCATTER_").lower()
    if op_type == "scatterND":
        return indexing.scatter_nd(b, x, indices, updates, mode=mode)
    function = indexing.scatter if op_type == "scatter" else indexing.scatter_along_axis
    return function(b, x, indices, updates, axis=axis, mode=mode)


@op("NonMaximumSuppression")
def suppress(
    b: Builder,
    boxes: Val,
    scores: Val,
    *given: Val,
    iouThreshold: float = 0.0,
    scoreThreshold: float = 0.0,
    maxBoxes: int = 0,
    perClassSuppression: bool = False,
) -> list[Val]:
    stated: list[Any] = [iouThreshold, scoreThreshold, maxBoxes]
    stated[: len(given)] = given
    iou, floor, most = stated
    return detection.padded_suppression(b, boxes, scores, iou, floor, most, perClassSuppression)
