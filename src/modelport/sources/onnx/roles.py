"""What an ONNX file does not say: which constants are weights, and which symbols are equal."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from modelport.ir import graph as ir
from modelport.ir.annotations import Kind
from modelport.ir.symbolic import MAX_ELEMENTS
from modelport.ir.tensors import Tensor

# The inputs that training changes, whatever their size.
_TRAINED = {
    **dict.fromkeys(("BatchNormalization", "Conv", "ConvTranspose", "Gemm"), (1, 2)),
    **dict.fromkeys(("GroupNormalization", "InstanceNormalization", "LayerNormalization"), (1, 2)),
    **dict.fromkeys(("MatMul", "PRelu", "RMSNormalization"), (1,)),
    **dict.fromkeys(("GRU", "LSTM", "RNN"), (1, 2, 3, 7)),
}
# Operators whose inputs after the first are settings.
_CONFIGURED = {
    *("Clip", "DequantizeLinear", "Dropout", "OneHot", "Pad", "Pow", "QLinearConv"),
    *("QLinearMatMul", "QuantizeLinear", "Resize", "STFT", "Upsample"),
}
_PLACEHOLDER = re.compile(
    r"(?i)none|null|unk(nown)?_*|dyn(amic)?(_?(dim|axis|axes))?|any|[\W_]*|-\d+"
)


def kind_of(value: ir.Value, tensor: Tensor, is_stored: bool) -> Kind:
    """`is_stored` says that the constant is where this file keeps its weights."""
    untrained: Kind = "literal" if tensor.size <= MAX_ELEMENTS else "buffer"
    if not tensor.dtype.is_floating_point():
        return untrained
    uses = [(node.op_type, index) for node, index in value.uses()]
    if any(op_type == "BatchNormalization" and index > 2 for op_type, index in uses):
        return "buffer"
    if any(index in _TRAINED.get(op_type, ()) for op_type, index in uses):
        return "parameter"
    is_setting = all(op_type in _CONFIGURED and index for op_type, index in uses)
    return "parameter" if is_stored and tensor.size > 1 and not is_setting else untrained


def untrusted_symbols(inputs: Sequence[ir.Value]) -> set[str]:
    """The names of dimensions that only mean "any size", and promise no equality."""
    found = set()
    for value in inputs:
        counts = Counter(dim for dim in value.shape or () if isinstance(dim, str))
        found |= {
            name
            for name, count in counts.items()
            if count > 1 or name.startswith("?") or _PLACEHOLDER.fullmatch(name)
        }
    return found
