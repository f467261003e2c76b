"""`--caffe-proto`, and layers that a user adds."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from modelport import ModelportError
from tests.sources.caffe.cases import layer
from tests.sources.caffe.nets import compute
from tests.support import assert_same, floats

EXAMPLES = Path(__file__).parents[3] / "examples"
PROTO = EXAMPLES / "caffe_fork.proto"
X = floats(1, 1, 3, 3)
POOLING = layer("Pooling", "pooling { kernel_size: 2 stride: 2 }")


def test_the_example_adds_a_layer(tmp_path):
    runpy.run_path(str(EXAMPLES / "caffe_fork.py"))
    text = layer("Shrink", "shrink { threshold: 0.5 }", name="s")
    got = compute(tmp_path, text, {"s": [[3]]}, {"caffe_proto": PROTO}, x=X)
    assert_same(got, [np.where(abs(X) > 0.5, X, 0) * 3])


def test_a_default_of_the_fork_counts(tmp_path):
    [y] = compute(tmp_path, POOLING, None, {"caffe_proto": PROTO}, x=X)
    assert_same(y, X[..., :2, :2].max(keepdims=True))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (layer("Shrink"), "Shrink.*not supported"),
        (POOLING.replace("stride", "hole"), "'hole' is not supported"),
        (layer("ReLU", "shrink { threshold: 1 }"), "'shrink_param' is not supported"),
    ],
)
def test_what_only_the_fork_understands_is_refused(tmp_path, text, message):
    with pytest.raises(ModelportError, match=message):
        compute(tmp_path, text, None, {"caffe_proto": PROTO}, x=X)


def test_a_compiled_schema_needs_trust(tmp_path):
    flags = [f"-I{EXAMPLES}", f"--python_out={tmp_path}", PROTO.name]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *flags], check=True)
    options = {"caffe_proto": tmp_path / "caffe_fork_pb2.py"}
    with pytest.raises(ModelportError, match="--trust"):
        compute(tmp_path, POOLING, None, options, x=X)
    assert compute(tmp_path, POOLING, None, options | {"trust": True}, x=X)[0].shape == (1, 1, 1, 1)


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ('syntax = "proto2";\nmessage A { optional int32 }', "line 2"),
        ('syntax = "proto2"; message A {}', "NetParameter"),
        ('syntax = "proto2"; message NetParameter { repeated int32 layer = 1; }', "no field"),
    ],
)
def test_a_bad_schema_is_named(tmp_path, schema, message):
    (tmp_path / "bad.proto").write_text(schema)
    with pytest.raises(ModelportError, match=message):
        compute(tmp_path, POOLING, None, {"caffe_proto": tmp_path / "bad.proto"}, x=X)
