"""Reads TensorFlow models into a program.

Formats that embed TensorFlow graphs or operators use the other functions of this module.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from modelport.core.errors import ModelportError
from modelport.core.options import Options
from modelport.ir import Builder
from modelport.ir.program import Program
from modelport.sources.tensorflow import containers, live, messages, ops
from modelport.sources.tensorflow.containers import signatures
from modelport.sources.tensorflow.conversion import convert_program
from modelport.sources.tensorflow.functions import Operation, ref_of, ref_text
from modelport.sources.tensorflow.handles import Lessons
from modelport.sources.tensorflow.interpreter import Interpreter
from modelport.sources.tensorflow.planning import CALLS, Planner, Step
from modelport.sources.tensorflow.program import Bundle, Signature

__all__ = [
    "apply_node",
    "messages",
    "ops",
    "read",
    "read_graph_def",
    "signatures",
    "tensor_names",
]


def read(source: Any, options: Options) -> Program:
    if not isinstance(source, Path):
        return convert_program(live.load(source, options), options)
    if options.sample is not None:
        raise ModelportError(
            "--sample has no meaning for a TensorFlow file. Pin shapes with --inputs."
        )
    return convert_program(containers.load(source, options), options)


def tensor_names(source: Path, options: Options) -> tuple[dict[str, str], dict[str, str]]:
    """What TensorFlow calls the tensor behind each input and each output of the signature."""
    if not source.is_dir() and source.stem != "saved_model":
        return {}, {}
    program = containers.load(source, options)
    signature = program.signature or Signature()
    ends = (program.graph.operations.get(name) for name, _ in signature.outputs.values())
    if any(end is not None and end.op in CALLS for end in ends):  # loaded as a function
        return {name: f"{name}:0" for name in signature.inputs}, {
            name: f"Identity_{index}:0" if index else "Identity:0"
            for index, name in enumerate(signature.outputs)
        }
    return (
        {name: ref_text(ref) for name, ref in signature.inputs.items()},
        {name: ref_text(ref) for name, ref in signature.outputs.items()},
    )


def read_graph_def(
    graph_def: Any,
    options: Options,
    *,
    constants: Mapping[str, Any] = {},
    inputs: Mapping[str, str] = {},
    outputs: Mapping[str, str] = {},
) -> Program:
    """Convert a `messages.GraphDef`.

    `constants` gives arrays or lazy tensors for operations by name. `inputs` and `outputs` map the
    names of a signature to tensors such as "x:0".
    """
    program = containers.from_graph_def(graph_def, replace(options, signature=None))
    program.constants, program.has_ambiguous_scalars, program.folder = (
        dict(constants),
        False,
        Path(os.devnull),
    )
    if outputs:
        refs = ({name: ref_of(text) for name, text in names.items()} for names in (inputs, outputs))
        program.signature = Signature(*refs)  # type: ignore[arg-type]
    return convert_program(program, options)


def apply_node(b: Builder, node_def: Any, inputs: Sequence[Any], options: Options) -> Any:
    """Convert one `messages.NodeDef` in the current layer, into a list of outputs or `b.poison`.

    An output may be a complex tensor or a list, which only these functions can take again.
    """
    operation = Operation(node_def.name, node_def.op, [], [], node_def.attr)
    program = Bundle.of(messages.GraphDef())
    program.folder = Path(os.devnull)
    graph = Interpreter(b, program, Planner(program.library), options, Lessons())
    return graph.apply(Step(operation, frozenset(range(len(inputs))), frozenset()), list(inputs))
