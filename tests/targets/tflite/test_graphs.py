"""The graph is the one that an expert would write, and the source's interface stays."""

import numpy as np
import pytest

import modelport
from modelport.ir import FLOAT, INT64
from tests.support import assert_same, floats, run
from tests.targets.onnx.precision.networks import TOKENS, transformer
from tests.targets.tflite.networks import IMAGES, mobile, recurrent
from tests.targets.tflite.support import ported

PIXELS = IMAGES.transpose(0, 2, 3, 1)


def test_a_convolutional_network_is_channels_last_and_all_for_xnnpack(tmp_path):
    net = ported(mobile(), tmp_path, inputs_as_nhwc="image")
    assert net.operators == {
        "CONV_2D": 4,
        "DEPTHWISE_CONV_2D": 1,
        "MAX_POOL_2D": 1,
        "PAD": 2,
        "MEAN": 1,
        "HARD_SWISH": 1,
        "LOGISTIC": 1,
        "ADD": 2,
        "MUL": 3,
        "CONCATENATION": 1,
        "RESHAPE": 1,
        "FULLY_CONNECTED": 1,
    }
    assert net.summary.operators == net.operators
    assert {version for _, version in net.versions} == {1}
    assert net.left_by_xnnpack == []
    for rows in (1, 5):
        assert_same(net.predict(PIXELS[:rows]), run(mobile(), IMAGES[:rows]))


def test_the_signature_has_the_sources_names_layout_and_open_sizes(tmp_path):
    net = ported(mobile(), tmp_path)
    assert net.operators["TRANSPOSE"] == 1
    assert net.interpreter.get_signature_list() == {
        "serving_default": {"inputs": ["image"], "outputs": ["logits"]}
    }
    [given] = net.interpreter.get_input_details()
    assert (given["name"], given["shape_signature"].tolist()) == ("image", [-1, 3, 16, 16])
    assert_same(net.predict(IMAGES), run(mobile(), IMAGES))


def test_channels_last_ends_need_no_transpose(tmp_path):
    b = modelport.Builder()
    x = b.Conv(b.input("x", FLOAT, [1, 3, "H", "W"]) - floats(3, 1, 1), floats(4, 3, 3, 3))
    b.output(b.Softmax(b.Resize(b.Relu(x), None, [1.0, 1.0, 2.0, 2.0]), axis=1), "y")
    net = ported(b, tmp_path, inputs_as_nhwc="x", outputs_as_nhwc="y")
    assert "TRANSPOSE" not in net.operators
    assert_same(net.predict(PIXELS[:1])[0], run(b, IMAGES[:1])[0].transpose(0, 2, 3, 1))


def test_one_end_cannot_take_both_layouts():
    with pytest.raises(modelport.ModelportError, match="both channels-first and -last"):
        modelport.convert(mobile(), inputs_as_nhwc="image", inputs_as_nchw="image")


def test_convolutions_of_one_axis_share_their_reshapes(tmp_path):
    b = modelport.Builder()
    x = b.input("x", FLOAT, ["N", 4, 9])
    for seed in range(3):
        x = b.Relu(b.Conv(x, floats(4, 4, 3, seed=seed), pads=[1, 1]))
    b.output(x, "y")
    net = ported(b, tmp_path, inputs_as_nhwc="x", outputs_as_nhwc="y")
    assert net.operators == {"CONV_2D": 3, "RESHAPE": 2}
    given = floats(2, 4, 9)
    assert_same(net.predict(given.swapaxes(1, 2))[0], run(b, given)[0].swapaxes(1, 2))


def test_a_transformer_has_dense_layers_with_their_biases(tmp_path):
    net = ported(transformer(), tmp_path)
    assert (net.operators["FULLY_CONNECTED"], net.operators["BATCH_MATMUL"]) == (5, 2)
    assert "TRANSPOSE" not in net.operators and net.operators["GELU"] == 1
    assert_same(net.predict(*TOKENS.values()), run(transformer(), **TOKENS))


