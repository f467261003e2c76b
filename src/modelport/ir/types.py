"""The types and shapes of values."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np
import onnx

from modelport.ir.elements import DataType as DataType

BOOL, STRING = DataType.BOOL, DataType.STRING
INT8, INT16, INT32, INT64 = DataType.INT8, DataType.INT16, DataType.INT32, DataType.INT64
UINT8, UINT16, UINT32, UINT64 = DataType.UINT8, DataType.UINT16, DataType.UINT32, DataType.UINT64
FLOAT16, BFLOAT16 = DataType.FLOAT16, DataType.BFLOAT16
FLOAT, DOUBLE = DataType.FLOAT, DataType.DOUBLE

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1

# A dimension is a size or a symbol. Two dimensions with one symbol are equal at run time.
Dim = int | str
Shape = tuple[Dim, ...]
ShapeLike = Iterable[Dim | None]

_symbols = itertools.count()


class TensorType(NamedTuple):
    dtype: DataType


@dataclass(frozen=True)
class MapType:
    """An ONNX map from `key` to scalars of `dtype`."""

    key: DataType
    dtype: DataType


@dataclass(frozen=True)
class _Container:
    elem_type: Type

    @property
    def dtype(self) -> DataType:
        dtype: DataType = self.elem_type.dtype
        return dtype


class SequenceType(_Container):
    pass


class OptionalType(_Container):
    pass


TYPES = (TensorType, MapType, SequenceType, OptionalType)
Type = Any  # one of these, or None if it is unknown


def value_type(dtype: Any) -> Type:
    """A type as it is, or that of a tensor with such elements."""
    return dtype if isinstance(dtype, TYPES) else TensorType(data_type(dtype))


def data_type(dtype: Any) -> DataType:
    """The ONNX type for an ONNX or NumPy type, or the name of one."""
    if isinstance(dtype, int):
        return dtype if isinstance(dtype, DataType) else DataType(dtype)
    return DataType.from_numpy(np.dtype(dtype))


class Typed(Protocol):
    type: Type


def is_float(value: Typed | None) -> bool:
    """Whether it is a tensor of float32."""
    return value is not None and value.type == TensorType(FLOAT)


@cache
def type_name(dtype: DataType) -> str:
    """The NumPy spelling of a type, for messages."""
    return "string" if dtype == STRING else str(dtype.numpy().name)


def fresh_dim() -> str:
    """A symbol that equals no other. It is written as an unknown dimension."""
    return f"?{next(_symbols)}"


def is_anonymous(dim: Dim | None) -> bool:
    return dim is None or (isinstance(dim, str) and dim.startswith("?"))


def shape_text(shape: ShapeLike | None) -> str:
    if shape is None:
        return "[...]"
    return f"[{', '.join('?' if is_anonymous(dim) else str(dim) for dim in shape)}]"


def to_ir_shape(shape: ShapeLike | None) -> Shape | None:
    """A shape in which every unknown dimension has a symbol."""
    if shape is None:
        return None
    if type(shape) is tuple and {*map(type, shape)} <= {int, str}:
        return shape
    return tuple([fresh_dim() if d is None else d if isinstance(d, str) else int(d) for d in shape])


def is_static(shape: Iterable[Dim | None] | None) -> bool:
    return shape is not None and {*map(type, shape)} <= {int}


def common_shape(one: Shape | None, other: Shape | None) -> tuple[Dim | None, ...] | None:
    """What is true of a value that may have either shape."""
    if one is None or other is None or len(one) != len(other):
        return None
    return tuple(a if a == b else None for a, b in zip(one, other, strict=True))


def write_type(proto: onnx.TypeProto, type_: Type, shape: ShapeLike | None) -> None:
    """Fill `proto`. The shape of a sequence or an optional is that of its tensors."""
    if isinstance(type_, SequenceType):
        write_type(proto.sequence_type.elem_type, type_.elem_type, shape)
    elif isinstance(type_, OptionalType):
        write_type(proto.optional_type.elem_type, type_.elem_type, shape)
    elif isinstance(type_, MapType):
        proto.map_type.key_type = type_.key
        proto.map_type.value_type.tensor_type.elem_type = type_.dtype
    elif isinstance(type_, TensorType):
        proto.tensor_type.elem_type = type_.dtype
        if shape is not None:
            proto.tensor_type.shape.SetInParent()
            for dim in shape:
                entry = proto.tensor_type.shape.dim.add()
                if isinstance(dim, int):
                    entry.dim_value = dim
                elif dim is not None:
                    entry.dim_param = dim


def read_type(proto: onnx.TypeProto) -> tuple[Type, tuple[Dim | None, ...] | None]:
    """The type and shape that `proto` states."""
    match proto.WhichOneof("value"):
        case "sequence_type":
            element, shape = read_type(proto.sequence_type.elem_type)
            return element and SequenceType(element), shape
        case "optional_type":
            element, shape = read_type(proto.optional_type.elem_type)
            return element and OptionalType(element), shape
        case "map_type":
            value = proto.map_type.value_type.tensor_type.elem_type
            return MapType(DataType(proto.map_type.key_type), DataType(value)), None
        case "tensor_type" if proto.tensor_type.elem_type:
            tensor = proto.tensor_type
            shape = tuple(map(_read_dim, tensor.shape.dim)) if tensor.HasField("shape") else None
            return TensorType(DataType(tensor.elem_type)), shape
    return None, None


def _read_dim(proto: onnx.TensorShapeProto.Dimension) -> Dim | None:
    size = proto.dim_value
    is_stated = size > 0 or (size == 0 and proto.HasField("dim_value"))
    return size if is_stated else proto.dim_param or None
