"""Normalisation layers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from modelport.ir import Val
from modelport.ops.training import IS_UNBIASED
from modelport.targets.paddle.code import Code, Operand, op
from modelport.targets.paddle.layers import mended_sublayer
from modelport.targets.paddle.members import Weight
from modelport.targets.paddle.ops.definitions import by_definition
from modelport.targets.paddle.spelling import call, single

_MAX_EPSILON = single(1e-3)  # the most that Paddle's LayerNorm takes


def _unless(default: float, value: float) -> Any:
    return None if single(value) == single(default) else single(value)


@op("BatchNormalization")
def batch_norm(
    c: Code,
    x: Operand,
    scale: Operand,
    bias: Operand,
    mean: Operand,
    variance: Operand,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> Any:
    b, rank = c.b, None if x.shape is None else x.rank
    if training_mode:
        axes = [0, *range(2, x.rank)]
        centre = b.ReduceMean(x, axes)
        spread = b.ReduceMean((x - centre) * (x - centre), axes)
        running = [
            old * momentum + b.cast(b.squeeze(new, axes), old.dtype) * (1 - momentum)
            for old, new in ((mean, centre), (variance, spread))
        ]
        return [_affine(c, (x - centre) / b.Sqrt(spread + epsilon), scale, bias), *running]
    if rank is None or not 2 <= rank <= 5:
        rows = b.reshape(x, -1, 1) if rank == 1 else b.Reshape(x, [0, 0, -1])
        y = b.BatchNormalization(rows, scale, bias, mean, variance, **c.node.attrs)
        return b.reshape(y, b.shape(x))
    if not mean.is_const or not variance.is_const:  # Paddle's kernel gives these no gradient
        factor = b.cast(scale, x.dtype) / b.Sqrt(b.cast(variance, x.dtype) + epsilon)
        return [_affine(c, x - _per_channel(c, mean, x), factor, bias)]
    settings = {"momentum": _unless(0.9, momentum), "epsilon": _unless(1e-5, epsilon)}
    is_frozen = momentum == 1  # its statistics never move, so training uses them too
    is_unbiased = IS_UNBIASED.of(variance.value) and not is_frozen
    if scale.is_const and x.held == "float32":
        kind = f"BatchNorm{max(rank - 2, 1)}D"
        mode = {"use_global_stats": is_frozen or None, "unbiased": is_unbiased or None}
        constructor = call(kind, scale.dims[0], **settings, **mode)
        if layer := mended_sublayer(
            c, constructor, weight=scale, bias=bias, _mean=mean, _variance=variance
        ):
            return [f"{layer}({x})"]
    weights = call("*tracked", scale.astype(x.held), bias.astype(x.held))
    given = [mean.astype(x.held), variance.astype(x.held), weights]
    learns = not is_frozen and mean.kind == variance.kind == "buffer"
    function = "unbiased_batch_norm" if learns and is_unbiased else "F.batch_norm"
    return [call(function, x, *given, f"training={learns and 'self.training'}", **settings)]


def _per_channel(c: Code, v: Val, x: Val) -> Val:
    return c.b.reshape(c.b.cast(v, x.dtype), -1, [1] * (x.rank - 2))


def _affine(c: Code, x: Val, scale: Val, bias: Val) -> Val:
    return x * _per_channel(c, scale, x) + _per_channel(c, bias, x)


@op("LayerNormalization", harmless=["stash_type"])
def layer_norm(
    c: Code,
    x: Operand,
    scale: Operand,
    bias: Operand | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
) -> Any:
    dims = None if x.shape is None else x.dims[axis:]
    fits = dims and all(isinstance(dim, int) for dim in dims) and not (c.wants(1) or c.wants(2))
    if (
        not dims
        or not fits
        or epsilon > _MAX_EPSILON
        or any(v and v.shape != dims for v in (scale, bias))
    ):
        return by_definition(c)
    flat = np.ravel if len(dims) > 1 else None  # oneDNN normalises the last axis only
    rows, back = (f"{x}.flatten({axis})", f".reshape({x}.shape)") if flat else (str(x), "")
    size, small = math.prod(map(int, dims)), _unless(1e-5, epsilon)
    if layer := mended_sublayer(
        c,
        call("LayerNorm", size, epsilon=small, bias_attr=None if bias else False),
        weight=Weight(scale, flat),
        bias=bias and Weight(bias, flat),
    ):
        return [f"{layer}({rows}){back}"]
    # With a frozen weight of its own, Paddle's kernel passes a wrong gradient back.
    text = f"{call('F.layer_norm', rows, size, epsilon=small)}{back} * {scale}"
    return [f"{text} + {bias}" if bias else text]


@op("InstanceNormalization")
def instance_norm(
    c: Code, x: Operand, scale: Operand, bias: Operand, *, epsilon: float = 1e-5
) -> str | Val:
    if scale.is_const and 3 <= x.rank <= 5:
        kind = f"InstanceNorm{x.rank - 2}D"
        constructor = call(kind, scale.dims[0], epsilon=_unless(1e-5, epsilon))
        if layer := mended_sublayer(c, constructor, scale=scale, bias=bias):
            return f"{layer}({x})"
        # This computes the same, and has PyTorch's keys.
        channels, small = scale.dims[0], _unless(1e-5, epsilon)
        constructor = call("nn.GroupNorm", channels, channels, epsilon=small)
        if layer := c.sublayer(constructor, weight=scale, bias=bias):
            return f"{layer}({x})"
    b, axes = c.b, list(range(2, x.rank))
    centred = x - b.ReduceMean(x, axes)
    spread = b.ReduceMean(centred * centred, axes)
    return _affine(c, centred / b.Sqrt(spread + epsilon), scale, bias)


@op("GroupNormalization", harmless=["stash_type"])
def group_norm(
    c: Code, x: Operand, scale: Operand, bias: Operand, *, num_groups: int, epsilon: float = 1e-5
) -> Any:
    if scale.is_const and 3 <= len(x.shape or ()) <= 5:
        small = _unless(1e-5, epsilon)
        constructor = call("nn.GroupNorm", num_groups, scale.dims[0], epsilon=small)
        if layer := c.sublayer(constructor, weight=scale, bias=bias):
            return f"{layer}({x})"
    return by_definition(c)


@op("LRN")
def local_response(
    c: Code, x: Operand, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> str | Val:
    # Paddle cannot export its own with more than one open size.
    is_sized = x.shape is not None and all(isinstance(dim, int) for dim in x.dims[1:])
    if size % 2 and x.held == "float32" and is_sized:
        return call("F.local_response_norm", x, size, *map(single, (alpha, beta, bias)))
    b = c.b
    squares = b.pad(x * x, [(size - 1) // 2], [size // 2], axes=[1])
    total = b.Sum(*(squares[:, i : i + 1 - size or None] for i in range(size)))
    return x / b.Pow(total * (alpha / size) + bias, b.const(beta, x.dtype))


@op("LpNormalization")
def lp_normalization(c: Code, x: Operand, *, axis: int = -1, p: int = 2) -> Val:
    b = c.b
    norm = b.ReduceL1(x, [axis]) if p == 1 else b.ReduceL2(x, [axis])
    return x / b.Where(b.Equal(norm, 0.0), b.const(1, x.dtype), norm)
