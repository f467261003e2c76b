"""Keras's masked loops and TFLite's While become recurrent nodes."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import modelport
from tests.support import assert_same, floats, operators, run

layers = tf_keras.layers
X, START = floats(4, 5, 3), floats(4, 2)
MASK = np.array([[1, 1, 1, 1, 1], [0, 1, 0, 1, 0], [0, 0, 0, 0, 0], [1, 0, 0, 1, 1]], bool)
ALL = {"return_sequences": True, "return_state": True}
MASKED = {
    "held": ("LSTM", lambda: layers.LSTM(2, **ALL), 2),
    "last": ("GRU", lambda: layers.GRU(2, go_backwards=True), 1),
    "zeros": ("RNN", lambda: layers.RNN(layers.SimpleRNNCell(2), zero_output_for_mask=True), 1),
    "both ways": ("GRU", lambda: layers.Bidirectional(layers.GRU(2, **ALL)), 0),
}


@pytest.mark.parametrize("name", MASKED)
def test_a_mask_with_holes(name):
    kind, make, states = MASKED[name]
    layer = make()

    def call(x, mask, start):
        return tf.nest.flatten(layer(x, mask=mask, initial_state=[start] * states or None))

    want = [y.numpy() for y in call(*map(tf.constant, (X, MASK, START)))]
    specs = [tf.TensorSpec([None, None, 3]), tf.TensorSpec([None, None], tf.bool)]
    function = tf.function(call, autograph=False)
    model = modelport.convert(function, sample=[*specs, tf.TensorSpec([None, 2])])
    assert kind in operators(model) and "Loop" not in operators(model)
    assert_same(run(model, X, MASK, START), want)


@pytest.mark.parametrize("return_sequences", [False, True])
def test_a_gru_in_a_tflite_while(return_sequences, tmp_path):
    layer = layers.GRU(2, return_sequences=return_sequences)
    want = layer(X).numpy()
    function = tf.function(layer, autograph=False).get_concrete_function(tf.TensorSpec(X.shape))
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
    path = tmp_path / "model.tflite"
    path.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([frozen]).convert())
    model = modelport.convert(path)
    assert "GRU" in operators(model) and "Loop" not in operators(model)
    assert_same(run(model, X), [want])
