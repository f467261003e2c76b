import numpy as np
import pytest
import tensorflow as tf

import modelport
from tests.sources.tensorflow.harness import case, graph_of
from tests.support import assert_same, operators, run

GOOD, BAD = np.float32([1, 2]), np.float32([1, -2])


def plain(x):
    with tf.control_dependencies([tf.debugging.Assert(x[1] > 0, [x])]):
        return x + 1


def in_a_call(x):
    @tf.function
    def checked(y):
        tf.debugging.assert_positive(y)
        return y + 1

    return checked(x)


def in_a_branch(x):
    return tf.cond(x[0] > 0, lambda: plain(x), lambda: x)


def in_a_loop(x):
    return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, plain(y)), (0, x))[1]


def converted(build, is_v1=False, **options):
    graph, feed, outputs = graph_of(case("", build, GOOD, is_v1=is_v1))
    return modelport.convert(graph.as_graph_def(), inputs=list(feed), outputs=outputs, **options)


@pytest.mark.parametrize("is_v1", [False, True])
@pytest.mark.parametrize("build", [plain, in_a_call, in_a_branch, in_a_loop])
def test_a_failed_assert_stops_the_run(build, is_v1):
    model = converted(build, is_v1)
    assert_same(run(model, GOOD), [GOOD + (3 if build is in_a_loop else 1)])
    assert operators(model)["If"] == (build is in_a_branch)
    with pytest.raises(Exception, match="out of data bounds"):
        run(model, BAD)


def test_an_assert_in_a_branch_that_is_not_taken_passes():
    assert_same(run(converted(in_a_branch), -GOOD), [-GOOD])


def test_asserts_that_hold_or_are_dropped_leave_no_node():
    def of_shape(x):
        with tf.control_dependencies([tf.debugging.Assert(tf.size(x) > 0, [x])]):
            return x + 1

    assert operators(converted(of_shape)) == {"Add": 1}
    assert operators(converted(plain, drop_asserts=True)) == {"Add": 1}


def test_a_refusal_that_only_an_assert_causes_says_so():
    def of_eigenvalues(x):
        with tf.control_dependencies([plain(tf.abs(tf.linalg.eigvals(tf.linalg.diag(x))))]):
            return x + 1

    with pytest.raises(modelport.UnsupportedError, match="--drop-asserts"):
        converted(of_eigenvalues)


def test_a_cut_takes_away_the_asserts_before_it():
    @tf.function(input_signature=[tf.TensorSpec([2])])
    def function(x):
        tf.debugging.assert_positive(x)
        return tf.negative(x, name="middle") + 1

    assert_same(run(modelport.convert(function, inputs="middle:0"), BAD), [BAD + 1])
