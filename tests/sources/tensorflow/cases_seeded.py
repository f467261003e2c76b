"""Stateless random operators, which must give TensorFlow's own numbers."""

import numpy as np
import tensorflow as tf

from tests.sources.tensorflow.harness import Const, Fixed, case, i32, i64, raw
from tests.support import floats

SIZES, SEED, WIDE_SEED = i32(7, 9), i32(-3, 8), i64(2**40, -5)
# The counter's lower half runs over.
STREAM = Fixed(np.uint64([2**63 + 11])), Fixed(np.uint64([2**64 - 2, 5])), 1


def _with_named_algorithm(seed):
    key, counter, alg = tf.raw_ops.StatelessRandomGetKeyCounterAlg(seed=seed)
    return key, counter, alg, tf.raw_ops.StatelessRandomGetAlg()


CASES = [
    case("stateless key", _with_named_algorithm, WIDE_SEED),
    case("stateless uniform", lambda seed: tf.random.stateless_uniform([], seed, 2, 5), SEED),
    raw("StatelessRandomUniform", SIZES, SEED, dtype=tf.float64),
    raw("StatelessRandomUniformV2", SIZES, *STREAM, dtype=tf.float16),
    raw("StatelessRandomNormal", SIZES, WIDE_SEED),
    raw("StatelessRandomNormalV2", SIZES, *STREAM, dtype=tf.float64),
    raw("StatelessTruncatedNormal", SIZES, SEED),
    raw("StatelessTruncatedNormalV2", SIZES, *STREAM, dtype=tf.float64),
    raw("StatelessRandomUniformInt", SIZES, SEED, -(2**31), 2**31 - 9),
    raw("StatelessRandomUniformIntV2", SIZES, *STREAM, Const(np.int64(-7)), Const(np.int64(2**50))),
    raw("StatelessRandomUniformFullInt", SIZES, SEED, dtype=tf.int32),
    raw("StatelessRandomUniformFullIntV2", i32(3, 0), *STREAM),
    raw("StatelessRandomUniformFullIntV2", SIZES, *STREAM, dtype=tf.int64),
    raw("StatelessShuffle", floats(9, 2), *STREAM),
]
