"""Sets a verification up from a source and the file or folder that was made from it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx_ir as ir

from modelport.errors import ModelportError, quoted
from modelport.graph.origin import all_forms
from modelport.options import Options
from modelport.source import Source
from modelport.summary import Summary, operator_counts, ports, source_operator_counts
from modelport.verification.folders import check_is_ours
from modelport.verification.report import write_report
from modelport.verification.results import Verification
from modelport.verification.trial import Trial


def verify_result(
    source: Source,
    converted: Path | None,
    *,
    graph: ir.Model,
    write: Callable[[Path, bool], Summary],
    channels_first: frozenset[str],
    data: Any,
    tolerance: float | None,
    report: Path | None,
) -> Verification:
    """`write(path, to_paddle)` writes `graph`, the conversion that the source's options give."""
    if tolerance is not None and not tolerance >= 0:
        raise ModelportError("--tolerance takes a relative error of 0 or more, such as 0.01")
    with tempfile.TemporaryDirectory(prefix="modelport-") as scratch:
        title, notes = (
            _name(source) + (f" \u2192 {converted.name}" if converted else ""),
            tuple[str, ...](),
        )
        if converted is None:
            converted = Path(scratch, "model.onnx")
            notes = write(converted, False).notes
        if (converted / "model.py").is_file():
            summary = write(Path(scratch, "paddle"), True)
            result, after = graph, summary.operators
            if not source.options.trust:
                check_is_ours(converted, Path(scratch, "paddle"))
        else:
            written = Source(converted, Options())
            if written.format.name != "onnx":
                raise ModelportError(
                    f"{quoted(converted)} is neither an ONNX file nor a Paddle folder"
                )
            result = all_forms(written.read())[-1]
            after = operator_counts(result)
        reference = source.read()
        trial = Trial(
            source.given,
            source.format.name,
            source.options,
            reference,
            result,
            converted,
            channels_first,
            data,
            tolerance,
        )
        verification = trial.run(with_layers=report is not None)
    if report is not None:
        ends = ports(result.graph.inputs), ports(result.graph.outputs)
        write_report(
            report, title, verification, *ends, source_operator_counts(reference), after, notes
        )
    return verification


def _name(source: Source) -> str:
    given = source.given
    name = given.resolve().name if isinstance(given, Path) else type(given).__name__
    return f"{name} ({source.format.title})"
