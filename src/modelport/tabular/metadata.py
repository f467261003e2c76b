"""What a server needs to know of a tabular model, as JSON in the model's own metadata.

ONNX Runtime shows the metadata of a model, and not that of its inputs and outputs.
"""

from __future__ import annotations

import json
from typing import Any

from modelport.ir import STRING
from modelport.ir import graph as ir
from modelport.ir.program import Program
from modelport.tabular import missing, times
from modelport.tabular.feeds import columns_in
from modelport.tabular.heads import CLASSES


def describe(program: Program) -> None:
    """Call this once the inputs have their last names."""
    inputs = {x.name: _how_to_send(x) for x in program.graph.inputs}
    program.metadata_props["inputs"] = json.dumps(inputs)
    for y in program.graph.outputs:
        if CLASSES.is_set(y):
            program.metadata_props["classes"] = json.dumps(CLASSES.of(y))


def _how_to_send(port: ir.Value) -> dict[str, Any]:
    facts: dict[str, Any] = {"columns": names} if (names := columns_in(port)) else {}
    if port.type == ir.TensorType(STRING):
        return facts | missing.spellings_for(port)
    if times.stated(port):
        return {**port.metadata_props, "missing": times.NOT_A_TIME}
    is_real = isinstance(port.type, ir.TensorType) and port.type.dtype.is_floating_point()
    return facts | {"missing": "NaN"} if is_real else facts
