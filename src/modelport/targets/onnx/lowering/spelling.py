"""How an older opset spells a node: inputs become attributes, and axes count from the front."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.core.errors import Refusal, listing
from modelport.ir import Node, Val
from modelport.ir import graph as ir
from modelport.ir.deserialization import attribute_value
from modelport.ir.replay import count_outputs
from modelport.ir.schemas import Schema, find_schema
from modelport.targets.onnx.lowering.table import Lowerer, constant

_KINDS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
REDUCTIONS = tuple(f"Reduce{kind}" for kind in _KINDS)

# For each operator, the opset at which attributes became its inputs after the first.
_INPUTS_SINCE: dict[str, tuple[int, tuple[str, ...]]] = {
    **dict.fromkeys(REDUCTIONS, (18, ("axes",))),
    **dict.fromkeys(("ReduceSum", "Squeeze", "Unsqueeze"), (13, ("axes",))),
    "Clip": (11, ("min", "max")),
    "Dropout": (12, ("ratio",)),
    "Pad": (11, ("pads", "value")),
    "Slice": (10, ("starts", "ends", "axes")),
    "Split": (13, ("split",)),
    "TopK": (10, ("k",)),
}
# Attributes that cannot change a result which the target can hold, once the rules have run.
_IDLE = {"chunk_size", "num_outputs", "round_mode", "saturate", "seed", "sorted", "storage_order"}
_AXES = ("axis", "axes")
_NEGATIVE_AXES_SINCE = 11


@dataclass
class Form:
    op_type: str
    inputs: list[Any]
    attrs: dict[str, Any]


def _softmax(b: Lowerer, form: Form) -> None:
    form.attrs.setdefault("axis", -1)


def _resize(b: Lowerer, form: Form) -> None:
    x, roi, scales, *sizes = [*form.inputs, None][: max(len(form.inputs), 3)]
    if b.target >= 11:
        nothing = b.const(np.zeros(0, np.float32))
        form.inputs = [x, roi or nothing, scales or nothing, *sizes]
        return
    form.inputs, form.attrs = [x, scales], {"mode": form.attrs.get("mode", "nearest")}
    form.op_type = "Resize" if b.target == 10 else "Upsample"
    if b.target < 9:
        form.attrs["scales"] = constant(form.inputs.pop(), "its scales").tolist()


def _scatter(b: Lowerer, form: Form) -> None:
    form.op_type = "Scatter"


def _roi_align(b: Lowerer, form: Form) -> None:
    if form.attrs.pop("coordinate_transformation_mode", "half_pixel") != "output_half_pixel":
        raise Refusal("this opset has no half_pixel coordinates")


def _grid_sample(b: Lowerer, form: Form) -> None:
    mode = form.attrs.get("mode", "linear")
    form.attrs["mode"] = mode if mode == "nearest" else f"bi{mode}"


def _dft(b: Lowerer, form: Form) -> None:
    axis = constant(form.inputs.pop(), "its axis").item() if len(form.inputs) > 2 else -2
    form.attrs["axis"] = axis % form.inputs[0].rank if axis < 0 else axis


_SPELLED_BELOW: dict[str, tuple[int, Callable[[Lowerer, Form], None]]] = {
    **dict.fromkeys(("Hardmax", "LogSoftmax", "Softmax"), (13, _softmax)),
    "DFT": (20, _dft),
    "GridSample": (20, _grid_sample),
    "Resize": (13, _resize),
    "RoiAlign": (16, _roi_align),
    "ScatterElements": (11, _scatter),
}


def spell(b: Lowerer, node: Node) -> tuple[Schema, Form]:
    """The node at the target opset, or a refusal if that cannot say the same."""
    source = node.node
    form = Form(source.op_type, node.inputs, node.attrs)
    since, change = _SPELLED_BELOW.get(node.op_type, (0, None))
    if change is not None and b.target < since:
        change(b, form)
    schema = b.target_schema(form.op_type, source.domain)
    if schema is None:
        raise Refusal("this opset has no such operator")
    since, names = _INPUTS_SINCE.get(node.op_type, (0, ()))
    if b.target < since:
        _to_attributes(form, names, schema)
    while len(form.inputs) > schema.definition.min_input and form.inputs[-1] is None:
        form.inputs.pop()
    _drop_newer_attributes(b, source, form, schema)
    if b.target < _NEGATIVE_AXES_SINCE and not source.domain:
        _count_from_front(form, node)
    definition = schema.definition
    if len(form.inputs) > definition.max_input or count_outputs(source) > definition.max_output:
        raise Refusal("this opset lacks one of its inputs or outputs")
    return schema, form


def _to_attributes(form: Form, names: tuple[str, ...], schema: Schema) -> None:
    for index, (name, x) in enumerate(zip(names, form.inputs[1:], strict=False), 1):
        if x is not None and x.shape != (0,):
            array = constant(x, f"its input '{name}'")
            is_list = schema.attribute_types[name] == ir.AttributeType.INTS
            form.attrs[name] = array.ravel().tolist() if is_list else array.item()
        form.inputs[index] = None


def _drop_newer_attributes(b: Lowerer, source: ir.Node, form: Form, schema: Schema) -> None:
    own = find_schema(source.op_type, source.domain, b.opsets[source.domain])
    assert own is not None
    needed = []
    for name in form.attrs.keys() - schema.attribute_types.keys():
        value, formal = form.attrs.pop(name), own.definition.attributes.get(name)
        default = None if formal is None else formal.default_value
        if default is not None and default.type:
            is_default = value == attribute_value(default)
        else:
            is_default = name == "dilations" and set(value) <= {1}
        if not is_default and name not in _IDLE:
            needed.append(name)
    if needed:
        raise Refusal(f"this opset has no attribute {listing(sorted(needed))}")


def _count_from_front(form: Form, node: Node) -> None:
    for name in filter(form.attrs.__contains__, _AXES):
        axes = np.array(form.attrs[name], np.int64)
        if axes.min(initial=0) < 0 and not (form.op_type in ("OneHot", "TopK") and axes == -1):
            counted: Val = (
                node.outputs if form.op_type in ("OneHot", "Unsqueeze") else node.inputs
            )[0]
            form.attrs[name] = np.where(axes < 0, axes + counted.rank, axes).tolist()
