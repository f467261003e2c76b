"""Layers that a source spells out become whole nodes, and compute what they did."""

import math

import numpy as np
import pytest

import modelport
from modelport.ir import BOOL, FLOAT, INT64, Builder
from modelport.ops.attention import scaled_dot_product_attention
from tests.support import assert_same, floats, operators, run

LOWEST = float(np.finfo(np.float32).min)
BATCH, STEPS, HEADS, SIZE = 3, 5, 4, 6
X = floats(BATCH, STEPS, HEADS * SIZE)
KEEP = np.array([[1, 1, 1, 1, 1], [0, 1, 0, 1, 0], [0, 0, 0, 0, 0]], bool)
FORMS = {
    "standard": ({"opset": 23}, "Attention"),
    "runtime": ({"extra_opset": "com.microsoft"}, "MultiHeadAttention"),
    "both": ({"opset": 24, "extra_opset": "com.microsoft"}, "MultiHeadAttention"),
}
forms = pytest.mark.parametrize("form", FORMS)


def rows(b):
    return b.input("x", FLOAT, ["N", "S", HEADS * SIZE])


def heads(b, x, name, count=HEADS, size=SIZE, order=(0, 2, 1, 3)):
    seed = ord(name[0])
    y = x @ b.parameter(f"{name}.weight", floats(x.size(2), count * size, seed=seed) / 3)
    y = y + b.parameter(f"{name}.bias", floats(count * size, seed=seed))
    return b.transpose(b.Reshape(y, [0, 0, count, size]), order)


def merged(b, y):
    return b.Reshape(b.transpose(y, [0, 2, 1, 3]), [0, 0, y.size(1) * y.size(3)])


def attention(masking, after=lambda b, weights: weights):
    b = Builder()
    x, keep = rows(b), b.unsqueeze(b.input("keep", BOOL, ["N", "S"]), [1, 2])
    scores = heads(b, x, "query") @ heads(b, x, "key", order=(0, 2, 3, 1)) / 2.0
    weights = after(b, b.Softmax(masking(b, scores, keep), axis=-1))
    b.output(merged(b, weights @ heads(b, x, "value")), "y")
    return b


def assert_kept(b, feeds, **options):
    """The operators of the result, which gives what the plain graph does on each feed."""
    model, plain = modelport.convert(b, **options), modelport.convert(b, optimize=False)
    for feed in feeds:
        assert_same(run(model, *feed), run(plain, *feed))
    return operators(model)


def penalty(b, keep, fill):
    return b.Where(keep, b.const(0, FLOAT), fill)


def causal(b, scores):
    steps = b.arange(b.dim(scores, 3))
    return b.unsqueeze(steps, [1]) >= steps


def by_head(b, scores):
    return b.cast(b.arange(b.dim(scores, 3)), FLOAT) * floats(HEADS, 1, 1)


MASKS = {
    "none": lambda b, s, keep: s,
    "adds the lowest": lambda b, s, keep: s + penalty(b, keep, LOWEST),
    "adds -inf": lambda b, s, keep: penalty(b, keep, -math.inf) + s,
    "multiplies": lambda b, s, keep: s + (1 - b.cast(keep, FLOAT)) * LOWEST,
    "adds a little": lambda b, s, keep: s + penalty(b, keep, -3.0),
    "puts the lowest": lambda b, s, keep: b.Where(keep, s, LOWEST),
    "puts -inf": lambda b, s, keep: b.Where(~keep, -math.inf, s),
    "puts -1e9": lambda b, s, keep: b.Where(keep, s, -1e9),
    "causal, then adds": lambda b, s, keep: (
        b.Where(causal(b, s), s, LOWEST) + penalty(b, keep, LOWEST)
    ),
    "adds, then causal": lambda b, s, keep: b.Where(
        causal(b, s), s + penalty(b, keep, LOWEST), LOWEST
    ),
    "clamps": lambda b, s, keep: b.Max(s + penalty(b, keep, -math.inf), LOWEST),
    "scales the bias": lambda b, s, keep: (s + by_head(b, s)) * 0.7 + penalty(b, keep, -1e30),
    "masks queries": lambda b, s, keep: b.Where(b.transpose(keep, [0, 1, 3, 2]), s, -1e30),
}
WITH_NAN = np.where(np.arange(STEPS)[:, None] == 2, np.nan, X).astype(np.float32)
FEEDS = [(X, KEEP), (WITH_NAN, KEEP), (X[:1, :1], KEEP[:1, :1]), (X[1:2], KEEP[1:2])]


@forms
@pytest.mark.parametrize("mask", MASKS)
def test_masks(mask, form):
    options, fused = FORMS[form]
    found = assert_kept(attention(MASKS[mask]), FEEDS, **options)
    assert (found[fused], found["Softmax"]) == (1, 0)
    assert found["Transpose"] == 0 or mask == "masks queries"


