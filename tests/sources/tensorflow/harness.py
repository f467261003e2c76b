"""Builds a case as a TensorFlow graph, runs it there and in ONNX Runtime, and compares."""

import inspect
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import onnxruntime
import onnxruntime_extensions
import tensorflow as tf

import modelport
from tests.support import assert_same, proto_of, run
from tests.unknown_shapes import converted_or_none, open_shapes

v1 = tf.compat.v1


class Fixed:
    """An input that keeps its shape when the others lose theirs."""

    def __init__(self, array, free=0):
        self.array, self.free = np.asarray(array), free


class Const:
    def __init__(self, array):
        self.array = array


def batch(array):
    """An input of which only the first axis becomes unknown."""
    return Fixed(array, 1)


def i32(*values):
    return Fixed(np.array(values, np.int32))


def i64(*values):
    return Fixed(np.array(values, np.int64))


def ints(*shape, low=-9, high=10, dtype=np.int32, seed=0):
    return np.random.default_rng([seed, *shape]).integers(low, high, shape).astype(dtype)


def texts(*values):
    return np.array(values, object)


@dataclass
class Case:
    name: str
    build: object
    args: tuple
    options: dict = field(default_factory=dict)
    is_v1: bool = False
    # For operators that TensorFlow cannot run here, or that are random.
    check: object = None
    # For the few cases in which sizes decide what the operator means.
    needs_sizes: bool = False


def case(name, build, *args, **settings):
    """Arrays among `args` become inputs. Anything else stays constant."""
    return Case(name, build, args, **settings)


def raw(name, *args, take=None, options={}, check=None, needs_sizes=False, **attrs):
    """A case of one operator, with its inputs in order. `take` counts the outputs to compare."""

    def build(*tensors):
        function = getattr(tf.raw_ops, name)
        inputs = zip(inspect.signature(function).parameters, tensors, strict=False)
        result = function(**dict(inputs), **attrs)
        return tf.nest.flatten(result)[:take]

    return Case(name, build, args, options, check=check, needs_sizes=needs_sizes)


@contextmanager
def control_flow(is_v1):
    if is_v1:
        v1.disable_control_flow_v2()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


def graph_of(row, dynamic=False):
    feed = {}

    def tensor(arg):
        if isinstance(arg, list) and arg and isinstance(arg[0], (np.ndarray, Fixed, Const)):
            return list(map(tensor, arg))
        if isinstance(arg, Const):
            return tf.constant(arg.array)
        if not isinstance(arg, (np.ndarray, np.generic, Fixed)):
            return arg
        array = np.asarray(getattr(arg, "array", arg))
        free = getattr(arg, "free", array.ndim) if dynamic else 0
        shape = [None if axis < free else size for axis, size in enumerate(array.shape)]
        placeholder = v1.placeholder(tf.as_dtype(array.dtype), shape)
        feed[placeholder.name] = array
        return placeholder

    with tf.Graph().as_default() as graph, control_flow(row.is_v1):
        results = [tf.identity(y) for y in tf.nest.flatten(row.build(*map(tensor, row.args)))]
    return graph, feed, [y.name for y in results]


def _pairs(array):
    array = np.asarray(array)
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    proto = proto_of(model)
    if any(opset.domain == "ai.onnx.contrib" for opset in proto.opset_import):
        options.register_custom_ops_library(onnxruntime_extensions.get_library_path())
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def _expected(graph, feed, outputs):
    config = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with v1.Session(graph=graph, config=config) as session:
        session.run(graph.get_collection(v1.GraphKeys.TABLE_INITIALIZERS))
        return [_pairs(y) for y in session.run(outputs, feed)]


def _with_shapes(graph, shapes):
    graph_def = graph.as_graph_def()
    for node in graph_def.node:
        if (name := f"{node.name}:0") in shapes:
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(shapes[name]).as_proto())
    return graph_def


def compare(row, dynamic):
    """Check one case, a dynamic one also with unknown ranks, and return the converted model."""
    graph, feed, outputs = graph_of(row, dynamic)
    options = {"inputs": list(feed), "outputs": outputs, **row.options}
    want = None if row.check else _expected(graph, feed, outputs)

    def check(model):
        got = run(session_of(model), **{name: _pairs(x) for name, x in feed.items()})
        row.check(*got) if row.check else assert_same(got, want)

    converted = modelport.convert(graph.as_graph_def(), **options)
    check(converted)
    for shapes in open_shapes(list(feed.values())) if dynamic and not row.needs_sizes else ():
        graph_def = _with_shapes(graph, dict(zip(feed, shapes, strict=True)))
        if model := converted_or_none(graph_def, **options):
            check(model)
    return converted


def operators_in(graph_def):
    nodes = [*graph_def.node, *(n for f in graph_def.library.function for n in f.node_def)]
    return {node.op for node in nodes}
