"""What a person would call the result of an operator. Others go on under their operand's name."""

_ROLES = {
    "ArgMax ArgMin NonMaxSuppression NonZero": "indices",
    "Attention": "context",
    "Concat ConcatFromSequence": "joined",
    "ConstantOfShape": "filled",
    "Cos": "cos",
    "Einsum Gemm MatMul": "product",
    "Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual": "mask",
    "If": "result",
    "Loop Scan": "state",
    "RandomNormal RandomNormalLike RandomUniform RandomUniformLike": "noise",
    "Range": "indices",
    "ReduceMax": "largest",
    "ReduceMean": "mean",
    "ReduceMin": "smallest",
    "ReduceSum": "total",
    "Shape": "shape",
    "Sin": "sin",
    "Softmax": "probabilities",
    "Split": "part",
    "TopK": "top",
}
ROLES = {op_type: role for op_types, role in _ROLES.items() for op_type in op_types.split()}
