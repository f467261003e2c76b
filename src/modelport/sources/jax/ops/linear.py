"""Products and convolutions."""

from __future__ import annotations

from collections.abc import Sequence
from string import ascii_letters
from typing import Any

import numpy as np

from modelport.ir import DOUBLE, INT32, Builder, Val
from modelport.ops import complex_numbers
from modelport.ops.einsum import einsum
from modelport.ops.fourier import Complex
from modelport.ops.rearranging import flip
from modelport.ops.windows import general_conv
from modelport.sources.jax.interpreter import COMPLEX, Site, op


@op("dot_general")
@COMPLEX.op("dot_general")
def dot_general(
    b: Builder,
    x: Any,
    y: Any,
    *,
    site: Site,
    lhs_batching_dimensions: Sequence[int],
    rhs_batching_dimensions: Sequence[int],
    lhs_contracting_dimensions: Sequence[int],
    rhs_contracting_dimensions: Sequence[int],
) -> Val | Complex:
    pairs = dict(zip(rhs_batching_dimensions, lhs_batching_dimensions, strict=True))
    pairs |= zip(rhs_contracting_dimensions, lhs_contracting_dimensions, strict=True)

    def times(x: Val, y: Val) -> Val:
        left = ascii_letters[: x.rank]
        right = "".join(ascii_letters[pairs.get(axis, x.rank + axis)] for axis in range(y.rank))
        result = [left[axis] for axis in lhs_batching_dimensions]
        result += [label for label in left + right if (label in left) != (label in right)]
        return einsum(b, f"{left},{right}->{''.join(result)}", [x, y])

    dtype = site.dtype()
    if dtype in complex_numbers.COMPLEX_TYPES:
        x, y = (complex_numbers.astype(b, z, dtype) for z in (x, y))
        return complex_numbers.product(times, x, y)
    wide = INT32 if dtype.name == "BOOL" else dtype
    return b.cast(times(b.cast(x, wide), b.cast(y, wide)), dtype)


@op("dot")
def dot(b: Builder, x: Val, y: Val, *, site: Site) -> Val:
    return b.cast(x, site.dtype()) @ b.cast(y, site.dtype())


@op("convolution", "dynamic_conv")
def convolution(
    b: Builder,
    x: Val,
    kernel: Val,
    amounts: Val | None = None,
    *,
    site: Site,
    input_batch_dimension: int,
    input_feature_dimension: int,
    input_spatial_dimensions: Sequence[int],
    kernel_input_feature_dimension: int,
    kernel_output_feature_dimension: int,
    kernel_spatial_dimensions: Sequence[int],
    output_batch_dimension: int,
    output_feature_dimension: int,
    output_spatial_dimensions: Sequence[int],
    feature_group_count: int,
    batch_group_count: int,
    window_strides: Sequence[int] = (),
    padding: Any = (),
    lhs_dilation: Sequence[int] = (),
    rhs_dilation: Sequence[int] = (),
    window_reversal: Sequence[bool] = (),
) -> Val:
    dtype = site.dtype()
    wide = dtype if dtype.is_floating_point() else DOUBLE  # ONNX convolves only floats
    order = [input_batch_dimension, input_feature_dimension, *input_spatial_dimensions]
    x = b.transpose(b.cast(x, wide), order)
    order = [kernel_output_feature_dimension, kernel_input_feature_dimension]
    kernel = b.transpose(b.cast(kernel, wide), [*order, *kernel_spatial_dimensions])
    if any(window_reversal):
        kernel = flip(b, kernel, (np.flatnonzero(window_reversal) + 2).tolist())
    pads = np.ravel(padding).tolist() if amounts is None else site.sizes(b.reshape(amounts, -1))
    pads = pads or [0] * 2 * (x.rank - 2)
    y = general_conv(
        b,
        x,
        kernel,
        pads[::2],
        pads[1::2],
        strides=window_strides,
        input_dilations=lhs_dilation,
        dilations=rhs_dilation,
        groups=feature_group_count,
        batch_groups=batch_group_count,
    )
    order = [output_batch_dimension, output_feature_dimension, *output_spatial_dimensions]
    y = b.transpose(y, np.argsort(order).tolist())
    return y if wide == dtype else b.cast(b.cast(y, "int64"), dtype)
