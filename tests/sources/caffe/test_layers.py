"""Every layer, against Caffe's recorded answers or, if Caffe 1.0 lacks it, its definition."""

import itertools
import math
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from modelport.api.plugins import operators
from modelport.sources.caffe.wiring import SOURCES
from tests.sources.caffe.cases import IMAGE, RECORDED, feed, header, layer
from tests.sources.caffe.nets import compute, convert
from tests.support import assert_same, floats, run

RECORD = np.load(Path(__file__).with_name("recorded.npz"))
FIXED_SIZE = ("spp", "spp_one")


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", RECORDED)
def test_gives_what_caffe_gives(tmp_path, name, dynamic):
    shapes, layers = RECORDED[name]
    text = header(shapes) + layers
    assert RECORD[f"{name}/prototxt"].tobytes().decode() == text, "run record.py"
    want = {k.split("/")[2]: RECORD[k] for k in sorted(RECORD) if k.startswith(f"{name}/out/")}
    free = {
        blob: [None, *shape[1:]]
        if len(shape) != 4 or "_axis" in name or name in FIXED_SIZE
        else [None, shape[1], None, None]
        for blob, shape in shapes.items()
        if dynamic and name != "conv_axis_0"
    }
    model = convert(tmp_path, text, RECORD[f"{name}/weights"].tobytes(), inputs=free)
    assert [y.name for y in model.to_onnx().graph.output] == list(want)
    got = run(model, **{blob: feed(name, blob, shape) for blob, shape in shapes.items()})
    assert_same(got, list(want.values()))


X = floats(*IMAGE) * 4
KERNEL = floats(4, 1, 2, 2)
GAIN = floats(4)


def pooled(x, kernel, stride, pad, reduce, rounding=math.ceil):
    """Caffe's pooling. `reduce` gets the cells within the input, and the window's area."""
    spans = []
    for size in x.shape[2:]:
        count = rounding((size + 2 * pad - kernel) / stride) + 1
        count -= bool(pad) and (count - 1) * stride >= size + pad
        starts = [i * stride - pad for i in range(count)]
        spans.append([(start, min(start + kernel, size + pad)) for start in starts])
    cells = [
        [reduce(x[..., max(a, 0) : b, max(c, 0) : d], (b - a) * (d - c)) for c, d in spans[1]]
        for a, b in spans[0]
    ]
    return np.array(cells, np.float32).transpose(2, 3, 0, 1)


def largest(cells, _):
    return cells.max((2, 3), initial=np.finfo(np.float32).min)


def mean(cells, area):
    return cells.sum((2, 3)) / area


def unit(x, axes):
    return x / np.sqrt((x * x).sum(axes, keepdims=True) + np.float32(0.5))


def depthwise(cells, _):
    return (cells * KERNEL[:, 0]).sum((2, 3))


def by_size(cells, _):
    return (cells**2).sum((2, 3)) / cells.sum((2, 3))


