"""TensorFlow's types, shapes, tensors and attributes as Python values."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import STRING, Array, DataType
from modelport.sources.tensorflow.messages import REFERENCE, TYPE_NAMES

# A constant may state few values for many elements. This bounds what it can ask for.
MAX_CONSTANT_BYTES = 2**31
MAX_REPEATS, MAX_REPEATED_STRINGS = (
    2**24,
    2**20,
)  # of its last value, where they must be spelled out

Sizes = tuple[int | None, ...]

_RENAMED = {"HALF": "FLOAT16", "FLOAT8_E5M2": "FLOAT8E5M2", "FLOAT8_E4M3FN": "FLOAT8E4M3FN"}
_FIELDS = {
    "FLOAT": "float_val",
    "DOUBLE": "double_val",
    "INT64": "int64_val",
    "UINT32": "uint32_val",
    "UINT64": "uint64_val",
    "BOOL": "bool_val",
    "COMPLEX64": "scomplex_val",
    "COMPLEX128": "dcomplex_val",
    **dict.fromkeys(("FLOAT16", "BFLOAT16"), "half_val"),
    **dict.fromkeys(("INT8", "INT16", "INT32", "UINT8", "UINT16"), "int_val"),
}


@lru_cache(maxsize=256)
def dtype_of(number: int) -> DataType:
    """The ONNX type. Resources and variants, which are no tensors, are UNDEFINED."""
    name = TYPE_NAMES.get(number % REFERENCE, "")
    found: DataType = getattr(
        DataType, _RENAMED.get(name, name.removeprefix("Q")), DataType.UNDEFINED
    )
    return found


def shape_of(proto: Any) -> Sizes | None:
    if proto.unknown_rank:
        return None
    return tuple(dim.size if dim.size >= 0 else None for dim in proto.dim[:])


def text_of(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def bytes_of(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def layout_of(tensor: Any) -> tuple[DataType, tuple[int, ...]]:
    """The type and shape of a TensorProto, checked."""
    dtype, shape = dtype_of(tensor.dtype), tuple([dim.size for dim in tensor.tensor_shape.dim[:]])
    if dtype != STRING and dtype.name not in _FIELDS:
        raise Refusal(f"a constant of type {TYPE_NAMES[tensor.dtype % REFERENCE]} is not supported")
    width = 8 if dtype == STRING else dtype.itemsize
    if min(shape, default=0) < 0 or math.prod(filter(None, shape)) * width > MAX_CONSTANT_BYTES:
        raise Refusal(f"a constant claims the shape {list(shape)}; the limit is 2 GB")
    return dtype, shape


def is_uniform(tensor: Any) -> bool:
    """Whether a TensorProto states at most one value for all its elements."""
    if tensor.HasField("tensor_content"):
        return False
    listed = [values for field, values in tensor.ListFields() if field.name.endswith("_val")]
    return sum(map(len, listed)) <= 1


def array_of(tensor: Any) -> Array:
    """The values of a TensorProto. If it states too few, the last one repeats."""
    dtype, shape = layout_of(tensor)
    count, content = math.prod(shape), tensor.tensor_content
    if dtype == STRING:
        if content:
            raise Refusal("a string constant in packed form is not supported")
        values = np.array([text_of(s) for s in tensor.string_val or [b""]], object)
    elif content:
        if len(content) != count * dtype.itemsize:
            raise Refusal(f"a constant of shape {list(shape)} holds {len(content)} bytes")
        return np.frombuffer(content, dtype.numpy()).reshape(shape)
    else:
        values = _listed(getattr(tensor, _FIELDS[dtype.name]), dtype)
    most = MAX_REPEATED_STRINGS if dtype == STRING else MAX_REPEATS if len(values) > 1 else count
    if count - len(values) > most:
        raise Refusal(f"a constant claims the shape {list(shape)}, but holds {len(values)} values")
    if len(values) == 1:
        return np.broadcast_to(values.reshape(()), shape)
    if len(values) > count:
        raise Refusal(f"a constant of shape {list(shape)} holds {len(values)} values")
    return np.concatenate([values, values[-1:].repeat(count - len(values))]).reshape(shape)


def _listed(field: Any, dtype: DataType) -> Array:
    kind = np.dtype(dtype.numpy())
    if not field:
        return np.zeros(1, kind)
    if kind.kind == "c":
        return np.array(field, np.finfo(kind).dtype).view(kind)
    if dtype in (DataType.FLOAT16, DataType.BFLOAT16):
        return np.array(field).astype(np.uint16).view(kind)
    return np.array(field[:], kind if kind.itemsize > 2 else None).astype(kind, copy=False)


_DECODERS: dict[str, Any] = {
    "s": text_of,
    "type": dtype_of,
    "shape": shape_of,
    "func": lambda f: f.name,
}


def attribute_of(proto: Any) -> Any:
    """An attribute's value. A function is its name, and a tensor stays a TensorProto."""
    kind = proto.WhichOneof("value")
    if kind is None:
        return []
    value = getattr(proto, kind)
    if kind == "list":
        found: list[Any] = []
        for field, items in value.ListFields():
            decode = _DECODERS.get(field.name)
            found += items[:] if decode is None else map(decode, items[:])
        return found
    return _DECODERS[kind](value) if kind in _DECODERS else value
