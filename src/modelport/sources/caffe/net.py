"""Builds the graph of a net, layer by layer."""

from __future__ import annotations

import inspect
from typing import Any

from modelport.core.errors import ModelportError, listing, quoted
from modelport.ir import FLOAT, Builder, Val
from modelport.ir.program import Program
from modelport.sources.caffe import CaffeOptions
from modelport.sources.caffe.ops.common import caffe
from modelport.sources.caffe.prototxt import Layer, plain
from modelport.sources.caffe.schema import PARAMS
from modelport.sources.caffe.weights import Blobs, Store
from modelport.sources.caffe.wiring import Blob, Step, is_for_training, plan

# Layers whose attributes are not in the `*_param` of their own name.
_PARAM_OF = {
    **dict.fromkeys(("ConvolutionDepthwise", "DepthwiseConvolution"), "convolution"),
    **dict.fromkeys(("Deconvolution", "Im2col"), "convolution"),
    **dict.fromkeys(("LSTM", "RNN"), "recurrent"),
    "Normalize": "norm",
}


def build(name: str, layers: list[Layer], options: CaffeOptions) -> Program:
    b, wiring = Builder(name), plan(layers, options)
    store = Store.of(layers, options.weights)
    shapes = {blob: _input_shape(blob, options) for blob in wiring.inputs}
    if unshaped := [blob.name for blob, shape in shapes.items() if shape is None]:
        raise ModelportError(
            f"the prototxt gives no shape for {listing(unshaped)}. "
            f"Give it with --inputs, as in {quoted(unshaped[0] + '[1,3,224,224]')}."
        )
    values = {blob: b.input(blob.name, FLOAT, shape) for blob, shape in shapes.items()}
    first_lines = {layer.type: layer.line for layer in reversed(layers)}
    for step in wiring.steps:
        with b.layer(step.layer.name):
            bottoms = [values[blob] for blob in step.bottoms]
            unknown = _why_unknown(step.layer, first_lines[step.layer.type])
            tops = _apply(b, step, bottoms, Blobs(b, store, step.layer), options, unknown)
        for blob, y in zip(step.tops, tops, strict=True):
            values.setdefault(blob, y)
    taken = {blob.name for blob in wiring.inputs}
    for blob in wiring.outputs:
        is_changed_input = blob.name in taken and blob not in shapes
        b.output(values[blob], f"{blob.name}_out" if is_changed_input else blob.name)
    if wiring.left_out:
        names = listing(layer.name for layer in wiring.left_out)
        b.note(f"Left out {names}: the outputs are what they score, before any softmax of theirs.")
    for blob in wiring.inputs:
        if blob == blob.step.tops[0] and "transform_param" in blob.step.layer.params:
            b.note(f"Apply the transform_param of {blob.step.layer.place} before feeding it.")
    return b.finish()


def _input_shape(blob: Blob, options: CaffeOptions) -> Any:
    """Caffe reshapes a net to any input, so a shape that is asked for replaces the declared one."""
    if (asked := options.inputs.get(blob.name)) is not None:
        return asked
    layer, index = blob.step.layer, blob.step.tops.index(blob)
    if layer.type == "MemoryData":
        sizes = layer.params.get("memory_data_param", {})
        names = ("batch_size",) if index else ("batch_size", "channels", "height", "width")
        return [sizes[name] for name in names] if sizes.keys() >= set(names) else None
    shapes = layer.params.get("input_param" if layer.type == "Input" else "dummy_data_param", {})
    shapes = shapes.get("shape", [])
    if len(shapes) not in (0, 1, len(layer.tops)):
        raise ModelportError(f"{layer.place} has {len(layer.tops)} tops and {len(shapes)} shapes")
    if not shapes:
        return None
    return [dim if dim > 0 else None for dim in shapes[index % len(shapes)].get("dim", ())]


def _why_unknown(layer: Layer, line: int) -> str:
    if is_for_training(layer):
        return "this layer serves training. Ask for the blob that it scores"
    where = f" (first in line {line})" if line else ""
    return f"this type of layer{where} is not supported. modelport.register can add it"


def _apply(
    b: Builder, step: Step, bottoms: list[Val], blobs: Blobs, options: CaffeOptions, unknown: str
) -> list[Val]:
    layer = step.layer
    if step.fault:
        return [b.refuse(layer.type, step.fault)] * len(layer.tops)
    attrs = _attributes(b, layer, is_fork=options.caffe_proto is not None)
    context = {"blobs": blobs, "tops": len(layer.tops), "phase": layer.phase}
    result = caffe.apply(b, layer.type, bottoms, attrs, context, unknown)
    tops = list(result) if isinstance(result, (list, tuple)) else [result]
    if result is b.poison:
        return tops * len(layer.tops)
    if len(tops) != len(layer.tops):
        reason = f"it gives {len(tops)} tops, and the prototxt names {len(layer.tops)}"
    elif blobs.used < len(blobs) and not caffe.is_added(layer.type):
        reason = f"its weights do not fit: it takes {blobs.used} blobs, and {len(blobs)} are saved"
    else:
        return tops
    return [b.refuse(layer.type, reason)] * len(layer.tops)


def _attributes(b: Builder, layer: Layer, *, is_fork: bool) -> dict[str, Any]:
    """The fields of the layer's own `*_param`. A user's function gets those of every one."""
    wanted = f"{_PARAM_OF.get(layer.type, layer.type.lower())}param"
    fields = layer.schema.fields if layer.schema else ()
    own = next((f for f in fields if f.name.replace("_", "") == wanted and f.message_type), None)
    attrs: dict[str, Any] = {}
    for key, value in layer.params.items():
        if isinstance(value, dict) and (caffe.is_added(layer.type) or (own and key == own.name)):
            attrs |= value
        elif key.removesuffix("_param") not in PARAMS or is_fork:
            attrs[key] = value  # a fork's layer may read it, so the registry must judge
        elif caffe.find(layer.type):
            b.note(f"The {key} of {layer.place} has no effect, here or in Caffe.")
    if is_fork and own and own.message_type and (operator := caffe.find(layer.type)):
        # The fork's defaults outrank ours, except where None stands for "not set".
        keywords = inspect.signature(operator.function).parameters
        for described in own.message_type.fields:
            keyword = keywords.get(described.name)
            is_scalar = not described.is_repeated and described.message_type is None
            if not keyword or keyword.default is None or not is_scalar:
                continue
            if described.has_default_value or keyword.default is keyword.empty:
                attrs.setdefault(described.name, plain(described, described.default_value))
    return attrs
