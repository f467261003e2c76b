"""SpaceToBatchND and BatchToSpaceND. Around a convolution, the two only spell its dilation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.ir import Array, Builder, Node, Val, symbolic
from modelport.ir.evaluation import MOVEMENT
from modelport.ops import blocks
from modelport.sources.tensorflow.interpreter import Interpreter, op

Ints = Sequence[int]


@dataclass(frozen=True)
class _Spread:
    """A tensor whose pixels SpaceToBatchND spread over the batch, to dilate a convolution."""

    source: Val
    blocks: list[int]
    paddings: Val
    # Set once a convolution has read it: that convolution, on any padding of the source.
    convolve: Callable[[Val], Val] | None = None


def follow_spread(
    b: Builder, graph: Interpreter, x: Val, y: Val, apply: Callable[[Val, Ints], Val]
) -> None:
    """A one-dimensional convolution is a two-dimensional one, between ExpandDims and Squeeze."""
    node = x.producer
    is_lifted = _acts_on_height(node, "Unsqueeze")
    spread: _Spread | None = graph.dilated.get(node.inputs[0] if node and is_lifted else x)
    if (
        spread is None
        or spread.convolve is not None
        or len(spread.blocks) + is_lifted != x.rank - 2
    ):
        return

    def convolve(padded: Val) -> Val:
        return apply(b.unsqueeze(padded, [1] * is_lifted), [1] * is_lifted + spread.blocks)

    graph.dilated[y] = _Spread(spread.source, spread.blocks, spread.paddings, convolve)


def _acts_on_height(node: Node | None, op_type: str) -> bool:
    axes = node.input(1) if node and node.op_type == op_type else None
    return axes is not None and axes.is_const and axes.ints("") in ([1], [-3])


def _blocks(sizes: Val | None, block_size: int | None) -> list[int]:
    return [block_size or 0] * 2 if sizes is None else sizes.ints("its block shape")


@op("SpaceToBatchND", "SpaceToBatch")
def space_to_batch(
    b: Builder, x: Val, *rest: Val, block_size: int | None = None, graph: Interpreter
) -> Val:
    sizes, paddings = _blocks(rest[0] if len(rest) > 1 else None, block_size), rest[-1]
    y = blocks.space_to_batch(b, x, sizes, paddings)
    graph.dilated[y] = _Spread(x, sizes, paddings)
    return y


@op("BatchToSpaceND", "BatchToSpace")
def batch_to_space(
    b: Builder, x: Val, *rest: Val, block_size: int | None = None, graph: Interpreter
) -> Val:
    sizes, crops = _blocks(rest[0] if len(rest) > 1 else None, block_size), rest[-1]
    node = x.producer
    is_lowered = _acts_on_height(node, "Squeeze")
    spread: _Spread | None = graph.dilated.get(node.inputs[0] if node and is_lowered else x)
    if (
        spread is None
        or spread.convolve is None
        or spread.blocks != sizes
        or x.rank != len(sizes) + 2
    ):
        return blocks.batch_to_space(b, x, sizes, crops)
    amounts = _simplified(b, b.cast(spread.paddings, crops.dtype) - crops)
    y = spread.convolve(
        b.pad(spread.source, amounts[:, 0], amounts[:, 1], axes=range(1, len(sizes) + 1))
    )
    return b.squeeze(y, [1] * is_lowered)


def _simplified(b: Builder, amounts: Val) -> Val:
    """The padding that rounds a run-time size up is cropped off again, which leaves a constant."""
    sums = None if amounts.is_const else _terms(amounts, 12)
    if sums is None or any(
        count for terms in sums.flat for key, count in terms.items() if key != 1
    ):
        return amounts
    return b.const(np.reshape([terms[1] for terms in sums.flat], sums.shape), amounts.dtype)


def _terms(x: Val, depth: int) -> Array | None:
    """Each element of a small tensor as a sum: how often it counts 1 and each unknown number."""
    if (known := symbolic.elements(x)) is None:
        return None
    node = x.producer
    op_type = node.op_type if node and depth and not x.is_const and len(node.outputs) == 1 else ""
    if node and (op_type in MOVEMENT or op_type in ("Add", "Sub", "Cast")):
        count = len(node.inputs) if op_type in ("Add", "Sub", "Concat") else 1
        parts, rest = [_terms(v, depth - 1) for v in node.inputs[:count]], node.inputs[count:]
        if all(part is not None for part in parts) and all(v is None or v.is_const for v in rest):
            if op_type in MOVEMENT:
                return np.array(
                    MOVEMENT[op_type](*parts, *(v and v.const for v in rest), **node.attrs), object
                )
            combine = np.frompyfunc(
                lambda *terms: _sum(terms, -1 if op_type == "Sub" else 1), count, 1
            )
            return np.array(combine(*parts), object)
    atoms = [Counter({1: e} if x.is_const else {(x, i): 1}) for i, e in enumerate(known.flat)]
    return np.array(atoms, object).reshape(known.shape)


def _sum(terms: Sequence[Counter[Any]], sign: int) -> Counter[Any]:
    total = terms[0].copy()
    for other in terms[1:]:
        total.update({key: sign * count for key, count in other.items()})
    return total
