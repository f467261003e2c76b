"""Dense layers, embeddings and the simplest others."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import INT8, INT32, INT64, Builder, Val
from modelport.ops.arithmetic import not_equal
from modelport.ops.einsum import einsum
from modelport.sources.keras.context import WAYS_OUT, Context, Masked, keras_type, op
from modelport.sources.keras.layers.activations import activate
from modelport.sources.keras.layers.normalization import EPSILON
from modelport.sources.keras.operands import promoted

# Keras merges LoRA's weights into the kernel when it saves.
_LORA = ("lora_rank", "lora_alpha")


def _finish(b: Builder, y: Val, activation: Any, layer: Context) -> Val:
    return activate(b, y + layer.weight("bias") if layer.has("bias") else y, activation, layer)


def _require_plain_int8(mode: str, settings: Any) -> None:
    config = settings["config"] if settings else {}
    is_usual = all(
        not isinstance(config.get(key), dict)
        or config[key]["config"].get("value_range") == [-127, 127]
        for key in ("weight_quantizer", "activation_quantizer")
    )
    if mode != "int8" or not is_usual:
        raise Refusal(f"its {mode} quantisation is not supported. {WAYS_OUT}")


@op("Dense", harmless=["units", "use_bias", *_LORA])
def dense(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    quantized: str | None,
    activation: Any = None,
    quantization_config: Any = None,
) -> Val:
    x = layer.floats(x)
    if not quantized:
        return _finish(b, x @ layer.weight("kernel"), activation, layer)
    _require_plain_int8(quantized, quantization_config)
    kernel, scale = layer.weight("kernel"), layer.weight("kernel_scale")
    if quantization_config and not quantization_config["config"].get("activation_quantizer"):
        return _finish(b, x @ (layer.floats(kernel) / scale), activation, layer)
    row_scale = 127 / (b.ReduceMax(b.Abs(x), [-1]) + EPSILON)
    product = b.MatMulInteger(b.cast(b.Round(x * row_scale), INT8), kernel)
    return _finish(b, layer.floats(product) / (row_scale * scale), activation, layer)


@op("TernaryDense", harmless=["units", "use_bias"])
def ternary_dense(
    b: Builder, x: Val, *, layer: Context, threshold: float | None = None, activation: Any = None
) -> Val:
    kernel = layer.weight("kernel")
    mean = b.ReduceMean(b.Abs(kernel), keepdims=0)
    signs = b.Where(
        b.Abs(kernel) > (mean / 2 if threshold is None else threshold), b.Sign(kernel), 0
    )
    y = layer.floats(x) @ (signs * mean if threshold is None else signs)
    return _finish(b, y, activation, layer)


@op(
    "EinsumDense",
    harmless=[
        "output_shape",
        "bias_axes",
        "quantization_config",
        "gptq_unpacked_column_size",
        *_LORA,
    ],
)
def einsum_dense(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    equation: str,
    activation: Any = None,
) -> Val:
    y = einsum(b, equation, [layer.floats(x), layer.weight("kernel")])
    return _finish(b, y, activation, layer)


_EMBEDDING = ["input_dim", "output_dim", "input_length", "sparse", "use_one_hot_matmul", *_LORA]


@op("Embedding", harmless=_EMBEDDING)
def embedding(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    quantized: str | None = None,
    mask_zero: bool = False,
    quantization_config: Any = None,
) -> Val:
    ids = x if x.dtype in (INT32, INT64) else b.cast(x, INT32)
    y = b.Gather(layer.weight("embeddings"), ids)
    if quantized:
        _require_plain_int8(quantized, quantization_config)
        y = layer.floats(y) / b.unsqueeze(b.Gather(layer.weight("embeddings_scale"), ids), [-1])
    return Masked(b, y, not_equal(b, x, 0) if mask_zero else None)


@op("ReversibleEmbedding", harmless=[*_EMBEDDING, "quantization_config"])
def reversible_embedding(
    b: Builder,
    x: Val,
    reverse: bool = False,
    *,
    layer: Context,
    mask_zero: bool = False,
    tie_weights: bool = True,
    reverse_dtype: str | None = None,
    logit_soft_cap: float | None = None,
) -> Val:
    if not reverse:
        return embedding(b, x, layer=layer, mask_zero=mask_zero)
    dtype = keras_type(reverse_dtype) if reverse_dtype else layer.dtype
    kernel = layer.weight("embeddings" if tie_weights else "reverse_embeddings", dtype)
    y = b.cast(x, dtype) @ (b.transpose(kernel, [1, 0]) if tie_weights else kernel)
    return y if logit_soft_cap is None else b.Tanh(y / logit_soft_cap) * logit_soft_cap


@op("Masking")
def masking(b: Builder, x: Val, *, mask_value: Any = 0.0) -> Val:
    x, value = promoted(b, x, mask_value)
    kept = b.ReduceMax(not_equal(b, x, value), [-1])
    return Masked(b, b.Where(kept, x, 0) if np.any(mask_value) else x, b.squeeze(kept, [-1]))


@op("Identity")
def identity(b: Builder, *inputs: Val) -> list[Val]:
    return list(inputs)


@op("Rescaling")
def rescaling(b: Builder, x: Val, *, layer: Context, scale: Any, offset: Any = 0.0) -> Val:
    x = layer.floats(x)
    factors, shifts = (np.asarray(part, x.dtype.numpy()) for part in (scale, offset))
    if (
        factors.ndim == 1
        and x.rank == 4
        and x.dims[1] == factors.size != x.dims[3]
        and factors.size > 1
    ):
        factors = factors[:, None, None]  # only Keras's global setting says that channels are first
    x = x * factors if np.any(factors != 1) or factors.ndim else x
    return x + shifts if shifts.any() or shifts.ndim else x


# The layers that `keras.applications` defines for itself.


@op("LayerScale", harmless=["init_values", "projection_dim"])
def layer_scale(b: Builder, x: Val, *, layer: Context) -> Val:
    return x * layer.weight("gamma")


@op("CustomScaleLayer")
def scaled_sum(b: Builder, x: Val, residual: Val, *, scale: float) -> Val:
    return x + residual * scale
