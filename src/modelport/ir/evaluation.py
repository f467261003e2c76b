"""NumPy forms of the ONNX operators that fold when all their inputs are constant.

An operator that is missing here simply stays a node. Results are cast to the inferred type.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from modelport.ir.tensors import Array
from modelport.ir.types import DataType


def _divide(x: Array, y: Array) -> Any:
    return (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else x / y


def _reshape(x: Array, shape: Array, allowzero: int = 0) -> Array:
    return x.reshape([x.shape[i] if n == 0 and not allowzero else n for i, n in enumerate(shape)])


def _slice(
    x: Array, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None
) -> Array:
    key = [slice(None)] * x.ndim
    for i, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        axis = i if axes is None else int(axes[i])
        step = 1 if steps is None else int(steps[i])
        key[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(key)]


def _split(x: Array, sizes: Array | None = None, axis: int = 0, num_outputs: int = 1) -> Any:
    if sizes is None:
        sizes = np.full(num_outputs, -(-x.shape[axis] // num_outputs))
    return np.split(x, np.cumsum(sizes)[:-1], axis)


def _pad(
    x: Array,
    pads: Array,
    fill: Array | None = None,
    axes: Array | None = None,
    mode: str = "constant",
) -> Array:
    widths = np.zeros((x.ndim, 2), np.int64)
    widths[slice(None) if axes is None else axes] = pads.reshape(2, -1).T
    x = x[
        tuple(slice(max(-a, 0), n + min(z, 0)) for (a, z), n in zip(widths, x.shape, strict=True))
    ]
    blank = "" if x.dtype == object else 0
    extra = (
        {"constant_values": blank if fill is None else fill.item()} if mode == "constant" else {}
    )
    return np.pad(x, np.maximum(widths, 0), mode, **extra)  # type: ignore[call-overload, no-any-return]


def _range(start: Array, limit: Array, delta: Array) -> Array:
    count = math.ceil((limit - start).item() / delta.item())
    return np.asarray(start + np.arange(max(count, 0), dtype=start.dtype) * delta)


def _clip(x: Array, low: Array | None = None, high: Array | None = None) -> Array:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def _cumsum(x: Array, axis: Array, exclusive: int = 0, reverse: int = 0) -> Array:
    along = int(axis.item())
    total = np.cumsum(np.flip(x, along) if reverse else x, along, x.dtype)
    if exclusive:
        total = np.delete(np.insert(total, 0, 0, along), -1, along)
    return np.flip(total, along) if reverse else total


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(
        x: Array, axes: Array | None = None, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Any:
        chosen = () if axes is None else tuple(axes.tolist())
        return function(
            x, chosen if chosen or noop_with_empty_axes else None, keepdims=bool(keepdims)
        )

    return apply


def _variadic(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arrays: reduce(function, arrays)


# These only move elements, so they also serve to follow symbols through shape computations.
MOVEMENT: dict[str, Callable[..., Any]] = {
    "Concat": lambda *arrays, axis: np.concatenate(arrays, axis),
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))),
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])),
    "Gather": lambda x, indices, axis=0: np.take(x, indices, axis),
    "Identity": lambda x: x,
    "Reshape": _reshape,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": lambda x, axes=None: np.squeeze(x, None if axes is None else tuple(axes.flat)),
    "Tile": np.tile,
    "Transpose": lambda x, perm=None: np.transpose(x, perm),
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(axes.flat)),
}

EVALUATORS: dict[str, Callable[..., Any]] = MOVEMENT | {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Cast": lambda x, to, **_: x.astype(DataType(to).numpy()),
    "Ceil": np.ceil,
    "Clip": _clip,
    "ConstantOfShape": lambda shape, value=np.zeros(1, np.float32): np.broadcast_to(
        value.reshape(()), tuple(shape)
    ),
    "Cos": np.cos,
    "CumSum": _cumsum,
    "Div": _divide,
    "Equal": np.equal,
    "Exp": np.exp,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "IsNaN": np.isnan,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Log": np.log,
    "MatMul": np.matmul,
    "Max": _variadic(np.maximum),
    "Min": _variadic(np.minimum),
    "Mod": lambda x, y, fmod=0: np.fmod(x, y) if fmod else np.mod(x, y),
    "Mul": np.multiply,
    "Neg": np.negative,
    "NonZero": lambda x: np.argwhere(x).T,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Pad": _pad,
    "Pow": np.power,
    "Range": _range,
    "Reciprocal": np.reciprocal,
    "ReduceMax": _reduction(np.max),
    "ReduceMean": _reduction(np.mean),
    "ReduceMin": _reduction(np.min),
    "ReduceProd": _reduction(np.prod),
    "ReduceSum": _reduction(np.sum),
    "Relu": lambda x: np.maximum(x, 0),
    "Round": np.rint,
    "Sign": np.sign,
    "Sin": np.sin,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Sum": _variadic(np.add),
    "Tanh": np.tanh,
    "Trilu": lambda x, k=0, upper=1: (np.triu if upper else np.tril)(x, int(k)),
    "Where": np.where,
    "Xor": np.logical_xor,
}
