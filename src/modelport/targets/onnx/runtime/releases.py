"""The oldest ONNX Runtime that loads a model, from the CPU kernels that each release lists."""

from __future__ import annotations

from modelport.ir import graph as ir
from modelport.ir.program import Program
from modelport.ir.schemas import ML
from modelport.ir.traversal import all_nodes

# A release is the N of 1.N. Older ones than this were not examined.
_OLDEST = 16
_BY_OPSET = {20: 17, 21: 18, 22: 21, 23: 23, 24: 24, 25: 24, 26: 25, 27: 32, 28: 32}
_BY_ML_OPSET = {4: 17, 5: 18}
_BY_IR_VERSION = {10: 18, 11: 23, 12: 24, 13: 24, 14: 32}
_BY_OPERATOR = {"Gelu": 18, "QLinearMatMul": 20, "TreeEnsemble": 21, "DeformConv": 25}
_BY_OPERATOR["MultiHeadAttention"] = 21  # 1.20 misreads a mask that all heads share
# Kernels that came later than their operator: the release, the operators and their data's types.
_BY_TYPE = (
    (18, "IsInf IsNaN", "bfloat16"),
    (19, "Trilu", "bool"),
    (19, "Transpose", "int4 uint4"),
    (20, "ArgMax ArgMin", "int64"),
    (20, "ArgMin", "int8 uint8"),
    (20, "ReduceL1 ReduceL2 ReduceLogSum ReduceProd", "double"),
    (20, "ReduceMean", "int64"),
    (21, "Add Div Mul Sub", "int8 int16 uint8 uint16 uint32 uint64"),
    (21, "Equal Greater GreaterOrEqual Less LessOrEqual", "int8 int16 uint8 uint16 uint32 uint64"),
    (21, "DepthToSpace", "uint8"),
    (21, "Neg", "int16"),
    (23, "Cast", "int4 uint4"),
    (23, "SplitToSequence", "bool"),
    (24, "ConvInteger Max Min", "int8"),
    (24, "Max Min", "uint8"),
    (26, "TopK", "int8 int16 uint8"),
    (28, "DepthToSpace SpaceToDepth", "int8"),
    (28, "SpaceToDepth", "uint8"),
    (29, "Cos", "double"),
    (29, "Trilu", "int32"),
    (30, "LayerNormalization", "bfloat16"),
    (31, "Where", "int8 uint32"),
    (32, "BitShift", "uint16"),
    (32, "Pad", "bfloat16"),
)
_KERNELS = {
    (op_type, getattr(ir.DataType, name.upper())): release
    for release, op_types, types in _BY_TYPE
    for op_type in op_types.split()
    for name in types.split()
}


def oldest(program: Program) -> str | None:
    """None for a model that no known release loads by itself."""
    opsets = program.opset_imports
    is_known = set(opsets) <= {
        "",
        ML,
        "com.microsoft",
        *(f.domain for f in program.functions.values()),
    }
    if not is_known or opsets.get("", 0) > max(_BY_OPSET):
        return None
    # A domain that nothing uses is not written.
    has_ml = bool(program.functions) or any(n.domain == ML for n in all_nodes(program.graph))
    release = max(
        _BY_OPSET.get(opsets.get("", 0), _OLDEST),
        _BY_ML_OPSET.get(opsets[ML] if has_ml else 0, _OLDEST),
        _BY_IR_VERSION.get(program.ir_version, _OLDEST),
        *map(_first_with_kernel, all_nodes(program.graph)),
    )
    return f"ONNX Runtime 1.{release} or later"


def _first_with_kernel(node: ir.Node) -> int:
    if node.op_type == "TreeEnsemble" and "membership_values" in node.attributes:
        return 24  # earlier ones copy a subtree for each member of a set, and may never finish
    data = node.inputs[node.op_type == "Where"] if node.inputs else None
    dtype = None if data is None else data.dtype
    return _KERNELS.get((node.op_type, dtype), _BY_OPERATOR.get(node.op_type, _OLDEST))
