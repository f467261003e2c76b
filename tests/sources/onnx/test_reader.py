import contextlib
import warnings

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper

import modelport
from modelport import ModelportError
from modelport.core.options import Options
from modelport.ir import serialization
from modelport.ir.annotations import KIND
from modelport.sources.onnx.reader import read
from tests.sources.onnx.models import op_types, parsed, saved
from tests.support import assert_same, floats, operators, proto_of, run

X, W = floats(3, 40), floats(40, 80)


def dense(opset=11):
    return parsed(
        """g (float[N, 40] x, float[80] shift) => (float[N, 80] y) {
            two = Constant <value = float {2}> ()
            product = MatMul (x, w)
            same = Identity (product)
            scaled = Mul (same, two)
            y = Add (scaled, shift) }""",
        opset,
        w=W,
    )


FEED = X, floats(80)
WANT = [X @ W * 2 + FEED[1]]


@pytest.mark.parametrize("opset", [7, 11, 17, 23])
def test_keeps_its_opset_and_its_interface(opset):
    source = dense(opset)
    helper.set_model_props(source, {"labels": "a,b"})
    proto = proto_of(modelport.convert(source))
    assert proto.opset_import[0].version == opset
    assert proto.graph.input[:2] == source.graph.input[:]
    assert (proto.graph.output, proto.metadata_props) == (
        source.graph.output,
        source.metadata_props,
    )
    assert "Constant" not in operators(proto)
    assert_same(run(proto, *FEED), WANT)


def test_without_clean_up_the_nodes_stay():
    proto = modelport.convert(dense(), optimize=False, rename="y=out").to_onnx()
    assert op_types(proto) == op_types(dense())
    assert proto.graph.output[0].name == "out"
    assert_same(run(proto, *FEED), WANT)


@pytest.mark.parametrize("optimize", [True, False])
def test_unsorted_nodes_and_weights_listed_as_inputs(optimize):
    source = dense()
    source.graph.node.reverse()
    source.graph.input.insert(0, helper.make_tensor_value_info("w", 1, W.shape))
    model = modelport.convert(source, optimize=optimize)
    assert [port.name for port in model.inputs] == ["x", "shift"]
    assert_same(run(model, *FEED), WANT)


def test_sparse_initializers():
    source = dense()
    values = numpy_helper.from_array(np.float32([2, 3]), "w")
    places = numpy_helper.from_array(np.array([[0, 1], [39, 79]]))
    del source.graph.initializer[:]
    source.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, W.shape))
    w = np.zeros_like(W)
    w[0, 1], w[39, 79] = 2, 3
    assert_same(run(modelport.convert(source), *FEED), [X @ w * 2 + FEED[1]])


@pytest.mark.parametrize("optimize", [True, False])
def test_cutting_and_pinning(optimize):
    model = modelport.convert(dense(), inputs="product[3,-1]", outputs="scaled", optimize=optimize)
    assert [(p.name, p.dtype, p.shape) for p in (*model.inputs, *model.outputs)] == [
        ("product", "float32", (3, 80)),
        ("scaled", "float32", (3, 80)),
    ]
    assert_same(run(model, X @ W), [X @ W * 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": "scale"}, "no tensor named 'scale'"),
        ({"inputs": "x[3,41]"}, r"cannot be \[3,41\]"),
        ({"inputs": "scaled", "outputs": "product"}, "no output depends on the input 'scaled'"),
    ],
)
def test_wrong_cuts(options, message):
    with pytest.raises(ModelportError, match=message):
        modelport.convert(dense(), **options)


def test_a_pinned_shape_that_does_not_fit_is_refused():
    source = parsed("g (float[N, M] x) => (float[N, 80] y) { y = MatMul (x, w) }", w=W)
    with pytest.raises(ModelportError, match="do not fit MatMul"):
        modelport.convert(source, inputs="x[1,7]")


def with_functions(inner="b = LeakyRelu <alpha: float = @slope> (a)"):
    return parsed(
        f"""g (float[N, 40] x) => (float[N, 40] y) {{
            z = local.Twice <slope = 0.5> (x)
            y = local.Once (z) }}
        <domain: "local", opset_import: ["" : 16, "local" : 1]>
        Twice <slope> (a) => (c) {{
            b = local.Once <slope: float = @slope> (a)
            c = local.Once <slope: float = @slope> (b) }}
        <domain: "local", opset_import: ["" : 16, "local" : 1]>
        Once <slope: float = 0.1> (a) => (b) {{ {inner} }}""",
        16,
        ["local"],
    )


def test_local_functions():
    want = [np.where(X < 0, X * 0.025, X)]
    inlined = modelport.convert(with_functions(), opset=9)
    assert operators(inlined) == {"LeakyRelu": 3}
    assert_same(run(inlined, X), want)
    kept = modelport.convert(with_functions(), optimize=False)
    assert operators(kept) == {"Twice": 1, "Once": 1}
    assert_same(run(kept, X), want)


