"""TensorFlowOpLayer, in which TensorFlow 2.0 to 2.3 stored an operator between layers."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.errors import Refusal
from modelport.graph import Builder, Val
from modelport.readers.keras.context import Context, op


@op("TensorFlowOpLayer")
def tensorflow_op_layer(
    b: Builder, *inputs: Val, layer: Context, node_def: Any, constants: Any = None
) -> Any:
    from google.protobuf import json_format

    from modelport.readers import tensorflow

    try:
        node = json_format.ParseDict(
            node_def, tensorflow.messages.NodeDef(), ignore_unknown_fields=True
        )
    except json_format.ParseError as error:
        raise Refusal(f"its operator is damaged: {error}") from error
    operands = list(inputs)
    # JSON has kept of the constants' types only whether they are floats.
    for index, value in sorted((int(index), value) for index, value in (constants or {}).items()):
        array = np.asarray(value)
        dtype = {"f": np.float32, "i": np.int32}.get(array.dtype.kind)
        is_like_input = array.dtype.kind == inputs[0].dtype.numpy().kind
        operands.insert(index, b.const(array, inputs[0].dtype if is_like_input else dtype))
    return tensorflow.apply_node(b, node, operands, layer.run.options)
