"""Whole ML Programs: packages, float16, states, functions, cuts and damage."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modelport
from modelport import ModelportError
from modelport.ir.annotations import KIND
from tests.sources.coreml.cases.common import C, D, M
from tests.sources.coreml.models import ct, export, mb, program, types
from tests.support import assert_same, floats, operators, run

pytestmark = pytest.mark.filterwarnings("ignore")

W = floats(5, 4)
WEIGHTS, SPEC = "Data/com.apple.CoreML/weights/weight.bin", "Data/com.apple.CoreML/model.mlmodel"


def dense(x):
    return mb.tanh(x=mb.linear(x=x, weight=W, name="hidden"), name="y")


@pytest.fixture
def package(tmp_path):
    export(program(dense, {"x": M})).save(tmp_path / "a.mlpackage")
    return tmp_path / "a.mlpackage"


def test_a_package_converts_without_coremltools(package):
    code = "import sys, modelport; modelport.convert(sys.argv[1]).save(sys.argv[2]);"
    code += "assert 'coremltools' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, package, package.with_suffix(".onnx")], check=True)
    assert_same(run(package.with_suffix(".onnx"), M), [np.tanh(M @ W.T)])
    assert_same(run(modelport.convert(package / SPEC), M), [np.tanh(M @ W.T)])


def test_cutting(package):
    assert_same(run(modelport.convert(package, outputs="hidden"), M), [M @ W.T])
    assert_same(run(modelport.convert(package, inputs="hidden"), M @ W.T), [np.tanh(M @ W.T)])


def test_float16_is_computed_in_float32_behind_the_declared_types():
    half = M.astype(np.float16)
    source = export(
        program(lambda x: mb.linear(x=x, weight=W.astype(np.float16)), {"x": half}),
        compute_precision=ct.precision.FLOAT16,
    )
    model = modelport.convert(source)
    assert_same(run(model, half), [half @ W.astype(np.float16).T], 1e-3)
    assert operators(model)["Cast"] == 2


def test_statistics_are_buffers():
    def build(x):
        return mb.batch_norm(x=x, mean=C, variance=D, gamma=D * 2, beta=C * 2)

    [norm] = modelport.convert(export(program(build, {"x": floats(2, 4, 3)})))._program.graph
    assert [KIND.of(x) for x in norm.inputs[1:]] == ["parameter"] * 2 + ["buffer"] * 2


def test_a_classifier():
    built = program(lambda x: mb.softmax(x=x), {"x": M[:1]})
    source = export(built, classifier_config=ct.ClassifierConfig(["a", "b", "c", "d"]))
    label, [row] = run(modelport.convert(source, zipmap=True), M[:1])
    assert label.tolist() == [["abcd"[M[0].argmax()]]] == [[max(row, key=row.get)]]


def test_a_state_goes_in_and_comes_out():
    specs = [mb.TensorSpec((4,), dtype=types.fp16), mb.StateTensorSpec((4,), dtype=types.fp16)]

    @mb.program(specs, opset_version=ct.target.iOS18)
    def accumulate(x, total):
        before = mb.read_state(input=total)
        after = mb.coreml_update_state(state=total, value=mb.add(x=x, y=before))
        return mb.mul(x=after, y=before, name="y")

    model = modelport.convert(export(accumulate))
    assert [y.name for y in model.to_onnx().graph.output] == ["y", "total_out"]
    x = np.float16([1, 2, 3, 4])
    assert_same(run(model, x=x, total=x * 2), [x * x * 6, x * 3])


def test_the_signature_picks_a_function(package):
    export(program(lambda x: mb.sin(x=x), {"x": M})).save(package.with_stem("b"))
    both = ct.utils.MultiFunctionDescriptor()
    both.add_function(str(package), "main", "dense")
    both.add_function(str(package.with_stem("b")), "main", "sine")
    both.default_function_name = "sine"
    ct.utils.save_multifunction(both, str(path := package.with_stem("both")))
    assert_same(run(modelport.convert(path), M), [np.sin(M)])
    assert_same(run(modelport.convert(path, signature="dense"), M), [np.tanh(M @ W.T)])
    with pytest.raises(ModelportError, match="'dense', 'sine'"):
        modelport.convert(path, signature="main")


def test_a_model_of_tensorflow():
    import tensorflow as tf

    kernel, projection = floats(3, 3, 2, 4), floats(4, 4)

    @tf.function(input_signature=[tf.TensorSpec([1, 9, 8, 2])])
    def net(x):
        y = tf.nn.max_pool2d(tf.nn.relu6(tf.nn.conv2d(x, kernel, 2, "SAME")), 2, 1, "SAME")
        y = tf.image.resize(y, [7, 9], "nearest") + tf.image.resize(y, [7, 9])
        y = tf.reshape(tf.nn.avg_pool2d(y, 3, 2, "SAME"), [1, -1, 4])[:, ::-2]
        return tf.nn.softmax(tf.matmul(y @ projection, y, transpose_b=True) / 99) @ y

    x = floats(1, 9, 8, 2)
    source = ct.convert(
        [net.get_concrete_function()],
        "tensorflow",
        compute_precision=ct.precision.FLOAT32,
        skip_model_load=True,
    )
    assert_same(run(modelport.convert(source), x), [net(x).numpy()])


@pytest.mark.parametrize("kind", ["mlprogram", "neuralnetwork"])
def test_the_loops_and_lists_of_a_keras_model(kind):
    import tensorflow as tf
    import tf_keras

    net = tf_keras.layers.GRU(2, return_sequences=True, go_backwards=True)
    traced = tf.function(lambda x: net(x)).get_concrete_function(tf.TensorSpec([None, 5, 3]))
    source = ct.convert(
        [traced],
        "tensorflow",
        [ct.TensorType(shape=(ct.RangeDim(1, 9), 5, 3))],
        convert_to=kind,
        compute_precision=ct.precision.FLOAT32 if kind == "mlprogram" else None,
        skip_model_load=True,
    )
    x = floats(2, 5, 3)
    assert_same(run(modelport.convert(source), x), [net(x).numpy()])


def test_weights_that_are_cut_short_or_missing(package):
    (package / WEIGHTS).write_bytes((package / WEIGHTS).read_bytes()[:-1])
    with pytest.raises(ModelportError, match=r"weight\.bin.*cut short"):
        modelport.convert(package)
    (package / WEIGHTS).unlink()
    with pytest.raises(ModelportError, match=r"weight\.bin.*missing"):
        modelport.convert(package)


def test_no_file_outside_the_package_is_read(package):
    (package / SPEC).write_bytes(
        (package / SPEC).read_bytes().replace(b"weights/weight.bin", b"../../../weigh.bin")
    )
    (package / WEIGHTS).rename(package.parent / "weigh.bin")
    with pytest.raises(ModelportError, match="outside its folder"):
        modelport.convert(package)
    manifest = {"rootModelIdentifier": "a", "itemInfoEntries": {"a": {"path": "../../weigh.bin"}}}
    for text, message in ((json.dumps(manifest), "outside its folder"), ("[]", "names no model")):
        (package / "Manifest.json").write_text(text)
        with pytest.raises(ModelportError, match=message):
            modelport.convert(package)


@settings(max_examples=200)
@given(st.sampled_from([SPEC, WEIGHTS]), st.integers(0, 2000), st.integers(0, 255))
def test_damage_gives_a_message_or_a_model(package, name, at, byte):
    whole = (package / name).read_bytes()
    at %= len(whole)
    (package / name).write_bytes(whole[:at] + bytes([byte]) + whole[at + 1 :])
    try:
        model = modelport.convert(package).to_onnx()
    except ModelportError as error:
        assert str(error)
    else:
        assert model.graph.output
    finally:
        (package / name).write_bytes(whole)
