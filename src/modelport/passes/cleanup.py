"""Removes nodes that do nothing, and merges chains that one node can do.

Transpose -> Transpose           becomes        Transpose, or nothing
Unsqueeze -> Reshape             becomes        Reshape
Mul(x, 1), Cast to the same type becomes        x
"""

from __future__ import annotations

from itertools import islice

from modelport.ir import INT32, INT64, Builder, Node, Val, symbolic, traits
from modelport.ir.editing import Editor, Rules
from modelport.ir.traits import Trait
from modelport.ir.traversal import is_used, remove_dead
from modelport.ir.widening import WIDER
from modelport.passes import indexing, sizes
from modelport.passes.matching import (
    const_axes,
    has_one_reader,
    is_all,
    made_by,
    number,
    perm_of,
    private,
    same_shape,
)

rules, for_inference, last = Rules(indexing.rules), Rules(sizes.rules), Rules()
transposes = Rules()  # what is still safe once a graph has been lowered

_RESHAPES = traits.standard(Trait.RESHAPING)


@rules.on("Identity")
def _identity(b: Builder, node: Node) -> Val | None:
    x, y = node.inputs[0], node.outputs[0]
    # An Identity may be there only to state a shape.
    tells_more = y.shape is not None and x.shape is None and not y.value.is_graph_output()
    return None if tells_more else x


@last.on("Identity")
def _any_identity(b: Builder, node: Node) -> Val:
    return b.const(node.inputs[0])


@for_inference.on("Dropout")
def _dropout(b: Builder, node: Node) -> Val | None:
    training = node.input(2)
    is_off = training is None or training.const == 0
    return (
        node.inputs[0] if is_off and not any(is_used(y.value) for y in node.outputs[1:]) else None
    )


@rules.on("Cast")
def _cast(b: Editor, node: Node) -> Val | None:
    x, target = node.inputs[0], node.outputs[0].value.dtype
    if x.value.dtype == target:
        return b.const(x)
    before = made_by(x, "Cast")
    if (
        before
        and node.attrs.get("saturate", 1)
        and (source := before.inputs[0]).value.dtype is not None
    ):
        is_exact = x.dtype in WIDER.get(source.dtype, ())
        if (
            is_exact
            and target is not None
            and target.name != "STRING"
            and x.dtype.is_integer() == source.dtype.is_integer()
        ):
            return b.cast(source, target)
    return sizes.from_input_shapes(b, x) if (x.value.dtype, target) == (INT32, INT64) else None


@rules.on("Shape")
def _shape(b: Editor, node: Node) -> Val | None:
    """A tensor that is computed only for its shape need not be computed."""
    x = node.inputs[0]
    readers = islice(x.readers(), 8)
    is_only_measured = x.producer is not None and all(r.op_type == "Shape" for r in readers)
    return sizes.from_input_shapes(b, node.outputs[0]) if is_only_measured else None


@rules.on("Transpose")
@transposes.on("Transpose")
def _transposes(b: Builder, node: Node) -> Val | None:
    x, perm = node.inputs[0], perm_of(node)
    before = made_by(x, "Transpose")
    if perm is not None and before and (first := perm_of(before)) is not None:
        return b.transpose(before.inputs[0], [first[axis] for axis in perm])
    return x if perm is not None and perm == sorted(perm) else None


@last.on("Transpose")
def _transpose_of_ones(b: Builder, node: Node) -> Val | None:
    """Moving axes of size 1 moves no data."""
    x, perm = node.inputs[0], perm_of(node)
    if perm is None or x.shape is None:
        return None
    moved = [axis for axis in perm if x.dims[axis] != 1]
    return as_reshape(b, x, node.outputs[0]) if moved == sorted(moved) else None


def as_reshape(b: Builder, x: Val, y: Val) -> Val | None:
    """`x` in the shape of `y`, if a constant can say that shape."""
    if same_shape(x, y):
        return x
    if y.shape is None or 0 in y.dims:
        return None
    source = x.shape or ()
    target = [
        0 if isinstance(d, str) and source[i : i + 1] == (d,) else d for i, d in enumerate(y.dims)
    ]
    open_axes = [axis for axis, dim in enumerate(target) if isinstance(dim, str)]
    if len(open_axes) > 1 or (open_axes and 0 in target):
        return None
    return b.declare(b.Reshape(x, [-1 if isinstance(d, str) else d for d in target]), shape=y.dims)


@rules.on(*_RESHAPES)
def _reshapes(b: Builder, node: Node) -> Val | None:
    x, y = node.inputs[0], node.outputs[0]
    if same_shape(x, y):
        return b.const(x)
    if y.is_const:
        return None
    if before := made_by(x, *_RESHAPES):
        return as_reshape(b, before.inputs[0], y)
    return (
        as_reshape(b, x, y) if node.op_type == "Reshape" and not node.inputs[1].is_const else None
    )


