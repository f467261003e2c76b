"""Type, symbolic shape and constant value of a node's outputs, from those of its inputs."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import onnx

from modelport.core.errors import Refusal
from modelport.ir import graph as ir
from modelport.ir import symbolic
from modelport.ir.annotations import ELEMENTS, KIND, Kind
from modelport.ir.attributes import python_value
from modelport.ir.composites import Composite
from modelport.ir.evaluation import EVALUATORS
from modelport.ir.schemas import OPSET, Schema, find_schema
from modelport.ir.standard_rules import MAX_IMMEDIATE as MAX_IMMEDIATE
from modelport.ir.standard_rules import standard_results
from modelport.ir.tensors import Array, Deferred, Tensor, from_array, stored_size
from modelport.ir.traits import Trait
from modelport.ir.traversal import captured
from modelport.ir.types import (
    INT32,
    INT64,
    STRING,
    Dim,
    Type,
    common_shape,
    is_static,
    shape_text,
    to_ir_shape,
)
from modelport.ir.val import Val

# A result this many elements larger than the stored values behind it is no constant, but a node.
MAX_GROWTH = 2**24

_SIZE_TYPES = (ir.TensorType(INT32), ir.TensorType(INT64))


@dataclass(slots=True)
class Facts:
    """All that is known of one output."""

    type: Type = None
    shape: tuple[Dim | None, ...] | None = None
    tensor: Tensor | None = None
    kind: Kind = "literal"
    elements: Array | None = None

    def is_immediate(self) -> bool:
        """Whether the output is a literal whose values are at hand, so that it needs no node."""
        return self.tensor is not None and not isinstance(self.tensor, Deferred)

    def record(self, value: ir.Value) -> None:
        value.type, value.shape = self.type, to_ir_shape(self.shape)
        if self.tensor is not None:
            value.const_value = self.tensor
            KIND.set(value, self.kind)
        if self.elements is not None:
            ELEMENTS.set(value, self.elements)


def infer(
    schema: Schema | None, inputs: Sequence[Val | None], attrs: Sequence[ir.Attr], outputs: int
) -> list[Facts]:
    """Facts for each output. Inputs that do not fit the operator are a refusal."""
    if schema is None:
        return [Facts() for _ in range(outputs)]
    op_type = schema.name
    if op_type in _FROM_SUBGRAPHS:
        return _FROM_SUBGRAPHS[op_type](inputs, {attr.name: attr.value for attr in attrs})
    is_constant = True
    for x in filter(None, inputs):
        if x.value.type is None:
            return _from_untyped(schema, inputs, attrs, outputs)
        is_constant = is_constant and x.value.const_value is not None
    facts = _from_standard(schema, inputs, attrs, outputs)
    # Before opset 18 many operators take as attributes what the tables here take as inputs.
    if schema.domain or schema.opset < 18:
        return facts
    has_rule = op_type in symbolic.SHAPE_RULES
    if op_type == "Add":  # it is frequent, and ONNX seldom leaves one of its sizes open
        has_rule = None in (facts[0].shape or ())
    may_be_sizes = facts[0].type in _SIZE_TYPES
    folds = is_constant and op_type in EVALUATORS
    if has_rule or may_be_sizes or folds:
        values = {attr.name: python_value(attr) for attr in attrs}
        try:
            if has_rule:
                _refine_shapes(op_type, inputs, values, facts)
            if may_be_sizes and (not is_constant or op_type in ("Shape", "Size")):
                _follow_elements(op_type, inputs, values, facts)
            if folds:
                _fold(op_type, inputs, values, facts)
        except (IndexError, ValueError, ZeroDivisionError, OverflowError) as error:
            raise _misfit(op_type, inputs, str(error)) from error
    return facts


def infer_composite(composite: Composite, inputs: Sequence[Val]) -> Facts:
    first = inputs[0]
    if composite.trait & Trait.BROADCASTING and all(x.value.type for x in inputs):
        schema = find_schema("Max", "", OPSET)
        assert schema is not None
        return _from_standard(schema, inputs, (), 1)[0]
    if composite.trait & Trait.BROADCASTING:
        return Facts(first.value.type)
    shape = first.shape if composite.shape is None else composite.shape(inputs)
    type_ = first.value.type if composite.dtype is None else ir.TensorType(composite.dtype)
    return Facts(type_, None if shape is None else tuple(shape))


def _misfit(op_type: str, inputs: Sequence[Val | None], cause: str) -> Refusal:
    shapes = ", ".join(shape_text(x.shape) for x in inputs[:8] if x is not None)
    cause = re.sub(r"\[\w+Error\] ", "", cause).strip()
    return Refusal(f"inputs of shape {shapes} do not fit {op_type}: {cause}")


def _from_untyped(
    schema: Schema, inputs: Sequence[Val | None], attrs: Sequence[ir.Attr], outputs: int
) -> list[Facts]:
    """Behind a custom operator, types still follow from the schema's type variables."""
    bound = {
        schema.input_variable(i): x.value.type for i, x in enumerate(inputs) if x and x.value.type
    }
    bound |= {v: ir.TensorType(*types) for v, types in schema.allowed.items() if len(types) == 1}
    if schema.name == "Cast":
        bound["T2"] = ir.TensorType(ir.DataType(next(a.value for a in attrs if a.name == "to")))
    return [Facts(bound.get(schema.output_variable(i) or "none")) for i in range(outputs)]