@forms
def test_weights_whose_nan_becomes_zero(form):
    b = attention(MASKS["adds -inf"], lambda b, w: b.Where(b.IsNaN(w), 0.0, w))
    assert assert_kept(b, FEEDS, **FORMS[form][0])["Softmax"] == 0


@pytest.mark.parametrize(
    "masking",
    [
        lambda b, s, keep: b.Where(keep, s, -3.0),
        lambda b, s, keep: s * b.cast(keep, FLOAT),
        lambda b, s, keep: b.Where(causal(b, s), s + penalty(b, keep, -1e9), -1e9),
        lambda b, s, keep: b.Tanh(s),
        lambda b, s, keep: 1 / s,
    ],
)
def test_other_steps_stay(masking):
    assert assert_kept(attention(masking), FEEDS, opset=23)["Softmax"] == 1


def test_a_mask_that_hides_a_key_of_nan_stays():
    b = Builder()
    query, key, value = (b.input(name, FLOAT, [1, 2, STEPS, 3]) for name in "qkv")
    scores = b.Where(KEEP[1], query @ b.transpose(key, [0, 1, 3, 2]), LOWEST)
    b.output(b.Softmax(scores, axis=-1) @ value)
    x = floats(1, 2, STEPS, 3)
    hidden = np.where(KEEP[1, :, None], x, np.nan)
    assert assert_kept(b, [(x, hidden, x)], opset=23)["Softmax"] == 1


@forms
@pytest.mark.parametrize("rank", [3, 4])
def test_other_lengths_and_sizes(rank, form):
    b, lead = Builder(), [2, 3][: rank - 2]
    shapes = {"q": [*lead, 4, 6], "k": [*lead, 7, 6], "v": [*lead, 7, 2], "bias": [4, 7]}
    query, key, value, bias = (b.input(name, FLOAT, shape) for name, shape in shapes.items())
    scores = (query * 0.5) @ b.transpose(key * 0.3, [*range(rank - 2), -1, -2])
    b.output(b.Softmax(scores + bias, axis=-1) @ value)
    feed = [floats(*shape) for shape in shapes.values()]
    feed[3][:2] = [[LOWEST], [-math.inf]]
    found = assert_kept(b, [feed], **FORMS[form][0])
    assert (found[FORMS[form][1]], found["Mul"]) == (1, 0)


@forms
def test_heads_that_share_keys(form):
    b = Builder()
    x = rows(b)

    def shared(name):
        wide = b.Expand(b.unsqueeze(heads(b, x, name, 2), [2]), [1, 1, 2, 1, 1])
        return b.reshape(wide, b.dim(x, 0), HEADS, b.dim(x, 1), SIZE)

    scores = heads(b, x, "query") @ b.transpose(shared("key"), [0, 1, 3, 2])
    b.output(merged(b, b.Softmax(scores, axis=-1) @ shared("value")))
    found = assert_kept(b, [[X]], **FORMS[form][0])
    assert (found["Softmax"], found["Expand"]) == (0, 0)


@forms
@pytest.mark.parametrize("keys", [STEPS, 3, 8])
@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("optimize", [True, False])
def test_causal_attention_that_a_source_has_whole(keys, has_bias, optimize, form):
    b = Builder()
    shapes = [[2, 2, STEPS, 4], [2, 2, keys, 4], [2, 2, keys, 4], [STEPS, keys]][: 3 + has_bias]
    inputs = [b.input(name, FLOAT, shape) for name, shape in zip("qkvb", shapes, strict=False)]
    b.output(scaled_dot_product_attention(b, *inputs, is_causal=True))
    feed = [floats(*shape, seed=i) * (1 if i > 1 else 300) for i, shape in enumerate(shapes)]
    if has_bias:
        feed[3][1], feed[3][2] = LOWEST, -math.inf
    assert assert_kept(b, [feed], optimize=optimize, **FORMS[form][0])[FORMS[form][1]] == 1


