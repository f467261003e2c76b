"""Reductions, sorting and normalisation."""

from __future__ import annotations

from modelport.ir import Builder, Val
from modelport.ops import cumulative, normalization, reduction, sorting
from modelport.ops.axes import axis_of
from modelport.ops.normalization import normalize_axes
from modelport.sources.coreml.common import MIL, Ints, mil, on_images

_REDUCTIONS = {
    "reduce_l1_norm": "ReduceL1",
    "reduce_l2_norm": "ReduceL2",
    "reduce_log_sum": "ReduceLogSum",
    "reduce_log_sum_exp": "ReduceLogSumExp",
    "reduce_max": "ReduceMax",
    "reduce_mean": "ReduceMean",
    "reduce_min": "ReduceMin",
    "reduce_prod": "ReduceProd",
    "reduce_sum": "ReduceSum",
    "reduce_sum_square": "ReduceSumSquare",
}


@mil(*_REDUCTIONS)
def reduce(
    b: Builder, x: Val, *, op_type: str, axes: Ints | None = None, keep_dims: bool = False
) -> Val:
    name = _REDUCTIONS[op_type.removeprefix(MIL)]
    if name == "ReduceMean":
        return reduction.mean(b, x, axes, keep_dims)
    return reduction.reduce(b, name, x, axes, keep_dims)


# Each result is cast to the type that the program states for it.
@mil("reduce_argmax", harmless=["output_dtype"])
def reduce_argmax(b: Builder, x: Val, *, axis: int = -1, keep_dims: bool = False) -> Val:
    return sorting.argmax(b, x, axis, keep_dims, nan="wins_if_first")


@mil("reduce_argmin", harmless=["output_dtype"])
def reduce_argmin(b: Builder, x: Val, *, axis: int = -1, keep_dims: bool = False) -> Val:
    return sorting.argmin(b, x, axis, keep_dims, nan="wins_if_first")


@mil("topk", harmless=["sort", "return_indices", "output_indices_dtype"])
def topk(
    b: Builder, x: Val, k: Val | None = None, *, axis: int = -1, ascending: bool = False
) -> list[Val]:
    count = b.vector(k or 1)
    count = b.dim(x, axis) if count.is_const and count.ints("") == [-1] else count
    return sorting.top_k(b, x, count, axis, largest=not ascending, nan_is_unordered=True)


@mil("argsort")
def argsort(b: Builder, x: Val, *, axis: int = -1, ascending: bool = False) -> Val:
    return sorting.argsort(b, x, axis, descending=not ascending, nan_is_unordered=True)


@mil("cumsum")
def cumsum(
    b: Builder, x: Val, *, axis: int = 0, exclusive: bool = False, reverse: bool = False
) -> Val:
    return cumulative.cumsum(b, x, axis, exclusive=exclusive, reverse=reverse)


def _scale_and_shift(b: Builder, sizes: Val, gamma: Val | None, beta: Val | None) -> list[Val]:
    return [gamma or b.full(sizes, 1.0), beta or b.full(sizes, 0.0)]


@mil("batch_norm")
def batch_norm(
    b: Builder,
    x: Val,
    mean: Val,
    variance: Val,
    gamma: Val | None = None,
    beta: Val | None = None,
    *,
    epsilon: float = 1e-5,
) -> Val:
    learned = _scale_and_shift(b, b.shape(mean), gamma, beta)
    return b.BatchNormalization(x, *learned, mean, variance, epsilon=epsilon)


@mil("instance_norm")
def instance_norm(
    b: Builder, x: Val, gamma: Val | None = None, beta: Val | None = None, *, epsilon: float = 1e-5
) -> Val:
    return b.InstanceNormalization(
        x, *_scale_and_shift(b, b.dim(x, 1), gamma, beta), epsilon=epsilon
    )


@mil("layer_norm")
def layer_norm(
    b: Builder,
    x: Val,
    gamma: Val | None = None,
    beta: Val | None = None,
    *,
    axes: Ints | None = None,
    epsilon: float = 1e-5,
) -> Val:
    chosen = sorted({axis_of(x, axis) for axis in (range(x.rank) if axes is None else axes)})
    gamma = gamma or b.full([b.dim(x, axis) for axis in chosen], 1.0)
    return normalize_axes(b, x, chosen, gamma, beta, epsilon)


@mil("l2_norm")
def l2_norm(b: Builder, x: Val, *, epsilon: float = 1e-6) -> Val:
    return normalization.l2_normalize(
        b, x, range(axis_of(x, -3), x.rank), epsilon, add_epsilon=True
    )


@mil("local_response_norm")
def local_response_norm(
    b: Builder, x: Val, *, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Val:
    def lrn(y: Val) -> Val:
        return normalization.local_response_norm(b, y, size, alpha, beta, k)

    return lrn(x) if x.rank == 3 else on_images(b, x, lrn)