def _from_standard(
    schema: Schema, inputs: Sequence[Val | None], attrs: Sequence[ir.Attr], outputs: int
) -> list[Facts]:
    try:
        return list(starmap(Facts, standard_results(schema, inputs, attrs, outputs)))
    except (
        onnx.shape_inference.InferenceError,
        onnx.checker.ValidationError,
        RuntimeError,
    ) as error:
        raise _misfit(schema.name, inputs, str(error)) from error


def _refine_shapes(
    op_type: str, inputs: Sequence[Val | None], attrs: dict[str, Any], facts: list[Facts]
) -> None:
    if op_type == "Reshape" and is_static(facts[0].shape):
        return
    if (better := symbolic.SHAPE_RULES[op_type](inputs, attrs)) is not None:
        if any(isinstance(dim, int) and dim < 0 for dim in better):
            raise ValueError(f"the result would have the shape {shape_text(better)}")
        for fact in facts:
            pairs = zip(better, better if fact.shape is None else fact.shape, strict=True)
            fact.shape = tuple(
                a if isinstance(a, int) or (a is not None and not isinstance(z, int)) else z
                for a, z in pairs
            )


def _follow_elements(
    op_type: str, inputs: Sequence[Val | None], attrs: dict[str, Any], facts: list[Facts]
) -> None:
    count = _count(facts[0].shape)
    if count is None or count > symbolic.MAX_ELEMENTS:
        return
    for fact, known in zip(
        facts, symbolic.output_elements(op_type, inputs, attrs) or (), strict=False
    ):
        if all(isinstance(element, int) for element in known.flat):
            fact.tensor = from_array(known.astype(fact.type.dtype.numpy()))
        else:
            fact.elements = known


def _count(shape: Sequence[Any] | None) -> int | None:
    return math.prod(shape) if shape is not None and is_static(shape) else None


def _fold(
    op_type: str, inputs: Sequence[Val | None], attrs: dict[str, Any], facts: list[Facts]
) -> None:
    given = [x for x in inputs if x is not None]
    if op_type == "Cast" and not _is_plain_cast(given[0].dtype, facts[0].type.dtype):
        return
    operands = [None if x is None else x.value.const_value for x in inputs]
    held = sum([tensor.size for tensor in operands if tensor is not None])
    if op_type.startswith("Reduce") and not _count(given[0].shape):
        return
    kinds = {x.kind for x in given}
    kind: Kind = (
        "parameter" if "parameter" in kinds else "buffer" if "buffer" in kinds else "literal"
    )
    compute = partial(EVALUATORS[op_type], **attrs)
    if op_type == "NonZero" and kind == "literal" and held <= MAX_IMMEDIATE:
        facts[0].shape = compute(given[0].const).shape
    for index, fact in enumerate(facts):
        count = _count(fact.shape)
        if count is None or (count > MAX_GROWTH and count > stored_size(operands) + MAX_GROWTH):
            continue
        chosen = partial(_nth, compute, index) if op_type == "Split" else compute
        tensor = Deferred(chosen, operands, fact.type.dtype, fact.shape)  # type: ignore[arg-type]
        at_once = kind == "literal" and count <= MAX_IMMEDIATE and held <= 64 * MAX_IMMEDIATE
        fact.tensor, fact.kind = (
            from_array(np.array(tensor.evaluate())) if at_once else tensor,
            kind,
        )


