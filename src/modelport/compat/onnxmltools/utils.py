"""Loading, saving and labelling a model."""

from __future__ import annotations

from pathlib import Path

import onnx

from modelport.core.errors import ModelportError
from modelport.core.options import PathLike
from modelport.core.publishing import staged


def load_model(file_path: PathLike) -> onnx.ModelProto:
    """Read the ONNX model at `file_path`, and return it."""
    return onnx.load(file_path, format="protobuf")


def save_model(model: onnx.ModelProto, file_path: PathLike) -> None:
    """Write `model` to `file_path`. If that fails, raise `ModelportError` and change nothing."""
    with staged(Path(file_path)) as path:
        path.write_bytes(model.SerializeToString())


def set_model_domain(model: onnx.ModelProto, domain: str) -> None:
    """Set the domain of `model`, such as "com.example", in place."""
    model.domain = domain


def set_model_version(model: onnx.ModelProto, version: int) -> None:
    """Set the version number of `model` in place."""
    model.model_version = version


def set_model_doc_string(model: onnx.ModelProto, doc: str, override: bool = False) -> None:
    """Set the description of `model`. Blanking one raises `ModelportError` without `override`."""
    if model.doc_string and not doc and not override:
        raise ModelportError("this would blank the model's description. Pass override=True.")
    model.doc_string = doc
