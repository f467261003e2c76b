"""What `python -m tf2onnx.convert` does with its parsed flags."""

from __future__ import annotations

import os
import tempfile
import zipfile
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from modelport.api.conversion import convert
from modelport.api.model import Model
from modelport.api.summary import Summary
from modelport.catalog.lazy import Lazy
from modelport.catalog.opened import Opened
from modelport.catalog.records import Source
from modelport.core.errors import ModelportError, blamed_on, listing, quoted
from modelport.core.options import EXTRA_OPSETS, parse_inputs, parse_names
from modelport.core.publishing import staged

DEFAULT_OPSET = 15
ARCHIVED_MODEL = "__MODEL_PROTO.onnx"


def converted(given: Namespace, notes: list[str]) -> Model:

    source_format = Opened(given.source).source
    defaulted = set(map(_bare, given.use_default))
    inputs = {n: s for n, s in parse_inputs(given.inputs).items() if _bare(n) not in defaulted}
    listed = set(map(_bare, inputs))
    promoted = [f"{_bare(n)}:0" for n in given.ignore_default if _bare(n) not in listed]

    # tf2onnx calls a port by its tensor's name, but for those of a SavedModel's signature.
    by_tensor = given.use_graph_names or source_format.name == "tflite"
    needs_tensors = by_tensor or inputs or given.outputs
    tensors = (
        tensor_names(given.source, given.signature_def, given.tag, given.outputs)
        if needs_tensors
        else {}
    )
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


def tensor_names(
    path: Path, signature: str | None = None, tag: str | None = None, outputs: Sequence[str] = ()
) -> dict[str, dict[str, str]]:
    """For "inputs" and "outputs", the tensor behind each name of the signature."""

    source_format = (opened := Opened(path)).source
    if source_format.name not in ("tensorflow", "tflite"):
        return {}
    tags = None if tag is None else parse_names(tag)
    chosen = source_format.options(signature=signature, tags=tags, outputs=tuple(outputs))
    find = Lazy(f"modelport.sources.{source_format.name}.reader", "tensor_names")
    with blamed_on(path):
        return dict(zip(("inputs", "outputs"), find(opened.given, chosen), strict=True))


def _bare(name: str) -> str:
    return name.removesuffix(":0")


def _extra_opsets(given: Namespace, notes: list[str]) -> list[str]:

    domains = [text.partition(":")[0] for text in given.extra_opset]
    notes += [
        f"--extra_opset {quoted(domain)} has no effect: --custom-ops brings in its own domains."
        for domain in domains
        if domain not in EXTRA_OPSETS
    ]
    return [domain for domain in domains if domain in EXTRA_OPSETS]


def save(model: Model, given: Namespace, notes: list[str]) -> Summary:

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
