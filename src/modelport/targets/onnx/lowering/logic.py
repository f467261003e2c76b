"""Comparison and choice, which old opsets have for few types or not at all."""

from __future__ import annotations

from functools import reduce

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import BOOL, DOUBLE, FLOAT, INT64, STRING, UINT64, Node, Val
from modelport.ir.schemas import ML
from modelport.passes.definitions import elementwise, indexing
from modelport.targets.onnx.lowering.table import OLD_RUNTIMES, Lowerer, Result, below, operands

_EXACT_IN_DOUBLE = 2**53


def _is_within(x: Val, limit: float) -> bool:
    """Whether `x` is a constant whose values are all smaller than `limit`, and so not NaN."""
    known = x.const if x.kind == "literal" else None
    return known is not None and bool((np.abs(known.astype(np.float64)) < limit).all())


@below(12, "GreaterOrEqual", "LessOrEqual")
def _or_equal(b: Lowerer, node: Node) -> Val:
    low, high = operands(node) if node.op_type == "LessOrEqual" else reversed(operands(node))
    if low.dtype.is_floating_point():
        return _unless_nan(b, ~(low > high), low, high)
    return ~(low > high)


def _unless_nan(b: Lowerer, truth: Val, *operands: Val) -> Val:
    for x in operands:
        if not _is_within(x, np.inf):
            truth &= _is_number(b, x) if b.target < 9 else ~b.IsNaN(x)
    return truth


def _is_number(b: Lowerer, x: Val) -> Val:
    return (x < 1.0) | (x > 0.0)


@below(OLD_RUNTIMES, "IsNaN")
def _is_nan(b: Lowerer, node: Node) -> Result:
    [x] = node.inputs
    if b.target < 9:
        return ~_is_number(b, x)
    return b.IsNaN(b.cast(x, FLOAT)) if x.dtype == DOUBLE else None


below(10, "IsInf")(elementwise.is_inf)


@below(19, "Equal")
def _equal(b: Lowerer, node: Node) -> Result:
    x, y = node.inputs
    if x.dtype == STRING:
        return _equal_strings(b, *((y, x) if x.is_const else (x, y)))
    if b.target < 11 and x.dtype.is_floating_point():
        return _unless_nan(b, ~((x < y) | (x > y)), x, y)
    return None


def _equal_strings(b: Lowerer, x: Val, known: Val) -> Val:
    if known.const is None:
        raise Refusal("this opset compares strings only with constant ones")
    words, codes = np.unique(known.const, return_inverse=True)
    [found] = b.node(
        "CategoryMapper",
        x,
        domain=ML,
        cats_strings=words,
        cats_int64s=range(len(words)),
        default_int64=-1,
    )
    return b.Equal(b.declare(found, INT64, x.shape), codes.reshape(known.const.shape))


@below(9, "Greater", "Less")
def _compare_wide_integers(b: Lowerer, node: Node) -> Result:
    """Doubles order all but close values, whose difference cannot overflow."""
    low, high = node.inputs if node.op_type == "Less" else reversed(node.inputs)
    if low.dtype not in (INT64, UINT64):
        return None
    rough_low, rough_high = b.cast(low, DOUBLE), b.cast(high, DOUBLE)
    if _is_within(low, _EXACT_IN_DOUBLE) or _is_within(high, _EXACT_IN_DOUBLE):
        return rough_low < rough_high
    difference = b.cast(b.cast(low, INT64) - b.cast(high, INT64), FLOAT)
    return (rough_low < rough_high) | (~(rough_low > rough_high) & (difference < 0.0))


@below(9, "Where")
def _where(b: Lowerer, node: Node) -> Val:
    condition, x, y = operands(node)
    if x.dtype == BOOL:
        return (condition & x) | (~condition & y)
    if x.dtype.is_integer():
        x, y = b.cast(x, INT64), b.cast(y, INT64)
        return b.cast(y + b.cast(condition, INT64) * (x - y), node.outputs[0].dtype)
    if x.dtype != STRING and _is_within(x, np.inf) and _is_within(y, np.inf):
        return b.cast(condition, x.dtype) * x + b.cast(~condition, x.dtype) * y
    # Multiplying by zero would not hide an infinity or a NaN.
    both = b.concat([b.Reshape(x, [-1]), b.Reshape(y, [-1])])
    return b.Gather(both, b.Where(condition, b.positions(x), b.positions(y) + b.Size(x)))


@below(12, "Max", "Min")
def _extremum(b: Lowerer, node: Node) -> Result:
    inputs, is_max = operands(node), node.op_type == "Max"
    dtype = inputs[0].dtype
    if len(inputs) == 1:
        return inputs[0]
    if dtype.is_integer():
        return reduce(lambda x, y: b.Where(x > y if is_max else x < y, x, y), inputs)
    if b.target >= 8:
        return None
    if dtype == DOUBLE:

        def better(x: Val, y: Val) -> Val:
            return b.Where((x > y if is_max else x < y) | b.IsNaN(x), x, y)

        return reduce(better, inputs)
    if inputs[0].shape is not None and all(x.shape == inputs[0].shape for x in inputs):
        return None
    # Opset 7 does not broadcast these two, but ReduceMax and ReduceMin would drop a NaN.
    shape = b.shape(reduce(b.Add, inputs))
    wide = [b.Expand(x, shape) for x in inputs]
    common = [f"?{node.outputs[0].name}:{axis}" for axis in range(node.outputs[0].rank)]
    return b.again(node, *(b.declare(x, shape=common) for x in wide))


@below(12, "Clip")
def _clip(b: Lowerer, node: Node) -> Result:
    x, low, high = (node.input(i) for i in range(3))
    assert x is not None
    is_fixed = b.target >= 11 or all(bound is None or bound.is_const for bound in (low, high))
    if x.dtype.is_floating_point() and x.dtype != DOUBLE and is_fixed:
        return None
    x = x if low is None else b.Max(x, low)
    return x if high is None else b.Min(x, high)


@below(14, "Relu")
def _integer_relu(b: Lowerer, node: Node) -> Result:
    [x] = node.inputs
    return b.Max(x, 0) if x.dtype.is_integer() else None


@below(9, "Sign")
def _sign(b: Lowerer, node: Node) -> Val:
    [x] = node.inputs
    wide = x.dtype if x.dtype.is_floating_point() else INT64
    sign = b.cast(b.cast(x > 0, wide) - b.cast(x < 0, wide), x.dtype)
    return sign + b.Tanh(x) * 0.0 if x.dtype.is_floating_point() else sign  # keeps a NaN


@below(12, "ArgMax", "ArgMin")
def _last_index(b: Lowerer, node: Node) -> Result:
    [x], axis = node.inputs, node.attrs.get("axis", 0)
    if x.dtype == DOUBLE and b.target < 11:  # old runtimes have no kernel, and float32 would tie
        best = (b.ReduceMax if node.op_type == "ArgMax" else b.ReduceMin)(x, [axis])
        return b.ArgMax(b.cast(~((x < best) | (x > best)), FLOAT), **node.attrs)
    if not node.attrs.get("select_last_index"):
        return None
    return indexing.last_extreme(b, node)


@below(11, "TopK")
def _smallest(b: Lowerer, node: Node) -> Result:
    x, k = node.inputs
    if node.attrs.get("largest", 1) or not x.dtype.is_floating_point():
        if not node.attrs.get("largest", 1) and x.dtype.bitwidth < 64:
            values, indices = b.again(node, b.cast(x, DOUBLE), k)
            return [b.cast(values, x.dtype), indices]
        return None
    values, indices = b.again(node, -x, k, largest=None)
    return [-values, indices]
