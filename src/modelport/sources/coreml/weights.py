"""The weights of a layer: float32, float16, or 1 to 8 bits by a line or a table."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from modelport.core.errors import Refusal
from modelport.ir import FLOAT, Array, Builder, Val, tensors
from modelport.sources.coreml.common import unpack_bits
from modelport.sources.coreml.schema import chosen


def _stored(params: Any) -> tuple[bytes, int]:
    """The bytes, and how many bits each value takes."""
    if params.floatValue:
        return b"".join(params.floatValue), 32
    if data := params.float16Value:
        return data, 16
    return params.int8RawValue or params.rawValue, min(params.quantization.numberOfBits, 9)


def stored_values(params: Any) -> Array:
    """Weights of no known shape, as a vector. Bytes without a quantisation stay bytes."""
    data, bits = _stored(params)
    return (
        array("weights", params, [len(data) * 8 // bits]) if bits else np.frombuffer(data, np.uint8)
    )


def _check(name: str, params: Any, shape: Sequence[int], axis: int) -> None:
    if params is None:
        raise Refusal(f"its {name} is missing")
    (data, bits), count = _stored(params), math.prod(shape)
    if not count or bits in (0, 9) or len(data) != -(-count * bits // 8):
        raise Refusal(f"its {name} of {len(data)} bytes does not fit the shape {list(shape)}")
    kind, table = chosen(params.quantization)
    if bits > 8 or (kind == "lookupTableQuantization" and len(table.floatValue) == 2**bits):
        return
    channels = (0, 1, shape[axis])
    if (
        kind != "linearQuantization"
        or len(table.scale) not in channels[1:]
        or len(table.bias) not in channels
    ):
        raise Refusal(f"the quantisation of its {name} does not fit the shape {list(shape)}")


def _decode(params: Any, shape: Sequence[int], axis: int) -> Array:
    data, bits = _stored(params)
    if bits > 8:
        return np.frombuffer(data, f"<f{bits // 8}").astype(np.float32, copy=False).reshape(shape)
    codes = unpack_bits(np.frombuffer(data, np.uint8), bits, math.prod(shape), high_first=True)
    codes = codes.reshape(shape).view(np.uint8 if params.rawValue else np.int8)
    kind, table = chosen(params.quantization)
    if kind == "lookupTableQuantization":
        return np.asarray(np.array(table.floatValue, np.float32)[codes])
    scale, bias = (
        np.array(values or [0], np.float32).reshape(-1, *[1] * (len(shape) - 1 - axis))
        for values in (table.scale, table.bias)
    )
    return np.asarray(codes * scale + bias)


def array(name: str, params: Any, shape: Sequence[int]) -> Array:
    _check(name, params, shape, 0)
    return _decode(params, shape, 0)


def weight(
    b: Builder,
    name: str,
    params: Any,
    shape: Sequence[int],
    *,
    axis: int = 0,
    is_buffer: bool = False,
) -> Val:
    """A weight that is decoded later. It may have a scale for each entry of `axis`."""
    _check(name, params, shape, axis)
    if params.HasField("quantization"):
        b.note("Compressed weights were expanded to float32.")
    tensor = tensors.lazy(partial(_decode, params, shape, axis), FLOAT, shape)
    return (b.buffer if is_buffer else b.parameter)(b.scoped(name), tensor)


def vector(b: Builder, name: str, params: Any, channels: Any) -> Val:
    """One value for each channel, or one for all."""
    data, bits = _stored(params)
    is_single = len(data) == -(-bits // 8) and (bits > 4 or channels == 1)
    count = channels if isinstance(channels, int) else len(data) * 8 // max(bits, 1)
    return weight(b, name, params, [1 if is_single else count])
