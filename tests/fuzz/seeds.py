"""A small sound model for each parser."""

import shutil
from pathlib import Path

import numpy as np

import modelport
from tests.fuzz.harness import Seed
from tests.sources.recordings import unpack
from tests.support import floats

SOURCES = Path(__file__).parents[1] / "sources"
STRIPES = Path(__file__).parents[2] / "examples/stripes"
X = floats(60, 4)
Y = (X[:, :2] > 0).sum(1)
SEEDS = []


def seed(make):
    SEEDS.append(make)
    return make


def saved(name):
    """A seed whose function writes it to a file of this name."""

    def add(write):
        def make(folder):
            write(str(folder / name))
            return Seed(folder / name)

        make.__name__ = name
        seed(make)
        return write

    return add


@seed
def saved_model(folder):
    return Seed(STRIPES)


@seed
def tfjs_graph(folder):
    return Seed(SOURCES / "tfjs/fixtures/graph-program")


@seed
def tfjs_layers(folder):
    return Seed(SOURCES / "tfjs/fixtures/layers-rnn")


@seed
def caffe(folder):
    from modelport.sources.caffe.weights import classes

    (folder / "net.prototxt").write_text(
        """input: "x"
        input_shape { dim: [1, 2, 6, 6] }
        layer { name: "conv" type: "Convolution" bottom: "x" top: "c"
          convolution_param { num_output: 3 kernel_size: 3 pad: 1 bias_term: false } }
        layer { name: "pool" type: "Pooling" bottom: "c" top: "p"
          pooling_param { pool: AVE kernel_size: 3 stride: 2 } }
        layer { name: "softmax" type: "Softmax" bottom: "p" top: "y" }"""
    )
    blob = {"shape": {"dim": [3, 2, 3, 3]}, "data": [floats(54).tobytes()]}
    net = classes()["Net"](layer=[{"name": b"conv", "blobs": [blob]}])
    (folder / "net.caffemodel").write_bytes(net.SerializeToString())
    return Seed(folder / "net.prototxt", {"weights": folder / "net.caffemodel"})


@seed
def mojo(folder):
    model = unpack(SOURCES / "h2o/h2o.tar.xz", folder).folder / "gbm-multinomial"
    return Seed(Path(shutil.make_archive(model, "zip", model)))


@saved("model.onnx")
def _onnx(path):
    modelport.convert(SOURCES / "tfjs/fixtures/graph-program").save(path)


@saved("model.keras")
@saved("model.h5")
def _keras(path):
    import keras

    keras.utils.set_random_seed(0)
    layers = [keras.layers.Conv1D(3, 2, name="conv"), keras.layers.GRU(2, name="gru")]
    keras.Sequential([keras.Input((5, 2), name="x"), *layers], name="net").save(path)


@saved("model.tflite")
def _tflite(path):
    import tensorflow as tf

    Path(path).write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(STRIPES)).convert())


@saved("graph.pbtxt")
def _text_graph(path):
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 4])
        tf.nn.softmax(tf.pad(x @ floats(4, 2), [[0, 0], [1, 2]])[:, 1:])
    Path(path).write_text(str(graph.as_graph_def()))


@saved("model.mlmodel")
def _coreml(path):
    from coremltools.models import datatypes, neural_network

    ports = [("x", datatypes.Array(4))], [("y", datatypes.Array(2))]
    builder = neural_network.NeuralNetworkBuilder(*ports)
    builder.add_inner_product("dense", floats(2, 4), floats(2), 4, 2, True, "x", "d")
    builder.add_activation("relu", "LEAKYRELU", "d", "y", [0.1])
    Path(path).write_bytes(builder.spec.SerializeToString())


@saved("xgboost.json")
@saved("xgboost.ubj")
def _xgboost(path):
    import xgboost

    xgboost.XGBClassifier(n_estimators=2, n_jobs=1).fit(X, Y).save_model(path)


@saved("lightgbm.txt")
def _lightgbm(path):
    import lightgbm

    settings = {"min_data_in_leaf": 5, "num_threads": 1, "verbose": -1}
    lightgbm.train(settings, lightgbm.Dataset(X, Y), 2).save_model(path)


@saved("catboost.cbm")
@saved("catboost.json")
def _catboost(path):
    import catboost

    model = catboost.CatBoostClassifier(2, thread_count=1, verbose=0, allow_writing_files=False)
    model.fit(X, Y).save_model(path, path.rpartition(".")[2])


@saved("libsvm.txt")
def _libsvm(path):
    from libsvm import svmutil

    svmutil.svm_save_model(path, svmutil.svm_train(Y, X.astype(np.float64), "-q"))


@saved("model.skops")
def _sklearn(path):
    import skops.io
    from sklearn.tree import DecisionTreeClassifier

    skops.io.dump(DecisionTreeClassifier(random_state=0).fit(X, Y), path)


@saved("model.pt2")
def _pytorch(path):
    import torch

    torch.manual_seed(0)
    layers = [
        torch.nn.Conv1d(2, 3, 2),
        torch.nn.ReLU(True),
        torch.nn.Flatten(),
        torch.nn.Linear(9, 2),
    ]
    sample, shapes = (torch.zeros(2, 2, 4),), [{0: torch.export.Dim("batch")}]
    program = torch.export.export(torch.nn.Sequential(*layers), sample, dynamic_shapes=shapes)
    torch.export.save(program, path)


@saved("model.jax")
def _jax(path):
    import jax

    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 4"), "float32")
    function = jax.jit(lambda x: jax.nn.softmax(x @ X[:4]))
    Path(path).write_bytes(jax.export.export(function)(rows).serialize())
