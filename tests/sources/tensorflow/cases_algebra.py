"""Linear systems."""

import numpy as np
import tensorflow as tf

from tests.sources.tensorflow.harness import case, raw
from tests.support import floats

SQUARES, RIGHT = floats(2, 4, 4), floats(2, 4, 3)
POSITIVE = SQUARES @ SQUARES.swapaxes(1, 2) + np.eye(4, dtype="f")
NEEDS_PIVOTS = np.float64([[0, 2, 1], [1e-20, 0, 3], [4, 1, 0]])

CASES = [
    raw("MatrixInverse", NEEDS_PIVOTS),
    raw("MatrixInverse", SQUARES[:0]),
    raw("MatrixSolve", SQUARES, RIGHT),
    raw("MatrixSolve", SQUARES, RIGHT, adjoint=True),
    *(
        raw("MatrixTriangularSolve", POSITIVE + SQUARES, RIGHT[0], lower=lower, adjoint=adjoint)
        for lower, adjoint in [(True, False), (False, False), (True, True)]
    ),
    raw("Cholesky", np.tril(POSITIVE)),
    case(  # where it fails, TensorFlow leaves the upper triangle unwritten
        "Cholesky of indefinite matrices",
        lambda x: tf.linalg.band_part(tf.linalg.cholesky(x), -1, 0),
        np.float64([[[4, 1], [1, 3]], [[1, 2], [2, 1]], [[1, 1], [1, 1]]]),
    ),
    raw("Lu", SQUARES),
    raw("LogMatrixDeterminant", SQUARES * 1e20),
    raw("LogMatrixDeterminant", np.stack([NEEDS_PIVOTS, np.ones((3, 3))])),
]
