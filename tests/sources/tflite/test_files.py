"""Options, refusals and damaged files."""

import io
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from hypothesis import given, settings
from hypothesis import strategies as st

import modelport
from tests.sources.tflite.cases import GRAPHS, X, counting_loop, weights
from tests.sources.tflite.models import (
    TANH,
    Graph,
    T,
    check,
    const,
    converted,
    fed,
    op,
    packed,
    serialize,
)
from tests.support import assert_same, floats, operators, run


def three_steps(middle="ABS", custom=None):
    first = op("NEG", fed(X, name="x"), out=[T(shape=X.shape, name="negated")])
    second = op(middle, first.outputs[0], out=[T(shape=X.shape, name="middle")], custom=custom)
    return serialize(Graph([first, second, op("EXP", second.outputs[0], out=[T(name="y")])]))


def test_cutting_at_tensors(tmp_path):
    content = three_steps("Unknown")
    assert_same(run(converted(content, tmp_path, outputs="negated"), X), [-X])
    tail = converted(content, tmp_path, inputs="middle")
    assert [port.name for port in tail.inputs] == ["middle"]
    assert_same(run(tail, X), [np.exp(X)])
    with pytest.raises(modelport.ModelportError, match=r"no tensor named 'midle'.*'middle'"):
        converted(content, tmp_path, outputs="midle")


def test_every_refusal_is_listed(tmp_path):
    first = op("SKIP_GRAM", fed(["a"]), out=[T(dtype="string", name="grams")])
    second = op("Mine", first.outputs[0], out=[T(name="mine")])
    third = op("ADD", fed(X), 1.0, Add={"fusedActivationFunction": TANH}, out=[T(name="sum")])
    with pytest.raises(modelport.UnsupportedError) as caught:
        converted(
            serialize(Graph([first, second, third], None, second.outputs + third.outputs)), tmp_path
        )
    found = [(refusal.operator, refusal.layer) for refusal in caught.value.refusals]
    assert found == [("SKIP_GRAM", "grams"), ("Mine", "mine"), ("ADD", "sum")]


def test_an_option_from_a_newer_schema_is_refused(tmp_path):
    dense = op("FULLY_CONNECTED", fed(X), weights(2, 4), None, FullyConnected={"quantSpec": [1]})
    with pytest.raises(modelport.UnsupportedError, match="field_5"):
        converted(serialize(Graph([dense])), tmp_path)


def test_custom_operators(tmp_path):
    content = three_steps("Scale", flexbuffers.Dumps({"factor": 0.5}))
    kept = converted(content, tmp_path, custom_ops="Scale:my.domain").to_onnx().graph.node[1]
    assert (kept.domain, kept.op_type, kept.attribute[0].f) == ("my.domain", "Scale", 0.5)
    modelport.register("tflite", "Scale")(lambda b, x, *, factor: x * factor)
    assert_same(run(converted(content, tmp_path), X), [np.exp(-X * 0.5)])


def test_a_scratch_tensor_is_no_damage(tmp_path):
    content = serialize(Graph([op("ethos-u", T(shape=(64,), dtype="uint8"), fed(X))]))
    with pytest.raises(modelport.UnsupportedError, match=r"ethos-u.*custom operator"):
        converted(content, tmp_path)
    assert (
        converted(content, tmp_path, custom_ops="ethos-u:arm").to_onnx().graph.node[-1].domain
        == "arm"
    )


def test_stripped_weights_are_named(tmp_path):
    content = serialize(Graph([op("ADD", fed(X), T(shape=(4,), name="bias"), Add={})]))
    with pytest.raises(modelport.UnsupportedError, match="no values for 'bias'"):
        converted(content, tmp_path)


def test_an_omitted_output_is_no_damage(tmp_path):
    top = op("TOPK_V2", fed(X), 1, out="float32 int32")
    model = schema.ModelT.InitFromPackedBuf(serialize(Graph([top], None, top.outputs[:1])))
    model.subgraphs[0].operators[0].outputs = [2, -1]
    assert_same(run(converted(packed(model), tmp_path), X), [X.max(-1, keepdims=True)])


def test_compressed_weights_are_no_damage(tmp_path):
    model = schema.ModelT.InitFromPackedBuf(three_steps())
    model.metadata = [schema.MetadataT()]
    model.metadata[0].name = "COMPRESSION_METADATA"
    with pytest.raises(modelport.ModelportError, match="compressed for TFLite Micro"):
        converted(packed(model), tmp_path)


