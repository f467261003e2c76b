"""Operations along axes, and products of tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import BOOL, DOUBLE, FLOAT, INT32, UINT32, Builder, Val
from modelport.ops import cumulative, linalg, reduction, searching, sorting
from modelport.ops.arithmetic import is_float
from modelport.ops.einsum import einsum, matmul
from modelport.sources.keras.context import Context, keras_type, op
from modelport.sources.keras.layers.normalization import EPSILON, axes_of, l2_normalize, moments
from modelport.sources.keras.operands import Axis, Operand, floating, promoted, tensor


def _axes(x: Val, axis: Axis) -> list[int]:
    return list(range(x.rank)) if axis is None else axes_of(axis, x.rank)


def _summable(b: Builder, x: Val, op_type: str) -> Val:
    """Keras adds narrow integers in 32 bits."""
    if is_float(x) or x.dtype.bitwidth >= 32 or op_type.startswith("tf."):
        return x
    return b.cast(x, INT32 if x.dtype.is_signed() or x.dtype == BOOL else UINT32)


_TOTALS = {
    "ops.Prod": reduction.prod,
    "ops.Sum": reduction.sum_,
    "tf.math.reduce_prod": reduction.prod,
    "tf.math.reduce_sum": reduction.sum_,
}


@op(*_TOTALS)
def total(
    b: Builder,
    x: Val,
    *,
    op_type: str,
    axis: Axis = None,
    keepdims: bool = False,
    dtype: str | None = None,
) -> Val:
    x = b.cast(x, keras_type(dtype)) if dtype else _summable(b, x, op_type)
    return _TOTALS[op_type](b, x, _axes(x, axis), bool(keepdims))


@op("ops.Max", "tf.math.reduce_max")
def largest(
    b: Builder, x: Val, *, axis: Axis = None, keepdims: bool = False, initial: float | None = None
) -> Val:
    y = reduction.max_(b, x, _axes(x, axis), bool(keepdims))
    return y if initial is None else b.Max(y, initial)


@op("ops.Min", "tf.math.reduce_min")
def smallest(
    b: Builder, x: Val, *, axis: Axis = None, keepdims: bool = False, initial: float | None = None
) -> Val:
    y = reduction.min_(b, x, _axes(x, axis), bool(keepdims))
    return y if initial is None else b.Min(y, initial)


@op("ops.Mean", "tf.math.reduce_mean")
def average(
    b: Builder, x: Val, *, layer: Context, op_type: str, axis: Axis = None, keepdims: bool = False
) -> Val:
    return reduction.mean(
        b,
        floating(b, x, layer.version) if op_type == "ops.Mean" else x,
        _axes(x, axis),
        bool(keepdims),
    )


@op("ops.Average")
def weighted_average(
    b: Builder, x: Val, weights: Operand | None = None, *, layer: Context, axis: Axis = None
) -> Val:
    x = floating(b, x, layer.version)
    if weights is None:
        return reduction.mean(b, x, _axes(x, axis))
    return reduction.average(b, x, _axes(x, axis), tensor(b, weights, x.dtype))


@op("ops.Var", "ops.Std", "tf.math.reduce_variance", "tf.math.reduce_std")
def spread(
    b: Builder, x: Val, *, layer: Context, op_type: str, axis: Any = None, keepdims: bool = False
) -> Val:
    variance = moments(b, floating(b, x, layer.version), axes=_axes(x, axis), keepdims=keepdims)[1]
    return b.Sqrt(variance) if "std" in op_type.lower() else variance


@op("ops.All", "tf.math.reduce_all")
def all_(b: Builder, x: Val, *, axis: Axis = None, keepdims: bool = False) -> Val:
    return reduction.all_(b, x, _axes(x, axis), bool(keepdims))


@op("ops.Any", "tf.math.reduce_any")
def any_(b: Builder, x: Val, *, axis: Axis = None, keepdims: bool = False) -> Val:
    return reduction.any_(b, x, _axes(x, axis), bool(keepdims))


@op("ops.Logsumexp", "tf.math.reduce_logsumexp")
def log_sum_exp(
    b: Builder, x: Val, *, layer: Context, axis: Axis = None, keepdims: bool = False
) -> Val:
    return reduction.logsumexp(b, floating(b, x, layer.version), _axes(x, axis), bool(keepdims))


@op("ops.CountNonzero")
def count_nonzero(b: Builder, x: Val, *, axis: Axis = None) -> Val:
    return b.cast(reduction.count_nonzero(b, x, _axes(x, axis)), INT32)


@op("ops.Argmax", "ops.Argmin")
def arg_extreme(
    b: Builder, x: Val, *, op_type: str, axis: int | None = None, keepdims: bool = False
) -> Val:
    function = sorting.argmax if op_type == "ops.Argmax" else sorting.argmin
    if is_float(x):  # Keras computes in float32 at least, and takes -0 for less than 0
        x = x if x.dtype == DOUBLE else b.cast(x, FLOAT)
        x = b.Where(b.Equal(b.Reciprocal(x), -np.inf), -np.finfo(x.dtype.numpy()).tiny, x)
    return b.cast(function(b, x, axis, keepdims, nan="ties_with_limit"), INT32)


@op("tf.math.argmax", "tf.math.argmin")
def tf_arg_extreme(
    b: Builder, x: Val, *, op_type: str, axis: int | None = None, output_type: str = "int64"
) -> Val:
    function = sorting.argmax if op_type == "tf.math.argmax" else sorting.argmin
    return b.cast(function(b, x, axis or 0, nan="ties_with_limit"), keras_type(output_type))


@op("ops.Cumsum", "ops.Cumprod")
def running(
    b: Builder, x: Val, *, op_type: str, axis: int | None = None, dtype: str | None = None
) -> Val:
    x = b.cast(x, keras_type(dtype) if dtype else INT32 if x.dtype == BOOL else x.dtype)
    x = b.reshape(x, -1) if axis is None else x
    function = cumulative.cumsum if op_type == "ops.Cumsum" else cumulative.cumprod
    return function(b, x, axis or 0)


@op("tf.math.cumsum")
def tf_cumsum(
    b: Builder, x: Val, *, axis: int = 0, exclusive: bool = False, reverse: bool = False
) -> Val:
    return cumulative.cumsum(b, x, axis, exclusive=exclusive, reverse=reverse)


@op("ops.Diff")
def difference(b: Builder, x: Val, *, n: int = 1, axis: int = -1) -> Val:
    return cumulative.diff(b, x, n, axis)


@op("ops.Sort", "ops.Argsort")
def sort(b: Builder, x: Val, *, op_type: str, axis: int | None = -1) -> Val:
    x, axis = (b.reshape(x, -1), 0) if axis is None else (x, axis)
    if op_type == "ops.Sort":
        return sorting.sort(b, x, axis, nan_is_unordered=True)
    return b.cast(sorting.argsort(b, x, axis, nan_is_unordered=True), INT32)


@op("ops.Median")
def median(b: Builder, x: Val, *, layer: Context, axis: Axis = None, keepdims: bool = False) -> Val:
    return sorting.median(b, floating(b, x, layer.version), _axes(x, axis), keepdims)


@op("ops.TopK", "tf.math.top_k", harmless=["sorted", "is_stable"])
def top_k(b: Builder, x: Val, k: int | Val = 1, *, index_type: str = "int32") -> list[Val]:
    values, indices = sorting.top_k(b, x, k, nan_is_unordered=True)
    return [values, b.cast(indices, keras_type(index_type))]


@op("ops.Norm", "tf.norm")
def norm(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    op_type: str,
    ord: Any = None,
    axis: Axis = None,
    keepdims: Any = False,
) -> Val:
    axes = _axes(x, axis)
    is_euclidean = ord in (None, "fro", "euclidean")
    if len(axes) == 2 and not is_euclidean and (axis is not None or op_type == "ops.Norm"):
        raise Refusal(f"the matrix norm {quoted(ord)} is not supported")
    return reduction.vector_norm(
        b, floating(b, x, layer.version), axes, bool(keepdims), 2 if is_euclidean else ord
    )


@op("ops.Normalize")
def normalize(
    b: Builder, x: Val, *, axis: Any = -1, order: int = 2, epsilon: float | None = None
) -> Val:
    x, least = floating(b, x), EPSILON if epsilon is None else epsilon
    if order == 2:
        return l2_normalize(b, x, axis, least * least)
    return x / b.Max(reduction.vector_norm(b, x, _axes(x, axis), True, order), least)


@op("tf.math.l2_normalize")
def tf_l2_normalize(
    b: Builder, x: Val, *, axis: Any = None, epsilon: float = 1e-12, dim: Any = None
) -> Val:
    return l2_normalize(b, x, dim if axis is None else axis, epsilon)


@op("ops.Matmul")
def matrix_product(b: Builder, x: Operand, y: Operand) -> Val:
    return b.MatMul(*promoted(b, x, y))


@op("tf.linalg.matmul", harmless=["a_is_sparse", "b_is_sparse", "grad_a", "grad_b"])
def tf_matmul(
    builder: Builder,
    a: Operand,
    b: Operand,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Val:
    x, y = promoted(builder, a, b)
    return matmul(builder, x, y, transpose_a or adjoint_a, transpose_b or adjoint_b)


@op("ops.Einsum")
def einstein_sum(b: Builder, *operands: Operand, subscripts: str) -> Val:
    return einsum(b, subscripts, promoted(b, *operands))


@op("ops.Tensordot", "tf.tensordot")
def tensordot(builder: Builder, a: Operand, b: Operand, axes: int | Sequence[Any] = 2) -> Val:
    x, y = promoted(builder, a, b)
    if isinstance(axes, int):
        return linalg.tensordot(builder, x, y, range(-axes, 0), range(axes))
    return linalg.tensordot(builder, x, y, *(np.ravel(side).tolist() for side in axes))


_PRODUCTS = {"ops.Dot": linalg.dot, "ops.Inner": linalg.inner, "ops.Outer": linalg.outer}


@op(*_PRODUCTS)
def product(b: Builder, x: Operand, y: Operand, *, op_type: str) -> Val:
    return _PRODUCTS[op_type](b, *promoted(b, x, y))


@op("ops.Digitize")
def digitize(b: Builder, x: Operand, bins: Operand) -> Val:
    if (known := tensor(b, bins).const) is not None:
        return b.cast(searching.bucketize(b, tensor(b, x), known.tolist()), INT32)
    values, edges = promoted(b, x, bins)
    return b.cast(searching.searchsorted(b, edges, values, "right"), INT32)
