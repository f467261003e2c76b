"""Models with control flow, sequences and arithmetic on shapes, each with its inputs."""

import numpy as np
import onnx

from tests.support import floats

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
