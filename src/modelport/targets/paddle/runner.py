"""The Paddle code that modelport wrote."""

from __future__ import annotations

import json
import warnings
from pathlib import Path
from typing import Any

from modelport.catalog.running import Arrays, Job, Runner
from modelport.core.errors import ModelportError, quoted
from modelport.ir import graph as ir
from modelport.ir.program import Program, State
from modelport.ir.types import data_type, to_ir_shape
from modelport.targets.paddle import FILE

with warnings.catch_warnings(action="ignore"):  # of a compiler cache that nothing here needs
    import paddle


def _executed(folder: Path) -> dict[str, Any]:
    # The folder stays off the module path, so that no other file in it can be imported.
    # `runpy` would also take the file for an archive, which is not the text that was checked.
    path = folder / FILE
    names: dict[str, Any] = {"__name__": "model", "__file__": str(path)}
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), names)
    return names


def load(job: Job) -> Runner:
    net = _executed(job.source)["load"]()

    def run(feed: Arrays) -> Arrays:
        results = net(*map(paddle.to_tensor, feed.values()))
        results = results if isinstance(results, (list, tuple)) else [results]
        return {name: y.numpy() for name, y in zip(job.outputs, results, strict=True)}

    return Runner(f"Paddle {paddle.__version__}", run)


def ends(folder: Path) -> Program:
    """The inputs and outputs that the code states. This runs it."""
    code = _executed(folder)
    if "input_spec" not in code:
        raise ModelportError(
            f"{quoted(folder)} does not state the types of its inputs. Convert it again, with "
            "their shapes in --inputs."
        )
    inputs = [
        ir.Value(
            name=name,
            type=ir.TensorType(data_type(spec.dtype.name.lower())),
            shape=to_ir_shape([None if size < 0 else size for size in spec.shape]),
            metadata_props=code.get("METADATA", {}).get(name, {}),
        )
        for name, spec in zip(code["INPUTS"], code["input_spec"](), strict=True)
    ]
    outputs = [ir.Value(name=name) for name in code["OUTPUTS"]]
    classes = {"classes": json.dumps(code.get("CLASSES", []))}
    program = Program(ir.Graph(inputs, outputs), ir_version=10, metadata_props=classes)
    optional = code["INPUTS"][len(inputs) - len(code["Model"].forward.__defaults__ or ()) :]
    program.states = tuple(State(name, f"{name}_out", is_optional=True) for name in optional)
    return program