def test_labels_that_are_appended_as_a_zip(tmp_path):
    labels = io.BytesIO()
    with zipfile.ZipFile(labels, "w") as archive:
        archive.writestr("labels.txt", "cat")
    assert_same(run(converted(three_steps() + labels.getvalue(), tmp_path), X), [np.exp(abs(X))])


def test_dequantizing_keeps_the_relu_that_a_range_implies(tmp_path):
    x, y = fed([-100, 10, 90], np.int8, scale=0.1), T(dtype="int8", scale=6 / 255, zero=-128)
    content = serialize(Graph([op("ADD", x, const([0], np.int8, scale=0.1), out=[y], Add={})]))
    [got] = run(converted(content, tmp_path, dequantize=True), np.array([-10, 1, 9], np.float32))
    assert_same(got, np.array([0, 1, 6], np.float32))


def test_moving_int8_elements_needs_no_pair(tmp_path):
    y = T(dtype="int8", scale=0.5, zero=3)
    x = fed([[1, -2, 3], [4, 5, -6]], np.int8, scale=0.5, zero=3)
    assert operators(check([Graph([op("TRANSPOSE", x, [1, 0], out=[y])])], tmp_path)) == {
        "Transpose": 1
    }


def test_weights_in_blocks(tmp_path):
    values = np.random.default_rng(0).integers(-8, 8, (3, 64))
    scales = const(np.abs(floats(3, 2)).astype(np.float16))
    nibbles = (values & 15).astype(np.uint8).reshape(-1, 2)
    blocks, details = schema.QuantizationParametersT(), schema.BlockwiseQuantizationT()
    details.scales, details.zeroPoints, details.blockSize = 3, -1, 32
    blocks.detailsType, blocks.details = 2, details
    kernel = T(nibbles[:, 0] | nibbles[:, 1] << 4, "int4", (3, 64), extra={"quantization": blocks})
    x = floats(2, 64)
    dense = op("FULLY_CONNECTED", fed(x), kernel, None, FullyConnected={})
    content = serialize(Graph([dense, op("NEG", scales)], None, dense.outputs))
    want = x @ (values * np.repeat(scales.values, 32, 1)).astype(np.float32).T
    assert_same(run(converted(content, tmp_path, dequantize=True), x), [want])
    # ONNX Runtime rounds the activations of such a product to 8 bits, as TFLite does.
    assert_same(run(converted(content, tmp_path), x), [want], 0, np.abs(want).max() * 2 / 127)


def test_weights_behind_the_flatbuffer(tmp_path):
    model = schema.ModelT.InitFromPackedBuf(serialize(Graph([op("ADD", fed(X), X * 2, Add={})])))
    model.buffers[1].data, model.buffers[1].offset, model.buffers[1].size = None, 1024, X.nbytes
    content = packed(model).ljust(1024) + (X * 2).tobytes()
    assert_same(run(converted(content, tmp_path), X), [X * 3])
    with pytest.raises(modelport.ModelportError, match="cut short"):
        converted(content[:-1], tmp_path)


def test_subgraphs_that_call_each_other(tmp_path):
    graphs = counting_loop()
    graphs[2].ops.append(graphs[0].ops[0])
    with pytest.raises(modelport.ModelportError, match="call each other"):
        converted(serialize(*graphs), tmp_path)


def test_a_shape_that_outgrows_its_values(tmp_path):
    with pytest.raises(modelport.ModelportError, match="do not fit"):
        converted(serialize(Graph([op("NEG", T(X, shape=(2**30, 2**30)))])), tmp_path)


@settings(max_examples=300)
@given(st.data())
def test_damage_gives_an_error_or_a_model(tmp_path, data):
    content = bytearray(serialize(*data.draw(st.sampled_from(GRAPHS))))
    for _ in range(3):
        content[data.draw(st.integers(8, len(content) - 1))] = data.draw(
            st.sampled_from([0, 1, 7, 128, 255])
        )
    end = data.draw(st.sampled_from([None, None, None, len(content) // 2]))
    try:
        model = converted(bytes(content[:end]), tmp_path).to_onnx()
    except modelport.ModelportError as error:
        assert "\x1b" not in str(error)
    else:
        assert model.graph.output
