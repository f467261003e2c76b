"""Every sound conversion passes, and every mutant of it whose outputs change fails.

Whether outputs change is decided apart from `verify`, by running the mutant and the sound model on
typical inputs. A change within the rounding of the type may go either way, and is counted apart.
"""

import functools
import sys
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

import modelport
from modelport.ir import FLOAT
from tests.support import floats, run
from tests.targets.onnx.precision.networks import IMAGES, STEPS, TOKENS, cnn, lstm, transformer
from tests.verification.mutants import mutants

pytestmark = pytest.mark.filterwarnings("ignore")

ROUNDING = {"float": 2e-4, "float16": 1e-2, "int8": 1e-1}
X = floats(300, 6)
TARGET = X[:, 0] * X[:, 1] + X[:, 2] - X[:, 3]
THREE = np.digitize(TARGET, [-0.7, 0.7])
PICTURES = floats(32, 8, 8, 3)


def branching():
    b = modelport.Builder()
    x = b.input("x", FLOAT, ["N", 6])
    h = x @ b.parameter("w", floats(6, 48) / 2)
    [h] = b.if_(b.ReduceSum(x, keepdims=0) > 0.0, lambda: [b.Tanh(h)], lambda: [b.Relu(h)])
    h = b.Where(h > 0.5, h, h * 0.1)
    b.output(b.Softmax(h @ b.parameter("v", floats(48, 24) / 5)), "y")
    return b


def in_small_units():
    b = modelport.Builder()
    h = b.Tanh(b.input("x", FLOAT, ["N", 6]) @ b.parameter("w", floats(6, 16)))
    b.output(h @ b.parameter("v", floats(16, 3) * 1e-9), "y")
    return b


def built(build, feed):
    def make(folder):
        build().save(folder / "source.onnx")
        return folder / "source.onnx", feed

    return make


def keras_network(dtype="float32"):
    import keras

    keras.utils.set_random_seed(0)
    layers, common = keras.layers, {"dtype": dtype, "bias_initializer": "random_normal"}
    return keras.Sequential(
        [
            keras.Input((8, 8, 3), name="x"),
            layers.Conv2D(12, 3, 2, "same", activation="relu", **common),
            layers.Conv2D(12, 3, 1, "same", activation="relu6", **common),
            layers.Flatten(dtype=dtype),
            layers.Dense(8, **common),
            layers.Softmax(dtype="float32"),
        ]
    )


def keras_in(dtype):
    return lambda folder: (keras_network(dtype), {"x": PICTURES})


def tflite(mode):
    def make(folder):
        import tensorflow as tf

        converter, feed = tf.lite.TFLiteConverter.from_keras_model(keras_network()), PICTURES
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if mode == "float16":
            converter.target_spec.supported_types = [tf.float16]
        elif mode != "weights":
            converter.representative_dataset = lambda: ([x[None]] for x in PICTURES)
        if mode == "int8":
            converter.inference_input_type = converter.inference_output_type = tf.int8
            feed = np.clip(PICTURES * 35, -128, 127).astype(np.int8)
        (folder / "source.tflite").write_bytes(converter.convert())
        return folder / "source.tflite", {"x": feed}

    return make


def fitted(name):
    def make(folder):
        from catboost import CatBoostRegressor
        from lightgbm import LGBMClassifier
        from sklearn import ensemble, linear_model, neural_network, svm
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler
        from xgboost import XGBRegressor

        quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
        scaled = functools.partial(make_pipeline, StandardScaler())
        estimator, x, y = {
            "forest": (ensemble.RandomForestClassifier(5, max_depth=4, random_state=0), X, THREE),
            "boosting": (
                ensemble.GradientBoostingRegressor(n_estimators=8, random_state=0),
                X,
                TARGET,
            ),
            "logistic": (scaled(linear_model.LogisticRegression()), X * 500 + 4e4, THREE),
            "timestamps": (linear_model.Ridge(), X.astype(float), TARGET.astype(float) + 1.7e9),
            "svm": (scaled(svm.SVR()), X * 50 + 900, TARGET),
            "perceptron": (neural_network.MLPClassifier([12], random_state=0), X, THREE),
            "xgboost": (XGBRegressor(n_estimators=6, max_depth=4, n_jobs=1), X, TARGET),
            "lightgbm": (LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1), X, THREE),
            "catboost": (CatBoostRegressor(6, depth=3, **quiet), X, TARGET),
        }[name]
        return estimator.fit(x, y), {"input": x}

    return make


