"""The classes with which skl2onnx and onnxmltools describe an input or an output."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from modelport.core.errors import ModelportError

__all__ = [
    "BooleanTensorType",
    "DataType",
    "DictionaryType",
    "DoubleTensorType",
    "Float16TensorType",
    "FloatTensorType",
    "Int8TensorType",
    "Int16TensorType",
    "Int32TensorType",
    "Int64TensorType",
    "SequenceType",
    "StringTensorType",
    "TensorType",
    "UInt8TensorType",
    "UInt16TensorType",
    "UInt32TensorType",
    "UInt64TensorType",
    "guess_data_type",
    "guess_numpy_type",
]


class DataType:
    def __init__(
        self, shape: Sequence[int | str | None] | None = None, doc_string: str = ""
    ) -> None:
        self.shape, self.doc_string = list(shape or ()), doc_string

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape})"


class TensorType(DataType):
    dtype: ClassVar[type]


class SequenceType(DataType):
    def __init__(self, element_type: DataType, doc_string: str = "") -> None:
        super().__init__(None, doc_string)
        self.element_type = element_type


class DictionaryType(DataType):
    def __init__(self, key_type: DataType, value_type: DataType, doc_string: str = "") -> None:
        super().__init__(None, doc_string)
        self.key_type, self.value_type = key_type, value_type


class BooleanTensorType(TensorType):
    dtype = np.bool_


class DoubleTensorType(TensorType):
    dtype = np.float64


class Float16TensorType(TensorType):
    dtype = np.float16


class FloatTensorType(TensorType):
    dtype = np.float32


class Int8TensorType(TensorType):
    dtype = np.int8


class Int16TensorType(TensorType):
    dtype = np.int16


class Int32TensorType(TensorType):
    dtype = np.int32


class Int64TensorType(TensorType):
    dtype = np.int64


class StringTensorType(TensorType):
    dtype = np.object_


class UInt8TensorType(TensorType):
    dtype = np.uint8


class UInt16TensorType(TensorType):
    dtype = np.uint16


class UInt32TensorType(TensorType):
    dtype = np.uint32


class UInt64TensorType(TensorType):
    dtype = np.uint64


Declared = Sequence[tuple[str, DataType]]


def _tensor_type(dtype: Any, shape: Sequence[int | None]) -> TensorType:
    given = np.dtype(object if dtype.kind in "OUS" else dtype)
    for kind in TensorType.__subclasses__():
        if given == kind.dtype:
            return kind(shape)
    raise ModelportError(f"no tensor type stands for {dtype}. Use modelport.convert with a sample.")


def guess_data_type(data: Any) -> Declared:
    """An entry for each column of a DataFrame, or one for an array."""
    if hasattr(data, "columns"):
        dtypes = {str(name): np.asarray(data[name]).dtype for name in data.columns}
        return [(name, _tensor_type(dtype, [None, 1])) for name, dtype in dtypes.items()]
    return [("input", _tensor_type(data.dtype, [None, *data.shape[1:]]))]


def guess_numpy_type(data_type: DataType) -> type:
    """The NumPy type of a tensor type, which may also be one of the old tools' own."""
    kinds = {kind.__name__: kind.dtype for kind in TensorType.__subclasses__()}
    if type(data_type).__name__ not in kinds:
        raise ModelportError(f"{type(data_type).__name__} is no type of tensor")
    return kinds[type(data_type).__name__]
