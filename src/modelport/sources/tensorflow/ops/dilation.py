"""SpaceToBatchND and BatchToSpaceND, with which TensorFlow dilates a convolution."""

from __future__ import annotations

from modelport.ir import Builder, Val
from modelport.ops.dilation import BATCH_TO_SPACE, SPACE_TO_BATCH
from modelport.sources.tensorflow.interpreter import op


def _blocks(b: Builder, operands: tuple[Val, ...], block_size: int | None) -> Val:
    sizes = operands[0].ints("its block shape") if len(operands) > 1 else [block_size or 0] * 2
    return b.vector(sizes)


@op("SpaceToBatchND", "SpaceToBatch")
def space_to_batch(b: Builder, x: Val, *rest: Val, block_size: int | None = None) -> Val:
    return SPACE_TO_BATCH(b, x, _blocks(b, rest, block_size), rest[-1])


@op("BatchToSpaceND", "BatchToSpace")
def batch_to_space(b: Builder, x: Val, *rest: Val, block_size: int | None = None) -> Val:
    return BATCH_TO_SPACE(b, x, _blocks(b, rest, block_size), rest[-1])
