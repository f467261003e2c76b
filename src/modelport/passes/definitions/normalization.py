"""Normalisation layers, as reductions and arithmetic."""

from __future__ import annotations

from modelport.ir import (
    DOUBLE,
    FLOAT,
    DataType,
    Node,
    Val,
)
from modelport.passes.definitions.rewriter import Rewriter


def layer_normalization(b: Rewriter, node: Node) -> list[Val]:
    """In the order of operations that runtimes know how to fuse again."""
    x, scale, bias, attrs = node.inputs[0], node.inputs[1], node.input(2), node.attrs
    axis, stash = attrs.get("axis", -1), DataType(attrs.get("stash_type", FLOAT))
    axes = list(range(axis if axis < 0 else axis - x.rank, 0))
    wide = x if x.dtype == DOUBLE else b.cast(x, FLOAT)
    mean = b.ReduceMean(wide, axes)
    centred = wide - mean
    variance = b.ReduceMean(b.Pow(centred, b.const(2.0, wide.dtype)), axes)
    deviation = b.Sqrt(variance + attrs.get("epsilon", 1e-5))
    y = b.cast(centred / deviation, x.dtype) * scale
    return [y if bias is None else y + bias, b.cast(mean, stash), b.cast(1.0 / deviation, stash)]


def batch_normalization_in_training(b: Rewriter, node: Node) -> list[Val]:
    (x, *weights), attrs = node.inputs, node.attrs
    scale, bias, mean, variance = (b.cast(weight, x.dtype) for weight in weights)
    axes, momentum = [0, *range(2, x.rank)], attrs.get("momentum", 0.9)
    centre = b.ReduceMean(x, axes)
    spread = b.ReduceMean((x - centre) * (x - centre), axes, keepdims=0)
    centre = b.Reshape(centre, [-1])
    return [
        b.BatchNormalization(x, scale, bias, centre, spread, epsilon=attrs.get("epsilon")),
        *(
            b.cast(old * momentum + new * (1 - momentum), weights[2].dtype)
            for old, new in ((mean, centre), (variance, spread))
        ),
    ]
