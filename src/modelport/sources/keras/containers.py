"""The files that hold a Keras model: a `.keras` archive, the same unpacked, and `.h5`."""

from __future__ import annotations

import struct
import zipfile
import zlib
from pathlib import Path

from modelport.core import files
from modelport.core.errors import ModelportError, quoted
from modelport.sources.keras import hdf5, weights
from modelport.sources.keras.config import parse_json, parse_model
from modelport.sources.keras.structure import Saved

CONFIG, METADATA, WEIGHTS = "config.json", "metadata.json", "model.weights.h5"
_SAVE_WHOLE = "Build the model in Keras, load the weights, and call model.save('model.keras')."


def load(path: Path) -> Saved:
    if path.is_dir():
        return _from_members(_Folder(path))
    if _is_hdf5(path):
        return _from_h5(path)
    if not zipfile.is_zipfile(path):
        raise ModelportError(
            f"{quoted(path)} holds a Keras model's architecture but no weights. {_SAVE_WHOLE}"
        )
    try:
        with zipfile.ZipFile(path) as archive:
            return _from_members(_Archive(path, archive))
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise ModelportError(f"{quoted(path)} is damaged or cut short: {quoted(error)}") from error


def _is_hdf5(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x89HDF"


class _Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def read(self, name: str) -> bytes:
        return files.inside(self.path, name).read_bytes()

    def region(self, name: str) -> hdf5.Region:
        return hdf5.whole(files.inside(self.path, name))


class _Archive:
    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.path, self._archive = path, archive
        self._members = {info.filename.replace("\\", "/"): info for info in archive.infolist()}

    def has(self, name: str) -> bool:
        return name in self._members

    def read(self, name: str) -> bytes:
        with self._archive.open(self._members[name]) as member:
            return member.read(self._members[name].file_size)

    def region(self, name: str) -> hdf5.Region:
        info = self._members[name]
        if info.compress_type != zipfile.ZIP_STORED:
            return hdf5.Region(self.path, 0, info.file_size, self.read(name))
        with self._archive.open(info) as member:
            while member.read(2**20):  # reaching the end checks the CRC
                pass
        header = hdf5.Region(self.path, info.header_offset, 30).read(26, 4)
        start = info.header_offset + 30 + sum(struct.unpack("<HH", header))
        return hdf5.Region(self.path, start, info.file_size)


def _from_members(source: _Archive | _Folder) -> Saved:
    if not source.has(CONFIG):
        raise ModelportError(f"{quoted(source.path)} holds weights but no model. {_SAVE_WHOLE}")
    if not source.has(WEIGHTS):
        raise ModelportError(f"{quoted(source.path)} is no Keras model: it lacks {WEIGHTS}")
    metadata = parse_json(source.read(METADATA), source.path) if source.has(METADATA) else {}
    version = metadata.get("keras_version") if isinstance(metadata, dict) else None
    saved = parse_model(parse_json(source.read(CONFIG), source.path), version)

    def asset(name: str) -> bytes | None:
        return source.read(f"assets/{name}") if source.has(f"assets/{name}") else None

    with hdf5.opened(source.region(WEIGHTS)) as store:
        datasets = store.datasets
    weights.bind_by_path(saved.model, datasets, asset)
    return saved


def _from_h5(path: Path) -> Saved:
    with hdf5.opened(hdf5.whole(path)) as store:
        config, version = store.text("", "model_config"), store.text("", "keras_version")
        if config is None:
            raise ModelportError(
                f"{quoted(path)} holds only weights, and not the model's layers. {_SAVE_WHOLE}"
            )
        stored = {}
        for name in store.texts("model_weights", "layer_names"):
            group = f"model_weights/{name}"
            stored[name] = [
                (weight, store.datasets[f"{group}/{weight}"])
                for weight in store.texts(group, "weight_names")
            ]
    saved = parse_model(parse_json(config, path), version)
    for name, layer in saved.model.children.items():
        weights.bind_in_order(layer, stored.get(name, []))
    return saved
