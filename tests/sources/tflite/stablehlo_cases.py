"""StableHLO's operators. The interpreter has kernels for few, so JAX gives the others' results."""

import numpy as np

from tests.sources.tflite.models import Graph, T, fed, op
from tests.support import floats

X, IMAGES, KERNEL = floats(4, 6), floats(1, 5, 5, 2), floats(2, 3, 2, 4)
POSITIVE, WHOLE = np.abs(X) + 0.1, (X * 9).astype(np.int32)
ZERO, ONE = np.float32(0), np.int32(1)


def hlo(name, *inputs, out="float32", shape=(), **options):
    table = {f"Stablehlo{name.title().replace('_', '')}": options} if options else {}
    return op(f"STABLEHLO_{name}", *map(fed, inputs), out=[T(dtype=out, shape=shape)], **table)


def scalars(name, **options):
    return Graph([hlo(name, ZERO, ZERO, **options)])


def by_size():
    sizes = [hlo("ABS", ZERO), hlo("ABS", ZERO)]
    test = hlo("COMPARE", out="bool", comparisonDirection=3)
    test.inputs = [size.outputs[0] for size in sizes]
    return Graph([*sizes, test])


ROWS = np.int32([[3], [0], [3]])


def random_bits(algorithm, size, dtype):
    state = fed(np.uint64([0xFEDCBA9876543210, 2**32 - 2, 7][:size]))
    results = [T(dtype="uint64", shape=(size,)), T(dtype=dtype, shape=(3, 5))]
    options = {"algorithm": algorithm}
    return [
        Graph(
            [
                op(
                    "STABLEHLO_RNG_BIT_GENERATOR",
                    state,
                    out=results,
                    StablehloRngBitGenerator=options,
                )
            ]
        )
    ]


WITH_KERNELS = [
    *(
        random_bits(algorithm, size, dtype)
        for algorithm, size in ((0, 2), (1, 3), (2, 2))
        for dtype in ("int32", "uint64")
    ),
    [Graph([hlo("AND", WHOLE, WHOLE[::-1], out="int32")])],
    [Graph([hlo("SHIFT_LEFT", WHOLE, WHOLE % 5, out="int32")])],
    [
        Graph(
            [
                hlo(
                    "PAD",
                    X,
                    ZERO + 2,
                    edgePaddingLow=[1, -1],
                    edgePaddingHigh=[0, 2],
                    interiorPadding=[1, 0],
                )
            ]
        )
    ],
    [
        Graph(
            [
                hlo(
                    "GATHER",
                    X,
                    ROWS,
                    shape=(3, 2),
                    offsetDims=[1],
                    collapsedSliceDims=[0],
                    startIndexMap=[0],
                    indexVectorDim=1,
                    sliceSizes=[1, 2],
                )
            ]
        )
    ],
    [
        Graph(
            [
                hlo(
                    "SCATTER",
                    X,
                    ROWS,
                    X[:3],
                    shape=X.shape,
                    updateWindowDims=[1],
                    insertedWindowDims=[0],
                    scatterDimsToOperandDims=[0],
                    indexVectorDim=1,
                    updateComputationSubgraphIndex=1,
                )
            ]
        ),
        scalars("ADD"),
    ],
    [
        Graph(
            [
                hlo(
                    "REDUCE_WINDOW",
                    X,
                    ZERO,
                    shape=(2, 6),
                    windowDimensions=[2, 3],
                    windowStrides=[2, 1],
                    baseDilations=[1, 1],
                    windowDilations=[1, 1],
                    padding=[0, 0, 1, 1],
                    bodySubgraphIndex=1,
                )
            ]
        ),
        scalars("MAXIMUM"),
    ],
]