def test_an_lstm_of_a_fixed_batch_is_one_operator_that_starts_afresh(tmp_path):
    net = ported(recurrent(2), tmp_path)
    assert net.operators == {"UNIDIRECTIONAL_SEQUENCE_LSTM": 1, "SELECT_V2": 2}
    for steps in (5, 5, 3):
        assert_same(net.predict(floats(2, steps, 40)), run(recurrent(2), floats(2, steps, 40)))
    again = modelport.convert(net.path)
    assert [port.name for port in again.inputs] == ["steps"]
    assert_same(run(again, floats(2, 4, 40)), run(recurrent(2), floats(2, 4, 40)))


def test_an_lstm_of_an_open_batch_is_a_loop(tmp_path):
    net = ported(recurrent("N"), tmp_path)
    assert net.operators["WHILE"] == 1
    for shape in ((3, 5, 40), (1, 2, 40)):
        assert_same(net.predict(floats(*shape)), run(recurrent("N"), floats(*shape)))


def test_sizes_are_computed_in_32_bits_unless_they_may_be_large(tmp_path):
    b = modelport.Builder()
    x = b.input("x", FLOAT, ["N", "T"])
    b.output(b.reshape(x, b.dim(x, 0) * 2, b.dim(x, 1) / 2), "halves")
    b.output(b.dim(x, 1) * 441_000_000 / 16_000, "samples")
    net = ported(b, tmp_path)
    assert_same(net.predict(floats(3, 10)), run(b, floats(3, 10)))
    assert ("DIV", 1) in net.versions


def test_a_shared_weight_is_stored_once(tmp_path):
    b = modelport.Builder()
    x, w = b.input("x", FLOAT, [1, 200]), b.parameter("w", floats(200, 200) / 14)
    b.output(b.Tanh(b.Tanh(x @ w) @ w) @ w, "y")
    assert ported(b, tmp_path).summary.size < 1.1 * 4 * 200 * 200


def test_an_embedding_that_is_also_the_head_is_stored_once(tmp_path):
    b = modelport.Builder()
    table = b.parameter("table", floats(500, 80))
    b.output(b.Gather(table, b.input("ids", INT64, ["N", "T"])) @ b.Transpose(table), "logits")
    net, ids = ported(b, tmp_path), np.array([[3, -1]])
    assert net.summary.size < 1.1 * 4 * 500 * 80
    assert_same(net.predict(ids), run(b, ids))


def test_a_model_in_float16_keeps_its_size_and_its_types(tmp_path):
    b = modelport.Builder()
    x, w = b.input("x", np.float16, [2, 200]), floats(200, 200).astype(np.float16) / 14
    b.output(b.Tanh(x @ b.parameter("w", w)) + x, "y")
    net, given = ported(b, tmp_path), floats(2, 200).astype(np.float16)
    assert net.operators["CAST"] == 2
    assert_same(net.predict(given), run(b, given), rtol=5e-3, atol=5e-3)
    assert ported(modelport.convert(b).to_onnx(), tmp_path).summary.size < 1.1 * w.nbytes


def test_labels_may_be_text(tmp_path):
    b = modelport.Builder()
    b.output(b.Gather(np.array(["nein", "jå"], object), b.input("i", INT64, ["N"])), "label")
    labels = modelport.convert(b).run(np.array([1, 0, 1]), to="tflite")["label"]
    assert labels.tolist() == ["jå", "nein", "jå"]


def test_every_cause_is_named_at_once_and_nothing_is_written(tmp_path):
    b = modelport.Builder()
    with b.layer("wide"):
        b.output(b.Exp(b.input("x", np.float64, [2])), "y")
    with b.layer("words"):
        b.output(b.StringConcat(b.input("text", str, [2]), "!"), "z")
    b.output(b.Relu(b.input("vague", FLOAT, None)), "w")
    with pytest.raises(modelport.UnsupportedError) as caught:
        modelport.convert(b).save(tmp_path / "m.tflite", to="tflite")
    assert {refusal.layer for refusal in caught.value.refusals} == {"wide", "words", "vague"}
    assert "float64" in str(caught.value) and not list(tmp_path.iterdir())
