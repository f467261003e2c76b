"""Finds the specification and the weights of a `.mlmodel`, a `.mlpackage` or a live model."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from modelport.core.errors import ModelportError, quoted
from modelport.core.files import inside, read_text
from modelport.formats.protobuf import parse_binary
from modelport.sources.coreml.schema import model_class


@dataclass(frozen=True)
class Container:
    spec: Any
    root: Path | None  # no file outside this folder is read
    prefix: str = ""  # from there to the folder of the specification
    is_flat: bool = False  # the root is the folder of the weights itself

    def file(self, name: str) -> Path:
        """The file of weights that the model names."""
        if self.root is None:
            raise ModelportError(
                f"a specification alone lacks {quoted(name)}. Give the MLModel or its .mlpackage."
            )
        relative = name.removeprefix("@model_path/")
        return inside(
            self.root, PurePosixPath(name).name if self.is_flat else self.prefix + relative
        )


def open_model(source: Any) -> Container:
    if not isinstance(source, Path):
        spec = source.get_spec() if hasattr(source, "get_spec") else source
        if getattr(getattr(spec, "DESCRIPTOR", None), "name", "") != "Model":
            raise ModelportError(
                f"an object of type {quoted(type(source).__name__)} is no Core ML model. "
                "Give an MLModel, or its specification."
            )
        folder = getattr(source, "weights_dir", None)
        parsed = model_class().FromString(spec.SerializeToString())
        return Container(parsed, Path(folder) if folder else None, is_flat=True)
    if not source.is_dir():
        return Container(parse_binary(model_class(), source, "Core ML model"), source.parent)
    manifest = inside(source, "Manifest.json")
    try:
        listed = json.loads(read_text(manifest))
        name = "Data/" + listed["itemInfoEntries"][listed["rootModelIdentifier"]]["path"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ModelportError(f"{quoted(manifest)} is damaged: it names no model") from error
    spec = parse_binary(model_class(), inside(source, name), "Core ML model")
    return Container(spec, source, f"{PurePosixPath(name).parent}/")
