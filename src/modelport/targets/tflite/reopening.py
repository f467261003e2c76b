"""Reads a result again, to verify it or to measure its error."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from modelport.ir.program import Program
from modelport.passes.states import without_optional_states
from modelport.sources.tflite import TFLiteOptions
from modelport.sources.tflite.reader import read, tensor_names


def reopen(path: Path) -> Program:
    """With the ports of its signature. What the interpreter keeps has its first value."""
    program = read(path, TFLiteOptions())
    inputs, outputs = tensor_names(path, TFLiteOptions())
    program.states = tuple(replace(state, is_optional=True) for state in program.states)
    program = without_optional_states(program) if program.states else program
    for y in [y for y in program.graph.outputs if y.name.endswith("_initial")]:
        if y.name not in outputs:
            program.graph.outputs.remove(y)
    for ports, names in ((program.graph.inputs, inputs), (program.graph.outputs, outputs)):
        places = {name: place for place, name in enumerate(names)}  # a signature sorts its own
        in_order = sorted(ports, key=lambda port: places.get(port.name, len(places)))
        ports.clear()
        ports.extend(in_order)
    return program
