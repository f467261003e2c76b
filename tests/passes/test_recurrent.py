"""Loops as TensorFlow 1, Keras 2 and Keras 3 write them, and loops that only look like them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras.src.layers.rnn import legacy_cells

import modelport
from tests.sources.tensorflow.harness import Const, Fixed, case, compare, control_flow, v1
from tests.support import assert_same, floats, operators, proto_of, run

X, LENGTHS = floats(3, 6, 4), np.int32([6, 0, 3])


def recurrent_nodes(model):
    kinds = ("LSTM", "GRU", "RNN", "Loop")
    return [
        (node.op_type, *(a.s.decode() for a in node.attribute if a.name == "direction"))
        for node in proto_of(model).graph.node
        if node.op_type in kinds
    ]


LAYERS = {
    "lstm": (lambda k: k.LSTM(5, return_sequences=True, return_state=True), [("LSTM",)]),
    "last only": (
        lambda k: k.LSTM(5, use_bias=False, activation="relu", recurrent_activation="hard_sigmoid"),
        [("LSTM",)],
    ),
    "gru": (lambda k: k.GRU(5, return_sequences=True), [("GRU",)]),
    "reset before": (lambda k: k.GRU(5, reset_after=False, activation=None), [("GRU",)]),
    "simple": (lambda k: k.SimpleRNN(5, activation="elu", return_sequences=True), [("RNN",)]),
    "backwards": (
        lambda k: k.GRU(5, go_backwards=True, return_sequences=True),
        [("GRU", "reverse")],
    ),
    "both ways": (
        lambda k: k.Bidirectional(k.LSTM(5, return_sequences=True, return_state=True)),
        [("LSTM", "bidirectional")],
    ),
    "summed": (lambda k: k.Bidirectional(k.SimpleRNN(5), "sum"), [("RNN", "bidirectional")]),
    "stacked cells": (
        lambda k: k.RNN([k.LSTMCell(5), k.GRUCell(2)], return_sequences=True),
        [("LSTM",), ("GRU",)],
    ),
    "no such activation": (lambda k: k.LSTM(5, activation="gelu"), [("Loop",)]),
}


@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
@pytest.mark.parametrize("name", LAYERS)
def test_keras_layers(package, name):
    build, nodes = LAYERS[name]
    layer = build(package.layers)
    layer(tf.constant(X))
    layer.set_weights([floats(*w.shape, seed=i) / 2 for i, w in enumerate(layer.get_weights())])
    model = modelport.convert(
        tf.function(lambda x: layer(x), input_signature=[tf.TensorSpec([None, None, 4])])
    )
    assert_same(run(model, X), tf.nest.flatten(layer(tf.constant(X))))
    assert recurrent_nodes(model) == nodes


def test_a_mask_with_holes_in_keras_3():
    layer, mask = keras.layers.LSTM(5, return_sequences=True), floats(3, 6) > 0
    specs = [tf.TensorSpec([None, None, 4]), tf.TensorSpec([None, None], tf.bool)]
    want = layer(X, mask=mask)
    model = modelport.convert(tf.function(lambda x, m: layer(x, mask=m), input_signature=specs))
    assert_same(run(model, X, mask), [want])
    assert [kind for kind, *_ in recurrent_nodes(model)] == ["LSTM"]


def test_a_stateful_layer_gets_state_inputs_and_outputs(tmp_path):
    source = keras.Sequential(
        [keras.Input(batch_shape=X.shape), keras.layers.GRU(5, stateful=True)]
    )
    source.export(tmp_path, verbose=False)
    model, state = modelport.convert(tmp_path), np.zeros((3, 5), np.float32)
    for _ in range(2):
        y, state = run(model, X, state)
        assert_same(y, source(X))
    assert recurrent_nodes(model) == [("GRU",)]


def dynamic(cell, **settings):
    return lambda x, n, _: v1.nn.dynamic_rnn(cell(), x, n, dtype=tf.float32, **settings)


def from_state(x, n, h):
    return v1.nn.dynamic_rnn(legacy_cells.GRUCell(5), x, n, h)


def both_ways(cell):
    def build(x, n, _):
        sequences, states = v1.nn.bidirectional_dynamic_rnn(cell(), cell(), x, n, dtype=tf.float32)
        return tf.concat(sequences, -1), states

    return build


OLDER = {
    "peepholes": (
        dynamic(lambda: legacy_cells.LSTMCell(5, use_peepholes=True, forget_bias=0.7)),
        [("LSTM",)],
    ),
    "joined state": (
        dynamic(lambda: legacy_cells.BasicLSTMCell(5, state_is_tuple=False)),
        [("LSTM",)],
    ),
    "no lengths": (
        lambda x, n, _: v1.nn.dynamic_rnn(legacy_cells.BasicRNNCell(5), x, dtype=tf.float32),
        [("RNN",)],
    ),
    "first state": (from_state, [("GRU",)]),
    "two layers": (
        dynamic(
            lambda: legacy_cells.MultiRNNCell([legacy_cells.GRUCell(5), legacy_cells.LSTMCell(2)])
        ),
        [("GRU",), ("LSTM",)],
    ),
    "both ways": (
        both_ways(lambda: legacy_cells.LSTMCell(5, state_is_tuple=False)),
        [("LSTM", "bidirectional")],
    ),
    "clipped": (dynamic(lambda: legacy_cells.LSTMCell(5, cell_clip=0.1)), [("Loop",)]),
    "projected": (dynamic(lambda: legacy_cells.LSTMCell(5, num_proj=2)), [("Loop",)]),
}


@pytest.mark.parametrize("is_v1", [True, False], ids=["frames", "functions"])
@pytest.mark.parametrize("name", OLDER)
def test_tensorflow_1_cells(tmp_path, name, is_v1):
    build, nodes = OLDER[name]
    arrays = [X, np.minimum(LENGTHS, 5), floats(3, 5)]
    with tf.Graph().as_default(), control_flow(is_v1), v1.Session() as session:
        shapes = [[None, None, 4], [None], [None, 5]]
        inputs = [v1.placeholder(a.dtype, shape) for a, shape in zip(arrays, shapes, strict=True)]
        outputs = [tf.identity(y) for y in tf.nest.flatten(build(*inputs))]
        session.run(
            [w.assign(floats(*w.shape, seed=i) / 2) for i, w in enumerate(v1.global_variables())]
        )
        want = session.run(outputs, dict(zip(inputs, arrays, strict=True)))
        prefix = v1.train.Saver().save(session, str(tmp_path / "model"))
    model = modelport.convert(
        prefix, inputs=[x.name for x in inputs], outputs=[y.name for y in outputs]
    )
    assert_same(run(model, *arrays), want)
    assert recurrent_nodes(model) == nodes
    assert "ReverseSequence" not in operators(model)


def test_block_kernels():
    weights = [
        Const(floats(*shape, seed=i)) for i, shape in enumerate([(9, 20), (5,), (5,), (5,), (20,)])
    ]

    def block(x, c, h, w, wci, wcf, wco, b):
        steps = tf.shape(x, tf.int64)[0]
        _, cs, *_, hs = tf.raw_ops.BlockLSTM(
            seq_len_max=steps,
            x=x,
            cs_prev=c,
            h_prev=h,
            w=w,
            wci=wci,
            wcf=wcf,
            wco=wco,
            b=b,
            cell_clip=-1,
            use_peephole=True,
        )
        return hs, cs[-1]

    def gru(x, h):
        names = {"w_ru": (9, 10), "w_c": (9, 5), "b_ru": (10,), "b_c": (5,)}
        constants = {name: floats(*shape) for name, shape in names.items()}
        return tf.scan(
            lambda state, row: tf.raw_ops.GRUBlockCell(x=row, h_prev=state, **constants)[3], x, h
        )

    x, c, h = Fixed(X, 2), Fixed(floats(6, 5), 1), Fixed(floats(6, 5, seed=1), 1)
    assert recurrent_nodes(compare(case("lstm", block, x, c, h, *weights), True)) == [("LSTM",)]
    assert recurrent_nodes(compare(case("gru", gru, x, h), True)) == [("GRU",)]


@pytest.mark.parametrize(
    "step",
    [
        lambda h, x, w, r: tf.tanh(x @ w + h @ r) * 0.5,
        lambda h, x, w, r: tf.tanh(x @ w - h @ r),
        lambda h, x, w, r: tf.tanh(x @ w + h @ r + h),
        lambda h, x, w, r: tf.tanh(x @ w + h @ r + floats(6, 5)),
        lambda h, x, w, r: (
            tf.sigmoid(x @ w + h @ r) * h + (2 - tf.sigmoid(x @ w + h @ r)) * tf.tanh(x @ w)
        ),
    ],
)
def test_a_near_miss_stays_a_loop(step):
    def scan(x, h):
        return tf.scan(lambda state, row: step(state, row, floats(4, 5), floats(5, 5)), x, h)

    assert recurrent_nodes(compare(case("near", scan, X, floats(6, 5)), False)) == [("Loop",)]
