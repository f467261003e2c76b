"""The calls of tf2onnx and X2Paddle, and those of onnxmltools for networks."""

import runpy
import zipfile

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf

import modelport
from modelport.compat import onnxmltools, tf2onnx
from modelport.compat.skl2onnx.common.data_types import FloatTensorType
from modelport.compat.x2paddle.convert import onnx2paddle, pytorch2paddle, tf2paddle
from tests.support import assert_same, floats, run

IMAGES = floats(2, 6, 6, 3)


def names(model):
    return [[port.name for port in side] for side in (model.graph.input, model.graph.output)]


@pytest.fixture(scope="module")
def network():
    x = keras.Input((6, 6, 3), name="image")
    return keras.Model(x, keras.layers.Conv2D(16, 3, name="filtered")(x))


def test_keras_with_a_signature(network, tmp_path):
    spec = [tf.TensorSpec([2, 6, 6, 3], name="pixels")]
    model, storage = tf2onnx.convert.from_keras(
        network, spec, inputs_as_nchw=["pixels"], output_path=tmp_path / "m.onnx"
    )
    assert (names(model), storage, model.opset_import[0].version) == (
        [["pixels"], ["filtered"]],
        None,
        15,
    )
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 2
    assert_same(run(tmp_path / "m.onnx", IMAGES.transpose(0, 3, 1, 2)), [network(IMAGES).numpy()])
    declared = [("pixels", FloatTensorType([None, 6, 6, 3]))]
    assert names(onnxmltools.convert_keras(network, initial_types=declared)) == names(model)


def test_keras_models_that_have_seen_no_input():
    class Doubling(keras.Model):
        def call(self, x):
            return x * 2

    x = floats(3, 5)
    for network in (keras.Sequential([keras.layers.Dense(2)]), Doubling()):
        model, _ = tf2onnx.convert.from_keras(network, [tf.TensorSpec([None, 5], name="rows")], 13)
        assert_same(run(model, rows=x), [np.asarray(network(x))])


def test_a_large_model_is_an_archive(network, tmp_path):
    _, storage = tf2onnx.convert.from_keras(
        network, large_model=True, output_path=tmp_path / "m.zip"
    )
    with zipfile.ZipFile(tmp_path / "m.zip") as archive:
        assert storage.name_to_tensor_data and set(storage.name_to_tensor_data) < set(
            archive.namelist()
        )
        archive.extractall(tmp_path)
    assert_same(run(tmp_path / "__MODEL_PROTO.onnx", IMAGES), [network(IMAGES).numpy()])


def test_functions_graphs_and_tflite(tmp_path):
    function, x = tf.function(lambda u, v: (u - v, u * v)), floats(2)
    specs, want = [tf.TensorSpec([2]), tf.TensorSpec([2], name="w")], [x - x**2, x**3]
    model, _ = tf2onnx.convert.from_function(function, specs, opset=13)
    assert names(model) == [["u", "w"], ["Identity:0", "Identity_1:0"]]
    assert_same(run(model, x, x**2), want)

    concrete = function.get_concrete_function(*specs)
    graph, ports = (
        concrete.graph.as_graph_def(),
        {"input_names": ["u:0", "w:0"], "output_names": ["sub:0"]},
    )
    model, _ = tf2onnx.convert.from_graph_def(graph, **ports, tensors_to_rename={"sub:0": "gap"})
    assert names(model) == [["u:0", "w:0"], ["gap"]]
    assert_same(run(onnxmltools.convert_tensorflow(graph, **ports), x, x**2), want[:1])

    content = tf.lite.TFLiteConverter.from_concrete_functions([concrete]).convert()
    (tmp_path / "m.tflite").write_bytes(content)
    model, _ = tf2onnx.convert.from_tflite(str(tmp_path / "m.tflite"))
    assert names(model) == [["u", "w"], ["Identity", "Identity_1"]]
    assert_same(run(model, x, x**2), want)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"custom_op_handlers": {"Print": print}}, "custom_op_handlers"),
        ({"target": ["rs6"]}, "target"),
        ({"optimizers": {"fold": print}}, "optimizers"),
        ({"input_signature": [tf.TensorSpec([1, 6, 6, 3], tf.float64)]}, "float32, not float64"),
    ],
)
def test_an_option_that_is_not_honoured_is_an_error(network, options, message):
    with pytest.raises(modelport.ModelportError, match=message):
        tf2onnx.convert.from_keras(network, **options)


def computed_in(folder, x):
    import paddle

    return runpy.run_path(str(folder / "x2paddle_code.py"))["main"](paddle.to_tensor(x)).numpy()


def test_onnx_to_paddle(network, tmp_path):
    onnx.save(tf2onnx.convert.from_keras(network)[0], source := tmp_path / "m.onnx")
    onnx2paddle(str(source), str(tmp_path / "out"), "{'image': [2, 6, 6, 3]}")
    assert (tmp_path / "out/inference_model/model.json").is_file()
    assert_same(computed_in(tmp_path / "out", IMAGES), network(IMAGES).numpy())
    with pytest.raises(modelport.ModelportError, match="--to tflite"):
        tf2paddle(source, tmp_path / "lite", convert_to_lite=True)


@pytest.mark.slow
def test_pytorch_to_paddle(tmp_path):
    import torch

    module, x = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.ReLU()).eval(), floats(4, 3)
    pytorch2paddle(module, tmp_path, "trace", [torch.tensor(x)])
    assert_same(computed_in(tmp_path, x), module(torch.tensor(x)).detach().numpy())
