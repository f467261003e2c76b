"""Takes a model of opset 21 or later to any opset from 7, exactly or not at all.

First the rules of `table.TABLE` rebuild what the target lacks. Then `spelling` rewrites each node
in place. See docs/contributing/operator.md.
"""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from itertools import chain

from modelport.core.errors import Refusal, UnsupportedError
from modelport.ir import Node
from modelport.ir import graph as ir
from modelport.ir.editing import Rules, rewrite
from modelport.ir.functions import expand
from modelport.ir.program import Program
from modelport.ir.schemas import ML, OPSET, find_schema, versions_for
from modelport.ir.traversal import all_nodes, remove_dead
from modelport.ir.types import type_name
from modelport.passes import cleanup, constants, decomposition
from modelport.targets.onnx import NEWEST_OPSET, native
from modelport.targets.onnx.lowering import (  # noqa: F401  (they fill the table)
    arithmetic,
    control,
    gathering,
    layers,
    logic,
    lookup,
    quantized,
    random,
    sampling,
    shapes,
    trees,
)
from modelport.targets.onnx.lowering.casts import fit_types
from modelport.targets.onnx.lowering.spelling import spell
from modelport.targets.onnx.lowering.table import TABLE, Lowerer, Result
from modelport.targets.onnx.runtime import kernels

_rules = Rules()


def nearest_opset(model: Program, refused: int) -> int | None:
    """The lowest opset above a refused one that works, or else the highest below it."""
    for opset in chain(range(refused + 1, NEWEST_OPSET + 1), range(refused - 1, OPSET - 1, -1)):
        with suppress(UnsupportedError):
            lowered(model, opset, versions_for(opset)[1])
            return opset
    return None


def lowered(source: Program, opset: int, ml_opset: int) -> Program:
    """A copy of the model at these opsets. Raises `UnsupportedError` with every obstacle."""
    model = source.copy()
    targets = {"": opset, ML: min(ml_opset, model.opset_imports.get(ML, ml_opset))}
    model.opset_imports.setdefault(ML, targets[ML])
    b = Lowerer(model, targets)
    is_native = partial(native.is_native, opset=opset)
    b.keeps_quantization = quantized.is_all_native(b, model)
    b.apply(Rules(_rules, decomposition.rules(is_native)))
    _check_ports(b, model)
    b.finish()
    rewrite(model, Rules(constants.for_inference, cleanup.transposes))
    b = Lowerer(model, targets)
    # All forms are found first, while every node still has the meaning of the model's opset.
    changed = [node for node in all_nodes(model.graph) if _has_changed(b, node)]
    for node, (schema, form) in [(node, spell(b, Node(b, node))) for node in changed]:
        b.respell(node, schema, form.inputs, form.attrs)
    remove_dead(model.graph)
    model.opset_imports.update(targets)
    model.ir_version = versions_for(opset)[0]
    if opset >= native.SINCE:
        rewrite(model, native.rules)
    return model


def _has_changed(b: Lowerer, node: ir.Node) -> bool:
    if node.domain not in b.targets:
        return False
    own = find_schema(node.op_type, node.domain, b.opsets[node.domain])
    old = b.target_schema(node.op_type, node.domain)
    return own is not None and (
        old is None or old.definition.since_version != own.definition.since_version
    )


@_rules.on()
def _lower_node(b: Lowerer, node: Node) -> Result:
    domain = node.node.domain
    if domain not in b.targets or not node.node.is_used():
        return None
    if not (_has_changed(b, node.node) or kernels.varies_by_opset(node.op_type)):
        return None
    try:
        for since, rule in TABLE.get(node.op_type, ()):
            if b.targets[domain] < since and (result := rule(b, node)) is not None:
                return result
        if not kernels.has_kernel(node.op_type, b.target):
            raise Refusal("ONNX Runtime has no kernel for it at this opset")
        return fit_types(b, node, *spell(b, node))
    except Refusal:
        if all(y.is_const for y in node.outputs):
            return [b.derived(y, y.value.const_value, y.kind or "literal") for y in node.outputs]
        if (result := expand(b, node)) is None:
            raise
        return result


def _check_ports(b: Lowerer, model: Program) -> None:
    own, old = (find_schema("Identity", "", opset) for opset in (b.opsets[""], b.target))
    assert own is not None and old is not None
    newer = own.allowed[own.input_variable(0)] - old.allowed[old.input_variable(0)]
    for value in model.graph.inputs:
        with b.layer(value.name or ""):
            if isinstance(value.type, ir.TensorType) and value.type.dtype in newer:
                b.refuse("input", f"this opset has no {type_name(value.type.dtype)}")
