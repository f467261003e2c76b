"""One table of awkward values goes through each reader, and is judged by the real framework.

All operations that the framework has for a type are in one model.
"""

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import OpResolverType

import modelport
from tests.sources.edges import tables
from tests.sources.edges.judging import fault, feeds
from tests.sources.tflite import models as lite
from tests.support import operators, run, session_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

KERNELS = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.BUILTIN
USUAL = ("float32", "int32", "int64")
TYPES = [
    name if name in USUAL else pytest.param(name, marks=pytest.mark.slow) for name in tables.TYPES
]


def eager_results(table, feed):
    """The results of the operations that the framework can compute for these operands."""
    results = {}
    for name, (function, kinds) in table.items():
        try:
            results[name] = np.asarray(function(*(tf.constant(feed[kind]) for kind in kinds)))
        except (tf.errors.OpError, TypeError, ValueError):
            continue
    assert len(results) >= (20 if feed["x"].dtype == bool else 75)
    return results


def applied(table, names, operands):
    return [table[name][0](*(operands[kind] for kind in table[name][1])) for name in names]


def assert_faithful(table, feed, got, want):
    faults = [
        fault(name, y, want[name], [feed[kind] for kind in table[name][1]])
        for name, y in zip(want, got, strict=True)
    ]
    assert not any(faults), "\n".join(filter(None, faults))


def converted_results(source, feed):
    session = session_of(modelport.convert(source))
    return run(session, **{port.name: feed[port.name] for port in session.get_inputs()})


@pytest.mark.parametrize("dtype", TYPES)
def test_tensorflow(dtype):
    table, feed = tables.TENSORFLOW, feeds(dtype)
    want = eager_results(table, feed)
    source = tf.function(
        lambda *operands: applied(table, want, dict(zip(feed, operands, strict=True))),
        input_signature=[tf.TensorSpec([None] * x.ndim, dtype, kind) for kind, x in feed.items()],
        autograph=False,
    )
    assert_faithful(table, feed, converted_results(source, feed), want)


@pytest.mark.parametrize("dtype", TYPES)
def test_keras(dtype):
    table, feed = tables.KERAS, feeds(dtype)
    want = eager_results(table, feed)
    inputs = {kind: keras.Input(x.shape[1:], dtype=dtype, name=kind) for kind, x in feed.items()}
    source = keras.Model(list(inputs.values()), applied(table, want, inputs))
    assert_faithful(table, feed, converted_results(source, feed), want)


def lite_result(graph, kernels):
    interpreter = lite.interpreter_of(lite.serialize(graph), kernels)
    return lite.invoke(interpreter, [x.values for x in graph.inputs])[-1]


@pytest.mark.parametrize("dtype", [*USUAL, "bool"])
def test_tflite(dtype, tmp_path):
    table, feed = tables.tflite_table(dtype), feeds(dtype)
    tensors = {kind: lite.fed(x) for kind, x in feed.items()}
    steps, plain, delegated = [], {}, {}
    for name, operator in zip(table, applied(table, table, tensors), strict=True):
        alone = lite.Graph([operator])
        try:
            plain[name], delegated[name] = (lite_result(alone, kernels) for kernels in KERNELS)
        except (RuntimeError, ValueError):  # it has no kernel for this type
            continue
        steps.append(operator)
    assert len(steps) >= (15 if dtype == "bool" else 30)
    graph = lite.Graph(steps, outputs=[step.outputs[-1] for step in steps])
    got = run(lite.converted(lite.serialize(graph), tmp_path), *(x.values for x in graph.inputs))
    # TFLite's own kernels clamp an infinity to the largest float, and XNNPACK's do not.
    want = {
        name: np.where(y == delegated[name], delegated[name], plain[name])
        for name, y in zip(plain, got, strict=True)
    }
    assert_faithful(table, feed, got, want)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_the_smallest_integer_over_minus_one_wraps_around(dtype):
    """A processor traps on it, and ONNX Runtime would end with its whole process."""
    smallest = np.iinfo(dtype).min
    source = tf.function(
        lambda x, y: [tf.truncatediv(x, y), x // y, tf.truncatemod(x, y), x % y, x // -1],
        input_signature=[tf.TensorSpec([None], dtype)] * 2,
    )
    got = run(modelport.convert(source), np.array([smallest, 7], dtype), np.array([-1, -2], dtype))
    want = [[smallest, -3], [smallest, -4], [0, 1], [0, -1], [smallest, -7]]
    assert [y.tolist() for y in got] == want


def test_the_most_probable_class_needs_no_guard():
    x = keras.Input((4,))
    model = modelport.convert(keras.Model(x, keras.ops.argmax(keras.ops.softmax(x), 1)))
    assert set(operators(model)) == {"Softmax", "ArgMax", "Cast"}
