"""One row or more for each operator: a model of that operator alone, or a list of graphs."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from tests.sources.tflite.models import (
    RELU,
    RELU6,
    RELU_N1_TO_1,
    SAME,
    TANH,
    VALID,
    Graph,
    T,
    const,
    fed,
    op,
    state,
)
from tests.support import floats, ties

X, Y, IMAGE = floats(2, 3, 4) * 3, floats(3, 1, seed=1), floats(2, 7, 6, 4)
POSITIVE, HALVES = np.abs(X) + 0.1, np.round(X * 2) / 2
WHOLE, DIVISORS = [[-7, 7, 0, 5], [3, -1, 9, -8]], [2, -3, 4, 5]
INDEX = {"out": "int32"}
BOOL = {"out": "bool"}
FUSED = "fusedActivationFunction"


def window(padding, h=1, w=1, **more):
    return {"padding": padding, "strideH": h, "strideW": w, **more}


def weights(*shape, seed=0):
    return floats(*shape, seed=seed) * 0.5


def cell(size=4, units=3, *, coupled=False, peepholes=False, projection=0, seed=0):
    """The 17 weights of one direction of an LSTM."""

    def gates(count, *shape, start):
        return [
            None if coupled and i == 0 else weights(*shape, seed=seed + start + i)
            for i in range(count)
        ]

    return [
        *gates(4, units, size, start=0),
        *gates(4, units, projection or units, start=4),
        *(gates(3, units, start=8) if peepholes else [None] * 3),
        *gates(4, units, start=11),
        *([weights(projection, units), weights(projection)] if projection else [None] * 2),
    ]


def lstm(name, x, options, norms=False, **kind):
    batch = x.shape[1 if options.get("timeMajor") else 0]
    states = [state(batch, kind.get("projection") or 3), state(batch, 3)]
    scales = [weights(3, seed=20 + i) if norms else None for i in range(4)]
    table = "LSTM" if name == "LSTM" else "UnidirectionalSequenceLSTM"
    return op(name, fed(x), *cell(**kind), *states, *scales, **{table: {FUSED: TANH, **options}})


def bidirectional_lstm(options, other=None, more=False):
    batch = X.shape[1 if options["timeMajor"] else 0]
    inputs = [
        fed(X),
        *cell(peepholes=True),
        *cell(seed=30),
        *(state(batch, 3) for _ in range(4)),
        other,
    ]
    inputs += [weights(3, 4, seed=50 + i) if more else None for i in range(8)]
    out = "float32" if options.get("mergeOutputs") else "float32 float32"
    return op(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        *inputs,
        out=out,
        BidirectionalSequenceLSTM={FUSED: TANH, **options},
    )


def rnn(seed=0):
    return [weights(5, 4, seed=seed), weights(5, 5, seed=seed), weights(5, seed=seed), state(2, 5)]


def boxes(count):
    corners = np.random.default_rng(0).uniform(0, 1, (count, 2)).astype(np.float32)
    return np.concatenate([corners, corners + 0.5], 1)


def detection(**options):
    anchors = boxes(40)
    anchors[:, 2:] = 0.4
    scores = np.random.default_rng(1).permutation(160).reshape(1, 40, 4).astype(np.float32) / 160
    settings = {"max_detections": 6, "max_classes_per_detection": 1, "num_classes": 3}
    settings |= {"nms_score_threshold": 0.5, "nms_iou_threshold": 0.3}
    settings |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    custom = flexbuffers.Dumps(settings | options)
    return op(
        "TFLite_Detection_PostProcess",
        fed(floats(1, 40, 4)),
        fed(scores),
        anchors,
        out="float32 " * 4,
        custom=custom,
    )


def sparse_matrix():
    """[4, 6] in blocks of [2, 3], of which the first row of blocks holds one and the second two."""

    def dense(size):
        level = schema.DimensionMetadataT()
        level.denseSize = size
        return level

    level, sparsity = schema.DimensionMetadataT(), schema.SparsityParametersT()
    level.format, level.arraySegmentsType, level.arrayIndicesType = 1, 1, 3
    level.arraySegments, level.arrayIndices = schema.Int32VectorT(), schema.Uint8VectorT()
    level.arraySegments.values, level.arrayIndices.values = [0, 1, 3], [1, 0, 1]
    sparsity.traversalOrder, sparsity.blockMap = [0, 1, 2, 3], [0, 1]
    sparsity.dimMetadata = [dense(2), level, dense(2), dense(3)]
    return T(floats(18), shape=(4, 6), extra={"sparsity": sparsity})


def chain(*steps):
    """Operators of which each takes the result of the one before it first."""
    ops = [steps[0]]
    for step in steps[1:]:
        step.inputs.insert(0, ops[-1].outputs[0])
        ops.append(step)
    return [Graph(ops)]


def spectrum(*steps):
    return chain(op("RFFT2D", fed(X), [4, 8], out="complex64"), *steps)


def unary_graph(name, *more):
    x = T(shape=X.shape)
    return Graph([op(name, x, *more, out=[T(shape=X.shape)])], [x])


def counting_loop():
    """Doubles a tensor and makes it longer, as often as an input says."""

    def ports():
        return [T(dtype="int32"), T(dtype="int32"), T(shape=(1,), extra={"shapeSignature": [-1]})]

    asked, looped = ports(), ports()
    step = op("ADD", looped[0], 1, **INDEX)
    doubled = op("MUL", looped[2], 2.0)
    longer = op("CONCATENATION", looped[2], doubled.outputs[0], Concatenation={})
    options = {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
    return [
        Graph([op("WHILE", 0, fed(3), fed([1.5]), out="int32 int32 float32", While=options)]),
        Graph([op("LESS", *asked[:2], **BOOL)], asked),
        Graph([step, doubled, longer], looped, [step.outputs[0], looped[1], longer.outputs[0]]),
    ]


def table(*steps):
    options = {"tableId": 3, "keyDtype": 5, "valueDtype": 4}
    filled = op("HASHTABLE", out=[T(dtype="resource", shape=(1,))], Hashtable=options)
    keys, values = const(["a", "bc", "a"]), const([5, 6, 7], np.int64)
    [main] = chain(
        op("HASHTABLE", out=[T(dtype="resource", shape=(1,))], Hashtable=options), *steps
    )
    main.ops.insert(0, op("CALL_ONCE", out=[], CallOnce={"initSubgraphIndex": 1}))
    return [main, Graph([filled, op("HASHTABLE_IMPORT", filled.outputs[0], keys, values, out=[])])]


PLAIN = (
    "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOG_SOFTMAX LOGISTIC NEG RELU RELU6 RELU_0_TO_1 "
    "RELU_N1_TO_1 ROUND SIGN SIN SQUARE TANH ZEROS_LIKE MATRIX_DIAG"
)
SEGMENTS = fed(floats(5, 2))
CASES = [
    *(op(name, fed(HALVES)) for name in PLAIN.split()),
    *(op(name, fed(POSITIVE)) for name in ("LOG", "RSQRT", "SQRT")),
    *(
        op(n, fed(X), fed(Y))
        for n in ("FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")
    ),
    *(op(n, fed(WHOLE), fed(DIVISORS), **INDEX) for n in ("FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR")),
    *(
        op(n, fed(X), fed(X[::-1] - 1))
        for n in ("ATAN2", "ADD_N", "STABLEHLO_ADD", "STABLEHLO_MULTIPLY")
    ),
    *(op(n, fed(X), fed(-X)) for n in ("STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM")),
    *(
        op(n, fed(HALVES), 0.5, **BOOL)
        for n in ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
    ),
    op("EQUAL", fed(["a", "b"]), const(["a", "c"]), **BOOL),
    *(op(n, fed(X > 0), fed(Y > 0), **BOOL) for n in ("LOGICAL_AND", "LOGICAL_OR")),
    op("LOGICAL_NOT", fed(X > 0), **BOOL),
    op("ADD", fed(X), fed(Y), Add={FUSED: RELU6}),
    op("SUB", fed(X), Y, Sub={FUSED: RELU_N1_TO_1}),
    op("MUL", fed(WHOLE), DIVISORS, Mul={FUSED: RELU}, **INDEX),
    op("DIV", fed(X), fed(Y), Div={}),
    op("DIV", fed(WHOLE), DIVISORS, Div={}, **INDEX),
    op("POW", fed(POSITIVE), Y),
    op("RIGHT_SHIFT", fed(WHOLE), [1, 2, 0, 31], **INDEX),
    op("PRELU", fed(IMAGE), floats(1, 6, 4)),
    op("LEAKY_RELU", fed(X), LeakyRelu={"alpha": 1.5}),
    *(op("GELU", fed(X), Gelu={"approximate": flag}) for flag in (False, True)),
    op("SOFTMAX", fed(X), Softmax={"beta": 0.3}),
    op("CAST", fed(X), **INDEX),
    op("CAST", fed(HALVES), **BOOL),
    op("BITCAST", fed(WHOLE), out="uint32"),
    op("SELECT", fed([True, False]), fed(X), -X),
    op("SELECT_V2", fed(Y > 0), fed(X), 2.0),
    op("WHERE", fed(X > 1), out="int64"),
    op("BUCKETIZE", fed(HALVES), Bucketize={"boundaries": [-1, 0, 2.5]}, **INDEX),
    op("FAKE_QUANT", fed(X), FakeQuant={"min": -2.1, "max": 3, "numBits": 6}),
    *(
        op(
            "FAKE_QUANT",
            fed(ties(low, high, 255)),
            FakeQuant={"min": low, "max": high, "numBits": 8},
        )
        for low, high in ((0, 255), (-1.3, 2.1))
    ),
    op("QUANTIZE", fed(X), out=[T(dtype="int8", scale=0.03, zero=-3)]),
    op("QUANTIZE", fed(X), out=[T(dtype="int16", scale=2**-7)]),
    op("DEQUANTIZE", fed(np.abs(WHOLE), np.uint8, scale=0.5, zero=4)),
    op("DEQUANTIZE", fed(WHOLE, np.int8, scale=[0.5, 2, 1, 3], zero=[1, 0, 0, -2], axis=1)),
    op("DEQUANTIZE", X.astype(np.float16), out=[T(shape=X.shape)]),
    op("DEQUANTIZE", T(np.array([0x8F, 0x17, 0x0A], np.uint8), "int4", (5,), scale=0.5)),
    op("DENSIFY", sparse_matrix(), out=[T(shape=(4, 6))]),
    *(
        op(name, fed(X), [-1, 0], Reducer={"keepDims": name == "MEAN"})
        for name in ("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
    ),
    op("SUM", fed(X), fed([1]), Reducer={"keepDims": True}),
    op("MEAN", fed(WHOLE), 1, Reducer={}, **INDEX),
    *(op(name, fed(X > -2), 2, Reducer={}, **BOOL) for name in ("REDUCE_ANY", "REDUCE_ALL")),
    op("ARG_MAX", fed(np.round(X / 3)), [-1], ArgMax={"outputType": 2}, **INDEX),
    op("ARG_MIN", fed(X), 1, ArgMin={"outputType": 4}, out="int64"),
    op("CUMSUM", fed(X), -2, Cumsum={"exclusive": True, "reverse": True}),
    op(
        "CONV_2D",
        fed(IMAGE),
        weights(5, 3, 2, 4),
        weights(5),
        Conv2D=window(SAME, 2, 3, **{FUSED: RELU6}),
    ),
    op(
        "CONV_2D",
        fed(IMAGE),
        weights(6, 2, 2, 2),
        weights(6),
        Conv2D=window(VALID, dilationHFactor=3),
    ),
    op(
        "CONV_2D",
        fed(IMAGE),
        fed(weights(2, 3, 3, 4)),
        weights(2),
        Conv2D=window(SAME, dilationWFactor=2),
    ),
    op(
        "DEPTHWISE_CONV_2D",
        fed(IMAGE),
        weights(1, 3, 2, 8),
        weights(8),
        DepthwiseConv2D=window(SAME, 2, depthMultiplier=2),
    ),
    op(
        "CONV_3D",
        fed(floats(1, 4, 5, 6, 2)),
        weights(2, 3, 2, 2, 3),
        weights(3),
        Conv3D=window(SAME, 1, 3, strideD=2, dilationHFactor=2),
    ),
    op(
        "CONV_3D_TRANSPOSE",
        [1, 4, 3, 8, 3],
        weights(3, 2, 2, 3, 2),
        fed(floats(1, 2, 3, 4, 2)),
        Conv3D=window(SAME, 1, 2, strideD=2),
    ),
    op(
        "TRANSPOSE_CONV",
        [2, 13, 18, 3],
        weights(3, 3, 2, 4),
        fed(IMAGE),
        weights(3),
        TransposeConv=window(SAME, 2, 3, **{FUSED: RELU}),
    ),
    op(
        "TRANSPOSE_CONV",
        fed([2, 16, 7, 3]),
        weights(3, 3, 2, 4),
        fed(IMAGE),
        TransposeConv=window(VALID, 2, 1),
    ),
    *(
        op(
            name,
            fed(IMAGE),
            Pool2D=window(padding, 2, 3, filterHeight=4, filterWidth=2, **{FUSED: RELU_N1_TO_1}),
        )
        for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")
        for padding in (SAME, VALID)
    ),
    op("FULLY_CONNECTED", fed(X), weights(5, 6), weights(5), FullyConnected={FUSED: RELU}),
    op("FULLY_CONNECTED", fed(X), fed(weights(5, 4)), None, FullyConnected={"keepNumDims": True}),
    op("BATCH_MATMUL", fed(X), weights(5, 3), BatchMatMul={"adjX": True, "adjY": True}),
    op("L2_NORMALIZATION", fed(X * (Y > 0)), L2Norm={}),
    op(
        "LOCAL_RESPONSE_NORMALIZATION",
        fed(IMAGE),
        LocalResponseNormalization={"radius": 1, "bias": 2, "alpha": 0.5, "beta": 0.7},
    ),
    *(
        op(name, fed(IMAGE), [11, 4], **{kind: flags})
        for name, kind in (
            ("RESIZE_BILINEAR", "ResizeBilinear"),
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
        )
        for flags in ({}, {"alignCorners": True}, {"halfPixelCenters": True})
    ),
    op("RESHAPE", fed(X), fed([-1, 6])),
    op("RESHAPE", fed(X), Reshape={"newShape": [4, -1]}),
    op("SQUEEZE", fed(Y[None]), Squeeze={"squeezeDims": [-1]}),
    op("SQUEEZE", fed(Y[None]), Squeeze={}),
    op("EXPAND_DIMS", fed(X), -2),
    op("TRANSPOSE", fed(X), [2, 0, -2]),
    op("SHAPE", fed(X), Shape={"outType": 4}, out="int64"),
    op("RANK", fed(X), **INDEX),
    op("CONCATENATION", fed(X), X[:, :1], Concatenation={"axis": -2}),
    op("PACK", fed(X), -X, Pack={"valuesCount": 2, "axis": -1}),
    op("UNPACK", fed(X), Unpack={"num": 3, "axis": -2}, out="float32 " * 3),
    op("SPLIT", -1, fed(X), Split={"numSplits": 2}, out="float32 " * 2),
    op("SPLIT_V", fed(X), [-1, 1], 2, SplitV={"numSplits": 2}, out="float32 " * 2),
    op("SLICE", fed(X), fed([0, 1, 1]), [2, -1, 2]),
    op(
        "STRIDED_SLICE",
        fed(X),
        [1, -1, 0],
        [2, 0, 9],
        [1, -1, 2],
        StridedSlice={"endMask": 2, "shrinkAxisMask": 1},
    ),
    op(
        "STRIDED_SLICE",
        fed(X),
        [0, 0, 1],
        [0, 0, 3],
        [1, 1, 1],
        StridedSlice={"ellipsisMask": 1, "newAxisMask": 2},
    ),
    op(
        "STRIDED_SLICE",
        fed(X),
        fed([0, -2, 1]),
        [2, 1, 2],
        [1, 1, 1],
        StridedSlice={"offset": True},
    ),
    op("PAD", fed(X), fed([[0, 1], [2, 0], [1, 1]])),
    op("PADV2", fed(X), [[0, 1], [2, 0], [1, 1]], 2.5),
    *(
        op("MIRROR_PAD", fed(X), [[0, 1], [2, 0], [3, 1]], MirrorPad={"mode": mode})
        for mode in (0, 1)
    ),
    op("DILATE", fed(X), [1, 3, 2], -1.0),
    op("TILE", fed(X), fed([2, 1, 3])),
    op("BROADCAST_TO", fed(Y), [2, 3, 2]),
    op("BROADCAST_ARGS", fed([2, 1, 3]), fed([5, 1]), **INDEX),
    op("FILL", fed([2, 3]), fed(1.5)),
    op("RANGE", fed(7), 0, -2, **INDEX),
    op("REVERSE_V2", fed(X), [1, 2]),
    op("REVERSE_SEQUENCE", fed(X), fed([2, 0, 4]), ReverseSequence={"seqDim": 2, "batchDim": 1}),
    op("SPACE_TO_DEPTH", fed(IMAGE[:, :4]), SpaceToDepth={"blockSize": 2}),
    op("DEPTH_TO_SPACE", fed(floats(1, 2, 3, 8)), DepthToSpace={"blockSize": 2}),
    op("SPACE_TO_BATCH_ND", fed(IMAGE), [2, 4], [[1, 0], [0, 2]]),
    op("BATCH_TO_SPACE_ND", fed(floats(4, 3, 2)), [2], [[1, 2]]),
    op("MATRIX_SET_DIAG", fed(X), floats(2, 3)),
    op("GATHER", fed(X), fed([[1, 0]]), Gather={}),
    op("GATHER", fed(X), fed([[3, 0], [1, 1]]), Gather={"axis": -1, "batchDims": 1}),
    op("GATHER", const(["a", "", "bcd"]), fed([2, 1]), Gather={}, out="string"),
    op("GATHER_ND", fed(X), fed([[1, 2], [0, 0]])),
    op("SCATTER_ND", fed([[1], [3], [1]]), fed(X[0]), [5, 4]),
    op("EMBEDDING_LOOKUP", fed([1, 0, 1]), X),
    op("EMBEDDING_LOOKUP", fed([1, 0, 1]), const(WHOLE, np.int8, scale=0.3)),
    op("EMBEDDING_LOOKUP", fed([1, 0, 1]), const(WHOLE, np.int8, scale=[0.3, 2])),
    *(
        op(
            "EMBEDDING_LOOKUP_SPARSE",
            fed([1, 0, 1]),
            fed([[0, 0], [2, 0], [2, 1]]),
            [3, 2],
            fed([1.0, 2, 4]),
            X,
            EmbeddingLookupSparse={"combiner": how},
        )
        for how in range(3)
    ),
    *(
        op("HASHTABLE_LOOKUP", fed([9, 2, -4]), keys([-4, 9]), X, out="float32 uint8")
        for keys in (const, fed)
    ),
    op("ONE_HOT", fed(WHOLE), 6, 2.0, -1.0, OneHot={"axis": 1}),
    op("TOPK_V2", fed(np.round(X / 3)), 3, out="float32 int32"),
    op("UNIQUE", fed([4, 1, 4, 0, 1]), Unique={"idxOutType": 4}, out="int32 int64"),
    op("SPARSE_TO_DENSE", fed([[0, 1], [2, 0]]), [3, 2], fed([5.0, 6]), -1.0, SparseToDense={}),
    op("DYNAMIC_UPDATE_SLICE", fed(X), fed(floats(1, 2, 2)), fed([1, 5, -1])),
    op("DYNAMIC_UPDATE_SLICE", fed(X), fed(floats(2, 1, 4)), fed([0, 1, 0])),
    op("SEGMENT_SUM", SEGMENTS, fed([0, 0, 1, 1, 2])),
    *(
        op(f"UNSORTED_SEGMENT_{how}", SEGMENTS, fed([2, 0, -1, 2, 0]), 4)
        for how in ("MAX", "MIN", "PROD", "SUM")
    ),
    *(spectrum(op(name)) for name in ("REAL", "IMAG", "COMPLEX_ABS")),
    spectrum(op("RESHAPE", [8, 5], out="complex64"), op("COMPLEX_ABS")),
    op("RNN", fed(X[:, 0]), *rnn(), RNN={FUSED: RELU}),
    *(
        op("UNIDIRECTIONAL_SEQUENCE_RNN", fed(X), *rnn(), SequenceRNN={FUSED: how})
        for how in (0, TANH, RELU6)
    ),
    op(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        fed(X),
        *rnn(),
        *rnn(1),
        None,
        None,
        None,
        BidirectionalSequenceRNN={FUSED: TANH, "mergeOutputs": True},
    ),
    op(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        fed(X),
        *rnn(),
        *rnn(1),
        fed(-X),
        weights(5, 4, seed=2),
        weights(5, 4, seed=3),
        out="float32 float32",
        BidirectionalSequenceRNN={FUSED: RELU6},
    ),
    lstm("LSTM", X[:, 0], {"projClip": 0.2}, projection=2, peepholes=True),
    op(
        "LSTM",
        fed(X[:, 0]),
        state(2, 3),
        weights(12, 7),
        weights(12),
        state(2, 3),
        out="float32 " * 4,
        LSTM={FUSED: TANH, "kernelType": 1},
    ),
    *(
        lstm("UNIDIRECTIONAL_SEQUENCE_LSTM", X, options, **kind)
        for options, kind in (
            ({"cellClip": 10}, {}),
            ({"cellClip": 0.3, "timeMajor": True}, {}),
            ({FUSED: RELU}, {"peepholes": True}),
            ({}, {"coupled": True, "peepholes": True, "projection": 2}),
            ({}, {"norms": True, "peepholes": True}),
        )
    ),
    bidirectional_lstm({"timeMajor": True, "mergeOutputs": True}),
    bidirectional_lstm({"timeMajor": False, "cellClip": 0.5}, fed(-X)),
    bidirectional_lstm({"timeMajor": True}, fed(X[::-1]), more=True),
    op(
        "SVDF",
        fed(X[:, 0]),
        weights(6, 4),
        weights(6, 5),
        weights(3),
        state(2, 30),
        SVDF={"rank": 2, FUSED: RELU},
    ),
    op("NON_MAX_SUPPRESSION_V4", fed(boxes(12)), fed(floats(12)), 9, 0.3, -0.5, out="int32 int32"),
    *(
        op(
            "NON_MAX_SUPPRESSION_V5",
            fed(boxes(12)),
            fed(np.abs(floats(12))),
            12,
            0.4,
            0.2,
            sigma,
            out="int32 float32 int32",
        )
        for sigma in (0.0, 0.5)
    ),
    detection(),
    detection(max_classes_per_detection=2),
    detection(use_regular_nms=True, detections_per_class=3),
    detection(use_regular_nms=True, nms_score_threshold=0.975),
    *(
        [
            Graph(
                [op("IF", fed([flag]), fed(X), If={"thenSubgraphIndex": 1, "elseSubgraphIndex": 2})]
            ),
            unary_graph("NEG"),
            unary_graph("MUL", 3.0),
        ]
        for flag in (True, False)
    ),
    [
        Graph(
            [
                op(
                    "STABLEHLO_COMPOSITE",
                    fed(X),
                    StableHLOComposite={
                        "name": "my.op",
                        "decompositionSubgraphIndex": 1,
                        "compositeAttributes": [0],
                    },
                )
            ]
        ),
        unary_graph("COS"),
    ],
    counting_loop(),
    table(op("HASHTABLE_FIND", fed(["bc", "x", "a"]), const([-1], np.int64), out="int64")),
    table(op("HASHTABLE_SIZE", out="int64")),
]
GRAPHS = [case if isinstance(case, list) else [Graph([case])] for case in CASES]