_UNARY = {"ABS": "abs", "CBRT": "cbrt", "COSINE": "cos", "EXPONENTIAL": "exp", "FLOOR": "floor"}
_UNARY |= {"LOG": "log", "LOGISTIC": "logistic", "NEGATE": "neg", "RSQRT": "rsqrt", "TANH": "tanh"}
_BINARY = {"DIVIDE": "div", "POWER": "pow", "REMAINDER": "rem", "SUBTRACT": "sub"}
_LAYOUT = {
    "inputBatchDimension": 0,
    "inputFeatureDimension": 3,
    "inputSpatialDimensions": [1, 2],
    "kernelInputFeatureDimension": 2,
    "kernelOutputFeatureDimension": 3,
    "kernelSpatialDimensions": [0, 1],
    "outputBatchDimension": 0,
    "outputFeatureDimension": 3,
    "outputSpatialDimensions": [1, 2],
    "featureGroupCount": 1,
    "batchGroupCount": 1,
}
# Each operator, its result from `jax.lax`, and the subgraphs that it calls.
WITHOUT_KERNELS = [
    *((hlo(n, POSITIVE), lambda lax, f=f: getattr(lax, f)(POSITIVE)) for n, f in _UNARY.items()),
    *(
        (hlo(n, POSITIVE, X), lambda lax, f=f: getattr(lax, f)(POSITIVE, X))
        for n, f in _BINARY.items()
    ),
    (hlo("OR", WHOLE, -WHOLE, out="int32"), lambda lax: lax.bitwise_or(WHOLE, -WHOLE)),
    (hlo("CLAMP", ZERO, X, POSITIVE / 2), lambda lax: lax.clamp(ZERO, X, POSITIVE / 2)),
    (hlo("SELECT", X > 0, X, -X), lambda lax: lax.select(X > 0, X, -X)),
    (hlo("COMPARE", X, -X, out="bool", comparisonDirection=2), lambda lax: lax.ge(X, -X)),
    (hlo("CONVERT", X * 9, out="int32"), lambda lax: WHOLE),
    (hlo("RESHAPE", X, shape=(3, 8)), lambda lax: lax.reshape(X, (3, 8))),
    (hlo("TRANSPOSE", X, permutation=[1, 0]), lambda lax: X.T),
    (hlo("CONCATENATE", X, -X, dimension=1), lambda lax: lax.concatenate([X, -X], 1)),
    (hlo("IOTA", shape=(2, 3), iotaDimension=0), lambda lax: lax.broadcasted_iota("f", (2, 3), 0)),
    (
        hlo("BROADCAST_IN_DIM", X, shape=(4, 2, 6), broadcastDimensions=[0, 2]),
        lambda lax: lax.broadcast_in_dim(X, (4, 2, 6), (0, 2)),
    ),
    (
        hlo("SLICE", X, startIndices=[1, 0], limitIndices=[3, 6], strides=[1, 2]),
        lambda lax: X[1:3, ::2],
    ),
    (
        hlo("DYNAMIC_SLICE", X, ONE, ONE * 9, sliceSizes=[2, 2]),
        lambda lax: lax.dynamic_slice(X, (1, 9), (2, 2)),
    ),
    (
        hlo("DYNAMIC_UPDATE_SLICE", X, X[:2, :2], ONE, ONE * 9),
        lambda lax: lax.dynamic_update_slice(X, X[:2, :2], (1, 9)),
    ),
    (
        hlo("DOT_GENERAL", X, X, lhsContractingDimensions=[0], rhsContractingDimensions=[0]),
        lambda lax: X.T @ X,
    ),
    (
        hlo("CONVOLUTION", IMAGES, KERNEL, windowStrides=[2, 1], padding=[1, 0, 0, 2], **_LAYOUT),
        lambda lax: lax.conv_general_dilated(
            IMAGES, KERNEL, (2, 1), [(1, 0), (0, 2)], None, None, ("NHWC", "HWIO", "NHWC")
        ),
    ),
    (
        hlo("REDUCE", X, ZERO, dimensions=[1], bodySubgraphIndex=1),
        lambda lax: X.sum(1),
        scalars("ADD"),
    ),
    (
        hlo("SORT", X, dimension=1, comparatorSubgraphIndex=1),
        lambda lax: lax.sort((-abs(X), X))[1],
        by_size(),
    ),
    (
        hlo("CASE", ONE * 7, X, branchSubgraphIndices=[1, 2]),
        lambda lax: -X,
        Graph([hlo("ABS", X)]),
        Graph([hlo("NEGATE", X)]),
    ),
    (
        hlo("WHILE", ZERO - 3, condSubgraphIndex=1, bodySubgraphIndex=2),
        lambda lax: ZERO + 3,
        Graph([op("LESS", fed(ZERO), 0.0, out="bool")]),
        Graph([hlo("NEGATE", ZERO)]),
    ),
]
OPERATORS = {case[0].name for case in WITHOUT_KERNELS} | {g[0].ops[0].name for g in WITH_KERNELS}
