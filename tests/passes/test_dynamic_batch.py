import numpy as np
import pytest

import modelport
from modelport.ir import FLOAT
from tests.support import assert_same, floats, operators, run

SAMPLE = (4, 6)
W = floats(6, 6)


def recurrent(b, x, n):
    weights = floats(1, 8, 6), floats(1, 8, 2)
    zeros = np.zeros((1, n, 2), np.float32)
    steps = b.Reshape(x, [4, 1, 6]) if n == 1 else b.Transpose(x, perm=[1, 0, 2])
    _, h = b.node("LSTM", steps, *weights, None, None, zeros, zeros, hidden_size=2, outputs=2)
    return b.Squeeze(h, [0])


def loop(b, x, n):
    def body(step, state, items):
        following = b.Tanh(state @ W + b.Gather(x, step, axis=1))
        return None, [following, b.SequenceInsert(items, following)], [following]

    last, items, stacked = b.loop(body, [b.full([n, 6], 0.0), b.SequenceEmpty()], trips=4)
    joined = b.declare(b.ConcatFromSequence(items, axis=1, new_axis=1), shape=[n, 4, 6])
    return joined + b.Transpose(stacked, perm=[1, 0, 2]) + b.Unsqueeze(last, [1])


def scan(b, x, n):
    with b.subgraph() as body:
        total = b.input("total", FLOAT, [n, 6]) + b.input("item", FLOAT, [n, 6])
        b.output(total), b.output(-total)
    axes = {"scan_input_axes": [1], "scan_output_axes": [1], "num_scan_inputs": 1}
    return b.node("Scan", b.full([n, 6], 1.0), x, outputs=2, body=body, **axes)[1]


def heads(b, x, n):
    split = b.Reshape(b.Transpose(b.Reshape(x, [n, 4, 2, 3]), perm=[0, 2, 1, 3]), [n * 2, 4, 3])
    scores = split @ b.Transpose(split, perm=[0, 2, 1]) + np.tile(floats(2, 4, 4), (n, 1, 1))
    return b.Reshape(b.Softmax(scores) @ split, [n, -1])


def image(b, x, n):
    y = b.Conv(b.Reshape(x, [n, 1, 4, 6]), floats(2, 1, 3, 3))
    y = b.Pad(b.Resize(y, None, None, [n, 2, 4, 8]), [0, 0, 1, 1] * 2)
    return b.Flatten(b.MaxPool(y, kernel_shape=[2, 2]))


FREED = {
    "reshape": lambda b, x, n: b.Reshape(x, [n, 24]),
    "reshape with -1": lambda b, x, n: b.Reshape(x, [n, -1, 2]),
    "merged rows": lambda b, x, n: b.Reshape(b.Gemm(b.Reshape(x, [n * 4, 6]), W), [n, 4, 6]),
    "rows as output": lambda b, x, n: b.Reshape(x, [-1, 3]),
    "class token": lambda b, x, n: b.concat([b.Expand(W[None, :1], [n, 1, 6]), x], 1),
    "slice": lambda b, x, n: b.Slice(x, [0, 1], [n, 3]),
    "expand": lambda b, x, n: b.Tile(b.Expand(x[:, :1], [n, 3, 6]), [1, 2, 1]),
    "reduce": lambda b, x, n: b.Squeeze(b.ReduceMax(b.Transpose(x, perm=[1, 0, 2]), [0]), [0]),
    "embedding": lambda b, x, n: b.Gather(W, b.ArgMax(x, axis=2, keepdims=0)),
    "picks": lambda b, x, n: b.GatherND(x, b.ArgMax(x[..., 0], axis=1), batch_dims=1),
    "top": lambda b, x, n: b.GatherElements(x, b.node("TopK", x, [2], outputs=2)[1], axis=2),
    "einsum": lambda b, x, n: b.Einsum(x, x, equation="bij,bkj->bik"),
    "normalise": lambda b, x, n: b.CumSum(b.LayerNormalization(x, W[0]), 1),
    "reverse": lambda b, x, n: b.ReverseSequence(x, [3] * n, batch_axis=0, time_axis=1),
    "branches": lambda b, x, n: b.if_(b.RandomUniform(shape=[]) < 2.0, lambda: [-x], lambda: [x])[
        0
    ],
    **{build.__name__: build for build in (recurrent, loop, scan, heads, image)},
}


