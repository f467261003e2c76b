"""Each operator computes in LiteRT what it does in ONNX Runtime."""

import re

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import modelport
from modelport.api.plugins import operators
from modelport.ir import FLOAT, INT32
from modelport.ops import bits, float_bits, sorting, special
from tests.ops import edges
from tests.ops.edges import UNARY
from tests.support import assert_same, floats, run
from tests.targets import cases as common
from tests.targets import control_cases
from tests.targets.single_nodes import Stored, case
from tests.targets.tflite import cases as own
from tests.targets.tflite.support import ported

CASES = [*common.CASES, *own.CASES]
LACKING = {"MaxRoiPool", "MelWeightMatrix"}
QUICK = settings(max_examples=60, deadline=None, derandomize=True)


def expected_refusal(row):
    types = {x.dtype.name for x in row.feed}
    if "float64" in types:
        return "float64"
    if row.op_type in LACKING:
        return "no such operator"
    if row.op_type == "Unique" and "axis" in row.attrs:
        return "no distinct slices"
    is_fractional = row.op_type == "Pow" and [x.dtype.kind for x in row.feed] == ["i", "f"]
    return "fractional" if is_fractional else None


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("operators")


def is_moderate(arrays):
    return all(x.dtype.kind != "f" or (np.abs(x.astype(float)) < 1e20).all() for x in arrays)


def check(row, folder, open_axes):
    """With fixed and with open sizes. The second run has no passes, so it meets the bare node."""
    want = row.expected()
    tolerance = 2e-3 if want[0].dtype == np.float16 else 1e-4
    for axes, optimize in ((), True), (open_axes, False):
        net = ported(row.model(axes), folder, optimize=optimize)
        for _ in range(2):  # nothing is left over from the first run
            assert_same(net.predict(*row.feed), want, rtol=tolerance)
        if is_moderate([*row.feed, *want]):  # without XNNPACK, LiteRT keeps no infinity
            assert_same(net.predict(*row.feed, xnnpack=False), want, rtol=tolerance)


@pytest.mark.parametrize("row", CASES, ids=lambda row: row.op_type)
def test_operator(row, folder):
    if reason := expected_refusal(row):
        with pytest.raises(modelport.UnsupportedError, match=reason):
            ported(row.model(), folder)
    else:
        check(row, folder, (0,) if row.op_type in ("DFT", "STFT") else row.usual_open_axes)


@pytest.mark.parametrize(
    "row", [row for row in CASES if not expected_refusal(row)], ids=lambda row: row.op_type
)
def test_operator_is_right_or_refused_without_sizes(row, folder):
    try:
        net = ported(row.vague_model("sizes"), folder)
    except modelport.UnsupportedError as refusal:
        assert re.search("rank|size|shape", str(refusal))
    else:
        want = row.expected()
        assert_same(net.predict(*row.feed), want, rtol=2e-3 if want[0].dtype == "f2" else 1e-4)


def test_every_operator_has_a_case():
    rows = [*CASES, *(row for row, *_ in common.RANDOM)]
    tried = {row.op_type for row in rows} | control_cases.operators_used()
    assert set(operators("to-tflite")) <= tried


@pytest.mark.parametrize(
    ("row", "mean", "spread"), common.RANDOM, ids=lambda x: getattr(x, "op_type", "")
)
def test_random_numbers_have_their_distribution(row, mean, spread, folder):
    net = ported(row.model(), folder)
    [got], [want] = net.predict(*row.feed), row.expected()
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    np.testing.assert_allclose([got.mean(), got.std()], [mean, spread], atol=0.1 * spread)
    assert not np.array_equal(got, net.predict(*row.feed)[0])


@st.composite
def windows(draw, dilates=True):
    rank = draw(st.integers(1, 2))

    def each(low, high):
        return draw(st.lists(st.integers(low, high), min_size=rank, max_size=rank))

    attrs = {"kernel_shape": each(1, 4), "strides": each(1, 3)}
    if mode := draw(st.sampled_from([None, None, "SAME_UPPER", "SAME_LOWER"])):
        assume(all(k >= s for k, s in zip(*attrs.values(), strict=True)))
        return floats(2, 2, *each(5, 9)), attrs | {"auto_pad": mode}
    pads = [draw(st.integers(0, size - 1)) for size in attrs["kernel_shape"] * 2]
    attrs |= {"pads": pads} | ({"dilations": each(1, 2)} if dilates else {})
    return floats(2, 2, *each(7, 10)), attrs


