"""Shortens tabular predictors. On one row, each node costs about as much as a small model's sums.

Sub -> Div -> Gemm -> Gemm                         becomes        Gemm
[1 - expit(s), expit(s)], and the label s > 0      become         Softmax([0, s]) or expit([-s, s])
TreeEnsemble / trees                               becomes        TreeEnsemble that averages
"""

from __future__ import annotations

import numpy as np

from modelport.ir import DOUBLE, FLOAT, INT64, Array, Builder, Node, Val
from modelport.ir import graph as ir
from modelport.ir.editing import Editor, Rules
from modelport.ir.program import Program
from modelport.ir.schemas import ML
from modelport.ir.tensors import to_array
from modelport.passes.matching import has_one_reader, made_by, number, private
from modelport.tabular.linear import Linear
from modelport.tabular.marks import IS_LINEAR, IS_PAIR
from modelport.tabular.numerics import before_widening

MAX_SHIFT = 1e4  # folding a larger one would cancel more than 4 of a double's 16 digits
_MODERATE = 1e30
_AVERAGE, _SUM = 0, 1

_folding, averaging = Rules(), Rules()


def shorten(model: Program) -> None:
    """Edit the model in place."""
    editor = Editor(model)
    # A tree tells apart what differs in the last bit.
    if not any(node.op_type == "TreeEnsemble" for node in model.graph):
        editor.apply(_folding, again=False)
    for node in [node for node in model.graph if IS_PAIR.of(node)]:
        _both_at_once(editor, Node(editor, node))
    editor.finish()


def _linear(y: Val) -> tuple[Val, Array, Array] | None:
    """The input, the weights and the bias, if `y` is the result of a `Linear`."""
    node = made_by(y, "Gemm")
    if node is None or not IS_LINEAR.of(node.node):
        return None
    x, weights, bias = node.inputs
    return x, weights.const, bias.const


def _logit(p: Val) -> Val | None:
    """`s`, if `p` is `expit(s)`."""
    for op_type in ("Reciprocal", "Add", "Exp", "Neg"):
        node = made_by(p, op_type)
        if node is None or (op_type == "Add" and number(node.inputs[1]) != 1):
            return None
        p = node.inputs[0]
    return p


def _both_at_once(b: Editor, pair: Node) -> None:
    """Only an output changes: the first probability gets digits that later steps would notice."""
    [y], positive = pair.outputs, pair.inputs[1]
    score = _logit(positive)
    if score is None or score.rank != 2 or not y.value.is_graph_output():
        return
    tests = [r for x in (score, *_squeezed(score)) for r in x.consumers if _is_sign(r)]
    winners = y.consumers
    if any(reader.op_type != "ArgMax" for reader in winners) or (winners and tests):
        return
    labels = {label: test.op_type for test in tests for label in _labels(test.outputs[0])}
    readers = {pair.node, *(label.node for label in labels)}
    with b.at(next(node for node in b.open_graph if node in readers)):
        if is_finite := _is_finite(score):  # a Softmax makes NaN of an infinity
            # Up to this score, the source's probability rounds to one half.
            limit = 0.75 * float(np.finfo(score.dtype.numpy()).eps) if winners else 0.0
            logits = _columns(b, score, [0, 1], [limit, 0])
            for winner in winners:
                winner.node.replace_input_with(0, logits.value)
        else:
            logits = _columns(b, score, [1, -1], [0, 0])
    with b.at(pair.node):
        both = b.Softmax(logits, axis=1) if is_finite else b.Reciprocal(b.Exp(logits) + 1)
        b.replace(pair.node, [b.cast(both, y.dtype)])
    for label, test in labels.items():
        with b.at(label.node):
            ties = {"select_last_index": 1} if test == "GreaterOrEqual" else {}
            best = b.ArgMax if is_finite else b.ArgMin
            b.replace(label.node, [best(logits, axis=1, keepdims=0, **ties)])


def _is_finite(score: Val) -> bool:
    """Whether no finite input makes it overflow."""
    if trees := made_by(score, f"{ML}::TreeEnsemble"):
        return bool(np.abs(to_array(trees.node.attributes["leaf_weights"].value)).max() < _MODERATE)
    found = _linear(score)
    if found is None or before_widening(found[0]) == found[0]:
        return False
    return all(np.abs(part).max() < _MODERATE for part in found[1:])


