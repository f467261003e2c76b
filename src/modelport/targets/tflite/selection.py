"""The two walks in which the standard's nodes become built-in operators.

An operator's function gives built-in operators, or plainer nodes that are replaced in turn.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import INT32, INT64, Node, Val
from modelport.ir import graph as ir
from modelport.ir.attributes import subgraphs
from modelport.ir.editing import MAX_REWRITES, Rules
from modelport.ir.functions import decompose
from modelport.ir.inference import MAX_IMMEDIATE
from modelport.ir.traversal import is_used
from modelport.targets.tflite import ops as ops  # importing it registers the operators
from modelport.targets.tflite.kernels import DOMAIN
from modelport.targets.tflite.selector import LAYERS, REGISTRY, Selector, require_type
from modelport.targets.tflite.sizes import data_places

_REPEATING = ("ConstantOfShape", "Expand", "Tile")
_UNKNOWN = "LiteRT has no such operator, and it has no form in those that LiteRT has"

layers = Rules()


@layers.on(*LAYERS)
def _layer(b: Selector, node: Node) -> Sequence[Val | None] | None:
    results = _replacement(b, node)
    return None if any(y and y.is_poisoned for y in results) else results


def select(b: Selector, graph: ir.Graph) -> None:
    """From the outputs to the inputs, so that a function sees what made its node's inputs."""
    allowed = MAX_REWRITES + 1000 * len(graph)
    for count, source in enumerate(reversed(graph)):
        if count > allowed:
            raise RuntimeError(f"the functions replace {source.op_type} without end")
        if source.domain != DOMAIN and any(map(is_used, source.outputs)):
            with b.at(source) as made:
                results = _replacement(b, Node(b, source))
                if not any(y and y.is_poisoned for y in results):
                    b.replace(source, results)
                b.prune(made)
        if source.graph is not None:
            for inner in subgraphs(source):
                select(b, inner)


def _replacement(b: Selector, node: Node) -> Sequence[Val | None]:
    b.current = node
    try:
        results = _without_kernel(b, node) or _by_function(b, node)
    except Refusal as refusal:
        results = b.refuse(node.op_type, str(refusal))
    return [results] if isinstance(results, Val) else results


def _without_kernel(b: Selector, node: Node) -> list[Val] | None:
    """Constants and empty tensors are stored, and sizes are computed in 32 bits."""
    results = node.outputs
    if node.op_type == "Identity":
        return None
    if all(y.is_const for y in results) and not _is_smaller_as_node(node):
        return [b.stored(y) for y in results]
    if all(isinstance(y.value.type, ir.TensorType) and _is_empty(y) for y in results):
        return [b.const(np.zeros(y.dims, y.dtype.numpy())) for y in results]
    places = data_places(node)
    if node.op_type == "Cast" or not places or node.inputs[places[0]].value.dtype != INT64:
        return None
    if not b.sizes.computes(node):
        return None
    inputs = [b.int32(x) if index in places else x for index, x in enumerate(node.inputs)]
    narrow = b.again(node, *inputs)
    return [b.cast(y, INT64) if y.dtype == INT32 else y for y in narrow]


def _is_smaller_as_node(node: Node) -> bool:
    tensor = node.outputs[0].value.const_value
    return node.op_type in _REPEATING and tensor is not None and tensor.size > 16 * MAX_IMMEDIATE


def _is_empty(y: Val) -> bool:
    return y.shape is not None and 0 in y.dims and all(isinstance(size, int) for size in y.dims)


def _by_function(b: Selector, node: Node) -> Any:
    if REGISTRY.find(node.op_type) is None:
        return decompose(b, node) or b.refuse(node.op_type, _UNKNOWN)
    for x in (*node.inputs, *node.outputs):
        if x is not None and not x.is_const and (x in node.inputs or is_used(x.value)):
            require_type(x.value)
    return REGISTRY.apply(b, node.op_type, node.inputs, node.attrs)