def test_a_function_that_calls_itself():
    with pytest.raises(ModelportError, match="calls itself"):
        modelport.convert(with_functions("b = local.Twice (a)"))


def test_functions_that_would_inline_without_bounds():
    header = '<domain: "local", opset_import: ["" : 16, "local" : 1]>'
    levels = (
        f"{header} F{i} (a) => (c) {{ b = local.F{i + 1} (a) c = local.F{i + 1} (b) }}"
        for i in range(28)
    )
    text = f"g (float[1] x) => (float[1] y) {{ y = local.F0 (x) }} {' '.join(levels)}"
    with pytest.raises(ModelportError, match="once they are inlined"):
        modelport.convert(parsed(text, 16, ["local"]))


@pytest.mark.parametrize("opset", [None, 21])
def test_subgraphs_that_share_names_and_grow_their_state(opset):
    source = parsed(
        """g (float[1, 40] x, int64 n, bool c) => (float[M, 40] y) {
            y = Loop (n, , x) <body = b (int64 i, bool go, float[J, 40] s)
                                     => (bool on, float[K, 40] t) {
                on = Identity (go)
                more = If (c) <then_branch = p () => (float[1, 40] r) { r = Neg (x) },
                               else_branch = q () => (float[1, 40] r) { r = Mul (x, late) }>
                t = Concat <axis = 0> (s, more) }>
            late = Abs (x) }"""
    )
    model, x = modelport.convert(source, opset=opset), X[:1]
    assert_same(run(model, x, 2, False), [np.concatenate([x, x * abs(x), x * abs(x)])])
    assert_same(run(model, x, 1, True), [np.concatenate([x, -x])])


@pytest.mark.parametrize("name", ["?", "None", "size"])
def test_dimensions_that_share_a_placeholder_may_differ(name):
    source = parsed(
        """g (float[A, B] x) => (float[C, D] y) {
            t = Transpose (x) s = Shape (t) y = Reshape (x, s) }"""
    )
    for dim in source.graph.input[0].type.tensor_type.shape.dim:
        dim.dim_param = name
    assert_same(run(modelport.convert(source), X), [X.reshape(40, 3)])


def test_stale_shapes_are_not_believed():
    source = parsed(
        """g (float[N, 40] x) => (int64[2] y) <float[1, 40] z> { z = Relu (x) y = Shape (z) }"""
    )
    assert run(modelport.convert(source), X)[0].tolist() == [3, 40]


def test_what_has_no_modern_form_stays_at_its_own_opset():
    source = parsed(
        """g (float[1, 1, 3, 40] x) => (float[1, 1, 6, 80] y) {
            y = Resize <coordinate_transformation_mode = "tf_half_pixel_for_nn"> (x, none, up) }""",
        11,
        none=np.float32([]),
        up=np.float32([1, 1, 2, 2]),
    )
    x = X[None, None]
    assert_same(run(modelport.convert(source), x), run(source, x))
    with pytest.raises(modelport.UnsupportedError, match="tf_half_pixel_for_nn"):
        modelport.convert(source, opset=13)


def test_what_cannot_be_lowered_again_stays_with_a_note(tmp_path):
    source = parsed(
        "g (float[3, 40] x, float[2] s) => (float[A, B] y, float[3, 40] z) {"
        " y = Upsample (x, s) z = Cast <to = 1> (i) i = Mystery (x) }",
        9,
    )
    summary = modelport.convert(source).save(tmp_path / "out.onnx")
    assert summary.opset == 9
    assert "stay as they are" in summary.notes[0]
    assert "Mystery" in summary.notes[0]


def test_other_domains_pass_through():
    source = parsed(
        "g (float[N, 40] x) => (float[N, 40] y) { z = com.microsoft.FastGelu (x) y = Softmax (z) }",
        domains=["com.microsoft"],
    )
    for opset in (None, 11, 21):
        assert_same(run(modelport.convert(source, opset=opset), X), run(source, X))


def test_weights_are_marked():
    source = parsed(
        """g (float[N, 40] x) => (float[N, 40] y) {
            z = BatchNormalization (x, scale, bias, mean, var) y = Mul (z, half) }""",
        **dict(zip(("scale", "bias", "mean", "var"), abs(floats(4, 40)), strict=True)),
        half=np.float32(0.5),
    )
    stored = read(source, Options()).graph.initializers.values()
    assert [KIND.of(value) for value in stored] == ["parameter"] * 2 + ["buffer"] * 2 + ["literal"]


def external(folder):
    return saved(dense(), folder, save_as_external_data=True, location="out.onnx.data")


