"""Windows that the standard defines and ONNX Runtime's kernels reject."""

from __future__ import annotations

from modelport.ir import DOUBLE, Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops.normalization import lrn_over_window
from modelport.ops.padding import window_of
from modelport.ops.pooling import average_pool_after_padding, max_pool_after_padding

padding_rules, lrn_rules = Rules(), Rules()


@padding_rules.on("Conv")
def _dilated_auto_pad(b: Builder, node: Node) -> Val | None:
    """It works out no padding for a dilated window."""
    (x, *weights), attrs = node.inputs, node.attrs
    if "kernel_shape" not in attrs:
        return None
    window, padding = window_of(attrs["kernel_shape"], attrs)
    if not window.is_dilated or not isinstance(padding, str):
        return None
    padded = b.pad(x, *window.amounts(b, x, padding), axes=window.axes)
    return b.Conv(padded, *weights, **attrs | {"auto_pad": None})


@padding_rules.on("MaxPool", "AveragePool")
def _pooling_pads(b: Builder, node: Node) -> Val | None:
    """Nor does it for pooling, where it also wants all pads below the kernel's size."""
    x, attrs = node.inputs[0], node.attrs
    window, padding = window_of(attrs["kernel_shape"], attrs)
    if isinstance(padding, str):
        is_rejected = window.is_dilated
    else:
        is_rejected = any(
            max(pad) >= size for pad, size in zip(padding, window.kernel, strict=True)
        )
    if not is_rejected or len(node.outputs) > 1:
        return None
    ceil_mode = bool(attrs.get("ceil_mode"))
    if node.op_type == "MaxPool":
        return max_pool_after_padding(b, x, window, padding, ceil_mode)
    count_padding = bool(attrs.get("count_include_pad"))
    return average_pool_after_padding(b, x, window, padding, ceil_mode, count_padding)


@lrn_rules.on("LRN")
def _lrn(b: Builder, node: Node) -> Val | None:
    """It takes only four axes of float32, an odd size, and no `alpha` or `beta` of 0."""
    x, attrs = node.inputs[0], node.attrs
    size, bias = attrs["size"], attrs.get("bias", 1.0)
    alpha, beta = attrs.get("alpha", 1e-4), attrs.get("beta", 0.75)
    if alpha == 0 or beta == 0:
        return b.Mul(x, float(bias**-beta))
    if x.shape is not None and x.rank != 4:
        return b.reshape(b.LRN(b.Reshape(x, [0, 0, -1, 1]), **attrs), b.shape(x))
    if size % 2 and x.value.dtype != DOUBLE:
        return None
    return lrn_over_window(b, x, [((size - 1) // 2, size // 2)], alpha, beta, bias)
