"""`convert` and `verify`: the way from a source to a `Model`, and on to a file."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modelport.api import plugins
from modelport.api.model import Model
from modelport.api.request import Request, all_options
from modelport.api.signatures import with_keywords
from modelport.api.summary import Summary
from modelport.catalog.opened import Opened
from modelport.core.errors import UsageError, blamed_on
from modelport.core.options import PathLike
from modelport.passes import interface
from modelport.verification.results import Verification, VerificationError


@with_keywords(all_options())
def convert(source: Any, **options: Any) -> Model:
    """Convert a model, given as a path, a live object or a `Builder`.

    Raises `ModelportError` unless the result computes what the source does. With `verify`, both
    are also run, and anything but a pass is such an error.
    """
    request = Request(options)
    model = _converted(source, request)
    if request.verifies and not (result := model.verify(**vars(request.evidence))):
        raise VerificationError(result)
    return model


def _converted(source: Any, request: Request) -> Model:
    opened, asked = Opened(source, request.reading), request.interface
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
    **options: Any,
) -> Verification:
    """Run a source and the file or folder that was made from it on the same inputs, and compare.

    `options` are those that it was converted with. The result is true only if it passed.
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
