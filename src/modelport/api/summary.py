"""What `save` tells of its result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from modelport.catalog.records import Target
from modelport.ir.description import Port, operator_counts, ports
from modelport.ir.program import Program


@dataclass(frozen=True)
class Summary:
    """What was written."""

    files: tuple[Path, ...]
    size: int
    opset: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    operators: dict[str, int]
    notes: tuple[str, ...]
    runtime: str | None  # the oldest that loads it, where that is known
    # Of an ONNX source, to compare with: its nodes, and the bytes of its files.
    source_nodes: int | None = None
    source_size: int | None = None


def summarize(
    program: Program, sizes: Mapping[Path, int], notes: Sequence[str], target: Target
) -> Summary:
    return Summary(
        files=tuple(sizes),
        size=sum(sizes.values()),
        opset=program.opset_imports.get("", 0),
        inputs=ports(program.graph.inputs),
        outputs=ports(program.graph.outputs),
        operators={
            k.removeprefix(f"{target.name}::"): n for k, n in operator_counts(program).items()
        },
        notes=(*program.notes, *notes),
        runtime=target.runtime(program),
    )
