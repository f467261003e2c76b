import numpy as np
import onnx
import pytest

import modelport
from modelport.ir import FLOAT, INT64
from tests.support import floats, operators, proto_of, run
from tests.targets.onnx.precision.networks import (
    IMAGES,
    STEPS,
    TOKENS,
    cnn,
    lstm,
    relative_error,
    transformer,
)

X = floats(3, 40)


def halves(model):
    """The operators whose first result is float16."""
    graphs = [onnx.shape_inference.infer_shapes(proto_of(model), strict_mode=True).graph]
    found = set()
    for graph in graphs:
        infos = (*graph.value_info, *graph.output)
        names = {v.name for v in infos if v.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16}
        found |= {node.op_type for node in graph.node if node.output[0] in names}
        graphs += [a.g for node in graph.node for a in node.attribute if a.HasField("g")]
    return found - {"Cast"}


def built(build):
    b = modelport.Builder()
    b.output(build(b, b.input("x", FLOAT, ["N", 40])), "y")
    return b


@pytest.mark.parametrize("opset", [None, 11])
@pytest.mark.parametrize(
    ("network", "feed"), [(cnn, {"image": IMAGES}), (transformer, TOKENS), (lstm, {"steps": STEPS})]
)
def test_networks_halve_and_keep_their_interface(network, feed, opset):
    full, half = (modelport.convert(network(), opset=opset, fp16=fp16) for fp16 in (False, True))
    [want], [got] = run(full, **feed), run(half, **feed)
    assert got.dtype == np.float32
    assert relative_error(got, want) < 3e-3
    assert half.to_onnx().ByteSize() < 0.6 * full.to_onnx().ByteSize()


def test_casts_stand_only_at_the_borders():
    assert operators(modelport.convert(cnn(), fp16=True))["Cast"] == 2


def test_inputs_and_outputs_on_request():
    model = modelport.convert(cnn(), fp16_io=True, data=IMAGES)
    assert "Cast" not in operators(model)
    assert (model.inputs[0].dtype, model.outputs[0].dtype) == ("float16", "float16")
    assert relative_error(run(model, IMAGES.astype(np.float16))[0], run(cnn(), IMAGES)[0]) < 3e-3


@pytest.mark.parametrize(
    ("build", "halved"),
    [
        (lambda b, x: b.Tanh(b.Abs(x) * 1e6 - 1e6), {"Abs"}),
        (lambda b, x: b.Neg((e := b.Exp(x * 9.0)) / b.ReduceSum(e, [0])), {"Mul", "Neg"}),
        (lambda b, x: b.Log(b.Relu(x) + 1e-12), {"Relu"}),
        (lambda b, x: b.Sqrt(b.ReduceMean((y := x * 900.0) * y, [1])), {"Mul"}),
        (lambda b, x: b.cast(b.cast(b.Size(x) * 1001, FLOAT) / 7.0, INT64), set()),
        (lambda b, x: b.Softmax(b.Where(x > 0.0, x, -1e9)) @ floats(40, 40), {"MatMul"}),
        (lambda b, x: b.Resize(b.Erf(x), None, np.float32([1, 1.5])), {"Erf", "Resize"}),
    ],
)
def test_what_would_overflow_stays_float32(build, halved):
    model = modelport.convert(built(build), fp16=True, optimize=False)
    assert halves(model) == halved
    assert relative_error(run(model, X)[0], run(built(build), X)[0]) < 1e-2


def test_data_shows_what_the_graph_does_not():
    b = built(lambda b, x: b.Tanh(x * 300.0 * 300.0 / 6e4) @ floats(40, 40))
    model = modelport.convert(b, fp16=True, optimize=False, data=X, tolerance=0.01)
    assert "MatMul" in halves(model)
    assert "Div" not in halves(model)


def test_a_time_major_product_loads():
    b = built(lambda b, x: b.Transpose(b.Reshape(x, [-1, 4, 10]), perm=[1, 0, 2]) @ floats(10, 3))
    assert relative_error(run(modelport.convert(b, fp16=True), X)[0], run(b, X)[0]) < 3e-3


def test_subgraphs():
    def build(b, x):
        w = b.parameter("w", floats(40, 40) / 6)

        def body(step, state, count):
            [following] = b.if_(step < 1, lambda: [state @ w], lambda: [b.Tanh(state) + x])
            return None, [following, count + 1.0], [following * 1e5]

        last, count, stacked = b.loop(body, [x, 4096.0], trips=3)
        return last + (count - 4096.0) + b.ReduceMax(stacked, [0], keepdims=0) / 1e5

    model = modelport.convert(built(build), fp16=True)
    assert {"MatMul", "Tanh", "If", "Loop"} <= halves(model)
    assert relative_error(run(model, X)[0], run(built(build), X)[0]) < 3e-3


def test_the_user_names_more():
    assert halves(modelport.convert(cnn(), fp16=True, keep_float32="head,MaxPool,Relu,Clip")) == {
        "Conv",
        "Add",
    }
    with pytest.raises(modelport.ModelportError, match="no operator or layer named 'haed'"):
        modelport.convert(cnn(), fp16=True, keep_float32=["haed"])