@QUICK
@given(windows(), st.sampled_from(["Conv", "ConvTranspose"]), st.sampled_from([1, 2]))
def test_any_convolution(folder, window, op_type, groups):
    x, attrs = window
    kernel = Stored(floats(2, 2 // groups, *attrs["kernel_shape"]))
    check(case(op_type, x, kernel, Stored(floats(2)), group=groups, **attrs), folder, (0, 2, 3))


@QUICK
@given(windows(dilates=False), st.sampled_from([None, 0, 1]), st.booleans())
def test_any_pooling(folder, window, counts_padding, ceil_mode):
    x, attrs = window
    attrs["ceil_mode"] = int(ceil_mode and "pads" in attrs)
    if counts_padding is None:
        row = case("MaxPool", x, opset=22, **attrs)
    else:
        row = case("AveragePool", x, count_include_pad=counts_padding, opset=22, **attrs)
    check(row, folder, (0, 2, 3))


@QUICK
@given(
    st.tuples(st.integers(1, 12), st.integers(1, 25)),
    st.sampled_from(["asymmetric", "half_pixel", "align_corners", "pytorch_half_pixel"]),
    st.sampled_from(["linear", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
    st.booleans(),
)
def test_any_resize(folder, sizes, coordinates, mode, by_scale):
    x = floats(1, 2, 3, sizes[0])
    attrs = {"mode": mode} if mode == "linear" else {"nearest_mode": mode}
    target = [[1.0, 1.0, 2.0, float(sizes[1] % 5 + 1)]] if by_scale else [None, [1, 2, 6, sizes[1]]]
    row = case("Resize", x, None, *target, coordinate_transformation_mode=coordinates, **attrs)
    check(row, folder, (2, 3))


BOUNDS = st.one_of(st.integers(-7, 7), st.sampled_from([2**63 - 1, -(2**63), 2**31]))


@QUICK
@given(BOUNDS, BOUNDS, st.sampled_from([-3, -1, 1, 2]), st.booleans())
def test_any_slice(folder, start, stop, step, at_run_time):
    assume(step > 0 or stop < 2**31 - 1)  # which ONNX Runtime takes for the other end
    spelled = np.array if at_run_time else list
    bounds = [spelled([bound]) for bound in (start, stop)]
    check(case("Slice", floats(2, 5), *bounds, [1], spelled([step])), folder, (0, 1))


@QUICK
@given(st.lists(st.tuples(*[st.integers(-(2**63) + 1, 2**63 - 1)] * 2), min_size=20, max_size=20))
def test_any_quotient_of_int64(folder, pairs):
    x, y = np.array(pairs).T
    y = np.where(y, y, 1)
    row = case("Div", x.copy(), y)
    assert_same(ported(row.model(), folder).predict(x, y), row.expected())


@pytest.mark.parametrize("name", sorted(UNARY.keys() - {"digamma", "gammaln"}))
def test_a_shared_function_holds_at_its_edges(name, folder):
    build, definition = UNARY[name]
    x = edges.floats(np.float32)
    # XNNPACK's arithmetic holds from 1e-38 to 2e38, and some of these square their input.
    x = x[(x == 0) | ~np.isfinite(x) | ((np.abs(x) > 1e-20) & (np.abs(x) < 2e38))]
    b = modelport.Builder()
    b.output(build(b, b.input("x", np.float32, x.shape)), "y")
    with np.errstate(all="ignore"):
        want = np.asarray(definition(x))
    assert_same(ported(b, folder).predict(x)[0], want, atol=1e-30)


@pytest.mark.parametrize(("build", "base"), [(special.log2, 2), (special.log10, 10)])
def test_the_logarithm_of_a_power_is_whole(build, base, folder):
    b, powers = modelport.Builder(), np.arange(-10, 11, dtype=np.float32)
    b.output(build(b, b.input("x", np.float32, [21])), "y")
    [got] = ported(b, folder).predict((base ** powers.astype(float)).astype(np.float32))
    np.testing.assert_array_equal(got, powers)


@pytest.mark.parametrize("largest", [True, False])
def test_a_sort_puts_nan_last_without_float64(largest, folder):
    b = modelport.Builder()
    x = np.stack([common.AWKWARD, np.sign(common.AWKWARD[::-1]) * 0], 1)
    for y in sorting.top_k(b, b.input("x", np.float32, ["N", 2]), 9, 0, largest=largest):
        b.output(y)
    assert_same(ported(b, folder).predict(x), run(b, x))


def test_a_formula_of_sizes_needs_no_float64(folder):
    b = modelport.Builder()
    x = b.input("x", np.float32, ["N"])
    b.output(x * b.cast(1.0 / b.Sqrt(b.cast(b.dim(x, 0), np.float64)), np.float32), "y")
    assert_same(ported(b, folder).predict(floats(7)), run(b, floats(7)))


def test_other_integers_than_sizes_are_not_rounded_to_float32(folder):
    b = modelport.Builder()
    seconds = b.cast(b.input("time", np.int64, ["N"]), np.float64)
    b.output(b.cast(seconds - 1.7e9, np.float32), "y")
    with pytest.raises(modelport.UnsupportedError, match="float64"):
        ported(b, folder)


@pytest.mark.parametrize("rounding", ["Ceil", "Floor", "Identity"])
def test_a_rounded_quotient_of_sizes_needs_no_float64(rounding, folder):
    b = modelport.Builder()
    size = b.cast(b.dim(b.input("x", np.float32, ["N"]), 0) - 5, np.float64)
    b.output(b.cast(b.node(rounding, size / 3.0)[0], np.int64), "y")
    net = ported(b, folder)
    for count in range(1, 10):
        assert_same(net.predict(floats(count)), run(b, floats(count)))


def test_squares_of_positions_keep_64_bits(folder):
    b = modelport.Builder()
    steps = b.arange(b.dim(b.input("x", np.float32, ["N"]), 0))
    b.output(steps * steps, "y")
    assert ported(b, folder).predict(floats(50_000))[0][-1] == 49_999**2


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32, np.int64])
def test_shifts(dtype, folder):
    width, b = np.iinfo(dtype).bits, modelport.Builder()
    x = np.r_[np.iinfo(dtype).min, np.iinfo(dtype).max].astype(dtype)
    x = np.concatenate([x, common.noise(dtype, 6)])[:, None]
    amounts = np.array([0, 1, 5, width - 2, width - 1, width, width + 9, -1]).astype(dtype)
    inputs = b.input("x", dtype, x.shape), b.input("amounts", dtype, amounts.shape)
    b.output(bits.left_shift(b, *inputs), "left")
    b.output(bits.right_shift(b, *inputs), "right")
    assert_same(ported(b, folder).predict(x, amounts), [x << amounts, x >> amounts])


def test_the_bits_and_the_total_order_of_floats(folder):
    b, values = modelport.Builder(), np.r_[common.AWKWARD, np.float32([0, -0.0, -1e-42])]
    x = b.input("x", np.float32, ["N"])
    pattern = float_bits.view(b, x, INT32)
    keys = sorting.sorting_key(b, x, signed_zeros=True)
    b.output(pattern, "bits")
    b.output(float_bits.view(b, pattern / 2, FLOAT) * 1.0, "halved")
    b.output(float_bits.total_order(b, x), "order")
    b.output(sorting.top_k(b, keys, len(values), nan_is_unordered=True)[1], "places")
    got = ported(b, folder).predict(values)
    assert_same(got, run(b, values))
    assert_same(got[0], values.view(np.int32))


def test_a_window_of_nothing_but_padding_has_no_mean(folder):
    b = modelport.Builder()
    b.output(b.AveragePool(b.input("x", np.float32, [1, 1, 2]), kernel_shape=[2], pads=[4, 0]), "y")
    got = ported(b, folder).predict(np.float32([[[1, 3]]]))
    assert_same(got, [np.float32([[[np.nan, np.nan, np.nan, 1, 2]]])])


def test_a_table_with_a_scale_for_each_row_is_both_looked_up_and_multiplied(folder):
    b, ids = modelport.Builder(), np.int64([[3, 0]])
    levels = b.buffer("levels", (floats(4, 6) * 20).astype(np.int8))
    table = b.DequantizeLinear(levels, abs(floats(4)), axis=0)
    b.output(b.Gather(table, b.input("ids", np.int64, [1, 2])) @ b.transpose(table, [1, 0]), "y")
    weights = levels.const * abs(floats(4))[:, None]
    assert_same(ported(b, folder).predict(ids), [weights[ids] @ weights.T])


@pytest.mark.parametrize("op_type", ["AveragePool", "MaxPool"])
def test_a_window_that_dwarfs_the_image_is_not_padded_for(op_type, folder):
    sizes = {"kernel_shape": [1280, 1280], "strides": [1280, 1280]}
    row = case(op_type, floats(2, 3, 7, 5), ceil_mode=1, opset=22, **sizes)
    check(row, folder, (0,))
    assert not any("PAD" in name for name in ported(row.model((0,)), folder).operators)


@pytest.mark.parametrize("op_type", ["AveragePool", "MaxPool"])
def test_xnnpack_takes_a_pool_that_only_skips_pixels(op_type, folder):
    row = case(op_type, floats(2, 3, 7, 6), kernel_shape=[1, 1], strides=[2, 3])
    check(row, folder, (0, 2, 3))
    assert not ported(row.model(), folder).left_by_xnnpack
