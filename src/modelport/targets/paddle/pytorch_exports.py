"""Restores what training needs, and what PyTorch's ONNX exporters leave out."""

from __future__ import annotations

import re

from modelport.ir import Node, Val
from modelport.ir.editing import Editor, Rules
from modelport.ops.training import unbiased

rules = Rules()

_WEIGHT = re.compile(r"\w+(\.\w+)+|onnx::(Conv|ConvTranspose|MatMul|GRU|LSTM|RNN|PRelu)_\d+")


@rules.on("Identity")
def _own_copy(b: Editor, node: Node) -> Val | None:
    """The TorchScript exporter stores equal weights once. In training they must part again."""
    x, y = node.inputs[0], node.outputs[0]
    if x.producer or not x.is_const or not x.dtype.is_floating_point():
        return None
    if y.value.is_graph_output() or not _WEIGHT.fullmatch(name := y.name):
        return None
    make = b.buffer if name.endswith((".running_mean", ".running_var")) else b.parameter
    copy = make(name, x.value.const_value)
    b.rename(copy.value, name)
    return copy


@rules.on("BatchNormalization")
def _bessel(b: Editor, node: Node) -> None:
    unbiased(node.inputs[4])
