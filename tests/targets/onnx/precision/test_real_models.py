"""The accuracy and memory that the manual states, on models of real size."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

import modelport
from tests.support import assert_same, floats, operators, run
from tests.targets.onnx.precision.real_models import (
    SENTENCES,
    cosines,
    embeddings,
    minilm,
    resnet,
    tokenised,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("options", "least"), [({}, 0.999999), ({"fp16": True}, 0.9999), ({"int8": "dynamic"}, 0.99)]
)
def test_minilm(options, least):
    model, feed = modelport.convert(minilm(), **options), tokenised(SENTENCES)
    assert cosines(embeddings(model, feed), embeddings(minilm(), feed)).min() > least
    assert options or operators(model).total() <= 466


def test_padding_does_not_count_against_minilm(tmp_path):
    feed = tokenised(SENTENCES)
    model = modelport.convert(minilm(), int8="dynamic", data=feed, tolerance=0.2)
    assert any("lowest cosine 0.9" in note for note in model.save(tmp_path / "m.onnx").notes)


def test_minilm_without_its_matrices_fails(tmp_path):
    proto = modelport.convert(minilm()).to_onnx()
    for tensor in proto.graph.initializer:
        if len(tensor.dims) == 2 and tensor.data_type == onnx.TensorProto.FLOAT:
            tensor.raw_data = bytes(len(tensor.raw_data))
    onnx.save(proto, tmp_path / "zeroed.onnx")
    assert modelport.verify(minilm(), tmp_path / "zeroed.onnx").status == "failed"


def test_static_int8_of_a_resnet():
    network, images = resnet(), floats(12, 224, 224, 3)
    [logits] = run(modelport.convert(network, int8="static", data=images[:8]), images[8:])
    assert cosines(logits, network.predict(images[8:], verbose=0)).min() > 0.99


MAKE_LARGE = """
import sys, numpy, tensorflow as tf
model = tf.Module()
model.table = tf.Variable(tf.random.normal([125_000, 8192 // 4]))
model.kernels = [tf.Variable(tf.random.normal([2048, 32768]) / 50) for _ in range(8)]
serve = tf.function(
    lambda x: {"y": sum(tf.tanh(tf.gather(model.table, x) @ w) for w in model.kernels)},
    input_signature=[tf.TensorSpec([None], tf.int32)],
)
tf.saved_model.save(model, sys.argv[1] + "/large", signatures=serve)
numpy.save(sys.argv[1] + "/y.npy", serve([5, 124_999])["y"])
"""
# The peak of the process itself: `ru_maxrss` would count what the parent held when it forked.
CONVERT = """
import re, sys, modelport
modelport.convert(sys.argv[1] + "/large").save(sys.argv[1] + "/large.onnx")
print(re.search(r"VmHWM:\\s*(\\d+) kB", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
def test_3_gb_convert_in_little_memory(tmp_path):
    subprocess.run([sys.executable, "-c", MAKE_LARGE, tmp_path], check=True)
    assert int(subprocess.check_output([sys.executable, "-c", CONVERT, tmp_path])) < 600_000
    assert (tmp_path / "large.onnx.data").stat().st_size > 3e9
    session = onnxruntime.InferenceSession(tmp_path / "large.onnx")
    assert_same(run(session, np.int32([5, 124_999])), [np.load(tmp_path / "y.npy")], atol=1e-4)
