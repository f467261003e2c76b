"""The tensors of an ONNX file, checked against their shapes. External ones stay on disk."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from modelport.core.errors import ModelportError, quoted
from modelport.core.files import inside
from modelport.ir.tensors import Array, InMemory, Streamed, Tensor, from_array, lazy, to_array
from modelport.ir.types import STRING, DataType

PIECE = 2**24  # bytes read at a time
MAX_EAGER = 2**13  # bytes; a tensor this small may be a shape, which inference reads often
MAX_DENSE = 2**31  # bytes that a sparse tensor may grow to


def damaged(cause: str) -> ModelportError:
    return ModelportError(f"the ONNX model is damaged: {cause}")


class _Embedded(Tensor):
    """A large tensor that stays in its message, so that it is held once."""

    __slots__ = ("_proto",)

    def __init__(self, proto: onnx.TensorProto) -> None:
        super().__init__(DataType(proto.data_type), proto.dims)
        self._proto = proto

    def numpy(self) -> Array:
        return onnx.numpy_helper.to_array(self._proto)

    def tobytes(self) -> bytes:
        return self._proto.raw_data


class Tensors:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._files: dict[str, Path] = {}

    @property
    def external_size(self) -> int:
        """The bytes of the files that tensors have named so far."""
        return sum(path.stat().st_size for path in set(self._files.values()))

    def dense(self, proto: onnx.TensorProto) -> Tensor:
        name, shape = quoted(proto.name), tuple(proto.dims[:])
        if not 0 < proto.data_type < len(DataType) or min(shape, default=0) < 0:
            raise damaged(f"the tensor {name} has no valid type and shape")
        dtype, count = DataType(proto.data_type), math.prod(shape)
        if len(shape) > 64 or math.prod(filter(None, shape)) >= 2**56:
            raise damaged(f"the tensor {name} is absurdly large")
        if dtype == STRING:
            if len(proto.string_data) != count:
                raise damaged(f"{name} holds {len(proto.string_data)} strings, not {count}")
            return InMemory(np.array(proto.string_data, object).reshape(shape))
        size = -(-count * dtype.bitwidth // 8)
        if proto.data_location == onnx.TensorProto.EXTERNAL:
            return self._external(proto, dtype, shape, size)
        if proto.HasField("raw_data") and size > MAX_EAGER:
            if (held := len(proto.raw_data)) != size:
                raise damaged(f"{name} holds {held} bytes, not {size}")
            return _Embedded(proto)
        try:
            if count and proto.ByteSize() * 8 < count:
                raise ValueError("too few values")
            return InMemory(onnx.numpy_helper.to_array(proto))
        except (ValueError, AssertionError, TypeError) as error:
            raise damaged(f"the values of {name} do not fit its shape {list(shape)}") from error

    def _external(
        self, proto: onnx.TensorProto, dtype: DataType, shape: tuple[int, ...], size: int
    ) -> Tensor:
        name, entries = quoted(proto.name), {e.key: str(e.value) for e in proto.external_data}
        if self._folder is None:
            raise ModelportError(
                f"the values of {name} are in an external file. Give the model's path instead."
            )
        location = entries.get("location", "")
        if location not in self._files:
            self._files[location] = inside(self._folder, location)
        path, offset = self._files[location], entries.get("offset", "0")
        if not offset.isdecimal() or entries.get("length", "0") not in ("0", str(size)):
            raise damaged(f"the place of {name} in {quoted(location)} does not fit its shape")
        if len(offset) > 18 or int(offset) + size > path.stat().st_size:
            raise ModelportError(f"{quoted(path)} is cut short: it ends before {name} does")
        tensor = Streamed(partial(_pieces, path, int(offset), size), dtype, shape)
        return tensor if size > MAX_EAGER else from_array(tensor.numpy())

    def sparse(self, proto: onnx.SparseTensorProto) -> Tensor:
        """A sparse tensor as a dense one, which is how runtimes hold it."""
        values, indices = (to_array(self.dense(part)) for part in (proto.values, proto.indices))
        shape = tuple(proto.dims)
        if min(shape, default=0) < 0 or math.prod(shape) * values.itemsize > MAX_DENSE:
            raise damaged(f"the sparse tensor {quoted(proto.values.name)} is larger than 2 GB")

        def filled() -> Array:
            array = np.full(shape, "" if values.dtype == object else 0, values.dtype)
            (array.reshape(-1) if indices.ndim == 1 else array)[
                indices if indices.ndim == 1 else tuple(indices.T)
            ] = values
            return array

        return lazy(filled, values.dtype, shape)


def _pieces(path: Path, offset: int, size: int) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            file.seek(offset)
            for start in range(0, size, PIECE):
                wanted = min(PIECE, size - start)
                if len(piece := file.read(wanted)) != wanted:
                    raise ModelportError(f"{quoted(path)} has changed since it was read")
                yield piece
    except OSError as error:
        raise ModelportError(f"cannot read {quoted(path)}: {error.strerror}") from error
