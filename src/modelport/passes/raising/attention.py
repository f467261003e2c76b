"""Recognises attention, whatever the order of its axes.

MatMul -> Mul -> Add or Where -> Softmax -> MatMul        becomes        Attention

Each axis is followed by a letter: Batch, Head, Query, Key, or Depth.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from modelport.ir import FLOAT, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops.attention import ATTENTION
from modelport.passes.decomposition import IsNative
from modelport.passes.matching import either_way, has_one_reader, is_all, made_by, number
from modelport.passes.raising.masked_nan import harmless_query
from modelport.passes.views import traced, view

Letters = Sequence[str | None]
# Adding this to a float32 score gives the same as putting it in the score's place.
_SWAMPING = -1e30
_UNREACHED = -1e9  # no score comes near, so it leaves a key the weight 0 just the same


@dataclass(frozen=True)
class _Step:
    """What happens to the scores on their way to the Softmax."""

    op_type: str  # Mul, Add, Max, or Where, which keeps the scores where its operand holds
    operand: Val | None = None
    number: float = 1.0


def rules(is_native: IsNative = lambda node: True, *, for_training: bool = False) -> Rules:
    """Attention that the target would only spell out again stays as it is.

    So does, `for_training`, one whose mask stops a gradient that an added mask lets through.
    """
    table = Rules()

    @table.on("MatMul")
    def found(b: Builder, node: Node) -> Val | None:
        return _attention(b, node, is_native, for_training)

    table.on(ATTENTION.op_type)(_simplified)
    return table


def _source(y: Val, letters: Letters) -> tuple[Val, Letters]:
    x, places, _ = traced(y)
    return x, [letters[places.index(i)] if i in places else None for i in range(x.rank)]


def _arranged(b: Builder, x: Val, letters: Letters, wanted: Letters) -> Val:
    own = list(letters[len(letters) - x.rank :])
    return view(b, x, [own.index(letter) if letter in own else None for letter in wanted])


def _attention(b: Builder, node: Node, is_native: IsNative, for_training: bool) -> Val | None:
    left, right = node.inputs
    rank = len(left.shape or ())
    if left.value.dtype != FLOAT or rank not in (3, 4) or len(right.shape or ()) != rank:
        return None
    for weights, value, ends in ((left, right, "QK KD QD"), (right, left, "KQ DK DQ")):
        orders = ["BH"[: rank - 2] + end for end in ends.split()]
        weights, letters = _source(weights, orders[0])
        guarded = _without_nan(weights)
        softmax = made_by(guarded or weights, "Softmax")
        if not softmax or letters[softmax.attrs.get("axis", -1)] != "K":
            continue
        if not has_one_reader(weights) or (guarded and for_training):
            return None
        value = _arranged(b, value, orders[1], "BHKD")
        y = _attended(b, softmax.inputs[0], letters, value, for_training)
        if y is None or y.producer is None or not is_native(y.producer):
            return None
        if guarded:  # a row of zeros times the values, of which one may be NaN
            y = b.Where(b.IsNaN(y), b.ReduceSum(value * 0.0, [2]), y)
        return _arranged(b, y, "BHQD", orders[2])
    return None


def _without_nan(y: Val) -> Val | None:
    """`x`, if `y` is `x` with 0 for NaN. PyTorch's exporters treat the weights so."""
    choice = made_by(y, "Where")
    test = made_by(choice.inputs[0], "IsNaN") if choice else None
    if choice is None or test is None or number(choice.inputs[1]) != 0:
        return None
    x: Val = choice.inputs[2]
    return x if test.inputs[0] == x and x.shape == y.shape and len(x.consumers) == 2 else None


def _attended(
    b: Builder, scores: Val, letters: Letters, value: Val, for_training: bool
) -> Val | None:
    """Walks from the Softmax back to the product of queries and keys."""
    steps: list[_Step] = []
    while True:
        scores, letters = _source(scores, letters)
        if product := made_by(scores, "MatMul"):
            break
        if (found := _last_step(b, scores, letters)) is None:
            return None
        if for_training and found[1].op_type in ("Max", "Where"):
            return None
        scores = found[0]
        steps.insert(0, found[1])
    left, right = product.inputs
    *outer, rows, columns = letters
    if not len(left.shape or ()) == len(right.shape or ()) == len(letters):
        return None
    if "K" not in (rows, columns) or {rows, columns} & {"B", "H"} or "Q" in outer:
        return None
    sides = [(left, [*outer, rows, "D"]), (right, [*outer, "D", columns])]
    (query, query_letters), (key, key_letters) = sides if columns == "K" else sides[::-1]
    query, key = _arranged(b, query, query_letters, "BHQD"), _arranged(b, key, key_letters, "BHKD")
    if masks := [step.operand for step in steps if step.op_type == "Where" and step.operand]:
        if (harmless := harmless_query(b, query, key, value, reduce(b.And, masks))) is None:
            return None
        query = harmless
    if (folded := _scale_and_bias(b, steps)) is None:
        return None
    return ATTENTION(b, query, key, value, folded[1], scale=folded[0], is_causal=False, dropout=0.0)