@rules.on("Expand", "Tile", "Concat")
def _same_size(b: Builder, node: Node) -> Val | None:
    is_alone = node.op_type == "Concat" and len(node.inputs) == 1
    return (
        node.inputs[0]
        if is_alone or (node.op_type != "Concat" and same_shape(node.inputs[0], node.outputs[0]))
        else None
    )


@rules.on("Concat")
def _empty_parts(b: Builder, node: Node) -> Val | None:
    axis = node.attrs["axis"]
    parts = [x for x in node.inputs if x.shape is None or x.dims[axis] != 0]
    return b.concat(parts, axis) if 0 < len(parts) < len(node.inputs) else None


@rules.on("Slice")
def _whole_slice(b: Editor, node: Node) -> Val | None:
    x, y = node.inputs[0], node.outputs[0]
    if (
        x.shape
        and y.shape
        and any(
            isinstance(m, int) > isinstance(n, int) for m, n in zip(x.dims, y.dims, strict=True)
        )
    ):
        b.sharpen(node.node)
    steps = node.input(4)
    is_forward = steps is None or is_all(steps, 1)
    return node.inputs[0] if is_forward and same_shape(node.inputs[0], node.outputs[0]) else None


@rules.on("Gather")
def _only_row(b: Builder, node: Node) -> Val | None:
    (x, index), axis = node.inputs, node.attrs.get("axis", 0)
    is_only = (
        x.shape is not None and x.dims[axis] == 1 and index.shape == () and number(index) in (0, -1)
    )
    return b.squeeze(x, [axis]) if is_only and not x.is_const else None


@rules.on("Gather")
def _wrapped_indices(b: Builder, node: Node) -> Val | None:
    """Gather counts negative indices from the end by itself."""
    (x, indices), attrs = node.inputs, node.attrs
    choice = made_by(indices, "Where")
    test, shift = (
        made_by(choice.inputs[i] if choice else None, op) for i, op in enumerate(("Less", "Add"))
    )
    if not choice or not test or not shift or not x.shape:
        return None
    plain, size = choice.inputs[2], x.dims[attrs.get("axis", 0)]
    found = (test.inputs[0], number(test.inputs[1]), shift.inputs[0], number(shift.inputs[1]))
    is_wrap = (
        found == (plain, 0, plain, size) and test.inputs[1].shape == shift.inputs[1].shape == ()
    )
    return b.Gather(x, plain, **attrs) if is_wrap else None


@rules.on("Squeeze")
def _axis_that_comes_and_goes(b: Builder, node: Node) -> Val | None:
    x = node.inputs[0]
    turn = made_by(x, "Transpose")
    perm = perm_of(turn) if turn else list(range(len(x.shape or ())))
    lift = made_by(turn.inputs[0] if turn else x, "Unsqueeze")
    dropped = const_axes(node, 1, len(perm or ()))
    if not perm or not lift or not dropped:
        return None
    if sorted(perm[axis] for axis in dropped) != sorted(const_axes(lift, 1, len(perm)) or ()):
        return None
    kept = [source for axis, source in enumerate(perm) if axis not in dropped]
    return b.transpose(lift.inputs[0], [sorted(kept).index(source) for source in kept])


@rules.on("Reshape")
def _product_of_many_rows(b: Builder, node: Node) -> Val | None:
    """MatMul takes any leading axes, so they need not be merged and split again."""
    product, y = private(node.inputs[0], "MatMul"), node.outputs[0]
    merge = made_by(product.inputs[0], "Reshape", "Flatten") if product else None
    if not product or not merge or not y.shape or len(product.inputs[1].shape or ()) != 2:
        return None
    x, matrix = merge.inputs[0], product.inputs[1]
    return (
        x @ matrix
        if x.shape == (*y.dims[:-1], matrix.dims[0]) and y.dims[-1] == matrix.dims[1]
        else None
    )


@for_inference.on("Reshape")
def _dense_layer_of_many_rows(b: Builder, node: Node) -> Val | None:
    """The same for a Gemm, as GPT-2 and TFLite have it."""
    product, y = private(node.inputs[0], "Gemm"), node.outputs[0]
    merge = made_by(product.inputs[0], "Reshape", "Flatten") if product else None
    if not product or not merge or not y.shape or not private(product.inputs[0], merge.op_type):
        return None
    x, weight, bias, attrs = merge.inputs[0], product.inputs[1], product.input(2), product.attrs
    if attrs.get("transA") or not attrs.get("alpha", 1) == attrs.get("beta", 1) == 1:
        return None
    is_turned = bool(attrs.get("transB"))
    if (
        not weight.is_const
        or (is_turned and not has_one_reader(weight))
        or (bias and bias.rank > 1)
    ):
        return None
    if (x.shape or ())[: y.rank - 1] != y.dims[:-1] or y.dims[-1] != weight.dims[not is_turned]:
        return None
    x = b.reshape(x, b.shape(x, 0, y.rank - 1), weight.dims[is_turned])
    rows = x @ (b.transpose(weight, [1, 0]) if is_turned else weight)
    return b.const(rows if bias is None else rows + bias)


