"""Finds the dilated convolutions that TensorFlow spells by moving pixels into the batch.

SpaceToBatch -> Conv -> BatchToSpace        becomes        Pad -> Conv with dilations
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.ir import Array, Builder, Node, Val, symbolic
from modelport.ir.editing import Rules, rewrite
from modelport.ir.evaluation import MOVEMENT
from modelport.ir.program import Program
from modelport.ir.traversal import all_nodes
from modelport.ops.dilation import BATCH_TO_SPACE, SPACE_TO_BATCH
from modelport.passes.matching import const_axes, made_by, perm_of

_STEPS = ("Conv", "Identity", "Squeeze", "Transpose", "Unsqueeze")

rules = Rules()


def fuse(model: Program) -> None:
    """This comes before other passes, which would merge the steps around the convolution."""
    if any(node.op_type == BATCH_TO_SPACE.name for node in all_nodes(model.graph)):
        rewrite(model, rules)


@rules.on(BATCH_TO_SPACE.op_type)
def _dilated(b: Builder, node: Node) -> Val | None:
    x, block_shape, crops = node.inputs
    blocks, steps = block_shape.ints(""), list[Node]()
    while (step := made_by(x, *_STEPS)) and sum(r.op_type != "Shape" for r in x.consumers) == 1:
        x, steps = step.inputs[0], [step, *steps]
    spread = made_by(x, SPACE_TO_BATCH.op_type)
    if spread is None or spread.inputs[1].ints("") != blocks:
        return None
    if (dilations := _dilations(steps, blocks, x.rank)) is None:
        return None
    source, _, paddings = spread.inputs
    amounts = _simplified(b, b.cast(paddings, crops.dtype) - crops)
    y = b.pad(source, amounts[:, 0], amounts[:, 1], axes=range(1, len(blocks) + 1))
    for step in steps:
        attrs = step.attrs | ({"dilations": dilations} if step.op_type == "Conv" else {})
        with b.layer(step.outputs[0].layer):
            [y] = b.emit(step.op_type, [y, *step.inputs[1:]], attrs)
    return y


def _dilations(steps: Sequence[Node], blocks: Sequence[int], rank: int) -> list[int] | None:
    """For the one plain Conv among the steps, if the others bring each axis back to its place."""
    block_of: dict[int | None, int] = dict(enumerate(blocks, 1))
    axes: list[int | None] = list(range(rank))
    found = None
    for step in steps:
        if step.op_type == "Conv":
            if found or not _is_plain(step) or axes[0] != 0 or axes[1] in block_of:
                return None
            found = [block_of.get(axis, 1) for axis in axes[2:]]
        elif step.op_type == "Transpose":
            axes = [axes[place] for place in perm_of(step) or ()]
        elif step.op_type == "Squeeze":
            dropped = const_axes(step, 1, len(axes)) or range(len(axes))
            axes = [axis for place, axis in enumerate(axes) if place not in dropped]
        elif step.op_type == "Unsqueeze":
            for place in sorted(const_axes(step, 1, len(step.outputs[0].shape or ())) or ()):
                axes.insert(place, None)
    return found if axes == list(range(rank)) else None


def _is_plain(conv: Node) -> bool:
    attrs = conv.attrs
    is_padded = any(attrs.get("pads", ())) or "auto_pad" in attrs
    return not is_padded and {*attrs.get("strides", ()), *attrs.get("dilations", ())} <= {1}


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
