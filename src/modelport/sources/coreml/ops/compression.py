"""Compressed weights. Each is expanded when it is written, to an ordinary parameter."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Array, Builder, DataType, Val
from modelport.ir.tensors import Deferred
from modelport.ops.axes import axis_of, fixed_count
from modelport.sources.coreml.common import mil, unpack_bits

MAX_WEIGHT = 2**32  # elements
Shapes = Sequence[Any]


def _expanded(
    b: Builder,
    name: str,
    compute: Callable[..., Array],
    operands: Sequence[Val | None],
    dtype: DataType,
    shape: Any,
) -> Val:
    if not all(x is None or x.is_const for x in operands):
        raise Refusal("its inputs must be constant")
    count = None if shape is None else fixed_count(shape)
    if count is None or count > MAX_WEIGHT:
        raise Refusal(f"its result needs a fixed shape of at most {MAX_WEIGHT} elements")
    b.note("Compressed weights were expanded to float32.")
    tensor = Deferred(
        compute, [None if x is None else x.value.const_value for x in operands], dtype, shape
    )
    return (b.parameter if dtype.is_floating_point() else b.buffer)(name, tensor)


def _check_blocks(data: Val, blocks: Sequence[Any]) -> None:
    if len(blocks) != data.rank or any(not n or data.size(i) % n for i, n in enumerate(blocks)):
        raise Refusal(f"{list(blocks)} blocks do not divide its weights {list(data.dims)}")


def _in_blocks(data: Array, blocks: Sequence[int]) -> Array:
    """Each axis as two: the block, and the place within it."""
    return data.reshape(
        [n for size, k in zip(data.shape, blocks, strict=True) for n in (k, size // k)]
    )


def _shift_scale(data: Array, scale: Array, offset: Array | None) -> Array:
    values = _in_blocks(data, scale.shape).astype(np.float32)
    if offset is not None:
        values -= _in_blocks(offset, scale.shape)
    values *= _in_blocks(scale, scale.shape)
    return values.reshape(data.shape)


def _look_up(indices: Array, lut: Array, vector_axis: int | None) -> Array:
    blocks, width = lut.shape[:-2], lut.shape[-1]
    tables = _in_blocks(np.arange(math.prod(blocks)).reshape(blocks), blocks)
    found = lut.reshape(-1, *lut.shape[-2:])[tables, _in_blocks(indices, blocks)]
    axis, shape = (vector_axis or 0) % indices.ndim, list(indices.shape)
    shape[axis] *= width
    return np.moveaxis(found.reshape(*indices.shape, width), -1, axis + 1).reshape(shape)


def _spread(values: Array, mask: Array) -> Array:
    if np.count_nonzero(mask) != values.size:
        raise ValueError("the mask of a sparse weight does not match its values")
    dense = np.zeros(mask.shape, values.dtype)
    dense[mask != 0] = values
    return dense


def _unpacked(b: Builder, packed: Val, bits: int, shape: Sequence[int]) -> Val:
    """Before iOS 18, narrow integers come as bytes."""
    count = math.prod(shape)
    if packed.dims != (math.ceil(count * bits / 8),):
        raise Refusal(f"its bytes do not hold {count} values of {bits} bits")

    def unpack(data: Array) -> Array:
        return unpack_bits(data, bits, count).reshape(shape)

    return _expanded(b, b.scoped("unpacked"), unpack, [packed], packed.dtype, shape)


@mil("constexpr_cast", harmless=["output_dtype"])
def constexpr_cast(b: Builder, source_val: Val) -> Val:
    return source_val


@mil("constexpr_affine_dequantize")
def affine_dequantize(
    b: Builder, quantized_data: Val, zero_point: Val, scale: Val, *, axis: int, name: str
) -> Val:
    inner = [1] * (quantized_data.rank - 1 - axis_of(quantized_data, axis))

    def dequantize(data: Array, zero: Array, step: Array) -> Array:
        return (data.astype(np.float32) - zero.reshape(-1, *inner)) * step.reshape(-1, *inner)

    operands = [quantized_data, zero_point, scale]
    return _expanded(b, name, dequantize, operands, FLOAT, quantized_data.dims)


@mil("constexpr_blockwise_shift_scale")
def blockwise_shift_scale(
    b: Builder, data: Val, scale: Val, offset: Val | None = None, *, name: str
) -> Val:
    _check_blocks(data, scale.dims)
    return _expanded(b, name, _shift_scale, [data, scale, offset], FLOAT, data.dims)


@mil("constexpr_lut_to_dense")
def lut_to_dense(
    b: Builder,
    indices: Val,
    lut: Val,
    *,
    name: str,
    shape: Sequence[int] | None = None,
    vector_axis: int | None = None,
) -> Val:
    if shape is not None:
        indices = _unpacked(b, indices, max(lut.size(0) - 1, 1).bit_length(), shape)
        return _expanded(b, name, np.take, [lut, indices], lut.dtype, shape)
    _check_blocks(indices, lut.dims[:-2])
    sizes = [indices.size(axis) for axis in range(indices.rank)]
    sizes[axis_of(indices, vector_axis or 0)] *= lut.size(-1)
    look_up = partial(_look_up, vector_axis=vector_axis)
    return _expanded(b, name, look_up, [indices, lut], lut.dtype, sizes)


@mil("constexpr_sparse_to_dense")
def sparse_to_dense(
    b: Builder, nonzero_data: Val, mask: Val, *, name: str, shape: Sequence[int] | None = None
) -> Val:
    mask = mask if shape is None else _unpacked(b, mask, 1, shape)
    return _expanded(b, name, _spread, [nonzero_data, mask], nonzero_data.dtype, mask.dims)


def _kept(b: Builder, dense: Val, mask: Val, shapes: Shapes) -> list[Val]:
    def kept(values: Array, marks: Array) -> Any:
        return values[marks != 0]

    return [mask, _expanded(b, b.scoped("kept"), kept, [dense, mask], dense.dtype, shapes[1])]


@mil("constexpr_lut_to_sparse")
def lut_to_sparse(
    b: Builder,
    indices_mask: Val,
    indices_nonzero_data: Val,
    lut: Val,
    *,
    shapes: Shapes,
    vector_axis: int | None = None,
) -> list[Val]:
    indices = sparse_to_dense(b, indices_nonzero_data, indices_mask, name=b.scoped("indices"))
    dense = lut_to_dense(b, indices, lut, name=b.scoped("dense"), vector_axis=vector_axis)
    widen = partial(np.repeat, repeats=lut.size(-1), axis=vector_axis or 0)
    mask = _expanded(b, b.scoped("mask"), widen, [indices_mask], indices_mask.dtype, dense.dims)
    return _kept(b, dense, mask, shapes)


@mil("constexpr_sparse_blockwise_shift_scale")
def sparse_blockwise_shift_scale(
    b: Builder,
    data_mask: Val,
    nonzero_data: Val,
    scale: Val,
    offset: Val | None = None,
    *,
    shapes: Shapes,
) -> list[Val]:
    data = sparse_to_dense(b, nonzero_data, data_mask, name=b.scoped("data"))
    dense = blockwise_shift_scale(b, data, scale, offset, name=b.scoped("dense"))
    return _kept(b, dense, data_mask, shapes)
