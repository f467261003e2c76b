import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modelport
from modelport.ir.schemas import versions_for
from modelport.ir.traversal import all_nodes
from modelport.ir.val import operator_name
from modelport.targets.onnx.lowering.table import TABLE
from tests.support import assert_same, floats, operators, proto_of, run, session_of
from tests.targets.onnx.lowering.cases import CASES, IMAGE, X, op
from tests.targets.single_nodes import case
from tests.unknown_shapes import converted_or_none, open_shapes

OPSETS = (7, 8, 9, 10, 11, 12, 13, 15, 17, 19, 22, 28)


def built(build, arrays, opset=21, dynamic=False, shapes=None):
    b = modelport.Builder()
    b.opsets[""] = opset
    shapes = shapes or [[None] * a.ndim if dynamic else a.shape for a in arrays]
    inputs = [b.input(f"x{i}", a.dtype, shapes[i]) for i, a in enumerate(arrays)]
    results = build(b, *inputs)
    for index, y in enumerate(results if isinstance(results, list) else [results]):
        b.output(y, f"y{index}")
    return b


def check(b, arrays, opsets):
    want = run(modelport.convert(b, opset=b.opsets[""], optimize=False), *arrays)
    for opset in opsets:
        proto = proto_of(modelport.convert(b, opset=opset, optimize=False))
        stamped = {entry.domain: entry.version for entry in proto.opset_import}
        assert stamped[""] == opset
        assert (proto.ir_version, True) == (
            versions_for(opset)[0],
            stamped.get("ai.onnx.ml", 0) <= versions_for(opset)[1],
        )
        try:
            assert_same(run(proto, *arrays), want)
        except AssertionError as error:
            raise AssertionError(f"at opset {opset}: {error}") from error


@pytest.mark.parametrize("name", CASES)
def test_gives_the_same_at_every_opset(name):
    lowest, build, arrays, own, fixed = CASES[name]
    b = built(build, arrays, own, dynamic=not fixed)
    newest = 21 if name == "RoiAlign" else 28
    check(b, arrays, [opset for opset in {lowest, *OPSETS} if lowest <= opset <= newest])
    if not fixed:
        check(built(build, arrays, own), arrays, [lowest])
    if lowest > 7:
        with pytest.raises(
            modelport.UnsupportedError, match=f"lowest opset that works is {lowest}"
        ):
            modelport.convert(b, opset=7, optimize=False)


@pytest.mark.parametrize("name", CASES)
def test_unknown_shapes_are_lowered_or_refused(name):
    lowest, build, arrays, own, _ = CASES[name]
    want = run(modelport.convert(built(build, arrays, own), opset=own, optimize=False), *arrays)
    for shapes in open_shapes(arrays):
        try:
            b = built(build, arrays, own, shapes=shapes)
        except modelport.Refusal:
            continue
        for opset in {lowest, max(lowest, 11), max(lowest, 17)}:
            if model := converted_or_none(b, opset=opset):
                assert_same(run(model, *arrays), want)


def test_every_rule_has_a_case():
    covered = {
        operator_name(node)
        for _, build, arrays, own, _ in CASES.values()
        for node in all_nodes(built(build, arrays, own, dynamic=True).finish().graph)
    }
    tested_below = {"AveragePool", "MaxPool", "Expm1", "Log1p", "Bernoulli", "Multinomial"}
    tested_below |= {name for name in TABLE if name.startswith("Random")}
    tested_below |= {f"ai.onnx.ml::TreeEnsemble{kind}" for kind in ("Classifier", "Regressor")}
    assert TABLE.keys() - covered == tested_below


BOUNDS = st.one_of(st.integers(-7, 7), st.sampled_from([-(2**63), 2**63 - 1]))


@given(BOUNDS, BOUNDS, st.sampled_from([1, 2, 3, -1, -2]), st.booleans(), st.booleans())
@settings(max_examples=60)
def test_slice(start, end, step, dynamic, at_run_time):
    if step < 0 and end == 2**63 - 1:
        end = 7  # ONNX Runtime takes that one for "no end", against the standard
    bounds = [np.array([start]), np.array([end])]
    arrays = [X, *bounds] if at_run_time else [X]

    def build(b, x, *given):
        return b.Slice(x, *([b.reshape(v, 1) for v in given] or bounds), [-1], [step])

    check(built(build, arrays, dynamic=dynamic), arrays, [7, 9])


