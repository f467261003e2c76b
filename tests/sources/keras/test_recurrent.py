import keras
import numpy as np
import pytest

import modelport
from tests.sources.keras.helpers import PACKAGES, check, model_of, predict, saved, shaken, tokens
from tests.support import assert_same, floats, operators, run

each_keras = pytest.mark.parametrize("k", PACKAGES.values(), ids=PACKAGES)
SEQUENCES, ALL = {"return_sequences": True}, {"return_sequences": True, "return_state": True}


def bidirectional(k, kind, mode="concat", **settings):
    return k.layers.Bidirectional(getattr(k.layers, kind)(3, **settings), merge_mode=mode)


MASKED = {
    "lstm": lambda k: k.layers.LSTM(3, **ALL),
    "backward": lambda k: k.layers.GRU(3, go_backwards=True, **ALL),
    "zeroes": lambda k: k.layers.GRU(3, zero_output_for_mask=True, **SEQUENCES),
    "zeroes-last": lambda k: k.layers.RNN(k.layers.SimpleRNNCell(3), zero_output_for_mask=True),
    "loop": lambda k: k.layers.LSTM(3, "selu", **ALL),
    "loop-backward": lambda k: k.layers.GRU(3, "selu", go_backwards=True, **ALL),
    "stack": lambda k: k.layers.RNN([k.layers.LSTMCell(2), k.layers.GRUCell(3)], **ALL),
    "both": lambda k: bidirectional(k, "LSTM", **ALL),
    "both-last": lambda k: bidirectional(k, "GRU", "mul"),
    "both-apart": lambda k: bidirectional(k, "SimpleRNN", None, activation="relu", **SEQUENCES),
    "both-swapped": lambda k: k.layers.Bidirectional(
        k.layers.GRU(3, go_backwards=True, **SEQUENCES), "ave", None, k.layers.GRU(3, **SEQUENCES)
    ),
    "both-loops": lambda k: bidirectional(k, "LSTM", "sum", activation="gelu", **SEQUENCES),
    "both-unlike": lambda k: k.layers.Bidirectional(
        k.layers.LSTM(2, **SEQUENCES),
        backward_layer=k.layers.GRU(3, go_backwards=True, **SEQUENCES),
    ),
}


def embedded(k, ids):
    return k.layers.Embedding(6, 4, mask_zero=True)(ids)


# Keras 2 takes seconds to build each bidirectional layer.
MASKED_ROWS = [
    pytest.param(k, name, id=f"{name}-{label}", marks=[pytest.mark.slow] * is_slow)
    for name in MASKED
    for label, k in PACKAGES.items()
    for is_slow in [label == "keras2" and name.startswith("both-")]
]


@pytest.mark.parametrize(("k", "name"), MASKED_ROWS)
def test_masks_with_holes(k, name, tmp_path):
    model = model_of(k, lambda ids: MASKED[name](k)(embedded(k, ids)), [tokens()], free=(0, 1))
    converted = check(model, [tokens()], saved(model, tmp_path / "m.h5"))
    assert ("Loop" in operators(converted)) == ("loop" in name)


@each_keras
@pytest.mark.parametrize("activation", ["tanh", "selu"])
def test_initial_states_outlast_an_empty_row(k, activation, tmp_path):
    def build(ids, h, c):
        layer = bidirectional(k, "LSTM", activation=activation, return_state=True)
        x, states = embedded(k, ids), [h, c, c, h]
        masked = layer(x, initial_state=states, mask=ids > 0) if k is keras else []
        return [*layer(x, initial_state=states), *masked]

    arrays = [tokens(), floats(5, 3), floats(5, 3, seed=1)]
    model = model_of(k, build, arrays)
    check(model, arrays, saved(model, tmp_path / "m.keras"))


@each_keras
def test_bidirectional_is_one_node(k):
    arrays = [floats(2, 5, 4)]
    converted = check(model_of(k, bidirectional(k, "LSTM", **SEQUENCES), arrays), arrays)
    assert operators(converted)["LSTM"] == 1
    assert sum(operators(converted).values()) <= 4


def attend(k, x, **settings):
    return k.layers.MultiHeadAttention(2, 3, **settings)(x, x)


def other(k, ids):
    """A sequence whose mask differs."""
    return embedded(k, k.layers.Identity()(ids[:, ::-1]))


