"""What a server needs to know of a tabular model, as JSON in the model's own metadata.

ONNX Runtime shows the metadata of a model, and not that of its inputs and outputs.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from modelport.core.errors import ModelportError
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


def of_inputs(inputs: Iterable[ir.Value]) -> dict[str, dict[str, str]]:
    """What a table needs to be fed to these inputs, for a target whose inputs have no metadata."""
    return {
        x.name or "": dict(x.metadata_props) for x in inputs if columns_in(x) or times.stated(x)
    }


def encoded(program: Program) -> bytes | None:
    """The inputs' facts and the classes as one JSON text, if the model has any."""
    facts = {"inputs": of_inputs(program.graph.inputs), "classes": classes_in(program)}
    return json.dumps(facts).encode() if any(facts.values()) else None


def restore(program: Program, text: bytes) -> None:
    """Give a program the facts that `encoded` gave."""
    try:
        facts = json.loads(text)
        for x in program.graph.inputs:
            stated = facts["inputs"].get(x.name, {})
            x.metadata_props.update({key: str(value) for key, value in stated.items()})
        if facts["classes"]:
            program.metadata_props["classes"] = json.dumps(facts["classes"])
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ModelportError("the model's metadata of its columns is damaged") from error


def classes_in(program: Program) -> list[Any]:
    try:
        classes = json.loads(program.metadata_props.get("classes", "[]"))
    except ValueError:  # another program's entry of that name
        return []
    is_plain = isinstance(classes, list) and all(isinstance(x, (str, int, float)) for x in classes)
    return classes if is_plain else []


def _how_to_send(port: ir.Value) -> dict[str, Any]:
    facts: dict[str, Any] = {"columns": names} if (names := columns_in(port)) else {}
    if port.type == ir.TensorType(STRING):
        return facts | missing.spellings_for(port)
    if times.stated(port):
        return {**port.metadata_props, "missing": times.NOT_A_TIME}
    is_real = isinstance(port.type, ir.TensorType) and port.type.dtype.is_floating_point()
    return facts | {"missing": "NaN"} if is_real else facts
