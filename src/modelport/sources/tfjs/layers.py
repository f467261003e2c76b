"""The layers that compute something else in TensorFlow.js than in Keras.

A function here may ask for `layer`, for the `mask` that it is handed, and for `as_keras`, which
applies a layer as Keras does.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, INT32, Builder, Val
from modelport.ir.registry import Registry
from modelport.ops.axes import axis_of
from modelport.sources.keras.context import Context
from modelport.sources.keras.layers.normalization import l2_normalize

AsKeras = Callable[..., Any]
LAYERS = Registry("tfjs")
op = LAYERS.op
_EPSILON = 1e-7  # tf.backend().epsilon()
MISSHAPEN_MASK = (
    "TensorFlow.js hands it a mask that does not fit its input, and fails or mixes rows"
)


def configured(layer: Context, **settings: Any) -> Context:
    return replace(layer, source=replace(layer.source, config=layer.config | settings))


@op("Reshape")
def reshape(b: Builder, x: Val, *, layer: Context, as_keras: AsKeras) -> Any:
    sizes = [-1 if size is None else size for size in layer.config["target_shape"]]
    return as_keras(configured(layer, target_shape=sizes), [x])


@op("Softmax")
def softmax(b: Builder, x: Val, *, layer: Context, mask: Val | None, as_keras: AsKeras) -> Any:
    if mask is None:
        return as_keras(layer, [x])
    sizes = {size for size in (x.dims[-1], *mask.dims[-1:]) if isinstance(size, int)}
    if mask.rank != x.rank or len(sizes) > 1:
        raise Refusal(MISSHAPEN_MASK)
    return as_keras(layer, [x], mask=mask)


@op("BatchNormalization")
def batch_normalization(b: Builder, x: Val, *, layer: Context, as_keras: AsKeras) -> Any:
    """The CPU back end repeats the statistics along the flat tensor, and WebGL broadcasts them."""
    axis = axis_of(x, layer.config.get("axis", -1))
    if x.dims[axis] != 1 and any(size != 1 for size in x.dims[axis + 1 :]):
        raise Refusal("on any axis but the last, the back ends of TensorFlow.js disagree about it")
    return as_keras(layer, [x])


@op("Dot")
def dot(b: Builder, x: Val, y: Val, *, layer: Context, as_keras: AsKeras) -> Any:
    if layer.config.get("normalize"):
        axes = layer.config["axes"]
        first, second = axes if isinstance(axes, list) else (axes, axes)
        x = l2_normalize(b, b.cast(x, FLOAT), first, _EPSILON)
        y = l2_normalize(b, b.cast(y, FLOAT), second, _EPSILON)
    return as_keras(configured(layer, normalize=False), [[x, y]])


@op("CategoryEncoding")
def category_encoding(b: Builder, x: Val, *, layer: Context, as_keras: AsKeras) -> Any:
    if layer.config.get("output_mode") == "int":
        return b.cast(x, INT32)
    return as_keras(configured(layer, dtype="float32"), [x])
