"""Each elementwise operation at its edges: in value in both targets, and in gradient."""

import numpy as np
import pytest

from modelport.ir import Builder
from tests.ops import edges
from tests.support import run
from tests.targets.paddle.support import paddle, ported, predict

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
ON_FLOATS = edges.UNARY | edges.BINARY


def model_of(function, arrays):
    b = Builder()
    b.output(function(b, *(b.input(f"x{i}", x.dtype, ["N"]) for i, x in enumerate(arrays))), "y")
    return b


def results(target, function, arrays, folder):
    model = model_of(function, arrays)
    return (
        run(model, *arrays)[0] if target == "onnx" else predict(ported(model, folder), *arrays)[0]
    )


@pytest.mark.parametrize("target", ["onnx", "paddle"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ON_FLOATS)
def test_floats(name, dtype, target, tmp_path):
    (function, oracle), values = ON_FLOATS[name], edges.floats(dtype)
    arrays = [values] if name in edges.UNARY else edges.pairs(values)
    got, want = results(target, function, arrays, tmp_path), oracle(*arrays)
    tolerance = 1e-5 if dtype == np.float32 else 1e-12
    wrong = ~np.isclose(got, want, tolerance, np.finfo(dtype).tiny * 4, equal_nan=True)
    assert not wrong.any(), np.c_[*arrays, got, want][wrong][:8]


@pytest.mark.parametrize("target", ["onnx", "paddle"])
def test_the_sign_of_zero_reaches_the_infinity_of_rsqrt(target, tmp_path):
    zeros = np.array([0.0, -0.0] * 16, np.float32)  # enough for the kernels that take vectors
    assert (
        results(target, ON_FLOATS["rsqrt"][0], [zeros], tmp_path).tolist() == [np.inf, -np.inf] * 16
    )


@pytest.mark.parametrize("name", ON_FLOATS)
def test_an_empty_axis(name):
    arrays = [np.zeros(0, np.float32)] * (1 if name in edges.UNARY else 2)
    assert run(model_of(ON_FLOATS[name][0], arrays), *arrays)[0].shape == (0,)


@pytest.mark.parametrize("target", ["onnx", "paddle"])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64])
@pytest.mark.parametrize("name", edges.ON_INTEGERS)
def test_integers(name, dtype, target, tmp_path):
    (function, oracle), (x, y) = edges.ON_INTEGERS[name], edges.pairs(edges.integers(dtype))
    # The frameworks raise an error for the rest, or leave it to the processor.
    is_defined = y >= 0 if name == "power" else (y != 0) & ((y != -1) | (x != x.min()))
    arrays = [x, y] if "shift" in name else [x[is_defined], y[is_defined]]
    got, want = results(target, function, arrays, tmp_path), oracle(*arrays)
    assert (got == want).all(), np.c_[*arrays, got, want][got != want][:8]


POINTS = np.array([-30, -2.3, -0.6, 0, 1e-9, 0.4, 1, 1.7, 5.2, 30])
# Where the function has a step or a kink, or is not defined on both sides.
NO_SLOPE = {
    "arctan2": lambda y, x: (abs(y) < 1e-3) & (x < 1e-3),
    "cbrt": lambda x: abs(x) < 1e-3,
    "divide_no_nan": lambda x, y: abs(y) < 1e-3,
    "gammaln": lambda x: (x < 1e-3) & (abs(x - x.round()) < 1e-3),
    "hypot": lambda x, y: np.hypot(x, y) < 1e-3,
    "xlogy": lambda x, y: (y < 1e-3) | (x == 0),
}
SMOOTH = "erfc exp2 expit expm1 log10 log1p log2 logaddexp nan_to_num rsqrt"


@pytest.mark.parametrize("name", [*SMOOTH.split(), *NO_SLOPE])
def test_gradients_in_paddle(name, tmp_path):
    function, oracle = ON_FLOATS[name]
    arrays = [POINTS] if name in edges.UNARY else edges.pairs(POINTS)
    tensors = [paddle.to_tensor(x, stop_gradient=False) for x in arrays]
    ported(model_of(function, arrays), tmp_path)(*tensors).sum().backward()
    for index, tensor in enumerate(tensors):
        moved = [[x + step * (i == index) for i, x in enumerate(arrays)] for step in (1e-6, -1e-6)]
        want = (oracle(*moved[0]) - oracle(*moved[1])) / 2e-6
        has_slope = np.isfinite(want) & ~np.asarray(NO_SLOPE.get(name, lambda *_: False)(*arrays))
        assert has_slope.sum() >= 5
        np.testing.assert_allclose(tensor.grad.numpy()[has_slope], want[has_slope], 1e-4, 1e-7)


@pytest.mark.parametrize(("dtype", "least"), [(np.float32, 1e-37), (np.float64, 1e-300)])
def test_normal_quantiles_keep_their_digits_in_the_tail(dtype, least, tmp_path):
    function, oracle = edges.UNARY["ndtri"]
    p = np.r_[np.geomspace(least, 0.4, 200), np.linspace(0.01, 0.99, 200)].astype(dtype)
    got = results("onnx", function, [p], tmp_path)
    np.testing.assert_allclose(got, oracle(p), 20 * np.finfo(dtype).eps)