@rules.on("Reshape")
def _transpose_of_many_matrices(b: Builder, node: Node) -> Val | None:
    """Nor need they be merged to swap the last two axes."""
    turn, y = private(node.inputs[0], "Transpose"), node.outputs[0]
    merge = made_by(turn.inputs[0], "Reshape") if turn and perm_of(turn) == [0, 2, 1] else None
    if not merge or len(y.shape or ()) < 4 or merge.outputs[0].shape is None:
        return None
    x, swapped = merge.inputs[0], (y.dims[-1], y.dims[-2])
    if x.shape != (*y.dims[:-2], *swapped) or merge.outputs[0].dims[1:] != swapped:
        return None
    return b.transpose(x, [*range(y.rank - 2), -1, -2])


@rules.on("Pad")
def _no_padding(b: Builder, node: Node) -> Val | None:
    return node.inputs[0] if is_all(node.inputs[1], 0) else None


@rules.on("Add", "Sub", "Mul", "Div", "Pow", "And", "Or")
def _neutral(b: Builder, node: Node) -> Val | None:
    (x, y), op_type = node.inputs, node.op_type
    neutral = 0 if op_type in ("Add", "Sub", "Or") else 1
    orders = [(x, y), (y, x)] if op_type in ("Add", "Mul", "And", "Or") else [(x, y)]
    for kept, other in orders:
        if is_all(other, neutral) and (other.shape == () or same_shape(kept, node.outputs[0])):
            return b.const(kept)
    return None


@rules.on("Not", "Neg")
def _twice(b: Builder, node: Node) -> Val | None:
    before = made_by(node.inputs[0], node.op_type)
    return before.inputs[0] if before else None


@rules.on("Where")
def _where(b: Builder, node: Node) -> Val | None:
    condition, x, y = node.inputs
    if negation := made_by(condition, "Not"):
        return b.Where(negation.inputs[0], y, x)
    chosen = x if is_all(condition, True) else y if is_all(condition, False) else None
    return chosen if chosen and same_shape(chosen, node.outputs[0]) else None


@rules.on("Where")
def _sizes_that_are_kept(b: Builder, node: Node) -> Val | None:
    """PyTorch's `expand` turns each -1 among its sizes into 1. A tensor's size is never -1."""
    test, ones, wanted = made_by(node.inputs[0], "Equal"), *node.inputs[1:]
    if test is None or test.inputs[0] != wanted or not same_shape(wanted, node.outputs[0]):
        return None
    known = symbolic.elements(wanted)
    if known is None or None in known or not is_all(test.inputs[1], -1) or not is_all(ones, 1):
        return None
    return b.Add(wanted, b.const(2 * (known == -1), wanted.dtype))


@rules.on("Max", "Min")
def _clip(b: Builder, node: Node) -> Val | None:
    """Max(Min(x, high), low) is one Clip."""
    inner = made_by(node.inputs[0], "Min" if node.op_type == "Max" else "Max")
    if len(node.inputs) != 2 or inner is None or len(inner.inputs) != 2:
        return None
    limits = [node.inputs[1], inner.inputs[1]]
    low, high = limits if node.op_type == "Max" else limits[::-1]
    bounds = number(low), number(high)
    if (
        bounds[0] is None
        or bounds[1] is None
        or not bounds[0] <= bounds[1]
        or not low.shape == high.shape == ()
    ):
        return None
    return b.Clip(inner.inputs[0], low, high)


@rules.on("Squeeze")
def _reduction_that_drops_its_axes(b: Builder, node: Node) -> Val | None:
    x = node.inputs[0]
    before = x.producer
    if before is None or not before.op_type.startswith("Reduce") or x.shape is None or x.is_shared:
        return None
    axes = const_axes(node, 1, x.rank)
    if (
        not axes
        or not before.attrs.get("keepdims", 1)
        or sorted(axes) != sorted(const_axes(before, 1, x.rank) or ())
    ):
        return None
    return b.emit(before.op_type, before.inputs, {**before.attrs, "keepdims": 0})[0]


@rules.on("Loop")
def _unread_stacks(b: Builder, node: Node) -> list[Val | None] | None:
    body, states = node.attrs["body"], len(node.inputs) - 2
    kept = [i for i, y in enumerate(node.outputs) if i < states or is_used(y.value)]
    if len(kept) in (0, len(node.outputs)):
        return None
    for index in reversed(range(len(node.outputs))):
        if index not in kept:
            body.outputs.pop(index + 1)
    remove_dead(body)
    del node.node.attributes["body"]  # the new node owns it now
    results = dict(zip(kept, b.emit("Loop", node.inputs, {"body": body}, len(kept)), strict=True))
    return [results.get(index) for index in range(len(node.outputs))]