NETWORKS = {
    "cnn": built(cnn, {"image": IMAGES}),
    "transformer": built(transformer, TOKENS),
    "lstm": built(lstm, {"steps": STEPS}),
    "branching": built(branching, {"x": X[:64]}),
}
PRECISIONS = {
    "float": ({}, "float"),
    "fp16": ({"fp16": True}, "float16"),
    **{mode: ({"int8": mode}, "int8") for mode in ("dynamic", "static", "weights")},
}
TABULAR = [
    "forest",
    "boosting",
    "logistic",
    "timestamps",
    "svm",
    "perceptron",
    "xgboost",
    "lightgbm",
    "catboost",
]
CASES = {
    **{
        f"{name}-{precision}": (make, *PRECISIONS[precision])
        for name, make in NETWORKS.items()
        for precision in PRECISIONS
        if (name, precision) != ("lstm", "static")
    },
    "small-units": (built(in_small_units, {"x": X}), {}, "float"),
    "keras": (keras_in("float32"), {}, "float"),
    "keras-float16": (keras_in("mixed_float16"), {}, "float16"),
    "keras-bfloat16": (keras_in("mixed_bfloat16"), {}, "int8"),
    "tflite-float16": (tflite("float16"), {}, "float"),
    **{f"tflite-{mode}": (tflite(mode), {}, "int8") for mode in ("weights", "inner", "int8")},
    "tflite-dequantized": (tflite("inner"), {"dequantize": True}, "int8"),
    **{name: (fitted(name), {}, "float") for name in TABULAR},
}
QUICK = ["cnn-float", "cnn-static", "transformer-float", "transformer-dynamic", "branching-fp16"]
QUICK += ["branching-float", "small-units", "tflite-int8", "forest", "logistic", "xgboost"]


@pytest.fixture(scope="module")
def tally(request):
    yield (counts := Counter())
    plugins = request.config.pluginmanager
    with plugins.get_plugin("capturemanager").global_and_fixture_disabled():
        figures = ", ".join(f"{n} {what}" for what, n in sorted(counts.items()))
        print("\nMutation test:", figures, file=sys.stderr)  # a parallel worker has no stdout


def outputs_of(proto, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    types = {"tensor(float)": np.float32, "tensor(double)": float}
    pairs = zip(session.get_inputs(), feed.values(), strict=True)
    arrays = [x.astype(types.get(port.type, x.dtype)) for port, x in pairs]
    results = [run(session, *(x[i : i + 8] for x in arrays)) for i in range(0, len(arrays[0]), 8)]
    return [np.concatenate(parts).astype(float) for parts in zip(*results, strict=True)]


def size_of_change(got, want, is_codes):
    if got.shape != want.shape or not np.isfinite(got).all():
        return np.inf
    origin = want.min() if is_codes or want.min() > 1e6 else 0
    return np.linalg.norm(got - want) / np.linalg.norm(want - origin)


def check(name, rounds, folder, tally):
    make, options, kind = CASES[name]
    source, feed = make(folder)
    calibration = {"data": feed} if options.get("int8") == "static" else {}
    model = modelport.convert(source, **options, **calibration)
    for data in (None, feed):
        result = model.verify(data=data)
        assert result.passed and "cannot be measured" not in str(result), str(result)
        tally["sound verifications passed"] += 1
    sound, missed = model.to_onnx(), []
    wants = outputs_of(sound, feed)
    for index, (fault, mutant) in enumerate(mutants(sound, rounds, list(name.encode()))):
        try:
            gots = outputs_of(mutant, feed)
        except (
            runtime_errors.Fail,
            runtime_errors.InvalidGraph,
            runtime_errors.InvalidArgument,
            runtime_errors.NotImplemented,
        ):
            continue  # no model at all
        pairs = zip(gots, wants, strict=True)
        size = max(size_of_change(got, want, name == "tflite-int8") for got, want in pairs)
        if not size:
            continue
        onnx.save(mutant, folder / "mutant.onnx")
        # A calibrated model is only meant for inputs like its data.
        result = model.verify(folder / "mutant.onnx", **calibration)
        group = f"{kind} mutants" if size > ROUNDING[kind] else "mutants within rounding"
        tally[f"{group} tried"] += 1
        tally[f"{group} caught"] += result.status == "failed"
        if size > ROUNDING[kind] and result.status != "failed":
            missed.append(f"{index}, {fault}, changed by {size:.2g}: {result}")
    assert not missed, "\n".join(missed)


@pytest.mark.parametrize("name", QUICK)
def test_a_few_mutants(name, tmp_path, tally):
    check(name, 2, tmp_path, tally)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_many_mutants(name, tmp_path, tally):
    check(name, 5, tmp_path, tally)
