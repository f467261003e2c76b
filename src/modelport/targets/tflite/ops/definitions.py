"""Operators that are written in terms of others, as the standard or `passes` defines them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import (
    Node,
    Val,
)
from modelport.ir.functions import expand
from modelport.ir.val import PIN_HINT
from modelport.ops import linalg
from modelport.passes.definitions import (
    contraction,
    elementwise,
    indexing,
    loops,
    sampling,
    shapes,
    windows,
)
from modelport.targets.tflite.selector import Selector, layer, op

_BY_NODE: dict[str, Callable[[Selector, Node], Any]] = {
    "CumProd": loops.running,
    "Erf": elementwise.erf,
    "EyeLike": shapes.eye,
    "GatherElements": indexing.gather_elements,
    "IsInf": elementwise.is_inf,
    "OneHot": indexing.one_hot,
    "ReverseSequence": indexing.reverse_sequence,
    "ScatterElements": indexing.scatter_elements,
    "TensorScatter": indexing.tensor_scatter,
    "Trilu": shapes.triangle,
}
_LAYERS_BY_NODE: dict[str, Callable[[Selector, Node], Any]] = {
    "DFT": contraction.dft,
    "Einsum": contraction.einsum,
    "GridSample": sampling.grid_sample,
    "Scan": loops.scan,
    "STFT": contraction.stft,
}
_BY_INPUTS: dict[str, Callable[..., Val]] = {
    "AffineGrid": sampling.affine_grid,
    "BitShift": elementwise.shift,
    "Col2Im": windows.col2im,
    "DeformConv": sampling.deformable_convolution,
    "Det": linalg.det,
    "GlobalAveragePool": windows.global_average,
    "GlobalLpPool": windows.global_norm,
    "GlobalMaxPool": windows.global_maximum,
    "Hardmax": indexing.hardmax,
    "MaxUnpool": windows.max_unpool,
    "RoiAlign": sampling.roi_align,
}


@op(*_BY_NODE)
@layer(*_LAYERS_BY_NODE)
def by_node(b: Selector, *inputs: Val, op_type: str, **attrs: Any) -> Any:
    return (_BY_NODE | _LAYERS_BY_NODE)[op_type](b, b.current)


@layer(*_BY_INPUTS)
def by_inputs(b: Selector, *inputs: Val, op_type: str, **attrs: Any) -> Val:
    return _BY_INPUTS[op_type](b, *inputs, **attrs)


@op("BlackmanWindow", "CastLike", "Celu", "DynamicQuantizeLinear", "GeGLU", "HammingWindow")
@op("HannWindow", "LogCumSumExp", "Pack", "ReduceL1", "ReduceL2", "ReduceLogSum")
@op("ReduceSumSquare", "Shrink", "Softsign", "SwiGLU", "Swish", "ThresholdedRelu", "Unpack")
@layer("Attention", "CausalConvWithState", "CenterCropPad", "GroupedMatMul")
@layer("LinearAttention", "MeanVarianceNormalization", "NegativeLogLikelihoodLoss")
@layer("RMSNormalization", "RotaryEmbedding", "SoftmaxCrossEntropyLoss")
def by_standard(b: Selector, *inputs: Val, **attrs: Any) -> list[Val | None]:
    results = expand(b, b.current)
    if results is None:
        if any(x and x.shape is None for x in inputs):
            raise Refusal(f"the ranks of its inputs must be known. {PIN_HINT}")
        raise Refusal("the standard gives no definition for this case")
    return results
