"""Every layer of neural networks: from its definition, or as coremltools writes it."""

from functools import cache

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import modelport
from modelport.api.plugins import operators
from tests.sources.coreml import references as ref
from tests.sources.coreml.cases.common import M
from tests.sources.coreml.cases.layers import BATCHED, GENERAL
from tests.sources.coreml.harness import CASES, check, check_without_sizes
from tests.sources.coreml.models import array, compute, ct, flexible, layer, network
from tests.support import assert_same, floats, run

pytestmark = pytest.mark.filterwarnings("ignore")

# coremltools has no layers for these operators, or writes some that compute something else.
ONLY_IN_PROGRAMS = (
    "affine",
    "batch_to_space",
    "constexpr",
    "dequantize",
    "fill_like",
    "gather_nd",
    "local_response_norm",
    "pixel_unshuffle",
    "pow",
    "quantize",
    "resample",
    "reshape",
    "resize_nearest",
    "scaled_dot",
    "slice_update",
    "space_to_batch",
    "upsample_nearest",
)
LATER_ARGUMENTS = {
    "batch_dims",
    "boxes",
    "half_pixel_centers",
    "pad_value",
    "reset_after",
    "resized_dims",
    "return_indices",
}
PROGRAMS = [
    case
    for case in CASES
    if not case.name.startswith(ONLY_IN_PROGRAMS)
    and (case.name != "softplus_parametric" or case.arguments["x"].value.ndim == 4)
    and not LATER_ARGUMENTS & case.arguments.keys()
    and case.arguments.get("sampling_mode") != "UNALIGN_CORNERS"
]


def kind_of(row):
    return list(row[0])[-1]


@cache
def layers_written_for(index):
    model = check(PROGRAMS[index], ios=14, kind="neuralnetwork")
    return {entry.WhichOneof("layer") for entry in model.get_spec().neuralNetwork.layers}


@pytest.mark.parametrize("index", range(len(PROGRAMS)), ids=lambda index: PROGRAMS[index].name)
def test_computes_what_the_program_does(index):
    assert layers_written_for(index)


def convert_case(row, inputs, exact):
    entry, feed, want = row
    model = modelport.convert(network([entry], inputs, " ".join(entry["output"]), exact=exact))
    return run(model, **feed), want


@pytest.mark.parametrize("row", BATCHED + GENERAL, ids=kind_of)
def test_with_exact_shapes(row):
    assert_same(*convert_case(row, [array(name, x.shape) for name, x in row[1].items()], True))


@pytest.mark.parametrize("row", [row for row in GENERAL if row[1]], ids=kind_of)
def test_with_a_flexible_first_axis(row):
    inputs = [
        flexible(name, x.shape, [0] * (name == "x0" and x.ndim > 1)) for name, x in row[1].items()
    ]
    assert_same(*convert_case(row, inputs, True))


@pytest.mark.parametrize("row", [row for row in BATCHED + GENERAL if row[1]], ids=kind_of)
def test_with_no_size_known(row):
    entry, feed, want = row
    inputs = [array(name, x.shape) for name, x in feed.items()]
    source = ct.models.MLModel(
        network([entry], inputs, " ".join(entry["output"])), skip_model_load=True
    )
    check_without_sizes(source, feed, want, kind_of(row))


@pytest.mark.parametrize("row", BATCHED, ids=kind_of)
def test_with_the_rank_5_mapping_and_flexible_pixels(row):
    inputs = [flexible(name, x.shape[1:], [1, 2] * (x.shape[2] > 1)) for name, x in row[1].items()]
    got, want = convert_case(row, inputs, False)
    assert_same([y.reshape(*y.shape, 1, 1) if y.ndim == 2 else y for y in got], want)


@pytest.mark.parametrize("sizes", [[12], [2, 3, 2]])
def test_a_reshape_to_an_unknown_rank(sizes):
    layers = [layer("reshapeDynamic", {}, "x sizes", "z"), layer("sin", {}, "z")]
    model = modelport.convert(network(layers, [array("x", M.shape), flexible("sizes", [2], [0])]))
    assert_same(run(model, M, np.float32(sizes)), [np.sin(M).reshape(sizes)])


