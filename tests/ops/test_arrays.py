"""Each operation along axes at its edges: in value in both targets, and in gradient."""

import numpy as np
import pytest
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st

import modelport
from modelport.ir import Builder
from modelport.ops import (
    complex_numbers,
    cumulative,
    diagonals,
    gathering,
    linalg,
    rearranging,
    reduction,
    scattering,
    searching,
    segments,
    shapes,
    sorting,
)
from modelport.ops.fourier import Complex
from tests.ops import edges
from tests.support import floats, operators, run
from tests.targets.paddle.support import paddle, ported, predict, text_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EDGES, PLACES = np.array([-2.5, 0, 1, 1, 30]), np.array([2, 0, 2])


def scattered(function):
    def combine(x):
        y = np.ones_like(x)
        function.at(y, (slice(None), PLACES), x)
        return y

    return combine


def scatter(how):
    def build(b, x):
        columns = b.transpose(x, [1, 0])
        target = b.full(b.shape(columns), 1, x.dtype)
        y = scattering.scatter_rows(b, target, b.const(PLACES), columns, how)
        return b.transpose(y, [1, 0])

    return build


def segment_means(b, x):
    means = segments.summarize(b, b.transpose(x, [1, 0]), b.const([0, 0, 2]), "mean")
    return b.transpose(means, [1, 0])


def descending_order(x):
    return x.shape[1] - 1 - np.argsort(x[:, ::-1], 1, stable=True)[:, ::-1]


def along_rows(ours, theirs):
    return lambda b, x: ours(b, x, [1]), lambda x: theirs(x, axis=1)


def along_axis(ours, theirs):
    return lambda b, x: ours(b, x, 1), lambda x: theirs(x, axis=1)


# These also take rows without elements.
ON_ANY_ROWS = {
    "all": along_rows(reduction.all_, np.all),
    "any": along_rows(reduction.any_, np.any),
    "argsort": (sorting.argsort, lambda x: np.argsort(x, stable=True)),
    "argsort descending": (lambda b, x: sorting.argsort(b, x, descending=True), descending_order),
    "count_nonzero": along_rows(reduction.count_nonzero, np.count_nonzero),
    "cumprod": along_axis(cumulative.cumprod, np.cumprod),
    "cumsum": along_axis(cumulative.cumsum, np.cumsum),
    "diff": (cumulative.diff, np.diff),
    "flip": along_rows(rearranging.flip, np.flip),
    "logcumsumexp": along_axis(cumulative.logcumsumexp, np.logaddexp.accumulate),
    "mean": along_rows(reduction.mean, np.mean),
    "prod": along_rows(reduction.prod, np.prod),
    "searchsorted": (
        lambda b, x: searching.searchsorted(b, b.const(EDGES, x.dtype), x),
        lambda x: np.searchsorted(EDGES, x),
    ),
    "searchsorted right": (
        lambda b, x: searching.searchsorted(b, b.const(EDGES, x.dtype), x, "right"),
        lambda x: np.searchsorted(EDGES, x, "right"),
    ),
    "sort": (sorting.sort, np.sort),
    "sum": along_rows(reduction.sum_, np.sum),
    "vector_norm": along_rows(reduction.vector_norm, np.linalg.norm),
}
ON_ROWS = ON_ANY_ROWS | {
    "argmax": along_axis(sorting.argmax, np.argmax),
    "argmin": along_axis(sorting.argmin, np.argmin),
    "complex absolute": (
        lambda b, x: complex_numbers.absolute(b, Complex(x[:, 0], x[:, 1])),
        lambda x: np.hypot(x[:, 0], x[:, 1]),
    ),
    "cross": (
        lambda b, x: linalg.cross(b, x, rearranging.flip(b, x, [1])),
        lambda x: np.cross(x, x[:, ::-1]),
    ),
    "diag_embed": (
        lambda b, x: diagonals.diag_embed(b, x, diagonals.Band(b)),
        lambda x: np.stack([np.diag(row) for row in x]),
    ),
    "logsumexp": along_rows(reduction.logsumexp, scipy.special.logsumexp),
    "max": along_rows(reduction.max_, np.max),
    "median": along_rows(sorting.median, np.median),
    "min": along_rows(reduction.min_, np.min),
    "repeat": (
        lambda b, x: shapes.repeat(b, x, b.const(PLACES), 1),
        lambda x: np.repeat(x, PLACES, 1),
    ),
    "roll": (lambda b, x: rearranging.roll(b, x, -4, 1), lambda x: np.roll(x, -4, 1)),
    "scatter add": (scatter("add"), scattered(np.add)),
    "scatter max": (scatter("max"), scattered(np.maximum)),
    "scatter min": (scatter("min"), scattered(np.minimum)),
    "scatter mul": (scatter("mul"), scattered(np.multiply)),
    "scatter sub": (scatter("sub"), scattered(np.subtract)),
    "segment mean": (
        segment_means,
        lambda x: np.stack([x[:, :2].mean(1), np.zeros(len(x)), x[:, 2]], 1),
    ),
    "take_along_axis": (
        lambda b, x: gathering.take_along_axis(b, x, b.const(PLACES[None]), 1),
        lambda x: x[:, PLACES],
    ),
    "top_k": (lambda b, x: sorting.top_k(b, x, 2)[1], lambda x: descending_order(x)[:, :2]),
}
# Where the largest values meet, the order of the steps decides what overflows.
ADDING = {"cross", "logsumexp", "mean", "median", "prod", "sum", "vector_norm"}


