"""Models that were built and saved in JavaScript, against the answers that record.cjs records."""

import base64
import copy
import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest

import modelport
from tests.support import assert_same, run, session_of

RECORDED = json.loads(gzip.decompress(Path(__file__).with_name("recorded.json.gz").read_bytes()))
CASES = {case["name"]: case for case in RECORDED["models"]}
COMPUTED = [name for name, case in CASES.items() if "runs" in case]


def arrays(listed):
    return [np.array(x["values"], x["dtype"]).reshape(x["shape"]) for x in listed]


def write(folder, case):
    manifest = [{"paths": ["weights.bin"], "weights": case["manifest"]}]
    description = {"modelTopology": case["topology"], "weightsManifest": manifest}
    (folder / "model.json").write_text(json.dumps(description))
    (folder / "weights.bin").write_bytes(base64.b64decode(case["weights"]))
    return folder


def check(folder, case):
    """A stateful model is run twice, and gets the states that it gave."""
    session, inputs = session_of(modelport.convert(write(folder, case))), arrays(case["inputs"])
    states = [np.zeros(port.shape, np.float32) for port in session.get_inputs()[len(inputs) :]]
    for outputs in case["runs"]:
        got = run(session, *inputs, *states)
        assert_same(got[: len(outputs)], arrays(outputs))
        states = got[len(outputs) :]


@pytest.mark.parametrize("name", COMPUTED)
def test_computes_what_javascript_does(name, tmp_path):
    check(tmp_path, CASES[name])


# The weights of these layers fix the sizes of their inputs.
SIZED = re.compile("prelu|batchNormalization|layerNormalization|stateful|saved with")


@pytest.mark.parametrize("name", [name for name in COMPUTED if not SIZED.search(name)])
def test_with_unknown_lengths_and_pixels(name, tmp_path):
    case = copy.deepcopy(CASES[name])
    channels = -1 if "channelsFirst" not in name else 2 if "convLstm" in name else 1
    for layer in case["topology"]["config"]["layers"]:
        if layer["class_name"] == "InputLayer":
            shape = layer["config"]["batch_input_shape"]
            free = [None] * len(shape)
            free[channels] = None if layer["name"] in ("ids", "others") else shape[channels]
            layer["config"]["batch_input_shape"] = free
    check(tmp_path, case)


@pytest.mark.parametrize("name", [name for name in CASES if name not in COMPUTED])
def test_refuses_what_has_no_sound_result(name, tmp_path):
    with pytest.raises(modelport.UnsupportedError, match=CASES[name]["refusal"]):
        modelport.convert(write(tmp_path, CASES[name]))


def test_every_layer_has_a_case():
    text = json.dumps([case["topology"] for case in CASES.values()])
    tested = set(re.findall(r'"class_name": "(\w+)"', text))
    # Functional is another name for Model, and that cell serves only within ConvLSTM2D.
    assert set(RECORDED["layers"]) - tested == {"ConvLSTM2DCell", "Functional"}


def test_a_file_from_python_keeps_the_meaning_of_keras(tmp_path):
    case = copy.deepcopy(CASES["masked mean"])
    case["topology"]["keras_version"] = "2.15.0"
    model, [ids] = modelport.convert(write(tmp_path, case)), arrays(case["inputs"])
    table = np.frombuffer(base64.b64decode(case["weights"]), np.float32).reshape(5, 3)
    assert_same(run(model, ids[:1]), [table[[3, 1, 2]].mean(0, keepdims=True)])
    assert "TensorFlow.js may give other results" in str(model.save(tmp_path / "m.onnx").notes)


def test_a_custom_layer_gets_advice_that_works(tmp_path):
    case = copy.deepcopy(CASES["masked mean"])
    case["topology"]["config"]["layers"][-1]["class_name"] = "Pool"
    with pytest.raises(modelport.UnsupportedError, match=r"with modelport\.register$"):
        modelport.convert(write(tmp_path, case))
