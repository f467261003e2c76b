"""Sets a verification up from a source and the file or folder that was made from it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from modelport.catalog.entries import target_of
from modelport.catalog.opened import Opened
from modelport.catalog.records import Target
from modelport.core.errors import ModelportError
from modelport.ir import composites
from modelport.ir.description import operator_counts, ports, source_operator_counts
from modelport.ir.editing import rewrite
from modelport.ir.program import Program
from modelport.ir.traversal import all_nodes
from modelport.passes import decomposition
from modelport.passes.interface import Move
from modelport.passes.states import lacks_optional_states, without_optional_states
from modelport.verification.pairing import Pairing
from modelport.verification.report import write_report
from modelport.verification.results import Verification
from modelport.verification.sides import Sides
from modelport.verification.trial import judge


def verify_result(
    opened: Opened,
    converted: Path | Target,
    *,
    graph: Program,
    write: Callable[[Path, Target], tuple[dict[str, int], tuple[str, ...]]],
    moves: Mapping[str, Move],
    data: Any,
    tolerance: float | None,
    report: Path | None,
) -> Verification:
    """`graph` is the conversion that the options give. `write` gives its operators and notes.

    If `converted` is a target, the result is written for it first.
    """
    if tolerance is not None and not tolerance >= 0:
        raise ModelportError("--tolerance takes a relative error of 0 or more, such as 0.01")
    is_saved = isinstance(converted, Path)
    target = target_of(converted) if isinstance(converted, Path) else converted
    title = _name(opened) + (f" \u2192 {converted.name}" if is_saved else "")
    with tempfile.TemporaryDirectory(prefix="modelport-") as folder:
        scratch = Path(folder)
        fresh = scratch / f"model{target.suffix}"
        path = converted if isinstance(converted, Path) else fresh
        after, notes = ({}, ()) if is_saved and target.reopen else write(fresh, target)
        if is_saved and target.require_harmless and not opened.options.trust:
            target.require_harmless(path, fresh)
        reopened, reference = target.reopen and target.reopen(path), opened.read()
        if lacks_optional_states(graph, _inputs_of(path, target, reopened)):
            graph, reference = map(without_optional_states, (graph, reference))
        result, reference = reopened or _spelled_out(graph.copy()), _spelled_out(reference)
        after = after or operator_counts(result.as_stated)
        pairing = Pairing(reference, graph, result, moves)
        sides = Sides(opened, reference, result, path, target.runner, pairing, scratch)
        verification = judge(sides, data, tolerance, with_layers=report is not None)
    if report is not None:
        ends = ports(result.graph.inputs), ports(result.graph.outputs)
        write_report(
            report, title, verification, *ends, source_operator_counts(reference), after, notes
        )
    return verification


def _inputs_of(path: Path, target: Target, reopened: Program | None) -> list[str] | None:
    if reopened is not None:
        return [x.name or "" for x in reopened.graph.inputs]
    return target.stated_inputs(path) if target.stated_inputs else None


def _spelled_out(program: Program) -> Program:
    """In the standard's nodes, whose arithmetic the judgement knows."""
    if any(node.domain == composites.DOMAIN for node in all_nodes(program.graph)):
        rewrite(program, decomposition.rules())
    return program


def _name(opened: Opened) -> str:
    named = opened.named
    name = named.absolute().name if isinstance(named, Path) else type(named).__name__
    return f"{name} ({opened.source.title})"