FLOWS = {
    "dense": lambda k, x, ids: k.layers.Dropout(0.1)(k.layers.Dense(3)(x)),
    "norms": lambda k, x, ids: k.layers.BatchNormalization()(k.layers.LayerNormalization()(x)),
    "conv": lambda k, x, ids: k.layers.Conv1D(3, 1)(x),
    "same-reshape": lambda k, x, ids: k.layers.Reshape((5, 4))(x),
    "rescaling": lambda k, x, ids: k.layers.Rescaling(2.0)(x),
    "identity": lambda k, x, ids: k.layers.Identity()(x),
    "operator": lambda k, x, ids: x * 2.0,
    "idle-cast": lambda k, x, ids: (k.ops if k is keras else k.backend).cast(x, "float32"),
    "cast": lambda k, x, ids: (k.ops if k is keras else k.backend).cast(x, "float64"),
    "recurrent": lambda k, x, ids: k.layers.GRU(3, **SEQUENCES)(x),
    "bidirectional": lambda k, x, ids: bidirectional(k, "GRU", **SEQUENCES)(x),
    "distributed": lambda k, x, ids: k.layers.TimeDistributed(k.layers.Dense(2))(x),
    "inner-model": lambda k, x, ids: k.Sequential([k.layers.Dense(2)])(x),
    "residual": lambda k, x, ids: k.layers.Add()([x, attend(k, x)]),
    "sibling": lambda k, x, ids: k.layers.Add()([k.layers.Dense(4)(x), attend(k, x)]),
    "later-sibling": lambda k, x, ids: k.layers.Add()([attend(k, x), k.layers.Dense(4)(x)]),
    "dropout-attention": lambda k, x, ids: attend(k, x, dropout=0.1),
    "cross-attention": lambda k, x, ids: k.layers.MultiHeadAttention(2, 3)(x, other(k, ids)),
    "luong": lambda k, x, ids: k.layers.Attention()([x, other(k, ids)]),
    "half-masked": lambda k, x, ids: k.layers.Add()([x, k.layers.Embedding(6, 4)(ids)]),
    "longer": lambda k, x, ids: k.layers.Concatenate(1)([x, other(k, ids)]),
    **{
        kind: lambda k, x, ids, kind=kind: getattr(k.layers, kind)()([x, other(k, ids)])
        for kind in ("Add", "Multiply", "Maximum", "Concatenate")
    },
}


@each_keras
@pytest.mark.parametrize("name", FLOWS)
def test_masks_flow_as_in_keras(k, name, tmp_path):
    def build(ids):
        y = FLOWS[name](k, embedded(k, ids), ids)
        return [y, k.layers.GlobalAveragePooling1D()(y)]

    model = model_of(k, build, [tokens()])
    check(model, [tokens()], saved(model, tmp_path / ("m.keras" if k is keras else "m.h5")))


@each_keras
def test_masks_given_as_arguments(k, tmp_path):
    def build(x, steps, pairs):
        attention = k.layers.MultiHeadAttention(2, 3)
        return [
            k.layers.LSTM(2)(x, mask=steps),
            attention(query=x, value=x, attention_mask=pairs),
            k.layers.Softmax()(k.layers.Dense(5)(x), mask=pairs),
        ]

    arrays = [floats(5, 5, 4), tokens() > 0, floats(5, 5, 5) > 0.5]
    model = model_of(k, build, arrays)
    check(model, arrays, saved(model, tmp_path / ("m.keras" if k is keras else "m.h5")))


@each_keras
def test_time_distributed(k, tmp_path):
    inner = k.Sequential([k.layers.Conv2D(2, 2), k.layers.BatchNormalization(), k.layers.Flatten()])
    arrays = [floats(2, 3, 4, 4, 2)]
    model = model_of(k, k.layers.TimeDistributed(inner), arrays, free=(0, 1))
    for name in ("m.h5", "m.keras"):
        check(model, arrays, saved(model, tmp_path / name))


@each_keras
@pytest.mark.parametrize(
    ("make", "shape", "states"),
    [
        (lambda k: k.layers.LSTM(3, stateful=True, name="rnn"), (2, 4, 3), ["rnn_h", "rnn_c"]),
        (
            lambda k: k.layers.ConvLSTM1D(2, 2, stateful=True, name="rnn"),
            (2, 3, 5, 2),
            ["rnn_h", "rnn_c"],
        ),
    ],
)
def test_stateful_layers_take_and_give_their_states(k, make, shape, states, tmp_path):
    x = k.Input(shape[1:], shape[0], name="x")
    model = shaken(k.Model(x, make(k)(x)))
    converted = modelport.convert(saved(model, tmp_path / "m.h5"))
    assert [port.name for port in converted.inputs] == ["x", *states]
    assert [port.name for port in converted.outputs] == ["rnn", *(f"{s}_out" for s in states)]
    carried = [np.zeros(port.shape, np.float32) for port in converted.inputs[1:]]
    for seed in range(3):
        y, *carried = run(converted, floats(*shape, seed=seed), *carried)
        assert_same(y, predict(model, [floats(*shape, seed=seed)])[0])


@pytest.mark.parametrize("k", PACKAGES.values(), ids=PACKAGES)
def test_a_stateful_layer_that_is_given_a_state(k):
    x, h = k.Input((4, 3), 2, name="x"), k.Input((3,), 2, name="h")
    model = shaken(k.Model([x, h], k.layers.GRU(3, stateful=True)(x, initial_state=[h])))
    converted = modelport.convert(model)
    carried = [np.zeros(port.shape, np.float32) for port in converted.inputs[2:]]
    for seed in range(3):
        arrays = [floats(2, 4, 3, seed=seed), floats(2, 3, seed=seed)]
        y, *carried = run(converted, *arrays, *carried)
        assert_same(y, predict(model, arrays)[0])


@pytest.mark.parametrize("k", PACKAGES.values(), ids=PACKAGES)
def test_a_traced_model_keeps_its_states(k):
    x = k.Input((4, 3), 2, name="x")
    y = k.layers.Lambda(lambda y: y * 2)(k.layers.LSTM(3, stateful=True)(x))
    model = shaken(k.Model(x, y))
    converted = modelport.convert(model)
    carried = [np.zeros(port.shape, np.float32) for port in converted.inputs[1:]]
    for seed in range(3):
        y, *carried = run(converted, floats(2, 4, 3, seed=seed), *carried)
        assert_same(y, predict(model, [floats(2, 4, 3, seed=seed)])[0])
