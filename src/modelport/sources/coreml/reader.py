"""Reads Core ML models into a program."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import ModelportError, no_such
from modelport.core.options import Options
from modelport.formats.releases import note_release
from modelport.ir import Builder
from modelport.ir.program import Program
from modelport.sources.coreml import classical, interface, layers, ops, stages
from modelport.sources.coreml.container import Container, open_model
from modelport.sources.coreml.schema import NOT_TEXT, chosen, text, unknown_fields
from modelport.tabular.builder import TabularBuilder

__all__ = [
    "classical",
    "layers",
    "ops",
    "read",
]  # importing the first ones registers their operators


def read(source: Any, options: Options) -> Program:
    try:
        return _read(open_model(source), options)
    except UnicodeDecodeError as error:  # protobuf decodes the keys of a map when they are used
        raise ModelportError(NOT_TEXT) from error


def _read(container: Container, options: Options) -> Program:
    b = TabularBuilder(float32=True) if options.float32 else Builder()
    for layer, message, number in unknown_fields(container.spec):
        with b.layer(layer):
            b.refuse(message, f"its field number {number}, or the value there, is not known")
    function, description = _function(container.spec, options.signature)
    if not description.output:
        raise ModelportError("the model describes no outputs: it is damaged or cut short")
    stage = stages.stage_of(container, container.spec, description, function)
    given = interface.declare_inputs(b, stage, options)
    wanted = interface.output_names(stage, options)
    states = [text(entry.name) for entry in description.state]
    interface.declare_outputs(b, stage.convert(b, given, wanted), wanted, given, states, options)
    model = b.finish()
    if options.outputs or given.keys() - stage.inputs.keys():  # a cut may leave inputs unused
        for value in list(model.graph.inputs):
            if not value.uses() and not value.is_graph_output():
                model.graph.inputs.remove(value)
    return note_release(model, "Core ML specification", container.spec.specificationVersion)


def _function(spec: Any, signature: str | None) -> tuple[str, Any]:
    """The name and the description of the function to convert."""
    functions = {text(entry.name): entry for entry in spec.description.functions}
    if signature is not None and chosen(spec)[0] != "mlProgram":
        raise ModelportError("--signature picks a function of an ML Program, and this is none")
    functions = functions or {"main": spec.description}
    name = signature or text(spec.description.defaultFunctionName) or next(iter(functions))
    if name not in functions:
        raise no_such("function", name, functions)
    return name, functions[name]


def signatures(source: Any, options: Options) -> list[str]:
    return [text(entry.name) for entry in open_model(source).spec.description.functions]
