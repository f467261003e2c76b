"""The folder that X2Paddle writes."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from modelport.api.conversion import convert
from modelport.api.model import Model
from modelport.api.summary import Summary
from modelport.catalog.detection import detect
from modelport.core.checksums import CHECKSUMS, staged_folder
from modelport.core.errors import ModelportError, quoted
from modelport.core.options import PathLike
from modelport.targets.paddle import PARTS

CODE, EXPORT = "x2paddle_code.py", "inference_model"
CLASSES = {
    "tensorflow": "TFModel",
    "onnx": "ONNXModel",
    "caffe": "CaffeModel",
    "pytorch": "PyTorchModel",
}
TO_PHONES = (
    "modelport writes nothing for Paddle Lite. For a phone, convert to LiteRT with "
    "`modelport convert MODEL --to tflite`"
)

_CODE = '''\
"""The model of model.py, under the names that X2Paddle gives it."""

from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

_spec = spec_from_file_location("model", Path(__file__).with_name("model.py"))
_model = module_from_spec(_spec)
_spec.loader.exec_module(_model)

{name} = _model.Model


def main(*inputs, **named_inputs):
    return _model.load()(*inputs, **named_inputs)
'''


def from_caffe(network: Path, weights: PathLike, schema: PathLike | None, **options: Any) -> Model:
    # Whoever names a caffe_pb2.py asks for it to be run. That must not extend to a pickle.
    if detect(network).name != "caffe":
        raise ModelportError(f"{quoted(network)} is no Caffe network")
    return convert(network, weights=weights, caffe_proto=schema, trust=True, **options)


def write(model: Model, folder: Path, class_name: str, notes: list[str]) -> Summary:

    with staged_folder(folder / CODE, (*PARTS, EXPORT), notes.append) as code:
        try:
            summary = model.save_paddle(code.parent, inference_model=True)
        except ModelportError as error:  # X2Paddle too keeps the code when the export fails
            summary = model.save_paddle(code.parent)
            notes.append(f"{EXPORT}/ was not written: {error}")
        for path in list(code.parent.glob("inference.*")):
            code.with_name(EXPORT).mkdir(exist_ok=True)
            path.rename(code.with_name(EXPORT) / f"model{path.suffix}")
        code.write_text(_CODE.format(name=class_name), "utf-8", newline="\n")
        for path in code.parent.iterdir():
            model._checked(folder / path.name)
        names = sorted(p.relative_to(code.parent) for p in code.parent.rglob("*") if p.is_file())
    return replace(summary, files=tuple(folder / name for name in names if name.name != CHECKSUMS))
