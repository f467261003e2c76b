"""Operators that the ONNX standard defines in terms of other operators."""

from __future__ import annotations

import onnx

from modelport.core.errors import ModelportError, Refusal
from modelport.ir.builder import Builder
from modelport.ir.composites import COMPOSITES, DOMAIN
from modelport.ir.deserialization import Loader, attribute_value
from modelport.ir.replay import Replay, Scope
from modelport.ir.schemas import find_schema
from modelport.ir.serialization import node_proto
from modelport.ir.types import write_type
from modelport.ir.val import Node, Val


def expand(b: Builder, node: Node) -> list[Val | None] | None:
    """Build the node's decomposition, or the standard's definition. None if it has neither."""
    if (decomposed := decompose(b, node)) is not None:
        return [decomposed]
    opset = b.opsets.get(node.node.domain, 1)
    schema = find_schema(node.node.op_type, node.node.domain, opset)
    body = None if schema is None else _definition(schema.definition, node, opset)
    if schema is None or body is None:
        return None
    defaults = {
        name: attribute_value(formal.default_value)
        for name, formal in schema.definition.attributes.items()
        if formal.default_value.type
    }
    # A definition may list optional outputs that it computes only when they are asked for.
    computed = {name for inner in body.node for name in inner.output}
    for name in body.output:
        if name not in computed and name not in body.input:
            body.node.add(op_type="Identity", input=body.input[:1], output=[name])
    try:
        function = Loader().function(body).graph
    except ModelportError as error:
        raise Refusal("its definition in the standard reads values from outside") from error
    results = Replay(b).graph(function, Scope(opset, defaults | node.attrs), node.inputs)
    if len(results) < len(node.outputs):
        raise Refusal("its definition in the standard gives too few results")
    return results


def _definition(schema: onnx.defs.OpSchema, node: Node, opset: int) -> onnx.FunctionProto | None:
    fixed = [v for v in schema.function_opset_versions if v <= opset]  # type: ignore[attr-defined]
    varying = [v for v in schema.context_dependent_function_opset_versions if v <= opset]  # type: ignore[attr-defined]
    if fixed:
        encoded = schema.get_function_with_opset_version(max(fixed))  # type: ignore[attr-defined]
    elif varying:
        types = [onnx.TypeProto() for _ in node.inputs]
        for proto, x in zip(types, node.inputs, strict=True):
            if x is not None:
                write_type(proto, x.value.type, x.shape)
        try:
            encoded = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
                max(varying),
                node_proto(node.node).SerializeToString(),
                [proto.SerializeToString() for proto in types],
            )
        except (ValueError, RuntimeError, onnx.shape_inference.InferenceError) as error:
            raise Refusal(f"the standard gives no definition for this case: {error}") from error
    else:
        return None
    body = onnx.FunctionProto.FromString(encoded)
    return body if body.node else None


def decompose(b: Builder, node: Node) -> Val | None:
    """Build the decomposition of a composite node. None for any other node."""
    if node.node.domain != DOMAIN:
        return None
    y = COMPOSITES[node.node.op_type].decomposition(b, *node.inputs, **node.attrs)
    return b.declare(y, shape=node.outputs[0].shape) if y.shape is None else y
