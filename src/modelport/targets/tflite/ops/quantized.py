"""Quantisation, and the operators of ONNX that compute in integers."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import (
    FLOAT,
    INT8,
    INT16,
    INT32,
    UINT8,
    Node,
    Val,
)
from modelport.passes.definitions import quantization
from modelport.passes.matching import is_all
from modelport.targets.tflite.grids import Grid
from modelport.targets.tflite.selector import Selector, layer, op

EXACT_TERMS = 256  # float32 holds a sum of this many products of bytes


def _grid(node: Node, codes: Val, reals: Val) -> Grid | None:
    """None where LiteRT's tensors cannot say it."""
    scale, zero_point, attrs = node.inputs[1], node.input(2), node.attrs
    zeros = 0 if zero_point is None else zero_point.const
    if not scale.is_const or zeros is None or attrs.get("block_size"):
        return None
    if not scale.dtype == reals.dtype == FLOAT or attrs.get("precision", FLOAT) not in (0, FLOAT):
        return None
    is_single = quantization.is_per_tensor(scale)
    grid = Grid.of(scale.const, zeros, None if is_single else attrs.get("axis", 1) % codes.rank)
    if codes.is_const and codes.dtype == INT8:
        return grid if min(grid.scales) > 0 else None
    is_held = codes.dtype in (INT8, UINT8) or (codes.dtype == INT16 and grid.zero_points == (0,))
    return grid if is_held and is_single and grid.step > 0 else None


@op("DequantizeLinear")
def dequantize(b: Selector, x: Val, *settings: Val, **attrs: int) -> Val:
    if grid := _grid(b.current, x, b.result):
        return b.dequantize(x, grid)
    if x.is_const and x.dtype == INT32:  # a bias, which is rounded again where it is used
        return quantization.dequantize(b, b.current, may_fold=True)
    return quantization.dequantize(b, b.current)


@op("QuantizeLinear")
def quantize(b: Selector, x: Val, *settings: Val, **attrs: int) -> Val:
    grid = None if x.is_const else _grid(b.current, b.result, x)
    return b.quantize(x, grid, b.result.dtype) if grid else quantization.quantize(b, b.current)


@layer("QLinearMatMul")
def quantized_matmul(b: Selector, *inputs: Val) -> Val:
    x, w = b.DequantizeLinear(*inputs[:3], axis=-2), b.DequantizeLinear(*inputs[3:6], axis=-1)
    return b.QuantizeLinear(x @ w, *inputs[6:], axis=-2)


@layer("QLinearConv")
def quantized_convolution(b: Selector, *inputs: Val, **attrs: Any) -> Val:
    x, w = b.DequantizeLinear(*inputs[:3]), b.DequantizeLinear(*inputs[3:6], axis=0)
    bias = [b.cast(codes, FLOAT) * inputs[1] * inputs[4] for codes in inputs[8:] if codes]
    return b.QuantizeLinear(b.Conv(x, w, *bias, **attrs), *inputs[6:8])


def _centred_parts(
    b: Selector, x: Val, zero_point: Val | None, zero_axis: int, axis: int, size: int
) -> list[Val]:
    """The integers as floats, in parts whose products float32 sums exactly."""
    count, zeros = x.size(axis), zero_point and b.cast(zero_point, FLOAT)
    parts = [b.slice(x, i, i + size, axis) for i in range(0, count, size)] if count > size else [x]
    parts = [b.DequantizeLinear(part, 1.0) for part in parts]
    if zeros is None or is_all(zeros, 0):
        return parts
    return [
        part - (b.along(zeros, zero_axis, x.rank) if zeros.rank == 1 else zeros) for part in parts
    ]


@layer("MatMulInteger")
def integer_matmul(
    b: Selector, x: Val, w: Val, x_zero: Val | None = None, w_zero: Val | None = None
) -> Val:
    x = b.declare(x, shape=[*x.dims[:-1], w.size(-2)])
    rows = _centred_parts(b, x, x_zero, -2, -1, EXACT_TERMS)
    columns = _centred_parts(b, w, w_zero, -1, -2, EXACT_TERMS)
    return reduce(b.Add, [b.cast(u @ v, INT32) for u, v in zip(rows, columns, strict=True)])


@layer("ConvInteger")
def integer_convolution(
    b: Selector, x: Val, w: Val, x_zero: Val | None = None, w_zero: Val | None = None, **attrs: Any
) -> Val:
    channels = EXACT_TERMS // math.prod(w.size(axis) for axis in range(2, w.rank))
    groups = attrs.get("group", 1)
    if not channels or (groups > 1 and w.size(1) > channels):
        raise Refusal("its sums are too long for LiteRT to compute exactly")
    images = _centred_parts(b, x, x_zero, 0, 1, channels * groups)
    kernels = _centred_parts(b, w, w_zero, 0, 1, channels)
    pairs = zip(images, kernels, strict=True)
    return reduce(b.Add, [b.cast(b.Conv(u, v, **attrs), INT32) for u, v in pairs])
