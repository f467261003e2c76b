"""Float16 and int8 files are smaller, run in integers, and are as close as their notes say."""

import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

import modelport
from modelport.ir import FLOAT
from tests.support import assert_same, floats, run
from tests.targets.onnx.precision.networks import TOKENS, relative_error, transformer
from tests.targets.tflite.networks import IMAGES, mobile, recurrent
from tests.targets.tflite.support import NAMES, ported

INT8 = schema.TensorType.INT8


def input_types(net, *names):
    [graph], codes = net.file.subgraphs, net.file.operatorCodes
    steps = [s for s in graph.operators if NAMES[codes[s.opcodeIndex].builtinCode] in names]
    return [tuple(graph.tensors[x].type for x in step.inputs[:2]) for step in steps]


def noted_error(net):
    return float(re.search(r"relative error of (\S+)", " ".join(net.summary.notes))[1])


@pytest.mark.parametrize(
    ("options", "share", "limit"),
    [
        ({"fp16": True}, 0.62, 1e-3),
        ({"int8": "weights"}, 0.5, 0.02),
        ({"int8": "dynamic"}, 0.5, 0.03),
        ({"int8": "static"}, 0.5, 0.06),
        ({"int8": "weights", "fp16": True}, 0.5, 0.02),
    ],
)
def test_the_file_is_smaller_and_as_close_as_it_says(options, share, limit, tmp_path):
    net = ported(mobile(), tmp_path, data=IMAGES, **options)
    assert net.summary.size < share * ported(mobile(), tmp_path).summary.size
    for xnnpack in (True, False):
        error = relative_error(net.predict(IMAGES, xnnpack=xnnpack)[0], run(mobile(), IMAGES)[0])
        assert 0 < error < limit
        assert 0.6 < error / noted_error(net) < 1.6


def test_a_static_network_computes_in_integers_throughout(tmp_path):
    net = ported(
        mobile(), tmp_path, int8="static", data=IMAGES.transpose(0, 2, 3, 1), inputs_as_nhwc="image"
    )
    assert net.operators["DEQUANTIZE"] == 1 and net.left_by_xnnpack == ["HARD_SWISH"]
    assert set(input_types(net, "CONV_2D", "DEPTHWISE_CONV_2D", "ADD", "MUL")) == {(INT8, INT8)}
    assert {("CONV_2D", 3), ("FULLY_CONNECTED", 4), ("ADD", 2)} <= net.versions


def test_dynamic_layers_take_floats_and_int8_weights(tmp_path):
    net = ported(transformer(), tmp_path, int8="dynamic", data=TOKENS)
    assert set(input_types(net, "FULLY_CONNECTED")) == {(schema.TensorType.FLOAT32, INT8)}
    assert input_types(net, "GATHER")[0][0] == INT8
    assert relative_error(net.predict(*TOKENS.values())[0], run(transformer(), **TOKENS)[0]) < 0.04


def test_a_static_transformer_keeps_its_mask_and_norms_in_float32(tmp_path):
    net = ported(transformer(), tmp_path, int8="static", data=TOKENS)
    assert INT8 not in {kind for kinds in input_types(net, "MEAN", "SOFTMAX") for kind in kinds}
    assert relative_error(net.predict(*TOKENS.values())[0], run(transformer(), **TOKENS)[0]) < 0.06


@pytest.mark.parametrize("batch", [2, "N"])
@pytest.mark.parametrize("options", [{"fp16": True}, {"int8": "dynamic"}])
def test_recurrent_weights_shrink_too(batch, options, tmp_path):
    net, steps = ported(recurrent(batch), tmp_path, **options), floats(2, 5, 40)
    assert net.summary.size < 0.7 * ported(recurrent(batch), tmp_path).summary.size
    assert relative_error(net.predict(steps)[0], run(recurrent(batch), steps)[0]) < 0.03


def test_a_tolerance_refuses_and_named_layers_are_spared(tmp_path):
    with pytest.raises(modelport.ModelportError, match="beyond the tolerance"):
        ported(mobile(), tmp_path, int8="static", data=IMAGES, tolerance=1e-4)
    net = ported(
        mobile(), tmp_path, int8="static", data=IMAGES, keep_float32="head,DEPTHWISE_CONV_2D"
    )
    assert INT8 not in sum(input_types(net, "FULLY_CONNECTED", "DEPTHWISE_CONV_2D"), ())
    with pytest.raises(modelport.ModelportError, match="no operator or layer named 'Conv'"):
        ported(mobile(), tmp_path, int8="weights", keep_float32="Conv")


