"""The weights that a manifest lists: packed one after the other, and then cut into shards."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from modelport.core import files
from modelport.core.errors import ModelportError, quoted
from modelport.ir.tensors import Array, Tensor, from_array, lazy

_TYPES = ("float32", "int32", "bool", "complex64", "uint8", "uint16", "float16")


class _Shards:
    """The files of one group, as one run of bytes."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self.paths = [files.inside(folder, name) for name in names]
        self.sizes = [path.stat().st_size for path in self.paths]
        if len(set(self.paths)) < len(self.paths):
            raise ValueError("a shard is listed twice")

    def require(self, end: int, name: str) -> None:
        if end > sum(self.sizes):
            last = quoted(self.paths[-1].name) if self.paths else "nothing"
            raise ModelportError(
                f"a shard is cut short or not listed: {quoted(name)} reaches beyond {last}"
            )

    def read(self, start: int, size: int) -> bytearray:
        data = bytearray()
        for path, length in zip(self.paths, self.sizes, strict=True):
            if start < length and len(data) < size:
                try:
                    with path.open("rb") as file:
                        file.seek(max(start, 0))
                        data += file.read(size - len(data))
                except OSError as error:
                    raise ModelportError(f"cannot read {quoted(path)}: {error.strerror}") from error
            start -= length
        return data


def read_weights(manifest: Any, path: Path) -> dict[str, Tensor]:
    """The model's weights by name, in the manifest's order. `path` is that of `model.json`."""
    weights: dict[str, Tensor] = {}
    try:
        for group in manifest:
            shards, offset = _Shards(path.parent, group["paths"]), 0
            for entry in group["weights"]:
                read = _texts if entry["dtype"] == "string" else _numbers
                shape = [int(size) for size in entry["shape"]]
                if min(shape, default=0) < 0:
                    raise ValueError(f"the shape {shape}")
                tensor, offset = read(shards, offset, entry, shape)
                if entry.get("group") != "optimizer":
                    weights[str(entry["name"])] = tensor
            if offset != sum(shards.sizes):
                raise ModelportError(
                    f"the shards hold {sum(shards.sizes):,} bytes, but {quoted(path)} lists "
                    f"weights of {offset:,}. They are from different models."
                )
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        raise ModelportError(
            f"the weightsManifest of {quoted(path)} is damaged: {quoted(error)}"
        ) from error
    return weights


def _numbers(shards: _Shards, start: int, entry: Any, shape: list[int]) -> tuple[Tensor, int]:
    packing = entry.get("quantization") or {"dtype": entry["dtype"]}
    if entry["dtype"] not in _TYPES or packing["dtype"] not in _TYPES:
        raise ValueError(f"the type of {entry['name']}")
    stored, dtype = np.dtype(packing["dtype"]), np.dtype(entry["dtype"])
    is_affine = "quantization" in entry and stored.kind == "u"
    scale, least = (float(packing["scale"]), float(packing["min"])) if is_affine else (1.0, 0.0)
    size = math.prod(shape) * stored.itemsize
    shards.require(start + size, entry["name"])

    def load() -> Array:
        values = np.frombuffer(shards.read(start, size), stored).reshape(shape)
        if not is_affine:
            return values
        real: Array = values * scale + least
        return real if dtype.kind == "f" else np.round(real)

    return lazy(load, dtype, shape), start + size


def _texts(shards: _Shards, start: int, entry: Any, shape: list[int]) -> tuple[Tensor, int]:
    """Each text has its length in front."""
    count = math.prod(shape)
    shards.require(start + 4 * count, entry["name"])
    data, place, texts = shards.read(start, sum(shards.sizes) - start), 0, []
    for _ in range(count):
        end = place + 4 + int.from_bytes(data[place : place + 4], "little")
        shards.require(start + end, entry["name"])
        texts.append(bytes(data[place + 4 : end]))
        place = end
    return from_array(np.array(texts, object).reshape(shape)), start + place
