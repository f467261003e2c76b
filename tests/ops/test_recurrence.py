"""The cell steps against ONNX Runtime's own nodes, and how weights pass through `recur`."""

import numpy as np
import pytest

import modelport
from modelport.ir import Builder, tensors
from modelport.ops.recurrence import GATES, Activation, Cell, recur, reorder_gates
from tests.support import assert_same, floats, operators, run
from tests.targets.paddle.support import kinds, paddle, ported, predict, trainable

X = floats(5, 3, 2)
LAYERS = [
    ("LSTM", {}),
    ("LSTM", {"direction": "bidirectional", "clip": 0.7}),
    ("LSTM", {"direction": "reverse", "input_forget": 1}),
    ("LSTM", {"activations": ["HardSigmoid", "Elu", "Softsign"], "activation_alpha": [0.3, 0.5]}),
    ("GRU", {"direction": "bidirectional"}),
    ("GRU", {"linear_before_reset": 1, "clip": 0.9}),
    ("RNN", {"direction": "reverse"}),
    ("RNN", {"activations": ["ScaledTanh"], "activation_alpha": [2.0], "activation_beta": [0.3]}),
]


def layer(kind, attrs, dtype, lengths=None):
    b, count = Builder(), 2 if attrs.get("direction") == "bidirectional" else 1
    rows = 4 * len(GATES[kind])
    shapes = [(rows, 2), (rows, 4), (2 * rows,), (3, 4), (3, 4), (12,)]
    arrays = [floats(count, *shape, seed=i).astype(dtype) for i, shape in enumerate(shapes)]
    weights = [b.parameter("weight", a) for a in arrays[: 6 if kind == "LSTM" else 4]]
    inputs = [b.input("x", dtype, ["T", 3, 2]), *weights[:3], lengths, *weights[3:]]
    results = b.emit(kind, inputs, attrs | {"hidden_size": 4}, 3 if kind == "LSTM" else 2)
    for index, y in enumerate(results):
        b.output(y, f"y{index}")
    return modelport.convert(b)


@pytest.mark.parametrize("lengths", [None, np.int32([5, 0, 2])], ids=["whole", "ragged"])
@pytest.mark.parametrize(("kind", "attrs"), LAYERS, ids=str)
def test_a_float64_layer_computes_what_the_float32_node_does(kind, attrs, lengths):
    wide = layer(kind, attrs, np.float64, lengths)
    want = run(layer(kind, attrs, np.float32, lengths), X)
    assert_same([y.astype("f") for y in run(wide, X.astype("d"))], want)
    assert kind not in operators(wide)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e3, np.inf, np.nan])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_float64_lstm_is_exact(scale):
    kernel, recurrent = floats(16, 1).astype("d"), floats(16, 4).astype("d")
    x, b = X[..., :1].astype("d") * scale, Builder()
    b.output(recur(b, "LSTM", b.input("x", "float64", x.shape), [Cell(kernel, recurrent)])[1], "y")
    hidden = cell = np.zeros((3, 4))
    for row in x:
        sums = row @ kernel.T + hidden @ recurrent.T
        input_gate, output_gate, forget_gate, _ = np.split(1 / (1 + np.exp(-sums)), 4, 1)
        cell = forget_gate * cell + input_gate * np.tanh(sums[:, 12:])
        hidden = output_gate * np.tanh(cell)
    assert_same(run(b, x), [hidden[None]], 1e-11, 1e-15)


def test_each_direction_of_an_rnn_gets_its_own_factors(tmp_path):
    b, kernel, recurrent = Builder(), floats(4, 2), floats(4, 4)
    functions = [Activation("Relu"), Activation("LeakyRelu", 0.3)]
    cells = [Cell(kernel, recurrent, activations=[function]) for function in functions]
    b.output(recur(b, "RNN", b.input("x", "float32", [1, 3, 2]), cells, "bidirectional")[1], "y")
    total = X[0] @ kernel.T
    want = [np.stack([np.maximum(total, 0), np.maximum(total, total * np.float32(0.3))])]
    assert_same(run(b, X[:1]), want)
    assert_same(predict(ported(b, tmp_path), X[:1]), want)


def test_weights_are_not_loaded():
    b = Builder()
    kernel, recurrent = (
        b.parameter("weight", tensors.lazy(pytest.fail, "float32", [400, size]))
        for size in (2, 100)
    )
    cell = Cell(*(reorder_gates(w, "ifco", "LSTM", b) for w in (kernel, recurrent)))
    assert recur(b, "LSTM", b.input("x", "float32", X.shape), [cell])[0].dims == (5, 1, 3, 100)


def called_twice(biases, frozen=(), units=300):
    b = Builder()
    shapes = {"kernel": [2], "recurrent_kernel": [units]} | dict.fromkeys(biases, ())
    weights = {
        name: (b.buffer if name in frozen else b.parameter)(name, floats(4 * units, *shape) / 20)
        for name, shape in shapes.items()
    }
    for name in "xz":
        cell = Cell(**{key: reorder_gates(w, "ifco", "LSTM", b) for key, w in weights.items()})
        b.output(recur(b, "LSTM", b.input(name, "float32", X.shape), [cell])[1], f"{name}_state")
    return b


@pytest.mark.parametrize("frozen", [(), ("kernel",), ("bias",)], ids=str)
@pytest.mark.parametrize("biases", [(), ("bias",), ("bias", "recurrent_bias")], ids=str)
def test_weights_stay_tied_and_frozen(biases, frozen, tmp_path):
    net = ported(called_twice(biases, frozen), tmp_path)
    assert kinds(net) == ["LSTM"]
    assert len(trainable(net)) == len({"kernel", "recurrent_kernel", *biases} - set(frozen))
    assert_same(predict(net, X, -X), run(called_twice(biases), X, -X))


def test_the_gradient_of_a_clipped_cell(tmp_path):
    b, x = Builder(), X.astype("d")
    cell = Cell(floats(16, 2), floats(16, 4), floats(16), peepholes=floats(12))
    b.output(recur(b, "LSTM", b.input("x", "float64", x.shape), [cell], cell_clip=0.5)[2], "y")
    net, fed, way = ported(b, tmp_path), paddle.to_tensor(x, stop_gradient=False), x[::-1]
    assert abs(predict(net, x)[0]).max() == 0.5
    net(fed).sum().backward()
    ahead, behind = (predict(net, x + way * step)[0].sum() for step in (1e-6, -1e-6))
    assert (fed.grad.numpy() * way).sum() == pytest.approx((ahead - behind) / 2e-6, 1e-5)
