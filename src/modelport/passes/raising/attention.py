"""Recognises attention, whatever the order of its axes.

MatMul -> Mul -> Add or Where -> Softmax -> MatMul        becomes        Attention

Each axis is followed by a letter: Batch, Head, Query, Key, or Depth.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from modelport.ir import FLOAT, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops.attention import scaled_dot_product_attention
from modelport.ops.reduction import any_
from modelport.passes.matching import has_one_reader, is_all, made_by, number
from modelport.passes.raising.views import traced, view

rules = Rules()

Letters = Sequence[str | None]
# Adding this to a float32 score gives the same as putting it in the score's place.
_SWAMPING = -1e30
_MOVES = ("Expand", "Reshape", "Squeeze", "Tile", "Transpose", "Unsqueeze")
_PARTS = ("Gather", "Slice", "Split")
_FINITE = ("Add", "Cast", "Concat", "Cos", "Mul", "Neg", "Sin", "Sub")


def _source(y: Val, letters: Letters) -> tuple[Val, Letters]:
    x, places, _ = traced(y)
    return x, [letters[places.index(i)] if i in places else None for i in range(x.rank)]


def _arranged(b: Builder, x: Val, letters: Letters, wanted: str) -> Val:
    own = list(letters[len(letters) - x.rank :])
    return view(b, x, [own.index(letter) if letter in own else None for letter in wanted])


def _origins(x: Val) -> set[Val | None]:
    """The tensors from which a NaN can reach `x`, up to the projections. None is part of one.

    If a NaN in a key implies one in a value, it reaches the result whether it is masked or not.
    """
    found: set[Val | None] = set()
    pending, seen = [(x, False)], set()
    while pending:
        y, is_part = entry = pending.pop()
        if entry in seen or y.is_const or not y.dtype.is_floating_point():
            continue
        seen.add(entry)
        node = y.producer
        if node and node.op_type in ("Gemm", "MatMul") and node.inputs[1].is_const:
            while step := made_by(node.inputs[0], *_MOVES):
                node = step
            found.add(node.inputs[0])
        elif node and node.op_type in (*_MOVES, *_PARTS, *_FINITE):
            pending += [(z, is_part or node.op_type in _PARTS) for z in node.inputs if z]
        else:
            found.add(None if is_part else y)
    return found


def _without_blind_queries(b: Builder, query: Val, allowed: Val) -> Val:
    sees_any = any_(b, allowed, [-1], keep_dims=True)
    return query if is_all(sees_any, True) else b.Where(sees_any, query, 0)


@rules.on("MatMul")
def _attention(b: Builder, node: Node) -> Val | None:
    left, right = node.inputs
    if left.value.dtype != FLOAT or not len(left.shape or ()) == len(right.shape or ()) == 4:
        return None
    if left.dims[:2] != right.dims[:2]:
        return None
    for weights, value, orders in (
        (left, right, ("BHQK", "BHKD", "BHQD")),
        (right, left, ("BHKQ", "BHDK", "BHDQ")),
    ):
        weights, letters = _source(weights, orders[0])
        softmax = made_by(weights, "Softmax")
        is_found = softmax and letters[softmax.attrs.get("axis", -1)] == "K"
        if softmax and is_found and has_one_reader(weights):
            y = _attended(b, softmax.inputs[0], letters, _arranged(b, value, orders[1], "BHKD"))
            return y and _arranged(b, y, "BHQD", orders[2])
    return None


def _attended(b: Builder, scores: Val, letters: Letters, value: Val) -> Val | None:
    """Walks from the Softmax back to the product of queries and keys."""
    scale, biases, allowed = 1.0, [], None
    while True:
        scores, letters = _source(scores, letters)
        node = made_by(scores, "Add", "Div", "MatMul", "Mul", "Where")
        if node is None or any(x.shape is None for x in node.inputs):
            return None
        if node.op_type == "MatMul":
            break
        inner, other = node.inputs[-2:]
        if inner.shape != scores.shape:
            return None
        if node.op_type in ("Mul", "Div"):
            if not (factor := number(other)) or not 0 < factor < math.inf:
                return None
            scale *= factor if node.op_type == "Mul" else 1 / factor
        elif scale != 1:
            return None
        elif node.op_type == "Add":
            biases.append(_arranged(b, other, letters, "BHQK"))
        elif (number(other) or 0) <= _SWAMPING and not biases:
            allowed = _arranged(b, node.inputs[0], letters, "BHQK")
            biases.append(b.Where(allowed, b.const(0, FLOAT), b.scalar(other)))
        else:
            return None
        scores = inner
    left, right = node.inputs
    if not left.rank == right.rank == 4 or left.dims[:2] != right.dims[:2]:
        return None
    if "K" not in letters[2:] or not {*letters[2:]} <= {"Q", "K", None} or len(biases) > 2:
        return None
    sides = [(left, [*letters[:3], "D"]), (right, [*letters[:2], "D", letters[3]])]
    (query, query_letters), (key, key_letters) = sides if letters[3] == "K" else sides[::-1]
    query, key = _arranged(b, query, query_letters, "BHQD"), _arranged(b, key, key_letters, "BHKD")
    if allowed:  # Where hides a NaN among the scores, and adding to it does not
        shown = _origins(value) - {None}
        if not _origins(key) <= shown:
            return None
        if not _origins(query) <= shown:
            query = _without_blind_queries(b, query, allowed)
    if len(biases) == 2:  # what is masked stays so, whatever is added to it
        biases = [biases[0] + biases[1]]
    return scaled_dot_product_attention(b, query, key, value, *biases, scale=scale)
