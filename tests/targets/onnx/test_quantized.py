"""Quantised sources run in integers in ONNX Runtime, and give what their graphs say."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest

import modelport
from modelport.ir import Builder
from tests.support import assert_same, floats, operators, proto_of, run

CODES = np.random.default_rng(0).integers(-128, 128, (2, 3, 6, 6)).astype("int8")


def as_run(model, folder):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "as_run.onnx")
    onnxruntime.InferenceSession(proto_of(model).SerializeToString(), options)
    return Counter(node.op_type for node in onnx.load(folder / "as_run.onnx").graph.node)


def steps(scale, zero=0):
    return np.float32(scale), np.int8(zero)


def weight(b, codes, scale):
    scales = np.full(len(codes), scale, "float32")
    return b.DequantizeLinear(b.buffer("w", codes), scales, np.zeros(len(codes), "int8"), axis=0)


def rounded(b, x, *grid):
    return b.DequantizeLinear(b.QuantizeLinear(x, *steps(*grid)), *steps(*grid))


def network():
    """Its weights are at their limit, where a sum of two products in 16 bits overflows."""
    b = Builder()
    x = b.DequantizeLinear(b.input("x", "int8", ["n", 3, 6, 6]), *steps(1, 3))
    colours = b.DequantizeLinear(np.int8([[[9]], [[-7]], [[90]]]), *steps(1, -2))
    x = b.pad(rounded(b, x + colours, 1, -20), [0, 0, 1, 0], [0, 0, 0, 1])
    y = b.Conv(rounded(b, x, 1, -20), weight(b, np.full((8, 3, 3, 3), 127, "int8"), 2**-12))
    y = rounded(b, b.Clip(y, 0, 255 / 4), 2**-2, -128)
    y = rounded(b, b.Conv(y, weight(b, np.full((8, 1, 2, 2), -127, "int8"), 2**-9), group=8), 2**-1)
    y = rounded(b, b.Flatten(b.GlobalAveragePool(y)), 2**-1, 100)
    bias = b.DequantizeLinear(np.int32([900, 0, -5000, 7]), np.full(4, 2**-11, "float32"), axis=0)
    y = b.Gemm(y, weight(b, np.full((4, 8), 127, "int8"), 2**-10), bias, transB=1)
    b.output(b.QuantizeLinear(y, *steps(2**-1, 40)), "y")
    return b


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"opset": 13}])
def test_int8_layers_run_in_integers_and_do_not_overflow(options, tmp_path):
    plain = onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    stated = proto_of(modelport.convert(network(), optimize=False, signed_weights=True))
    [want] = run(onnxruntime.InferenceSession(stated.SerializeToString(), plain), CODES)
    model = modelport.convert(network(), **options)
    [got] = run(model, CODES)
    assert got.dtype == np.int8 and -128 < want.min() < want.max() < 127
    assert_same(got * 1.0, want * 1.0, 0, 1)  # halves may round either way
    found = as_run(model, tmp_path)
    assert found["QLinearConv"] == 2
    assert not {"Add", "Clip", "Conv", "Gemm", "GlobalAveragePool"} & set(found)


@pytest.mark.parametrize(("is_signed", "count"), [(False, 1), (True, 3)])
def test_only_depthwise_weights_stay_signed_unless_asked(is_signed, count):
    graph = modelport.convert(network(), signed_weights=is_signed).to_onnx().graph
    signed = [w for w in graph.initializer if w.data_type == onnx.TensorProto.INT8]
    assert sum(len(w.dims) > 1 for w in signed) == count


def test_a_limit_within_the_range_stays():
    b = Builder()
    b.output(rounded(b, b.Clip(b.input("x", "float32", [3]), 0, 6), 0.125, -128), "y")
    assert_same(run(modelport.convert(b), np.float32([-1, 1, 9])), [np.float32([0, 1, 6])])


def test_weights_of_float_layers_are_decoded_once(tmp_path):
    b, codes = Builder(), np.resize(CODES, (64, 32, 1, 1))
    b.output(b.Conv(b.input("x", "float32", [1, 32, 2, 2]), weight(b, codes, 0.5)), "y")
    model, x = modelport.convert(b), floats(1, 32, 2, 2)
    assert_same(run(model, x), [np.einsum("oi,nihw->nohw", codes[:, :, 0, 0], x) / 2], atol=1e-3)
    assert model.to_onnx().ByteSize() < 2 * codes.size
    assert operators(model)["Cast"] and set(as_run(model, tmp_path)) == {"Conv"}
