"""Verification of sound and spoiled conversions."""

import json
import pickle
import sys

import catboost
import keras
import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest
import tensorflow as tf
import xgboost
from libsvm import svmutil
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import modelport
from modelport import ModelportError
from tests.cli.test_convert import PLACEHOLDER, STRIPES
from tests.cli.test_convert import modelport as command
from tests.support import floats

X = np.round(floats(200, 4), 1)
Y = (X[:, 0] * X[:, 1] + X[:, 2] > 0).astype(int)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder, layers = tmp_path_factory.mktemp("sources"), keras.layers
    network = keras.Sequential(
        [
            keras.Input((8, 8, 2), name="image"),
            layers.Conv2D(3, 3, activation="tanh", name="early"),
            layers.Conv2D(5, 3, name="middle"),
            layers.BatchNormalization(name="norm"),
            layers.ReLU(),
            layers.Conv2D(4, 2, activation="sigmoid", name="late"),
            layers.Flatten(),
            layers.Dense(3, name="head"),
        ]
    )
    network.set_weights(
        [
            np.abs(w) if i == 7 else w
            for i, w in enumerate(floats(*v.shape) / 3 for v in network.weights)
        ]
    )
    network.save(folder / "net.keras")
    network.export(folder / "net", verbose=False)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(folder / "net"))
    (folder / "net.tflite").write_bytes(converter.convert())
    modelport.convert(folder / "net.keras", optimize=False).save(folder / "net.onnx")
    return folder


def spoil(path):
    proto = onnx.load(path)
    [kernel] = [t for t in proto.graph.initializer if sorted(t.dims) == [3, 3, 3, 5]]
    array = onnx.numpy_helper.to_array(kernel).copy()
    array.flat[7] += 1
    kernel.CopyFrom(onnx.numpy_helper.from_array(array, kernel.name))
    onnx.save(proto, path)


@pytest.mark.parametrize("name", ["net.keras", "net", "net.tflite", "net.onnx"])
def test_a_spoiled_weight_is_found_in_its_layer(sources, tmp_path, name):
    modelport.convert(sources / name).save(tmp_path / "model.onnx")
    sound = modelport.verify(sources / name, tmp_path / "model.onnx")
    assert (sound.status, sound.runs) == ("passed", 6)
    spoil(tmp_path / "model.onnx")
    result = modelport.verify(sources / name, tmp_path / "model.onnx")
    assert result.status == "failed" and not result
    # TFLite fuses the convolution, the normalisation and the ReLU, and names them after the last.
    assert ("re_lu" if name == "net.tflite" else "middle") in result.first_difference.name


@pytest.mark.parametrize(
    ("name", "kind", "operator", "layer"),
    [
        ("net", "tensorflow", "Relu", "re_lu"),
        ("net.keras", "keras", "ReLU", "re_lu"),
        ("net.tflite", "tflite", "LOGISTIC", "late"),
    ],
)
def test_a_wrong_operator_is_found_by_asking_the_framework(sources, name, kind, operator, layer):
    modelport.register(kind, operator)(lambda b, x, **_: b.Abs(x))
    with pytest.raises(ModelportError, match=f"first layer that differs is '[^']*{layer}"):
        modelport.convert(sources / name, verify=True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("net.keras", {"inputs_as_nchw": "image", "rename": "image=x", "opset": 11}),
        ("net.keras", {"inputs": "early", "outputs": "late", "outputs_as_nchw": "late"}),
        ("net.onnx", {"inputs": "early", "outputs": "late"}),
        ("net", {"fp16_io": True}),
        ("net", {"int8": "static", "data": floats(16, 8, 8, 2)}),
    ],
)
def test_options_are_followed(sources, name, options):
    assert modelport.convert(sources / name, **options).verify(data=options.get("data")).passed


def test_open_sizes_ids_and_state():
    ids = keras.Input((None,), dtype="float32", name="ids")
    model = keras.Model(
        ids, keras.layers.LSTM(3)(keras.layers.Embedding(9, 4, mask_zero=True)(ids))
    )
    assert modelport.convert(model).verify().runs == 6
    total = tf.Variable([1.0, 2.0])
    counter = tf.function(lambda x: total.assign_add(x) * 2, input_signature=[tf.TensorSpec([2])])
    assert modelport.convert(counter).verify().passed
    assert total.numpy().tolist() == [1, 2]


def test_a_reshape_that_holds_for_one_size_only_is_caught(tmp_path):
    function = tf.function(
        lambda x: tf.reduce_mean(x, 1), input_signature=[tf.TensorSpec([None, None])]
    )
    b = modelport.Builder()
    b.output(b.ReduceSum(b.input("x", "float32", [None, None]), [1], keepdims=0) / 7, "output_0")
    b.save(tmp_path / "model.onnx")
    assert modelport.verify(function, tmp_path / "model.onnx").status == "failed"
    assert modelport.verify(function, tmp_path / "model.onnx", data=floats(2, 7)).passed


