"""Changes to a model's inputs and outputs that the user asks for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from modelport.core.errors import ModelportError, no_such, quoted
from modelport.ir import Val
from modelport.ir import graph as ir
from modelport.ir.editing import Editor
from modelport.ir.program import Program
from modelport.ir.types import shape_text
from modelport.ops.layout import to_channels_first, to_channels_last


def find(values: Sequence[ir.Value], name: str, kind: str) -> ir.Value:
    """The value with this name. TensorFlow's `:0` may be left off or added."""
    known = {value.name or "": value for value in values}
    for spelling in (name, f"{name}:0", name.removesuffix(":0")):
        if spelling in known:
            return known[spelling]
    raise no_such(kind, name, known)


def rename(model: Program, names: Mapping[str, str]) -> None:
    if not names:
        return
    if nameless := [old for old, new in names.items() if not new]:
        raise ModelportError(f"{quoted(nameless[0])} has no new name. Write it as old=new.")
    editor, ports = Editor(model), [*model.graph.inputs, *model.graph.outputs]
    chosen = [(find(ports, old, "input or output"), new) for old, new in names.items()]
    model.rename_states({value.name or "": new for value, new in chosen})
    for index, (value, _) in enumerate(
        chosen
    ):  # first out of the way, so that names can be swapped
        editor.rename(value, f"\0{index}")
    for value, new in chosen:
        editor.rename(value, new)


def channels_first(model: Program, inputs: Sequence[str], outputs: Sequence[str]) -> frozenset[str]:
    """Make channels-last inputs and outputs channels-first, and give their exact names."""
    if not inputs and not outputs:
        return frozenset()
    b, graph = Editor(model), model.graph
    moved = [find(graph.inputs, name, "input").name for name in inputs]
    moved += [find(graph.outputs, name, "output").name for name in outputs]
    for old in dict.fromkeys(find(graph.outputs, name, "output") for name in outputs):
        new = to_channels_first(b, _with_channels(Val(b, old))).value
        graph.outputs[graph.outputs.index(old)] = new
        if not old.is_graph_input():
            b.rename(new, old.name or "")
    for old in dict.fromkeys(find(graph.inputs, name, "input") for name in inputs):
        batch, *space, channels = _with_channels(Val(b, old)).dims
        name, place = old.name or "", graph.inputs.index(old)
        b.rename(old, "\0")
        x = b.input(name, old.type, [batch, channels, *space])
        graph.inputs[place] = graph.inputs.pop()
        with b.at(graph.first_node):
            old.replace_all_uses_with(to_channels_last(b, x).value, replace_graph_outputs=True)
    return frozenset(filter(None, moved))


def _with_channels(x: Val) -> Val:
    if x.shape is None or len(x.shape) < 3:
        raise ModelportError(
            f"{quoted(x.name)} has the shape {shape_text(x.shape)}, so it has no channels to move"
        )
    return x
