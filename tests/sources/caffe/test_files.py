"""Prototxt and weights files as people have them: typed, old, for training, or damaged."""

import subprocess
import sys

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modelport
from modelport import ModelportError
from modelport.ir.annotations import KIND
from modelport.passes.pipeline import optimize_for_training
from modelport.sources.caffe.weights import classes
from tests.sources.caffe.cases import BATCH_NORM, SHARED, dense, header, layer
from tests.sources.caffe.nets import caffemodel, compute, convert
from tests.support import assert_same, floats, run

X, W, B = floats(2, 4), floats(3, 4), floats(3)
Y = X @ W.T + B
NET = """\
# A dense layer: layer { with a brace in a comment
input: "x"
input_shape { dim: 2 dim: 4 }
layer {
  name: "fc/1"  type: 'InnerProduct'  # größer
  bottom: "x"
  top: "y"
  inner_product_param { num_output: 3 }
}
"""
WEIGHTS = {"fc/1": [W, B]}


def names(values):
    return [value.name for value in values]


@pytest.mark.parametrize(
    "text", [NET.replace("\n", "\r\n"), NET.replace("\n", "\r"), "\ufeff" + NET, NET.rstrip()]
)
def test_line_ends_and_byte_order_mark(tmp_path, text):
    assert_same(run(convert(tmp_path, text, WEIGHTS), X), [Y])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("num_output", "num_outputs", r"(?s)line 8: .*inner_product_param.*--caffe-proto"),
        ("num_output: 3", "num_output: three", "line 8"),
        ("num_output: 3", "num_output: 3 num_output: 4", "line 8.*multiple"),
        ('top: "y"', 'top "y"', "line 7"),
        ('bottom: "x"', 'bottom: "z"', "'fc/1' in line 4 reads 'z'"),
        ("InnerProduct", "InerProduct", r"InerProduct at 'fc/1'.*line 4"),
        ("3 }\n}", "3 }\n", "line 8"),
        ("input_shape { dim: 2 dim: 4 }", "input_dim: 2", "four input_dim"),
        ("input_shape { dim: 2 dim: 4 }", "", "no shape for 'x'.*--inputs"),
        ('top: "y"', 'top: "y" top: "z"', "gives 1 tops"),
        ("num_output: 3", "num_output: 5", r"'fc/1'.*saved as \[3, 4\].*\[5, 4\]"),
        ("num_output: 3", "num_output: 3 bias_term: false", "'fc/1'.*takes 1 blobs"),
        ('"fc/1"', '"fc2"', "'fc2'.*missing from 'net.caffemodel'"),
        ('top: "y"', 'top: "y"\na_param {}\nb_param { c: 1 }', r"'b_param' \(line 9\), 'c'"),
        ('input: "x"', 'net: "a.prototxt"', "solver"),
        ("layer {\n", "layers { layer {\n", "V0"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(ModelportError, match=message):
        convert(tmp_path, NET.replace(old, new), WEIGHTS)


def test_every_layer_without_weights_is_listed(tmp_path):
    text = NET + layer("Warp", "", "y", "z") + dense("x", "w", "")
    with pytest.raises(ModelportError, match=r"(?s)'fc/1', 'InnerProduct_w'.*--weights.*Warp"):
        convert(tmp_path, text)


def test_the_weights_alone_are_no_model(tmp_path):
    (tmp_path / "a.caffemodel").write_bytes(caffemodel(WEIGHTS))
    with pytest.raises(ModelportError, match="--weights"):
        modelport.convert(tmp_path / "a.caffemodel")


@pytest.mark.parametrize("form", ["v1", "v0", "double", "half", "unpacked"])
def test_forms_of_weights(tmp_path, form):
    net = classes()["Net"]()
    entry = net.layers.add() if form == "v1" else net.layers.add().layer if form == "v0" else None
    entry = net.layer.add() if entry is None else entry
    entry.name = b"fc/1"
    arrays = [W.astype(np.float16), B.astype(np.float16)]
    for array in arrays:
        blob = entry.blobs.add(num=1, channels=1, height=len(np.atleast_2d(array)))
        blob.width = array.shape[-1]
        if form == "double":
            blob.double_data.append(array.astype("<f8").tobytes())
        elif form == "half":
            blob.raw_data_type, blob.raw_data = 2, array.tobytes()
        elif form == "unpacked":
            blob.MergeFromString(
                classes()["Numbers"](data=array.ravel().tolist()).SerializeToString()
            )
        else:
            blob.data.append(array.astype("<f4").tobytes())
    assert_same(
        run(convert(tmp_path, NET, net.SerializeToString()), X), [X @ arrays[0].T + arrays[1]]
    )


def test_hdf5_weights(tmp_path):
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file["data/fc/1/0"], file["data/fc/1/1"] = W, B
    assert_same(run(convert(tmp_path, NET, weights=(tmp_path / "w.h5").read_bytes()), X), [Y])


def test_weights_in_the_text(tmp_path):
    text = layer("Bias", extra="blobs { shape { dim: 4 } data: [1, 2, 3, 4] }")
    assert_same(compute(tmp_path, text, x=X), [X + np.float32([1, 2, 3, 4])])


def test_shared_weights_are_one_parameter(tmp_path):
    text = header({"x": (2, 4), "z": (2, 4)}) + dense("x", "y", SHARED) + dense("z", "w", SHARED)
    model = convert(tmp_path, text, {"InnerProduct_w": [W, B]})
    assert len(model.to_onnx().graph.initializer) == 2
    assert_same(run(model, X, X), [Y, Y])


def test_the_structure_is_kept_for_training(tmp_path):
    text = header({"x": (2, 3)}) + BATCH_NORM + layer("Scale", "scale { bias_term: true }", "y")
    text += layer("Dropout", "dropout { dropout_ratio: 0.25 }", "y")
    weights = {"BatchNorm_y": [B, abs(B), [2]], "Scale_y": [B, B]}
    program = convert(tmp_path, text, weights)._program
    optimize_for_training(program, lambda node: True)
    norm, dropout = program.graph
    assert [KIND.of(x) for x in norm.inputs[1:]] == ["parameter"] * 2 + ["buffer"] * 2
    assert norm.attributes["momentum"].value == pytest.approx(0.9)
    assert dropout.inputs[1].const_value.numpy() == 0.25


TRAINING = (
    layer("Data", 'data { source: "a" }', "", "x label", "train", "include { phase: TRAIN }")
    + layer("Data", "transform { scale: 2 }", "", "x label", "test", "include { phase: TEST }")
    + layer("InnerProduct", "inner_product { num_output: 3 }", name="fc/1")
    + layer("Power", "power { scale: 2 }", "y", extra='include { stage: "double" }')
    + layer("AbsVal", "", "y", extra="exclude { max_level: 0 }")
    + layer("Accuracy", "", "y label", "accuracy")
    + layer("SoftmaxWithLoss", "", "y label", "loss")
)


def test_a_training_net_needs_only_shapes(tmp_path):
    with pytest.raises(ModelportError, match="no shape for 'x'"):
        convert(tmp_path, TRAINING, WEIGHTS)
    model = convert(tmp_path, TRAINING, WEIGHTS, inputs="x[N,4]")
    graph = model.to_onnx().graph
    assert (names(graph.input), names(graph.output)) == (["x"], ["y"])
    assert_same(run(model, X), [Y])
    staged = convert(tmp_path, 'state { stage: "double" }\n' + TRAINING, WEIGHTS, inputs="x[N,4]")
    assert_same(run(staged, X), [Y * 2])
    with pytest.raises(ModelportError, match="serves training"):
        convert(tmp_path, TRAINING, WEIGHTS, inputs="x[N,4],label[N]", outputs="loss")


def test_memory_data_states_its_shape(tmp_path):
    sizes = "memory_data { batch_size: 1 channels: 2 height: 3 width: 4 }"
    model = convert(tmp_path, layer("MemoryData", sizes, "", "x label") + layer("AbsVal"))
    assert_same(run(model, floats(1, 2, 3, 4)), [abs(floats(1, 2, 3, 4))])


def test_cutting_takes_a_blob_after_its_in_place_layers(tmp_path):
    text = NET + layer("ReLU", "", "y") + layer("Power", "power { shift: 1 }", "y", "z")
    assert_same(run(convert(tmp_path, text, WEIGHTS, outputs="y"), X), [np.maximum(Y, 0)])
    assert_same(run(convert(tmp_path, text, inputs="y[N,3]"), Y), [Y + 1])
    with pytest.raises(ModelportError, match=r"'q'.*'x', 'y', 'z'"):
        convert(tmp_path, text, outputs="q")


def test_an_input_that_is_changed_in_place_can_be_the_output(tmp_path):
    assert_same(compute(tmp_path, layer("AbsVal", "", "x", "x"), x=X), [abs(X)])


def test_writing_through_a_view_is_refused(tmp_path):
    text = layer("Flatten") + layer("ReLU", "", "y") + layer("TanH", "", "x", "z")
    with pytest.raises(ModelportError, match="view of 'x'"):
        compute(tmp_path, text, x=X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (layer("Dropout", extra="phase: TRAIN"), "at random"),
        (layer("Pooling", "pooling { pool: AVE kernel_size: 1 stride: 2 }"), "outside the input"),
        (layer("Upsample"), "scale is missing"),
        (layer("Softmax", "softmax { axis: 4 }"), "no axis 4"),
        (layer("Flatten", tops="z") + layer("Eltwise", "", "x z"), "Eltwise"),
        (layer("Python", 'python { module: "os" layer: "system" }'), "modelport.register"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(ModelportError, match=message):
        compute(tmp_path, text, x=floats(1, 2, 4, 4))


@settings(max_examples=150)
@given(st.booleans(), st.integers(0, 300), st.integers(0, 9), st.binary(max_size=3))
def test_damage_gives_a_message_or_a_model(tmp_path, in_text, at, cut, inserted):
    files = [caffemodel(WEIGHTS), NET.encode()]
    at %= len(files[in_text])
    files[in_text] = files[in_text][:at] + inserted + files[in_text][at + cut :]
    try:
        model = convert(tmp_path, files[1], files[0]).to_onnx()
    except ModelportError as error:
        assert "converting it failed" not in str(error)
    else:
        assert model.graph.output


def test_no_framework_is_imported(tmp_path):
    convert(tmp_path, NET, WEIGHTS)
    code = (
        "import sys, modelport; modelport.convert('net.prototxt', weights='net.caffemodel');"
        "assert not {'caffe', 'cv2', 'grpc_tools', 'h5py'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
