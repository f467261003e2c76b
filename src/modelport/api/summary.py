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
    """What `Model.save` wrote.

    Attributes:
        files: The path of each file.
        size: Their total size in bytes.
        opset: The opset of an ONNX file, and None for other targets.
        inputs: The name, type and shape of each input.
        outputs: The same for each output.
        operators: How often each operator occurs in the result.
        notes: What you should know to use the result, such as which inputs are states.
        runtime: The oldest runtime that loads the result, or None if that is not known.
        source_nodes: The number of nodes of an ONNX source, and otherwise None.
        source_size: The size in bytes of an ONNX source, and otherwise None.
    """

    files: tuple[Path, ...]
    size: int
    opset: int | None
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    operators: dict[str, int]
    notes: tuple[str, ...]
    runtime: str | None
    source_nodes: int | None = None
    source_size: int | None = None


def summarize(
    program: Program, sizes: Mapping[Path, int], notes: Sequence[str], target: Target
) -> Summary:
    return Summary(
        files=tuple(sizes),
        size=sum(sizes.values()),
        opset=program.opset_imports.get("", 0) if target.name == "onnx" else None,
        inputs=ports(program.graph.inputs),
        outputs=ports(program.graph.outputs),
        operators={
            k.removeprefix(f"{target.name}::"): n for k, n in operator_counts(program).items()
        },
        notes=(*program.notes, *notes),
        runtime=target.runtime(program),
    )
