"""Runs converted models in ONNX Runtime and compares the results."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime

import modelport
from modelport.ir import Builder


def proto_of(model):
    """A checked ModelProto from a converted model, a Builder, a path or a ModelProto."""
    if isinstance(model, Builder):
        model = modelport.convert(model, optimize=False)
    if isinstance(model, modelport.Model):
        model = model.to_onnx()
    if not isinstance(model, onnx.ModelProto):
        model = onnx.load(model)
    try:
        onnx.checker.check_model(model, full_check=True)
    except onnx.checker.ValidationError as error:
        if "Field 'shape'" not in str(error):  # runtimes accept a tensor of unknown rank
            raise
    return model


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(
        proto_of(model).SerializeToString(), options, ["CPUExecutionProvider"]
    )


def run(model, *arrays, **named):
    """The outputs as a list. Inputs go by position or by name."""
    session = model if isinstance(model, onnxruntime.InferenceSession) else session_of(model)
    ports = [*session.get_inputs(), *session.get_overridable_initializers()]
    feed = dict(zip((port.name for port in ports), arrays, strict=False)) | named
    feed = {name: x if isinstance(x, (dict, list)) else _as_input(x) for name, x in feed.items()}
    return session.run(None, feed)


def _as_input(x):
    array = np.asarray(x)
    return _as_text(array) if array.dtype.kind in "OUS" else array


def _as_text(array):
    texts = [s.decode() if isinstance(s, bytes) else str(s) for s in array.flat]
    return np.array(texts, object).reshape(array.shape)


def assert_same(got, want, rtol=1e-4, atol=1e-5):
    """Same shapes and types; floats within the project's tolerance, all else exactly."""
    if isinstance(want, (list, tuple)):
        assert len(got) == len(want)
        for one, other in zip(got, want, strict=True):
            assert_same(one, other, rtol, atol)
        return
    got, want = np.asarray(got), np.asarray(want)
    assert got.shape == want.shape
    if want.dtype.kind in "OUS":
        np.testing.assert_array_equal(_as_text(got), _as_text(want))
        return
    assert got.dtype == want.dtype
    if want.dtype.kind in "fc":
        np.testing.assert_allclose(got, want, rtol, atol)
    else:
        np.testing.assert_array_equal(got, want)


def operators(model):
    """How often each operator occurs, subgraphs included."""
    counts, graphs = Counter(), [proto_of(model).graph]
    for graph in graphs:
        counts.update(node.op_type for node in graph.node)
        graphs += [a.g for node in graph.node for a in node.attribute if a.HasField("g")]
    return counts


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def ties(low, high, steps):
    """Rows of a value halfway between two levels of a range, and the floats on both sides of it."""
    halves = ((np.arange(-steps, steps + 1) + 0.5) * (high - low) / steps).astype(np.float32)
    return np.stack([np.nextafter(halves, -np.inf), halves, np.nextafter(halves, np.inf)], -1)
