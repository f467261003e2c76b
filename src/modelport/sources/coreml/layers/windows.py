"""Convolution and pooling."""

from __future__ import annotations

from typing import Any

from modelport.core.errors import Refusal
from modelport.ir import Builder, Val
from modelport.ops.axes import axis_of
from modelport.sources.coreml.common import MIL, Ints, on_images, op
from modelport.sources.coreml.ops import linear
from modelport.sources.coreml.schema import label
from modelport.sources.coreml.weights import weight

_POOLS = {"MAX": MIL + "max_pool", "AVERAGE": MIL + "avg_pool", "L2": MIL + "l2_pool"}
_CONVOLUTIONS = {False: MIL + "conv", True: MIL + "conv_transpose"}
_SIDES = ("Depth", "Height", "Width")
_FACES = ("Front", "Back", "Top", "Bottom", "Left", "Right")


def borders(amounts: Any) -> list[int]:
    """Top, bottom, left and right."""
    edges = () if amounts is None else amounts.borderAmounts
    if len(edges) not in (0, 2):
        raise Refusal("its borders must be given for height and width")
    return [n for edge in edges for n in (edge.startEdgeSize, edge.endEdgeSize)] or [0] * 4


def _padding(valid: Any, same: Any) -> dict[str, Any]:
    if same is None:
        return {"pad_type": "custom", "pad": borders(valid and valid.paddingAmounts)}
    is_lower = label(same, "asymmetryMode") == "TOP_LEFT_HEAVY"
    return {"pad_type": "same_lower" if is_lower else "same"}


def _kernel(
    b: Builder, params: Any, outputs: int, inputs: int, sizes: Ints, groups: int, transposed: bool
) -> Val:
    if transposed:
        return weight(b, "weight", params, [inputs, outputs // groups, *sizes], axis=1)
    return weight(b, "weight", params, [outputs, inputs, *sizes])


@op("convolution")
def convolution(
    b: Builder,
    x: Val,
    kernel: Val | None = None,
    *,
    outputChannels: int = 0,
    kernelChannels: int = 0,
    nGroups: int = 0,
    kernelSize: Ints = (3, 3),
    stride: Ints = (1, 1),
    dilationFactor: Ints = (1, 1),
    valid: Any = None,
    same: Any = None,
    isDeconvolution: bool = False,
    hasBias: bool = False,
    weights: Any = None,
    bias: Any = None,
    outputShape: Ints = (),
) -> Val:
    if isDeconvolution and max(dilationFactor) > 1 and not outputShape:
        # coremltools relies on the dilation, and then gives the output's shape as well.
        raise Refusal("Core ML's definition and its tools differ on dilating a deconvolution")
    groups = nGroups or 1
    filters = kernel or _kernel(
        b, weights, outputChannels, kernelChannels, kernelSize, groups, isDeconvolution
    )
    offsets = weight(b, "bias", bias, [outputChannels]) if hasBias else None
    attrs = _padding(valid, same)
    attrs |= {"strides": stride, "dilations": dilationFactor, "groups": groups}
    attrs |= {"op_type": _CONVOLUTIONS[isDeconvolution]}
    return on_images(
        b,
        x,
        lambda y: linear.conv(b, y, filters, offsets, output_shape=[0, 0, *outputShape], **attrs),
    )


def _window_3d(given: dict[str, int], padding: str) -> dict[str, Any]:
    return {
        "strides": [given.get(f"stride{side}", 0) for side in _SIDES],
        "pad_type": padding,
        "pad": [given.get(f"customPadding{face}", 0) for face in _FACES],
    }


@op("convolution3d")
def convolution3d(
    b: Builder,
    x: Val,
    *,
    outputChannels: int,
    inputChannels: int,
    weights: Any,
    nGroups: int = 0,
    hasBias: bool = False,
    bias: Any = None,
    paddingType: str = "CUSTOM",
    isDeconvolution: bool = False,
    outputShape: Ints = (),
    **window: int,
) -> Val:
    """`window` has the kernel, stride and dilation of each side, and the padding of each face."""
    groups, sizes = nGroups or 1, [window.get(f"kernel{side}", 0) for side in _SIDES]
    inputs = inputChannels if isDeconvolution else inputChannels // groups
    return linear.conv(
        b,
        x,
        _kernel(b, weights, outputChannels, inputs, sizes, groups, isDeconvolution),
        weight(b, "bias", bias, [outputChannels]) if hasBias else None,
        op_type=_CONVOLUTIONS[isDeconvolution],
        dilations=[window.get(f"dilation{side}", 1) for side in _SIDES],
        groups=groups,
        output_shape=[0, 0, *outputShape],
        **_window_3d(window, paddingType),
    )


@op("pooling")
def pooling(
    b: Builder,
    x: Val,
    *,
    type: str = "MAX",
    kernelSize: Ints = (3, 3),
    stride: Ints = (1, 1),
    valid: Any = None,
    same: Any = None,
    includeLastPixel: Any = None,
    avgPoolExcludePadding: bool = False,
    globalPooling: bool = False,
) -> Val:
    if globalPooling and type == "L2":
        return b.ReduceL2(x, [axis_of(x, -2), axis_of(x, -1)])
    if globalPooling:
        return on_images(b, x, lambda y: global_pooling(b, y, type=type))
    attrs = _padding(valid, same)
    attrs |= {"op_type": _POOLS[type], "strides": stride}
    attrs["exclude_padding_from_average"] = avgPoolExcludePadding
    if includeLastPixel is not None:
        height, width = includeLastPixel.paddingAmounts or (0, 0)
        attrs |= {"pad": [height, height, width, width], "ceil_mode": True}
    return on_images(b, x, lambda y: linear.pool(b, y, kernel_sizes=kernelSize, **attrs))


@op("pooling3d")
def pooling3d(
    b: Builder,
    x: Val,
    *,
    type: str = "MAX",
    paddingType: str = "CUSTOM",
    countExcludePadding: bool = False,
    **window: int,
) -> Val:
    return linear.pool(
        b,
        x,
        op_type=_POOLS[type],
        kernel_sizes=[window.get(f"kernel{side}", 0) for side in _SIDES],
        exclude_padding_from_average=countExcludePadding,
        **_window_3d(window, paddingType),
    )


@op("globalPooling3d")
def global_pooling(b: Builder, x: Val, *, type: str = "MAX") -> Val:
    return b.GlobalMaxPool(x) if type == "MAX" else b.GlobalAveragePool(x)
