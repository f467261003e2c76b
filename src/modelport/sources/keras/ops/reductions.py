"""Operations along axes, and products of tensors."""

from __future__ import annotations

import string
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import BOOL, INT32, INT64, UINT32, Builder, Val
from modelport.ops.arithmetic import is_float
from modelport.ops.einsum import einsum, matmul
from modelport.ops.reduction import accumulate, all_, any_, mean, reduce
from modelport.sources.keras.context import keras_type, op
from modelport.sources.keras.layers.normalization import EPSILON, axes_of, l2_normalize, moments
from modelport.sources.keras.operands import floating, promoted, tensor
from modelport.sources.keras.ops.elementwise import names


def _axes(x: Val, axis: Any) -> list[int]:
    return list(range(x.rank)) if axis is None else axes_of(axis, x.rank)


def _summable(b: Builder, x: Val, op_type: str) -> Val:
    """Keras adds narrow integers in 32 bits."""
    if is_float(x) or x.dtype.bitwidth >= 32 or op_type.startswith("tf."):
        return x
    return b.cast(x, INT32 if x.dtype.is_signed() or x.dtype == BOOL else UINT32)


@op(*names("Sum Prod math.reduce_sum math.reduce_prod"))
def total(
    b: Builder, x: Val, *, op_type: str, axis: Any = None, keepdims: bool = False, dtype: Any = None
) -> Val:
    x = b.cast(x, keras_type(dtype)) if dtype else _summable(b, x, op_type)
    kind = "ReduceSum" if "sum" in op_type.lower() else "ReduceProd"
    return reduce(b, kind, x, _axes(x, axis), bool(keepdims))


@op(*names("Max Min math.reduce_max math.reduce_min"))
def extreme(
    b: Builder,
    x: Val,
    *,
    op_type: str,
    axis: Any = None,
    keepdims: bool = False,
    initial: Any = None,
) -> Val:
    kind = "Max" if "max" in op_type.lower() else "Min"
    y = reduce(b, f"Reduce{kind}", x, _axes(x, axis), bool(keepdims))
    return y if initial is None else b.node(kind, y, initial)[0]


@op(*names("Mean math.reduce_mean"))
def average(b: Builder, x: Val, *, op_type: str, axis: Any = None, keepdims: bool = False) -> Val:
    return mean(b, floating(b, x) if op_type == "ops.Mean" else x, _axes(x, axis), bool(keepdims))


@op("ops.Average")
def weighted_average(b: Builder, x: Val, weights: Any = None, *, axis: Any = None) -> Val:
    x = floating(b, x)
    axes = _axes(x, axis)
    if weights is None:
        return mean(b, x, axes)
    shares = tensor(b, weights, x.dtype)
    if shares.rank != x.rank:
        shares = b.unsqueeze(shares, [i for i in range(x.rank) if i not in axes])
    return reduce(b, "ReduceSum", x * shares, axes) / reduce(b, "ReduceSum", shares, axes)


@op(*names("Var Std math.reduce_variance math.reduce_std"))
def spread(b: Builder, x: Val, *, op_type: str, axis: Any = None, keepdims: bool = False) -> Val:
    variance = moments(b, floating(b, x), axes=_axes(x, axis), keepdims=keepdims)[1]
    return b.Sqrt(variance) if "std" in op_type.lower() else variance


@op(*names("All Any math.reduce_all math.reduce_any"))
def logical(b: Builder, x: Val, *, op_type: str, axis: Any = None, keepdims: bool = False) -> Val:
    function = all_ if "all" in op_type.lower() else any_
    return function(b, b.cast(x, BOOL), _axes(x, axis), bool(keepdims))


@op(*names("Logsumexp math.reduce_logsumexp"))
def log_sum_exp(b: Builder, x: Val, *, axis: Any = None, keepdims: bool = False) -> Val:
    return reduce(b, "ReduceLogSumExp", floating(b, x), _axes(x, axis), bool(keepdims))


