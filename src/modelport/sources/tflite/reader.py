"""Reads TFLite models into a program."""

from __future__ import annotations

from pathlib import Path

from modelport.ir.program import Program
from modelport.sources.tflite import TFLiteOptions, ops
from modelport.sources.tflite.interface import build, chosen_signature
from modelport.sources.tflite.program import load

__all__ = ["ops", "read"]  # importing the first ones registers their operators


def read(source: Path, options: TFLiteOptions) -> Program:
    file = load(source)
    program = build(file, options)
    if file.table_facts is not None:
        from modelport.tabular import metadata

        metadata.restore(program, file.read(file.table_facts))
    return program


def tensor_names(source: Path, options: TFLiteOptions) -> tuple[dict[str, str], dict[str, str]]:
    """The name of the tensor behind each input and each output, in the graph's order."""
    signature = chosen_signature(load(source), options.signature)
    graph = signature.subgraph
    inputs, outputs = (
        {port: x.name for x in order for port, tensor in ports.items() if tensor is x}
        for ports, order in ((signature.inputs, graph.inputs), (signature.outputs, graph.outputs))
    )
    return inputs, outputs


def signatures(source: Path, options: TFLiteOptions) -> list[str]:
    return list(load(source).signatures)
