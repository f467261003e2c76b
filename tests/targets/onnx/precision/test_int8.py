import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import modelport
from modelport import ModelportError
from modelport.core import progress
from tests.support import floats, operators, run
from tests.targets.onnx.precision.networks import (
    IMAGES,
    STEPS,
    TOKENS,
    cnn,
    lstm,
    relative_error,
    transformer,
)

NETWORKS = {cnn: {"image": IMAGES}, transformer: TOKENS, lstm: {"steps": STEPS}}


def error_of(model, network):
    return relative_error(
        run(model, **NETWORKS[network])[0], run(network(), **NETWORKS[network])[0]
    )


def size_of(model):
    return sum(weight.ByteSize() for weight in model.to_onnx().graph.initializer)


@pytest.mark.parametrize("opset", [None, 11, 28])
@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("mode", ["dynamic", "static", "weights"])
def test_accuracy_is_kept(mode, network, opset):
    if (mode, network) == ("static", lstm):
        with pytest.raises(ModelportError, match="Try dynamic or weights"):
            modelport.convert(lstm(), int8=mode, data=STEPS, opset=opset)
        return
    model = modelport.convert(network(), int8=mode, data=NETWORKS[network], opset=opset)
    assert 0 < error_of(model, network) < 0.06
    assert [port.name for port in model.outputs] == [v.name for v in model.to_onnx().graph.output]
    if (mode, network) != ("dynamic", cnn) and (opset is None or network is lstm):
        assert size_of(model) < 0.5 * size_of(modelport.convert(network()))


def test_dynamic_leaves_attention_and_convolutions():
    counts = operators(modelport.convert(transformer(), int8="dynamic"))
    assert (counts["MatMulInteger"], counts["MatMul"]) == (5, 2)
    counts = operators(modelport.convert(cnn(), int8="dynamic"))
    assert (counts["MatMulInteger"], counts["Conv"]) == (1, 3)


def test_dynamic_within_a_loop():
    b = modelport.Builder()
    w = b.parameter("w", floats(64, 64) / 8)
    x = b.input("x", np.float32, STEPS.shape)
    b.output(b.loop(lambda _, state: (None, [b.Tanh(state @ w)], []), [x], trips=2)[0], "y")
    model = modelport.convert(b, int8="dynamic")
    assert operators(model)["MatMulInteger"] == 1
    assert relative_error(run(model, STEPS)[0], run(b, STEPS)[0]) < 0.03


@pytest.mark.parametrize("mode", ["dynamic", "static"])
def test_one_outlier_does_not_drown_the_other_rows(mode):
    b, x = modelport.Builder(), floats(2000, 64)
    b.output(b.input("x", np.float32, ["N", 64]) @ b.parameter("w", floats(64, 64)), "y")
    x[0, 0] = 500
    got = run(modelport.convert(b, int8=mode, data=x), x)[0]
    assert relative_error(got[1:], run(b, x)[0][1:]) < 0.02


@pytest.mark.parametrize(("kept", "count"), [(None, 3), ("block/first", 2)])
def test_static_convolutions_run_in_int8(tmp_path, kept, count):
    import onnxruntime

    shown = []
    with progress.shown_by(lambda *state: shown.append(state)):
        model = modelport.convert(cnn(), int8="static", data=IMAGES, keep_float32=kept)
    assert ("Calibrating", 2, 3) in shown
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(model.to_onnx().SerializeToString(), options)
    fused = [node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node]
    assert (fused.count("QLinearConv"), fused.count("QuantizeLinear")) == (count, 4 - count)


@pytest.mark.parametrize("data", [None, IMAGES])
def test_scales_from_the_user(data):
    model = modelport.convert(cnn(), int8="static", scales="image=0.03125:128", data=data)
    graph = model.to_onnx().graph
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    [first] = (node for node in graph.node if node.input[0] == "image")
    assert (first.op_type, *(stored[name] for name in first.input[1:])) == (
        "QuantizeLinear",
        0.03125,
        128,
    )
    assert (operators(model)["QuantizeLinear"] == 1) == (data is None)
    assert error_of(model, cnn) < 0.06


@pytest.mark.parametrize("options", [{}, {"fp16": True}, {"opset": 13}])
def test_four_bits(options):
    model = modelport.convert(transformer(), int4=True, **options)
    assert error_of(model, transformer) < 0.25
    if "opset" not in options:
        kinds = [tensor.data_type for tensor in model.to_onnx().graph.initializer]
        assert kinds.count(onnx.TensorProto.INT4) == 5
        assert size_of(model) < 0.3 * size_of(modelport.convert(transformer()))


