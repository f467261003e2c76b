"""Reductions, running totals and the softmax family."""

from __future__ import annotations

import math

import numpy as np

from modelport.ir import BOOL, DOUBLE, FLOAT, Val
from modelport.targets.paddle.code import Code, Operand, op
from modelport.targets.paddle.spelling import call, literal

# What is done to each element, the reduction, and what is done to its result.
_REDUCTIONS = {
    "ReduceSum": ("{}", "paddle.sum", "{}"),
    "ReduceMean": ("{}", "paddle.mean", "{}"),
    "ReduceProd": ("{}", "paddle.prod", "{}"),
    "ReduceMax": ("{}", "paddle.amax", "{}"),
    "ReduceMin": ("{}", "paddle.amin", "{}"),
    "ReduceL1": ("{}.abs()", "paddle.sum", "{}"),
    "ReduceL2": ("{}.square()", "paddle.sum", "sqrt({})"),
    "ReduceSumSquare": ("{}.square()", "paddle.sum", "{}"),
    "ReduceLogSum": ("{}", "paddle.sum", "{}.log()"),
    "ReduceLogSumExp": ("{}", "log_sum_exp", "{}"),
}
_ADDING = ("ReduceSum", "ReduceMean", "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum")
# Paddle adds one term after another, so a long float32 sum drifts.
_SOME_TERMS, _MANY_TERMS = 256, 8192
_FRACTIONAL = ("ReduceMean", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp")


@op(*_REDUCTIONS)
def reduce(
    c: Code,
    x: Operand,
    axes: Operand | None = None,
    *,
    op_type: str,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> str | Val:
    if op_type in _FRACTIONAL and not x.is_float:
        return c.b.cast(c.b.emit(op_type, [c.b.cast(x, DOUBLE), axes], c.node.attrs)[0], x.dtype)
    before, function, after = _REDUCTIONS[op_type]
    if op_type == "ReduceProd" and x.is_float:
        function = "product_of"
    if x.value.dtype == BOOL:
        function = "paddle.any" if op_type == "ReduceMax" else "paddle.all"
    terms = before.format(x)
    is_empty = axes is None or axes.items == []
    if is_empty and noop_with_empty_axes:
        return after.format(terms)
    along = None if axes is None or is_empty else axes.vector
    is_open = axes is not None and axes.items is None
    if is_open and along:
        along = c.let("axes", along)
    listed = axes.listed if axes else []
    count = _terms(x, listed) if x.value.dtype == FLOAT and op_type in _ADDING else 0
    if count > _MANY_TERMS:
        text = call(function, f'{terms}.astype("float64")', along, keepdim=bool(keepdims) or None)
        text += '.astype("float32")'
    elif count >= _SOME_TERMS and op_type == "ReduceSum" and _is_one_inner_axis(x, listed):
        text = call("sum_in_fours", x, (listed or [])[0] % x.rank, keepdim=bool(keepdims) or None)
    elif function in ("paddle.amax", "paddle.amin") and _may_be_empty(x, listed):
        largest = op_type == "ReduceMax"
        empty = _identity(x, largest)
        text = call("extreme", x, along, keepdim=bool(keepdims), largest=largest, empty=empty)
    else:
        dtype = x.held if function == "paddle.sum" and x.held == "int32" else None
        given = [terms, along] if along or function in ("log_sum_exp", "product_of") else [terms]
        text = call(function, *given, keepdim=bool(keepdims) or None, dtype=dtype)
    if is_open and noop_with_empty_axes:
        return f"{after.format(text)} if {along} else {after.format(terms)}"
    return after.format(text)


def _terms(x: Operand, axes: list[int] | None) -> int:
    """How many terms each result has at the least."""
    if x.shape is None or axes is None:
        return 0
    dims = [x.dims[axis] for axis in axes] or x.dims
    return math.prod(dim for dim in dims if isinstance(dim, int))


def _is_one_inner_axis(x: Operand, axes: list[int] | None) -> bool:
    return axes is not None and len(axes) == 1 and 0 < axes[0] % x.rank < x.rank - 1


def _may_be_empty(x: Operand, axes: list[int] | None) -> bool:
    """Paddle fails on a maximum of nothing."""
    if x.shape is None or any(dim == 0 or str(dim).startswith("?") for dim in x.dims):
        return True
    return not all(isinstance(x.dims[axis], int) for axis in axes or range(x.rank))


def _identity(x: Operand, largest: bool) -> float:
    if x.is_float:
        return -math.inf if largest else math.inf
    limits = np.iinfo(x.dtype.numpy())
    return limits.min if largest else limits.max


@op("ArgMax", "ArgMin")
def arg_extreme(
    c: Code,
    x: Operand,
    *,
    op_type: str,
    axis: int = 0,
    keepdims: int = 1,
    select_last_index: int = 0,
) -> str:
    source = f"{x}.flip({axis})" if select_last_index else x
    name = {"ArgMax": "argmax", "ArgMin": "argmin"}[op_type]
    text = call(
        name if x.is_float else f"paddle.{name}", source, axis, keepdim=bool(keepdims) or None
    )
    return f"{x.extent(axis)} - 1 - {text}" if select_last_index else text


@op("CumSum", "CumProd")
def accumulate(
    c: Code, x: Operand, axis: Operand, *, op_type: str, exclusive: int = 0, reverse: int = 0
) -> str:
    if op_type == "CumSum" and not exclusive and not reverse and x.held != "int32":
        return call("paddle.cumsum", x, axis.number)
    flags = {"product": op_type == "CumProd", "exclusive": exclusive, "reverse": reverse}
    return call("accumulate", x, axis.number, **{key: bool(on) for key, on in flags.items()})


@op("Softmax", "LogSoftmax")
def softmax(c: Code, x: Operand, *, op_type: str, axis: int = -1) -> str:
    return call("softmax" if op_type == "Softmax" else "log_softmax", x, axis=axis)


@op("Hardmax")
def hardmax(c: Code, x: Operand, *, axis: int = -1) -> str:
    best = f"paddle.argmax({x}, {axis}, keepdim=True)"
    return f"(positions({x}, {axis}) == {best}).astype({literal(x.held)})"
