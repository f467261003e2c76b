"""What is rebuilt for ONNX Runtime, against NumPy and its own float32 kernels."""

import numpy as np
import onnx
import pytest

import modelport
from modelport.ir import Builder
from modelport.ops.attention import scaled_dot_product_attention
from modelport.ops.normalization import rms_norm
from tests.support import assert_same, floats, operators, run

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def doubles(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def model_of(function, *arrays, open_axes=()):
    b = Builder()
    shapes = [[None if i in open_axes else n for i, n in enumerate(x.shape)] for x in arrays]
    inputs = [
        b.input(f"x{i}", x.dtype, shapes[i] if i == 0 else x.shape) for i, x in enumerate(arrays)
    ]
    b.output(function(b, *inputs), "y")
    return b


WIDE = np.array(
    [-1e12, -40, -3, -1, -0.4, -1e-9, 0, 1e-9, 0.6, 1, 1 + 1e-9, 5, 800, np.inf, np.nan]
)
IMAGE = doubles(2, 4, 7, 6)
BY_NUMPY = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Cosh": np.cosh,
    "Elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Tan": np.tan,
}


@pytest.mark.parametrize("name", BY_NUMPY)
def test_float64_functions_keep_their_digits(name):
    x = WIDE[1:] if name == "Tan" else WIDE
    [got] = run(model_of(lambda b, x: b.node(name, x)[0], x), x)
    np.testing.assert_allclose(got, BY_NUMPY[name](x), 1e-13)


