"""Folds what stands around a convolution or a product into its weights and attributes.

Pad -> Conv -> Add -> BatchNormalization         becomes        Conv
MatMul -> Add                                    becomes        Gemm
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from modelport.ir import FLOAT, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.passes.matching import (
    const_axes,
    either_way,
    has_one_reader,
    is_all,
    made_by,
    number,
    perm_of,
    private,
)

# `structure` keeps every weight as it is, so a model that trains further can take it too.
structure, weights, one_dimensional = Rules(), Rules(), Rules()

_KERNELS = ("Conv", "ConvTranspose", "Gemm")


def _channel_vector(b: Builder, constant: Val, y: Val) -> Val | None:
    """A constant that broadcasts along axis 1 of `y` alone, as a vector."""
    if (
        not constant.is_const
        or y.shape is None
        or constant.rank > y.rank
        or not isinstance(y.dims[1], int)
    ):
        return None
    dims = (1,) * (y.rank - constant.rank) + constant.dims
    if any(dim != 1 for axis, dim in enumerate(dims) if axis != 1) or dims[1] not in (1, y.dims[1]):
        return None
    turned = made_by(constant, "Reshape")
    vector = b.reshape(turned.inputs[0] if turned else constant, math.prod(map(int, dims)))
    return vector if dims[1] == y.dims[1] else b.Expand(vector, [y.dims[1]])


def _rebuilt(b: Builder, node: Node, inputs: list[Any], **changes: Any) -> Val:
    [y] = b.emit(node.op_type, inputs, node.attrs | changes)
    if y.producer is not None:
        y.producer.node.name = node.node.name
    return y


def _is_plain(kernel: Node) -> bool:
    attrs = kernel.attrs
    return bool(attrs.get("alpha", 1) == attrs.get("beta", 1) == 1)


@structure.on("Add")
def _bias(b: Builder, node: Node) -> Val | None:
    for x, constant in either_way(node):
        kernel = private(x, "Conv", "ConvTranspose")
        if not kernel or kernel.input(2) or not (bias := _channel_vector(b, constant, x)):
            continue
        # One shared number is no bias for each channel, once it is trained.
        if constant.kind == "literal" or bias.shape == (math.prod(map(int, constant.dims)),):
            return _rebuilt(b, kernel, [*kernel.inputs[:2], bias])
    return None


@structure.on("Add")
def _gemm(b: Builder, node: Node) -> Val | None:
    for x, bias in either_way(node):
        product = private(x, "MatMul")
        if product is None or not x.dtype.is_floating_point() or len(bias.shape or (0, 0)) != 1:
            continue
        left, right = product.inputs
        if len(left.shape or ()) == len(right.shape or ()) == 2 and bias.dims[0] == right.dims[1]:
            flipped = made_by(right, "Transpose")
            if flipped and perm_of(flipped) == [1, 0]:
                return _named(b.Gemm(left, flipped.inputs[0], bias, transB=1), product)
            return _named(b.Gemm(left, right, bias), product)
    return None


def _named(y: Val, like: Node) -> Val:
    if y.producer is not None:
        y.producer.node.name = like.node.name
    return y


@structure.on("Add")
def _bias_before_reshape(b: Builder, node: Node) -> Val | None:
    """A projection into heads adds its bias before it splits them, as runtimes expect."""
    for x, bias in either_way(node):
        split = private(x, "Reshape")
        if (
            split
            and bias.is_const
            and bias.rank > 1
            and private(split.inputs[0], "MatMul")
            and x.shape
        ):
            product = split.inputs[0]
            if (
                x.dims[-bias.rank :] == bias.dims
                and product.shape
                and product.dims[-1] == math.prod(map(int, bias.dims))
            ):
                return b.Reshape(product + b.reshape(bias, -1), split.inputs[1], **split.attrs)
    return None


def _affine(b: Builder, kernel: Node, scale: Val | None, shift: Val | None) -> Val | None:
    """The kernel's result times `scale`, plus `shift`, with both in its weights."""
    x, weight, bias = kernel.inputs[0], kernel.inputs[1], kernel.input(2)
    if weight.value.dtype != FLOAT or not weight.is_const or not _is_plain(kernel):
        return None
    if bias is not None and (not bias.is_const or bias.rank != 1):
        return None
    if scale is not None:
        # Scaling a kernel that two layers share would store it twice.
        if weight.is_shared or not np.isfinite(scale.require_const("")).all():
            return None
        weight = _scaled(b, kernel, weight, scale)
        bias = bias and bias * scale
    if shift is not None:
        bias = shift if bias is None else bias + shift
    return _rebuilt(b, kernel, [x, weight, bias])


def _scaled(b: Builder, kernel: Node, weight: Val, scale: Val) -> Val:
    ones = [1] * (weight.rank - 2)
    if kernel.op_type == "Conv" or kernel.attrs.get("transB"):
        return weight * b.reshape(scale, -1, 1, ones)
    groups = kernel.attrs.get("group", 1)
    grouped = b.reshape(weight, groups, -1, weight.dims[1:]) * b.reshape(scale, groups, 1, -1, ones)
    return b.reshape(grouped, weight.dims)


@weights.on("Add", "Sub", "Mul", "Div")
def _affine_step(b: Builder, node: Node) -> Val | None:
    op_type = node.op_type
    for x, constant in either_way(node)[: 2 if op_type in ("Add", "Mul") else 1]:
        kernel = private(x, *_KERNELS)
        if kernel and (vector := _channel_vector(b, constant, x)):
            if op_type in ("Mul", "Div"):
                return _affine(b, kernel, vector if op_type == "Mul" else 1 / vector, None)
            return _affine(b, kernel, None, vector if op_type == "Add" else -vector)
    return None


