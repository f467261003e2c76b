"""Activations that ONNX has no node for, or none for some types and opsets."""

from __future__ import annotations

import math
from collections.abc import Sequence

from modelport.ir import Builder, Val
from modelport.ops.arithmetic import affine
from modelport.ops.special import expm1


def elu(b: Builder, x: Val, alpha: float = 1.0) -> Val:
    return b.Where(x > 0, x, expm1(b, x) * alpha)


def gelu(b: Builder, x: Val, approximate: str = "none") -> Val:
    """In the order of operations that runtimes know how to fuse again."""
    if approximate == "none":
        return x * (b.Erf(x / math.sqrt(2)) + 1.0) * 0.5
    inner = (x + b.Pow(x, b.const(3.0, x.dtype)) * 0.044715) * math.sqrt(2 / math.pi)
    return x * 0.5 * (b.Tanh(inner) + 1.0)


def relu6(b: Builder, x: Val) -> Val:
    return b.Clip(x, 0, 6)


def clamped_relu(b: Builder, x: Val, negative_slope: float, ceiling: float) -> Val:
    if not negative_slope:
        return b.Clip(x, 0, ceiling)
    return b.Clip(b.LeakyRelu(x, alpha=negative_slope), None, ceiling)


def silu(b: Builder, x: Val, beta: float = 1.0) -> Val:
    """Also called swish."""
    return x * b.Sigmoid(affine(x, beta, 0))


def scaled_tanh(b: Builder, x: Val, alpha: float, beta: float) -> Val:
    return affine(b.Tanh(affine(x, beta, 0)), alpha, 0)


def log_sigmoid(b: Builder, x: Val) -> Val:
    return -b.Softplus(-x)


def glu(b: Builder, x: Val, *, axis: int = -1) -> Val:
    values, gates = b.split(x, 2, axis)
    return values * b.Sigmoid(gates)


def softmax(b: Builder, x: Val, axes: Sequence[int]) -> Val:
    return b.Softmax(x, axis=axes[0]) if len(axes) == 1 else b.Exp(log_softmax(b, x, axes))


def log_softmax(b: Builder, x: Val, axes: Sequence[int]) -> Val:
    if len(axes) == 1:
        return b.LogSoftmax(x, axis=axes[0])
    shifted = x - b.ReduceMax(x, list(axes))
    return shifted - b.Log(b.ReduceSum(b.Exp(shifted), list(axes)))


def sparsemax(b: Builder, x: Val, *, axis: int = -1) -> Val:
    ordered = b.node("TopK", x, b.dim(x, axis), outputs=2, axis=axis)[0]
    ranks = b.CumSum(b.full(b.shape(x), 1, x.dtype), axis)
    return b.Relu(x - b.ReduceMax((b.CumSum(ordered, axis) - 1) / ranks, [axis]))