def model_of(table, x, shape=("N", "M")):
    b = Builder()
    given = b.input("x", x.dtype, shape)
    for name, (function, _) in table.items():
        b.output(function(b, given), name)
    return b


def assert_like_numpy(table, x, target, folder, shape):
    model = model_of(table, x, shape)
    results = run(model, x) if target == "onnx" else predict(ported(model, folder), x)
    is_extreme, faults = (abs(x) == np.finfo(x.dtype).max).any(1), []
    for (name, (_, oracle)), got in zip(table.items(), results, strict=True):
        want = oracle(x)
        if got.shape != want.shape:
            faults.append(f"{name} has the shape {got.shape}")
            continue
        differs = ~np.isclose(got, want, 1e-5, 1e-12, equal_nan=True)
        wrong = differs.any(tuple(range(1, differs.ndim))) & ~(is_extreme & (name in ADDING))
        faults += [f"{name} of {x[i]} is {got[i]}" for i in np.flatnonzero(wrong)[:2]]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("target", ["onnx", "paddle"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_awkward_rows(dtype, target, tmp_path):
    assert_like_numpy(ON_ROWS, edges.rows(dtype), target, tmp_path, ("N", 3))


@pytest.mark.parametrize("target", ["onnx", "paddle"])
@pytest.mark.parametrize("shape", [(2, 0), (0, 3), (4, 9)])
def test_rows_of_any_length(shape, target, tmp_path):
    assert_like_numpy(ON_ANY_ROWS, floats(*shape), target, tmp_path, ("N", "M"))


def test_any_and_all_of_no_rows():
    table = {name: ON_ROWS[name] for name in ("any", "all")}
    x = floats(0, 3)
    assert [y.shape for y in run(model_of(table, x, ("N", 3)), x)] == [(0,), (0,)]


def test_gradients_in_paddle(tmp_path):
    points = np.array([[0, 1.5, -2], [0.3, -0.7, 4], [2, 0, 3]])
    table = {name: row for name, row in ON_ROWS.items() if row[1](points).dtype.kind == "f"}
    net = ported(model_of(table, points, ("N", 3)), tmp_path)
    for index, (name, (_, oracle)) in enumerate(table.items()):
        # The gradient of Paddle's multiplying scatter divides by each update.
        x = points + 0.25 if name == "scatter mul" else points
        weights = floats(*oracle(x).shape).astype(float)
        tensor = paddle.to_tensor(x, stop_gradient=False)
        (net(tensor)[index] * paddle.to_tensor(weights)).sum().backward()
        steps = np.eye(x.size).reshape(-1, *x.shape) * 1e-6
        want = [((oracle(x + step) - oracle(x - step)) * weights).sum() / 2e-6 for step in steps]
        np.testing.assert_allclose(tensor.grad.numpy().ravel(), want, 1e-4, 1e-7, err_msg=name)


def test_targets_take_their_own_operations_whole(tmp_path):
    table = {name: ON_ROWS[name] for name in ("argsort", "cumprod", "searchsorted", "sort")}
    x = floats(2, 3)
    text = text_of(ported(model_of(table, x), tmp_path))
    assert all(f"paddle.{name}(" in text for name in table)
    newest = modelport.convert(model_of(table, x), opset=26)
    assert operators(newest)["CumProd"] == 1
    np.testing.assert_allclose(run(newest, x)[1], x.cumprod(1), 1e-6)


def test_a_fixed_batch_becomes_dynamic():
    table = {name: ON_ROWS[name] for name in ("argsort", "cumprod", "searchsorted", "sort")}
    x = floats(5, 3)
    results = run(modelport.convert(model_of(table, x, (1, 3)), dynamic_batch=True), x)
    for got, (_, oracle) in zip(results, table.values(), strict=True):
        np.testing.assert_allclose(got, oracle(x), 1e-6)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from([0, 1, 2, 8, 129, 300]), st.sampled_from(["left", "right"]), st.booleans())
def test_a_search_among_each_rows_own_edges(count, side, is_fixed):
    rng = np.random.default_rng(count)
    known, x = np.sort(rng.integers(0, 50, (2, 1, count))), rng.integers(-2, 53, (2, 40))
    b = Builder()
    table = b.input("edges", np.int64, known.shape if is_fixed else ["N", 1, "E"])
    b.output(searching.searchsorted(b, table, b.input("x", np.int64, [2, 40]), side), "y")
    want = [np.searchsorted(row[0], values, side) for row, values in zip(known, x, strict=True)]
    np.testing.assert_array_equal(run(b, known, x)[0], want)


def test_repeats_that_come_at_run_time():
    b, x, counts = Builder(), floats(4, 2), np.array([2, 0, 1, 3])
    rows, repeats = b.input("x", np.float32, ["N", 2]), b.input("counts", np.int64, ["N"])
    b.output(shapes.repeat(b, rows, repeats, 0), "y")
    np.testing.assert_array_equal(run(b, x, counts)[0], np.repeat(x, counts, 0))


def test_a_scatter_that_combines_leaves_scatter_nd_for_its_race():
    b, places, want = Builder(), np.array([[-1, 0], [2, -2], [0, 1]]), np.zeros((3, 2), np.float32)
    indices = b.input("places", np.int64, ["N", 2])
    ones = b.full(b.dim(indices, 0), 1.0)
    b.output(scattering.scatter_nd(b, b.const(want), indices, ones, "add"), "y")
    model = modelport.convert(b)
    assert "ScatterND" not in operators(model)
    assert run(model, places)[0].tolist() == [[0, 1], [0, 0], [2, 0]]


def test_complex_division_neither_overflows_nor_underflows():
    z = np.array([3e30 + 4e30j, 1e-30 - 2e-30j], np.complex64)
    b = Builder()
    x = Complex(*(b.input(name, np.float32, [2]) for name in ("real", "imag")))
    y = complex_numbers.divide(b, complex_numbers.conjugate(b, x), x)
    b.output(y.real, "u"), b.output(y.imag, "v")
    real, imag = run(b, z.real.copy(), z.imag.copy())
    np.testing.assert_allclose(real + 1j * imag, z.conj() / z.astype(complex), 1e-6)
