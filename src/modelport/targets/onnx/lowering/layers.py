"""Layers of networks whose old forms lack an attribute, or that old opsets lack."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Node, Val
from modelport.ir.traversal import is_used
from modelport.ir.types import INT64_MAX
from modelport.passes.definitions import contraction, normalization, windows
from modelport.targets.onnx.lowering.table import (
    ALWAYS,
    OLD_RUNTIMES,
    Lowerer,
    Result,
    below,
    constant,
)


@below(13, "Softmax", "LogSoftmax", "Hardmax")
def _softmax_of_last_axis(b: Lowerer, node: Node) -> Result:
    """The old operators work on all axes from `axis` on, taken as one."""
    [x], axis = node.inputs, node.attrs.get("axis", -1)
    if axis == -1 or all(dim == 1 for dim in x.dims[axis:][1:]):
        return None
    return b.move_axis(b.again(node, b.move_axis(x, axis, -1), axis=-1)[0], -1, axis)


@below(OLD_RUNTIMES, "Gemm")
def _gemm_with_bias(b: Lowerer, node: Node) -> Result:
    """Required before opset 11, and by ONNX Runtime 1.8 once it fuses an activation."""
    return b.again(node, *node.inputs[:2], 0) if node.input(2) is None else None


@below(12, "Dropout")
def _dropout(b: Lowerer, node: Node) -> Result:
    x, ratio, training = node.inputs[0], node.input(1), node.input(2)
    if training is not None and constant(training, "its training mode").any():
        raise Refusal("this opset has no training mode")
    if len(node.outputs) == 1 and training is None and (ratio is None or ratio.is_const):
        return None
    return [b.Dropout(x, ratio if ratio and ratio.is_const else None), b.full(b.shape(x), True)]


@below(15, "BatchNormalization")
def _batch_normalization(b: Lowerer, node: Node) -> Result:
    (x, *weights), attrs = node.inputs, node.attrs
    scale, bias, mean, variance = (b.cast(weight, x.dtype) for weight in weights)
    if b.target >= 14 or not attrs.get("training_mode"):
        is_uniform = all(weight.dtype == x.dtype for weight in weights)
        return None if is_uniform else b.again(node, x, scale, bias, mean, variance)
    return normalization.batch_normalization_in_training(b, node)


below(17, "LayerNormalization")(normalization.layer_normalization)


@below(21, "GroupNormalization")
def _group_normalization(b: Lowerer, node: Node) -> Result:
    (x, scale, bias), groups = node.inputs, node.attrs["num_groups"]
    wide = b.cast(x, FLOAT) if x.dtype.bitwidth < 32 else x
    ones, zeros = (np.full(groups, value, wide.dtype.numpy()) for value in (1, 0))
    grouped = b.reshape(wide, b.dim(x, 0), groups, b.ReduceProd(b.shape(x, 1)) / groups)
    y = b.InstanceNormalization(grouped, ones, zeros, epsilon=node.attrs.get("epsilon"))
    y = b.cast(b.reshape(y, b.shape(x)), x.dtype)
    return y * b.along(scale, 1, x.rank) + b.along(bias, 1, x.rank)


@below(14, "GRU", "LSTM", "RNN")
def _time_first(b: Lowerer, node: Node) -> Result:
    if not node.attrs.get("layout"):
        return None
    inputs = [
        x and (b.transpose(x, [1, 0, 2]) if i in (0, 5, 6) else x)
        for i, x in enumerate(node.inputs)
    ]
    y, *states = b.again(node, *inputs, layout=None)
    return [b.transpose(y, [2, 0, 1, 3]), *(b.transpose(state, [1, 0, 2]) for state in states)]


class _Window:
    """The attributes of a pooling, with the padding that floor mode needs for the same windows."""

    def __init__(self, attrs: dict[str, Any]) -> None:
        self.kernel = np.array(attrs["kernel_shape"])
        rank = len(self.kernel)
        self.strides = np.array(attrs.get("strides") or [1] * rank)
        self.dilations = np.array(attrs.get("dilations") or [1] * rank)
        self.spans = (self.kernel - 1) * self.dilations + 1
        self.before, self.after = np.reshape(attrs.get("pads") or [0] * 2 * rank, (2, rank))
        self.is_same = attrs.get("auto_pad", "NOTSET").startswith("SAME")
        self.extra = np.zeros(rank, np.int64)
        if attrs.get("ceil_mode") and not self.is_same:
            # A window that would start in the padding is dropped.
            room = np.maximum(self.spans - 1 - self.after, 0)
            self.extra = np.minimum(self.strides - 1, room)

    @property
    def may_drop_a_window(self) -> bool:
        return bool((self.after + self.strides > self.spans).any())


_CEIL_MODE_SINCE = {"AveragePool": 10, "LpPool": 18, "MaxPool": 10}
_DILATIONS_SINCE = {"AveragePool": 19, "LpPool": 18, "MaxPool": 10}


@below(22, *_CEIL_MODE_SINCE)
def _pool(b: Lowerer, node: Node) -> Result:
    [x], attrs, window = node.inputs, node.attrs, _Window(node.attrs)
    is_dilated = bool((window.dilations > 1).any())
    if is_dilated and b.target < _DILATIONS_SINCE[node.op_type]:
        return _dilated_pool(b, node, window)
    # Shape inference before opset 22 counts the window that runtimes drop.
    miscounts = b.opsets[""] >= 22 and window.may_drop_a_window and not is_dilated
    # And before opset 19, they divided a window that overhangs the padding by the whole kernel.
    if b.target < 19 and attrs.get("count_include_pad") and window.extra.any():
        miscounts = True
    if not attrs.get("ceil_mode") or (b.target >= _CEIL_MODE_SINCE[node.op_type] and not miscounts):
        return None
    if window.is_same:
        return b.again(node, ceil_mode=None)
    pads, counts_padding = [*window.before, *(window.after + window.extra)], None
    if attrs.get("count_include_pad") and window.extra.any():
        x = b.pad(x, window.before, window.after, axes=range(2, len(window.kernel) + 2))
        pads = [*0 * window.before, *window.extra]
    elif attrs.get("count_include_pad"):
        counts_padding = 1
    return b.again(
        node, x, ceil_mode=None, auto_pad=None, pads=pads, count_include_pad=counts_padding
    )


def _dilated_pool(b: Lowerer, node: Node, window: _Window) -> Val:
    """Each axis in turn, from one strided slice for each place in the kernel."""
    [x], attrs = node.inputs, node.attrs
    if window.is_same or any(is_used(y.value) for y in node.outputs[1:]):
        raise Refusal("this opset has no attribute 'dilations'")
    axes = range(2, len(window.kernel) + 2)

    def combined(x: Val, combine: Any, padding: float, beyond: float) -> Val:
        x = b.pad(x, window.before, window.after, axes=axes, value=padding)
        x = b.pad(x, 0 * window.extra, window.extra, axes=axes, value=beyond)
        for axis, span, dilation, stride in zip(
            axes, window.spans, window.dilations, window.strides, strict=True
        ):
            taps = range(0, span, dilation)
            x = reduce(
                combine, [b.slice(x, i, i + 1 - span or INT64_MAX, axis, stride) for i in taps]
            )
        return x

    if node.op_type == "MaxPool":
        lowest = -np.inf if x.dtype.is_floating_point() else x.dtype.min
        return combined(x, b.Max, lowest, lowest)
    if node.op_type == "LpPool":
        p = float(attrs.get("p", 2))
        return b.cast(b.Pow(combined(b.Pow(b.Abs(x), p), b.Add, 0, 0), 1 / p), x.dtype)
    ones = b.full(b.vector(1, 1, b.shape(x, 2)), 1, x.dtype)
    return combined(x, b.Add, 0, 0) / combined(ones, b.Add, attrs.get("count_include_pad", 0), 0)


@below(ALWAYS, "GlobalLpPool")
def _global_lp_pool(b: Lowerer, node: Node) -> Result:
    """ONNX Runtime has no kernel for it from opset 22 on."""
    if b.target < 22:
        return None
    return windows.global_norm(b, *node.inputs, **node.attrs)


below(12, "Einsum")(contraction.einsum)
below(17, "DFT")(contraction.dft)
below(17, "STFT")(contraction.stft)


@below(18, "Col2Im")
def _columns_to_image(b: Lowerer, node: Node) -> Val:
    return windows.col2im(b, *node.inputs, **node.attrs)
