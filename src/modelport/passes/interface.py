"""Changes to a model's inputs and outputs that the user asks for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from modelport.core.errors import ModelportError, no_such, quoted
from modelport.ir import Val
from modelport.ir import graph as ir
from modelport.ir.editing import Editor
from modelport.ir.program import Program
from modelport.ir.types import Dim, shape_text


class Move(NamedTuple):
    """The axis of the channels in the source, and in the result."""

    source: int
    target: int


TO_FIRST, TO_LAST = Move(-1, 1), Move(1, -1)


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


def move_channels(
    model: Program, inputs: Sequence[str], outputs: Sequence[str], move: Move
) -> dict[str, Move]:
    """Move the channels of these inputs and outputs, and give the move under each exact name."""
    if not inputs and not outputs:
        return {}
    b, graph = Editor(model), model.graph
    moved = [find(graph.inputs, name, "input").name for name in inputs]
    moved += [find(graph.outputs, name, "output").name for name in outputs]
    for old in dict.fromkeys(find(graph.outputs, name, "output") for name in outputs):
        new = b.move_axis(_with_channels(Val(b, old)), *move).value
        graph.outputs[graph.outputs.index(old)] = new
        if not old.is_graph_input():
            b.rename(new, old.name or "")
    for old in dict.fromkeys(find(graph.inputs, name, "input") for name in inputs):
        dims = moved_dims(_with_channels(Val(b, old)).dims, move)
        name, place = old.name or "", graph.inputs.index(old)
        b.rename(old, "\0")
        x = b.input(name, old.type, dims)
        graph.inputs[place] = graph.inputs.pop()
        with b.at(graph.first_node):
            restored = b.move_axis(x, move.target, move.source)
            old.replace_all_uses_with(restored.value, replace_graph_outputs=True)
    return dict.fromkeys(filter(None, moved), move)


def moved_dims(dims: Sequence[Dim], move: Move) -> list[Dim]:
    moved = list(dims)
    moved.insert(move.target % len(dims), moved.pop(move.source))
    return moved


def _with_channels(x: Val) -> Val:
    if x.shape is None or len(x.shape) < 3:
        raise ModelportError(
            f"{quoted(x.name)} has the shape {shape_text(x.shape)}, so it has no channels to move"
        )
    return x
