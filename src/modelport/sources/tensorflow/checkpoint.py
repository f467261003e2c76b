"""The tensors of a checkpoint, read from its shards when they are needed."""

from __future__ import annotations

import glob
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from google.protobuf.message import DecodeError

from modelport.core import ledger
from modelport.core.errors import ModelportError, quoted
from modelport.core.files import inside
from modelport.ir import STRING, Array, DataType, tensors
from modelport.ir.tensors import Tensor
from modelport.sources.tensorflow import messages
from modelport.sources.tensorflow.sorted_table import masked, read_table, varints
from modelport.sources.tensorflow.values import dtype_of, text_of

PIECE = 2**23


class Checkpoint:
    def __init__(self, folder: Path, prefix: str) -> None:
        self._folder, self._prefix = folder, prefix
        self._index = inside(folder, f"{prefix}.index")
        try:
            self._table = read_table(self._index.read_bytes())
            header = messages.BundleHeader.FromString(self._table.get(b"", b""))
        except (ValueError, DecodeError) as error:
            raise self._damaged(self._index, str(error)) from error
        if header.endianness:
            raise ModelportError(f"{quoted(self._index)} is big-endian, which is not supported")
        self._shards: int = header.num_shards
        self._files: dict[int, tuple[Path, int]] = {}  # each shard's path and size
        for shard in folder.glob(f"{glob.escape(prefix)}.data-*"):  # even those that are not read
            ledger.record(shard)

    @staticmethod
    def _damaged(path: Path, cause: str) -> ModelportError:
        return ModelportError(f"{quoted(path)} is damaged or cut short: {cause}")

    def tensor(self, key: str, part: str = "") -> Tensor:
        """A lazy tensor. `part` picks from it, as in "10 4 0,5:-" for five rows of a 10 x 4."""
        name = key.encode("utf-8", "surrogateescape")
        entry = self._entry(name, key)
        whole = self._joined(name, key, entry) if entry.slices else self._stored(key, entry)
        if not part:
            return whole
        extents = [text.split(",") for text in part.rpartition(" ")[2].split(":")]
        cut = tuple(
            slice(None) if e == ["-"] else slice(int(e[0]), int(e[0]) + int(e[1])) for e in extents
        )
        shape = [len(range(size)[c]) for size, c in zip(whole.shape, cut, strict=True)]
        return tensors.lazy(lambda: tensors.to_array(whole)[cut], whole.dtype, shape)

    def _entry(self, name: bytes, key: str) -> Any:
        if name not in self._table:
            raise ModelportError(
                f"the checkpoint {quoted(self._index)} lacks the variable {quoted(key)}"
            )
        try:
            return messages.BundleEntry.FromString(self._table[name])
        except DecodeError as error:
            raise self._damaged(
                self._index, f"the entry of {quoted(key)} cannot be read"
            ) from error

    def _stored(self, key: str, entry: Any) -> Tensor:
        if entry.shard_id not in self._files:
            shard = f"{self._prefix}.data-{entry.shard_id:05}-of-{self._shards:05}"
            path = inside(self._folder, shard)
            self._files[entry.shard_id] = path, path.stat().st_size
        path, size = self._files[entry.shard_id]
        dtype, shape = dtype_of(entry.dtype), [dim.size for dim in entry.shape.dim[:]]
        if not 0 <= entry.offset <= entry.offset + entry.size <= size:
            raise self._damaged(path, f"it ends before {quoted(key)} does")
        count = math.prod(shape)
        is_text = dtype == STRING
        fits = (
            count <= entry.size
            if is_text
            else dtype != DataType.UNDEFINED and count * dtype.itemsize == entry.size
        )
        if not fits or min(shape, default=0) < 0:
            raise self._damaged(self._index, f"the size of {quoted(key)} does not fit its shape")
        if is_text:
            return tensors.from_array(self._strings(path, key, entry, count).reshape(shape))
        return tensors.Streamed(lambda: self._pieces(path, key, entry), dtype, shape)

    def _pieces(self, path: Path, key: str, entry: Any) -> Iterator[bytes]:
        checksum = 0
        with path.open("rb") as file:
            file.seek(entry.offset)
            for start in range(0, entry.size, PIECE):
                piece = file.read(min(PIECE, entry.size - start))
                checksum = google_crc32c.extend(checksum, piece)
                yield piece
        if masked(checksum) != entry.crc32c:
            raise self._damaged(path, f"the checksum of {quoted(key)} is wrong")

    def _strings(self, path: Path, key: str, entry: Any, count: int) -> Array:
        """The lengths, four bytes that check them, and then the texts."""
        with path.open("rb") as file:
            file.seek(entry.offset)
            data = file.read(entry.size)
        try:
            lengths, start = varints(data, 0, count)
            checked = np.array(lengths, "<u4").tobytes() + data[start:]
        except (ValueError, OverflowError) as error:
            raise self._damaged(path, f"the strings of {quoted(key)} cannot be read") from error
        if masked(google_crc32c.value(checked)) != entry.crc32c:
            raise self._damaged(path, f"the checksum of {quoted(key)} is wrong")
        ends = (start + 4 + np.cumsum(lengths, dtype=np.int64)).tolist()
        return np.array(
            [text_of(data[e - n : e]) for e, n in zip(ends, lengths, strict=True)], object
        )

    def _joined(self, name: bytes, key: str, entry: Any) -> Tensor:
        """A tensor that is stored in slices, each under a key of its own."""
        dtype, shape = dtype_of(entry.dtype), [dim.size for dim in entry.shape.dim]
        parts = []
        for piece in entry.slices:
            extents = [(e.start, e.length if e.HasField("length") else -1) for e in piece.extent]
            place = tuple(slice(None) if n < 0 else slice(start, start + n) for start, n in extents)
            parts.append((place, self._stored(key, self._entry(_slice_key(name, extents), key))))
        if sum(part.size for _, part in parts) != math.prod(shape):
            raise self._damaged(self._index, f"the slices of {quoted(key)} do not fill it")

        def load() -> Array:
            whole = np.zeros(shape, dtype.numpy())
            for place, part in parts:
                whole[place] = tensors.to_array(part)
            return whole

        return tensors.lazy(load, dtype, shape)


def _slice_key(name: bytes, extents: list[tuple[int, int]]) -> bytes:
    """The key in TensorFlow's order-preserving code: zero, the name, the rank, the extents."""
    escapes = {0: b"\0\xff", 255: b"\xff\0"}
    key = b"\0" + b"".join(escapes.get(c, bytes([c])) for c in name) + b"\0\x01"
    key += bytes([1, len(extents)]) if extents else b"\0"
    for number in (n for extent in extents for n in extent):
        width = number.bit_length() // 7 + 1
        marked = ((1 << width) - 1) << 7 * width | number
        key += b"\x7f" if number < 0 else marked.to_bytes(width, "big")
    return key
