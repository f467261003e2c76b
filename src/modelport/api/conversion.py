"""`convert` and `verify`: the way from a source to a `Model`, and on to a file."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from modelport.api import plugins
from modelport.api.keywords import ConvertKeywords, ModelKeywords
from modelport.api.model import Model
from modelport.api.request import Request, all_options, target_for
from modelport.api.signatures import with_keywords
from modelport.api.summary import Summary
from modelport.catalog.opened import Opened
from modelport.core.errors import UsageError, blamed_on
from modelport.core.options import PathLike
from modelport.passes import interface
from modelport.verification.results import Verification, VerificationError


@with_keywords(all_options())
def convert(source: Any, **options: Unpack[ConvertKeywords]) -> Model:
    """Convert a model. Nothing is written until you call `save` on the result.

        modelport.convert("model.keras", inputs="image[N,224,224,3]").save("model.onnx")

    Args:
        source: The path of a model file, folder or archive, whose content tells the format. It may
            also be a model in memory, such as a PyTorch module, a Keras model, a fitted
            scikit-learn estimator, an `onnx.ModelProto` or a `Builder`.
        **options: The flags of `modelport convert`, with `_` for `-`. The most used are `to` for
            the target, `inputs` and `outputs` for shapes and cuts, `sample` for an example of the
            input, `opset`, `fp16`, `int8` and `verify`.

    Returns:
        A `Model`, which you can save, run and verify.

    Raises:
        UnsupportedError: The model cannot be converted faithfully. Its `refusals` list every cause.
        VerificationError: You passed `verify` or `report`, and the verdict was not "passed".
        ModelportError: The file is missing or damaged, or an option does not fit the model. The two
            errors above are subclasses of this one.
        TypeError: A keyword is unknown.
    """
    request = Request(options)
    model = _converted(source, request)
    if request.verifies and not (result := model.verify(**vars(request.evidence))):
        raise VerificationError(result)
    return model


def _converted(source: Any, request: Request) -> Model:
    opened, asked = Opened(source, request.reading), request.interface
    is_read = opened.source.takes("custom_ops")  # by TensorFlow's reader
    if opened.options.extra_opset and not is_read and not request.writes_extra_opsets:
        raise UsageError(f"for {opened.source.title} models, --extra-opset goes with --to onnx")
    program = opened.read()
    with blamed_on(opened.named):
        if asked.dynamic_batch:
            from modelport.passes.dynamic_batch import free_batch

            program = free_batch(program.without_verbatim())
        for form in program.forms:
            moved = interface.move_channels(
                form, asked.inputs_as_nchw, asked.outputs_as_nchw, interface.TO_FIRST
            ) | interface.move_channels(
                form, asked.inputs_as_nhwc, asked.outputs_as_nhwc, interface.TO_LAST
            )
            interface.rename(form, asked.rename)
    if opened.source.is_tabular:
        from modelport.tabular import metadata

        metadata.describe(program)
    plugins.apply_passes(program)
    return Model(program, request, opened, moved)


def verify(
    source: Any,
    converted: PathLike,
    *,
    data: Any = None,
    tolerance: float | None = None,
    report: PathLike | None = None,
    **options: Unpack[ModelKeywords],
) -> Verification:
    """Run a source and its conversion on the same inputs, and compare their outputs.

    This needs the source's framework and the target's runtime to be installed.

    Args:
        source: The original model, as for `convert`.
        converted: The ONNX file, TFLite file or Paddle folder that was made from it.
        data: Real inputs, as an array, a dict of arrays, a DataFrame, an iterable of batches or the
            path of a file. Without it, inputs are generated.
        tolerance: The largest relative error to accept. By default it is 1e-4 for float32, and is
            measured for lower precisions.
        report: The path of an HTML report to write.
        **options: The options of the conversion that say how to read the source, or that change
            its inputs and outputs, such as `signature`, `inputs` and `rename`.

    Returns:
        A `Verification`, which is true only if the model passed. A failure raises no exception.

    Raises:
        ModelportError: One of the two models, or the data, cannot be read.
    """
    model = convert(source, **options)
    return model.verify(converted, data=data, tolerance=tolerance, report=report)


@dataclass(frozen=True)
class Written:
    source_format: str
    target: str
    output: Path
    summary: Summary
    verification: Verification | None


def convert_and_save(source: Path, output: Path | None, **options: Any) -> Written:
    """A result that fails its verification is not written. One that cannot be verified is."""
    if output is not None and (target := target_for(output, options.get("to"))):
        options["to"] = target.name
    request = Request(options)
    output, report = output or Path(_stem(source) + request.target.suffix), request.evidence.report
    if report is not None and report.resolve() == output.resolve():
        raise UsageError("--report names the same file as --output")
    model = _converted(source, request)
    verification = model.verify(**vars(request.evidence)) if request.verifies else None
    if verification is not None and verification.status == "failed":
        raise VerificationError(verification)
    summary = model.save(output)
    return Written(model.source_format, request.target.title, output, summary, verification)


def _stem(source: Path) -> str:
    """The source's name without its ending. A link keeps its own name, not that of its target."""
    name = Path(os.path.abspath(source)).name  # noqa: PTH100
    return Path(re.sub(r"(\.tar)?\.(gz|bz2|xz|zip)$", "", name)).stem