def test_an_old_onnx_source_rises_only_as_far_as_it_must(tmp_path):
    source = modelport.convert(cnn(), opset=9).to_onnx()
    summary = modelport.convert(source, int8="weights").save(tmp_path / "m.onnx")
    assert summary.opset == 13
    assert "not the source's 9" in summary.notes[0]


@pytest.mark.parametrize("mode", ["dynamic", "static", "weights"])
def test_named_layers_are_spared(mode):
    model = modelport.convert(transformer(), int8=mode, data=TOKENS, keep_float32="wide")
    kept = [t for t in model.to_onnx().graph.initializer if t.data_type == 1 and len(t.dims) == 2]
    assert [48, 70] in [tensor.dims for tensor in kept]
    assert [70, 48] not in [tensor.dims for tensor in kept]


def test_the_error_is_reported_and_held_to_the_tolerance(tmp_path):
    model = modelport.convert(cnn(), int8="weights", data=IMAGES, tolerance=0.05)
    [note] = model.save(tmp_path / "m.onnx").notes
    assert f"'logits' has a relative error of {error_of(model, cnn):.2g}" in note
    with pytest.raises(ModelportError, match=r"'logits' .* beyond the tolerance of 1e-05"):
        modelport.convert(cnn(), int8="weights", data=IMAGES, tolerance=1e-5)


def test_data_comes_in_many_forms(tmp_path):
    np.savez(tmp_path / "all.npz", image=IMAGES.astype(float))
    (tmp_path / "each").mkdir()
    for index, image in enumerate(np.split(IMAGES, 3)):
        np.save(tmp_path / "each" / f"{index}.npy", image)
    forms = [
        tmp_path / "all.npz",
        tmp_path / "each",
        iter(np.split(IMAGES, 3)),
        IMAGES.reshape(3, 8, 3, 12, 12),
    ]
    want = modelport.convert(cnn(), int8="static", data=IMAGES).to_onnx()
    for data in forms:
        assert modelport.convert(cnn(), int8="static", data=data).to_onnx() == want


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"int8": "fast"}, "takes one of"),
        ({"int8": "static"}, "needs --data"),
        ({"int8": "dynamic", "fp16": True}, "does not go with"),
        ({"int8": "weights", "int4": True}, "choose one"),
        ({"fp16": True, "tolerance": 0.1}, "needs --data"),
        ({"data": IMAGES}, "go with --fp16"),
        ({"int8": "static", "scales": "image=0.1:-3"}, "Add 128"),
        ({"int8": "static", "scales": {"imag": (0.1, 3)}}, "no float32 tensor named 'imag'"),
        ({"fp16": True, "data": IMAGES[:, :2]}, r"has the shape \[24, 2, 12, 12\]"),
        ({"fp16": True, "data": {"a": IMAGES, "b": IMAGES}}, "no array for the input 'image'"),
        ({"fp16": True, "data": IMAGES[:0]}, "empty"),
        ({"fp16": True, "data": "missing.npz"}, "cannot read"),
        ({"fp16": True, "data": __file__}, "the model needs numbers"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ModelportError, match=message):
        modelport.convert(cnn(), **options)


def test_data_that_is_cut_short(tmp_path):
    path = tmp_path / "images.npy"
    np.save(path, IMAGES)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ModelportError, match="is damaged"):
        modelport.convert(cnn(), fp16=True, data=path)


def test_without_onnx_runtime(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime.quantization", None)
    with pytest.raises(ModelportError, match="pip install onnxruntime"):
        modelport.convert(transformer(), int8="dynamic")


@pytest.mark.parametrize("name", ["stripes/conv2d/convolution", "conv2d", "batch_normalization"])
def test_a_fused_layer_is_kept_by_its_first_name_as_by_its_last(name):
    examples = Path(__file__).parents[4] / "examples"
    settings = {"int8": "static", "data": examples / "images.npy", "keep_float32": name}
    graph = modelport.convert(examples / "stripes", **settings).to_onnx().graph
    stored = {tensor.name for tensor in graph.initializer}
    is_float = [node.input[1] in stored for node in graph.node if node.op_type == "Conv"]
    assert is_float == [True, False]


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("width", [64, 256, 2048])
def test_weights_alone_are_rounded(width, bias):
    w = np.random.default_rng(0).integers(-127, 128, (width, width)).astype(np.float32)
    w[0], x = 127, floats(4, width)  # each column is on its grid already
    b = modelport.Builder()
    y = b.input("x", np.float32, ["N", width]) @ b.parameter("w", w)
    b.output(y + b.parameter("bias", floats(width)) if bias else y, "y")
    assert relative_error(run(modelport.convert(b, int8="weights"), x)[0], run(b, x)[0]) < 1e-5
