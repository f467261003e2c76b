import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import modelport
from modelport import Builder, ModelportError, Refusal, UnsupportedError
from modelport.ir import FLOAT, INT32, INT64, serialization, tensors
from modelport.ir.registry import Registry
from modelport.ir.types import MapType
from tests.support import assert_same, floats, operators, proto_of, run


def test_a_whole_model_is_built_and_saved(tmp_path):
    b, w = Builder(), floats(40, 30)
    x = b.input("x", "float32", ["N", 40])
    y = b.output(b.Relu(x @ b.parameter("w", w) + 1), "y")
    assert (y.dtype, y.shape) == (FLOAT, ("N", 30))
    b.save(tmp_path / "model.onnx")
    data = floats(2, 40)
    assert_same(run(tmp_path / "model.onnx", data), [np.maximum(data @ w + 1, 0)])
    assert [p.name for p in tmp_path.iterdir()] == ["model.onnx"]


def test_shape_arithmetic_folds_to_one_reshape():
    b = Builder()
    x = b.input("x", FLOAT, ["N", "T", 12])
    sizes = b.cast(b.shape(x), INT32)
    y = b.output(b.reshape(x, sizes[0], sizes[1], 3, sizes[2] / 3), "y")
    assert y.shape == ("N", "T", 3, 4)
    assert operators(b) == {"Reshape": 1}
    assert run(b, floats(0, 5, 12))[0].shape == (0, 5, 3, 4)


def test_equal_literals_are_shared_and_equal_weights_are_not():
    b = Builder()
    assert b.const([1, 2]) == b.const(np.array([1, 2]))
    assert b.const(1) != b.const(1.0)
    one, other = (b.parameter("w", np.ones(2, np.float32)) for _ in range(2))
    assert one != other
    assert (one.name, other.name) == ("w", "w_1")
    assert ((one * 2).kind, b.buffer("mean", [0.0]).kind) == ("parameter", "buffer")


def test_python_numbers_take_their_neighbours_type():
    b = Builder()
    x = b.input("x", np.float64, [1])
    b.output(x * 0.1, "y")
    assert run(b, np.ones(1))[0][0] == 0.1
    with pytest.raises(Refusal, match="is no int32"):
        b.input("i", INT32, [1]) * 0.5


def test_an_output_takes_its_name_from_an_inner_value():
    b = Builder()
    x = b.input("x", FLOAT, [2])
    inner = b.Relu(x)
    b.output(-inner, inner.name)
    b.output(x, "same")
    b.output([1, 2], "constant")
    assert [o.name for o in proto_of(b).graph.output] == ["Relu", "same", "constant"]
    with pytest.raises(ModelportError, match="two inputs or outputs"):
        b.output(inner, "x")


def test_weights_are_read_only_when_written():
    b, reads = Builder(), []
    w = b.parameter("w", tensors.lazy(lambda: reads.append(1) or floats(30, 20), FLOAT, (30, 20)))
    b.output(b.input("x", FLOAT, [1, 20]) @ b.transpose(w, [1, 0]), "y")
    model = modelport.convert(b)
    assert not reads
    assert [t.name for t in model.to_onnx().graph.initializer] == ["w"]
    assert len(reads) == 1


def test_a_huge_constant_stays_a_node():
    assert not Builder().full([10**6, 10**6], 0.0).is_const


def test_inputs_that_do_not_fit_are_refused_where_they_are_built():
    b = Builder()
    with pytest.raises(Refusal, match=r"\[2, 3\], \[4, 5\] do not fit MatMul"):
        b.input("x", FLOAT, [2, 3]) @ b.input("y", FLOAT, [4, 5])


def test_other_domains_and_maps():
    b = Builder()
    row = b.input("row", MapType(modelport.ir.STRING, FLOAT), None)
    [x] = b.node("DictVectorizer", row, domain="ai.onnx.ml", string_vocabulary=["a", "b"])
    [y] = b.node("Gelu", x, domain="com.microsoft")
    b.output(b.declare(y, FLOAT, [1, 2]), "y")
    assert_same(run(b, {"b": 10.0}), [np.float32([[0, 10]])])


