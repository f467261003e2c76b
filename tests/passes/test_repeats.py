"""Upsampling and transposed convolution come out as one node each, whatever the image's size."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import modelport
from tests.support import assert_same, floats, operators, run


def traced(model, shape):
    return tf.function(lambda x: model(x), input_signature=[tf.TensorSpec(shape)])


@pytest.mark.parametrize("size", [(None, None), (4, 6)], ids=["open", "fixed"])
@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
def test_a_decoder_needs_no_arithmetic_on_shapes(package, size):
    layers, x = package.layers, package.Input((*size, 3))
    y = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(2, 3, padding="same")(x)))
    ways = [
        layers.UpSampling2D((2, 3)),
        layers.UpSampling2D((2, 3), interpolation="bilinear"),
        layers.Conv2DTranspose(2, 4, (2, 3), padding="same"),
        layers.Conv2DTranspose(2, (2, 3), (2, 3)),
    ]
    model = package.Model(x, layers.Conv2D(1, 1)(layers.Concatenate()([way(y) for way in ways])))
    converted = modelport.convert(traced(model, [None, *size, 3]))
    for shape in [(2, 4, 6, 3), (1, 7, 1, 3)][: 1 if size[0] else 2]:
        assert_same(run(converted, floats(*shape)), [model(floats(*shape))])
    counts = operators(converted)
    assert (counts["Resize"], counts["ConvTranspose"]) == (2, 2)
    assert counts.total() == 10


@pytest.mark.parametrize("axis", [1, 2, 3])
def test_other_repeats_stay(axis):
    function = traced(lambda x: tf.repeat(tf.tanh(x), 2, axis), [None, 3, 2, 4])
    converted, x = modelport.convert(function), floats(2, 3, 2, 4)
    assert_same(run(converted, x), [np.tanh(x).repeat(2, axis)])
    assert "Resize" not in operators(converted)


@pytest.mark.parametrize("half_pixel", [False, True])
@pytest.mark.parametrize("factor", [2, 3, 41])
def test_nearest_multiples_of_an_open_size(factor, half_pixel):
    def grow(x):
        size = tf.shape(x)[1:3] * [1, factor]
        return tf.raw_ops.ResizeNearestNeighbor(images=x, size=size, half_pixel_centers=half_pixel)

    converted, x = modelport.convert(traced(grow, [1, None, None, 1])), floats(1, 2, 97, 1)
    assert_same(run(converted, x), [grow(x)], 0, 0)
