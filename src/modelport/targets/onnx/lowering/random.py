"""Random numbers that ONNX Runtime cannot draw. From opset 22 on, it has only Dropout's mask."""

from __future__ import annotations

import math

import numpy as np

from modelport.ir import FLOAT, Node, Val
from modelport.targets.onnx.lowering.table import ALWAYS, Lowerer, Result, below
from modelport.targets.onnx.runtime import kernels

_BITS = 23  # as many as float32 has between 1 and 2


def _uniform(b: Lowerer, node: Node, *sizes: Val | int) -> Val:
    """Values from 0 up to 1, each from tosses of a coin."""
    seed = node.attrs.get("seed")
    coins = b.full(b.vector(*sizes, _BITS), 1.0)
    _, heads = b.node("Dropout", coins, 0.5, True, outputs=2, seed=seed and int(seed))
    return b.cast(heads, FLOAT) @ np.float32(0.5) ** np.arange(1, _BITS + 1, dtype=np.float32)


@below(ALWAYS, "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def _random(b: Lowerer, node: Node) -> Result:
    if kernels.has_kernel(node.op_type, b.target):
        return None
    attrs, dtype = node.attrs, node.outputs[0].dtype
    shape = b.shape(node.inputs[0]) if node.inputs else b.vector(attrs["shape"])
    if "Uniform" in node.op_type:
        low, high = attrs.get("low", 0.0), attrs.get("high", 1.0)
        return b.cast(_uniform(b, node, shape) * (high - low) + low, dtype)
    pair = _uniform(b, node, 2, shape)  # the Box-Muller transform
    normal = b.Sqrt(b.Log(1.0 - pair[0]) * -2.0) * b.Cos(pair[1] * math.tau)
    return b.cast(normal * attrs.get("scale", 1.0) + attrs.get("mean", 0.0), dtype)


@below(ALWAYS, "Multinomial")
def _multinomial(b: Lowerer, node: Node) -> Result:
    """The largest of the logits, once Gumbel noise is added to each."""
    if kernels.has_kernel(node.op_type, b.target):
        return None
    [x], count = node.inputs, node.attrs.get("sample_size", 1)
    noise = b.Log(-b.Log(_uniform(b, node, b.dim(x, 0), count, b.dim(x, 1))))
    chosen = b.ArgMax(b.Unsqueeze(b.cast(x, FLOAT), [1]) - noise, axis=2, keepdims=0)
    return b.cast(chosen, node.outputs[0].dtype)


@below(ALWAYS, "Bernoulli")
def _bernoulli(b: Lowerer, node: Node) -> Result:
    """The standard's own definition compares the wrong way round."""
    if b.target >= 15 and kernels.has_kernel(node.op_type, b.target):
        return None
    [chance] = node.inputs
    drawn = b.RandomUniformLike(chance, seed=node.attrs.get("seed"))
    return b.cast(drawn < chance, node.outputs[0].dtype)