@given(
    st.lists(st.integers(-1, 2), min_size=4, max_size=4),
    st.sampled_from(["constant", "edge", "reflect", "wrap"]),
    st.booleans(),
)
@settings(max_examples=40)
def test_pad(pads, mode, dynamic):
    x = np.arange(30).reshape(5, 6)
    check(built(op("Pad", pads, mode=mode), [x], dynamic=dynamic), [x], [7, 10, 18])


@given(st.data(), st.sampled_from(["AveragePool", "MaxPool"]), st.booleans())
@settings(max_examples=60)
def test_pooling(data, op_type, dynamic):
    def pair(low, high):
        return data.draw(st.lists(st.integers(low, high), min_size=2, max_size=2))

    attrs = {
        "kernel_shape": pair(2, 3),
        "strides": pair(1, 3),
        "pads": pair(0, 1) + pair(0, 1),
        "dilations": data.draw(st.sampled_from([None, [1, 1], [2, 1]])),
        "ceil_mode": data.draw(st.integers(0, 1)),
        "count_include_pad": data.draw(st.integers(0, 1)) if op_type == "AveragePool" else None,
    }
    check(built(op(op_type, **attrs), [IMAGE], 22, dynamic), [IMAGE], [7, 9, 13])


@given(
    st.sampled_from(["nearest", "linear", "cubic"]),
    st.sampled_from(
        ["asymmetric", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]
    ),
    st.sampled_from(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
    st.lists(st.sampled_from([0.25, 0.5, 0.8, 1, 1.5, 2, 3]), min_size=2, max_size=2),
    st.tuples(st.booleans(), st.booleans(), st.booleans(), st.booleans()),
)
@settings(max_examples=120)
def test_resize(mode, coordinates, rounding, scales, flags):
    by_size, antialias, excludes, dynamic = flags
    scales = np.float32([1, 1, *scales])
    target = (None, (IMAGE.shape * scales).astype(int)) if by_size else (scales,)
    antialias = antialias and mode != "nearest"
    build = op(
        "Resize",
        None,
        *target,
        mode=mode,
        coordinate_transformation_mode=coordinates,
        nearest_mode=rounding,
        antialias=int(antialias) or None,
        exclude_outside=int(excludes and (mode == "cubic" or antialias)),
    )
    check(built(build, [IMAGE], dynamic=dynamic), [IMAGE], [8, 10, 11])


@pytest.mark.parametrize(("op_type", "function"), [("Expm1", np.expm1), ("Log1p", np.log1p)])
def test_operators_newer_than_the_runtime(op_type, function):
    x = np.float32([1e-9, -1e-5, 0, 0.3, -0.9, 20, np.inf])
    [y] = run(modelport.convert(built(op(op_type), [x], 29), opset=13), x)
    np.testing.assert_allclose(y, function(x), 1e-5)


def test_recurrent_layers_with_the_batch_first():
    weights = floats(1, 8, 5), floats(1, 8, 2)
    b = built(op("LSTM", *weights, hidden_size=2, outputs=3, layout=1), [X])
    y, *states = run(
        built(op("LSTM", *weights, hidden_size=2, outputs=3), [X.swapaxes(0, 1)]), X.swapaxes(0, 1)
    )
    want = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    assert_same(run(modelport.convert(b, opset=13), X), want)


def test_old_trees_lose_their_tensors():
    stump = op(
        "TreeEnsembleRegressor",
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=[0] * 3,
        nodes_nodeids=[0, 1, 2],
        nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"],
        nodes_featureids=[0] * 3,
        nodes_values_as_tensor=np.array([0.25, 0, 0]),
        nodes_truenodeids=[1, 0, 0],
        nodes_falsenodeids=[2, 0, 0],
        target_treeids=[0, 0],
        target_nodeids=[1, 2],
        target_ids=[0, 0],
        target_weights_as_tensor=np.array([1.0, 2.0]),
    )
    b = modelport.Builder()
    b.opsets["ai.onnx.ml"] = 3
    b.output(stump(b, b.input("x", float, ["N", 1]))[0], "y")
    assert run(modelport.convert(b, opset=13), [[0.25], [0.26]])[0].tolist() == [[1], [2]]


def test_the_usual_forms_are_chosen():
    assert "Loop" in operators(modelport.convert(built(op("Range"), np.array([0, 5, 1])), opset=10))
    doubled = built(op("Resize", None, np.float32([1, 1, 2, 2])), [IMAGE], dynamic=True)
    assert operators(modelport.convert(doubled, opset=9)) == {"Upsample": 1}
    assert operators(modelport.convert(built(op("Softmax"), [X]), opset=7)) == {"Softmax": 1}


def test_every_obstacle_is_listed_with_its_layer():
    b = modelport.Builder()
    x = b.input("x", np.float32, [3, 3])
    with b.layer("first"):
        b.output(b.NonZero(x), "y")
    with b.layer("second"):
        b.output(b.Det(x), "z")
    with pytest.raises(modelport.UnsupportedError, match="use --opset 11") as caught:
        modelport.convert(b, opset=8)
    assert [(r.operator, r.layer) for r in caught.value.refusals] == [
        ("NonZero", "first"),
        ("Det", "second"),
    ]


def test_an_opset_without_a_kernel_is_refused():
    with pytest.raises(modelport.UnsupportedError, match="highest opset that works is 21"):
        modelport.convert(built(*CASES["RoiAlign"][1:3]), opset=23)


@pytest.mark.parametrize(
    ("build", "mean", "deviation"),
    [
        (op("RandomUniformLike", low=1.0, high=4.0), 2.5, 0.866),
        (op("RandomNormalLike", mean=-1.0, scale=2.0), -1, 2),
        (lambda b, x: b.RandomUniform(shape=[100, 200]), 0.5, 0.289),
        (lambda b, x: b.RandomNormal(shape=[100, 200]), 0, 1),
        (lambda b, x: b.Multinomial(b.Log(x[:, :2] * [1, 4]), sample_size=200), 0.8, 0.4),
        (op("Bernoulli"), 0.2, 0.4),
    ],
)
def test_random_numbers_where_the_runtime_has_no_kernel(build, mean, deviation):
    x = np.full((100, 200), 0.2, np.float32)
    session = session_of(modelport.convert(built(build, [x]), opset=23))
    [first], [second] = run(session, x), run(session, x)
    np.testing.assert_allclose([first.mean(), first.std()], [mean, deviation], atol=0.08)
    assert (first != second).any()


def test_weights_by_channel_are_not_requantised_by_the_runtime():
    def build(b, x):
        def rounded(y):
            return b.DequantizeLinear(b.QuantizeLinear(y, 0.05, np.uint8(128)), 0.05, np.uint8(128))

        codes = (floats(2, 4, 1, 1) * 40).astype(np.int8)
        w = b.DequantizeLinear(codes, np.float32([1e-2, 1e2]), axis=0)
        return rounded(b.Conv(rounded(x), w))

    b = built(build, [IMAGE])
    assert_same(run(modelport.convert(b, opset=11), IMAGE), run(b, IMAGE), atol=0.051)


@pytest.mark.parametrize("opset", [6, 29, "13", 0])
def test_opsets_out_of_range(opset):
    with pytest.raises(modelport.ModelportError, match="from 7 to 28"):
        modelport.convert(built(op("Relu"), [X]), opset=opset)


def test_before_ir_4_weights_are_listed_as_inputs(tmp_path):
    summary = modelport.convert(built(op("MatMul", floats(5, 300)), [X]), opset=8).save(
        tmp_path / "m"
    )
    assert [port.name for port in summary.inputs] == ["x0"]
    assert len(onnx.load(tmp_path / "m").graph.input) == 2


@pytest.mark.parametrize("opset", [13, 21])
@pytest.mark.parametrize(
    "row",
    [
        case(
            "ScatterND",
            np.int32([[3, -9]]),
            np.array([[0, 1], [0, 1]]),
            np.int32([1, 0]),
            reduction="mean",
            opset=29,
        ),
        case(
            "ScatterElements",
            np.float32([3, -9]),
            np.array([0, 0]),
            np.float32([1, 7]),
            reduction="mean",
            opset=29,
        ),
    ],
    ids=lambda row: row.op_type,
)
def test_a_scattered_mean_at_an_opset_that_has_none(row, opset):
    assert_same(run(modelport.convert(row.model(), opset=opset), *row.feed), row.expected())
