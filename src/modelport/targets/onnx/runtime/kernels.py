"""Casts around the types that the standard allows and ONNX Runtime has no CPU kernel for."""

from __future__ import annotations

from functools import cache

from modelport.core.errors import Refusal
from modelport.ir import widening
from modelport.ir.builder import Builder
from modelport.ir.editing import Rules
from modelport.ir.schemas import find_schema
from modelport.ir.types import DOUBLE, FLOAT, FLOAT16, INT64, UINT64, DataType, type_name
from modelport.ir.val import Node, Val

_NUMBERS = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float double"

# The types of the first input that have a kernel. The runtime itself computes float16 in float32.
_TABLE = {
    "float": "Acos Acosh Asin Asinh Atan Atanh AveragePool Col2Im Conv ConvTranspose Cosh Det Elu "
    "Erf GRU Gelu GlobalAveragePool GlobalLpPool GlobalMaxPool HardSigmoid HardSwish Hardmax "
    "InstanceNormalization LRN LSTM LeakyRelu LpPool MaxRoiPool MaxUnpool Mean "
    "MeanVarianceNormalization Mish Multinomial PRelu RNN Selu Sinh Softplus Softsign Tan "
    "ThresholdedRelu",
    "float double": "BatchNormalization Ceil Cos DFT Dropout Exp Floor Gemm GridSample Log "
    "LogSoftmax LpNormalization Reciprocal RoiAlign STFT Sigmoid Sin Softmax Sqrt Sum Tanh",
    "int32 int64 float double": "CumSum Einsum Pow ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp "
    "ReduceMean ReduceProd ReduceSum ReduceSumSquare",
    _NUMBERS: "Abs Add Div Greater GreaterOrEqual Less LessOrEqual Mod Mul Sub",
    f"{_NUMBERS} bool string": "Equal Expand Size Tile",
    "int8 int32 int64 uint8 float double": "ArgMax ArgMin",
    "bool int8 int32 int64 uint8 float double": "ReduceMax ReduceMin",
    "int8 int32 int64 uint8 uint32 uint64 float double": "Clip Max Min",
    "int8 uint8 float double": "DepthToSpace MaxPool SpaceToDepth",
    "int32 int64 uint32 uint64 float double": "MatMul",
    "int8 int16 int32 int64 float double": "Neg",
    "bool int32 int64 uint8 float": "NonZero",
    "bool int8 int32 int64 uint8 uint32 uint64 float double": "Pad",
    "int8 int32 float double": "Relu",
    "int8 int32 uint8 float": "Resize",
    "int8 int16 int32 int64 uint8 float double": "TopK",
    "bool int32 int64 float double": "Trilu",
    "int8 int64 float double string": "Unique",
    "int8 int32 int64 uint8 uint32 float double string": "Where",
}


def _by_operator(table: dict[str, str]) -> dict[str, frozenset[DataType]]:
    return {
        op_type: frozenset(getattr(DataType, name.upper()) for name in types.split())
        for types, op_types in table.items()
        for op_type in op_types.split()
    }


KERNELS = {op_type: types | {FLOAT16} for op_type, types in _by_operator(_TABLE).items()}
# Where older versions of an operator have fewer kernels: the first opset with all, and those.
_OLDER = {
    "Clip": (12, {FLOAT, FLOAT16}),
    "DepthToSpace": (11, {FLOAT, FLOAT16, DOUBLE}),
    "GridSample": (20, {FLOAT, FLOAT16}),
    **dict.fromkeys(("Max", "MaxPool", "Min"), (8, {FLOAT, FLOAT16})),
}
# Runtimes that read no later opset than this, as ONNX Runtime 1.8, lack these kernels as well.
OLD_RUNTIME = 14
_OLD_GAPS = _by_operator(
    {
        "int8 int16 uint8 uint16 uint32": "Add ArgMax ArgMin DepthToSpace Div Equal Greater "
        "GreaterOrEqual Less LessOrEqual Mul SpaceToDepth Sub TopK",
        "int8 uint8": "Max Min",
        "int8 uint32": "Where",
        "int32 uint32": "Clip",
        "int16": "Neg",
    }
)
# The first opset at which an operator has no kernel at all.
_MISSING_FROM = {
    **dict.fromkeys(("GlobalLpPool", "MaxRoiPool", "Multinomial", "RoiAlign"), 22),
    "Bernoulli": 22,
    **dict.fromkeys(("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"), 22),
    "Swish": 25,
    **dict.fromkeys(("DequantizeLinear", "QuantizeLinear"), 28),
    **dict.fromkeys(("Optional", "OptionalGetElement", "OptionalHasElement"), 28),
}
# These never look at the values, so a round trip through int64 keeps a uint64.
_BLIND = {"Trilu", "Where"}

rules = Rules()


def has_kernel(op_type: str, opset: int) -> bool:
    return opset < _MISSING_FROM.get(op_type, opset + 1)


def varies_by_opset(op_type: str) -> bool:
    """Whether ONNX Runtime may lack a kernel that the standard promises."""
    return op_type in KERNELS or op_type in _MISSING_FROM


@cache
def kernel_types(op_type: str, opset: int, allowed: frozenset[DataType]) -> frozenset[DataType]:
    """Those of the types that the standard allows which have a kernel at this opset."""
    since, fewer = _OLDER.get(op_type, (0, allowed))
    found = allowed & (fewer if opset < since else KERNELS.get(op_type, allowed))
    return found - _OLD_GAPS.get(op_type, frozenset()) if opset <= OLD_RUNTIME else found


@rules.on(*KERNELS)
def _cast_around(b: Builder, node: Node) -> list[Val] | None:
    op_type, inputs = node.op_type, node.inputs
    schema = find_schema(op_type, "", b.opsets[""])
    if schema is None:
        return None
    variable = schema.input_variable(op_type == "Where")
    supported = kernel_types(op_type, b.opsets[""], schema.allowed[variable])
    dtype = widening.misfits(schema, inputs, {variable: supported}).get(variable)
    if dtype is None:
        return None
    lacks = f"ONNX Runtime has no {type_name(dtype)} kernel for {op_type}"
    target = widening.wider(dtype, supported)
    if dtype == UINT64 and op_type in _BLIND:
        target = INT64
    elif dtype == DOUBLE:
        raise Refusal(f"{lacks}. Export the model in float32")
    if target is None:
        b.note(f"{lacks}, so the model needs another runtime.")
        return None
    casts = dict.fromkeys(_tied(schema.input_variables, op_type, variable), (dtype, target))
    return widening.with_casts(b, schema, inputs, node.attrs, len(node.outputs), casts)


def _tied(variables: tuple[str, ...], op_type: str, variable: str) -> tuple[str, ...]:
    """The type variables that the kernel needs to be one type."""
    return variables if op_type in ("BatchNormalization", "Pow", "GridSample") else (variable,)