def _nth(compute: Callable[..., Any], index: int, *arrays: Array | None) -> Any:
    return compute(*arrays)[index]


def _is_plain_cast(source: ir.DataType, target: ir.DataType) -> bool:
    """Strings and the narrow types follow rules of ONNX's own, which NumPy does not share."""
    return all(
        t != STRING and not t.name.startswith("FLOAT8") and t.bitwidth >= 8
        for t in (source, target)
    )


def _if(inputs: Sequence[Val | None], attrs: dict[str, Any]) -> list[Facts]:
    facts = []
    for one, other in zip(attrs["then_branch"].outputs, attrs["else_branch"].outputs, strict=True):
        if one.type is not None and other.type is not None and one.dtype != other.dtype:
            raise Refusal("the two branches give different types")
        shape = common_shape(one.shape, other.shape)
        facts.append(Facts(one.type or other.type, shape))
    return facts


def _iterated(
    initial: Sequence[Any],
    body: ir.Graph,
    results: Sequence[ir.Value],
    axes: Sequence[int],
    steps: Dim | None,
) -> list[Facts]:
    """A symbol that is born inside the body may differ at each step, and must not leave it."""
    outer = [*(x.value for x in initial), *captured(body)]
    lasting = {dim for value in outer for dim in value.shape or ()}
    facts = [
        Facts(final.type or first.value.type, common_shape(first.shape, final.shape))
        for first, final in zip(initial, results, strict=False)
    ]
    for index, scanned in enumerate(results[len(initial) :]):
        facts.append(Facts(scanned.type))
        if (shape := scanned.shape) is not None:
            dims = [d if isinstance(d, int) or d in lasting else None for d in shape]
            dims.insert(axes[index] % (len(dims) + 1) if axes else 0, steps)
            facts[-1].shape = tuple(dims)
    return facts


def _loop(inputs: Sequence[Any], attrs: dict[str, Any]) -> list[Facts]:
    body, (trips, condition) = attrs["body"], (*inputs, None, None)[:2]
    steps = None
    if trips is not None and condition is None and _passes_on(body.inputs[1], body.outputs[0]):
        known = symbolic.elements(trips)
        steps = None if known is None else known.item()
        steps = max(steps, 0) if isinstance(steps, int) else steps
    return _iterated(inputs[2:], body, body.outputs[1:], (), steps)


def _passes_on(value: ir.Value, result: ir.Value) -> bool:
    node = result.producer()
    return result is value or (
        node is not None and node.op_type == "Identity" and node.inputs[0] is value
    )


def _scan(inputs: Sequence[Any], attrs: dict[str, Any]) -> list[Facts]:
    states = len(inputs) - attrs["num_scan_inputs"]
    shape = inputs[states].shape
    steps = shape[attrs.get("scan_input_axes", [0])[0]] if shape else None
    body = attrs["body"]
    return _iterated(inputs[:states], body, body.outputs, attrs.get("scan_output_axes", ()), steps)


def _sequence_map(inputs: Sequence[Any], attrs: dict[str, Any]) -> list[Facts]:
    return [Facts(v.type and ir.SequenceType(v.type)) for v in attrs["body"].outputs]


_FROM_SUBGRAPHS = {"If": _if, "Loop": _loop, "Scan": _scan, "SequenceMap": _sequence_map}