def _is_scores(x: Val, depth: int = 6) -> bool:
    node = made_by(traced(x)[0], "Add", "Div", "MatMul", "Max", "Mul", "Where") if depth else None
    if node is None or x.value.dtype != FLOAT:
        return False
    if node.op_type == "MatMul":
        return not any(operand.is_const for operand in node.inputs)
    return any(_is_scores(operand, depth - 1) for operand in node.inputs)


def _last_step(b: Builder, y: Val, letters: Letters) -> tuple[Val, _Step] | None:
    node = made_by(y, "Add", "Div", "Max", "Mul", "Where")
    if node is None or any(x.shape is None for x in node.inputs):
        return None
    is_choice = node.op_type == "Where"
    operands = node.inputs[is_choice:]
    if len(operands) != 2:
        return None
    is_first = _is_scores(operands[0])
    inner, other = operands if is_first else operands[::-1]
    is_enlarged = any(a == 1 != z for a, z in zip(inner.dims, y.dims, strict=False))
    if inner.rank != y.rank or is_enlarged:
        return None
    if node.op_type == "Add":
        return inner, _Step("Add", _arranged(b, other, letters, "BHQK"))
    if (constant := number(other)) is None:
        return None
    if is_choice:
        mask = _arranged(b, _before_broadcast(node.inputs[0]), letters, "BHQK")
        return inner, _Step("Where", mask if is_first else ~mask, constant)
    if node.op_type == "Div":
        return (inner, _Step("Mul", number=1 / constant)) if is_first and constant else None
    return inner, _Step(node.op_type, number=constant)


def _before_broadcast(mask: Val) -> Val:
    if spread := made_by(mask, "Expand"):
        return _before_broadcast(spread.inputs[0]) if spread.inputs[0].shape else mask
    for ones, rest in either_way(made_by(mask, "And")):
        if is_all(ones, True) and rest.shape:
            return _before_broadcast(rest)
    return mask


def _scale_and_bias(b: Builder, steps: Sequence[_Step]) -> tuple[float, Val | None] | None:
    """One factor and one term that do to the scores what all the steps do."""
    scale, bias = 1.0, None
    for step in steps:
        if step.op_type == "Mul" and 1e-6 < step.number < 1e6:
            scale, bias = scale * step.number, bias and bias * step.number
        elif step.op_type == "Add":
            bias = bias + step.operand if bias else step.operand
        elif step.op_type == "Max" and step.number <= _SWAMPING:
            bias = bias and b.Max(bias, step.number)
        elif step.op_type == "Where" and step.number <= _SWAMPING:
            bias = b.Where(step.operand, bias or b.const(0, FLOAT), step.number)
        elif step.op_type == "Where" and step.number <= _UNREACHED and _is_only_mask(step, steps):
            bias = b.Where(step.operand, b.const(0, FLOAT), _SWAMPING)
        else:
            return None
    return scale, bias


def _is_only_mask(mask: _Step, steps: Sequence[_Step]) -> bool:
    return all(step is mask or step.op_type == "Mul" for step in steps)


def _simplified(b: Builder, node: Node) -> Val | None:
    """The node scales by itself, and shares each head of keys and values among several queries."""
    (query, key, value), attrs = node.inputs[:3], node.attrs
    if query.value.dtype == FLOAT and "scale" in attrs:
        (query, first), (key, second) = _unscaled(b, query), _unscaled(b, key)
        attrs["scale"] *= first * second
    keys, values = _unrepeated(b, key), _unrepeated(b, value)
    if keys and values and keys.dims[1] == values.dims[1] and query.dims[1] == key.dims[1]:
        key, value = keys, values
    if [query, key, value] == node.inputs[:3]:
        return None
    return ATTENTION(b, query, key, value, node.input(3), **attrs)


def _unscaled(b: Builder, y: Val) -> tuple[Val, float]:
    source, places, _ = traced(y)
    node = made_by(source, "Mul", "Div")
    for x, constant in list(either_way(node))[: 1 if node and node.op_type == "Div" else 2]:
        if node and x.shape == source.shape and 1e-6 < (factor := number(constant) or 0) < 1e6:
            return view(b, x, places), factor if node.op_type == "Mul" else 1 / factor
    return y, 1.0


def _unrepeated(b: Builder, y: Val) -> Val | None:
    """The heads of which `y` holds each several times in a row."""
    merged, places, _ = traced(y)
    merge, axis = made_by(merged, "Reshape"), places[1]
    spread = made_by(merge.inputs[0], "Expand", "Tile") if merge else None
    if spread is None or axis is None:
        return None
    x, wide = spread.inputs[0], spread.outputs[0]
    before, after = merged.dims[:axis], merged.dims[axis + 1 :]
    if len(x.shape or ()) != merged.rank + 1 or not isinstance(heads := x.dims[axis], int):
        return None
    if x.shape != (*before, heads, 1, *after) or not isinstance(merged.dims[axis], int):
        return None
    if wide.shape != (*before, heads, merged.size(axis) // heads, *after):
        return None
    return view(b, x, [None if i is None else i + (i > axis) for i in places])
