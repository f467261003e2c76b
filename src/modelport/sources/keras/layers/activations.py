"""Activation functions, and the layers that apply one."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import BOOL, FLOAT16, Builder, DataType, Val
from modelport.ir.registry import registry
from modelport.ops import activations
from modelport.sources.keras.context import WAYS_OUT, Context, op
from modelport.sources.keras.operands import floating


def relu(
    b: Builder,
    x: Val,
    *,
    negative_slope: Any = 0.0,
    max_value: Any = None,
    threshold: Any = 0.0,
) -> Val:
    slope, floor = float(negative_slope), float(threshold)
    top = None if max_value is None else float(max_value)
    if slope and top is None and not floor:
        return b.LeakyRelu(x, alpha=slope)
    y = b.Where(x > floor, x, 0) if floor else b.Relu(x) if top is None else x
    y = y if top is None else b.Clip(y, 0, top)
    return y - b.Relu(floor - x) * slope if slope else y


def softmax(b: Builder, x: Val, *, axis: Any = -1) -> Val:
    return activations.softmax(b, x, _axes(x, axis))


def log_softmax(b: Builder, x: Val, *, axis: Any = -1) -> Val:
    return activations.log_softmax(b, x, _axes(x, axis))


def _axes(x: Val, axis: int | list[int] | None) -> list[int]:
    return list(range(x.rank)) if axis is None else [int(one) for one in np.ravel(axis)]


def gelu(b: Builder, x: Val, *, approximate: bool = False) -> Val:
    return b.Gelu(x, approximate="tanh" if approximate else None)


def squareplus(builder: Builder, x: Val, *, b: float = 4) -> Val:
    return (x + builder.Sqrt(x * x + b)) / 2


# The keywords are those of the operations of the same names in `keras.ops`.
FUNCTIONS: dict[str, Callable[..., Val]] = {
    "celu": lambda b, x, *, alpha=1.0: b.Elu(x / alpha if alpha != 1 else x) * alpha,
    "elu": lambda b, x, *, alpha=1.0: b.Elu(x, alpha=float(alpha)),
    "exponential": lambda b, x: b.Exp(x),
    "gelu": gelu,
    "glu": activations.glu,
    "hard_shrink": lambda b, x, *, threshold=0.5: b.Where(b.Abs(x) > threshold, x, 0),
    "hard_sigmoid": lambda b, x: b.HardSigmoid(x, alpha=1 / 6),
    "hard_silu": lambda b, x: b.HardSwish(x),
    "hard_tanh": lambda b, x: b.Clip(x, -1, 1),
    "leaky_relu": lambda b, x, *, negative_slope=0.2: b.LeakyRelu(x, alpha=float(negative_slope)),
    "linear": lambda b, x: x,
    "log_sigmoid": activations.log_sigmoid,
    "log_softmax": log_softmax,
    "mish": lambda b, x: b.Mish(x),
    "relu": relu,
    "relu6": activations.relu6,
    "selu": lambda b, x: b.Selu(x),
    "sigmoid": lambda b, x: b.Sigmoid(x),
    "silu": lambda b, x: activations.silu(b, x),
    "soft_shrink": lambda b, x, *, threshold=0.5: x - b.Clip(x, -threshold, threshold),
    "softmax": softmax,
    "softplus": lambda b, x: b.Softplus(x),
    "softsign": lambda b, x: b.Softsign(x),
    "sparse_plus": lambda b, x: b.Where(x < 1, b.Pow(b.Relu(x + 1), 2.0) / 4, x),
    "sparse_sigmoid": lambda b, x: b.HardSigmoid(x, alpha=0.5),
    "sparsemax": activations.sparsemax,
    "squareplus": squareplus,
    "tanh": lambda b, x: b.Tanh(x),
    "tanh_shrink": lambda b, x: x - b.Tanh(x),
}
_EXACT_ON_INTEGERS = ("hard_tanh", "linear", "relu", "relu6")
_ALIASES = {"swish": "silu", "hard_swish": "hard_silu", "softmax_v2": "softmax"}
_ALIASES |= {"log_softmax_v2": "log_softmax", "gelu_new": "gelu_tanh"}


def built_in(name: str) -> Callable[..., Val]:
    """One of `FUNCTIONS`. Most give floats for integers too."""
    function = FUNCTIONS[name]

    @wraps(function)
    def on_floats(builder: Builder, x: Val, **settings: Any) -> Val:
        return function(builder, floating(builder, x), **settings)

    return function if name in _EXACT_ON_INTEGERS else on_floats


def activation_name(activation: Any) -> str | None:
    """The name of a built-in function, or None for a layer or the user's own function."""
    if isinstance(activation, dict):
        is_keras = str(activation.get("module")).startswith(("keras.", "tensorflow.", "tf_keras."))
        if activation.get("class_name") != "function" or not is_keras:
            return None
        activation = activation["config"]
    name = "linear" if activation is None else _ALIASES.get(str(activation), str(activation))
    return name if name in FUNCTIONS or name == "gelu_tanh" else None


