"""Control flow, sequences and arithmetic on shapes."""

import numpy as np
import onnx
import pytest

from tests.support import assert_same, floats, run
from tests.targets.paddle.support import ported, predict, text_of

ROWS = [(floats(3, 2),), (floats(1, 2) - 5,)]
COUNTS = [(floats(3, 2), np.array(count)) for count in (1, 4)]

MODELS = {
    "if": (
        """(float[N, 2] x) => (float[N, 2] y) {
            total = ReduceSum<keepdims = 0>(x)
            limit = Constant<value = float {-5}>()
            big = Greater(total, limit)
            y = If(big) <
                then_branch = a () => (float[N, 2] p) { p = Relu(x) },
                else_branch = b () => (float[N, 2] q) { q = Neg(x) }>
        }""",
        ROWS,
    ),
    "swapping loop": (
        """(float[N, 2] x, int64 n) => (float[N, 2] p, float[N, 2] q, float[M, N, 2] all) {
            e = Exp(x)
            p, q, all = Loop(n, , x, e) <body = b (int64 i, bool go, float[N, 2] u, float[N, 2] v)
                => (bool on, float[N, 2] u2, float[N, 2] v2, float[N, 2] seen) {
                    on = Identity(go)
                    f = Cast<to = 1>(i)
                    u2 = Identity(v)
                    v2 = Identity(u)
                    seen = Add(u, f)
                }>
        }""",
        COUNTS,
    ),
    "while": (
        """(float[N, 2] x, int64 n) => (float[N, 2] y) {
            yes = Constant<value = bool {1}>()
            y = Loop(n, yes, x) <body = b (int64 i, bool go, float[N, 2] u)
                => (bool on, float[N, 2] v) {
                    v = Add(u, u)
                    top = ReduceMax<keepdims = 0>(v)
                    limit = Constant<value = float {4}>()
                    on = Less(top, limit)
                }>
        }""",
        [*COUNTS, (floats(3, 2), np.array(0)), (floats(3, 2), np.array(99))],
    ),
    "scan": (
        """(float[N, 2] x) => (float[N] last, float[N, 2] all) {
            axis = Constant<value = int64[1] {1}>()
            first = ReduceSum<keepdims = 0>(x, axis)
            last, all = Scan(first, x) <
                num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                scan_output_axes = [1], scan_output_directions = [1],
                body = b (float[N] s, float[N] item) => (float[N] t, float[N] seen) {
                    t = Mul(s, item)
                    seen = Tanh(t)
                }>
        }""",
        ROWS,
    ),
    "sequences": (
        """(float[N, 2] x) => (float[M, 2] y, int64 n, float[K, 2] z) {
            two = Constant<value = int64 {2}>()
            back = Constant<value = int64 {-1}>()
            a = SplitToSequence(x, two)
            e = Exp(x)
            b = SequenceInsert(a, e, back)
            c = SequenceInsert(b, x)
            d = SequenceErase(c, back)
            m = SequenceMap(d) <body = f (float[J, 2] u) => (float[J, 2] v) { v = Neg(u) }>
            y = ConcatFromSequence<axis = 0>(m)
            none = SequenceEmpty<dtype = 1>()
            one = SequenceInsert(none, x)
            n = SequenceLength(one)
            pair = SequenceConstruct(x, e)
            z = SequenceAt(pair, back)
        }""",
        ROWS,
    ),
    "optional": (
        """(float[N, 2] x) => (float[N, 2] y, bool has) {
            o = Optional(x)
            has = OptionalHasElement(o)
            y = OptionalGetElement(o)
        }""",
        ROWS,
    ),
    "sizes": (
        """(float[N, 2] x) => (float[A, B] y, int64[1] half) {
            s = Shape(x)
            zero = Constant<value = int64[1] {0}>()
            two = Constant<value = int64[1] {2}>()
            n = Gather(s, zero)
            twice = Mul(n, two)
            less = Sub(zero, n)
            half = Div(less, two)
            shape = Concat<axis = 0>(two, twice)
            both = Concat<axis = 0>(x, x)
            y = Reshape(both, shape)
        }""",
        ROWS,
    ),
}


def model_of(name):
    header = '<ir_version: 10, opset_import: ["" : 21]> g '
    return onnx.parser.parse_model(header + MODELS[name][0])


def operators_used():
    return {node.op_type for name in MODELS for node in model_of(name).graph.node}


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_it_runs_as_in_onnx_runtime(name, optimize, tmp_path):
    net = ported(model_of(name), tmp_path, optimize=optimize)
    for inputs in MODELS[name][1]:
        assert_same(predict(net, *inputs), run(model_of(name), *inputs))


def test_a_loop_without_steps_stacks_nothing(tmp_path):
    x = floats(3, 2)
    first, _, stacked = predict(ported(model_of("swapping loop"), tmp_path), x, np.array(0))
    assert_same(first, x)
    assert stacked.shape[::2] == (0, 2)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("if", "if mask:"),
        ("swapping loop", "for step in range(n.item()):"),
        ("while", "while going and step < n.item():"),
        ("sizes", "x.shape[0]"),
    ],
)
def test_it_is_plain_python(name, line, tmp_path):
    assert line in text_of(ported(model_of(name), tmp_path))