DEPTHWISE = "convolution { num_output: 4 kernel_size: 2 bias_term: false %s }"
ROIS = np.array([[1, 2, 0, 8, 6], [0, 0, 2, 2, 8]], np.float32)
REGIONS = [X[1:, :, :4, 1:5], X[:1, :, 1:5, :2]]
# The type, its fields, its weights, its bottoms, and the result.
DEFINED = [
    ("Axpy", "", [], [X[..., :1, :1], X, -X], X[..., :1, :1] * X - X),
    ("Clip", "clip { min: -1 max: 2 }", [], [X], X.clip(-1, 2)),
    ("ConvolutionDepthwise", DEPTHWISE % "", [KERNEL], [X], pooled(X, 2, 1, 0, depthwise)),
    ("DepthwiseConvolution", DEPTHWISE % "group: 4", [KERNEL], [X], pooled(X, 2, 1, 0, depthwise)),
    ("Normalize", "norm { eps: 0.5 }", [2.0], [X], unit(X, (1, 2, 3)) * 2),
    (
        "Normalize",
        "norm { eps: 0.5 across_spatial: false channel_shared: false }",
        [GAIN],
        [X],
        unit(X, 1) * GAIN[:, None, None],
    ),
    ("Permute", "permute { order: [2, 0] }", [], [X], X.transpose(2, 0, 1, 3)),
    (
        "Pooling",
        "pooling { kernel_size: 3 stride: 2 round_mode: FLOOR }",
        [],
        [X],
        pooled(X, 3, 2, 0, largest, math.floor),
    ),
    (
        "Pooling",
        "pooling { kernel_size: 3 stride: 2 ceil_mode: false }",
        [],
        [X],
        pooled(X, 3, 2, 0, largest, math.floor),
    ),
    (
        "Pooling",
        "pooling { kernel_size: 3 stride: 2 pool: STOCHASTIC }",
        [],
        [abs(X)],
        pooled(abs(X), 3, 2, 0, by_size),
    ),
    ("ReLU6", "", [], [X], X.clip(0, 6)),
    ("ReLU6", "relu6 { negative_slope: 0.5 }", [], [X], np.where(X < 0, X / 2, X.clip(0, 6))),
    (
        "ROIPooling",
        "roi_pooling { pooled_h: 2 pooled_w: 1 spatial_scale: 0.5 }",
        [],
        [X, ROIS],
        np.concatenate([r.reshape(1, 4, 2, 1, -1).max(-1) for r in REGIONS]),
    ),
    ("Select", "select { slice_point: [1, 3] }", [], [X], X[:, 1:3]),
    ("Select", "select { slice_point: 2 axis: -1 }", [], [X], X[..., 2:]),
    ("ShuffleChannel", "shuffle_channel { group: 2 }", [], [X], X[:, [0, 2, 1, 3]]),
    ("Swish", "swish { beta: 0.5 }", [], [X], X / (1 + np.exp(-X / 2))),
    ("Upsample", "upsample { scale: 3 }", [], [X], X.repeat(3, 2).repeat(3, 3)),
]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("kind", "params", "weights", "bottoms", "want"), DEFINED)
def test_follows_the_definition(tmp_path, kind, params, weights, bottoms, want, dynamic):
    named = {f"x{i}": x for i, x in enumerate(bottoms)}
    text = layer(kind, params, " ".join(named), name="it")
    free = {name: [None, x.shape[1], None, None][: x.ndim] for name, x in named.items() if dynamic}
    assert_same(compute(tmp_path, text, {"it": weights}, {"inputs": free}, **named), [want])


def test_upsample_puts_each_maximum_back(tmp_path):
    text = layer("Pooling", "pooling { kernel_size: 2 stride: 2 }", "x", "p mask")
    text += layer("Upsample", "upsample { scale: 2 pad_out_h: true }", "p mask")
    best = pooled(X, 2, 2, 0, largest).repeat(2, 2).repeat(2, 3)[:, :, :7]
    assert_same(compute(tmp_path, text, x=X), [np.where(best == X, X, 0)])


@settings(max_examples=80)
@given(
    st.tuples(st.integers(1, 9), st.integers(1, 9)),
    st.integers(1, 4),
    st.integers(1, 4),
    st.integers(0, 3),
    st.booleans(),
    st.booleans(),
)
def test_pooling_windows(tmp_path, sizes, kernel, stride, pad, is_max, dynamic):
    assume(pad < kernel <= min(sizes) + 2 * pad and (is_max or pad or stride <= kernel))
    x = floats(1, 2, *sizes) - 2
    fields = f"pool: {'MAX' if is_max else 'AVE'} kernel_size: {kernel} stride: {stride} pad: {pad}"
    options = {"inputs": "x[1,2,H,W]"} if dynamic else {}
    got = compute(tmp_path, layer("Pooling", f"pooling {{ {fields} }}"), None, options, x=x)
    assert_same(got, [pooled(x, kernel, stride, pad, largest if is_max else mean)])


