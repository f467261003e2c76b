"""Products with matrices, embeddings and constants."""

from __future__ import annotations

from typing import Any

from modelport.ir import Builder, Val
from modelport.ops.axes import axis_of
from modelport.ops.einsum import matmul
from modelport.sources.coreml.common import Ints, integers, merge_last, op
from modelport.sources.coreml.ops.linear import linear
from modelport.sources.coreml.weights import weight


@op("innerProduct")
def inner_product(
    b: Builder,
    x: Val,
    *,
    inputChannels: int,
    outputChannels: int,
    weights: Any,
    hasBias: bool = False,
    bias: Any = None,
    int8DynamicQuantize: bool = False,
) -> Val:
    """From rank 4 on, the last three axes are the inputs."""
    if int8DynamicQuantize:
        b.note("Core ML rounds the inputs of some layers to int8. Here they keep all their digits.")
    matrix = weight(b, "weight", weights, [outputChannels, inputChannels])
    offsets = weight(b, "bias", bias, [outputChannels]) if hasBias else None
    if x.rank < 4:
        return linear(b, x, matrix, offsets)
    return b.unsqueeze(linear(b, merge_last(b, x, 3), matrix, offsets), [-2, -1])


@op("batchedMatmul")
def batched_matmul(
    b: Builder,
    x: Val,
    y: Val | None = None,
    *,
    transposeA: bool = False,
    transposeB: bool = False,
    weightMatrixFirstDimension: int = 0,
    weightMatrixSecondDimension: int = 0,
    weights: Any = None,
    **options: Any,
) -> Val:
    """`options` are the bias and the quantisation, as for an inner product."""
    if y is not None:
        x, y = x[None] if x.rank == 1 else x, y[:, None] if y.rank == 1 else y
        return matmul(b, x, y, transposeA, transposeB)
    inputs, outputs = weightMatrixFirstDimension, weightMatrixSecondDimension
    spare = [-2, -1] if x.rank > 1 else []
    wide = b.unsqueeze(x, spare)
    y = inner_product(
        b, wide, inputChannels=inputs, outputChannels=outputs, weights=weights, **options
    )
    return b.squeeze(y, spare)


@op("embeddingND")
def embedding_nd(
    b: Builder,
    x: Val,
    *,
    vocabSize: int,
    embeddingSize: int,
    weights: Any,
    hasBias: bool = False,
    bias: Any = None,
) -> Val:
    table = b.transpose(weight(b, "weight", weights, [embeddingSize, vocabSize]), [1, 0])
    y = b.Gather(table, integers(b, b.squeeze(x, [-1])))
    return y + weight(b, "bias", bias, [embeddingSize]) if hasBias else y


@op("embedding")
def embedding(b: Builder, x: Val, *, inputDim: int, outputChannels: int, **weights: Any) -> Val:
    ids = merge_last(b, x, 3)
    y = embedding_nd(b, ids, vocabSize=inputDim, embeddingSize=outputChannels, **weights)
    return b.unsqueeze(y, [-2, -1])


@op("dot")
def dot(b: Builder, x: Val, y: Val, *, cosineSimilarity: bool = False) -> Val:
    axis_of(x, -3)
    total = b.ReduceSum(x * y, [-3])
    return total / (b.ReduceL2(x, [-3]) * b.ReduceL2(y, [-3])) if cosineSimilarity else total


@op("loadConstantND")
def load_constant_nd(b: Builder, *, shape: Ints, data: Any) -> Val:
    """Small constants are mostly sizes and indices, which later layers need to know."""
    y = weight(b, "data", data, shape)
    known = y.const if len(shape) == 1 and shape[0] <= 16 else None
    return b.const(known) if known is not None and (known == known.round()).all() else y


@op("loadConstant")
def load_constant(b: Builder, *, shape: Ints, data: Any, is_rank5: bool) -> Val:
    return weight(b, "data", data, [*[1] * (1 if is_rank5 else 2), *shape])
