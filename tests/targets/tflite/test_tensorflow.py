"""Files of TensorFlow's own converter, as sources and as the measure of ours."""

import numpy as np
import pytest

import modelport
from tests.support import assert_same, floats
from tests.targets.tflite.support import Ported, ported

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
IMAGES = floats(8, 12, 12, 4)


@pytest.fixture(scope="module")
def network():
    layers = keras.layers
    keras.utils.set_random_seed(0)
    x = keras.Input((12, 12, 4), name="image")
    y = layers.Conv2D(8, 3, strides=2, padding="same", activation="relu6")(x)
    y = layers.Add()([y, layers.DepthwiseConv2D(3, padding="same")(y)])
    y = layers.MaxPooling2D()(layers.Conv2D(8, 1, activation="swish")(y))
    y = layers.Dense(5, activation="softmax")(layers.GlobalAveragePooling2D()(y))
    model = keras.Model(x, y)
    model.set_weights([floats(*w.shape, seed=i) / 3 for i, w in enumerate(model.get_weights())])
    return model


def by_tensorflow(model, path, integers=None):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if integers:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([x[None]] for x in IMAGES)
        converter.inference_input_type = converter.inference_output_type = integers
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    path.write_bytes(converter.convert())
    return path


@pytest.mark.parametrize("integers", [None, tf.int8, tf.uint8])
def test_a_file_comes_back_with_its_operators_versions_and_scales(network, integers, tmp_path):
    source = by_tensorflow(network, tmp_path / "source.tflite", integers)
    ours = ported(source, tmp_path)
    theirs = Ported(source, ours.summary)
    assert (ours.operators, ours.versions) == (theirs.operators, theirs.versions)
    ends = [
        [port["quantization"] for port in (*i.get_input_details(), *i.get_output_details())]
        for i in (ours.interpreter, theirs.interpreter)
    ]
    assert ends[0] == ends[1]
    given = IMAGES if integers is None else (IMAGES * 30 % 127).astype(integers.as_numpy_dtype)
    assert_same(ours.predict(given), theirs.predict(given))


def test_a_keras_model_needs_no_more_operators_than_tensorflow_gives_it(network, tmp_path):
    ours = ported(network, tmp_path)
    assert ours.operators == Ported(by_tensorflow(network, tmp_path / "t.tflite"), None).operators
    assert_same(ours.predict(IMAGES)[0], np.asarray(network(IMAGES)))


def test_a_dilation_that_the_converter_spelled_out_is_one_operator_again(tmp_path):
    model = keras.Sequential([keras.Input((12, 12, 4)), keras.layers.Conv2D(3, 3, dilation_rate=2)])
    source = by_tensorflow(model, tmp_path / "source.tflite")
    ours = ported(source, tmp_path)
    assert ours.operators == {"CONV_2D": 1}
    assert_same(ours.predict(IMAGES)[0], np.asarray(model(IMAGES)))


def test_a_cell_that_the_interpreter_remembers_is_still_remembered(tmp_path):
    import tf_keras

    model = tf_keras.Sequential([tf_keras.Input((3, 4), 1), tf_keras.layers.LSTM(5)])
    source = by_tensorflow(model, tmp_path / "source.tflite")
    ours = ported(source, tmp_path)
    theirs = Ported(source, ours.summary)
    assert "UNIDIRECTIONAL_SEQUENCE_LSTM" in theirs.operators
    runs = [[net.predict(floats(1, 3, 4))[0] for _ in range(3)] for net in (ours, theirs)]
    assert_same(*runs)
    assert not np.allclose(runs[0][0], runs[0][1])
    assert modelport.verify(source, ours.path)
