"""`modelport tf2onnx`: the flags and the defaults of `python -m tf2onnx.convert`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modelport.catalog.lazy import Lazy
from modelport.cli import display
from modelport.core.errors import ModelportError, blamed_on, listing, quoted

if TYPE_CHECKING:
    from argparse import Namespace

    from modelport.api.model import Model
    from modelport.api.summary import Summary
    from modelport.catalog.records import Source
    from modelport.cli.drop_in import Parser

DEFAULT_OPSET = 15
ARCHIVED_MODEL = "__MODEL_PROTO.onnx"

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

    parser = _parser()
    given = parser.parse_args(arguments)
    if given.concrete_function is not None:
        parser.error(
            "--concrete_function is not supported. Choose with --signature_def, or give the "
            "function of the loaded model to modelport.convert in Python."
        )
    notes = parser.notes(given)
    with display.working(given.json):
        model = _convert(given, notes)
        summary = _save(model, given, notes)
    target = f"{given.output or 'no file'} (ONNX, opset {summary.opset})"
    heading = f"{given.source} ({model.source_format}) -> {target}"
    drop_in.show(model, summary, heading, notes, given.json)


def _convert(given: Namespace, notes: list[str]) -> Model:
    from modelport.api.conversion import convert
    from modelport.catalog.opened import Opened
    from modelport.core.options import parse_inputs

    source_format = (opened := Opened(given.source)).source
    defaulted = set(map(_bare, given.use_default))
    inputs = {n: s for n, s in parse_inputs(given.inputs).items() if _bare(n) not in defaulted}
    listed = set(map(_bare, inputs))
    promoted = [f"{_bare(n)}:0" for n in given.ignore_default if _bare(n) not in listed]

    # tf2onnx calls a port by its tensor's name, but for those of a SavedModel's signature.
    by_tensor = given.use_graph_names or source_format.name == "tflite"
    needs_tensors = by_tensor or inputs or given.outputs
    tensors = _tensor_names(given, opened.given, source_format) if needs_tensors else {}
    ours = {tensor: port for names in tensors.values() for port, tensor in names.items()}

    def port(name: str) -> str:
        return _bare(ours.get(name, name))

    settings: dict[str, Any] = _selection(given, source_format, notes) | {
        "inputs": {port(n): s for n, s in (inputs | dict.fromkeys(promoted)).items()},
        "outputs": list(map(port, given.outputs)),
        "custom_ops": given.custom_ops,
        "extra_opset": _extra_opsets(given, notes),
        "dequantize": given.dequantize,
    }
    rename: dict[str, str] = {}
    for side, typed in (("inputs", inputs), ("outputs", given.outputs)):
        old = list(typed or (tensors.get(side, {}).values() if by_tensor else ()))
        rename |= {port(name): name for name in old}
        if new := getattr(given, f"rename_{side}"):
            old = old or [p.name for p in getattr(convert(given.source, **settings), side)]
            if len(new) > len(old):
                raise ModelportError(
                    f"--rename-{side} has {len(new)} names, but the {side} are {listing(old)}"
                )
            rename |= zip(map(port, old), new, strict=False)
    return convert(
        given.source,
        opset=given.opset,
        rename=rename,
        inputs_as_nchw=list(map(port, given.inputs_as_nchw)),
        outputs_as_nchw=list(map(port, given.outputs_as_nchw)),
        **settings,
    )


def _selection(given: Namespace, source_format: Source, notes: list[str]) -> dict[str, Any]:
    """The signature and the tags, if the format has them."""
    selection = {}
    for keyword, flag in (("signature", "signature_def"), ("tags", "tag")):
        if (value := getattr(given, flag)) is None:
            continue
        if source_format.takes(keyword):
            selection[keyword] = value
        else:
            notes.append(f"--{flag} has no effect: {source_format.title} models have none.")
    return selection


def _tensor_names(given: Namespace, path: Path, source_format: Source) -> dict[str, dict[str, str]]:
    """For "inputs" and "outputs", the tensor behind each name of the signature."""
    from modelport.core.options import parse_names

    if source_format.name not in ("tensorflow", "tflite"):
        return {}
    tags = None if given.tag is None else parse_names(given.tag)
    chosen = source_format.options(signature=given.signature_def, tags=tags, outputs=given.outputs)
    with blamed_on(given.source):
        inputs, outputs = Lazy(f"modelport.sources.{source_format.name}.reader", "tensor_names")(
            path, chosen
        )
    return {"inputs": inputs, "outputs": outputs}


def _bare(name: str) -> str:
    return name.removesuffix(":0")


def _extra_opsets(given: Namespace, notes: list[str]) -> list[str]:
    from modelport.core.options import EXTRA_OPSETS

    domains = [text.partition(":")[0] for text in given.extra_opset]
    notes += [
        f"--extra_opset {quoted(domain)} has no effect: --custom-ops brings in its own domains."
        for domain in domains
        if domain not in EXTRA_OPSETS
    ]
    return [domain for domain in domains if domain in EXTRA_OPSETS]


def _save(model: Model, given: Namespace, notes: list[str]) -> Summary:
    import tempfile
    import zipfile

    from modelport.core.publishing import staged

    if given.output is None:
        notes.append("Nothing was written. Name a file with --output.")
        with tempfile.TemporaryDirectory() as scratch:
            return replace(model.save(Path(scratch, ARCHIVED_MODEL)), files=())
    if not given.large_model:
        return model.save(given.output)
    with (
        staged(model._checked(given.output)) as path,
        tempfile.TemporaryDirectory(dir=path.parent) as scratch,
        zipfile.ZipFile(path, "w", strict_timestamps=False) as archive,
    ):
        summary = model.save(Path(scratch, ARCHIVED_MODEL))
        for file in summary.files:
            os.utime(file, (0, 0))  # the same input gives the same bytes
            archive.write(file, file.name)
    return replace(summary, files=(given.output,), size=given.output.stat().st_size)
