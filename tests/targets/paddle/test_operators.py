"""Each operator computes in Paddle what it does in ONNX Runtime."""

import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import modelport
from modelport.api.plugins import operators
from tests.support import assert_same, floats
from tests.targets import control_cases
from tests.targets.cases import CASES, RANDOM
from tests.targets.paddle.support import paddle, ported, predict, text_of
from tests.targets.single_nodes import Stored, case


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("operators")


def check(row, folder, open_axes):
    """With fixed and with open sizes. The second run has no passes, so it meets the bare node."""
    want = row.expected()
    tolerance = 2e-3 if want[0].dtype == np.float16 else 1e-4
    for axes, optimize in ((), True), (open_axes, False):
        net = ported(row.model(axes), folder, optimize=optimize)
        assert_same(predict(net, *row.feed), want, rtol=tolerance)


@pytest.mark.parametrize("row", CASES, ids=lambda row: row.op_type)
def test_operator(row, folder):
    check(row, folder, row.usual_open_axes)


@pytest.mark.parametrize("unknown", ["sizes", "ranks"])
@pytest.mark.parametrize("row", CASES, ids=lambda row: row.op_type)
def test_operator_is_right_or_refused_without_shapes(row, unknown, folder):
    try:
        net = ported(row.vague_model(unknown), folder)
    except modelport.UnsupportedError as refusal:
        assert re.search("rank|size|shape", str(refusal))
    else:
        assert_same(predict(net, *row.feed), row.expected())


def test_the_code_of_every_case_passes_ruff(folder):
    for index, row in enumerate(CASES):
        if not any(folder.glob("*/model.py")) or index % 10 == 0:
            modelport.convert(row.model((0,))).save_paddle(folder / f"lint_{index}")
    rules = ["--extend-select", "B,C4,E,F,I,SIM,UP,W", "--line-length", "100"]
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", *rules, folder]
    lint = subprocess.run(command, capture_output=True, text=True)
    assert lint.returncode == 0, lint.stdout + lint.stderr


@pytest.mark.parametrize(("row", "mean", "spread"), RANDOM, ids=[r.op_type for r, *_ in RANDOM])
def test_random_numbers_have_their_distribution(row, mean, spread, folder):
    paddle.seed(0)
    [got], [want] = predict(ported(row.model(), folder), *row.feed), row.expected()
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    np.testing.assert_allclose([got.mean(), got.std()], [mean, spread], atol=0.07 * spread)


def test_every_operator_has_a_case():
    rows = [*CASES, *(row for row, *_ in RANDOM)]
    tested = {f"{row.domain}::{row.op_type}".removeprefix("::") for row in rows}
    tested |= control_cases.operators_used()
    assert set(operators("paddle")) - tested == set()


def test_a_long_sum_does_not_drift(folder):
    row = case("ReduceMean", np.full((2, 300_000), 0.1, np.float32), [1])
    assert_same(predict(ported(row.model(), folder), *row.feed), [np.full((2, 1), 0.1, "f4")])


def test_a_helper_is_written_only_if_it_is_used(folder):
    assert "def divide_integers" not in text_of(ported(case("Div", floats(2), 3.0).model(), folder))
    assert "def divide_integers" in text_of(ported(case("Div", np.arange(2), 3).model(), folder))


@st.composite
def windows(draw, dilated=True):
    rank = draw(st.integers(1, 3))

    def each(low, high):
        return draw(st.lists(st.integers(low, high), min_size=rank, max_size=rank))

    kernel = each(1, 3)
    attrs = {"kernel_shape": kernel, "strides": each(1, 3)}
    if auto_pad := draw(st.sampled_from([None, None, "SAME_UPPER", "SAME_LOWER", "VALID"])):
        attrs["auto_pad"] = auto_pad
    else:
        attrs["pads"] = [draw(st.integers(0, size - 1)) for size in kernel * 2]
        attrs["dilations"] = each(1, 2 if dilated and draw(st.booleans()) else 1)
    return floats(2, 2, *each(5, 8)), attrs


