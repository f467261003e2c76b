"""Opens untrusted HDF5 files, and gives their datasets as lazy tensors."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

from modelport.core.errors import ModelportError, printable, quoted
from modelport.core.files import ALWAYS_UNPACKED, MAX_RATIO
from modelport.ir import BFLOAT16
from modelport.ir.tensors import Array, Tensor, from_array, lazy


@dataclass(frozen=True)
class Region:
    """Where the bytes of an HDF5 file are: in a stretch of `path`, or unpacked in `content`."""

    path: Path
    start: int
    size: int
    content: bytes | None = None

    def read(self, offset: int, size: int) -> bytes:
        if self.content is not None:
            return self.content[offset : offset + size]
        try:
            with self.path.open("rb") as file:
                file.seek(self.start + offset)
                return file.read(size)
        except OSError as error:
            raise ModelportError(f"cannot read {quoted(self.path)}: {error.strerror}") from error


class _Window(io.RawIOBase):
    """A stretch of a file, as a file."""

    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        self._file, self._start, self._size = file, start, size
        file.seek(start)

    def tell(self) -> int:
        return self._file.tell() - self._start

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(self._start + offset + (0, self.tell(), self._size)[whence])
        return self.tell()

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(max(min(len(buffer), self._size - self.tell()), 0))
        buffer[: len(data)] = data
        return len(data)


class Store:
    """The datasets and the attributes of an open HDF5 file, by their paths."""

    def __init__(self, file: h5py.File, region: Region) -> None:
        self._file, self._region = file, region
        self._allowance = max(ALWAYS_UNPACKED, MAX_RATIO * region.size)
        self.datasets: dict[str, Tensor] = {}
        links: list[tuple[bytes, int]] = []
        file.id.links.visit(lambda name, info: links.append((name, info.type)), info=True)
        for raw, kind in links:
            name = raw.decode("utf-8", "replace")
            if kind != h5py.h5l.TYPE_HARD:
                raise self._refusal(name, "is a link to another file or place")
            item = h5py.h5o.open(file.id, raw)
            if isinstance(item, h5py.h5d.DatasetID) and not name.startswith("optimizer"):
                self.datasets[name] = self._tensor(name, item)

    def _refusal(self, name: str, problem: str) -> ModelportError:
        return ModelportError(
            f"{quoted(name)} in {quoted(self._region.path)} {problem}, which Keras never writes"
        )

    def _tensor(self, name: str, dataset: h5py.h5d.DatasetID) -> Tensor:
        settings = dataset.get_create_plist()
        if settings.get_layout() == h5py.h5d.VIRTUAL:
            raise self._refusal(name, "is a virtual dataset")
        if settings.get_external_count():
            raise self._refusal(name, "keeps its values in another file")
        shape, dtype, offset = dataset.shape or (), dataset.dtype, dataset.get_offset()
        size = int(np.prod(shape, dtype=object)) * dtype.itemsize
        if dtype.kind == "V" and dtype.itemsize == 2:
            dtype = BFLOAT16.numpy()
        elif dtype.kind not in "biufOS":
            raise self._refusal(name, f"has the type {quoted(dtype)}")
        native = dtype if dtype.isnative else dtype.newbyteorder("=")
        if offset is not None and dtype.kind not in "OS":
            if offset + size > self._region.size:
                raise ModelportError(f"{quoted(self._region.path)} is damaged or cut short")
            region = self._region

            def load() -> Array:
                return np.frombuffer(region.read(offset, size), dtype).reshape(shape)

            return lazy(load, native, shape)
        self._allowance -= size
        if self._allowance < 0:
            raise self._refusal(name, f"unpacks to {size:,} bytes")
        values = np.asarray(h5py.Dataset(dataset)[()])
        return from_array(values.view(dtype) if values.dtype.kind == "V" else values.astype(native))

    def text(self, group: str, key: str) -> str | None:
        value = self._file[group or "/"].attrs.get(key)
        return None if value is None else _as_text(value)

    def texts(self, group: str, key: str) -> list[str]:
        """A list of names, which Keras cuts into numbered parts when it is long."""
        attrs = self._file[group or "/"].attrs
        keys = [key] if key in attrs else [f"{key}{i}" for i in range(len(attrs))]
        return [_as_text(item) for part in keys if part in attrs for item in attrs[part]]


def _as_text(value: Any) -> str:
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


@contextmanager
def opened(region: Region) -> Iterator[Store]:
    """The file's content. Its tensors can still be read once it is closed."""
    try:
        with (
            region.path.open("rb") if region.content is None else io.BytesIO(region.content) as raw,
            h5py.File(_Window(raw, region.start, region.size), "r") as file,
        ):
            yield Store(file, region)
    except (OSError, KeyError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise ModelportError(
            f"{quoted(region.path)} is damaged or cut short: {printable(str(error)[:200])}"
        ) from error


def whole(path: Path) -> Region:
    return Region(path, 0, path.stat().st_size)
