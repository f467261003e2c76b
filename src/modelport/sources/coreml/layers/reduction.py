"""Reductions, sorting and normalisation."""

from __future__ import annotations

from typing import Any

from modelport.ir import Builder, Val
from modelport.ops import cumulative, reduction
from modelport.ops.axes import axis_of
from modelport.ops.normalization import scale_channels, standardize
from modelport.sources.coreml.common import Ints, integers, on_images, op, pick
from modelport.sources.coreml.ops import reduction as ops
from modelport.sources.coreml.weights import weight

_MODES = {
    "AVG": "ReduceMean",
    "L1": "ReduceL1",
    "L2": "ReduceL2",
    "MAX": "ReduceMax",
    "MIN": "ReduceMin",
    "PROD": "ReduceProd",
    "SUM": "ReduceSum",
    "SUMSQUARE": "ReduceSumSquare",
}
_REDUCTIONS = {
    "reduceL1": "ReduceL1",
    "reduceL2": "ReduceL2",
    "reduceLogSum": "ReduceLogSum",
    "reduceLogSumExp": "ReduceLogSumExp",
    "reduceMax": "ReduceMax",
    "reduceMean": "ReduceMean",
    "reduceMin": "ReduceMin",
    "reduceProd": "ReduceProd",
    "reduceSum": "ReduceSum",
    "reduceSumSquare": "ReduceSumSquare",
}
_AXES = {"C": -3, "H": -2, "W": -1}


@op("reduce")
def reduce(
    b: Builder, x: Val, *, mode: str = "SUM", axis: str = "CHW", epsilon: float = 0.0
) -> Val:
    axes = [axis_of(x, _AXES[letter]) for letter in axis]
    if mode == "ARGMAX":
        [only] = axes
        return b.ArgMax(x, axis=only)
    if mode == "LOGSUM":  # unlike reduceLogSum, the sum of the logarithms
        return b.ReduceSum(b.Log(x + (epsilon or 1e-6)), axes)
    return reduction.reduce(b, pick(_MODES, mode, "mode"), x, axes, keep_dims=True)


@op(*_REDUCTIONS)
def reduce_nd(
    b: Builder,
    x: Val,
    *,
    op_type: str,
    axes: Ints = (),
    keepDims: bool = False,
    reduceAll: bool = False,
) -> Val:
    chosen = range(x.rank) if reduceAll or not axes else axes
    return reduction.reduce(b, _REDUCTIONS[op_type], x, chosen, keepDims)


@op("argMax", "argMin")
def reduce_arg(b: Builder, x: Val, *, op_type: str, axis: int = 0, removeDim: bool = False) -> Val:
    function = ops.reduce_argmax if op_type == "argMax" else ops.reduce_argmin
    return function(b, x, axis=axis, keep_dims=not removeDim)


@op("topK")
def top_k(
    b: Builder, x: Val, k: Val | None = None, *, axis: int = 0, K: int = 0, useBottomK: bool = False
) -> list[Val]:
    return ops.topk(b, x, integers(b, k or b.const(K)), axis=axis, ascending=useBottomK)


@op("argSort")
def arg_sort(b: Builder, x: Val, *, axis: int = 0, descending: bool = False) -> Val:
    return ops.argsort(b, x, axis=axis, ascending=not descending)


@op("cumSum")
def cum_sum(
    b: Builder,
    x: Val,
    given_axis: Val | None = None,
    *,
    axis: int = 0,
    excludeFinalSum: bool = False,
    reverse: bool = False,
) -> Val:
    along = integers(b, given_axis or b.const(axis))
    return cumulative.cumsum(b, x, along, exclusive=excludeFinalSum, reverse=reverse)


@op("softmax")
def softmax(b: Builder, x: Val) -> Val:
    return b.Softmax(x, axis=axis_of(x, -3))


@op("softmaxND")
def softmax_nd(b: Builder, x: Val, *, axis: int = 0) -> Val:
    return b.Softmax(x, axis=axis)


@op("batchnorm")
def batch_norm(
    b: Builder,
    x: Val,
    *,
    channels: int,
    gamma: Any,
    beta: Any,
    mean: Any = None,
    variance: Any = None,
    epsilon: float = 0.0,
    computeMeanVar: bool = False,
    instanceNormalization: bool = False,
) -> Val:
    scale, shift = weight(b, "gamma", gamma, [channels]), weight(b, "beta", beta, [channels])
    epsilon = epsilon or 1e-5

    def normalized(y: Val) -> Val:
        if not computeMeanVar:
            centre = weight(b, "mean", mean, [channels], is_buffer=True)
            spread = weight(b, "variance", variance, [channels], is_buffer=True)
            return b.BatchNormalization(y, scale, shift, centre, spread, epsilon=epsilon)
        if instanceNormalization:
            return b.InstanceNormalization(y, scale, shift, epsilon=epsilon)
        return scale_channels(b, standardize(b, y, [0, 2, 3], epsilon), scale, shift)

    return on_images(b, x, normalized)


@op("mvn")
def mean_variance(
    b: Builder,
    x: Val,
    *,
    acrossChannels: bool = False,
    normalizeVariance: bool = False,
    epsilon: float = 0.0,
) -> Val:
    axes = list(range(axis_of(x, -3 if acrossChannels else -2), x.rank))
    if normalizeVariance:
        return standardize(b, x, axes, epsilon or 1e-6)
    return x - b.ReduceMean(x, axes)


@op("l2normalize")
def l2_normalize(b: Builder, x: Val, *, epsilon: float = 0.0) -> Val:
    return ops.l2_norm(b, x, epsilon=epsilon or 1e-6)


@op("lrn")
def lrn(
    b: Builder, x: Val, *, localSize: int, alpha: float = 0.0, beta: float = 0.0, k: float = 0.0
) -> Val:
    return on_images(
        b,
        x,
        lambda y: ops.local_response_norm(b, y, size=localSize, alpha=alpha, beta=beta, k=k or 1),
    )


@op("layerNormalization")
def layer_normalization(
    b: Builder, x: Val, *, normalizedShape: Ints, gamma: Any, beta: Any, eps: float = 0.0
) -> Val:
    scale, shift = (
        weight(b, *named, normalizedShape) for named in (("gamma", gamma), ("beta", beta))
    )
    return b.LayerNormalization(x, scale, shift, axis=-len(normalizedShape), epsilon=eps)
