"""Any chain of layers and rearrangements computes the same once its layout has been chosen."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import modelport
from modelport.ir import FLOAT
from tests.support import assert_same, floats, run
from tests.targets.onnx.precision.networks import relative_error
from tests.targets.tflite.support import ported

GIVEN = floats(2, 3, 4, 5)


def convolved(b, x, draw):
    if x.rank not in (3, 4) or not isinstance(x.dims[1], int):
        return x
    size, width = draw(st.sampled_from([1, 3])), draw(st.sampled_from([1, 4]))
    kernel = b.parameter("w", floats(width, x.dims[1], *[size] * (x.rank - 2)) / 3)
    return b.Conv(x, kernel, floats(width), pads=[size // 2] * 2 * (x.rank - 2))


def pooled(b, x, draw):
    if x.rank not in (3, 4):
        return x
    attrs = {"kernel_shape": [2] * (x.rank - 2), "pads": [0] * (x.rank - 2) + [1] * (x.rank - 2)}
    return b.node(draw(st.sampled_from(["MaxPool", "AveragePool"])), x, **attrs)[0]


def dense(b, x, draw):
    if x.rank < 2 or not all(isinstance(size, int) for size in x.dims[1:]):
        return x
    flat = b.Flatten(x)
    return flat @ b.parameter("m", floats(flat.size(1), 3) / 4) + floats(3)


def axis_of(x, draw):
    return draw(st.integers(0, x.rank - 1))


def squeezed(b, x, draw):
    units = [axis for axis, size in enumerate(x.dims) if size == 1]
    return b.squeeze(x, [draw(st.sampled_from(units))]) if units and x.rank > 1 else x


STEPS = [
    *[convolved] * 3,
    pooled,
    dense,
    squeezed,
    lambda b, x, draw: b.transpose(x, draw(st.permutations(range(x.rank)))),
    lambda b, x, draw: b.unsqueeze(x, [draw(st.integers(0, x.rank))]) if x.rank < 5 else x,
    lambda b, x, draw: b.ReduceMean(x, [axis_of(x, draw)]),
    lambda b, x, draw: b.Softmax(x, axis=axis_of(x, draw)),
    lambda b, x, draw: b.concat([x, b.Tanh(x)], axis_of(x, draw)),
    lambda b, x, draw: b.slice(x, 0, 2, axis_of(x, draw)),
    lambda b, x, draw: b.pad(x, [1], [0], axes=[axis_of(x, draw)]),
    lambda b, x, draw: b.Relu(x) + x * 0.5,
    lambda b, x, draw: b.Clip(x + 1.0, 0.0, 6.0),
]


@st.composite
def networks(draw):
    b = modelport.Builder()
    is_open = draw(st.lists(st.booleans(), min_size=3, max_size=3))
    batch, height, width = (name if own else None for name, own in zip("NHW", is_open, strict=True))
    x = b.input("x", FLOAT, [batch or 2, 3, height or 4, width or 5])
    seen = [x := convolved(b, x, draw)]
    for step in draw(st.lists(st.sampled_from(STEPS), min_size=2, max_size=8)):
        seen.append(x := step(b, x, draw))
    b.output(x, "y")
    b.output(draw(st.sampled_from(seen)), "z")
    return b


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("layout")


@settings(max_examples=120, deadline=None, derandomize=True)
@given(networks())
def test_any_network(folder, b):
    assert_same(ported(b, folder).predict(GIVEN), run(b, GIVEN))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(networks())
def test_any_network_in_int8(folder, b):
    want = run(b, GIVEN)
    assume(all(np.std(y) > 0.1 for y in want))
    got = ported(b, folder, int8="static", data=GIVEN).predict(GIVEN)
    assert max(map(relative_error, got, want)) < 0.1
