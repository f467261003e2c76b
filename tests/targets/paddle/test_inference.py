"""Models that are exported for Paddle Inference."""

import subprocess
import sys

import numpy as np
import pytest

import modelport
from tests.support import assert_same, floats, run
from tests.targets.cases import AWKWARD, CASES, IMAGE, X, ints, recurrent
from tests.targets.paddle.serving import exported_results, served
from tests.targets.paddle.test_folder import EXAMPLES
from tests.targets.single_nodes import case


def network(height="H"):
    b = modelport.Builder()
    x = b.input("image", "float32", ["N", 3, height, 6])
    y = b.Conv(x, b.parameter("conv.weight", floats(4, 3, 3, 3)), strides=[2, 2], pads=[1, 0, 1, 1])
    statistics = [
        b.buffer(name, np.abs(floats(4, seed=len(name)))) for name in ("mean", "variance")
    ]
    scale, shift = b.parameter("norm.weight", floats(4)), b.parameter("norm.bias", floats(4))
    y = b.Relu(b.BatchNormalization(y, scale, shift, *statistics))
    sizes = b.vector(b.shape(y, 0, 2), b.shape(x, 2))
    y = b.Resize(y, None, None, sizes, mode="linear", coordinate_transformation_mode="asymmetric")
    steps = b.reshape(b.transpose(y, [2, 3, 0, 1]), -1, b.dim(x, 0), 4)
    weights = [
        b.parameter(f"lstm.{i}", w.value) for i, w in enumerate(recurrent("LSTM").inputs[1:])
    ]
    last = b.node("LSTM", steps, *weights, hidden_size=5, outputs=2)[1]
    b.output(b.squeeze(last, [0]) @ b.parameter("head.weight", floats(5, 2)), "scores")
    return b


def test_the_export_runs_at_two_batch_sizes(tmp_path):
    summary = modelport.convert(network()).save_paddle(tmp_path, inference_model=True)
    names = ["inference.json", "inference.pdiparams", "model.pdparams", "model.py"]
    assert sorted(file.name for file in summary.files) == names
    assert sorted(file.name for file in tmp_path.glob("[!.]*")) == names
    assert summary.notes == ()
    for x in floats(1, 3, 5, 6), floats(3, 3, 8, 6):
        assert_same(served(tmp_path / "inference", x), run(network(), x))


def test_a_plain_network_is_served_with_the_default_settings(tmp_path):
    b = modelport.Builder()
    y = b.Conv(b.input("image", "float32", ["N", 3, 5, 6]), b.parameter("w", floats(4, 3, 3, 3)))
    b.output(b.Softmax(b.Flatten(b.Relu(y)) @ b.parameter("head", floats(48, 2) / 9)), "scores")
    assert modelport.convert(b).save_paddle(tmp_path, inference_model=True).notes == ()
    for x in floats(1, 3, 5, 6), floats(3, 3, 5, 6):
        assert_same(served(tmp_path / "inference", x), run(b, x))


def test_a_stored_kernel_is_not_widened(tmp_path):
    b = modelport.Builder()
    b.output(b.Conv(b.input("x", "float32", ["N", 3, 5]), b.parameter("w", floats(4, 3, 3))), "y")
    modelport.convert(b).save_paddle(tmp_path, inference_model=True)
    program = (tmp_path / "inference.json").read_text()
    assert "t_f32" in program
    assert "t_f64" not in program


# oneDNN fails on each of these, or gets it wrong, in an export without guards.
FRAGILE = [
    *(
        case("Resize", IMAGE, None, [1.0, 1.0, 2.0, 3.0], mode=m)
        for m in ("nearest", "linear", "cubic")
    ),
    case("Pad", X, [1, 0, 2, 0, 1, 1]),
    case("Pad", X, ints([1, 0, 2, 0, 1, -1]), mode="edge"),
    case("ScatterND", X, ints([[0, -1], [1, 0]]), floats(2, 4), reduction="add"),
    case("GridSample", IMAGE, floats(2, 3, 5, 2), mode="cubic"),
    case("Clip", AWKWARD, 0.0, 6.0),
    case("Add", X, -2.0),
    case("Where", X > 0, 0.0, -np.inf),
    case("Sqrt", AWKWARD),
]
# Some rows of these cannot be exported, or not run on empty tensors. Paddle says so with an error.
LIMITED = {
    *("BitCast", "CastLike", "ConstantOfShape", "CumSum", "MaxRoiPool", "NonMaxSuppression"),
    *("ReduceLogSumExp", "ReduceMax", "Reshape", "Resize", "RoiAlign", "ScatterND", "Slice"),
    *("Unique", "Unsqueeze"),
}