POOL = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 1, 1]}
LAYERS = [
    ("AveragePool", [], POOL),
    (
        "AveragePool",
        [],
        POOL | {"count_include_pad": 1, "ceil_mode": 1, "strides": [4, 2], "pads": [1, 1, 1, 0]},
    ),
    ("AveragePool", [], {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "SAME_LOWER"}),
    ("Conv", [doubles(6, 2, 3, 2), doubles(6)], {"group": 2, "dilations": [2, 1], **POOL}),
    ("Conv", [doubles(3, 4, 2, 2)], {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    ("ConvTranspose", [doubles(4, 3, 3, 2), doubles(3)], POOL | {"output_padding": [1, 2]}),
    ("ConvTranspose", [doubles(4, 3, 2, 2)], {"group": 2, "dilations": [2, 1]}),
    ("GlobalAveragePool", [], {}),
    ("GlobalMaxPool", [], {}),
    ("GroupNormalization", [doubles(4), doubles(4)], {"num_groups": 2}),
    ("Hardmax", [], {"axis": 1}),
    ("InstanceNormalization", [doubles(4), doubles(4)], {}),
    ("LpPool", [], POOL | {"p": 3}),
    ("LRN", [], {"size": 3, "alpha": 0.5}),
    ("Mean", [doubles(6)], {}),
    ("PRelu", [doubles(6)], {}),
    ("Resize", [None, np.float32([1, 1, 2, 1.5])], {"mode": "linear"}),
    *((name, [], {}) for name in ("Erf", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish")),
    *((name, [], {}) for name in ("Selu", "Softsign", "ThresholdedRelu")),
]


@pytest.mark.parametrize(("name", "more", "attrs"), LAYERS, ids=[row[0] for row in LAYERS])
def test_float64_layers_compute_as_the_float32_kernels_do(name, more, attrs):
    def layer(b, x):
        given = [
            v.astype(x.dtype.numpy()) if v is not None and v.dtype == float else v for v in more
        ]
        return b.node(name, x, *given, **attrs)[0]

    wide, narrow = (model_of(layer, x, open_axes=[0, 2]) for x in (IMAGE, IMAGE.astype("f")))
    assert_same(run(wide, IMAGE)[0].astype("f"), run(narrow, IMAGE.astype("f"))[0])
    proto = modelport.convert(wide).to_onnx()
    assert "Resize" in name or not any(
        a.name == "to" and a.i == onnx.TensorProto.FLOAT
        for n in proto.graph.node
        for a in n.attribute
    )


def test_a_float64_determinant():
    matrices = np.array([doubles(3, 3), [[0, 1, 0], [1, 0, 0], [0, 0, 2]], np.ones((3, 3))])
    [got] = run(model_of(lambda b, x: b.Det(x), matrices), matrices)
    np.testing.assert_allclose(got, np.linalg.det(matrices), 1e-13)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize(("name", "oracle"), [("ReduceSum", np.sum), ("ReduceProd", np.prod)])
@pytest.mark.parametrize("columns", [0, 1, 5])
def test_integers_are_reduced_exactly(name, oracle, dtype, columns):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(limits.min, limits.max, (3, columns), dtype)
    model = model_of(lambda b, x: b.node(name, x, [1], keepdims=0)[0], x, open_axes=[1])
    assert_same(run(model, x), [oracle(x, 1, dtype)])


def test_counts_and_sizes_keep_their_one_node():
    def count(b, x):
        return b.ReduceSum(b.cast(x > 0, np.int64)) + b.ReduceProd(
            b.cast(b.cast(b.shape(x), "i4"), "i8")
        )

    found = operators(model_of(count, IMAGE, open_axes=[0]))
    assert (found["ReduceSum"], found["ReduceProd"], found["Div"]) == (1, 1, 0)


@pytest.mark.parametrize("exponent", [0, 2, 39, [[0], [5]]], ids=str)
def test_a_constant_power_of_integers_is_exact_and_needs_no_loop(exponent):
    x = np.int64([3, -7, 2**31 + 1])
    model = model_of(lambda b, x: b.Pow(x, np.int64(exponent)), x)
    assert_same(run(model, x), [x ** np.int64(exponent)])
    assert not operators(model).keys() & {"Loop", "Pow"}


@pytest.mark.parametrize(("name", "oracle"), [("ReduceMax", np.max), ("ReduceMin", np.min)])
def test_the_extreme_of_nan_is_nan(name, oracle):
    x = np.float32([[1, np.nan, 3], [np.inf, 2, -np.inf]])
    assert_same(
        run(model_of(lambda b, x: b.node(name, x, [1], keepdims=0)[0], x), x), [oracle(x, 1)]
    )


def test_a_clip_with_one_bound_keeps_the_other_infinity():
    x = np.float32([-np.inf, 0, np.inf])
    assert_same(run(model_of(lambda b, x: b.Clip(x, 1.0), x), x), [np.maximum(x, 1)])


def test_the_logarithm_of_a_small_probability():
    x = np.float32([-60, -20, 0])
    assert_same(run(model_of(lambda b, x: b.Log(b.Sigmoid(x)), x), x), [-np.logaddexp(0, -x)])


@pytest.mark.parametrize("opset", [17, 21, 23, 24])
@pytest.mark.parametrize(
    ("heads", "mask", "options"),
    [
        (4, None, {}),
        (2, floats(2, 1, 1, 5), {"scale": 0.3}),
        (1, np.tri(3, 5, dtype=bool), {}),
        (4, floats(3, 5), {"is_causal": True}),
        (4, np.float32([[0], [-1e30], [0]]), {}),
    ],
)
def test_attention_and_rms_norm_are_nodes_from_opset_23(heads, mask, options, opset):
    arrays = [floats(2, 4, 3, 8), floats(2, heads, 5, 8), floats(2, heads, 5, 6)]

    def block(b, *inputs):
        y = scaled_dot_product_attention(
            b, *inputs, None if mask is None else b.const(mask), **options
        )
        return rms_norm(b, y, [-1], b.parameter("scale", floats(6)), 1e-3)

    query, key, value = (x.repeat(4 // x.shape[1], 1) for x in arrays)
    scores = query @ key.swapaxes(2, 3) * options.get("scale", 8**-0.5)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    scores = np.where(np.tri(3, 5), scores, -np.inf) if options.get("is_causal") else scores
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    y = weights / weights.sum(-1, keepdims=True) @ value
    want = y / np.sqrt((y * y).mean(-1, keepdims=True) + 1e-3) * floats(6)
    model = modelport.convert(model_of(block, *arrays, open_axes=[2]), opset=opset)
    assert_same(run(model, *arrays), [want])
    assert (operators(model).keys() >= {"Attention", "RMSNormalization"}) == (opset >= 23)


@pytest.mark.parametrize("count", [0, 1, 2000])
def test_long_runs_of_added_rows_are_summed_in_blocks(count):
    b = Builder()
    rows, picks = b.input("rows", "int64", ["n"]), b.input("picks", "int64", ["n"])
    table = floats(50, 8)
    table[0, 0] = np.nan
    b.output(
        b.ScatterND(np.ones((9, 8), "f"), rows[:, None], b.Gather(table, picks), reduction="add"),
        "y",
    )
    model = modelport.convert(b)
    assert operators(model)["ReduceSum"]
    rng = np.random.default_rng(0)
    places = np.r_[np.sort(rng.integers(-2, 7, count)), rng.integers(0, 7, count // 9)]
    chosen, want = np.arange(len(places)) % 49 + (places != 3), np.ones((9, 8), "f")
    np.add.at(want, places, table[chosen])
    assert_same(run(model, places, chosen), [want], atol=1e-4)
