"""Lets what follows a dense layer work on its matrix, where a format holds that as 1x1 images.

Unsqueeze to [N, C, 1, 1] -> Relu        becomes        Relu -> Unsqueeze

The Unsqueeze then meets the Squeeze of the next dense layer, and both go.
"""

from __future__ import annotations

from modelport.ir import Builder, Node, Val, traits
from modelport.ir.editing import Rules
from modelport.ir.traits import Trait
from modelport.passes.matching import const_axes, made_by, number

rules = Rules()

_ACTIVATIONS = [name for name in traits.standard(Trait.UNARY) if not traits.has(name, Trait.RANDOM)]


def _core(x: Val) -> Val | None:
    """What `x` was before it got a height and a width of 1."""
    node = made_by(x, "Unsqueeze")
    if node is None or x.is_const or not x.shape:
        return None
    return (
        node.input(0)
        if sorted(const_axes(node, 1, x.rank) or ()) == [x.rank - 2, x.rank - 1]
        else None
    )


def _as_images(b: Builder, x: Val) -> Val:
    return b.unsqueeze(x, [-2, -1])


@rules.on(*_ACTIVATIONS, "BatchNormalization")
def _activation(b: Builder, node: Node) -> Val | None:
    core = _core(node.inputs[0])
    if (
        core is None
        or len(node.outputs) > 1
        or (node.op_type == "BatchNormalization" and core.rank < 2)
    ):
        return None
    return _as_images(b, b.emit(node.op_type, [core, *node.inputs[1:]], node.attrs)[0])


@rules.on("Add", "Mul")
def _with_a_number(b: Builder, node: Node) -> Val | None:
    x, constant = node.inputs
    if (core := _core(x)) is None or number(constant) is None or constant.rank:
        return None
    return _as_images(b, b.node(node.op_type, core, constant)[0])


@rules.on("Softmax", "Concat")
def _along_an_axis(b: Builder, node: Node) -> Val | None:
    cores = [core for x in node.inputs if (core := _core(x))]
    if len(cores) < len(node.inputs):
        return None
    axis = node.attrs.get("axis", -1) % node.inputs[0].rank
    return (
        _as_images(b, b.node(node.op_type, *cores, axis=axis)[0]) if axis < cores[0].rank else None
    )


@rules.on("Squeeze")
def _undone(b: Builder, node: Node) -> Val | None:
    x = node.inputs[0]
    lift = made_by(x, "Unsqueeze") if x.shape and not x.is_const else None
    added = const_axes(lift, 1, x.rank) if lift else None
    is_undone = added and sorted(added) == sorted(const_axes(node, 1, x.rank) or ())
    return lift.input(0) if lift and is_undone else None


@rules.on("Squeeze")
def _squeezed_again(b: Builder, node: Node) -> Val | None:
    """Other axes go first, so that the height and the width stay last."""
    x = node.inputs[0]
    core = _core(x)
    axes = core and const_axes(node, 1, x.rank)
    if not core or not axes:
        return None
    y = b.squeeze(core, [axis for axis in axes if axis < core.rank])
    return b.unsqueeze(y, range(sum(axis >= core.rank for axis in axes) - 2, 0))
