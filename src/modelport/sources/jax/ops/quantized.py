"""Between quantised integers and the reals that they stand for."""

from __future__ import annotations

from modelport.ir import DOUBLE, FLOAT, Builder, Val
from modelport.ops.layout import per_channel
from modelport.sources.jax.interpreter import Site, op
from modelport.sources.jax.quantization import Quantization


def _has_nodes(q: Quantization) -> bool:
    return q.storage in ("int8", "uint8", "int16", "uint16") and q.real == "float32"


def _parameters(b: Builder, q: Quantization, x: Val) -> list[Val]:
    """For ONNX's own nodes, or else as reals that broadcast."""
    shape = () if q.axis is None else (-1,)
    scale, zero_point = q.scales.reshape(shape), q.zero_points.reshape(shape)
    if _has_nodes(q):
        return [b.const(scale, FLOAT), b.const(zero_point, q.storage)]
    parts = [b.const(scale.astype(q.real), DOUBLE), b.const(zero_point, DOUBLE)]
    return [part if q.axis is None else per_channel(b, part, x.rank, q.axis) for part in parts]


@op("uniform_dequantize")
def dequantize(b: Builder, x: Val, *, site: Site) -> Val:
    q = site.operation.operands[0].quantization
    if q is None:
        return x
    scale, zero_point = _parameters(b, q, x)
    if _has_nodes(q):
        return b.DequantizeLinear(x, scale, zero_point, axis=q.axis)
    return b.cast((b.cast(x, DOUBLE) - zero_point) * scale, q.real)


@op("uniform_quantize")
def quantize(b: Builder, x: Val, *, site: Site) -> Val:
    x, q = dequantize(b, x, site=site), site.operation.results[0].quantization
    assert q is not None  # jaxlib has checked the types
    (scale, zero_point), (low, high) = _parameters(b, q, x), q.limits
    if not _has_nodes(q):
        return b.cast(b.Round(b.Clip(b.cast(x, DOUBLE) / scale + zero_point, low, high)), q.storage)
    y = b.QuantizeLinear(x, scale, zero_point, axis=q.axis)
    return y if high - low + 1 == 2**y.dtype.bitwidth else b.Clip(y, low, high)
