"""Between channels-last and ONNX's channels-first. The layout pass cancels the Transposes."""

from __future__ import annotations

from modelport.ir import Builder, Val


def to_channels_first(b: Builder, x: Val, rank: int | None = None) -> Val:
    rank = rank or x.rank
    return b.transpose(x, [0, rank - 1, *range(1, rank - 1)])


def to_channels_last(b: Builder, x: Val, rank: int | None = None) -> Val:
    rank = rank or x.rank
    return b.transpose(x, [0, *range(2, rank), 1])


def with_rank(b: Builder, x: Val, rank: int) -> Val:
    """`x`, known to have the rank that the source's operator demands of it."""
    return x if x.shape is not None and x.rank == rank else b.declare(x, shape=[None] * rank)


def per_channel(b: Builder, values: Val, rank: int, axis: int = 1) -> Val:
    """A vector, shaped to broadcast along one axis of a tensor of this rank."""
    return b.unsqueeze(values, list(range(1, rank - axis % rank)))
