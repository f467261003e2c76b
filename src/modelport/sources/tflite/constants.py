"""The values of constant tensors: plain, packed into a few bits, sparse, or text."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, Refusal, quoted
from modelport.ir import FLOAT, INT8, STRING, UINT8, Array, DataType, tensors
from modelport.ir.types import data_type
from modelport.sources.tflite.program import FlatModel, Tensor

MAX_DENSE = 2**30  # elements of a sparse tensor, whose size the file's size does not bound

# ONNX Runtime has few kernels for the packed types, so they become whole bytes.
_PACKED = {"int4": (INT8, 4), "int2": (INT8, 2), "uint4": (UINT8, 4)}


def dtype_of(tensor: Tensor) -> DataType:
    if tensor.type in _PACKED:
        return _PACKED[tensor.type][0]
    if tensor.type == "string":
        return STRING
    if tensor.type.startswith(("complex", "resource", "variant", "type")):
        raise Refusal(
            f"the tensor {quoted(tensor.name)} is of type {tensor.type}, which has no ONNX form"
        )
    return data_type(tensor.type)


def real_dtype(tensor: Tensor) -> DataType:
    """The type in which operators see the tensor."""
    return FLOAT if tensor.quantization else dtype_of(tensor)


def load(program: FlatModel, tensor: Tensor) -> tensors.Tensor:
    """The tensor's values, which are read only when they are needed."""
    count, span = math.prod(tensor.shape), tensor.data
    dtype = DataType.COMPLEX64 if tensor.type == "complex64" else dtype_of(tensor)
    if span is None:
        return tensors.from_array(np.zeros(tensor.shape, dtype.numpy()))
    if dtype == STRING:
        return tensors.from_array(_texts(tensor, program.read(span)))
    bits = _PACKED[tensor.type][1] if tensor.type in _PACKED else 8 * dtype.numpy().itemsize
    most = MAX_DENSE if tensor.sparsity else span.size * 8 // bits
    if count > most:
        raise _damaged(tensor)

    def values() -> Array:
        data = program.read(span)
        flat = (
            _unpacked(data, bits, dtype)
            if bits < 8
            else np.frombuffer(data, dtype.numpy(), len(data) * 8 // bits)
        )
        return _dense(tensor, flat) if tensor.sparsity else flat[:count].reshape(tensor.shape)

    return tensors.lazy(values, dtype, tensor.shape)


def _damaged(tensor: Tensor) -> ModelportError:
    return ModelportError(
        f"the model is damaged: the values of {quoted(tensor.name)} do not fit {list(tensor.shape)}"
    )


def _unpacked(data: bytes, bits: int, dtype: DataType) -> Array:
    """Each value is shifted to the top of its byte and back, which extends its sign."""
    shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    topmost = (np.frombuffer(data, np.uint8)[:, None] << shifts).view(dtype.numpy())
    return np.ravel(topmost >> (8 - bits))


def _texts(tensor: Tensor, data: bytes) -> Array:
    """A count, the offset of each text and of the end, and then the texts."""
    count = math.prod(tensor.shape)
    if len(data) < 4 * (count + 2):
        raise _damaged(tensor)
    stated, *offsets = np.frombuffer(data, "<i4", count + 2).tolist()
    if stated != count or offsets != sorted(offsets) or offsets[0] < 0 or offsets[-1] > len(data):
        raise _damaged(tensor)
    texts = [data[offsets[i] : offsets[i + 1]] for i in range(count)]
    return np.array(texts, object).reshape(tensor.shape)


def _dense(tensor: Tensor, values: Array) -> Array:
    """Walk the levels of the sparse form. Each gives every stored value one more coordinate."""
    assert tensor.sparsity is not None
    order, blocked = (tensor.sparsity[key].tolist() for key in ("traversal_order", "block_map"))
    coordinates: list[Any] = []
    block_sizes, count = {}, 1
    for axis, level in zip(order, tensor.sparsity["dimensions"], strict=True):
        if level["is_sparse"]:
            ends = level["segments"].astype(np.int64)
            repeats, own = np.diff(ends[: count + 1]), level["indices"][ends[0] : ends[count]]
        else:
            repeats, own = np.full(count, level["size"]), None
        if repeats.min(initial=0) < 0 or repeats.sum() > math.prod(tensor.shape):
            raise _damaged(tensor)
        own = np.tile(np.arange(level["size"]), count) if own is None else own.astype(np.int64)
        coordinates, count = [*(np.repeat(known, repeats) for known in coordinates), own], len(own)
        block_sizes[axis] = level["size"]
    rank, places = len(tensor.shape), [coordinates[order.index(i)] for i in range(len(order))]
    for block, axis in enumerate(blocked, rank):
        places[axis] = places[axis] * block_sizes[block] + places[block]
    dense = np.zeros(tensor.shape, values.dtype)
    dense[tuple(places[:rank])] = values[:count]
    return dense
