"""The blobs of a `.caffemodel`, and how a layer takes them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from modelport.core.errors import ModelportError, Refusal, quoted
from modelport.core.files import require_content
from modelport.formats.protobuf import message_classes, parse_binary
from modelport.ir import FLOAT, Array, Builder, Val, tensors
from modelport.ir.types import Dim, shape_text
from modelport.sources.caffe.prototxt import Layer

_SIZES = "1 num int32, 2 channels int32, 3 height int32, 4 width int32, 7 shape Shape"
# Only names and blobs are read, and no fork has moved those. Packed numbers are taken as bytes,
# so that none is parsed by itself. Fields 10 to 13 are NVIDIA's.
_TABLE = {
    "Net": "100 layer Layer*, 2 layers V1Layer*",
    "Layer": "1 name bytes, 7 blobs Blob*",
    "V1Layer": "4 name bytes, 6 blobs Blob*, 1 layer V0Layer",
    "V0Layer": "1 name bytes, 50 blobs Blob*",
    "Blob": f"{_SIZES}, 5 data bytes*, 6 diff bytes*, 8 double_data bytes*, 9 double_diff bytes*, "
    "10 raw_data_type int32, 11 raw_diff_type int32, 12 raw_data bytes, 13 raw_diff bytes",
    "Numbers": f"{_SIZES}, 5 data float*, 6 diff float*, 8 double_data double*, "
    "9 double_diff double*",
    "Shape": "1 dim int64*",
}
_RAW_TYPES = {0: "<f8", 1: "<f4", 2: "<f2"}


@cache
def classes() -> dict[str, Any]:
    return message_classes("caffemodel", _TABLE)


@dataclass(frozen=True)
class Stored:
    """A blob as it was saved. `load` gives its values in any shape."""

    shape: tuple[int, ...]
    load: Callable[[], Array]


def read_weights(path: Path) -> dict[str, list[Stored]]:
    """Each layer's blobs, in the file's order."""
    if not path.is_file():
        raise ModelportError(f"the weights {quoted(path)} do not exist, or are no file")
    require_content(path)
    with path.open("rb") as file:
        head = file.read(4)
    if head.startswith(b"\x89HDF"):
        return _from_hdf5(path)
    net = parse_binary(classes()["Net"], path, ".caffemodel")
    layers = [*net.layer, *(old.layer if old.HasField("layer") else old for old in net.layers)]
    if not layers:
        raise ModelportError(f"{quoted(path)} holds no layers, so it is no .caffemodel")
    named = [(layer.name.decode("utf-8", "replace"), layer.blobs) for layer in layers]
    return {name: [_packed(name, blob) for blob in blobs] for name, blobs in named if blobs}


def _from_hdf5(path: Path) -> dict[str, list[Stored]]:
    import h5py

    found: dict[str, dict[int, Stored]] = {}
    room = path.stat().st_size  # Caffe does not compress

    def visit(name: str, item: Any) -> None:  # h5py follows no link to another file here
        nonlocal room
        layer, _, index = name.removeprefix("data/").rpartition("/")
        if name.startswith("data/") and isinstance(item, h5py.Dataset) and index.isdecimal():
            room -= item.nbytes
            if item.external or item.is_virtual or item.dtype.kind != "f" or room < 0:
                raise ModelportError(f"{quoted(name)} in {quoted(path)} is no blob of Caffe")
            found.setdefault(layer, {})[int(index)] = Stored(
                item.shape, partial(np.asarray, item[()])
            )

    try:
        with h5py.File(path) as file:
            file.visititems(visit)
    except (OSError, RuntimeError, KeyError, ValueError, TypeError) as error:
        raise ModelportError(f"{quoted(path)} is damaged or cut short") from error
    return {layer: [blobs[i] for i in sorted(blobs)] for layer, blobs in found.items()}


def _shape(blob: Any) -> tuple[int, ...]:
    legacy = ("num", "channels", "height", "width")
    if any(map(blob.HasField, legacy)):
        return tuple(getattr(blob, name) for name in legacy)
    return tuple(blob.shape.dim)


def _from_numbers(blob: Any) -> Stored:
    return Stored(_shape(blob), lambda: np.array(blob.double_data or blob.data))


def _packed(layer: str, blob: Any) -> Stored:
    if len(UnknownFieldSet(blob)):  # numbers that are not packed land here too
        try:
            blob = classes()["Numbers"].FromString(blob.SerializeToString())
        except DecodeError as error:
            raise ModelportError(f"the weights of {quoted(layer)} are damaged") from error
        if len(UnknownFieldSet(blob)):
            raise ModelportError(f"the weights of {quoted(layer)} are stored in a fork's own way")
        return _from_numbers(blob)

    def load() -> Array:
        if blob.HasField("raw_data") and blob.raw_data_type in _RAW_TYPES:
            data, dtype = blob.raw_data, _RAW_TYPES[blob.raw_data_type]
        else:
            data = b"".join(blob.double_data or blob.data)
            dtype = "<f8" if blob.double_data else "<f4"
        return np.frombuffer(data, dtype, len(data) // np.dtype(dtype).itemsize)

    return Stored(_shape(blob), load)


@dataclass
class Store:
    """The weights of a net. Blobs with one `param` name are one weight."""

    path: Path | None
    by_layer: dict[int, list[Stored]] = field(default_factory=dict)
    by_name: dict[str, Stored] = field(default_factory=dict)
    made: dict[str, Val] = field(default_factory=dict)

    @classmethod
    def of(cls, layers: Sequence[Layer], path: Path | None) -> Store:
        store = cls(path)
        first = {layer.name: layer for layer in reversed(layers)}  # Caffe fills only that one
        written = [(layer, list(map(_from_numbers, layer.blobs))) for layer in layers]
        saved = {} if path is None else read_weights(path)
        for layer, blobs in [*written, *((first[n], saved[n]) for n in saved if n in first)]:
            store.by_layer[id(layer)] = blobs
            store.by_name.update(zip(layer.shared_as, blobs, strict=False))
        store.by_name.pop("", None)
        return store


class Blobs:
    """The weights of one layer. `blobs[0]` is the first, as a parameter of its stored shape."""

    def __init__(self, b: Builder, store: Store, layer: Layer) -> None:
        self._b, self._store, self._names = b, store, dict(enumerate(layer.shared_as))
        found = dict(enumerate(store.by_layer[id(layer)]))
        found |= {i: store.by_name[n] for i, n in self._names.items() if n in store.by_name}
        self._stored = found
        self._own: dict[str, Val] = {}
        self.used = 0

    def __len__(self) -> int:
        return len(self._stored)

    def __iter__(self) -> Iterator[Val]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Val:
        return self.take(index, f"blob{index}", self._find(index).shape)

    def _find(self, index: int) -> Stored:
        if index in self._stored:
            self.used = max(self.used, index + 1)
            return self._stored[index]
        if self._store.path is None:
            raise Refusal("its weights are missing. Give the .caffemodel with --weights")
        if not self._stored:
            raise Refusal(f"its weights are missing from {quoted(self._store.path.name)}")
        raise Refusal(f"it needs more than the {len(self)} blobs of weights that it has")

    def array(self, index: int, name: str, shape: Sequence[Dim | None]) -> Array:
        """A blob's values. A size of `shape` that is no integer may be any."""
        stored = self._find(index)
        # Old files give every blob four axes, and a scalar may be saved with one.
        dims = (1,) * (len(shape) - len(stored.shape)) + stored.shape
        extra, dims = dims[: len(dims) - len(shape)], dims[len(dims) - len(shape) :]
        if set(extra) - {1} or any(
            isinstance(want, int) and want != got for want, got in zip(shape, dims, strict=True)
        ):
            raise Refusal(
                f"its weights do not fit: its {name} is saved as {shape_text(stored.shape)}, "
                f"and the prototxt calls for {shape_text(shape)}"
            )
        values = stored.load()
        if values.size != math.prod(dims) or min(dims, default=0) < 0:
            raise Refusal(f"its {name} of shape {shape_text(dims)} holds {values.size} values")
        return values.astype(np.float32, copy=False).reshape(dims)

    def take(self, index: int, name: str, shape: Sequence[Dim | None]) -> Val:
        """A blob as a parameter, which must have this shape."""
        dims = self.array(index, name, shape).shape
        tensor = tensors.lazy(partial(self.array, index, name, dims), FLOAT, dims)
        weight = self._once(index, lambda: self._b.parameter(self._b.scoped(name), tensor))
        return self._b.reshape(weight, dims)

    def statistic(self, index: int, name: str, size: Dim, factor: Any) -> Val:
        """A blob times `factor`, as a buffer."""
        values = self.array(index, name, [size]) * factor
        return self._once(index, lambda: self._b.buffer(self._b.scoped(name), values))

    def _once(self, index: int, make: Callable[[], Val]) -> Val:
        shared = self._names.get(index)
        made, key = (self._store.made, shared) if shared else (self._own, str(index))
        if key not in made:
            made[key] = make()
        return made[key]