@settings(max_examples=40)
@given(windows(), st.sampled_from(["MaxPool", "AveragePool"]), st.booleans(), st.booleans())
def test_pooling_has_the_same_windows(folder, window, op_type, ceil_mode, counts_padding):
    x, attrs = window
    # ONNX Runtime shifts the windows of SAME where the kernel is smaller than the stride.
    is_sparse = any(k < s for k, s in zip(attrs["kernel_shape"], attrs["strides"], strict=True))
    assume(not (is_sparse and "SAME" in attrs.get("auto_pad", "")))
    attrs["ceil_mode"] = int(ceil_mode and "pads" in attrs)
    if op_type == "AveragePool" and not (attrs["ceil_mode"] and 2 in attrs["dilations"]):
        attrs["count_include_pad"] = int(counts_padding)
    check(case(op_type, x, **attrs), folder, range(5))


@settings(max_examples=30)
@given(windows(), st.booleans(), st.sampled_from([1, 2]))
def test_convolutions_have_the_same_windows(folder, window, transposed, group):
    x, attrs = window
    is_sparse = any(k < s for k, s in zip(attrs["kernel_shape"], attrs["strides"], strict=True))
    assume(not (transposed and is_sparse and "auto_pad" in attrs))
    if transposed and "pads" in attrs:
        attrs["output_padding"] = [stride - 1 for stride in attrs["strides"]]
    kernel, bias = Stored(floats(2, 2 // group, *attrs["kernel_shape"])), Stored(floats(2))
    row = case("ConvTranspose" if transposed else "Conv", x, kernel, bias, group=group, **attrs)
    check(row, folder, (0, 2, 3, 4))


@settings(max_examples=60)
@given(
    st.sampled_from(
        ["linear", "cubic", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
    ),
    st.sampled_from(["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]),
    st.one_of(
        st.lists(st.integers(1, 21), min_size=2, max_size=2),
        st.lists(st.sampled_from([0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 7.0]), min_size=2, max_size=2),
    ),
)
def test_resize_takes_the_same_samples(folder, mode, coordinates, target):
    x = floats(1, 2, 7, 4)
    amounts = (None, [1, 2, *target]) if isinstance(target[0], int) else ([1.0, 1.0, *target],)
    how = {"mode": mode} if mode in ("linear", "cubic") else {"nearest_mode": mode}
    row = case("Resize", x, None, *amounts, coordinate_transformation_mode=coordinates, **how)
    check(row, folder, (2, 3))


bounds = st.one_of(st.integers(-7, 7), st.sampled_from([-(2**63), 2**40]))


@settings(max_examples=30)
@given(bounds, bounds, st.sampled_from([-3, -1, 1, 2]), st.booleans())
def test_slices_are_clamped_in_the_same_way(folder, start, end, step, at_run_time):
    given = [np.array([start]), np.array([end])] if at_run_time else [[start], [end]]
    check(case("Slice", floats(2, 5), *given, [1], [step]), folder, (1,))


@settings(max_examples=40)
@given(
    st.lists(st.integers(-1, 2), min_size=4, max_size=4),
    st.sampled_from(["constant", "edge", "reflect", "wrap"]),
    st.booleans(),
)
def test_pads_go_to_the_same_sides(folder, amounts, mode, at_run_time):
    pads = [0, 0, *amounts[:2], 0, 0, *amounts[2:]]
    row = case("Pad", floats(1, 2, 5, 6), np.array(pads) if at_run_time else pads, mode=mode)
    check(row, folder, (2, 3))


def test_softmax_has_no_floor(folder):
    x = np.float32([[0, -70, -200, -np.inf]])
    [got] = predict(ported(case("Softmax", x).model(), folder), x)
    assert_same(got, np.exp(x), atol=0)


@pytest.mark.parametrize("optimize", [True, False])
def test_float16_rounds_and_overflows_at_each_operator(optimize, folder):
    b, x = modelport.Builder(), np.float16([0.3, 300])
    given, large = b.input("x", "float16", [2]), b.input("large", "float16", [2])
    b.output(given + large - large, "rounded")
    b.output(given * given / large, "overflown")
    y = np.float16([2048, 2048])
    with np.errstate(over="ignore"):
        assert_same(predict(ported(b, folder, optimize=optimize), x, y), [x + y - y, x * x / y], 0)


def test_float16_does_not_overflow_within_an_operator(folder):
    x = np.float16([[300, 400]])
    net = ported(case("LpNormalization", x).model(), folder)
    assert_same(predict(net, x), [np.float16([[0.6, 0.8]])])
