"""Constants that take no memory until the writer streams them out."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from modelport.core.errors import ModelportError, Refusal
from modelport.ir.types import STRING, DataType, data_type

Array = NDArray[Any]

# The constants of a model may fold to this many times their stored values, and this many more.
MAX_FOLD_RATIO, ALWAYS_FOLDED = 16, 2**28
MAX_KEPT = 2048  # elements, such as the scales of a BatchNorm, which passes read many times
LONG_CHAIN = 32  # steps
_BAND = 32  # columns


class Tensor:
    """A constant, whose type and shape are known without its values."""

    __slots__ = ("dtype", "shape", "size")

    def __init__(self, dtype: DataType, shape: Sequence[int]) -> None:
        self.dtype, self.shape = dtype, tuple(map(int, shape))
        self.size = math.prod(self.shape)

    def numpy(self) -> Array:
        """The values as ONNX holds them, with strings as bytes."""
        raise NotImplementedError

    @property
    def nbytes(self) -> int:
        if self.dtype == STRING:
            return sum(map(len, self.numpy().flat))
        return -(-self.size * self.dtype.bitwidth // 8)

    def tobytes(self) -> bytes:
        """The bytes that ONNX stores for a numeric tensor."""
        if self.dtype.bitwidth < 8:
            return onnx.numpy_helper.from_array(self.numpy()).raw_data
        return self.numpy().tobytes()


class InMemory(Tensor):
    __slots__ = ("_array",)

    def __init__(self, array: Array) -> None:
        super().__init__(DataType.from_numpy(array.dtype), array.shape)
        self._array = array

    def numpy(self) -> Array:
        return self._array


def from_array(array: Array) -> Tensor:
    if array.dtype.kind in "OUST":
        array = np.array([_encoded(s) for s in array.flat], object).reshape(array.shape)
    return InMemory(np.asarray(array))


def _encoded(text: str | bytes) -> bytes:
    if isinstance(text, bytes):
        return bytes(text)
    if not isinstance(text, str):
        raise Refusal(f"a constant of type {type(text).__name__} has no ONNX form")
    return text.encode("utf-8", "surrogateescape")


def to_array(tensor: Tensor) -> Array:
    """The tensor's values, loaded now. Strings come as an object array of `str`."""
    if isinstance(tensor, Deferred):
        return tensor.evaluate()
    array = tensor.numpy()
    if tensor.dtype != STRING:
        return array
    texts = [s if isinstance(s, str) else s.decode("utf-8", "surrogateescape") for s in array.flat]
    return np.array(texts, object).reshape(array.shape)


def lazy(load: Callable[[], Array], dtype: Any, shape: Sequence[int]) -> Tensor:
    """A tensor that calls `load` each time that its values are needed."""
    return Deferred(load, (), data_type(dtype), shape)


class Deferred(Tensor):
    """The result of `compute` on other tensors, worked out when it is needed.

    A small result is kept. So is the last of a long chain, from which the next link then starts.
    """

    __slots__ = ("_kept", "compute", "operands")

    def __init__(
        self,
        compute: Callable[..., Array],
        operands: Sequence[Tensor | None],
        dtype: DataType,
        shape: Sequence[int],
    ) -> None:
        super().__init__(dtype, shape)
        self.compute, self.operands = compute, operands
        self._kept: Array | None = None

    def numpy(self) -> Array:
        return from_array(self.evaluate()).numpy() if self.dtype == STRING else self.evaluate()

    def evaluate(self) -> Array:
        if self._kept is not None:
            return self._kept
        steps = self._steps()
        if len(steps) == 1:
            return self._apply([None if o is None else to_array(o) for o in self.operands])
        readers = Counter([o for step in steps if step._kept is None for o in step.operands])
        arrays: dict[Tensor | None, Array | None] = {None: None}
        for step in steps:
            if step._kept is not None:
                arrays[step] = step._kept
                continue
            for operand in step.operands:
                if operand is not None and operand not in arrays:
                    arrays[operand] = to_array(operand)
            arrays[step] = step._apply([arrays[operand] for operand in step.operands])
            for operand in filter(None, step.operands):
                readers[operand] -= 1
                if not readers[operand]:
                    del arrays[operand]
        result = np.asarray(arrays[self])
        if len(large := [step for step in steps if step.size > MAX_KEPT]) > LONG_CHAIN:
            for step in large:
                step._kept = None
            self._kept = result
        return result

    def _steps(self) -> list[Deferred]:
        """What has to be computed, each step once and after its operands."""
        steps: dict[Deferred, None] = {}
        stack = [self]  # a chain may be deeper than Python can recurse
        while stack:
            operands = stack[-1].operands if stack[-1]._kept is None else ()
            computed = [o for o in operands if isinstance(o, Deferred) and o.operands]
            if waiting := [o for o in computed if o not in steps]:
                stack += waiting
            else:
                steps[stack.pop()] = None
        return list(steps)

    def _apply(self, arrays: list[Array | None]) -> Array:
        try:
            with np.errstate(all="ignore"):
                result = np.asarray(self.compute(*arrays)).astype(self.dtype.numpy(), copy=False)
        except (IndexError, ValueError) as error:
            raise ModelportError(f"a constant of the model cannot be computed: {error}") from error
        if result.shape != self.shape:
            raise ModelportError(
                f"the model is damaged: a weight of shape {list(self.shape)} "
                f"holds values of shape {list(result.shape)}"
            )
        if self.operands and self.size <= MAX_KEPT:
            self._kept = result = result.copy()  # a view would keep all that it is cut from
            result.flags.writeable = False
        return result


