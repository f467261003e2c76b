"""The accuracy and memory that docs/precision.md and docs/onnx.md state, on models of real size."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import modelport
from tests.support import assert_same, floats, operators, run

pytestmark = pytest.mark.slow

SENTENCES = [
    "The quick brown fox jumps over the lazy dog.",
    "A man is playing a guitar on stage while the crowd sings along.",
    "Interest rates rose sharply after the central bank's announcement on Tuesday.",
    "How do I reset my password?",
    "Photosynthesis converts light energy into chemical energy stored in glucose.",
    "The referee stopped the match in the second half because of the fog.",
    "Add two cups of flour and stir until the batter is smooth.",
]


def cosines(one, other):
    return (one * other).sum(-1) / np.linalg.norm(one, axis=-1) / np.linalg.norm(other, axis=-1)


def word_pieces(sentence, vocabulary):
    yield "[CLS]"
    for word in re.findall(r"\w+|\S", sentence.lower()):
        mark = ""
        while word:
            end = next(n for n in range(len(word), 0, -1) if mark + word[:n] in vocabulary)
            yield mark + word[:end]
            mark, word = "##", word[end:]
    yield "[SEP]"


@pytest.fixture(scope="module")
def minilm():
    from huggingface_hub import hf_hub_download

    model, tokenizer = (
        Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", name))
        for name in ("onnx/model.onnx", "tokenizer.json")
    )
    vocabulary = json.loads(tokenizer.read_text("utf-8"))["model"]["vocab"]
    rows = [[vocabulary[piece] for piece in word_pieces(s, vocabulary)] for s in SENTENCES]
    ids = np.array([row + [0] * (max(map(len, rows)) - len(row)) for row in rows])
    return model, {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": ids * 0}


@pytest.mark.parametrize(
    ("options", "least"), [({}, 0.999999), ({"fp16": True}, 0.9999), ({"int8": "dynamic"}, 0.99)]
)
def test_minilm(minilm, options, least):
    path, feed = minilm
    model = modelport.convert(path, **options)
    pooled = ((run(m, **feed)[0] * feed["attention_mask"][..., None]).sum(1) for m in (model, path))
    assert cosines(*pooled).min() > least
    assert options or operators(model).total() <= 466


def test_static_int8_of_a_resnet():
    import keras

    keras.utils.set_random_seed(0)
    resnet = keras.applications.ResNet50(weights=None, classifier_activation=None)
    images = floats(12, 224, 224, 3)
    [logits] = run(modelport.convert(resnet, int8="static", data=images[:8]), images[8:])
    assert cosines(logits, resnet.predict(images[8:], verbose=0)).min() > 0.99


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