@op("ops.CountNonzero")
def count_nonzero(b: Builder, x: Val, *, axis: Any = None) -> Val:
    return reduce(b, "ReduceSum", b.cast(b.cast(x, BOOL), INT32), _axes(x, axis))


@op("ops.Argmax", "ops.Argmin")
def arg_extreme(
    b: Builder, x: Val, *, op_type: str, axis: int | None = None, keepdims: bool = False
) -> Val:
    function = b.ArgMax if op_type == "ops.Argmax" else b.ArgMin
    if axis is not None:
        return b.cast(function(x, axis=axis, keepdims=int(keepdims)), INT32)
    y = b.cast(function(b.reshape(x, -1), keepdims=0), INT32)
    return b.reshape(y, [1] * x.rank) if keepdims else y


@op("tf.math.argmax", "tf.math.argmin")
def tf_arg_extreme(
    b: Builder, x: Val, *, op_type: str, axis: int | None = None, output_type: str = "int64"
) -> Val:
    function = b.ArgMax if op_type.endswith("max") else b.ArgMin
    return b.cast(function(x, axis=axis or 0, keepdims=0), keras_type(output_type))


@op("ops.Cumsum", "ops.Cumprod")
def running(b: Builder, x: Val, *, op_type: str, axis: int | None = None, dtype: Any = None) -> Val:
    x = b.cast(x, keras_type(dtype) if dtype else INT32 if x.dtype == BOOL else x.dtype)
    x = b.reshape(x, -1) if axis is None else x
    if op_type == "ops.Cumsum":
        return b.CumSum(x, axis or 0)
    return accumulate(b, x, (axis or 0) % x.rank, b.Mul, 1)


@op("tf.math.cumsum")
def tf_cumsum(
    b: Builder, x: Val, *, axis: int = 0, exclusive: bool = False, reverse: bool = False
) -> Val:
    return b.CumSum(x, axis, exclusive=int(exclusive), reverse=int(reverse))


@op("ops.Diff")
def difference(b: Builder, x: Val, *, n: int = 1, axis: int = -1) -> Val:
    if n > 1024:
        raise Refusal(f"a difference of order {n} is too long to write out")
    for _ in range(n):
        x = b.slice(x, 1, 2**62, axis) - b.slice(x, 0, -1, axis)
    return x


@op("ops.Sort", "ops.Argsort")
def sort(b: Builder, x: Val, *, op_type: str, axis: int | None = -1) -> Val:
    x, axis = (b.reshape(x, -1), 0) if axis is None else (x, axis)
    values, order = b.node("TopK", x, b.dim(x, axis), outputs=2, axis=axis, largest=0)
    return b.declare(values if op_type == "ops.Sort" else b.cast(order, INT32), shape=x.shape)


@op("ops.Median")
def median(b: Builder, x: Val, *, axis: Any = None, keepdims: bool = False) -> Val:
    axes = _axes(x, axis)
    rest = [i for i in range(x.rank) if i not in axes]
    moved = b.transpose(floating(b, x), rest + axes)
    rows = sort(
        b, b.reshape(moved, b.shape(moved, 0, len(rest)) if rest else [], -1), op_type="ops.Sort"
    )
    count = b.scalar(b.dim(rows, -1))
    y = (rows[..., (count - 1) / 2] + rows[..., count / 2]) / 2
    return b.unsqueeze(y, axes) if keepdims else y


@op(*names("TopK math.top_k"), harmless=["sorted", "is_stable"])
def top_k(b: Builder, x: Val, k: Any = 1, *, index_type: str = "int32") -> list[Val]:
    values, indices = b.node("TopK", x, b.vector(k), outputs=2)
    return [values, b.cast(indices, keras_type(index_type))]


