import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import modelport
from modelport import Builder
from modelport.ir import FLOAT
from modelport.ops.layout import to_channels_first, to_channels_last
from tests.support import assert_same, floats, operators, run


def conv(b, x, channels=4):
    kernel = b.parameter("kernel", floats(channels, x.size(-1), 3, 3) / 6)
    return to_channels_last(b, b.Conv(to_channels_first(b, x), kernel, pads=[1] * 4))


STEPS = [
    lambda b, x, y: conv(b, x),
    lambda b, x, y: b.Relu(x),
    lambda b, x, y: x + b.parameter("bias", floats(x.size(-1))),
    lambda b, x, y: x * b.parameter("scale", floats(x.size(-2), 1)),
    lambda b, x, y: 2 - x / 3,
    lambda b, x, y: x + y if x.shape == y.shape else x,
    lambda b, x, y: b.concat([x, y], -1) if x.dims[:3] == y.dims[:3] else x,
    lambda b, x, y: x * b.Sigmoid(b.ReduceMean(x, [1, 2])),
    lambda b, x, y: x - b.unsqueeze(b.ReduceMax(x, [1], keepdims=0), [1]),
    lambda b, x, y: b.pad(x, [1, 0], [2, 1], axes=[1, 2]),
    lambda b, x, y: b.pad(x, [1], [0], axes=[3], value=1.0),
    lambda b, x, y: x[:, ::-1, ::2],
    lambda b, x, y: b.Softmax(x, axis=-1),
    lambda b, x, y: b.Gather(x, [0, 0, -1], axis=2),
    lambda b, x, y: b.Tile(x, [1, 1, 2, 1]),
    lambda b, x, y: b.transpose(x, [0, 2, 1, 3]),
    lambda b, x, y: b.reshape(x, b.dim(x, 0), x.dims[2], x.dims[1], -1),
    lambda b, x, y: b.split(x, [1, x.size(-1) - 1], -1)[1] if x.size(-1) > 1 else x,
    lambda b, x, y: x + b.cast(b.ArgMax(x, axis=1) * 0 + b.dim(x, 0), FLOAT),
    lambda b, x, y: to_channels_last(
        b, b.MaxPool(to_channels_first(b, x), kernel_shape=[2, 2], pads=[1, 1, 0, 0])
    ),
    lambda b, x, y: to_channels_last(
        b, b.AveragePool(to_channels_first(b, x), kernel_shape=[3, 3], pads=[1] * 4)
    ),
]


@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(st.sampled_from(STEPS), st.integers(0, 9), st.integers(0, 9), st.booleans()),
        min_size=2,
        max_size=10,
    )
)
def test_random_networks_compute_the_same_with_no_more_transposes(program):
    b = Builder()
    values = [b.input("x", FLOAT, ["N", 5, 6, 3])]
    for step, back, other, is_output in program:
        values.append(step(b, values[-1 - back % 3 % len(values)], values[other % len(values)]))
        if is_output:
            b.output(values[-1])
    b.output(values[-1])
    optimized, x = modelport.convert(b), floats(2, 5, 6, 3)
    assert_same(run(optimized, x), run(b, x))
    assert operators(optimized)["Transpose"] <= operators(b)["Transpose"]


def residual():
    b = Builder()
    x = b.Relu(conv(b, b.input("x", FLOAT, ["N", 5, 6, 3]) / 255) + floats(4))
    b.output(b.Relu(conv(b, x) * floats(4) + x), "y")
    return b


def test_only_the_ends_keep_a_transpose():
    assert operators(modelport.convert(residual())) == {
        "Transpose": 2,
        "Div": 1,
        "Conv": 2,
        "Relu": 2,
        "Add": 1,
    }


def test_channels_first_ends_need_none():
    model, x = (
        modelport.convert(residual(), inputs_as_nchw="x", outputs_as_nchw=["y"]),
        floats(2, 5, 6, 3),
    )
    assert "Transpose" not in operators(model)
    assert [(p.name, p.shape) for p in (*model.inputs, *model.outputs)] == [
        ("x", ("N", 3, 5, 6)),
        ("y", ("N", 4, 5, 6)),
    ]
    assert_same(run(model, np.moveaxis(x, 3, 1)), [np.moveaxis(run(residual(), x)[0], 3, 1)])
