"""`modelport x2paddle`: the flags of X2Paddle, and the folder that it writes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modelport import __version__
from modelport.cli import display
from modelport.core.errors import ModelportError, quoted

if TYPE_CHECKING:
    from argparse import Namespace

    from modelport.api.model import Model
    from modelport.api.summary import Summary
    from modelport.cli.drop_in import Parser

CODE, EXPORT = "x2paddle_code.py", "inference_model"

_CLASSES = {"tensorflow": "TFModel", "onnx": "ONNXModel", "caffe": "CaffeModel"}
_CLASSES["pytorch"] = "PyTorchModel"
_LITE = f"nothing is written for Paddle Lite. Run its opt tool on {EXPORT}/"
_PROJECT = "it goes with --convert_torch_project"
_IGNORED = {
    "--define_input_shape -d": "unknown sizes stay dynamic, and --input_shape_dict pins them",
    "--enable_optim -eo VALUE": "the graph is always simplified",
    "--enable_onnx_checker -oc VALUE": "the model is always checked",
    "--disable_feedback -df VALUE": "modelport never sends anything",
    "--to_lite -tl VALUE": _LITE,
    "--lite_valid_places -vp VALUE": _LITE,
    "--lite_model_type -mt VALUE": _LITE,
    "--enable_code_optim -co VALUE": "the code always follows the model's modules",
    "--project_dir -pd VALUE": _PROJECT,
    "--pretrain_model -pm VALUE": _PROJECT,
}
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


def _parser() -> Parser:
    from modelport.cli.drop_in import Parser

    parser = Parser("x2paddle", x2paddle.__doc__)
    add = parser.add_argument
    add("--framework", "-f", help="tensorflow, onnx, caffe or pytorch.")
    add("--model", "-m", type=Path, metavar="FILE", help="The model, unless it is Caffe's.")
    add("--prototxt", "-p", type=Path, metavar="FILE", help="A Caffe network.")
    add("--weight", "-w", type=Path, metavar="FILE", help="Its .caffemodel.")
    add("--caffe_proto", "-c", type=Path, metavar="FILE", help="A fork's .proto or _pb2.py.")
    add("--save_dir", "-s", type=Path, metavar="DIR", required=True, help="The folder to write.")
    add("--input_shape_dict", "-isd", metavar="DICT", help="Shapes to pin: \"{'x': [1, 3]}\".")
    add(
        "--convert_torch_project", "-tp", action="store_true", help="Refused: it edits Python code."
    )
    add("--version", "-v", action="version", version=f"modelport {__version__}")
    parser.ignore(_IGNORED)
    return parser


def x2paddle(arguments: Sequence[str]) -> None:
    """Convert with the flags of X2Paddle."""
    from modelport.catalog.detection import detect
    from modelport.cli import drop_in

    parser = _parser()
    given = parser.parse_args(arguments)
    if given.convert_torch_project:
        with display.working(given.json):
            raise ModelportError(
                "modelport converts models, and does not rewrite a project's Python code. Save the "
                "model with torch.export.save, and pass --framework pytorch --model model.pt2."
            )
    if given.framework not in _CLASSES:
        parser.error(f"--framework must be one of: {', '.join(_CLASSES)}")
    is_caffe = given.framework == "caffe"
    needed = ("prototxt", "weight") if is_caffe else ("model",)
    if missing := [f"--{name}" for name in needed if getattr(given, name) is None]:
        parser.error(f"--framework={given.framework} needs {' and '.join(missing)}")
    notes = parser.notes(given) + [
        f"--{name} has no effect with --framework={given.framework}."
        for name in (("model",) if is_caffe else ("prototxt", "weight", "caffe_proto"))
        if getattr(given, name) is not None
    ]
    source = getattr(given, needed[0])
    settings = {"inputs": _shapes(given.input_shape_dict, parser)}
    with display.working(given.json):
        from modelport.api.conversion import convert

        if is_caffe:
            # Whoever names a caffe_pb2.py asks for it to be run. That must not extend to a pickle.
            if detect(source).name != "caffe":
                raise ModelportError(f"{quoted(source)} is no Caffe network")
            settings |= {"weights": given.weight, "caffe_proto": given.caffe_proto, "trust": True}
        model = convert(source, **settings)
        summary = _save(model, given, notes)
    heading = f"{source} ({model.source_format}) -> {given.save_dir} (Paddle)"
    drop_in.show(model, summary, heading, notes, given.json)


def _shapes(text: str | None, parser: Parser) -> Any:
    import ast

    try:
        shapes = ast.literal_eval(text or "{}")
        return {str(name): list(shape) for name, shape in shapes.items()}
    except (AttributeError, RecursionError, SyntaxError, TypeError, ValueError):
        parser.error("--input_shape_dict takes shapes by name, as in \"{'x': [1, 3, 224, 224]}\"")


def _save(model: Model, given: Namespace, notes: list[str]) -> Summary:
    from modelport.core.checksums import CHECKSUMS, staged_folder
    from modelport.targets.paddle import PARTS

    folder: Path = given.save_dir
    with staged_folder(folder / CODE, (*PARTS, EXPORT), notes.append) as code:
        try:
            summary = model.save_paddle(code.parent, inference_model=True)
        except ModelportError as error:  # X2Paddle too keeps the code when the export fails
            summary = model.save_paddle(code.parent)
            notes.append(f"{EXPORT}/ was not written: {error}")
        for path in list(code.parent.glob("inference.*")):
            code.with_name(EXPORT).mkdir(exist_ok=True)
            path.rename(code.with_name(EXPORT) / f"model{path.suffix}")
        code.write_text(_CODE.format(name=_CLASSES[given.framework]), "utf-8", newline="\n")
        for path in code.parent.iterdir():
            model._checked(folder / path.name)
        names = sorted(p.relative_to(code.parent) for p in code.parent.rglob("*") if p.is_file())
    return replace(summary, files=tuple(folder / name for name in names if name.name != CHECKSUMS))
