"""Chooses the subgraph to convert, and declares its inputs, outputs and states."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import onnx_ir as ir

from modelport.core.errors import ModelportError, Refusal, listing, no_such, quoted
from modelport.core.options import Options, pin
from modelport.ir import FLOAT, Builder, Val
from modelport.sources.tflite.constants import dtype_of
from modelport.sources.tflite.interpreter import Frame, Session, needed_operators
from modelport.sources.tflite.ops.resources import written_variables
from modelport.sources.tflite.program import Program, Signature, Subgraph, Tensor

DEFAULT_SIGNATURE = "serving_default"


def build(program: Program, options: Options) -> ir.Model:
    signature = chosen_signature(program, options.signature)
    graph = signature.subgraph
    outputs = {name: _find(graph, signature.outputs, name) for name in options.outputs}
    outputs = outputs or signature.outputs
    named = {name: _find(graph, signature.inputs, name) for name in options.inputs}
    labels = {tensor: name for name, tensor in (*signature.inputs.items(), *named.items())}
    operators = needed_operators(program, graph, outputs.values(), labels)
    read = {*outputs.values(), *(tensor for operator in operators for tensor in operator.inputs)}
    is_cut = bool(options.outputs) or len(labels) > len(signature.inputs)
    b = Builder(graph.name or "main")
    given = {
        tensor: _input(b, name, tensor, options)
        for tensor, name in labels.items()
        if tensor in read or tensor in named.values() or not is_cut
    }
    session = Session(b, program, options, states=written_variables(program, operators))
    frame = Frame(session, graph, given)
    results = dict(zip(outputs, frame.run(list(outputs.values())), strict=True))
    results |= {f"{labels[x]}_out": frame.values[x] for x in given if x.is_variable}
    results |= {
        f"{name}_out": session.variables[name]
        for name in session.states
        if name in session.variables
    }
    for name, y in (results | session.starts).items():
        with b.layer(name):
            if not isinstance(y, Val):
                b.refuse("output", "it is a complex tensor, a list or a resource")
            else:  # a signature may give an input and an output one name
                b.output(y, f"{name}_out" if name in labels.values() and y.name != name else name)
    if not options.dequantize:
        _describe_quantization(b, {labels[x]: x for x in given} | dict(outputs))
    return b.finish()


def chosen_signature(program: Program, key: str | None) -> Signature:
    signatures = program.signatures
    if key is not None and key not in signatures:
        raise no_such("signature", key, signatures)
    if key is None and len(signatures) > 1 and DEFAULT_SIGNATURE not in signatures:
        raise ModelportError(
            f"the model has several signatures. Choose with --signature: {listing(signatures)}."
        )
    if signatures:
        return signatures.get(key or DEFAULT_SIGNATURE) or next(iter(signatures.values()))
    graph = program.subgraphs[0]
    return Signature(graph, _by_name(graph.inputs), _by_name(graph.outputs))


def _by_name(tensors: Iterable[Tensor]) -> dict[str, Tensor]:
    named: dict[str, Tensor] = {}
    for index, tensor in enumerate(tensors):
        named[f"{tensor.name}_{index}" if tensor.name in named else tensor.name] = tensor
    return named


def _find(graph: Subgraph, ports: Mapping[str, Tensor], name: str) -> Tensor:
    known = {**_by_name(graph.tensors), **ports}
    if (tensor := known.get(name) or known.get(f"{name}:0")) is None:
        raise no_such("tensor", name, known)
    return tensor


def _input(b: Builder, name: str, tensor: Tensor, options: Options) -> Val:
    shape = pin(name, tensor.signature or tensor.shape, options.inputs.get(name))
    try:
        return b.input(
            name, FLOAT if tensor.quantization and options.dequantize else dtype_of(tensor), shape
        )
    except Refusal as refusal:
        with b.layer(name):
            return b.refuse("input", str(refusal))


def _describe_quantization(b: Builder, ports: Mapping[str, Tensor]) -> None:
    for name, tensor in ports.items():
        if (q := tensor.quantization) and q.axis is None:
            settings = f"scale {q.scale[0]:.9g} and zero point {q.zero_point[0]}"
            b.note(f"{quoted(name)} is quantised with {settings}.")