def halves(b, x):
    return x[..., : SIZE // 2], x[..., SIZE // 2 :]


def alternating(b, x):
    return x[..., ::2], x[..., 1::2]


def unstacked(b, x):
    pairs = b.Reshape(x, [0, 0, 0, SIZE // 2, 2])
    return pairs[..., 0], pairs[..., 1]


def side_by_side(b, first, second):
    return b.concat([first, second], -1)


def stacked(axis):
    return lambda b, *parts: b.Reshape(b.stack(parts, axis), [0, 0, 0, SIZE])


PAIRS = {
    "halves": (halves, side_by_side),
    "split": (lambda b, x: b.split(x, 2, 3), stacked(-2)),
    "alternating": (alternating, stacked(-1)),
    "unstacked": (unstacked, stacked(-1)),
}


def rotary(split, join, *, whole, steps_first=False, batch="N", angles_join=None):
    b = Builder()
    x = heads(b, rows(b), "query", order=(0, 1, 2, 3) if steps_first else (0, 2, 1, 3))
    positions = b.cast(b.input("positions", INT64, [batch, "S"]), FLOAT)
    angles = b.unsqueeze(positions, [2 if steps_first else 1, 3]) * floats(SIZE // 2)
    first, second = split(b, x)
    if whole:
        angles = (angles_join or join)(b, angles, angles)
        b.output(x * b.Cos(angles) + join(b, -second, first) * b.Sin(angles))
    else:
        cos, sin = b.Cos(angles), b.Sin(angles)
        b.output(join(b, first * cos - second * sin, sin * first + second * cos))
    return b


POSITIONS = np.arange(BATCH * STEPS).reshape(BATCH, STEPS) % 7


@pytest.mark.parametrize("form", ["standard", "runtime"])
@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(("steps_first", "batch"), [(False, "N"), (True, 1)])
@pytest.mark.parametrize("pairs", PAIRS)
def test_rotary_embeddings(pairs, steps_first, batch, whole, form):
    b = rotary(*PAIRS[pairs], whole=whole, steps_first=steps_first, batch=batch)
    positions = POSITIONS[: 1 if batch == 1 else None]
    feeds = [(X, positions), (WITH_NAN, positions), (X[:, :1], positions[:, 3:4])]
    assert assert_kept(b, feeds, **FORMS[form][0])["RotaryEmbedding"] == 1


@pytest.mark.parametrize(
    ("split", "join", "angles_join"),
    [
        (halves, side_by_side, stacked(-1)),
        (halves, side_by_side, lambda b, first, second: b.concat([first, second * 2], -1)),
        (alternating, side_by_side, None),
        (lambda b, x: halves(b, x)[::-1], side_by_side, None),
    ],
)
def test_other_mixtures_of_pairs_stay(split, join, angles_join):
    b = rotary(split, join, whole=True, angles_join=angles_join)
    assert assert_kept(b, [(X, POSITIONS)], opset=23)["RotaryEmbedding"] == 0


def power(b, x, axis=-1):
    return b.ReduceMean(x * x, [axis]) + 1e-3


@pytest.mark.parametrize(
    ("normalize", "count"),
    [
        (lambda b, x, w: x / b.Sqrt(power(b, x)) * w, 1),
        (lambda b, x, w: w * (b.Pow(power(b, x), -0.5) * x), 1),
        (lambda b, x, w: x * (b.Reciprocal(b.Sqrt(power(b, x))) * (w + 1)), 1),
        (lambda b, x, w: x / b.Sqrt(power(b, x, 1)) * w, 0),
        (lambda b, x, w: (x + 1) / b.Sqrt(power(b, x)) * w, 0),
    ],
)
def test_rms_normalization(normalize, count):
    b = Builder()
    b.output(normalize(b, rows(b), b.parameter("scale", floats(HEADS * SIZE))))
    found = assert_kept(b, [[X], [WITH_NAN], [0 * X]], opset=23)
    assert found["RMSNormalization"] == count
    assert found.total() == 1 or not count


def block():
    """Two residual layers, of which the second reads the first's sum."""
    b = Builder()
    x, width = rows(b), HEADS * SIZE
    for name, approximate in (("first", "none"), ("second", "tanh")):
        scale, shift, bias = (b.parameter(name, floats(width, seed=i)) for i in range(3))
        y = b.LayerNormalization(x, scale, shift) if name == "first" else x / b.Sqrt(power(b, x))
        y = b.Gelu(y @ b.parameter(name, floats(width, width)) + bias, approximate=approximate)
        x = x + (y @ b.parameter(name, floats(width, width, seed=1)) + shift)
    b.output(b.LayerNormalization(x, scale, epsilon=0.1))
    return b


def test_sums_and_biases_join_the_runtimes_nodes():
    found = assert_kept(block(), [[X], [WITH_NAN], [X[:0]]], extra_opset="com.microsoft")
    own = ["SkipSimplifiedLayerNormalization", "BiasGelu", "FastGelu"]
    assert found == {"LayerNormalization": 2, "MatMul": 4, "Add": 3, **dict.fromkeys(own, 1)}


@pytest.mark.parametrize("precision", [{"fp16": True}, {"int8": "weights"}, {"int8": "dynamic"}])
@forms
def test_lower_precision(precision, form):
    b = attention(MASKS["adds the lowest"])
    model = modelport.convert(b, **precision, **FORMS[form][0])
    assert_same(run(model, X, KEEP), run(b, X, KEEP), 0.1, 0.3)


@pytest.mark.parametrize("mask", ["adds the lowest", "adds -inf", "puts -1e9", "scales the bias"])
def test_paddle(mask, tmp_path):
    b = attention(MASKS[mask])
    model = modelport.convert(b)
    assert_same([model.run({"x": X, "keep": KEEP}, to="paddle")["y"]], run(b, X, KEEP))
    model.save_paddle(tmp_path)
    is_whole = "scaled_dot_product_attention" in (tmp_path / "model.py").read_text("utf-8")
    assert is_whole != mask.startswith("puts")
