"""Finds the states of an ONNX file: an input `NAME` with an output `NAME_out` of its type."""

from __future__ import annotations

import json
from contextlib import suppress

import numpy as np

from modelport.ir.program import INITIAL_STATE, Program, State
from modelport.ir.serialization import FREE_INITIALIZERS_SINCE
from modelport.ir.tensors import to_array


def recognize(program: Program) -> None:
    """A state that has an initializer stays an input, and may be left out."""
    graph = program.graph
    outputs = {y.name: y for y in graph.outputs}
    for x in list(graph.inputs):
        name, following = x.name or "", outputs.get(f"{x.name}_out")
        initial, default = None, x.const_value
        may_be_fed = default is None or program.ir_version >= FREE_INITIALIZERS_SINCE
        if following is None or x.dtype is None or following.type != x.type or not may_be_fed:
            if default is not None:
                graph.inputs.remove(x)
            continue
        if default is not None:
            del graph.initializers[name]
            x.const_value, initial = None, to_array(default)
        elif (text := program.metadata_props.get(INITIAL_STATE + name)) is not None:
            with suppress(ValueError, TypeError, OverflowError):  # then it is someone else's text
                initial = np.array(json.loads(text), x.dtype.numpy())
                del program.metadata_props[INITIAL_STATE + name]
        program.states += (State(name, f"{name}_out", initial, default is not None),)
