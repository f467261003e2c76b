"""Recognises what is made of sums and maxima.

ReduceSum(x) / count                               becomes        ReduceMean
Exp(x - ReduceMax(x)) / ReduceSum(the same)        becomes        Softmax
AveragePool * cells / cells                        becomes        AveragePool
"""

from __future__ import annotations

import math

from modelport.ir import Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops.arithmetic import is_float
from modelport.ops.axes import fixed_count
from modelport.passes.matching import const_axes, is_all, made_by, number, perm_of
from modelport.passes.views import traced

rules = Rules()

_REDUCTIONS = ("ReduceMax", "ReduceMean", "ReduceSum")
_ARITHMETIC = ("Add", "Div", "Max", "Mul", "Reciprocal", "Sqrt", "Sub")


def _axes(node: Node) -> list[int]:
    return sorted(const_axes(node, 1, len(node.inputs[0].shape or ())) or ())


def _with_kept_axes(b: Builder, y: Val, wanted: Val, depth: int = 5) -> Val | None:
    """A formula of reductions, with the axes that they drop kept so that it looks like `wanted`."""
    node = made_by(y, *_REDUCTIONS, *_ARITHMETIC) if depth else None
    if node is None:
        return y if number(y) is not None and y.shape == () else None
    if node.op_type in _ARITHMETIC:
        operands = [_with_kept_axes(b, x, wanted, depth - 1) for x in node.inputs]
        return None if None in operands else b.emit(node.op_type, operands, {})[0]
    x, axes = node.inputs[0], _axes(node)
    kept = tuple(1 if axis in axes else dim for axis, dim in enumerate(x.shape or ()))
    if not axes or node.attrs.get("keepdims", 1) or kept != wanted.shape:
        return None
    return b.emit(node.op_type, [x, axes], {})[0]


@rules.on("Unsqueeze", "Reshape")
def _kept_axes(b: Builder, node: Node) -> Val | None:
    y = node.outputs[0]
    source, places, _ = traced(y)
    moved = [axis for axis in places if axis is not None]
    is_lifted = y.shape and source != y and moved == sorted(moved) and not source.is_const
    return _with_kept_axes(b, source, y) if is_lifted else None


@rules.on("Max")
def _above_nothing(b: Builder, node: Node) -> Val | None:
    x, floor = node.inputs[0], node.input(1)
    is_idle = len(node.inputs) == 2 and number(floor) == -math.inf and node.inputs[1].shape == ()
    return x if is_idle else None


@rules.on("Div")
def _mean(b: Builder, node: Node) -> Val | None:
    total, count = made_by(node.inputs[0], "ReduceSum"), node.inputs[1]
    if total is None or not _axes(total) or count.shape != () or not is_float(count):
        return None
    x = total.inputs[0]
    is_mean = number(count) and number(count) == fixed_count(x.dims[i] for i in _axes(total))
    return b.ReduceMean(*total.inputs, **total.attrs) if is_mean else None


def _reduced_axis(y: Val, op_type: str, x: Val) -> int | None:
    """The axis of `x`, if `y` is such a reduction along it, in a shape that broadcasts back."""
    result, places, _ = traced(y)
    node = made_by(result, op_type)
    if node is None or len(axes := _axes(node)) != 1 or len(places) > len(x.shape or ()):
        return None
    (source, read, _), (own_source, own, _) = traced(node.inputs[0]), traced(x)
    reduced = read[axes[0]]
    if source != own_source or reduced is None:
        return None
    left = read if node.attrs.get("keepdims", 1) else read[: axes[0]] + read[axes[0] + 1 :]
    found = [None] * (x.rank - len(places)) + [None if i is None else left[i] for i in places]
    return own.index(reduced) if found == [None if i == reduced else i for i in own] else None


def _logits(shifted: Val, powers: Val, total: Val) -> tuple[Val, int] | None:
    """`x` and the axis, if `shifted` is `x` less its maximum, and `total` sums its `powers`."""
    difference, axis = made_by(shifted, "Sub"), _reduced_axis(total, "ReduceSum", powers)
    if difference is None or axis is None:
        return None
    x, largest = difference.inputs
    return (x, axis) if _reduced_axis(largest, "ReduceMax", x) == axis else None


@rules.on("Div")
def _softmax(b: Builder, node: Node) -> Val | None:
    power = made_by(node.inputs[0], "Exp")
    found = _logits(power.inputs[0], *node.inputs) if power else None
    return b.Softmax(found[0], axis=found[1]) if found else None


@rules.on("Sub")
def _log_softmax(b: Builder, node: Node) -> Val | None:
    shifted, log = node.inputs[0], made_by(node.inputs[1], "Log")
    power = next((reader for reader in shifted.consumers if reader.op_type == "Exp"), None)
    found = _logits(shifted, power.outputs[0], log.inputs[0]) if log and power else None
    return b.LogSoftmax(found[0], axis=found[1]) if found else None


def _window_sum(y: Val) -> tuple[Val, Node, list[int]] | None:
    """The mean, its node and the order of its axes, if `y` is a window's mean times its cells."""
    product = made_by(y, "Mul")
    if product is None:
        return None
    turn = made_by(product.inputs[0], "Transpose")
    pool = made_by((turn or product).inputs[0], "AveragePool")
    if pool is None or number(product.inputs[1]) != math.prod(pool.attrs["kernel_shape"]):
        return None
    return product.inputs[0], pool, (turn and perm_of(turn)) or list(range(y.rank))


@rules.on("Div")
def _average_pool(b: Builder, node: Node) -> Val | None:
    if (found := _window_sum(node.inputs[0])) is None:
        return None
    (mean, pool, order), divisor = found, node.inputs[1]
    if divisor.shape == () and number(divisor) == math.prod(pool.attrs["kernel_shape"]):
        return mean
    counted = _window_sum(divisor)
    if counted is None or counted[1].attrs != pool.attrs or counted[2] != order:
        return None
    x, ones = pool.inputs[0], counted[1].inputs[0]
    if (
        not is_all(traced(ones)[0], 1)
        or ones.dims[2:] != x.dims[2:]
        or mean.shape != node.outputs[0].shape
    ):
        return None
    return b.transpose(b.AveragePool(x, **pool.attrs | {"count_include_pad": None}), order)
