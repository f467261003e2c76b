"""Layers that a source spells in several steps become one, unless something reads the middle."""

import numpy as np
import pytest

import modelport
from modelport.ir import Builder
from modelport.ops.convolution import conv
from modelport.ops.dilation import BATCH_TO_SPACE, SPACE_TO_BATCH
from modelport.ops.layout import to_channels_first, to_channels_last
from tests.support import assert_same, floats, operators, run


def optimized(b, x, **options):
    model = modelport.convert(b, **options)
    assert_same(run(model, x), run(b, x))
    return operators(model)


def dilated(shape, padding="valid", shows_middle=False):
    b = Builder()
    x, blocks = b.input("x", "float32", shape), b.vector(2, 3)
    spread = SPACE_TO_BATCH(b, x, blocks, b.const([[2, 3], [3, 3]]))
    kernel = b.parameter("kernel", floats(4, 2, 3, 3))
    y = to_channels_last(b, conv(b, to_channels_first(b, spread), kernel, padding=padding))
    b.output(BATCH_TO_SPACE(b, y, blocks, b.const([[0, 1], [0, 0]])), "y")
    if shows_middle:
        b.output(-y, "middle")
    return b


@pytest.mark.parametrize("shape", [[1, 7, 6, 2], ["N", "H", "W", 2]])
def test_a_convolution_in_the_batch_is_dilated(shape):
    assert optimized(dilated(shape), floats(1, 7, 6, 2)) == {"Conv": 1, "Transpose": 2}


def test_a_dilated_convolution_takes_any_batch():
    model, x = modelport.convert(dilated([1, 7, 6, 2]), dynamic_batch=True), floats(3, 7, 6, 2)
    assert_same(run(model, x), run(dilated(x.shape), x))


@pytest.mark.parametrize("change", [{"padding": "same"}, {"shows_middle": True}], ids=str)
def test_another_convolution_stays_in_the_batch(change):
    found = optimized(dilated([1, 7, 6, 2], **change), floats(1, 7, 6, 2))
    assert found["Conv"] == 1 and found["Reshape"]


@pytest.mark.parametrize("shows_middle", [False, True])
def test_batch_norm_takes_the_scale_behind_it(shows_middle):
    b, ones = Builder(), np.ones(3, np.float32)
    x, mean = b.input("x", "float32", ["N", 3, 2]), b.buffer("mean", floats(3))
    y = b.BatchNormalization(x, ones, ones * 0, mean, b.buffer("variance", ones * 2))
    scale, shift = (b.parameter("weight", floats(3, seed=seed))[:, None] for seed in (1, 2))
    b.output(y * scale + shift, "y")
    if shows_middle:
        b.output(y, "middle")
    found = optimized(b, floats(2, 3, 2))
    assert (found["BatchNormalization"], found["Mul"] + found["Add"]) == (1, 2 * shows_middle)


@pytest.mark.parametrize(
    ("shape", "attrs"),
    [((), {}), ((4,), {"axis": 0}), ((6,), {}), ((4, 3), {"axis": -1, "block_size": 2})],
)
def test_a_quantised_weight_is_rearranged_as_integers(shape, attrs):
    b = Builder()
    levels = b.buffer("levels", (floats(4, 6) * 20).astype(np.int8))
    weight = b.DequantizeLinear(levels, abs(floats(*shape)), np.ones(shape, np.int8), **attrs)
    b.output(b.Gather(weight, b.input("ids", "int64", [1, 2])) @ b.transpose(weight, [1, 0]), "y")
    assert not optimized(b, np.int64([[3, -4]]))["Transpose"]


def test_dense_layers_leave_no_unit_axes_between_them():
    b = Builder()
    images = b.unsqueeze(b.input("x", "float32", ["N", 3]) @ b.const(floats(3, 3)), [-2, -1])
    joined = b.concat([b.Relu(images), b.Tanh(images * 2)], -3)
    b.output(b.squeeze(b.Softmax(joined, axis=1), [2, 3]), "y")
    assert not optimized(b, floats(2, 3)).keys() & {"Unsqueeze", "Squeeze", "Reshape"}


def test_the_result_of_a_loop_without_a_count_is_reversed():
    b = Builder()
    x = b.input("x", "float32", ["N", 3])
    [y] = b.loop(lambda step, y: (step < 2, [b.Tanh(y)], []), [x], condition=True)
    b.output(b.declare(y, shape=x.shape)[::-1], "y")
    assert optimized(b, floats(2, 3))["Loop"] == 1
