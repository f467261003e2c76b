"""Constants that take no memory until the writer streams them out."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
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
_BAND = 32  # columns


class Tensor(ABC):
    """A constant, whose type and shape are known without its values."""

    __slots__ = ("dtype", "shape", "size")

    def __init__(self, dtype: DataType, shape: Sequence[int]) -> None:
        self.dtype, self.shape = dtype, tuple(map(int, shape))
        self.size = math.prod(self.shape)

    @abstractmethod
    def numpy(self) -> Array:
        """The values as ONNX holds them, with strings as bytes."""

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
    """The result of `compute` on other tensors, worked out when it is needed and not kept."""

    __slots__ = ("compute", "operands")

    def __init__(
        self,
        compute: Callable[..., Array],
        operands: Sequence[Tensor | None],
        dtype: DataType,
        shape: Sequence[int],
    ) -> None:
        super().__init__(dtype, shape)
        self.compute, self.operands = compute, operands

    def numpy(self) -> Array:
        return from_array(self.evaluate()).numpy()

    def evaluate(self) -> Array:
        # A stack and a memo, since operands may form a long chain or share their own operands.
        done: dict[int, Array | None] = {id(None): None}
        stack: list[Any] = [self]
        readers = Counter(id(o) for tensor in _ancestry([self]) for o in _operands(tensor))
        while stack:
            tensor = stack.pop()
            if id(tensor) in done:
                continue
            if not isinstance(tensor, Deferred):
                done[id(tensor)] = to_array(tensor)
            elif waiting := [o for o in tensor.operands if id(o) not in done]:
                stack += [tensor, *waiting]
            else:
                done[id(tensor)] = tensor._apply([done[id(o)] for o in tensor.operands])
                for key in map(id, _operands(tensor)):
                    readers[key] -= 1
                    if not readers[key]:
                        done[key] = None
        return np.asarray(done[id(self)])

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
    """A transposed matrix is copied in bands that fit the cache, which takes half the time."""
    if array.ndim != 2 or array.flags.c_contiguous or len(array) < _BAND:
        return np.ascontiguousarray(array)
    result = np.empty(array.shape, array.dtype)
    for start in range(0, array.shape[1], _BAND):
        result[:, start : start + _BAND] = array[:, start : start + _BAND]
    return result
