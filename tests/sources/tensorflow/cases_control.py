"""Calls, branches, loops and lists, in the forms of TensorFlow 2 and of TensorFlow 1."""

from dataclasses import replace

import numpy as np
import tensorflow as tf

from tests.sources.tensorflow.harness import batch, case, raw
from tests.support import floats

X, N = floats(4, 3), np.int32(3)
R = tf.raw_ops


def noisy(x):
    """Makes its function stateful, which gives the other spelling of If, Case and While."""
    with tf.control_dependencies([tf.debugging.Assert(True, [x])]):
        return tf.identity(x)


def count_up(n, step, first, shape=None):
    shapes = shape and (tf.TensorShape([]), tf.TensorShape(shape))
    return tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, step(i, y)), (0, first), shapes)[
        1
    ]


def nested_cond(x, n):
    def inner():
        return tf.cond(n > 2, lambda: (x * 2, x[:1]), lambda: (x, x))

    one, other = tf.cond(n > 0, inner, lambda: (-x, tf.zeros([2, 3])))
    return one, other, tf.cond(n > 0, lambda: one + 1, lambda: tf.constant(5.0))


def switch(wrap):
    return lambda x, n: tf.switch_case(n, [lambda: wrap(x + 1), lambda: x * x, lambda: x[0]])


def nested_loops(x, n):
    def outer(i, total):
        total = count_up(i, lambda _, t: t + x, total)
        return i + 1, tf.cond(tf.equal(i % 2, 0), lambda: total * 2, lambda: total - 1)

    return tf.while_loop(lambda i, _: i < n, outer, (1, x))


def loop_in_cond(x, n):
    return tf.cond(n > 1, lambda: count_up(n, lambda _, y: y * x, x), lambda: x)


def until_large(x):
    return tf.while_loop(
        lambda i, y: tf.reduce_max(y) < 50,
        lambda i, y: (i + 2, noisy(y) * 2),
        (0, x),
        maximum_iterations=9,
    )


def filled(size, index, dynamic=False, item=lambda x, i: x[i] * 2, finish="stack", **settings):
    def build(x, n):
        array = tf.TensorArray(tf.float32, size(n), dynamic_size=dynamic, **settings)
        array = count_up(n, lambda i, a: a.write(index(i, n), item(x, i)), array)
        return getattr(array, finish)(), array.size()

    return build


def fibonacci(x, n):
    array = tf.TensorArray(tf.float32, n + 2, clear_after_read=False).write(0, x[0]).write(1, x[1])
    return count_up(n, lambda i, a: a.write(i + 2, a.read(i) + a.read(i + 1)), array).gather([4, 0])


def stack_machine(x, n):
    kind = {"element_shape": tf.constant([3]), "element_dtype": tf.float32}
    items = R.EmptyTensorList(max_num_elements=-1, **kind)
    items = count_up(n, lambda i, s: R.TensorListPushBack(input_handle=s, tensor=x[i]), items)
    items, top = R.TensorListPopBack(input_handle=items, **kind)
    items = R.TensorListPushBack(input_handle=items, tensor=-top)
    results = [R.TensorListResize(input_handle=items, size=size) for size in (n + 2, n - 1)]
    stacks = [R.TensorListStack(input_handle=r, **kind) for r in results]
    return stacks, R.TensorListElementShape(input_handle=items, shape_type=tf.int32)


def scattered(x):
    shape, kind = tf.constant([3]), {"element_dtype": tf.float32}
    one = R.TensorListScatter(tensor=x, indices=[3, 0, 5, 1], element_shape=shape)
    other = R.TensorListScatterV2(
        tensor=x, indices=[0, 1, 2, 3], element_shape=shape, num_elements=5
    )
    other = R.TensorListScatterIntoExistingList(input_handle=other, tensor=x[:1], indices=[4])
    parts = R.TensorListSplit(tensor=x, element_shape=[-1, 3], lengths=np.int64([1, 0, 3]))
    stacks = [R.TensorListStack(input_handle=r, element_shape=shape, **kind) for r in (one, other)]
    return stacks, R.TensorListConcat(input_handle=parts, **kind)


BOTH = [
    *(case("nested cond", nested_cond, X, np.int32(n)) for n in (0, 1, 3)),
    *(case("nested loops", nested_loops, X, np.int32(n)) for n in (0, 4)),
    *(case("loop in cond", loop_in_cond, X, np.int32(n)) for n in (0, 3)),
    case("until large", until_large, X),
    case(
        "growing",
        lambda x, n: count_up(n, lambda _, y: tf.concat([y, y[-1:] + 1], 0), x, [None, None]),
        X,
        N,
    ),
    case(
        "map",
        lambda x: tf.map_fn(
            lambda row: (row * 2, tf.reduce_sum(row)), x, fn_output_signature=(tf.float32,) * 2
        ),
        X,
    ),
    *(
        case("scan", lambda x, r=r: tf.scan(lambda a, row: a * row + 1, x, x[0], reverse=r), X)
        for r in (False, True)
    ),
    case("fold", lambda x: tf.foldl(lambda a, row: a * 2 + row, x), X),
    case("appended", filled(lambda n: 0, lambda i, n: i, dynamic=True), X, N),
    case("partly filled", filled(lambda n: n + 2, lambda i, n: i, element_shape=[3]), batch(X), N),
    case("filled backwards", filled(lambda n: n, lambda i, n: n - 1 - i), X, N),
    case(
        "ragged pieces",
        filled(
            lambda n: n,
            lambda i, n: i,
            item=lambda x, i: x[: i + 1],
            finish="concat",
            infer_shape=False,
        ),
        X,
        N,
    ),
    case("even pieces", filled(lambda n: n, lambda i, n: i, finish="concat"), X, N),
    case("read while written", fibonacci, X, N),
]

CASES = [
    *BOTH,
    *(replace(row, name=f"{row.name} in frames", is_v1=True) for row in BOTH),
    *(
        case("switch", switch(wrap), X, np.int32(n))
        for wrap in (tf.identity, noisy)
        for n in (-1, 1, 7)
    ),
    case("stateful cond", lambda x, n: tf.cond(n > 0, lambda: noisy(x), lambda: -x), X, N),
    case(
        "call",
        lambda x: tf.function(lambda y: (y * 2, tf.function(noisy)(y)))(tf.function(tf.exp)(x)),
        X,
    ),
    case("compiled call", lambda x: tf.function(tf.tanh, jit_compile=True)(x), X),
    case("stack machine", stack_machine, batch(X), N),
    case("scattered", scattered, batch(X)),
    case("no steps", filled(lambda n: n, lambda i, n: i, element_shape=[3]), batch(X), np.int32(0)),
    raw("LoopCond", np.array(True)),
]
