"""The types of a tensor's elements, under ONNX's names and numbers."""

from __future__ import annotations

from enum import IntEnum
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np
import onnx


class DataType(IntEnum):
    UNDEFINED = 0
    FLOAT = 1
    UINT8 = 2
    INT8 = 3
    UINT16 = 4
    INT16 = 5
    INT32 = 6
    INT64 = 7
    STRING = 8
    BOOL = 9
    FLOAT16 = 10
    DOUBLE = 11
    UINT32 = 12
    UINT64 = 13
    COMPLEX64 = 14
    COMPLEX128 = 15
    BFLOAT16 = 16
    FLOAT8E4M3FN = 17
    FLOAT8E4M3FNUZ = 18
    FLOAT8E5M2 = 19
    FLOAT8E5M2FNUZ = 20
    UINT4 = 21
    INT4 = 22
    FLOAT4E2M1 = 23
    FLOAT8E8M0 = 24
    UINT2 = 25
    INT2 = 26
    FLOAT6E2M3 = 27
    FLOAT6E3M2 = 28

    @staticmethod
    def from_numpy(dtype: np.dtype[Any]) -> DataType:
        found = DataType.STRING if dtype.kind in "OUST" else _FROM_NUMPY.get(dtype)
        if found is None:
            raise TypeError(f"ONNX has no type for {dtype}")
        return found

    def numpy(self) -> np.dtype[Any]:
        if self not in _TO_NUMPY:
            raise TypeError(f"NumPy has no type for {self}")
        return _TO_NUMPY[self]

    def is_floating_point(self) -> bool:
        return self in _FLOATS

    def is_integer(self) -> bool:
        return self in _INTEGERS

    def is_signed(self) -> bool:
        return not self.name.startswith(("UINT", "BOOL", "STRING", "UNDEFINED"))

    def is_string(self) -> bool:
        return self is DataType.STRING

    @cached_property
    def bitwidth(self) -> int:
        if self.is_string():
            raise TypeError("strings have no fixed width")
        is_real = self.is_floating_point() or self.is_integer()
        return int(self._limits.bits) if is_real else 8 * self.numpy().itemsize

    @property
    def itemsize(self) -> float:
        """In bytes, and so a fraction for the narrowest types."""
        return self.bitwidth / 8

    @property
    def min(self) -> Any:
        return self._limits.min

    @property
    def max(self) -> Any:
        return self._limits.max

    @property
    def _limits(self) -> Any:
        return (ml_dtypes.iinfo if self.is_integer() else ml_dtypes.finfo)(self.numpy())

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


_TO_NUMPY = {dtype: onnx.helper.tensor_dtype_to_np_dtype(dtype) for dtype in DataType if dtype}
_FROM_NUMPY = {theirs: dtype for dtype, theirs in _TO_NUMPY.items()}
_FLOATS = {dtype for dtype in DataType if "FLOAT" in dtype.name} | {DataType.DOUBLE}
_INTEGERS = {dtype for dtype in DataType if "INT" in dtype.name}