@settings(max_examples=60)
@given(st.integers(1, 8), st.integers(1, 4), st.integers(1, 3), st.integers(0, 3), st.booleans())
def test_pooling_includes_the_last_pixel(size, kernel, stride, pad, is_flexible):
    assume(pad < kernel <= size + 2 * pad and (pad or stride <= kernel))
    count = -((kernel - size - 2 * pad) // stride) + 1
    count -= (count - 1) * stride >= size + pad
    x = floats(1, 2, size, 6) - 2
    want = ref.pool(np.nanmax, x, (kernel, 3), (stride, 2), [(pad, pad + stride), (0, 1)])
    params = {
        "kernelSize": [kernel, 3],
        "stride": [stride, 2],
        "includeLastPixel": {"paddingAmounts": [pad, 0]},
    }
    spec = network([layer("pooling", params)], [flexible("x", x.shape, [2] * is_flexible)])
    assert_same(run(modelport.convert(spec), x), [want[:, :, :count]])


DISTRIBUTIONS = {
    "randomNormal": ({"mean": 3, "stdDev": 2}, 3, 2),
    "randomUniform": ({"minVal": 1, "maxVal": 7}, 4, 3**0.5),
    "randomBernoulli": ({"prob": 0.2}, 0.2, 0.4),
}
FORMS = {"Like": np.zeros(9000), "Static": None, "Dynamic": [9000]}
RANDOM = [
    *(
        (name + form, params | ({"outputShape": [9000]} if x is None else {}), x, *moments)
        for name, (params, *moments) in DISTRIBUTIONS.items()
        for form, x in FORMS.items()
    ),
    ("categoricalDistribution", {"numSamples": 9000, "temperature": 0.5}, [1 / 3, 2 / 3], 0.8, 0.4),
]


@pytest.mark.parametrize(
    ("kind", "params", "x", "mean", "deviation"), RANDOM, ids=[r[0] for r in RANDOM]
)
def test_random_numbers(kind, params, x, mean, deviation):
    feed = {} if x is None else {"x": np.float32(x)}
    [y] = compute([layer(kind, params, " ".join(feed))], **feed)
    assert y.shape == (9000,)
    assert [y.mean(), y.std()] == pytest.approx([mean, deviation], rel=0.06)


@pytest.mark.parametrize(
    ("kind", "params"),
    [("randomNormalLike", {"mean": 2}), ("randomUniformLike", {"minVal": 2, "maxVal": 2})],
)
def test_random_numbers_without_spread(kind, params):
    assert_same(compute([layer(kind, params)], x=M), [np.full_like(M, 2)])


def update(name, kind, params, others=""):
    return [
        layer(kind, params, f"{name} {others}", f"{name}_next"),
        layer("copy", {}, f"{name}_next", name),
    ]


def when(kind, alpha, *layers):
    test = layer(kind, {"alpha": alpha}, "i", kind)
    return [test, layer("branch", {"ifBranch": {"layers": layers}}, kind, "")]


@pytest.mark.parametrize(("trips", "total", "last"), [(1, 1, 1), (3, 4, 3), (9, 8, 4)])
@pytest.mark.parametrize("has_condition", [False, True])
def test_a_loop_continues_and_breaks(trips, total, last, has_condition):
    body = [
        *update("i", "add", {"alpha": 1}),
        *when("equal", 2, layer("loopContinue", {}, "", "")),
        *when("greaterThan", 4, layer("loopBreak", {}, "", "")),
        *update("y", "addBroadcastable", {}, "i"),
        layer("copy", {}, "i", "last"),
    ]
    params = {"bodyNetwork": {"layers": body}}
    if has_condition:
        test = layer("lessThan", {"alpha": 99}, "i", "go")
        params |= {"conditionVar": "go", "conditionNetwork": {"layers": [test]}}
    layers = [
        layer("fillStatic", {"targetShape": [1]}, "", "i"),
        layer("copy"),
        layer("loop", params, "n", ""),
    ]
    got = compute(layers, "y last", x=M, n=np.float32([trips]))
    assert_same(got, [M + total, np.float32([last])])


def test_a_loop_of_a_fixed_length_may_grow_a_blob():
    body = {"layers": update("y", "concatND", {}, "x")}
    layers = [layer("copy"), layer("loop", {"maxLoopIterations": 2, "bodyNetwork": body}, "", "")]
    assert_same(compute(layers, x=M), [np.concatenate([M] * 3)])


def test_every_layer_has_a_case():
    tested = {kind_of(row) for row in BATCHED + GENERAL} | {row[0] for row in RANDOM}
    tested = tested.union(*map(layers_written_for, range(len(PROGRAMS))))
    tested |= {"branch", "loop", "loopBreak", "loopContinue"}
    oneof = ct.proto.NeuralNetwork_pb2.NeuralNetworkLayer.DESCRIPTOR.oneofs_by_name["layer"]
    every = {field.name for field in oneof.fields} - {"custom"}
    assert every <= set(operators("coreml"))
    assert every <= tested