def _operands(tensor: Tensor) -> list[Tensor]:
    return [o for o in tensor.operands if o is not None] if isinstance(tensor, Deferred) else []


def _ancestry(tensors: Iterable[Tensor | None]) -> Iterator[Tensor]:
    """These tensors and all that they are computed from, each once."""
    stack, seen = list(tensors), {id(None)}
    while stack:
        if (tensor := stack.pop()) is not None and id(tensor) not in seen:
            seen.add(id(tensor))
            stack += _operands(tensor)
            yield tensor


def stored_size(tensors: Iterable[Tensor | None]) -> int:
    """How many stored values these tensors are computed from."""
    return sum(tensor.size for tensor in _ancestry(tensors) if not _operands(tensor))


def require_proportionate(tensors: Sequence[Tensor]) -> None:
    """Refuse to write constants that a small file makes fill the disk."""
    size = sum(tensor.size for tensor in tensors)
    if size > ALWAYS_FOLDED and size > ALWAYS_FOLDED + MAX_FOLD_RATIO * stored_size(tensors):
        raise ModelportError(
            f"the model's constants would fold to {size:,} values, from {stored_size(tensors):,} "
            "in the source. With --no-optimize, they are left for the runtime to compute."
        )


class Streamed(Tensor):
    """A tensor whose little-endian bytes come in pieces, so that it is copied in little memory."""

    __slots__ = ("pieces",)

    def __init__(
        self, pieces: Callable[[], Iterable[bytes]], dtype: DataType, shape: Sequence[int]
    ) -> None:
        super().__init__(dtype, shape)
        self.pieces = pieces

    def numpy(self) -> Array:
        raw = self.tobytes()
        if self.dtype.bitwidth < 8:
            packed = onnx.TensorProto(data_type=self.dtype, dims=self.shape, raw_data=raw)
            return onnx.numpy_helper.to_array(packed)
        return np.frombuffer(raw, self.dtype.numpy()).reshape(self.shape)

    def tobytes(self) -> bytes:
        return b"".join(self.pieces())


def raw_pieces(tensor: Tensor) -> Iterator[bytes | memoryview]:
    """The bytes that ONNX stores for a numeric tensor."""
    if isinstance(tensor, Streamed):
        yield from tensor.pieces()
    elif tensor.dtype.bitwidth < 8:
        yield tensor.tobytes()
    else:
        yield _in_row_order(to_array(tensor)).reshape(-1).view(np.uint8).data


def _in_row_order(array: Array) -> Array:
    """A kernel whose last axis has become its first is copied in bands that fit the cache."""
    if array.flags.c_contiguous or len(array) < _BAND or array.strides[0] != array.itemsize:
        return np.ascontiguousarray(array)
    columns = np.moveaxis(array, 0, -1).reshape(-1, len(array))
    result = np.empty(columns.shape[::-1], array.dtype)
    for start in range(0, len(columns), _BAND):
        result[:, start : start + _BAND] = columns[start : start + _BAND].T
    return result.reshape(array.shape)
