"""Pooling over windows, over whole images, and to a given size."""

from __future__ import annotations

from typing import Any

from modelport.ir import Builder, Val
from modelport.ops.adaptive_pooling import adaptive_average_pool, adaptive_max_pool
from modelport.ops.pooling import average_pool, max_pool
from modelport.sources.keras.context import Context, as_mask, op
from modelport.sources.keras.layers.convolution import padding_of, per_axis, spatially
from modelport.sources.keras.operands import floating


@op(
    *("MaxPooling1D", "MaxPooling2D", "MaxPooling3D"),
    *("AveragePooling1D", "AveragePooling2D", "AveragePooling3D"),
    "ops.MaxPool",
    "ops.AveragePool",
)
def pooling(
    b: Builder,
    inputs: Val,
    *,
    op_type: str,
    pool_size: Any,
    strides: Any = None,
    padding: str = "valid",
    data_format: str | None = None,
) -> Val:
    pool = max_pool if "Max" in op_type else average_pool
    sizes, steps = (per_axis(n, inputs.rank - 2) for n in (pool_size, strides or pool_size))
    return spatially(
        b,
        inputs,
        data_format,
        lambda x: pool(b, x, sizes, strides=steps, padding=padding_of(padding)),
    )


@op(
    *("GlobalMaxPooling1D", "GlobalMaxPooling2D", "GlobalMaxPooling3D"),
    *("GlobalAveragePooling1D", "GlobalAveragePooling2D", "GlobalAveragePooling3D"),
)
def global_pooling(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    op_type: str,
    mask: Any,
    data_format: str | None = None,
    keepdims: bool = False,
) -> Val:
    if "Average" in op_type and layer.version >= (3, 0):  # Keras 2 rounds the mean of integers
        x = floating(b, x)
    is_first = data_format == "channels_first"
    axes = list(range(2, x.rank) if is_first else range(1, x.rank - 1))
    if op_type == "GlobalAveragePooling1D" and (kept := as_mask(b, mask)) is not None:
        kept = b.unsqueeze(kept, [1 if is_first else 2])
        total, count = (
            b.ReduceSum(part, axes, keepdims=int(keepdims))
            for part in (b.Where(kept, x, 0), b.cast(kept, x.dtype))
        )
        return total / count
    if x.rank == 3 or not x.dtype.is_floating_point():
        reduce = b.ReduceMax if "Max" in op_type else b.ReduceMean
        return reduce(x, axes, keepdims=int(keepdims))
    pool = b.GlobalMaxPool if "Max" in op_type else b.GlobalAveragePool
    if keepdims:
        return spatially(b, x, data_format, pool)
    return b.Flatten(pool(x if is_first else b.move_axis(x, -1, 1)))


@op(
    *("AdaptiveMaxPooling1D", "AdaptiveMaxPooling2D", "AdaptiveMaxPooling3D"),
    *("AdaptiveAveragePooling1D", "AdaptiveAveragePooling2D", "AdaptiveAveragePooling3D"),
    "ops.AdaptiveMaxPool",
    "ops.AdaptiveAveragePool",
)
def adaptive_pooling(
    b: Builder, inputs: Val, *, op_type: str, output_size: Any, data_format: str | None = None
) -> Val:
    def compute(x: Val) -> Val:
        sizes = per_axis(output_size, x.rank - 2)
        if "Max" in op_type:
            return adaptive_max_pool(b, x, sizes)[0]
        return adaptive_average_pool(b, x, sizes)

    return spatially(b, inputs, data_format, compute)
