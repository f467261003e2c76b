"""The check of a result in lower precision against the float32 model."""

import numpy as np
import pytest

import modelport
from modelport import ModelportError
from modelport.ir import FLOAT
from modelport.ir import graph as ir
from modelport.precision.deviation import Deviation, without_padding
from tests.support import floats, run
from tests.targets.onnx.precision.networks import TOKENS, relative_error, transformer

X = floats(16, 64)


def built(build):
    b = modelport.Builder()
    b.output(build(b, b.input("x", FLOAT, ["N", 64])), "y")
    return b


def test_cosine_and_top_1():
    deviation = Deviation("y")
    deviation.add(np.array([[1.0, 0], [3, 4], [0, 1]]), np.array([[2.0, 0], [4, 3], [1, 1]]))
    assert deviation.cosine == pytest.approx(0.5**0.5)
    assert deviation.top1_agreement == pytest.approx(2 / 3)


def test_padding_is_left_out(tmp_path):
    model = modelport.convert(transformer(), int8="dynamic", data=TOKENS)
    got, want = (run(m, **TOKENS)[0][TOKENS["mask"] == 1] for m in (model, transformer()))
    [note] = model.save(tmp_path / "m.onnx").notes
    assert f"relative error of {relative_error(got, want):.2g}" in note
    assert f"top-1 agreement {np.mean(got.argmax(1) == want.argmax(1)):.1%}" in note


@pytest.mark.parametrize(
    ("name", "mask", "count"),
    [
        ("mask", [[1, 1, 0]], 2),
        ("attention_mask", [[0, 0, 1]], 1),
        ("key_padding_mask", [[0, 0, 1]], 3),
        ("token_type_ids", [[1, 1, 0]], 3),
    ],
)
def test_only_a_mask_that_marks_the_tokens_counts(name, mask, count):
    assert without_padding(floats(1, 3, 5), ir.Value(), {name: np.array(mask)}).size == 5 * count


@pytest.mark.parametrize("options", [{"int8": "dynamic"}, {"int8": "weights"}, {"int4": True}])
@pytest.mark.parametrize("tolerance", [None, np.inf])
def test_a_new_nan_is_refused(options, tolerance):
    w = floats(64, 64)
    b = built(lambda b, x: b.Sqrt(x @ b.parameter("w", w) - ((X[:8] @ w).min(0) - 1e-4)))
    with pytest.raises(ModelportError, match="NaN or infinity in other places"):
        modelport.convert(b, data=X[:8], tolerance=tolerance, optimize=False, **options)


def test_an_output_beyond_float16():
    b = built(lambda b, x: x * 1e6)
    with pytest.raises(ModelportError, match="NaN or infinity in other places"):
        modelport.convert(b, fp16_io=True, data=X)
    assert modelport.convert(b, fp16_io=True).outputs[0].dtype == "float32"


def test_a_result_that_has_lost_its_signal_needs_a_tolerance():
    w = floats(64, 64)
    w[0] = 1e4
    b = built(lambda b, x: x @ b.parameter("w", w))
    data = X * np.float32([0] + [1] * 63)
    with pytest.raises(ModelportError, match="little of it is left"):
        modelport.convert(b, int8="weights", data=data)
    [got] = run(modelport.convert(b, int8="weights", data=data, tolerance=2), data)
    assert 0.5 < relative_error(got, data @ w) < 2


def test_nan_on_both_sides_meets_no_tolerance():
    b = built(lambda b, x: b.Sqrt(-b.Abs(x)) * 2.0)
    with pytest.raises(ModelportError, match="no finite value"):
        modelport.convert(b, fp16=True, data=X, tolerance=0.1)


def test_a_tensor_that_calibration_saw_only_as_0_stays_float32():
    b = built(lambda b, x: b.Relu(x) @ b.parameter("w", floats(64, 64)))
    model = modelport.convert(b, int8="static", data=-np.abs(X))
    assert relative_error(run(model, X)[0], run(b, X)[0]) < 0.02
