"""Every operator of ML Programs, in a model that coremltools wrote."""

import numpy as np
import pytest
from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry

import modelport
from modelport.api.plugins import operators
from tests.sources.coreml.cases.common import CODES, MASK, C, M, ints
from tests.sources.coreml.harness import CASES, KINDS, as_taken, check, fed_arguments
from tests.sources.coreml.models import ct, export, mb, program, types
from tests.support import assert_same, floats, run

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_with_fixed_shapes(case):
    check(case, ios=case.ios)


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if any(item.is_free for item in fed_arguments(case).values())],
    ids=lambda case: case.name,
)
def test_with_a_symbolic_axis(case):
    check(case, ios=case.ios, dynamic=True)


def narrow(values, name):
    return values.astype(types.nptype_from_builtin(types.string_to_builtin(name)))


BITS = narrow(MASK, "uint1")
COMPRESSED = [
    (
        "constexpr_blockwise_shift_scale",
        {
            "data": narrow(CODES % 16 - 8, "int4"),
            "scale": floats(2, 3),
            "offset": floats(2, 3, seed=1),
        },
    ),
    ("constexpr_blockwise_shift_scale", {"data": CODES, "scale": floats(1, 1)}),
    *(
        (
            "constexpr_lut_to_dense",
            {"indices": narrow(CODES % 2**bits, f"uint{bits}"), "lut": floats(2, 1, 2**bits, 1)},
        )
        for bits in (1, 2, 3, 4, 6)
    ),
    ("constexpr_lut_to_dense", {"indices": BITS, "lut": floats(1, 3, 2, 2), "vector_axis": 0}),
    ("constexpr_sparse_to_dense", {"nonzero_data": floats(4, 6)[MASK], "mask": BITS}),
    (
        "constexpr_lut_to_sparse",
        {
            "indices_mask": BITS,
            "indices_nonzero_data": narrow(CODES[MASK] % 4, "uint2"),
            "lut": floats(2, 1, 4, 2),
            "vector_axis": 1,
        },
    ),
    (
        "constexpr_sparse_blockwise_shift_scale",
        {
            "data_mask": BITS,
            "nonzero_data": CODES[MASK],
            "scale": floats(4, 2),
            "offset": CODES[:, :2],
        },
    ),
]


@pytest.mark.parametrize(("name", "arguments"), COMPRESSED)
def test_compressed_weights(name, arguments):
    want = []

    def build(x):
        y = getattr(mb, name)(**arguments)
        if isinstance(y, (list, tuple)):
            y = mb.constexpr_sparse_to_dense(nonzero_data=y[1], mask=y[0])
        want.append(y.op.materialized_val_inference())
        return mb.mul(x=x, y=y)

    one = np.ones(1, np.float32)
    assert_same(run(modelport.convert(export(program(build, {"x": one}))), one), want)


RANDOM = [
    ("random_normal", {"mean": 3.0, "stddev": 2.0}, 3, 2),
    ("random_uniform", {"low": 1.0, "high": 7.0}, 4, 3**0.5),
    ("random_bernoulli", {"prob": 0.2}, 0.2, 0.4),
    ("random_categorical", {"mode": "probs", "size": 9000}, 0.8, 0.4),
]


@pytest.mark.parametrize(("name", "arguments", "mean", "deviation"), RANDOM)
def test_random_numbers(name, arguments, mean, deviation):
    x = np.float32([0.2, 0.8]) if "mode" in arguments else ints(9000)
    key = "x" if "mode" in arguments else "shape"
    built = program(lambda x: getattr(mb, name)(**{key: x}, **arguments, seed=1), {"x": x})
    [y] = run(modelport.convert(export(built)), x)
    assert y.shape == (9000,)
    assert [y.mean(), y.std()] == pytest.approx([mean, deviation], rel=0.06)


def branching(x, n):
    is_large = mb.greater(x=mb.squeeze(x=n), y=2)
    return mb.cond(pred=is_large, _true_fn=lambda: mb.add(x=x, y=C), _false_fn=lambda: mb.relu(x=x))


