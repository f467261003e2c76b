"""The types and constants of an ML Program. Float16 is computed, and so held, as float32."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from modelport.core.errors import ModelportError, Refusal, quoted
from modelport.ir import FLOAT, INT8, STRING, UINT8, Array, DataType, tensors
from modelport.ops.axes import fixed_count
from modelport.sources.coreml.common import unpack_bits
from modelport.sources.coreml.container import Container
from modelport.sources.coreml.features import MAX_SIZE, Dims
from modelport.sources.coreml.schema import chosen, label, text

# For each type: what it is computed in, its bits in a file, and its code in the file of weights.
_TYPES = {
    "BOOL": (DataType.BOOL, 8, 0),
    "STRING": (STRING, 8, 0),
    "FLOAT16": (FLOAT, 16, 1),
    "FLOAT32": (FLOAT, 32, 2),
    "FLOAT64": (DataType.DOUBLE, 64, 0),
    "BFLOAT16": (FLOAT, 16, 5),
    "FLOAT8E4M3FN": (FLOAT, 8, 16),
    "FLOAT8E5M2": (FLOAT, 8, 17),
    "INT4": (INT8, 4, 8),
    "INT8": (INT8, 8, 4),
    "INT16": (DataType.INT16, 16, 6),
    "INT32": (DataType.INT32, 32, 14),
    "INT64": (DataType.INT64, 64, 0),
    "UINT1": (UINT8, 1, 9),
    "UINT2": (UINT8, 2, 10),
    "UINT3": (UINT8, 3, 12),
    "UINT4": (UINT8, 4, 11),
    "UINT6": (UINT8, 6, 13),
    "UINT8": (UINT8, 8, 3),
    "UINT16": (DataType.UINT16, 16, 7),
    "UINT32": (DataType.UINT32, 32, 15),
    "UINT64": (DataType.UINT64, 64, 0),
}
# What precedes each weight in the file: a mark, its type, its size in bytes and its offset.
_RECORD, _MARK = struct.Struct("<IIQQ"), 0xDEADBEEF


def tensor_type(value_type: Any) -> tuple[DataType | None, Dims | None]:
    """The type to compute in and the shape, of a tensor or a state. Others give two Nones."""
    kind, tensor = chosen(value_type)
    if kind == "stateType":
        kind, tensor = chosen(tensor.wrappedType)
    if kind != "tensorType" or (name := label(tensor, "dataType")) not in _TYPES:
        return None, None
    dims = tuple(d.constant.size if d.HasField("constant") else None for d in tensor.dimensions)
    is_ranked = tensor.rank == len(dims) and not any(d.unknown.variadic for d in tensor.dimensions)
    fits = math.prod(size or 1 for size in dims) < MAX_SIZE
    return _TYPES[name][0], dims if is_ranked and fits else None


def constant(value: Any, container: Container) -> tensors.Tensor:
    """A tensor, or a list of scalars as a vector. One in the file of weights is read later."""
    if value.immediateValue.HasField("list"):
        items = [constant(item, container).numpy() for item in value.immediateValue.list.values]
        return tensors.from_array(np.concatenate([item.ravel() for item in items] or [np.zeros(0)]))
    dtype, dims = tensor_type(value.type)
    count = None if dims is None else fixed_count(dims)
    if dtype is None or dims is None or count is None:
        raise Refusal("one of its constants is no tensor of a fixed shape")
    name, shape = label(value.type.tensorType, "dataType"), [size or 0 for size in dims]
    if value.HasField("blobFileValue"):
        read = _blob(value.blobFileValue, container, name, count)
        return tensors.lazy(lambda: _decoded(read(), name, count).reshape(shape), dtype, shape)
    kind, held = chosen(value.immediateValue.tensor)
    if kind in ("bytes", "floats") and dtype != STRING:
        data = np.frombuffer(held.values if kind == "bytes" else b"".join(held.values), np.uint8)
        name = "FLOAT32" if kind == "floats" else name
        _check_size(len(data), name, count)
        array = _decoded(data, name, count)
    else:
        listed = list(held.values) if held else []
        if len(listed) != count or (count and (kind == "strings") != (dtype == STRING)):
            raise Refusal(f"a constant of shape {shape} holds {len(listed)} values, or other types")
        array = np.array(list(map(text, listed)), object) if dtype == STRING else np.array(listed)
    return tensors.from_array(array.astype(dtype.numpy(), copy=False).reshape(shape))


def _check_size(size: int, name: str, count: int) -> None:
    if size != math.ceil(count * _TYPES[name][1] / 8):
        raise Refusal(f"a constant of {count} values of {name} is stored in {size} bytes")


def _blob(place: Any, container: Container, name: str, count: int) -> Callable[[], Array]:
    path = container.file(text(place.fileName))
    length = path.stat().st_size
    with path.open("rb") as file:
        file.seek(min(place.offset, length))
        mark, code, size, offset = _RECORD.unpack(file.read(_RECORD.size).ljust(_RECORD.size))
    if mark != _MARK or offset + size > length or code != _TYPES[name][2]:
        raise ModelportError(f"{quoted(path)} is damaged, cut short, or for another model")
    _check_size(size, name, count)
    return lambda: np.fromfile(path, np.uint8, size, offset=offset)


def _decoded(data: Array, name: str, count: int) -> Array:
    dtype, bits, _ = _TYPES[name]
    if bits >= 8:
        return data.view((getattr(DataType, name) if bits < 32 else dtype).numpy())
    numbers = unpack_bits(data, bits, count)
    return (numbers << 4).view(np.int8) >> 4 if name == "INT4" else numbers