@pytest.mark.parametrize("row", FRAGILE, ids=lambda row: row.op_type)
def test_an_export_is_right_at_the_default_settings(row, isolated, tmp_path):
    got = isolated(exported_results, row.model(row.usual_open_axes), row.feed, tmp_path)
    assert_same(got, row.expected())


def test_no_reader_of_a_value_overwrites_it_for_the_next(isolated, tmp_path):
    b = modelport.Builder()
    y = b.input("x", "float32", ["N", 3, 4]) * 3
    b.output(b.Floor(y) + b.Sin(y), "y")
    source = modelport.convert(b).to_onnx()
    assert_same(isolated(exported_results, source, [X], tmp_path), run(b, X))


@pytest.mark.parametrize(
    ("compute", "shape"),
    [
        (lambda b, x, bias: x @ b.parameter("w", floats(4, 5)) + bias, [5]),
        (lambda b, x, w: x @ w + b.parameter("bias", floats(5)), [4, 5]),
        (lambda b, x, w: b.Conv(x, w), [8, 3, 3, 3]),
        (lambda b, x, w: b.Conv(x, w, group=3), [3, 1, 3, 3]),
        (lambda b, x, w: b.ConvTranspose(x, w), [3, 8, 3, 3]),
    ],
    ids=["bias", "matrix", "kernel", "depthwise", "transposed"],
)
def test_weights_that_are_inputs_are_read_at_every_request(compute, shape, isolated, tmp_path):
    b, feed = modelport.Builder(), [floats(2, 3, 4, 4), floats(*shape)]
    x, w = b.input("x", "float32", ["N", 3, 4, 4]), b.input("w", "float32", shape)
    b.output(compute(b, x, w), "y")
    source = modelport.convert(b).to_onnx()
    assert_same(isolated(exported_results, source, feed, tmp_path), run(b, *feed))


def test_an_unused_input_stays_in_the_export(isolated, tmp_path):
    b, feed = modelport.Builder(), [floats(2, 3), floats(4), floats(2, 3, seed=1)]
    x, _, y = (
        b.input(name, "float32", given.shape) for name, given in zip("xuy", feed, strict=True)
    )
    b.output(x - y, "z")
    source = modelport.convert(b).to_onnx()
    assert_same(isolated(exported_results, source, feed, tmp_path), [feed[0] - feed[2]])


@pytest.mark.slow
@pytest.mark.parametrize("row", CASES, ids=lambda row: row.op_type)
def test_no_export_gives_wrong_numbers(row, isolated, tmp_path):
    try:
        got = isolated(exported_results, row.model(row.usual_open_axes), row.feed, tmp_path)
    except (Exception, pytest.fail.Exception):
        if row.op_type not in LIMITED:
            raise
        pytest.skip("Paddle cannot export or serve it")
    assert_same(got, row.expected())


def test_a_model_that_cannot_be_exported_leaves_nothing(tmp_path):
    row = case("Squeeze", floats(2, 1), np.array([1]))
    model = row.model()
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "count"
    with pytest.raises(modelport.ModelportError, match="Paddle cannot export this model"):
        modelport.convert(model).save_paddle(tmp_path, inference_model=True)
    assert list(tmp_path.iterdir()) == []


def test_an_input_of_unknown_rank_must_be_pinned(tmp_path):
    b = modelport.Builder()
    b.output(b.Relu(b.input("x", "float32", None)), "y")
    with pytest.raises(modelport.ModelportError, match="known rank, unlike 'x'"):
        modelport.convert(b).save_paddle(tmp_path, inference_model=True)


def test_the_example_trains_and_exports(tmp_path):
    network(height=4).save(tmp_path / "source.onnx")
    script = EXAMPLES / "paddle_training.py"
    command = [sys.executable, script, tmp_path / "source.onnx", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    losses = [float(line.split()[-1]) for line in done.stdout.splitlines() if "loss" in line]
    assert losses[-1] < losses[0]
    assert served(tmp_path / "out" / "tuned", floats(2, 3, 4, 6))[0].shape == (2, 2)