def test_a_loop_learns_which_dimensions_change():
    b = Builder()
    x, n = b.input("x", FLOAT, [1, 2]), b.input("n", INT64, [])

    def body(step, grown, total):
        [added] = b.if_(step > 0, lambda: [total + x], lambda: [total])
        return None, [b.concat([grown, x]), added], [added]

    grown, total, steps = b.loop(body, [x, x], trips=n)
    assert (grown.shape[1], total.shape, steps.shape[1:]) == (2, (1, 2), (1, 2))
    assert isinstance(grown.shape[0], str)
    for y in (grown, total, steps):
        b.output(y)
    one = np.ones((1, 2), np.float32)
    assert_same(run(b, one, 3), [one.repeat(4, 0), one * 3, np.stack([one, one * 2, one * 3])])


def test_one_run_finds_every_refusal():
    b, registry = Builder(), Registry("toy")

    @registry.op("Scale", harmless=["comment"])
    def scale(b, x, *, factor=1.0):
        return x * factor

    x = b.input("x", FLOAT, [1])
    layers = [("Scale", {"comment": "hi"}), ("Odd", {}), ("Scale", {}), ("Scale", {"shift": 1})]
    for index, (name, attrs) in enumerate(layers):
        with b.layer(f"layer{index}"):
            x = registry.apply(b, name, [x], attrs)
        assert x.is_poisoned or (x.name, x.layer) == ("layer0", "layer0")
    b.output(x, "y")
    with pytest.raises(UnsupportedError, match="'shift' is not supported") as caught:
        b.finish()
    assert [(r.operator, r.layer) for r in caught.value.refusals] == [
        ("Odd", "layer1"),
        ("Scale", "layer3"),
    ]


def test_weights_go_beside_a_model_that_is_too_large(tmp_path):
    b, w = Builder(), floats(300, 200)
    b.output(b.input("x", FLOAT, [1, 300]) @ b.parameter("w", w), "y")
    serialization.save(b.finish(), tmp_path / "big.onnx", max_file=10_000)
    files = sorted(tmp_path.iterdir())
    assert [f.name for f in files] == ["big.onnx", "big.onnx.data"]
    assert_same(
        onnx.numpy_helper.to_array(onnx.load(tmp_path / "big.onnx").graph.initializer[0]), w
    )


@given(
    st.data(), arrays.array_shapes(min_side=0, max_dims=4, max_side=4), st.booleans(), st.booleans()
)
def test_indexing_is_numpys(data, shape, dynamic, run_time):
    key = data.draw(arrays.basic_indices(shape, allow_newaxis=True))
    key = key if isinstance(key, tuple) else (key,)
    b, x, feed = Builder(), floats(*shape), []
    source = b.input("x", FLOAT, [None] * len(shape) if dynamic else shape)

    def bound(value):
        if not run_time or not isinstance(value, int):
            return value
        feed.append(np.int64(value))
        return b.input(f"bound{len(feed)}", INT64, [])

    items = [
        slice(*map(bound, (k.start, k.stop, k.step))) if isinstance(k, slice) else bound(k)
        for k in key
    ]
    b.output(source[tuple(items)], "y")
    assert_same(run(b, x, *feed), [x[key]])
    assert_same(b.const(x)[key].const, x[key])


@given(*[st.none() | st.integers(-7, 7)] * 2, st.sampled_from([-2, -1, 1, 3]), st.booleans())
def test_slices_beyond_the_ends_are_numpys(start, stop, step, dynamic):
    b, x = Builder(), floats(4)
    b.output(b.input("x", FLOAT, [None if dynamic else 4])[start:stop:step], "y")
    assert_same(run(b, x), [x[start:stop:step]])


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(st.sampled_from(["Add", "Sub", "Mul", "Div"]), st.integers(-3, 4)), max_size=4
    ),
    st.integers(1, 4),
    st.integers(0, 5),
)
def test_what_is_inferred_of_arithmetic_on_a_size_holds(steps, factor, size):
    b = Builder()
    y = open_size = b.shape(b.input("x", np.float32, ["N"]))
    want = size
    for op_type, number in steps:
        number = number or 1
        [y] = b.node(op_type, y, number)
        results = {"Add": want + number, "Sub": want - number, "Mul": want * number}
        want = results.get(op_type, int(want / number))
    b.output(y - open_size * factor, "difference")
    b.output(b.shape(b.arange(y)) - open_size, "length")
    assert_same(run(b, floats(size)), [[want - size * factor], [max(want, 0) - size]])
