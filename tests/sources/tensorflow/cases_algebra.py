"""Linear systems, and functions of complex numbers."""

import numpy as np
import tensorflow as tf

from tests.sources.tensorflow.harness import batch, case, raw
from tests.support import floats

SQUARES, RIGHT = floats(2, 4, 4), floats(2, 4, 3)
POSITIVE = SQUARES @ SQUARES.swapaxes(1, 2) + np.eye(4, dtype="f")
NEEDS_PIVOTS = np.float64([[0, 2, 1], [1e-20, 0, 3], [4, 1, 0]])
Z = np.complex64([0.3 + 2j, -4, 1e-4 - 1e-4j, -2 - 0.5j, 3j, 9 + 1j])
W = np.complex64([0, 2, 1 - 1j, -2 - 0.5j, 0.5, -1j])
OF_ONE = "Cos Cosh Expm1 Inv Log Log1p OnesLike Reciprocal Rsqrt Sigmoid Sin Sinh Sqrt Tan Tanh"
OF_TWO = "DivNoNan Equal MulNoNan NotEqual Pow SquaredDifference"


def _each(names):
    def build(*inputs):
        operands = dict(zip("xy", inputs, strict=False))
        return [getattr(tf.raw_ops, name)(**operands) for name in names.split()]

    return build


def _inverse_root(x):
    values, vectors = tf.linalg.eigh(x)
    return vectors @ tf.linalg.diag(values**-0.5) @ tf.linalg.matrix_transpose(vectors)


CASES = [
    case("complex functions", _each(OF_ONE), Z),
    case("complex functions at zero", _each("Sign Sqrt Tanh"), W * 50),
    case("complex pairs", _each(OF_TWO), Z, W),
    case("complex powers of zero", lambda z: tf.pow(z, [2, 2, 2, 0, 3, 1]), W),
    raw("ConjugateTranspose", Z.reshape(2, 3), [1, 0]),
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
    raw("TridiagonalSolve", SQUARES[:, :3], RIGHT),
    raw("Qr", RIGHT),
    raw("Qr", RIGHT, full_matrices=True),
    raw("Qr", RIGHT.swapaxes(1, 2)),
    raw("SelfAdjointEigV2", SQUARES, take=1, compute_v=False),
    raw("Svd", np.float64(RIGHT) * 1e200, take=1, compute_uv=False),
    case("pseudo-inverse", tf.linalg.pinv, batch(RIGHT)),
    case("whitening", _inverse_root, batch(POSITIVE)),
    raw("LogMatrixDeterminant", SQUARES * 1e20),
    raw("LogMatrixDeterminant", np.stack([NEEDS_PIVOTS, np.ones((3, 3))])),
]
