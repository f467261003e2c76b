"""Checks a graph as a runtime does when it loads one, with only what the file tells it."""

from __future__ import annotations

from collections.abc import Sequence

import onnx

from modelport.core.errors import ModelportError, printable
from modelport.ir.schemas import ML
from modelport.ir.tensors import Tensor


def require_loadable(skeleton: onnx.ModelProto, weights: Sequence[tuple[str, Tensor]]) -> None:
    """`skeleton` lacks its large `weights`, of which inference needs only types and shapes."""
    if any(opset.domain == ML for opset in skeleton.opset_import):
        return  # trees lie in attributes, which inference would copy several times
    inputs = skeleton.graph.input
    count, declared = len(inputs), {x.name for x in inputs}
    inputs.extend(
        onnx.helper.make_tensor_value_info(name, tensor.dtype, tensor.shape)
        for name, tensor in weights
        if name not in declared
    )
    try:
        onnx.shape_inference.infer_shapes(skeleton, check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError as error:
        raise ModelportError(
            f"no runtime would load the result: {printable(str(error).splitlines()[0])}\n"
            "If the model's inputs have unknown shapes, give them with --inputs."
        ) from error
    finally:
        del inputs[count:]