def tabular(folder):
    xgboost.XGBClassifier(n_estimators=5).fit(X, Y).save_model(folder / "xgboost.json")
    lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(X, X[:, 0]).booster_.save_model(
        folder / "lightgbm.txt"
    )
    booster = catboost.CatBoostClassifier(5, verbose=False, allow_writing_files=False)
    booster.fit(X, Y).save_model(str(folder / "catboost.cbm"))
    svmutil.svm_save_model(
        str(folder / "libsvm.txt"), svmutil.svm_train(Y.tolist(), X.tolist(), "-q")
    )
    frame = pd.DataFrame({"size": X[:, 0], "kind": np.array(["a", "b"])[Y]})
    columns = make_column_transformer((StandardScaler(), ["size"]), (OneHotEncoder(), ["kind"]))
    pipeline = make_pipeline(columns, RandomForestClassifier(3, random_state=0)).fit(
        frame, X[:, 1] > 0
    )
    (folder / "pipeline.pkl").write_bytes(pickle.dumps(pipeline))
    return sorted(folder.iterdir())


def test_every_tabular_library(tmp_path):
    for path in tabular(tmp_path):
        result = modelport.convert(path, trust=True).verify()
        assert result.passed, (path.name, str(result))


def test_rows_on_thresholds_catch_a_wrong_comparison(tmp_path):
    source = xgboost.XGBRegressor(n_estimators=5).fit(X + 0.013, X[:, 0])
    proto = modelport.convert(source).to_onnx()
    [modes] = [a.t for node in proto.graph.node for a in node.attribute if a.name == "nodes_modes"]
    modes.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(modes) ^ 1))  # < for <=
    onnx.save(proto, tmp_path / "model.onnx")
    assert modelport.verify(source, tmp_path / "model.onnx", data=floats(64, 4)).passed
    assert modelport.verify(source, tmp_path / "model.onnx").status == "failed"


def test_without_the_framework_nothing_passes(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    monkeypatch.delitem(sys.modules, "modelport.sources.tensorflow.runner", raising=False)
    result = modelport.convert(STRIPES).verify()
    assert str(result) == (
        "not verified: the source cannot be run: tensorflow is not installed. "
        "Run: pip install tensorflow"
    )
    with pytest.raises(ModelportError, match="not verified"):
        modelport.convert(STRIPES, verify=True)


def test_a_graph_that_writes_files_is_not_run_untrusted(tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [2], "x")
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "written"), "text")]):
            tf.negative(x, "y")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    result = modelport.convert(tmp_path / "graph.pb").verify()
    assert result.status == "not verified" and "'WriteFile'" in result.reason
    assert not (tmp_path / "written").exists()


def test_the_commands_and_their_statuses(sources, tmp_path):
    source = sources / "net.onnx"
    result = command("convert", source, "-o", "model.onnx", "--verify", "--json", cwd=tmp_path)
    assert (result.returncode, json.loads(result.stdout)["verification"]["status"]) == (0, "passed")
    spoil(tmp_path / "model.onnx")
    result = command("verify", source, "model.onnx", cwd=tmp_path)
    assert result.returncode == 1 and "The first layer that differs is 'middle" in result.stdout
    (tmp_path / "net.prototxt").write_text(
        'input: "x" input_shape { dim: 2 }\nlayer { name: "y" type: "ReLU" bottom: "x" top: "y" }'
    )
    result = command("convert", "net.prototxt", "--verify", cwd=tmp_path)
    assert (
        result.returncode == 3 and "not verified" in result.stdout and "passed" not in result.stdout
    )


def test_a_failed_verification_writes_nothing(tmp_path):
    (tmp_path / "graph.pbtxt").write_text(
        PLACEHOLDER
        + 'node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }'
    )
    (tmp_path / "wrong.py").write_text(
        "import modelport\nmodelport.register('tensorflow', 'Neg')(lambda b, x: b.Abs(x))"
    )
    result = command(
        "convert", "graph.pbtxt", "--plugin", "wrong.py", "--verify", "--json", cwd=tmp_path
    )
    assert (result.returncode, json.loads(result.stdout)["verification"]["status"]) == (1, "failed")
    assert not (tmp_path / "graph.onnx").exists()


def test_a_paddle_folder_runs_only_if_it_is_ours(sources, tmp_path):
    source = sources / "net.onnx"
    result = command("convert", source, "--to", "paddle", "-o", "out", "--verify", cwd=tmp_path)
    assert result.returncode == 0 and "passed" in result.stdout, result.stderr
    (tmp_path / "out/train.py").write_text("raise SystemExit")  # no other file is run
    assert modelport.verify(source, tmp_path / "out").passed
    with (tmp_path / "out/model.py").open("a") as file:
        file.write("print('changed')\n")
    with pytest.raises(ModelportError, match="needs --trust"):
        modelport.verify(source, tmp_path / "out")
