"""Constants that take no memory until the writer streams them out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from modelport.errors import ModelportError, Refusal
from modelport.graph.types import STRING, DataType, data_type

Array = NDArray[Any]
Tensor = ir.TensorProtocol


def from_array(array: Array) -> Tensor:
    if array.dtype.kind not in "OUST":
        return ir.Tensor(array)
    return ir.StringTensor([_encoded(s) for s in array.flat], shape=ir.Shape(array.shape))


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


class Deferred(ir.LazyTensor):
    """The result of `compute` on other tensors, worked out when it is needed and not kept."""

    __slots__ = ("compute", "operands")

    def __init__(
        self,
        compute: Callable[..., Array],
        operands: Sequence[Tensor | None],
        dtype: DataType,
        shape: Sequence[int],
    ) -> None:
        super().__init__(lambda: from_array(self.evaluate()), dtype, ir.Shape(shape, frozen=True))
        self.compute, self.operands = compute, operands

    def evaluate(self) -> Array:
        # A stack and a memo, since operands may form a long chain or share their own operands.
        done: dict[int, Array | None] = {id(None): None}
        stack: list[Any] = [self]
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
        return np.asarray(done[id(self)])

    def _apply(self, arrays: list[Array | None]) -> Array:
        try:
            with np.errstate(all="ignore"):
                result = np.asarray(self.compute(*arrays)).astype(self.dtype.numpy(), copy=False)
        except (IndexError, ValueError) as error:
            raise ModelportError(f"a constant of the model cannot be computed: {error}") from error
        if result.shape != self.shape.numpy():
            raise ModelportError(
                f"the model is damaged: a weight of shape {list(self.shape.numpy())} "
                f"holds values of shape {list(result.shape)}"
            )
        return result


class Streamed(ir.LazyTensor):
    """A tensor whose little-endian bytes come in pieces, so that it is copied in little memory."""

    __slots__ = ("pieces",)

    def __init__(
        self, pieces: Callable[[], Iterable[bytes]], dtype: DataType, shape: Sequence[int]
    ) -> None:
        def load() -> Tensor:
            return ir.Tensor(np.frombuffer(b"".join(pieces()), dtype.numpy()).reshape(shape))

        super().__init__(load, dtype, ir.Shape(shape, frozen=True))
        self.pieces = pieces


def raw_pieces(tensor: Tensor) -> Iterator[bytes | memoryview]:
    """The bytes that ONNX stores for a numeric tensor."""
    if isinstance(tensor, Streamed):
        yield from tensor.pieces()
    elif tensor.dtype.bitwidth < 8:
        yield tensor.tobytes()
    else:
        yield np.ascontiguousarray(to_array(tensor)).reshape(-1).view(np.uint8).data
