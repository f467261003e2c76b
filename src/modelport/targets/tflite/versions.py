"""The lowest version of each operator that serves. A runtime refuses one that it does not know."""

from __future__ import annotations

from collections.abc import Iterator

from modelport.ir import (
    BFLOAT16,
    BOOL,
    DOUBLE,
    FLOAT,
    FLOAT16,
    INT8,
    INT16,
    INT32,
    INT64,
    STRING,
    UINT8,
    UINT16,
    UINT32,
    DataType,
)
from modelport.ir import graph as ir
from modelport.targets.tflite.grids import GRID
from modelport.targets.tflite.kernels import KERNELS


def _each(names: str, versions: dict[DataType, int]) -> dict[str, dict[DataType, int]]:
    return dict.fromkeys(names.split(), versions)


# The version that brought each type of data. Any other type has been there from the first.
_BY_TYPE = {
    **_each("AVERAGE_POOL_2D BATCH_MATMUL CONCATENATION DEPTH_TO_SPACE LOGISTIC", {INT8: 2}),
    **_each("MAXIMUM MAX_POOL_2D MEAN MINIMUM MIRROR_PAD PAD RELU6 RESIZE_BILINEAR", {INT8: 2}),
    **_each("RESIZE_NEAREST_NEIGHBOR SOFTMAX SPACE_TO_DEPTH SPLIT_V TANH", {INT8: 2}),
    **_each("SQUARED_DIFFERENCE TRANSPOSE_CONV", {INT8: 2}),
    **_each("BROADCAST_TO CONV_2D DEPTHWISE_CONV_2D TILE", {INT8: 3}),
    **_each("ADD SUB", {INT8: 2, INT64: 4}),
    **_each("EQUAL NOT_EQUAL", {STRING: 3}),
    **_each("GATHER TRANSPOSE", {INT8: 2, BOOL: 3}),
    **_each("GELU RELU", {INT8: 2, UINT8: 2}),
    "CAST": {UINT32: 2, INT8: 3, UINT16: 4, DOUBLE: 5, FLOAT16: 5, BFLOAT16: 7},
    "DEQUANTIZE": {INT8: 2, INT16: 3, FLOAT16: 3},
    "FILL": {BOOL: 2},
    "FLOOR_DIV": {FLOAT: 2},
    "FULLY_CONNECTED": {INT8: 4},
    "GATHER_ND": {BOOL: 5},
    "MUL": {INT8: 2, INT64: 5},
    "RANGE": {INT64: 2},
    "SPLIT": {INT8: 2, INT32: 3},
    "SQUEEZE": {STRING: 2},
    "STRIDED_SLICE": {INT8: 2, BOOL: 3, STRING: 5},
}
# The version that brought more than four axes.
_BY_RANK = {"PAD": 4, "PADV2": 4, "STRIDED_SLICE": 4, "TRANSPOSE": 4}
_BY_BROADCAST_RANK = {"DIV": 2, "MAXIMUM": 3, "MINIMUM": 3, "SUB": 3}


def version_of(node: ir.Node) -> int:
    name = node.op_type
    data = [x for x in node.inputs[KERNELS[name].data] if x is not None]
    typed = [*data[:1], *node.outputs] if name == "CAST" else data[:1]
    versions = [_BY_TYPE.get(name, {}).get(x.dtype, 1) for x in typed if x.dtype]
    if any(len(x.shape or ()) > 4 for x in data):
        versions.append(_BY_RANK.get(name, 1))
        if data[0].shape != data[-1].shape:
            versions.append(_BY_BROADCAST_RANK.get(name, 1))
    return max([*versions, *_by_feature(node, data)], default=1)


def _by_feature(node: ir.Node, data: list[ir.Value]) -> Iterator[int]:
    def has(option: str, usual: object = 0) -> bool:
        return option in node.attributes and node.attributes[option].value != usual

    grids = [GRID.of(x) for x in data]
    is_hybrid = len(data) > 1 and data[0].dtype == FLOAT and data[1].dtype == INT8
    is_per_channel = any(grid and grid.axis is not None for grid in grids)
    match node.op_type:
        case "BROADCAST_TO":
            yield 2
        case "CONV_2D":
            x, kernel = (value.shape for value in data[:2])
            if x and kernel and isinstance(x[-1], int) and x[-1] != kernel[-1]:
                yield 6
            if is_hybrid:
                yield 5 if is_per_channel else 2
        case "DEPTHWISE_CONV_2D" if has("dilation_h", 1) or has("dilation_w", 1):
            yield 2
        case "DEQUANTIZE" if is_per_channel and data[0].dtype == INT8:
            yield 5
        case "FULLY_CONNECTED":
            if has("keep_num_dims"):
                yield 5
            if is_hybrid:
                yield 12 if is_per_channel else 9
        case "MUL" if grids[0] and grids[1] and (result := GRID.of(node.outputs[0])):
            if grids[0].step * grids[1].step >= result.step:
                yield 3
        case "QUANTIZE" if node.outputs[0].dtype == INT16:
            yield 2
        case "RESIZE_BILINEAR" if has("half_pixel_centers"):
            yield 3
        case "RESIZE_NEAREST_NEIGHBOR" if has("half_pixel_centers") or has("align_corners"):
            yield 3
        case "TRANSPOSE" if len(data[0].shape or ()) > 5:
            yield 6
        case "TRANSPOSE_CONV":
            if len(data) > 2:
                yield 3
            if has("activation", "NONE"):
                yield 4