def built(build, size, sample=SAMPLE):
    b = modelport.Builder()
    x = b.input("x", FLOAT, [size, *sample])
    with b.layer("culprit"):
        b.output(build(b, x, size), "y")
    return b


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("name", FREED)
def test_each_sample_gets_what_it_got_in_the_fixed_batch(name, size):
    b, x = built(FREED[name], size), floats(6, *SAMPLE)
    want = np.concatenate([run(b, part)[0] for part in np.split(x, 6 // size)])
    model = modelport.convert(b, dynamic_batch=True)
    assert model.inputs[0].shape == ("N", *SAMPLE)
    assert_same(run(model, x), [want])
    assert_same(run(model, x[:1]), [want[: len(want) // 6]])


@pytest.mark.parametrize("size", [1, 2])
def test_with_other_dynamic_dimensions(size):
    def build(b, x, n):
        rows = b.Reshape(x, b.vector(b.dim(x, 1) * n, 6)) @ W
        return b.Flatten(b.Reshape(rows, b.Shape(x)) + b.full(b.Shape(x), 1.0))

    x = floats(3, 5, 6)
    model = modelport.convert(built(build, size, ["T", 6]), dynamic_batch=True)
    assert_same(run(model, x), [(x @ W + 1).reshape(3, -1)])


def test_steps_and_states_of_a_recurrent_layer_have_the_batch_second():
    b = modelport.Builder()
    x, h = b.input("x", FLOAT, [4, 1, 6]), b.input("h", FLOAT, [1, 1, 2])
    b.output(b.RNN(x, floats(1, 2, 6), floats(1, 2, 2), None, None, h, hidden_size=2), "y")
    model, feed = modelport.convert(b, dynamic_batch=True), (floats(4, 3, 6), floats(1, 3, 2))
    assert [port.shape for port in model.inputs] == [(4, "N", 6), (1, "N", 2)]
    assert_same(run(model, *feed)[0][:, :, 2:], run(b, *(a[:, 2:] for a in feed))[0])


def test_a_reshape_stays_one_node():
    model = modelport.convert(built(FREED["reshape"], 1), dynamic_batch=True)
    assert sum(operators(model).values()) == 1
    assert model.outputs[0].shape == ("N", 24)


@pytest.mark.parametrize(
    ("operator", "build"),
    [
        ("ReduceMean", lambda b, x, n: x - b.ReduceMean(x)),
        ("Softmax", lambda b, x, n: b.Softmax(x, axis=0)),
        ("Gather", lambda b, x, n: x[0]),
        ("Slice", lambda b, x, n: x[1:]),
        ("Concat", lambda b, x, n: b.concat([x, x])),
        ("Reshape", lambda b, x, n: b.Reshape(x, [3, 16])),
        ("Add", lambda b, x, n: x + floats(n, 1, 1)),
        ("MatMul", lambda b, x, n: b.Flatten(x) @ b.Transpose(b.Flatten(x))),
        ("NonZero", lambda b, x, n: b.NonZero(x)),
    ],
)
def test_the_operator_that_prevents_it_is_named(operator, build):
    with pytest.raises(modelport.UnsupportedError, match=f"{operator} at 'culprit': it prevents"):
        modelport.convert(built(build, 2), dynamic_batch=True)


def test_an_onnx_source_keeps_its_opset(tmp_path):
    modelport.convert(built(image, 1), opset=11).save(tmp_path / "fixed.onnx")
    model = modelport.convert(tmp_path / "fixed.onnx", dynamic_batch=True, optimize=False)
    assert model.to_onnx().opset_import[0].version == 11
    assert len(run(model, floats(3, *SAMPLE))[0]) == 3


def test_a_dynamic_batch_is_left_alone(tmp_path):
    model = modelport.convert(built(lambda b, x, n: -x, "rows"), dynamic_batch=True)
    assert model.save(tmp_path / "m.onnx").notes == ("The batch size was dynamic already.",)
