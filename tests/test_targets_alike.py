"""An option, a message or a summary means the same for every target."""

import json
import sys

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import modelport
from modelport import ModelportError, cli
from modelport.api.running import Saved
from tests.support import assert_same, floats

X = floats(20, 3)
CLASSIFIER = LogisticRegression().fit(X.astype(float), np.where(X[:, 0] > 0, "yes", "no"))
RUNTIMES = {"onnx": "onnxruntime", "paddle": "paddle", "tflite": "ai_edge_litert"}


def accumulator():
    b = modelport.Builder()
    x, total = b.input("x", np.float32, [1, 3]), b.input("total", np.float32, [1, 3])
    b.output(x * 2, "twice")
    b.state("total", total + x, is_optional=True)
    return b


def two_outputs():
    b = modelport.Builder()
    x = b.input("x", np.float32, ["N", 3])
    b.output(x * 2, "twice")
    b.output(-x, "negative")
    return b


@pytest.mark.parametrize("to", RUNTIMES)
def test_a_saved_result_runs_and_keeps_the_order_of_its_outputs(to, tmp_path):
    pytest.importorskip(RUNTIMES[to])
    summary = modelport.convert(two_outputs()).save(tmp_path / "net", to)
    assert summary.opset == (21 if to == "onnx" else None)
    got = Saved.at(tmp_path / "net", trust=True).run(X)
    assert list(got) == ["twice", "negative"]
    assert_same(list(got.values()), [2 * X, -X])


@pytest.mark.parametrize("to", RUNTIMES)
def test_an_optional_state_need_not_be_given(to, tmp_path):
    pytest.importorskip(RUNTIMES[to])
    modelport.convert(accumulator()).save(tmp_path / "net", to)
    assert_same([Saved.at(tmp_path / "net", trust=True).run(X[:1])["twice"]], [2 * X[:1]])


def test_the_ending_of_the_output_chooses_the_target(tmp_path, capsys):
    model = modelport.convert(two_outputs())
    model.save(tmp_path / "m.onnx")
    model.save(tmp_path / "m.tflite")
    assert modelport.inspect(tmp_path / "m.tflite").format == "TFLite"
    cli.run(["convert", str(tmp_path / "m.onnx"), "-o", str(tmp_path / "n.tflite"), "--json"])
    assert "MUL" in json.loads(capsys.readouterr().out)["operators"]
    with pytest.raises(ModelportError, match=r"no name for a TFLite result. End it in .tflite"):
        model.save(tmp_path / "n.onnx", to="tflite")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ml_ops": False}, "--no-ml-ops goes with --to onnx"),
        ({"extra_opset": "com.microsoft"}, "--extra-opset goes with --to onnx"),
    ],
)
@pytest.mark.parametrize("to", ["paddle", "tflite"])
def test_an_option_without_effect_is_an_error(to, options, message):
    with pytest.raises(ModelportError, match=message):
        modelport.convert(CLASSIFIER, to=to, **options)


def test_the_advice_on_labels_of_text_in_paddle_works(tmp_path):
    with pytest.raises(ModelportError, match=r"'label'.* Name the others in --outputs"):
        modelport.convert(CLASSIFIER).save(tmp_path / "net", "paddle")
    summary = modelport.convert(CLASSIFIER, outputs="probabilities").save(
        tmp_path / "net", "paddle"
    )
    assert [port.name for port in summary.outputs] == ["probabilities"]


def test_a_float32_result_verifies_without_that_option(tmp_path):
    pytest.importorskip("ai_edge_litert")
    modelport.convert(CLASSIFIER, float32=True).save(tmp_path / "m.tflite")
    assert modelport.verify(CLASSIFIER, tmp_path / "m.tflite", data=X.astype(float))


@pytest.mark.parametrize(
    ("to", "packages"), [("paddle", "paddlepaddle setuptools"), ("tflite", "ai-edge-litert")]
)
def test_a_missing_runtime_is_named_as_pip_knows_it(to, packages, tmp_path, monkeypatch):
    modelport.convert(two_outputs()).save(tmp_path / "net", to)
    for name in list(sys.modules):
        if name.startswith(("ai_edge_litert.interpreter", "modelport.targets.paddle.runner")):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, RUNTIMES[to], None)
    with pytest.raises(ModelportError, match=f"Run: pip install {packages}$"):
        Saved.at(tmp_path / "net", trust=True).run(X)


def test_a_repository_in_hugging_faces_cache_names_its_revisions(tmp_path):
    (tmp_path / "snapshots/751bff").mkdir(parents=True)
    with pytest.raises(ModelportError, match="Name one: 'snapshots/751bff'"):
        modelport.inspect(tmp_path)
