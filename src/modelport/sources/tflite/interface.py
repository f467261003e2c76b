"""Chooses the subgraph to convert, and declares its inputs, outputs and states."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from modelport.core.errors import ModelportError, Refusal, listing, no_such, quoted
from modelport.core.pinning import pin
from modelport.ir import Builder, Val
from modelport.ir.program import STATES_ARE_OPTIONAL, Program
from modelport.sources.tflite import TFLiteOptions
from modelport.sources.tflite.constants import dtype_of, real_dtype
from modelport.sources.tflite.interpreter import Frame, Session, needed_operators
from modelport.sources.tflite.ops.resources import written_variables
from modelport.sources.tflite.program import FlatModel, Operator, Signature, Subgraph, Tensor

DEFAULT_SIGNATURE = "serving_default"


def build(program: FlatModel, options: TFLiteOptions) -> Program:
    signature = chosen_signature(program, options.signature)
    graph = signature.subgraph
    outputs = {name: _find(graph, signature.outputs, name) for name in options.outputs}
    outputs = outputs or signature.outputs
    named = {name: _find(graph, signature.inputs, name) for name in options.inputs}
    labels = {tensor: name for name, tensor in (*signature.inputs.items(), *named.items())}
    operators = needed_operators(program, graph, outputs.values(), labels)
    read = {*outputs.values(), *(tensor for operator in operators for tensor in operator.inputs)}
    cells = _cell_states(program, operators, labels)
    is_cut = bool(options.outputs) or bool(labels.keys() - {*signature.inputs.values(), *cells})
    b = Builder(graph.name or "main")
    given = {
        tensor: _input(b, name, tensor, options)
        for tensor, name in labels.items()
        if (tensor in read or tensor in named.values() or not is_cut) and tensor not in cells
    }
    session = Session(b, program, options, states=written_variables(program, operators))
    carried = {x for x in cells if x in labels or (x in read and not options.zero_state)}
    for tensor, name in cells.items():
        session.cell_states[tensor] = name
        session.states.append(name)
        if tensor in carried:
            session.variables[name] = _state_input(b, name, tensor, options)
        else:
            session.clear_cell_state(tensor)
    frame = Frame(session, graph, given)
    results = dict(zip(outputs, frame.run(list(outputs.values())), strict=True))
    forgotten = {name for x, name in cells.items() if x not in carried}
    for name, y in results.items():
        # A signature may give an input and an output one name.
        is_taken = name in labels.values() and isinstance(y, Val) and y.name != name
        b.output(_tensor(b, name, y), f"{name}_out" if is_taken else name)
    # So that a caller who knows nothing of a cell's state gets what a fresh interpreter gives.
    optional = {name for x, name in cells.items() if x not in labels}
    for name in session.states:
        if name in session.variables and name not in forgotten:
            b.state(name, _tensor(b, name, session.variables[name]), is_optional=name in optional)
    for name, start in session.starts.items():
        b.output(start, name)
    in_order = sorted(b.open_graph.inputs, key=lambda x: x.name in optional)
    b.open_graph.inputs.clear()
    b.open_graph.inputs.extend(in_order)
    if not options.dequantize:
        _describe_quantization(b, {labels[x]: x for x in given} | dict(outputs))
    return b.finish()


def _tensor(b: Builder, name: str, y: object) -> Val:
    if isinstance(y, Val):
        return y
    with b.layer(name):
        return b.refuse("output", "it is a complex tensor, a list or a resource")


def chosen_signature(program: FlatModel, key: str | None) -> Signature:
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


def _input(b: Builder, name: str, tensor: Tensor, options: TFLiteOptions) -> Val:
    shape = pin(name, tensor.signature or tensor.shape, options.inputs.get(name))
    try:
        return b.input(name, real_dtype(tensor) if options.dequantize else dtype_of(tensor), shape)
    except Refusal as refusal:
        with b.layer(name):
            return b.refuse("input", str(refusal))


def _cell_states(
    program: FlatModel, operators: Sequence[Operator], labels: Mapping[Tensor, str]
) -> dict[Tensor, str]:
    """The states of the fused recurrent operators, each with a name of its own."""
    states = dict.fromkeys(x for o in program.reached_from(operators) for x in o.cell_states)
    return {x: labels.get(x, name) for name, x in _by_name(states).items()}


def _state_input(b: Builder, name: str, tensor: Tensor, options: TFLiteOptions) -> Val:
    """A state holds reals also in a quantised model, so that it always starts from zeros."""
    b.note(STATES_ARE_OPTIONAL)
    pinned = options.inputs.get(name)
    shape = pin(name, (None,) * len(tensor.shape), pinned) if pinned else tensor.shape
    return b.input(name, real_dtype(tensor), shape)


def _describe_quantization(b: Builder, ports: Mapping[str, Tensor]) -> None:
    for name, tensor in ports.items():
        if (q := tensor.quantization) and q.axis is None:
            settings = f"scale {q.scale[0]:.9g} and zero point {q.zero_point[0]}"
            b.note(f"{quoted(name)} is quantised with {settings}.")