def test_static_needs_data_and_int4_is_for_onnx():
    with pytest.raises(modelport.ModelportError, match="needs --data"):
        modelport.convert(mobile(), to="tflite", int8="static")
    with pytest.raises(modelport.ModelportError, match="--int4 goes with --to onnx"):
        modelport.convert(mobile(), to="tflite", int4=True)


def test_a_bias_beside_tiny_weights_does_not_overflow(tmp_path):
    b = modelport.Builder()
    w = floats(4, 3, 3, 3) * np.float32([1, 1e-12, 0, 1])[:, None, None, None]
    b.output(b.Conv(b.input("x", FLOAT, ["N", 3, 16, 16]), b.parameter("w", w), floats(4) * 3), "y")
    net = ported(b, tmp_path, int8="static", data=IMAGES)
    assert input_types(net, "CONV_2D") == [(INT8, INT8)]
    assert relative_error(net.predict(IMAGES)[0], run(b, IMAGES)[0]) < 0.03


def test_weights_beyond_float16_stay(tmp_path):
    b = modelport.Builder()
    b.output(b.input("x", FLOAT, [1, 30]) @ b.parameter("w", floats(30, 30) * 1e6), "y")
    assert_same(ported(b, tmp_path, fp16=True).predict(floats(1, 30)), run(b, floats(1, 30)))


def test_a_quantised_onnx_model_keeps_its_scales(tmp_path):
    source = modelport.convert(mobile(), int8="static", data=IMAGES).to_onnx()
    net = ported(source, tmp_path)
    assert input_types(net, "CONV_2D").count((INT8, INT8)) >= 3
    stated = {
        float(value)
        for tensor in source.graph.initializer
        if tensor.data_type == 1
        for value in np.frombuffer(tensor.raw_data, np.float32)
    }
    tensors = [t for t in net.file.subgraphs[0].tensors if t.type == INT8]
    assert {float(scale) for t in tensors for scale in t.quantization.scale} <= stated
    assert relative_error(net.predict(IMAGES)[0], run(source, IMAGES)[0]) < 0.01


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("op_type", ["Pad", "MaxPool"])
def test_integers_that_are_only_moved_keep_their_zero_point(op_type, dtype, tmp_path):
    b, grid = modelport.Builder(), (np.float32(0.1), dtype(9))
    x = b.DequantizeLinear(b.input("x", dtype, [1, 2, 4, 4]), *grid)
    y = b.pad(x, [1], [2], axes=[3]) if op_type == "Pad" else b.MaxPool(x, kernel_shape=[2, 2])
    b.output(b.QuantizeLinear(y, *grid), "y")
    net, given = ported(b, tmp_path), (floats(1, 2, 4, 4) * 40 % 127).astype(dtype)
    assert not net.operators.keys() & {"QUANTIZE", "DEQUANTIZE"}
    assert_same(net.predict(given), run(b, given))


def test_the_same_integers_may_stand_for_different_reals(tmp_path):
    b = modelport.Builder()
    x = b.input("x", np.int8, [2, 3])
    for name, zero_point in (("y", 5), ("z", -7)):
        real = b.DequantizeLinear(x, np.float32(zero_point**2), np.int8(zero_point))
        b.output(b.pad(real, [1, 0], [0, 1]), name)
    given = np.int8([[1, 2, 3], [-128, 0, 127]])
    assert_same(ported(b, tmp_path).predict(given), run(b, given))


def test_the_thresholds_of_trees_and_what_feeds_them_are_not_rounded():
    x, y = floats(400, 40) + 100, floats(400, seed=1) > 0
    forest = make_pipeline(PCA(32), RandomForestClassifier(8, random_state=0)).fit(x, y)
    plain, half = (
        modelport.convert(forest, to="tflite", float32=True, fp16=fp16).run(x + 0.5)
        for fp16 in (False, True)
    )
    np.testing.assert_allclose(half["probabilities"], plain["probabilities"], atol=1e-3)


@pytest.mark.parametrize("to", ["onnx", "tflite"])
@pytest.mark.parametrize("mode", ["dynamic", "static"])
def test_a_filter_bank_before_a_logarithm_stays_in_float32(to, mode):
    b = modelport.Builder()
    spectrum = floats(8, 64) * np.geomspace(1e3, 1, 64, dtype=np.float32)
    x = b.input("spectrum", np.float32, ["N", 64])
    with b.layer("mel"):
        bank = b.buffer("bank", np.eye(64, dtype=np.float32) + np.eye(64, k=1, dtype=np.float32))
        energies = b.Log(b.Max((x * x) @ bank, 1e-10))
    b.output(energies @ b.parameter("head", floats(64, 64)), "y")
    data = spectrum if mode == "static" else None
    [got] = modelport.convert(b, to=to, int8=mode, data=data).run(spectrum).values()
    assert relative_error(got, run(b, spectrum)[0]) < 0.03
