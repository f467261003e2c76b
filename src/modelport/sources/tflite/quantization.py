"""Between the integers that a model stores and the reals that they stand for."""

from __future__ import annotations

import numpy as np

from modelport.ir import FLOAT, INT32, Builder, DataType, Val
from modelport.ops.layout import per_channel
from modelport.sources.tflite.constants import dtype_of
from modelport.sources.tflite.program import Quantization, Tensor

_NARROW = {"int4": (-8, 7), "int2": (-2, 1), "uint4": (0, 15)}


def _parameters(b: Builder, q: Quantization, dtype: DataType) -> tuple[Val, Val]:
    shape = () if q.axis is None else (-1,)
    return b.const(q.scale.reshape(shape)), b.const(q.zero_point.reshape(shape), dtype)


def _broadcast(b: Builder, q: Quantization, x: Val) -> list[Val]:
    parts = _parameters(b, q, FLOAT)
    return [part if q.axis is None else per_channel(b, part, x.rank, q.axis) for part in parts]


def dequantize(b: Builder, x: Val, q: Quantization, *, as_node: bool) -> Val:
    """With `as_node` a DequantizeLinear, and otherwise arithmetic, which folds into a constant."""
    if as_node and (x.dtype.bitwidth <= 16 or (x.dtype == INT32 and not q.zero_point.any())):
        return b.DequantizeLinear(x, *_parameters(b, q, x.dtype), axis=q.axis)
    scale, zero_point = _broadcast(b, q, x)
    y = b.cast(x, FLOAT)
    return (y - zero_point if q.zero_point.any() else y) * scale


def dequantize_blocks(
    b: Builder, x: Val, scales: Val, zero_points: Val | None, size: int, *, as_node: bool
) -> Val:
    """Each run of `size` values along the last axis has a scale of its own."""
    grid = [*x.dims[:-1], x.size(-1) // size]
    scales = b.reshape(b.cast(scales, FLOAT), grid)
    zero_points = zero_points and b.reshape(b.cast(zero_points, x.dtype), grid)
    if as_node:
        return b.DequantizeLinear(x, scales, zero_points, axis=x.rank - 1, block_size=size)
    y = b.reshape(b.cast(x, FLOAT), grid, size)
    y = y if zero_points is None else y - b.cast(zero_points, FLOAT)[..., None]
    return b.reshape(y * scales[..., None], x.dims)


def _levels(tensor: Tensor) -> tuple[int, int]:
    limits = np.iinfo(dtype_of(tensor).numpy())
    return _NARROW.get(tensor.type, (limits.min, limits.max))


def limit(b: Builder, x: Val, tensor: Tensor) -> Val:
    """Keep `x` within the reals that the tensor can stand for."""
    q = tensor.quantization
    assert q is not None
    if q.axis is not None:
        scale, zero_point = _broadcast(b, q, x)
        low, high = ((level - zero_point) * scale for level in _levels(tensor))
        return b.Max(b.Min(x, high), low)
    return b.Clip(
        x, *(float((level - int(q.zero_point[0])) * q.scale[0]) for level in _levels(tensor))
    )


def quantize(b: Builder, x: Val, tensor: Tensor) -> Val:
    q, dtype = tensor.quantization, dtype_of(tensor)
    assert q is not None
    x = b.cast(x, FLOAT)
    if dtype.bitwidth > 16:
        scale, zero_point = _broadcast(b, q, x)
        return b.cast(b.Round(x / scale) + zero_point, dtype)
    x = limit(b, x, tensor) if tensor.type in _NARROW else x
    return b.QuantizeLinear(x, *_parameters(b, q, dtype), axis=q.axis)


def linear(b: Builder, x: Val, weights: Val, bias: Val | None = None) -> Val:
    """`x` times weights of `[outputs, inputs]`, plus a bias."""
    if x.rank == 2:
        return b.Gemm(x, weights, bias, transB=1)
    if bias is not None and not bias.is_const:
        # Runtimes have integer kernels for a product with a quantised bias only as a Gemm.
        y = b.Gemm(b.reshape(x, -1, b.dim(weights, 1)), weights, bias, transB=1)
        return b.reshape(y, b.shape(x, 0, -1), b.dim(weights, 0))
    y = x @ b.transpose(weights, [1, 0])
    return y if bias is None else y + bias
