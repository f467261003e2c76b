"""Padding and window arithmetic, against TensorFlow, over random geometry."""

import numpy as np
import tensorflow as tf
from hypothesis import assume, given
from hypothesis import strategies as st

from modelport import Builder
from modelport.ir import FLOAT, INT64
from modelport.ops import convolution, pooling, resize
from modelport.ops.layout import to_channels_first, to_channels_last
from modelport.ops.padding import pad_symmetric
from tests.support import assert_same, floats, run


def pairs(high, low=1):
    return st.tuples(st.integers(low, high), st.integers(low, high))


PADDING = st.sampled_from(["same", "valid"])


def converted(x, dynamic, function):
    b = Builder()
    source = b.input("x", FLOAT, [None, None, None, x.shape[3]] if dynamic else x.shape)
    y = b.output(to_channels_last(b, function(b, to_channels_first(b, source))), "y")
    [result] = run(b, x)
    assert all(
        isinstance(dim, str) or dim == size for dim, size in zip(y.dims, result.shape, strict=True)
    )
    return result


def fits(size, kernel, dilations=(1, 1)):
    return all(n > (k - 1) * d for n, k, d in zip(size, kernel, dilations, strict=True))


@given(pairs(9), pairs(4), pairs(5), pairs(3), PADDING, st.booleans())
def test_conv(size, kernel, strides, dilations, padding, dynamic):
    assume(padding == "same" or fits(size, kernel, dilations))
    x, w = floats(1, *size, 2), floats(*kernel, 2, 3)
    window = {"strides": strides, "dilations": dilations, "padding": padding}
    got = converted(
        x, dynamic, lambda b, v: convolution.conv(b, v, b.const(w.transpose(3, 2, 0, 1)), **window)
    )
    assert_same(got, tf.nn.conv2d(x, w, strides, padding.upper(), dilations=dilations))


@given(pairs(9), pairs(4), pairs(5), PADDING, st.booleans())
def test_conv_transpose(size, kernel, strides, padding, dynamic):
    assume(padding == "same" or fits(size, kernel))
    w = floats(*kernel, 2, 3)
    x = floats(*tf.nn.conv2d(floats(1, *size, 2), w, strides, padding.upper()).shape)
    window = {"strides": strides, "sizes": size, "padding": padding}
    got = converted(
        x,
        dynamic,
        lambda b, v: convolution.conv_transpose(b, v, b.const(w.transpose(3, 2, 0, 1)), **window),
    )
    assert_same(got, tf.nn.conv2d_transpose(x, w, [1, *size, 2], strides, padding.upper()))


@given(pairs(9), pairs(5), pairs(5), PADDING, st.booleans(), st.booleans())
def test_pooling(size, kernel, strides, padding, is_max, dynamic):
    assume(padding == "same" or fits(size, kernel))
    ours, theirs = (
        (pooling.max_pool, tf.nn.max_pool2d) if is_max else (pooling.average_pool, tf.nn.avg_pool2d)
    )
    x = floats(1, *size, 2) - 3
    got = converted(x, dynamic, lambda b, v: ours(b, v, kernel, strides=strides, padding=padding))
    assert_same(got, theirs(x, kernel, strides, padding.upper()))


@given(
    pairs(14),
    pairs(45),
    st.sampled_from([(False, False), (True, False), (False, True)]),
    st.booleans(),
)
def test_nearest_picks_tensorflows_pixels(size, target, flags, dynamic):
    x, (corners, half) = floats(1, *size, 1), flags
    got = converted(
        x,
        dynamic,
        lambda b, v: resize.resize_nearest(b, v, target, align_corners=corners, half_pixel=half),
    )
    assert_same(
        got,
        tf.raw_ops.ResizeNearestNeighbor(
            images=x, size=target, align_corners=corners, half_pixel_centers=half
        ),
    )


@given(pairs(3, 0), pairs(3, 0), st.booleans())
def test_symmetric_padding(before, after, at_run_time):
    b, x = Builder(), floats(3, 4)
    source, first = b.input("x", FLOAT, [None, 4]), b.input("before", INT64, [2])
    b.output(pad_symmetric(b, source, first if at_run_time else before, after), "y")
    assert_same(
        run(b, x, np.int64(before)), [np.pad(x, np.transpose([before, after]), "symmetric")]
    )
