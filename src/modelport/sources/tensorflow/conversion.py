"""From a `Bundle` to an ONNX model: declares the inputs, runs the graph, names the outputs."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from modelport.core.errors import ModelportError, Refusal, UnsupportedError, quoted
from modelport.core.options import Options
from modelport.core.pinning import pin
from modelport.formats.releases import note_release
from modelport.ir import STRING, Builder, DataType, Val, tensors
from modelport.ir.graph import Value
from modelport.ir.program import INITIAL_STATE, Program
from modelport.ir.traversal import inputs_behind
from modelport.ops.assertion import unless
from modelport.ops.fourier import Complex
from modelport.sources.tensorflow.boundary import PLACEHOLDERS, Boundary, find_boundary
from modelport.sources.tensorflow.functions import Operation, Ref
from modelport.sources.tensorflow.handles import Lessons, Restart
from modelport.sources.tensorflow.interpreter import Interpreter
from modelport.sources.tensorflow.planning import FEEDS, Planner
from modelport.sources.tensorflow.program import Bundle
from modelport.sources.tensorflow.resources import HAS_FAILED
from modelport.sources.tensorflow.values import Sizes

_PARTS = {DataType.COMPLEX64: DataType.FLOAT, DataType.COMPLEX128: DataType.DOUBLE}
_ONLY_ASSERTS = "Only an Assert needs it: leave those out with --drop-asserts"
Spec = tuple[DataType, Sizes | None]


def convert_program(program: Bundle, options: Options) -> Program:
    planner = Planner(program.library)
    boundary = find_boundary(program, planner, options)
    specs = [_spec(program, planner, name, ref) for name, ref in boundary.inputs.items()]

    def convert(planner: Planner) -> Program:
        lessons = Lessons()
        while True:
            b = Builder(program.name)
            try:
                model = _attempt(
                    Interpreter(b, program, planner, options, lessons), boundary, specs
                )
            except Restart:
                continue
            return note_release(model, *program.release)

    if options.drop_asserts or not planner.has_met_asserts:
        return convert(planner)
    try:
        return convert(Planner(program.library, keeps_asserts=True))
    except UnsupportedError as error:
        model = convert(planner)  # refusals that have nothing to do with Asserts come first
        if any(refusal.operator in PLACEHOLDERS | FEEDS for refusal in error.refusals):
            model.note("The Asserts are left out, since they check what was cut away.")
            return model
        raise UnsupportedError(
            [replace(r, reason=f"{r.reason}. {_ONLY_ASSERTS}") for r in error.refusals]
        ) from error


def _attempt(graph: Interpreter, boundary: Boundary, specs: list[Spec]) -> Program:
    b, resources = graph.b, graph.resources
    graph.inputs = [
        _input(b, name, dtype, pin(name, shape, boundary.pinned.get(ref)))
        for (name, ref), (dtype, shape) in zip(boundary.inputs.items(), specs, strict=True)
    ]
    taken = {*boundary.inputs, *boundary.outputs}
    states = {name: f"{name}_in" if name in taken else name for name in graph.lessons.written}
    for name, label in states.items():
        saved = resources.saved(name)
        resources.state[name] = b.input(label, saved.dtype, saved.shape)
    given, function = dict(resources.state), boundary.function(graph.program.graph)
    resources.state |= {HAS_FAILED: b.const(False)} if graph.lessons.may_fail else {}
    results = graph.run(function, graph.inputs, function.results)
    has_failed = resources.state.pop(HAS_FAILED, b.const(False))
    if has_failed.const:
        raise ModelportError("an Assert of the graph fails for every input of these shapes")
    inputs = {x.name: x for x in b.open_graph.inputs}
    for name, value in zip(boundary.outputs, results, strict=True):
        with b.layer(name):
            _output(graph, name, value, has_failed, inputs.get(name))
    for name in _idle(graph, given):
        b.open_graph.inputs.remove(given[name].value)
        del states[name]
    for name, label in states.items():
        _declare_state(graph, name, label)
    for records, features in graph.features.items():
        read = inputs_behind(b.open_graph.outputs)
        for x in (records, *features.values()):
            if x.value not in read:
                b.open_graph.inputs.remove(x.value)
    return b.finish()


def _idle(graph: Interpreter, given: dict[str, Val]) -> list[str]:
    """The variables that only count for themselves, as the seed of a dropout that is off does."""
    if not given:
        return []
    sources = {name: inputs_behind([y.value]) for name, y in graph.resources.state.items()}
    read = inputs_behind(graph.b.open_graph.outputs)
    read = read.union(*(sources[name] - {x.value} for name, x in given.items()))
    return [name for name, x in given.items() if sources[name] == {x.value} and x.value not in read]


def _declare_state(graph: Interpreter, name: str, label: str) -> None:
    saved, key = tensors.to_array(graph.resources.saved(name)), INITIAL_STATE + label
    is_zero = saved.dtype != object and not saved.any()
    start = "zeros" if is_zero else f"the JSON in the model's metadata under {quoted(key)}"
    graph.b.note(
        f"The graph writes a variable, which is now the input {quoted(label)} and the output "
        f"{quoted(f'{name}_out')}. Feed the output back on the next run, and start from {start}."
    )
    following = graph.resources.state[name]
    graph.b.state(label, following, f"{name}_out", initial=None if is_zero else saved)


def _input(b: Builder, name: str, dtype: DataType, shape: Any) -> Val | Complex:
    if dtype == DataType.UNDEFINED:
        raise ModelportError(f"the input {quoted(name)} is a resource or a list, and no tensor")
    if dtype not in _PARTS:
        return b.input(name, dtype, shape)
    b.note(f"{quoted(name)} is complex: a further last axis holds its real and imaginary parts.")
    pairs = b.input(name, _PARTS[dtype], None if shape is None else [*shape, 2])
    return Complex(pairs[..., 0], pairs[..., 1])


def _output(
    graph: Interpreter, name: str, value: Any, has_failed: Val, namesake: Value | None
) -> None:
    """`namesake` is the input of that name, if there is one."""
    b = graph.b
    if isinstance(value, Complex):
        b.note(
            f"{quoted(name)} is complex: a further last axis holds its real and imaginary parts."
        )
        value = b.stack([value.real, value.imag], -1)
    try:
        y = unless(b, has_failed, graph.tensor(value))
    except Refusal as refusal:
        y = b.refuse("output", str(refusal))
    clashes = namesake not in (None, y.value)
    if clashes:
        b.note(
            f"An input is named {quoted(name)}, so that output is named {quoted(f'{name}_out')}."
        )
    b.output(y, f"{name}_out" if clashes else name)


def _declared(program: Bundle, operation: Operation, port: int) -> Spec | None:
    """The type and shape that a Placeholder, an iterator or a queue states."""
    attrs = operation.attrs
    if operation.op in PLACEHOLDERS | {"PlaceholderWithDefault"}:
        shape = attrs.get("shape")
        if shape == () and program.has_ambiguous_scalars and operation.op == "Placeholder":
            shape = None
        dtype = attrs.get("dtype")
    elif operation.op in FEEDS:
        types, shapes = (
            attrs.get("output_types", attrs.get("component_types", [])),
            attrs.get("output_shapes", []),
        )
        if operation.op != "IteratorGetNext" and operation.inputs:
            queue = program.graph.producer(operation.inputs[0])
            batch = () if operation.op == "QueueDequeueV2" else (None,)
            shapes = [
                None if s is None else batch + s
                for s in (queue.attrs.get("shapes", []) if queue else [])
            ]
        dtype, shape = (values[port] if port < len(values) else None for values in (types, shapes))
    else:
        return None
    if not isinstance(dtype, DataType) or not isinstance(shape, (tuple, type(None))):
        raise ModelportError(
            f"the graph is damaged: the input {quoted(operation.name)} has no type"
        )
    return dtype, shape


def _spec(program: Bundle, planner: Planner, name: str, ref: Ref) -> Spec:
    found = _declared(program, program.graph.operation(ref[0]), ref[1]) or _inferred(
        program, planner, name, ref
    )
    stated = program.signature.shapes.get(name) if program.signature else None
    return found[0], stated if found[1] is None and stated else found[1]


def _inferred(program: Bundle, planner: Planner, name: str, ref: Ref) -> Spec:
    """The type and shape at a cut: from what comes before it, or else from its reader."""
    upstream = find_boundary(program, planner, Options(outputs=(name,)))
    scratch = Interpreter(Builder(), program, planner, Options(), Lessons())
    specs = [
        _declared(program, program.graph.operation(n), port) for n, port in upstream.inputs.values()
    ]
    args = [
        scratch.b.poison if spec is None else _input(scratch.b, label, *spec)
        for label, spec in zip(upstream.inputs, specs, strict=True)
    ]
    try:
        [value] = scratch.run(upstream.function(program.graph), args, [ref], effects=False)
    except Restart:
        value = None
    if isinstance(value, Val) and not value.is_poisoned:
        dims = (
            None
            if value.shape is None
            else tuple(d if isinstance(d, int) else None for d in value.dims)
        )
        return value.dtype, dims
    for reader in program.graph.operations.values():
        stated = (
            reader.attrs.get("SrcT", reader.attrs.get("T")) if reader.inputs[:1] == [ref] else None
        )
        if isinstance(stated, DataType) and not reader.op.startswith(
            ("Select", "Split", "Concat", "Fill")
        ):
            return stated, None
        if reader.inputs[:1] == [ref] and reader.op.startswith(("String", "Decode")):
            return STRING, None
    raise ModelportError(f"the type of {quoted(name)} cannot be told. Cut at a later tensor.")