def test_external_data(tmp_path):
    assert_same(run(modelport.convert(external(tmp_path)), *FEED), WANT)
    with pytest.raises(ModelportError, match="overwrite the source"):
        modelport.convert(tmp_path / "source.onnx").save(tmp_path / "out.onnx.data")
    with pytest.raises(ModelportError, match="Give the model's path"):
        modelport.convert(onnx.load(tmp_path / "source.onnx", load_external_data=False))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("location", "../secret", "leads outside"),
        ("location", "gone.bin", "missing"),
        ("offset", "8", "cut short"),
        ("offset", "-1", "does not fit"),
        ("length", "12", "does not fit"),
    ],
)
def test_external_data_is_checked(tmp_path, key, value, message):
    proto = onnx.load(external(tmp_path), load_external_data=False)
    next(e for e in proto.graph.initializer[0].external_data if e.key == key).value = value
    (tmp_path / "source.onnx").write_bytes(proto.SerializeToString())
    with pytest.raises(ModelportError, match=message):
        modelport.convert(tmp_path / "source.onnx")


def test_weights_beyond_one_file_go_beside_it(tmp_path):
    model = read(dense(21), Options())
    serialization.save(model, tmp_path / "big.onnx", max_file=1000)
    files = sorted(tmp_path.iterdir())
    assert [path.name for path in files] == ["big.onnx", "big.onnx.data"]
    assert files[0].stat().st_size < 1000
    assert_same(run(files[0], *FEED), WANT)


def test_a_failed_write_leaves_neither_file(tmp_path):
    model = modelport.convert(external(tmp_path))
    (tmp_path / "out.onnx.data").write_bytes(b"")
    with pytest.raises(ModelportError, match="has changed"):
        model.save(tmp_path / "new" / "big.onnx")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Relu (z) z = Relu (y)", "form a cycle"),
        ("y = Relu (z)", "needs 'z', which nothing computes"),
        ("y = Relu (x) y = Neg (x)", "two tensors are named 'y'"),
    ],
)
def test_damaged_graphs(nodes, message):
    with pytest.raises(ModelportError, match=message):
        modelport.convert(parsed(f"g (float[1] x) => (float[1] y) {{ {nodes} }}"))


def test_a_weight_that_does_not_fit_its_shape():
    source = dense()
    source.graph.initializer[0].dims[0] = 2**30
    with pytest.raises(ModelportError, match="'w' holds 12800 bytes"):
        modelport.convert(source)


@given(st.data())
@settings(max_examples=300)
def test_damaged_bytes_give_a_model_or_a_clear_error(tmp_path_factory, data):
    small = parsed(
        "g (float[N, 2] x) => (float[N] y) {"
        " z = MatMul (x, w) y = ReduceSum <axes = [1], keepdims = 0> (z) }",
        11,
        w=W[:2, :2],
    )
    content = bytearray(data.draw(st.sampled_from([small, with_functions()])).SerializeToString())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    path = tmp_path_factory.getbasetemp() / "damaged.onnx"
    path.write_bytes(content)
    with contextlib.suppress(ModelportError):
        assert modelport.convert(path).to_onnx().graph.output


@pytest.mark.slow
@pytest.mark.parametrize("opset", [None, 7, 13, 21])
def test_the_standard_s_own_cases(opset):
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    passed = 0
    for case in cases:
        given, expected = case.data_sets[0]
        if any(word in case.name for word in ("bernoulli", "training_dropout", "random")):
            continue
        try:
            assert_same(run(case.model, *given), list(expected), case.rtol, 1e-5)
        except Exception:  # ONNX Runtime fails it before conversion
            continue
        with contextlib.suppress(*[modelport.UnsupportedError] * bool(opset)):
            got = run(modelport.convert(case.model, opset=opset), *given)
            assert_same(got, list(expected), case.rtol, 1e-5)
            passed += 1
    assert passed > 1100


def test_a_real_signal_without_its_last_axis():
    text = "g (float[1, T] x) => (float[1, F, 5, 2] y) { y = STFT (x, step, window) }"
    source = parsed(text, 17, step=np.array(4), window=floats(8))
    for opset in (None, 13):
        got = run(modelport.convert(source, opset=opset), floats(1, 20))
        spectra = np.fft.rfft([floats(1, 20)[0, i : i + 8] * floats(8) for i in (0, 4, 8, 12)])
        assert_same(got, [np.stack([spectra.real, spectra.imag], -1)[None]])


def test_the_sizes_of_pytorchs_expand_need_no_test():
    text = """g (float[N, T] x, float[1, 3, 1] z) => (float[N, 3, T] y) {
        s = Shape (x)  n, t = Split (s)  sizes = Concat <axis = 0> (n, keep, t)
        is_kept = Equal (sizes, keep)  given = Where (is_kept, ones, sizes)  y = Expand (z, given)
    }"""
    source = parsed(text, keep=np.array([-1]), ones=np.ones(3, np.int64))
    model, inputs = modelport.convert(source), (floats(2, 5), floats(1, 3, 1))
    assert_same(run(model, *inputs), run(source, *inputs))
    assert not {"Equal", "Where"} & set(operators(model))
