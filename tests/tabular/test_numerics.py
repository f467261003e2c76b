import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from modelport import Builder, Refusal
from modelport.core.options import Options
from modelport.ops import linalg
from modelport.tabular import encoders, heads, missing, numerics
from tests.support import run


def apply(function, *arrays):
    b = Builder()
    inputs = [b.input(f"x{i}", a.dtype, ["N", *a.shape[1:]]) for i, a in enumerate(arrays)]
    b.output(function(b, *inputs), "y")
    return run(b, *arrays)[0]


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.sampled_from([1, 2, 7, 127, 128, 129, 600]), st.booleans())
def test_search_and_interpolation_match_numpy(seed, count, inclusive):
    rng = np.random.default_rng(seed)
    edges, ys = np.sort(rng.integers(0, 99, (2, count))) / 2, rng.normal(size=(2, count))
    x = np.r_[rng.integers(-9, 220, (50, 2)) / 4, [[np.inf, -np.inf]]]
    got = apply(lambda b, x: numerics.count_below(b, x, edges, inclusive=inclusive), x)
    curve = apply(lambda b, x: numerics.interpolate(b, x, edges, ys), x)
    for f in range(2):
        side = "right" if inclusive else "left"
        np.testing.assert_array_equal(got[:, f], np.searchsorted(edges[f], x[:, f], side))
        np.testing.assert_allclose(curve[:, f], np.interp(x[:, f], edges[f], ys[f]), atol=1e-12)


def test_solve():
    rng = np.random.default_rng(0)
    a, v = rng.normal(size=(5, 4, 4)), rng.normal(size=(5, 4))
    a = a @ a.transpose(0, 2, 1)
    want = np.linalg.solve(a, v[..., None])[..., 0]
    np.testing.assert_allclose(apply(linalg.solve, a, v), want, rtol=1e-8)


def test_fail_where_names_its_cause():
    def checked(b, x):
        return numerics.fail_where(b, x, x < 0, "negative_value")

    assert apply(checked, np.array([[2.0]])) == 2
    with pytest.raises(InvalidArgument, match="negative_value"):
        apply(checked, np.array([[-2.0]]))


@pytest.mark.parametrize(
    ("x", "keys", "want"),
    [
        (np.array(["b", missing.NAN, "z"], object), ["a", "b", np.nan], [1, 2, -1]),
        (np.array([0.1, np.nan, -0.0, 7]), [0, 0.1, None], [1, 2, 0, -1]),
        (np.array([0.1, np.nan, 7], np.float32), [0, 0.1, np.nan], [1, 2, -1]),
        (np.array([2, 1, 0], np.int32), [1.5, 2.0, np.nan, False], [1, -1, 3]),
    ],
)
def test_lookup(x, keys, want):
    assert apply(lambda b, x: encoders.lookup(b, x, keys), x).tolist() == want


def test_lookup_of_numbers_among_text_is_refused():
    with pytest.raises(Refusal, match="its categories are text"):
        apply(lambda b, x: encoders.lookup(b, x, ["a"]), np.zeros(1))


@pytest.mark.parametrize("classes", [["no", "yes"], [-1, 1], [0.0, 1.0], [False, True]])
def test_labels_and_zipmap(classes):
    b = Builder()
    probabilities = heads.both_classes(b, b.input("label", np.float64, ["N", 1]))
    result = heads.classify(b, classes, probabilities=probabilities)
    heads.declare_outputs(b, result, Options(zipmap=True))
    labels, maps = run(b, np.array([[0.75], [0.5]]))
    assert labels.tolist() == classes[::-1]
    assert maps[0] == dict(zip(classes, [0.25, 0.75], strict=True))
