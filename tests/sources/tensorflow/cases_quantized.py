"""TensorFlow 1's eight-bit operators, which must give the same levels."""

import numpy as np
import tensorflow as tf

from tests.sources.tensorflow.harness import batch, case, raw
from tests.support import floats

ops = tf.raw_ops
IMAGES = batch(floats(2, 7, 6, 3) * 4)
WINDOW = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}


def _quantized(x):
    return tf.quantization.quantize(x, tf.reduce_min(x), tf.reduce_max(x), tf.quint8, "MIN_FIRST")


def _call(function, *tensors, **attrs):
    """The inputs are all the levels, and then the range of each."""
    inputs = [x[0] for x in tensors] + [end for x in tensors for end in x[1:]]
    return function.__wrapped__(*inputs, **attrs)


def _real(x):
    return tf.quantization.dequantize(*x, mode="MIN_FIRST")


def _narrowed(x):
    low, high = _call(ops.RequantizationRange, x)
    return ops.Requantize.__wrapped__(*x, low, high, tf.quint8)


def _network(x):
    kernel, bias, matrix = map(_quantized, (floats(3, 3, 3, 4), floats(4), floats(5, 16)))
    y = _call(ops.QuantizedConv2D, _quantized(x), kernel, strides=[1, 2, 2, 1], padding="SAME")
    y = _call(ops.QuantizedBiasAdd, _narrowed(y), bias, out_type=tf.qint32)
    y = _call(ops.QuantizedRelu, _call(ops.QuantizeDownAndShrinkRange, y, out_type=tf.quint8))
    y = _call(ops.QuantizedMaxPool, y, **WINDOW)
    y = ops.QuantizedReshape(tensor=y[0], shape=[-1, 16], input_min=y[1], input_max=y[2])
    y = _call(ops.QuantizedMatMul, y, matrix, transpose_b=True)
    return [*y, _real(y)]


def _arithmetic(x):
    x, row, single = _quantized(x), _quantized(floats(3)), _quantized(np.float32([0.7]))
    other = _narrowed(_call(ops.QuantizedMul, x, row))
    levels, lows, highs = zip(x, other, strict=True)
    return [
        _call(ops.QuantizedAdd, x, other),
        _call(ops.QuantizedAdd, x, row),
        _call(ops.QuantizedAdd, x, single),
        _call(ops.QuantizedAvgPool, x, **WINDOW),
        _call(ops.QuantizedRelu6, x),
        ops.QuantizedConcat(concat_dim=3, values=levels, input_mins=lows, input_maxes=highs),
    ]


CASES = [
    case("quantized network", _network, IMAGES),
    case("quantized arithmetic", _arithmetic, IMAGES),
    raw("QuantizeV2", IMAGES, -3.0, 5.0, T=tf.quint8),
    raw("QuantizeV2", IMAGES, 2.0, 2.0, T=tf.qint8),
    raw("QuantizeV2", IMAGES, -3.0, 5.0, T=tf.qint16, mode="MIN_FIRST"),
    raw("QuantizeV2", IMAGES, [-1.0, -9, 0], [2.0, 3, 4], T=tf.qint8, mode="SCALED", axis=3),
]