def _squeezed(x: Val) -> list[Val]:
    return [reader.outputs[0] for reader in x.consumers if reader.op_type == "Squeeze"]


def _is_sign(node: Node) -> bool:
    return node.op_type in ("Greater", "GreaterOrEqual") and number(node.inputs[1]) == 0


def _labels(is_positive: Val) -> list[Node]:
    """The casts that make a vector of class numbers of it."""
    vectors = [is_positive] if is_positive.rank == 1 else _squeezed(is_positive)
    readers = (reader for x in vectors for reader in x.consumers)
    return [r for r in readers if r.op_type == "Cast" and r.outputs[0].dtype == INT64]


def _columns(b: Builder, score: Val, factors: list[float], offsets: list[float]) -> Val:
    """`score * factors + offsets`, in the type in which the score was computed."""
    x, weights, bias = _linear(before_widening(score)) or (score, np.ones(1), np.zeros(1))
    return Linear(np.outer(factors, weights), np.multiply(factors, bias) + offsets).scores(b, x)


@_folding.on("Gemm")
def _of_doubles(b: Builder, node: Node) -> Val | None:
    [y] = node.outputs
    return _with_earlier_steps(b, y) if y.value.dtype == DOUBLE else None


@_folding.on("Cast")
def _of_floats(b: Builder, node: Node) -> Val | None:
    [x], [y] = node.inputs, node.outputs
    is_widened = (x.value.dtype, y.value.dtype) == (FLOAT, DOUBLE) and has_one_reader(x)
    return _with_earlier_steps(b, x) if is_widened else None


@np.errstate(all="ignore")
def _with_earlier_steps(b: Builder, y: Val) -> Val | None:
    """A linear model in doubles, with the linear steps before it in its weights.

    Their roundings to float32 are dropped only where the model itself rounds as coarsely.
    """
    if (found := _linear(y)) is None:
        return None
    x, weights, bias = found[0], found[1].astype(float), found[2].astype(float)
    folded = None
    gains = np.ones(x.size(1))  # by how much the steps so far scale each column
    while node := private(x, "Add", "Cast", "Div", "Gemm", "Mul", "Sub"):
        source, operand = node.inputs[0], node.input(1)
        if x.dtype not in (y.dtype, DOUBLE) or source.dtype not in (FLOAT, DOUBLE):
            break
        if inner := _linear(x):
            if len(weights) * source.size(1) > weights.size + inner[1].size:
                break
            weights, bias = weights @ inner[1], bias + weights @ inner[2]
            gains = gains @ np.abs(inner[1])
        elif node.op_type != "Cast":
            values = None if operand is None or node.op_type == "Gemm" else operand.const
            if values is None or values.ndim > 1 or source.shape != x.shape:
                break
            values = np.broadcast_to(values, gains.shape).astype(float)
            values = {"Sub": np.negative, "Div": np.reciprocal}.get(node.op_type, np.array)(values)
            if node.op_type in ("Mul", "Div"):
                weights, gains = weights * values, gains * np.abs(values)
            elif np.all(np.abs(values) * gains <= MAX_SHIFT):
                bias = bias + weights @ values
            else:
                break
        x = source
        if node.op_type != "Cast" and np.isfinite(weights).all() and np.isfinite(bias).all():
            folded = x, Linear(weights, bias)
    return folded and folded[1].scores(b, b.cast(folded[0], DOUBLE))


@averaging.on("Div")
def _mean_of_trees(b: Builder, node: Node) -> Val | None:
    total, count = node.inputs
    trees = private(total, f"{ML}::TreeEnsemble")
    if trees is None or count.shape != ():
        return None
    attributes = trees.node.attributes
    is_sum = attributes.get_int("aggregate_function", _SUM) == _SUM
    if not is_sum or attributes.get_int("post_transform", 0):
        return None
    if number(count) != len(attributes["tree_roots"].value):
        return None
    attributes.add(ir.Attr("aggregate_function", ir.AttributeType.INT, _AVERAGE))
    return trees.outputs[0]
