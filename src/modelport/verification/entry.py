"""Sets a verification up from a source and the file or folder that was made from it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError, quoted
from modelport.core.options import Options
from modelport.ir.program import Program
from modelport.source import Source
from modelport.summary import Summary, operator_counts, ports, source_operator_counts
from modelport.verification.folders import check_is_ours
from modelport.verification.pairing import Pairing
from modelport.verification.report import write_report
from modelport.verification.results import Verification
from modelport.verification.sides import Sides
from modelport.verification.trial import judge


def verify_result(
    source: Source,
    converted: Path | None,
    *,
    graph: Program,
    write: Callable[[Path, bool], Summary],
    channels_first: frozenset[str],
    data: Any,
    tolerance: float | None,
    report: Path | None,
) -> Verification:
    """`write(path, to_paddle)` writes `graph`, the conversion that the source's options give."""
    if tolerance is not None and not tolerance >= 0:
        raise ModelportError("--tolerance takes a relative error of 0 or more, such as 0.01")
    title = _name(source) + (f" \u2192 {converted.name}" if converted else "")
    notes: tuple[str, ...] = ()
    with tempfile.TemporaryDirectory(prefix="modelport-") as folder:
        scratch = Path(folder)
        if converted is None:
            converted = scratch / "model.onnx"
            notes = write(converted, False).notes
        if (converted / "model.py").is_file():
            result, runner, after = graph, "paddle", write(scratch / "paddle", True).operators
            if not source.options.trust:
                check_is_ours(converted, scratch / "paddle")
        else:
            result, runner = _read_onnx(converted), "onnx"
            after = operator_counts(result.as_stated)
        reference = source.read()
        pairing = Pairing(reference, graph, result, channels_first)
        sides = Sides(source, reference, result, converted, runner, pairing, scratch)
        verification = judge(sides, data, tolerance, with_layers=report is not None)
    if report is not None:
        ends = ports(result.graph.inputs), ports(result.graph.outputs)
        write_report(
            report, title, verification, *ends, source_operator_counts(reference), after, notes
        )
    return verification


def _read_onnx(path: Path) -> Program:
    written = Source(path, Options())
    if written.format.name != "onnx":
        raise ModelportError(f"{quoted(path)} is neither an ONNX file nor a Paddle folder")
    return written.read()


def _name(source: Source) -> str:
    given = source.given
    name = given.resolve().name if isinstance(given, Path) else type(given).__name__
    return f"{name} ({source.format.title})"
