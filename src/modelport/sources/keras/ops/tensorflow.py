"""The layer that embeds a node of TensorFlow, and so is left to its reader."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.sources.keras.context import Context, op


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
