"""Loading, saving and labelling a model."""

from __future__ import annotations

from pathlib import Path

import onnx

from modelport.core.errors import ModelportError
from modelport.core.options import PathLike
from modelport.core.publishing import staged


def load_model(file_path: PathLike) -> onnx.ModelProto:
    return onnx.load(file_path, format="protobuf")


def save_model(model: onnx.ModelProto, file_path: PathLike) -> None:
    with staged(Path(file_path)) as path:
        path.write_bytes(model.SerializeToString())


def set_model_domain(model: onnx.ModelProto, domain: str) -> None:
    model.domain = domain


def set_model_version(model: onnx.ModelProto, version: int) -> None:
    model.model_version = version


def set_model_doc_string(model: onnx.ModelProto, doc: str, override: bool = False) -> None:
    if model.doc_string and not doc and not override:
        raise ModelportError("this would blank the model's description. Pass override=True.")
    model.doc_string = doc
