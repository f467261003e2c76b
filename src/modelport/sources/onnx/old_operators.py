"""Operators whose form or meaning was another before opset 21, and those that were retired."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ir.types import INT64_MAX

F = TypeVar("F", bound=Callable[..., Any])

# For each operator, the opset of its last change, and a function
# `(b, op_type, number of outputs, opset, *inputs, **attributes)` for the forms before it.
OLD_FORMS: dict[str, tuple[int, Callable[..., Any]]] = {}
RETIRED: dict[str, Callable[..., Val]] = {}


def _before(opset: int, *op_types: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        OLD_FORMS.update(dict.fromkeys(op_types, (opset, function)))
        return function

    return register


def _retired(op_type: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        RETIRED[op_type] = function
        return function

    return register


def _became_inputs(opset: int, op_types: str, *names: str) -> None:
    @_before(opset, *op_types.split())
    def convert(b: Builder, op: str, outputs: int, _: int, x: Val, **attrs: Any) -> list[Val]:
        moved = [attrs.pop(name, None) for name in names]
        return b.emit(op, [x, *(None if v == [] else v for v in moved)], attrs, outputs)


_became_inputs(10, "Slice", "starts", "ends", "axes")
_became_inputs(11, "Clip", "min", "max")
_became_inputs(11, "Pad", "pads", "value")
_became_inputs(13, "ReduceSum Squeeze Unsqueeze", "axes")
_became_inputs(18, "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean", "axes")
_became_inputs(18, "ReduceMin ReduceProd ReduceSumSquare", "axes")


@_before(10, "TopK")
def _top_k(b: Builder, op: str, outputs: int, _: int, x: Val, *, k: int, axis: int = -1) -> Any:
    return b.node(op, x, [k], outputs=2, axis=axis)


@_before(18, "Split")
def _split(
    b: Builder,
    op: str,
    outputs: int,
    _: int,
    x: Val,
    sizes: Any = None,
    *,
    axis: int = 0,
    split: Sequence[int] = (),
) -> list[Val]:
    sizes = list(split) or sizes
    parts = outputs if sizes is None else None
    return b.node(op, x, sizes, outputs=outputs, axis=axis, num_outputs=parts)


@_before(13, "Softmax", "LogSoftmax", "Hardmax")
def _softmax(b: Builder, op: str, outputs: int, _: int, x: Val, *, axis: int = 1) -> Val:
    """These worked on all the axes from `axis` on, taken as one."""
    if axis == -1 or (x.shape is not None and all(d == 1 for d in x.shape[axis:][1:])):
        return b.node(op, x, axis=axis)[0]
    return b.reshape(b.node(op, b.Flatten(x, axis=axis), axis=-1)[0], b.shape(x))


@_before(12, "Dropout")
def _dropout(b: Builder, op: str, outputs: int, opset: int, x: Val, *, ratio: float = 0.5) -> Any:
    y, *masks = b.node(op, x, np.float32(ratio), outputs=outputs)
    return [y, *(b.cast(mask, x.dtype) if opset < 10 else mask for mask in masks)]


@_before(14, "BatchNormalization")
def _batch_normalization(
    b: Builder, op: str, outputs: int, _: int, x: Val, *stats: Val, spatial: int = 1, **attrs: Any
) -> Val:
    if outputs > 1:
        raise Refusal("later opsets give other statistics in training mode")
    if spatial or all(s.shape is not None and s.rank == 1 for s in stats):
        return b.node(op, x, *stats, **attrs)[0]
    flat = [b.Reshape(s, [-1]) for s in stats]
    return b.reshape(b.node(op, b.Flatten(x), *flat, **attrs)[0], b.shape(x))


@_before(10, "Upsample")
def _upsample(
    b: Builder,
    op: str,
    outputs: int,
    _: int,
    x: Val,
    factors: Any = None,
    *,
    scales: Sequence[float] = (),
    mode: str = "nearest",
) -> Val:
    mode = "linear" if mode == "bilinear" else mode
    return _scaled(b, x, factors or b.const(scales, np.float32), mode, "floor")


def _scaled(b: Builder, x: Val, scales: Val, mode: str, rounding: str) -> Val:
    nearest = rounding if mode == "nearest" else None
    return b.Resize(
        x,
        None,
        scales,
        mode=mode,
        coordinate_transformation_mode="asymmetric",
        nearest_mode=nearest,
    )


@_before(13, "Resize")
def _resize(b: Builder, op: str, outputs: int, opset: int, x: Val, *rest: Any, **attrs: Any) -> Val:
    if opset == 10:
        [scales], mode = rest, attrs.get("mode", "nearest")
        known = scales.const
        if mode != "nearest" or (known is not None and known.min() >= 1):
            return _scaled(b, x, scales, mode, "floor")
        # Runtimes round up along an axis that shrinks, and down along one that grows.
        x = _scaled(b, x, b.Min(scales, 1.0), mode, "ceil")
        grows = known is None or known.max() > 1
        return _scaled(b, x, b.Max(scales, 1.0), mode, "floor") if grows else x
    if attrs.get("coordinate_transformation_mode") == "tf_half_pixel_for_nn":
        if (attrs.get("mode", "nearest"), attrs.get("nearest_mode")) != ("nearest", "floor"):
            raise Refusal("later opsets have no tf_half_pixel_for_nn")
        attrs.update(coordinate_transformation_mode="half_pixel", nearest_mode="round_prefer_ceil")
    return b.Resize(x, *(None if v is None or v.shape == (0,) else v for v in rest), **attrs)


@_before(11, "Scatter")
def _scatter(b: Builder, op: str, outputs: int, _: int, *inputs: Val, axis: int = 0) -> Val:
    return b.ScatterElements(*inputs, axis=axis)


@_before(16, "RoiAlign")
def _roi_align(b: Builder, op: str, outputs: int, _: int, *inputs: Val, **attrs: Any) -> Val:
    return b.RoiAlign(*inputs, coordinate_transformation_mode="output_half_pixel", **attrs)


@_before(20, "GridSample")
def _grid_sample(
    b: Builder, op: str, outputs: int, _: int, *inputs: Val, mode: str = "bilinear", **attrs: Any
) -> Val:
    return b.GridSample(*inputs, mode=mode.removeprefix("bi"), **attrs)


@_before(20, "DFT")
def _dft(
    b: Builder, op: str, outputs: int, _: int, x: Val, n: Any = None, *, axis: int = 1, **attrs: Any
) -> Val:
    return b.DFT(x, n, axis, **attrs)


@_before(21, "GroupNormalization")
def _group_normalization(
    b: Builder, op: str, outputs: int, _: int, x: Val, *affine: Val, num_groups: int, **attrs: Any
) -> Val:
    """The scale and the bias were given for each group, not for each channel."""
    group_of = b.arange(b.dim(x, 1)) / (b.dim(x, 1) / num_groups)
    per_channel = [b.Gather(weight, group_of) for weight in affine]
    return b.GroupNormalization(x, *per_channel, num_groups=num_groups, **attrs)


@_retired("Affine")
def _affine(b: Builder, x: Val, *, alpha: float = 1.0, beta: float = 0.0) -> Val:
    return x * alpha + beta


@_retired("Scale")
def _scale(b: Builder, x: Val, *, scale: float = 1.0) -> Val:
    return x * scale


@_retired("ImageScaler")
def _image_scaler(b: Builder, x: Val, *, scale: float = 1.0, bias: Sequence[float] = ()) -> Val:
    return x * scale + np.reshape(bias, (-1, 1, 1)).tolist() if bias else x * scale


@_retired("Crop")
def _crop(b: Builder, x: Val, *, border: Sequence[int], scale: Sequence[int] = ()) -> Val:
    left, top, right, bottom = border
    ends = [top + scale[0], left + scale[1]] if scale else [-bottom, -right]
    return b.slice(x, [top, left], ends if scale else [end or INT64_MAX for end in ends], [2, 3])


@_retired("DynamicSlice")
def _dynamic_slice(b: Builder, x: Val, *bounds: Val) -> Val:
    return b.Slice(x, *bounds)


@_retired("ParametricSoftplus")
def _parametric_softplus(b: Builder, x: Val, *, alpha: float, beta: float) -> Val:
    return b.Softplus(x * beta) * alpha


@_retired("ScaledTanh")
def _scaled_tanh(b: Builder, x: Val, *, alpha: float, beta: float) -> Val:
    return b.Tanh(x * beta) * alpha


@_retired("ThresholdedRelu")
def _thresholded_relu(b: Builder, x: Val, *, alpha: float = 1.0) -> Val:
    return b.ThresholdedRelu(x, alpha=alpha)


@_retired("MeanVarianceNormalization")
def _mean_variance(
    b: Builder, x: Val, *, across_channels: int = 0, normalize_variance: int = 1
) -> Val:
    axes = [0, 1, 2, 3] if across_channels else [0, 2, 3]
    if normalize_variance:
        return b.MeanVarianceNormalization(x, axes=axes)
    return x - b.ReduceMean(x, axes)
