"""Turns nodes whose results are constant into initializers, which stay lazy.

Transpose(kernel) -> Conv        becomes        Conv
"""

from __future__ import annotations

from modelport.ir import Builder, Node, Val, traits
from modelport.ir.editing import Rules
from modelport.ir.evaluation import EVALUATORS
from modelport.ir.inference import MAX_IMMEDIATE
from modelport.ir.traits import Trait

for_inference, for_training = Rules(), Rules()

_REARRANGING = (*traits.standard(Trait.RESHAPING), "Identity", "Transpose")


def _bytes(values: list[Val]) -> int:
    tensors = [x.value.const_value for x in values if x]
    return sum(tensor.nbytes for tensor in filter(None, tensors))


@for_inference.on(*EVALUATORS)
def _fold(b: Builder, node: Node) -> list[Val] | None:
    for value in node.node.inputs:
        if value is not None and value.const_value is None:
            return None
    inputs, results = node.inputs, node.outputs
    if node.op_type == "Identity" and results[0].value.is_graph_output():
        return None  # an output needs a node
    if not all(y.is_const for y in results):  # its inputs became constant after it was built
        results = b.emit(node.op_type, inputs, node.attrs, len(results))
        if not all(y.is_const for y in results):
            return None
    # A tiled constant or a float16 weight is smaller as it is, and the runtime folds it on loading.
    if _bytes(results) > _bytes(inputs) * 1.5 + 16 * MAX_IMMEDIATE:
        return None
    return [_stored(b, y, inputs) for y in results]


@for_training.on(*EVALUATORS)
def _fold_without_untying(b: Builder, node: Node) -> list[Val] | None:
    """A weight may be rearranged if nothing else reads it. Any other use stays a computation."""
    weights = [x for x in node.inputs if x and x.kind in ("parameter", "buffer")]
    if weights and (node.op_type not in _REARRANGING or any(map(_is_needed_elsewhere, weights))):
        return None
    return _fold(b, node)


def _is_needed_elsewhere(weight: Val) -> bool:
    return weight.producer is not None or weight.is_shared


def _stored(b: Builder, y: Val, inputs: list[Val]) -> Val:
    tensor = y.value.const_value
    if y.producer is None:
        return y
    if y.kind == "literal" and _bytes([y]) <= MAX_IMMEDIATE:
        return b.const(y.const)
    weights = [x for x in inputs if x and x.kind == y.kind != "literal"]
    origin = max(weights, key=lambda x: _bytes([x]), default=y)
    return b.derived(origin, tensor, y.kind or "literal")