def activate(b: Builder, x: Val, activation: Any, layer: Context) -> Val:
    """Apply what a layer's `activation` setting names."""
    name = activation_name(activation)
    if name == "hard_sigmoid" and layer.version < (3, 0):
        return b.HardSigmoid(x)
    if name is not None:
        return gelu(b, x, approximate=True) if name == "gelu_tanh" else built_in(name)(b, x)
    if "activation" in layer.source.children:
        return Val(b, layer.child("activation").call(x).value)
    label = str(activation.get("config") if isinstance(activation, dict) else activation)
    label = label.rpartition(">")[2]
    if not registry("keras").is_added(label):
        raise Refusal(f"its activation {quoted(label)} is Python code. {WAYS_OUT}")
    return b.const(registry("keras").apply(b, label, [x], {}))


@op("Activation")
def activation_layer(b: Builder, x: Val, *, layer: Context, activation: Any) -> Val:
    return activate(b, x, activation, layer)


op("ReLU")(relu)
op("ELU")(FUNCTIONS["elu"])


@op("LeakyReLU")
def leaky_relu(b: Builder, x: Val, *, negative_slope: Any = None, alpha: Any = 0.3) -> Val:
    return b.LeakyRelu(x, alpha=float(alpha if negative_slope is None else negative_slope))


@op("ThresholdedReLU")
def thresholded_relu(b: Builder, x: Val, *, theta: Any = 1.0) -> Val:
    return b.ThresholdedRelu(x, alpha=float(theta))


@op("PReLU", harmless=["shared_axes"])
def prelu(b: Builder, x: Val, *, layer: Context) -> Val:
    return b.PRelu(x, layer.weight("alpha"))


def mask_penalty(b: Builder, mask: Val, dtype: DataType, *, adds: bool) -> Val:
    """What is added to the scores that `mask` does not keep."""
    return b.Where(mask, b.const(0, dtype), -3e4 if dtype == FLOAT16 else -1e9 if adds else -1e30)


def masked_softmax(
    b: Builder, x: Val, mask: Val | None, axis: Any, *, adds: bool, zeroes: bool
) -> Val:
    """Softmax over what `mask` keeps. Releases differ on a row in which it keeps nothing.

    Where Keras `adds` -1e9 to the other scores, large ones survive it. Where it `zeroes` the other
    results, such a row is zero and not uniform.
    """
    if mask is None:
        return softmax(b, x, axis=axis)
    if x.dtype == FLOAT16:
        x = b.Where(mask, x, -3e4)
    else:  # adding, unlike choosing, is a form that runtimes fuse into attention
        x = x + mask_penalty(b, mask, x.dtype, adds=adds)
    y = softmax(b, x, axis=axis)
    return b.Where(mask, y, 0) if zeroes else y


@op("Softmax")
def softmax_layer(
    b: Builder,
    x: Val,
    mask: Val | None = None,
    *,
    layer: Context,
    axis: Any = -1,
    robust_masking: bool = False,
) -> Val:
    mask = mask or getattr(x, "mask", None)
    adds = layer.version < (3, 13) and not robust_masking
    if mask is not None and mask.dtype != BOOL:
        if adds:
            return softmax(b, x + (1 - b.cast(mask, x.dtype)) * -1e9, axis=axis)
        mask = b.cast(mask, x.dtype) > 0.5
    return masked_softmax(b, x, mask, axis, adds=adds, zeroes=layer.version >= (3, 12))