def looping(x, n):
    def body(i, total):
        return mb.add(x=i, y=1), mb.add(x=mb.mul(x=total, y=2.0), y=x)

    def goes_on(i, total):
        return mb.less(x=i, y=mb.squeeze(x=n))

    return mb.while_loop(_cond=goes_on, _body=body, loop_vars=(mb.const(val=0), x))[1]


def listing(x, n):
    rows = mb.make_list(init_length=1, elem_shape=(4,), dynamic_length=True)
    rows = mb.list_scatter(ls=rows, indices=[2, 0, 1], value=x)
    rows = mb.list_write(ls=rows, index=mb.squeeze(x=n), value=mb.list_read(ls=rows, index=2))
    length = mb.cast(x=mb.list_length(ls=rows), dtype="fp32")
    return mb.mul(x=mb.list_gather(ls=rows, indices=mb.concat(values=[n, [0]], axis=0)), y=length)


@pytest.mark.parametrize(
    ("build", "want", "kind"),
    [
        *((branching, lambda n: M + C if n > 2 else np.maximum(M, 0), kind) for kind in KINDS),
        *((looping, lambda n: M * (2 ** (n + 1) - 1), kind) for kind in KINDS),
        (listing, lambda n: M[[0, 1 if n else 0]] * max(n + 1, 3), "mlprogram"),
    ],
)
def test_control_flow(build, want, kind):
    target = ct.target.iOS15 if kind == "mlprogram" else ct.target.iOS14
    model = modelport.convert(export(program(build, {"x": M, "n": ints(0)}, target), kind))
    for n in (0, 1, 4):
        assert_same(run(model, **as_taken({"x": M, "n": ints(n)}, kind)), [want(n)])


def test_every_operator_has_a_case():
    tested = {case.name for case in CASES} | {row[0] for row in (*COMPRESSED, *RANDOM)}
    tested |= {"const", "cond", "while_loop", "make_list", "classify", "read_state", "write_state"}
    tested |= {f"list_{verb}" for verb in ("scatter", "write", "read", "length", "gather")}
    ours = {name.removeprefix("mil.") for name in operators("coreml") if name.startswith("mil.")}
    assert ours <= tested
    # What remains never reaches a file.
    assert SSAOpRegistry.core_ops.keys() - ours <= {"_const_symbolic", "conv_quantized"}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("steps", "first", "last"), [(400, 0, 400), (600, 0, 500), (9, 495, 500)])
def test_an_lstm_reaches_its_limit(kind, steps, first, last):
    """With open gates, the cell state counts the steps."""
    none, bias = np.zeros((4, 1), np.float32), np.full(4, 20, np.float32)
    feed = {"x": np.zeros((steps, 1, 1), np.float32), "c": np.float32([[first]])}

    def counter(x, c):
        weights = {"weight_ih": none, "weight_hh": none, "bias": bias}
        return mb.lstm(x=x, initial_h=none[:1], initial_c=c, clip=500.0, **weights)[2]

    target = ct.target.iOS18 if kind == "mlprogram" else ct.target.iOS14
    model = export(program(counter, feed, target, ["x"]), kind)
    assert_same(run(modelport.convert(model), **feed), [np.float32([[last]])])


@pytest.mark.parametrize("name", ["matmul", "linear"])
def test_a_product_with_weights_of_another_type(name):
    weights = ints([1, 2, 0, -1], [3, 0, 1, 1])

    def build(x):
        if name == "linear":
            return mb.linear(x=x, weight=weights)
        return mb.matmul(x=x, y=weights, transpose_y=True)

    model = modelport.convert(export(program(build, {"x": M})))
    assert_same(run(model, M), [M @ np.float32(weights.T)])


def test_a_scalar_comes_out_with_one_axis():
    model = modelport.convert(export(program(lambda x: mb.reduce_max(x=x), {"x": M})))
    assert_same(run(model, M), [M.max().reshape(1)])