@pytest.mark.parametrize("inputs", [None, "x[N,1,H,W],image[N,1,A,B]"])
@pytest.mark.parametrize(
    ("fields", "steps", "extent"),
    [("", (10, 8), (30, 16)), ("step: 4 img_h: 20 img_w: 40", (4, 4), (40, 20))],
)
def test_prior_box(tmp_path, fields, steps, extent, inputs):
    fields += " min_size: [4.7, 9] max_size: [9, 16] aspect_ratio: [4, 0.25, 1] clip: true"
    text = layer("PriorBox", f"prior_box {{ {fields} variance: 0.2 offset: 0.25 }}", "x image")
    sides = [(4, 4), (6, 6), (8, 2), (2, 8), (9, 9), (12, 12), (18, 4.5), (4.5, 18)]
    corners = [
        ((np.array([x, y]) + 0.25) * steps + sign * np.array(side) / 2) / extent
        for y, x, side, sign in itertools.product(range(2), range(3), sides, (-1, 1))
    ]
    boxes = np.ravel(corners).clip(0, 1)
    given = {"x": floats(1, 1, 2, 3), "image": floats(1, 1, 16, 30)}
    got = compute(tmp_path, text, None, {"inputs": inputs}, **given)
    assert_same(got, [np.array([[boxes, boxes * 0 + 0.2]], np.float32)])


def overlap(one, other):
    sides = np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2])
    areas = [np.prod(box[2:] - box[:2]) for box in (one, other)]
    return sides.prod() / (sum(areas) - sides.prod()) if sides.min() > 0 else 0


def decoded(offset, prior, code):
    size = prior[2:] - prior[:2]
    if code != "CENTER_SIZE":
        return prior + offset * (np.tile(size, 2) if code == "CORNER_SIZE" else 1)
    centre, half = prior[:2] + size / 2 + offset[:2] * size, np.exp(offset[2:]) * size / 2
    return np.concatenate([centre - half, centre + half])


@settings(max_examples=40)
@given(
    st.sampled_from(["CORNER", "CENTER_SIZE", "CORNER_SIZE"]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([-1, 0, 2]),
    st.sampled_from([-1, 4]),
    st.sampled_from([-1, 0, 5]),
    st.sampled_from([0.1, 1.5, 9]),
    st.booleans(),
)
def test_detection_output(tmp_path, code, share, encoded, background, top_k, keep, floor, clip):
    offsets, scores = floats(2, 12, 1 if share else 3, 4) / 2, floats(2, 12, 3)
    low = abs(floats(12, 2)) / 4
    priors = np.stack([np.hstack([low, low + 0.5]), np.full((12, 4), 0.5, np.float32)])
    rows = []
    for image in range(2):
        found = []
        for label in set(range(3)) - {background}:
            kept = []
            for i in np.argsort(-scores[image, :, label])[: None if top_k < 0 else top_k]:
                offset = offsets[image, i, 0 if share else label] * (1 if encoded else 0.5)
                box = decoded(offset, priors[0, i], code)
                box = box.clip(0, 1) if clip else box
                if scores[image, i, label] > floor and all(overlap(box, k) <= 0.3 for k in kept):
                    kept.append(box)
                    found.append([image, label, scores[image, i, label], *box])
        found = sorted(found, key=lambda row: -row[2])[: None if keep < 0 else keep]
        rows += sorted(found, key=lambda row: row[1])
    fields = (
        f"num_classes: 3 code_type: {code} share_location: {share} keep_top_k: {keep} "
        f"variance_encoded_in_target: {encoded} background_label_id: {background} clip: {clip} "
        f"nms_param {{ top_k: {top_k} }} confidence_threshold: {floor}"
    )
    text = layer("DetectionOutput", f"detection_output {{ {fields} }}", "x scores priors")
    given = {"x": offsets.reshape(2, -1), "scores": scores.reshape(2, -1)}
    options = {"inputs": "x[N,?],scores[N,?]"} if encoded else {}
    got = compute(tmp_path, text, None, options, **given, priors=priors.reshape(1, 2, -1))
    assert_same(got, [np.array([[rows or [[i] + [-1] * 6 for i in range(2)]]], np.float32)])


@pytest.mark.parametrize("kind", SOURCES)
def test_a_data_layer_is_an_input(tmp_path, kind):
    text = layer(kind, "", "", "x label") + layer("AbsVal") + layer("Accuracy", "", "y label", "z")
    assert_same(run(convert(tmp_path, text, inputs="x[N,2]"), floats(3, 2)), [abs(floats(3, 2))])


def test_every_layer_has_a_case():
    recorded = re.findall(r'type: "(\w+)"', "".join(text for _, text in RECORDED.values()))
    tested = {*recorded, *(row[0] for row in DEFINED), *SOURCES, "PriorBox", "DetectionOutput"}
    assert set(operators("caffe")) <= tested
