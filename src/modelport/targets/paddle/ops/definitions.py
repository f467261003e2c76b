"""Operators that are written as the standard defines them, in terms of others."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Val
from modelport.ir.functions import expand
from modelport.ir.val import PIN_HINT
from modelport.targets.paddle.code import Code, Operand, op


@op("AffineGrid", "Attention", "BlackmanWindow", "CausalConvWithState")
@op("CenterCropPad", "DynamicQuantizeLinear", "GeGLU", "GroupedMatMul", "HammingWindow")
@op("HannWindow", "LinearAttention", "LogCumSumExp", "MeanVarianceNormalization")
@op("NegativeLogLikelihoodLoss", "Pack", "RMSNormalization", "RotaryEmbedding", "SequenceMap")
@op("Shrink", "SoftmaxCrossEntropyLoss", "SwiGLU", "Unpack")
def by_definition(c: Code, *inputs: Operand, **attrs: Any) -> list[Val | None]:
    results = expand(c.b, c.node)
    if results is None:
        if any(x and x.shape is None for x in inputs):
            raise Refusal(f"the ranks of its inputs must be known. {PIN_HINT}")
        raise Refusal("the standard gives no definition for this case")
    return results
