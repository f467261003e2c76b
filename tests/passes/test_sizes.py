"""What PyTorch's exporters compute about shapes, layer after layer."""

import numpy as np
import pytest

import modelport
from modelport.ir import FLOAT, Builder
from tests.support import assert_same, floats, operators, run


def cleaned(b, *feeds):
    model = modelport.convert(b)
    for x in feeds:
        assert_same(run(model, x), run(b, x))
    return operators(model)


def test_sizes_are_read_once():
    b = Builder()
    x = -b.input("x", FLOAT, ["N", "S", 4])
    for _ in range(3):
        x = b.Relu(x) + b.cast(b.arange(b.Gather(b.Shape(x), 1)), FLOAT)[:, None]
    b.output(x)
    found = cleaned(b, floats(2, 3, 4))
    assert (found["Shape"], found["Range"]) == (1, 1)


def test_a_slice_of_positions_keeps_the_length():
    b = Builder()
    x = b.input("x", FLOAT, ["N", "S", 4])
    positions = b.slice(b.parameter("positions", floats(5, 4)), 0, b.dim(x, 1), 0)
    assert positions.dims[0] != "S"
    assert (x + positions).dims == b.Expand(positions, b.shape(x)).dims == x.dims
    single = b.slice(b.parameter("single", floats(1, 4)), 0, b.dim(x, 1), 0)
    assert (x + single).dims[1] != "S"


def test_expand_keeps_what_is_known_of_its_sizes():
    b = Builder()
    x = b.input("x", FLOAT, ["N", 1, 4])
    sizes = b.vector(b.dim(x, 0), 3, -1)
    assert b.Expand(x, b.Where(b.Equal(sizes, -1), 1, sizes)).dims == ("N", 3, 4)
    assert b.Expand(x, b.Where(b.Equal(sizes, 2), 1, b.vector(5, 3, 1))).dims[0] != 5


@pytest.mark.parametrize("turned", [False, True])
def test_a_dense_layer_needs_no_merged_rows(turned):
    b = Builder()
    x = b.input("x", FLOAT, ["N", "S", 2, 2])
    weight = b.parameter("weight", floats(3, 4) if turned else floats(4, 3))
    y = b.Gemm(b.Reshape(x, [-1, 4]), weight, b.parameter("bias", floats(3)), transB=int(turned))
    b.output(b.reshape(y, b.shape(x, 0, 2), 3))
    assert cleaned(b, floats(2, 5, 2, 2)) == {"Reshape": 1, "MatMul": 1, "Add": 1}


def test_a_transpose_needs_no_merged_matrices():
    b = Builder()
    x = b.input("x", FLOAT, ["N", 2, "S", 4])
    turned = b.transpose(b.reshape(x, -1, b.shape(x, 2)), [0, 2, 1])
    b.output(b.reshape(turned, b.shape(x, 0, 2), 4, b.dim(x, 2)))
    assert cleaned(b, floats(3, 2, 5, 4)) == {"Transpose": 1}


def test_slices_of_other_axes_are_one():
    b = Builder()
    x = b.input("x", FLOAT, ["N", 6])
    b.output(x[1:][:, ::-2][:, 1:])
    assert cleaned(b, floats(3, 6), np.zeros((0, 6), np.float32)) == {"Slice": 2}
