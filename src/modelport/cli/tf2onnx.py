"""`modelport tf2onnx`: the flags and the defaults of `python -m tf2onnx.convert`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from modelport.cli import display

if TYPE_CHECKING:
    from modelport.cli.drop_in import Parser

_SOURCES = {
    "--saved-model": "A SavedModel's folder.",
    "--graphdef --input": "A frozen graph.",
    "--checkpoint": "A checkpoint's .meta file.",
    "--keras": "A .keras or .h5 file.",
    "--tflite": "A .tflite file.",
    "--tfjs": "The model.json of a TensorFlow.js model.",
}
_LISTS = {
    "--inputs": "Tensors to start from, and shapes to pin: x:0[1,28,28,3].",
    "--outputs": "Tensors to end at.",
    "--rename-inputs": "New names for the inputs, in their order.",
    "--rename-outputs": "New names for the outputs, in their order.",
    "--inputs-as-nchw": "Inputs to make channels-first.",
    "--outputs-as-nchw": "Outputs to make channels-first.",
    "--ignore_default": "Placeholders with a default that become inputs.",
    "--use_default": "Placeholders with a default that take it.",
    "--custom-ops": "Operators to pass through, each NAME or NAME:DOMAIN.",
    "--extra_opset": "Allow com.microsoft:1 or ai.onnx.contrib:1.",
}
_IGNORED = {
    "--target VALUE": "the result is standard ONNX, with no workarounds for one runtime",
    "--load_op_libraries VALUE": "TensorFlow is not loaded, so --custom-ops alone is enough",
    "--output_frozen_graph VALUE": "no frozen graph is made, so none is written",
    "--continue_on_error": "every refusal is listed anyway, and no partial model is written",
    "--verbose -v": "there is no log beyond this summary",
    "--debug": "there is no log beyond this summary",
}


def _parser() -> Parser:
    from modelport.cli.drop_in import Parser
    from modelport.compat.tf2onnx.command import DEFAULT_OPSET
    from modelport.core.options import parse_names

    parser = Parser("tf2onnx", tf2onnx.__doc__)
    sources = parser.add_mutually_exclusive_group(required=True)
    for flags, text in _SOURCES.items():
        sources.add_argument(*flags.split(), dest="source", type=Path, metavar="PATH", help=text)
    add = parser.add_argument
    add("--output", type=Path, metavar="FILE", help="Without it, nothing is written.")
    add("--opset", type=int, default=DEFAULT_OPSET, metavar="N", help="Default: %(default)s.")
    for flag, text in _LISTS.items():
        add(flag, type=parse_names, default=(), metavar="NAME,...", help=text)
    add("--tag", help="The tags of a SavedModel's graph.")
    add("--signature_def", metavar="NAME", help="The signature to convert.")
    add("--concrete_function", type=int, metavar="N", help="Refused: use --signature_def.")
    add("--use-graph-names", action="store_true", help="Use tensors' names, not the signature's.")
    add("--dequantize", action="store_true", help="Make a float model from a TFLite one.")
    add("--large_model", action="store_true", help="Write a zip archive that holds the model.")
    parser.ignore(_IGNORED)
    return parser


def tf2onnx(arguments: Sequence[str]) -> None:
    """Convert with the flags of tf2onnx."""
    from modelport.cli import drop_in
    from modelport.compat.tf2onnx import command

    parser = _parser()
    given = parser.parse_args(arguments)
    if given.concrete_function is not None:
        parser.error(
            "--concrete_function is not supported. Choose with --signature_def, or give the "
            "function of the loaded model to modelport.convert in Python."
        )
    notes = parser.notes(given)
    with display.working(given.json):
        model = command.converted(given, notes)
        summary = command.save(model, given, notes)
    target = f"{given.output or 'no file'} (ONNX, opset {summary.opset})"
    heading = f"{given.source} ({model.source_format}) -> {target}"
    drop_in.show(model, summary, heading, notes, given.json)
