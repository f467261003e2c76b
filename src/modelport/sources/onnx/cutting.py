"""`--inputs` and `--outputs` for an ONNX source."""

from __future__ import annotations

from modelport.core.errors import ModelportError, no_such, quoted
from modelport.core.options import Options
from modelport.ir import graph as ir
from modelport.ir.pinning import pin_inputs
from modelport.ir.program import Program
from modelport.ir.traversal import is_used, remove_dead
from modelport.ir.types import is_anonymous, to_ir_shape
from modelport.sources.onnx.rebuilding import Rebuilder
from modelport.sources.onnx.roles import untrusted_symbols


def _tensors(graph: ir.Graph) -> dict[str, ir.Value]:
    produced = (value for node in graph for value in node.outputs)
    return {v.name: v for v in (*graph.inputs, *graph.initializers.values(), *produced) if v.name}


def _find(tensors: dict[str, ir.Value], name: str) -> ir.Value:
    for spelling in (name, f"{name}:0"):
        if spelling in tensors:
            return tensors[spelling]
    raise no_such("tensor", name, tensors)


def cut(model: Program, options: Options) -> None:
    """Make the named tensors inputs and outputs, and drop what is then not needed."""
    graph, tensors = model.graph, _tensors(model.graph)
    named = list(dict.fromkeys(_find(tensors, name) for name in options.inputs))
    inner = [value for value in named if not value.is_graph_input()]
    if options.outputs:
        ends = dict.fromkeys(_find(tensors, name) for name in options.outputs)
        graph.outputs.clear()
        graph.outputs.extend(ends)
    elif not inner:
        return
    known = Rebuilder(model).explore() if inner else {}
    for old in inner:
        # A constant that nothing reads was never built.
        seen = known[old].value if old in known and not known[old].is_poisoned else old
        if seen.type is None:
            raise ModelportError(f"the type of {quoted(old.name)} is unknown, so it is no input")
        new = ir.Value(name=old.name, type=seen.type, shape=seen.shape)
        old.replace_all_uses_with(new, replace_graph_outputs=True)
        if old.is_initializer():
            del graph.initializers[old.name or ""]
        else:
            old.name = ""
        graph.inputs.append(new)
        named[named.index(old)] = new
    remove_dead(graph)
    if idle := [value for value in named if not is_used(value)]:
        raise ModelportError(f"no output depends on the input {quoted(idle[0].name)}")
    others = [value for value in graph.inputs if value not in named and is_used(value)]
    kept = [v for v in graph.inputs if v in named or v in others] if others else named
    graph.inputs.clear()
    graph.inputs.extend(kept)


def pin_shapes(model: Program, options: Options) -> bool:
    """Give inputs the user's shapes. Returns whether there were any."""
    inputs = {value.name or "": value for value in model.graph.inputs}
    given = {name: shape for name, shape in options.inputs.items() if shape is not None}
    if pinned := {_find(inputs, name).name or "": shape for name, shape in given.items()}:
        pin_inputs(model, pinned, untrusted_symbols(model.graph.inputs))
    return bool(pinned)


def describe_outputs(verbatim: Program, rebuilt: Program) -> None:
    """Add what inference has found to what the file says of its outputs."""
    for value, inferred in zip(verbatim.graph.outputs, rebuilt.graph.outputs, strict=True):
        value.type = inferred.type or value.type
        if value.type is None:
            raise ModelportError(f"the type of {quoted(value.name)} is unknown, so it is no output")
        stated, found = value.shape, inferred.shape
        if found is not None and stated is not None and len(stated) == len(found):
            found = tuple(
                new if isinstance(new, int) or is_anonymous(old) else old
                for old, new in zip(stated, found, strict=True)
            )
        value.shape = to_ir_shape(stated if found is None else found)
