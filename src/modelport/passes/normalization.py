"""Recognises normalisation, however the source spelled it out.

(x - mean) / Sqrt(variance + epsilon) * scale + bias      becomes       LayerNormalization
x * inverse + (bias - mean * inverse)                     becomes       LayerNormalization
x / Sqrt(mean(x * x) + epsilon) * scale                   becomes       RMSNormalization
BatchNormalization without weights -> Mul -> Add          becomes       BatchNormalization
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modelport.ir import FLOAT, FLOAT16, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops.axes import fixed_count
from modelport.ops.normalization import RMS_NORMALIZATION, rms_norm
from modelport.passes.matching import (
    const_axes,
    either_way,
    is_all,
    made_by,
    number,
    perm_of,
    private,
)

rules, without_mean = Rules(), Rules()

Measure = Callable[[Val], tuple[Val, tuple[int, ...]] | None]  # what `y` is the spread of


@dataclass(frozen=True)
class _Moments:
    x: Val
    axes: tuple[int, ...]
    epsilon: float


def _mean_of(y: Val) -> tuple[Val, tuple[int, ...]] | None:
    node = made_by(y, "ReduceMean")
    if node is None or not node.inputs[0].shape:
        return None
    axes = tuple(sorted(const_axes(node, 1, node.inputs[0].rank) or ()))
    # Without its leading axes, a mean broadcasts as it does with them.
    broadcasts_back = node.attrs.get("keepdims", 1) or axes == tuple(range(len(axes)))
    return (node.inputs[0], axes) if axes and broadcasts_back else None


def _centred(y: Val) -> tuple[Val, tuple[int, ...]] | None:
    """The tensor and axes, if `y` is that tensor less its mean."""
    node = made_by(y, "Sub")
    mean = _mean_of(node.inputs[1]) if node else None
    return mean if node and mean and mean[0] == node.inputs[0] else None


def _squared(y: Val) -> Val | None:
    node = made_by(y, "Mul", "Pow")
    if node and (
        node.inputs[0] == node.inputs[1] if node.op_type == "Mul" else number(node.inputs[1]) == 2
    ):
        return node.input(0)
    return None


def _mean_square(y: Val) -> tuple[Val, tuple[int, ...]] | None:
    mean = _mean_of(y)
    root = _squared(mean[0]) if mean else None
    return (root, mean[1]) if mean and root else None


def _variance(y: Val) -> tuple[Val, tuple[int, ...]] | None:
    """The mean square of deviations, or the mean square less the square of the mean."""
    floor = made_by(y, "Max", "Relu")
    if floor and list(map(number, floor.inputs[1:])) in ([], [0]):
        y = floor.inputs[0]
    difference = made_by(y, "Sub")
    square = _mean_square(difference.inputs[0] if difference else y)
    centred = _centred(square[0]) if square else None
    centred = centred if square and centred and centred[1] == square[1] else None
    if difference is None:
        return centred
    mean = _squared(difference.inputs[1])
    return centred or square if mean and _mean_of(mean) == square else None


def _spread(y: Val, measure: Measure) -> _Moments | None:
    """The moments, if `y` is variance + epsilon."""
    for variance, constant in either_way(made_by(y, "Add")):
        if (epsilon := number(constant)) is not None and (found := measure(variance)):
            return _Moments(*found, epsilon)
    return None


def _deviation(y: Val, measure: Measure = _variance) -> _Moments | None:
    node = made_by(y, "Sqrt")
    return _spread(node.inputs[0], measure) if node else None


def _inverse(y: Val, measure: Measure = _variance) -> tuple[_Moments, Val | None] | None:
    """The moments and the scale, if `y` is scale / deviation."""
    for factor, scale in [(y, None), *either_way(made_by(y, "Mul"))]:
        node, moments = made_by(factor, "Reciprocal", "Div", "Pow"), None
        if node is None or (scale is not None and not scale.is_const):
            continue
        if node.op_type == "Pow":
            moments = _spread(node.inputs[0], measure) if number(node.inputs[1]) == -0.5 else None
        elif node.op_type == "Reciprocal" or number(node.inputs[0]) == 1:
            moments = _deviation(node.inputs[-1], measure)
        if moments:
            return moments, scale
    return None


def _normalized(b: Builder, moments: _Moments, scale: Val | None, bias: Val | None) -> Val | None:
    x, dims = moments.x, moments.x.dims
    first = min((axis for axis in moments.axes if dims[axis] != 1), default=moments.axes[-1])
    is_trailing = all(axis in moments.axes or dims[axis] == 1 for axis in range(first, x.rank))
    if (
        x.value.dtype not in (FLOAT, FLOAT16)
        or not is_trailing
        or not all(isinstance(d, int) for d in dims[first:])
    ):
        return None
    ones = b.full(dims[first:], 1, x.dtype)
    y = b.LayerNormalization(x, ones, axis=first - x.rank, epsilon=moments.epsilon)
    y = y if scale is None else y * scale
    return y if bias is None else y + bias


@rules.on("Div", "Mul")
def _centred_and_scaled(b: Builder, node: Node) -> Val | None:
    for top, other in list(either_way(node))[: 2 if node.op_type == "Mul" else 1]:
        if centred := _centred(top):
            moments, scale = (
                (_deviation(other), None)
                if node.op_type == "Div"
                else _inverse(other) or (None, None)
            )
            if moments and (moments.x, moments.axes) == centred:
                return _normalized(b, moments, scale, None)
    return None


def _is_scaled_mean(y: Val, inverse: Val, moments: _Moments, negated: bool) -> bool:
    for mean, factor in either_way(made_by(y, "Mul")):
        negation = made_by(mean, "Neg")
        if factor == inverse and (negation is not None) == negated:
            return _mean_of(negation.inputs[0] if negation else mean) == (moments.x, moments.axes)
    return False


@rules.on("Add")
def _scaled_and_shifted(b: Builder, node: Node) -> Val | None:
    for scaled, shift in either_way(node):
        for x, inverse in either_way(made_by(scaled, "Mul")):
            moments, scale = _inverse(inverse) or (None, None)
            if moments is None or moments.x != x:
                continue
            difference = made_by(shift, "Sub")
            forms = [
                (shift, None, True),
                *((*pair, True) for pair in either_way(made_by(shift, "Add"))),
            ]
            forms += [(difference.inputs[1], difference.inputs[0], False)] if difference else []
            for term, bias, negated in forms:
                if _is_scaled_mean(term, inverse, moments, negated):
                    return _normalized(b, moments, scale, bias)
    return None


@rules.on("Add")
def _as_a_batch_norm(b: Builder, node: Node) -> Val | None:
    """Keras 2 makes a channel of each row, and TFLite spells out a batch norm without weights."""
    for scaled, shift in either_way(node):
        for x, inverse in either_way(made_by(scaled, "Mul")):
            turn, difference = made_by(x, "Transpose"), made_by(shift, "Sub", "Neg")
            if not turn or perm_of(turn) != [0, 2, 3, 1] or not difference:
                continue
            moments, scale = _inverse(inverse) or (None, None)
            if moments is None or (moments.x, moments.axes) != (x, (0, 1, 2)) or x.dims[0] != 1:
                continue
            *zeros, term = difference.inputs
            is_plain = _holds_only(scale, 1) and all(_holds_only(zero, 0) for zero in zeros)
            if is_plain and _is_scaled_mean(term, inverse, moments, negated=False):
                y = _normalized(b, _Moments(turn.inputs[0], (2, 3), moments.epsilon), None, None)
                return y and b.Transpose(y, **turn.attrs)
    return None


def _holds_only(x: Val | None, value: float) -> bool:
    """A constant for each row is no weight, though TFLite cannot say so."""
    return x is None or is_all(x, value) or (x.is_const and bool(np.all(x.const == value)))


@without_mean.on("Div", "Mul")
def _by_root_mean_square(b: Builder, node: Node) -> Val | None:
    for x, other in list(either_way(node))[: 2 if node.op_type == "Mul" else 1]:
        if node.op_type == "Div":
            moments, scale = _deviation(other, _mean_square), None
        else:
            moments, scale = _inverse(other, _mean_square) or (None, None)
        if moments is None or moments.x != x or x.value.dtype != FLOAT:
            continue
        first = x.rank - len(moments.axes)
        if moments.axes == tuple(range(first, x.rank)) and fixed_count(x.dims[first:]):
            y = rms_norm(b, x, moments.axes, None, moments.epsilon)
            return y if scale is None else y * scale
    return None


@without_mean.on("Mul")
def _scale_of_root_mean_square(b: Builder, node: Node) -> Val | None:
    for y, weight in either_way(node):
        norm = private(y, RMS_NORMALIZATION.op_type)
        if norm and weight.is_const and weight.rank <= y.rank and is_all(norm.inputs[1], 1):
            wanted = norm.inputs[1].dims
            if weight.dims == (1,) * (weight.rank - len(wanted)) + wanted:
                return RMS_NORMALIZATION(b, norm.inputs[0], b.reshape(weight, wanted), **norm.attrs)
    return None


@rules.on("Mul", "Add")
def _own_weights(b: Builder, node: Node) -> Val | None:
    """A scale or a bias behind a LayerNormalization that lacks it becomes its input."""
    for y, weight in either_way(node):
        norm = private(y, "LayerNormalization")
        if (
            norm is None
            or not weight.is_const
            or norm.input(2) is not None
            or len(norm.outputs) > 1
        ):
            continue
        x, scale = norm.inputs[:2]
        wanted = scale.shape or ()
        if weight.dims != (1,) * (weight.rank - len(wanted)) + wanted or weight.rank > len(
            y.shape or ()
        ):
            continue
        if node.op_type == "Add":
            return b.LayerNormalization(x, scale, b.reshape(weight, wanted), **norm.attrs)
        if is_all(scale, 1):
            return b.LayerNormalization(x, b.reshape(weight, wanted), **norm.attrs)
    return None


@rules.on("Mul", "Add")
def _batch_norm_weights(b: Builder, node: Node) -> Val | None:
    """Caffe's BatchNorm and Scale are the two halves of what is one layer everywhere else."""
    for y, weight in either_way(node):
        norm = private(y, "BatchNormalization")
        if norm is None or len(norm.outputs) > 1 or weight.kind not in ("parameter", "buffer"):
            continue
        x, scale, shift, mean, variance = norm.inputs
        by_channel = (*mean.dims, *[1] * (y.rank - 2)) if y.shape and mean.shape else None
        if weight.dims != by_channel or weight.dtype != scale.dtype or not is_all(shift, 0):
            continue
        shaping = made_by(weight, "Unsqueeze")
        vector = b.reshape(shaping.inputs[0] if shaping else weight, -1)
        if node.op_type == "Add":
            return b.BatchNormalization(x, scale, vector, mean, variance, **norm.attrs)
        if is_all(scale, 1):
            return b.BatchNormalization(x, vector, shift, mean, variance, **norm.attrs)
    return None


@rules.on("Reshape")
def _in_its_own_shape(b: Builder, node: Node) -> Val | None:
    """Keras 2 reshapes to four axes, normalises, and reshapes back."""
    norm, y = private(node.inputs[0], "LayerNormalization"), node.outputs[0]
    before = made_by(norm.inputs[0], "Reshape") if norm else None
    if not norm or not before or not is_all(norm.inputs[1], 1) or norm.input(2) or not y.shape:
        return None
    x = before.inputs[0]
    if x.shape != y.shape or [d for d in norm.inputs[1].dims if d != 1] != [x.dims[-1]]:
        return None
    return b.LayerNormalization(x, b.full(x.dims[-1:], 1, x.dtype), **norm.attrs | {"axis": -1})
