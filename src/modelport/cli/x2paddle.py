"""`modelport x2paddle`: the flags of X2Paddle, and the folder that it writes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modelport import __version__
from modelport.cli import display
from modelport.core.errors import ModelportError

if TYPE_CHECKING:
    from modelport.cli.drop_in import Parser

_LITE = "it goes with --to_lite"
_PROJECT = "it goes with --convert_torch_project"
_IGNORED = {
    "--define_input_shape -d": "unknown sizes stay dynamic, and --input_shape_dict pins them",
    "--enable_optim -eo VALUE": "the graph is always simplified",
    "--enable_onnx_checker -oc VALUE": "the model is always checked",
    "--disable_feedback -df VALUE": "modelport never sends anything",
    "--lite_valid_places -vp VALUE": _LITE,
    "--lite_model_type -mt VALUE": _LITE,
    "--enable_code_optim -co VALUE": "the code always follows the model's modules",
    "--project_dir -pd VALUE": _PROJECT,
    "--pretrain_model -pm VALUE": _PROJECT,
}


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
    add("--to_lite", "-tl", metavar="VALUE", help="Refused: use modelport convert --to tflite.")
    add("--version", "-v", action="version", version=f"modelport {__version__}")
    parser.ignore(_IGNORED)
    return parser


def x2paddle(arguments: Sequence[str]) -> None:
    """Convert with the flags of X2Paddle."""
    from modelport.api.conversion import convert
    from modelport.cli import drop_in
    from modelport.compat.x2paddle import folder

    parser = _parser()
    given = parser.parse_args(arguments)
    if given.convert_torch_project:
        with display.working(given.json):
            raise ModelportError(
                "modelport converts models, and does not rewrite a project's Python code. Save the "
                "model with torch.export.save, and pass --framework pytorch --model model.pt2."
            )
    if (given.to_lite or "").lower() not in ("", "false", "0"):
        with display.working(given.json):
            raise ModelportError(
                f"--to_lite is not done, so nothing was written. {folder.TO_PHONES}."
            )
    if given.framework not in folder.CLASSES:
        parser.error(f"--framework must be one of: {', '.join(folder.CLASSES)}")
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
    shapes = _shapes(given.input_shape_dict, parser)
    with display.working(given.json):
        if is_caffe:
            model = folder.from_caffe(source, given.weight, given.caffe_proto, inputs=shapes)
        else:
            model = convert(source, inputs=shapes)
        summary = folder.write(model, given.save_dir, folder.CLASSES[given.framework], notes)
    heading = f"{source} ({model.source_format}) -> {given.save_dir} (Paddle)"
    drop_in.show(model, summary, heading, notes, given.json)


def _shapes(text: str | None, parser: Parser) -> Any:
    import ast

    try:
        shapes = ast.literal_eval(text or "{}")
        return {str(name): list(shape) for name, shape in shapes.items()}
    except (AttributeError, RecursionError, SyntaxError, TypeError, ValueError):
        parser.error("--input_shape_dict takes shapes by name, as in \"{'x': [1, 3, 224, 224]}\"")