@weights.on("BatchNormalization")
def _batch_norm(b: Builder, node: Node) -> Val | None:
    x, *constants = node.inputs
    kernel, attrs = private(x, *_KERNELS), node.attrs
    if (
        kernel is None
        or attrs.get("training_mode")
        or not all(c.is_const and c.dtype == FLOAT for c in constants)
    ):
        return None
    scale, offset, mean, variance = constants
    factor = scale / b.Sqrt(variance + attrs.get("epsilon", 1e-5))
    return _affine(b, kernel, factor, offset - mean * factor)


@structure.on("Conv", "MaxPool", "AveragePool")
def _padding(b: Builder, node: Node) -> Val | None:
    x, attrs = node.inputs[0], node.attrs
    turn = private(x, "Transpose")
    pad = made_by(turn.inputs[0] if turn else x, "Pad")
    if (
        pad is None
        or x.shape is None
        or not pad.inputs[1].is_const
        or pad.input(3)
        or len(node.outputs) > 1
    ):
        return None
    fill = pad.input(2)
    if pad.attrs.get("mode", "constant") != "constant" or attrs.get("auto_pad", "NOTSET") not in (
        "NOTSET",
        "VALID",
    ):
        return None
    perm = (turn and perm_of(turn)) or list(range(x.rank))
    amounts = np.reshape(pad.inputs[1].ints(""), (2, -1))[:, perm]
    own = np.reshape(attrs.get("pads", [0] * 2 * (x.rank - 2)), (2, -1))
    total = amounts[:, 2:] + own
    if amounts[:, :2].any() or amounts.min() < 0 or attrs.get("ceil_mode"):
        return None
    is_zero = fill is None or is_all(fill, 0)
    changes: dict[str, Any] = {"pads": total.ravel(), "auto_pad": None}
    if node.op_type == "Conv":
        fits = is_zero
    elif node.op_type == "MaxPool":
        fits = number(fill) == -math.inf or (is_zero and is_rectified(pad.inputs[0]))
        fits = fits and set(attrs.get("dilations", [1])) == {1}
    else:
        fits = is_zero and (not own.any() or bool(attrs.get("count_include_pad")))
        changes["count_include_pad"] = 1
    if not fits or (node.op_type != "Conv" and (total >= attrs["kernel_shape"]).any()):
        return None
    return _rebuilt(b, node, [b.transpose(pad.inputs[0], perm), *node.inputs[1:]], **changes)


@one_dimensional.on("Conv", "ConvTranspose", "MaxPool", "AveragePool")
def _without_its_extra_axis(b: Builder, node: Node) -> Val | None:
    """TensorFlow adds an axis of size 1, so as to use its two-dimensional kernels."""
    x, attrs = node.inputs[0], node.attrs
    turn = made_by(x, "Transpose")
    lift = made_by(turn.inputs[0], "Unsqueeze") if turn else None
    added = const_axes(lift, 1, 4) if lift and len(x.shape or ()) == 4 else None
    if not turn or not added or len(added) > 1 or len(node.outputs) > 1 or "output_shape" in attrs:
        return None
    axis = (perm_of(turn) or []).index(added[0])
    lists = [key for key, value in attrs.items() if isinstance(value, list)]
    if axis < 2 or "kernel_shape" not in attrs or attrs["kernel_shape"][axis - 2] != 1:
        return None
    if any(any(attrs[key][axis - 2 :: 2]) for key in lists if key in ("pads", "output_padding")):
        return None
    inputs = [b.squeeze(v, [axis]) if i < 2 else v for i, v in enumerate(node.inputs)]
    return b.unsqueeze(
        _rebuilt(b, node, inputs, **{key: attrs[key][3 - axis :: 2] for key in lists}), [axis]
    )


def is_rectified(x: Val) -> bool:
    """Whether `x` is never negative, so that zeros around it never win a maximum."""
    clip = made_by(x, "Clip")
    return made_by(x, "Relu", "Sigmoid") is not None or (
        clip is not None and number(clip.input(1)) == 0
    )


@structure.on("ReduceMean")
def _global_pool(b: Builder, node: Node) -> Val | None:
    """Runtimes keep their own blocked layout through GlobalAveragePool, and not through a mean."""
    x = node.inputs[0]
    if (
        len(x.shape or ()) != 4
        or x.value.dtype != FLOAT
        or sorted(const_axes(node, 1, 4) or ()) != [2, 3]
    ):
        return None
    pooled = b.GlobalAveragePool(x)
    return pooled if node.attrs.get("keepdims", 1) else b.Flatten(pooled)


@weights.on("MatMul", "Gemm")
def _flatten_in_any_order(b: Builder, node: Node) -> Val | None:
    """A dense layer behind a channels-last Flatten takes its rows in the other order instead."""
    x, weight = node.inputs[:2]
    flatten = private(x, "Reshape", "Flatten")
    turn = flatten and private(flatten.inputs[0], "Transpose")
    perm = perm_of(turn) if turn else None
    if not turn or not perm or perm[0] or node.attrs.get("transA") or node.attrs.get("transB"):
        return None
    dims = turn.outputs[0].dims[1:]
    if (
        not weight.is_const
        or weight.rank != 2
        or len(x.shape or ()) != 2
        or not has_one_reader(weight)
    ):
        return None
    if not all(isinstance(dim, int) for dim in dims) or math.prod(map(int, dims)) != weight.dims[0]:
        return None
    back = [perm.index(axis) - 1 for axis in range(1, len(perm))]
    rows = b.reshape(b.transpose(b.reshape(weight, dims, -1), [*back, len(back)]), weight.dims)
    return _rebuilt(b, node, [b.Flatten(turn.inputs[0]), rows, *node.inputs[2:]])