def _vector_norm(b: Builder, x: Val, order: Any, axes: list[int], keepdims: bool) -> Val:
    if order in (1, 2):
        return reduce(b, f"ReduceL{int(order)}", x, axes, keepdims)
    if order in (np.inf, -np.inf):
        return reduce(b, "ReduceMax" if order > 0 else "ReduceMin", b.Abs(x), axes, keepdims)
    if order == 0:
        return reduce(b, "ReduceSum", b.cast(b.cast(x, BOOL), x.dtype), axes, keepdims)
    return b.Pow(reduce(b, "ReduceSum", b.Pow(b.Abs(x), float(order)), axes, keepdims), 1 / order)


@op(*names("Norm norm"))
def norm(
    b: Builder, x: Val, *, op_type: str, ord: Any = None, axis: Any = None, keepdims: Any = False
) -> Val:
    axes = _axes(x, axis)
    is_euclidean = ord in (None, "fro", "euclidean")
    if len(axes) == 2 and not is_euclidean and (axis is not None or op_type == "ops.Norm"):
        raise Refusal(f"the matrix norm {quoted(ord)} is not supported")
    return _vector_norm(b, floating(b, x), 2 if is_euclidean else ord, axes, bool(keepdims))


@op("ops.Normalize")
def normalize(
    b: Builder, x: Val, *, axis: Any = -1, order: int = 2, epsilon: float | None = None
) -> Val:
    x, least = floating(b, x), EPSILON if epsilon is None else epsilon
    if order == 2:
        return l2_normalize(b, x, axis, least * least)
    return x / b.Max(_vector_norm(b, x, order, _axes(x, axis), True), least)


@op("tf.math.l2_normalize")
def tf_l2_normalize(
    b: Builder, x: Val, *, axis: Any = None, epsilon: float = 1e-12, dim: Any = None
) -> Val:
    return l2_normalize(b, x, dim if axis is None else axis, epsilon)


@op("ops.Matmul")
def matrix_product(b: Builder, x: Any, y: Any) -> Val:
    return b.MatMul(*promoted(b, x, y))


@op("tf.linalg.matmul", harmless=["a_is_sparse", "b_is_sparse", "grad_a", "grad_b"])
def tf_matmul(
    builder: Builder,
    a: Any,
    b: Any,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Val:
    a, b = promoted(builder, a, b)
    return matmul(builder, a, b, transpose_a or adjoint_a, transpose_b or adjoint_b)


@op("ops.Einsum")
def einstein_sum(b: Builder, *operands: Any, subscripts: str) -> Val:
    return einsum(b, subscripts, promoted(b, *operands))


@op(*names("Tensordot tensordot"))
def tensordot(builder: Builder, a: Any, b: Any, axes: Any = 2) -> Val:
    a, b = promoted(builder, a, b)
    left = list(string.ascii_lowercase[: a.rank])
    right = list(string.ascii_uppercase[: b.rank])
    pairs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(np.ravel, axes)
    for i, j in zip(*pairs, strict=True):
        right[j] = left[i]
    kept = [letter for letter in left + right if (letter in left) != (letter in right)]
    return einsum(builder, f"{''.join(left)},{''.join(right)}->{''.join(kept)}", [a, b])


@op("ops.Dot", "ops.Inner")
def dot(b: Builder, x: Any, y: Any, *, op_type: str) -> Val:
    x, y = promoted(b, x, y)
    if 0 in (x.rank, y.rank):
        return b.Mul(x, y)
    return tensordot(b, x, y, [-1, -2 if op_type == "ops.Dot" and y.rank > 1 else -1])


@op("ops.Outer")
def outer(b: Builder, x: Any, y: Any) -> Val:
    x, y = promoted(b, x, y)
    return b.reshape(x, -1, 1) * b.reshape(y, -1)


@op("ops.Digitize")
def digitize(b: Builder, x: Any, bins: Any) -> Val:
    x, edges = promoted(b, x, bins)
    return b.cast(
        b.ReduceSum(b.cast(b.unsqueeze(x, [-1]) >= edges, INT64), [-1], keepdims=0), INT32
    )
