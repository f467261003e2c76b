"""Keras 2's operations that are one operator of TensorFlow, and so are left to its reader."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.sources.keras.context import WAYS_OUT, Context, op
from modelport.sources.keras.layers.convolution import per_axis
from modelport.sources.keras.operands import promoted, tensor


@op("tf.nn.bias_add")
def bias_add(
    b: Builder, x: Val, bias: Any, *, layer: Context, data_format: str | None = None
) -> Val:
    return layer.tensorflow("BiasAdd", *promoted(b, x, bias), data_format=data_format or "NHWC")


@op("tf.nn.max_pool2d", "tf.nn.avg_pool2d", "tf.nn.avg_pool")
def pool(
    b: Builder,
    x: Val,
    *,
    layer: Context,
    op_type: str,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
) -> Val:
    if x.rank != 4 or not isinstance(padding, str):
        raise Refusal(f"only images with VALID or SAME padding are supported. {WAYS_OUT}")

    def on_all_axes(sizes: Any) -> list[int]:
        if np.size(sizes) == 4:
            return list(sizes)
        return [1, 1, *per_axis(sizes, 2)] if data_format == "NCHW" else [1, *per_axis(sizes, 2), 1]

    return layer.tensorflow(
        "MaxPool" if "max" in op_type else "AvgPool",
        x,
        ksize=on_all_axes(ksize),
        strides=on_all_axes(1 if strides is None else strides),
        padding=padding,
        data_format=data_format or "NHWC",
    )


@op("tf.nn.local_response_normalization", harmless=["name"])
def local_response(b: Builder, x: Val, *, layer: Context, **settings: Any) -> Val:
    return layer.tensorflow("LRN", x, **settings)


@op("tf.image.extract_patches", harmless=["name"])
def patches(b: Builder, x: Val, *, layer: Context, sizes: list[int], **settings: Any) -> Val:
    return layer.tensorflow("ExtractImagePatches", x, ksizes=sizes, **settings)


@op("tf.image.resize_bilinear", "tf.image.resize_nearest_neighbor", harmless=["name"])
def resize(b: Builder, x: Val, size: Any, *, layer: Context, op_type: str, **settings: Any) -> Val:
    name = "ResizeBilinear" if op_type.endswith("bilinear") else "ResizeNearestNeighbor"
    return layer.tensorflow(name, x, tensor(b, size), **settings)


@op("TensorFlowOpLayer")
def tensorflow_op_layer(
    b: Builder, *inputs: Val, layer: Context, node_def: Any, constants: Any = None
) -> Any:
    """How TensorFlow 2.0 to 2.3 stored any operator between layers."""
    from modelport.formats.protobuf import parse_json
    from modelport.sources.tensorflow import reader as tensorflow

    try:
        node = parse_json(tensorflow.messages.NodeDef, node_def)
    except ValueError as error:
        raise Refusal(f"its operator is damaged: {error}") from error
    operands = list(inputs)
    # JSON has kept of the constants' types only whether they are floats.
    for index, value in sorted((int(index), value) for index, value in (constants or {}).items()):
        array = np.asarray(value)
        dtype = {"f": np.float32, "i": np.int32}.get(array.dtype.kind)
        is_like_input = array.dtype.kind == inputs[0].dtype.numpy().kind
        operands.insert(index, b.const(array, inputs[0].dtype if is_like_input else dtype))
    return tensorflow.apply_node(b, node, operands, layer.run.options)
