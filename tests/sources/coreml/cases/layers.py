"""Cases for layers, from the format's definition. See also the programs in test_layers.py."""

import numpy as np
from scipy.special import expit, softmax

from tests.sources.coreml import references as ref
from tests.sources.coreml.cases.common import (
    BACK,
    BOXES,
    GRU,
    LSTM,
    RNN,
    SCORES,
    W3,
    C,
    D,
    M,
    W,
    X,
    c,
    d,
)
from tests.sources.coreml.models import layer
from tests.support import floats


def case(kind, params, want, *inputs):
    """The layer, its inputs by name, and its results."""
    feed = {f"x{i}": np.asarray(x, np.float32) for i, x in enumerate(inputs)}
    want = [np.asarray(y, np.float32) for y in (want if isinstance(want, list) else [want])]
    return (
        layer(kind, params, " ".join(feed), " ".join(f"y{i}" for i in range(len(want)))),
        feed,
        want,
    )


def image(kind, params, want):
    return case(kind, params, want, X)


def edges(*amounts):
    return {"borderAmounts": [{"startEdgeSize": a, "endEdgeSize": z} for a, z in amounts]}


def sides(name, *sizes):
    return dict(zip((name + side for side in ("Depth", "Height", "Width")), sizes, strict=True))


def conv(**fields):
    return {
        "outputChannels": 6,
        "kernelChannels": 2,
        "nGroups": 2,
        "kernelSize": [3, 2],
        "weights": W,
        **fields,
    }


def deconv(**fields):
    return {
        "outputChannels": 3,
        "kernelChannels": 4,
        "kernelSize": [2, 3],
        "weights": W3,
        "isDeconvolution": True,
        "stride": [2, 2],
        **fields,
    }


def pooling(kind, **fields):
    return {"type": kind, "kernelSize": [2, 3], "stride": [2, 2], **fields}


Z, VECTORS, VOLUME = floats(2, 4, 5, 6, seed=1), floats(2, 4, 1, 1), floats(2, 4, 3, 4, 5)
DENSE, TABLE, CUBE = floats(3, 120), floats(4, 3), floats(4, 2, 2, 2, 3)
NORM = {"channels": 4, "gamma": C, "beta": D}
WINDOW_3D = sides("kernel", 2, 2, 3) | sides("stride", 1, 2, 2)
CONV_3D = {"inputChannels": 4, "weights": CUBE, **WINDOW_3D, **sides("dilation", 1, 1, 1)}
FLAT = X.reshape(2, -1)
POSITIVE = abs(X) + 0.1
UNARY = {
    "SQRT": np.sqrt,
    "RSQRT": lambda v: (v + 0.1) ** -0.5,
    "INVERSE": lambda v: 1 / (v + 0.1),
    "POWER": lambda v: v**1.5,
    "EXP": np.exp,
    "LOG": lambda v: np.log(v + 0.1),
    "ABS": abs,
    "THRESHOLD": lambda v: np.maximum(v, 1.5),
}
REDUCE = {
    ("SUM", "CHW"): np.sum,
    ("AVG", "HW"): np.mean,
    ("PROD", "C"): np.prod,
    ("MAX", "H"): np.max,
    ("MIN", "W"): np.min,
    ("LOGSUM", "C"): lambda v, axis, keepdims: np.log(v + 1e-6).sum(axis, keepdims=keepdims),
    ("SUMSQUARE", "C"): lambda v, axis, keepdims: (v * v).sum(axis, keepdims=keepdims),
    ("L1", "C"): np.sum,
    ("L2", "C"): np.linalg.norm,
    ("ARGMAX", "H"): lambda v, axis, keepdims: v.argmax(axis[0], keepdims=keepdims),
}

# Layers that both mappings have. The first axis is the batch.
BATCHED = [
    image(
        "convolution",
        conv(
            hasBias=True,
            bias=floats(6),
            dilationFactor=[1, 2],
            valid={"paddingAmounts": edges((1, 0), (2, 3))},
        ),
        ref.conv(X, W, (1, 1), [(1, 0), (2, 3)], (1, 2), 2) + floats(6)[:, None, None],
    ),
    image(
        "convolution",
        conv(stride=[2, 1], same={}),
        ref.conv(X, W, (2, 1), [(1, 1), (0, 1)], groups=2),
    ),
    image(
        "convolution",
        conv(same={"asymmetryMode": "TOP_LEFT_HEAVY"}),
        ref.conv(X, W, (1, 1), [(1, 1), (1, 0)], groups=2),
    ),
    image(
        "convolution",
        deconv(valid={"paddingAmounts": edges((1, 0), (1, 2))}),
        ref.deconv(X, W3, (2, 2))[..., 1:, 1:-2],
    ),
    image(
        "convolution",
        deconv(same={}, outputShape=[9, 11]),
        ref.deconv(X, W3, (2, 2))[..., :-1, 1:-1],
    ),
    image(
        "pooling",
        pooling("MAX", same={"asymmetryMode": "TOP_LEFT_HEAVY"}),
        ref.pool(np.nanmax, X, (2, 3), (2, 2), [(1, 0), (1, 0)]),
    ),
    image(
        "pooling",
        pooling("AVERAGE", valid={"paddingAmounts": edges((2, 0), (1, 1))}),
        ref.pool(np.mean, X, (2, 3), (2, 2), [(2, 0), (1, 1)], 0),
    ),
    image(
        "pooling",
        pooling("AVERAGE", same={}, avgPoolExcludePadding=True),
        ref.pool(np.nanmean, X, (2, 3), (2, 2), [(0, 1), (0, 1)]),
    ),
    image(
        "pooling",
        pooling("L2", includeLastPixel={}),
        ref.pool(ref.l2, X, (2, 3), (2, 2), [(0, 1), (0, 1)]),
    ),
    image("pooling", pooling("L2", globalPooling=True), ref.l2(X, (2, 3))[..., None, None]),
    image("pooling", pooling("AVERAGE", globalPooling=True), X.mean((2, 3), keepdims=True)),
    image("activation", {"PReLU": {"alpha": C}}, np.where(X > 0, X, X * c)),
    image(
        "activation",
        {"parametricSoftplus": {"alpha": C[:1], "beta": D}},
        C[0] * np.log1p(np.exp(X * d)),
    ),
    image("activation", {"thresholdedReLU": {}}, np.maximum(X, 0)),
    *(
        case(
            "unary",
            {"type": name, "alpha": 1.5, "epsilon": 0.1, "scale": 2, "shift": 0.5},
            f(POSITIVE * 2 + 0.5),
            POSITIVE,
        )
        for name, f in UNARY.items()
    ),
    image(
        "innerProduct",
        {
            "inputChannels": 120,
            "outputChannels": 3,
            "weights": DENSE,
            "hasBias": True,
            "bias": C[:3],
        },
        (FLAT @ DENSE.T + C[:3])[..., None, None],
    ),
    case(
        "embedding",
        {"inputDim": 3, "outputChannels": 4, "weights": TABLE, "hasBias": True, "bias": C},
        (TABLE.T[[2, 0]] + C)[..., None, None],
        np.reshape([2, 0], (2, 1, 1, 1)),
    ),
    image(
        "batchnorm",
        {**NORM, "mean": -C, "variance": D, "epsilon": 0.1},
        (X + c) / np.sqrt(d + 0.1) * c + d,
    ),
    image(
        "batchnorm", {**NORM, "computeMeanVar": True}, ref.standardized(X, (0, 2, 3), 1e-5) * c + d
    ),
    image(
        "batchnorm",
        {**NORM, "computeMeanVar": True, "instanceNormalization": True},
        ref.standardized(X, (2, 3), 1e-5) * c + d,
    ),
    image("mvn", {"normalizeVariance": True, "epsilon": 0.1}, ref.standardized(X, (2, 3), 0.1)),
    image("mvn", {"acrossChannels": True}, X - X.mean((1, 2, 3), keepdims=True)),
    image("lrn", {"localSize": 3, "alpha": 2, "beta": 0.5}, ref.lrn(X, 3, 2, 0.5, 1)),
    image("lrn", {"localSize": 2, "alpha": 2, "beta": 0.5}, ref.lrn(X, 2, 2, 0.5, 1)),
    image("softmax", {}, softmax(X, 1)),
    case("crop", {"offset": [1, 2]}, X[..., 1:3, 2:5], X, X[:, :1, :2, :3]),
    image(
        "padding",
        {"reflection": {}, "paddingAmounts": edges((1, 2), (3, 0))},
        np.pad(X, [(0, 0), (0, 0), (1, 2), (3, 0)], "reflect"),
    ),
    image(
        "upsample",
        {"scalingFactor": [2, 3], "mode": "BILINEAR"},
        ref.bilinear(X, 10, 18, "DEFAULT"),
    ),
    image("upsample", {"fractionalScalingFactor": [1.5, 0.5]}, X[:, :, np.arange(7) * 5 // 7, ::2]),
    image("resizeBilinear", {"targetSize": [3, 8]}, ref.bilinear(X, 3, 8, "STRICT_ALIGN_CORNERS")),
    case("add", {"alpha": 9}, X + Z + VECTORS, X, Z, VECTORS),
    image("multiply", {"alpha": 2}, X * 2),
    case("average", {}, (X + Z + VECTORS) / 3, X, Z, VECTORS),
    case("max", {}, np.maximum(X, Z), X, Z),
    case("min", {}, np.minimum(X, VECTORS), X, VECTORS),
    image(
        "scale",
        {"shapeScale": [4], "scale": C, "hasBias": True, "shapeBias": [1, 5, 6], "bias": Z[0, 0]},
        X * c + Z[0, 0],
    ),
    image("bias", {"shape": [1], "bias": C[:1]}, X + C[0]),
    case("dot", {"cosineSimilarity": True}, -np.ones((2, 1, 1, 1)), VECTORS, VECTORS * -3),
    case("dot", {}, (VECTORS**2).sum(1, keepdims=True), VECTORS, VECTORS),
    *(
        case(
            "reduce",
            {"mode": mode, "axis": axes},
            f(POSITIVE, axis=tuple("NCHW".index(a) for a in axes), keepdims=True),
            POSITIVE,
        )
        for (mode, axes), f in REDUCE.items()
    ),
    image("flatten", {"mode": "CHANNEL_LAST"}, X.transpose(0, 2, 3, 1).reshape(2, -1, 1, 1)),
    image("permute", {"axis": [0, 3, 1, 2]}, X.transpose(0, 3, 1, 2)),
    image("reshape", {"targetShape": [10, 4, 3]}, X.reshape(2, 10, 4, 3)),
    image(
        "reshape",
        {"targetShape": [1, 10, 4, 3], "mode": "CHANNEL_LAST"},
        X.transpose(0, 2, 3, 1).reshape(2, 4, 3, 10).transpose(0, 3, 1, 2),
    ),
    case("concat", {}, np.concatenate([X, Z], 1), X, Z),
    image("split", {"nOutputs": 2}, np.split(X, 2, 1)),
    image(
        "slice",
        {"startIndex": -5, "endIndex": -1, "stride": 2, "axis": "WIDTH_AXIS"},
        X[..., -5:-1:2],
    ),
]

STEPS, H, H2 = floats(4, 2, 3), floats(2, 2), floats(2, 2, seed=1)
SIZES = {"inputVectorSize": 3, "outputVectorSize": 2}
USUAL = [{"sigmoid": {}}, {"tanh": {}}, {"tanh": {}}]
FIVE = X[:, None].repeat(3, 1) * floats(3, 1, 1, 1)


def gates(names, weights, parts=("WeightMatrix", "RecursionMatrix", "BiasVector")):
    return {
        name + part: block
        for part, stacked in zip(parts, weights, strict=True)
        for name, block in zip(names.split(), np.split(stacked, len(names.split())), strict=True)
    }


def lstm_gates(weights):
    peepholes = gates("inputGate forgetGate outputGate", [floats(6)], ["PeepholeVector"])
    return gates("inputGate forgetGate outputGate blockInput", weights) | peepholes


def recurrent(kind, params, want, *inputs):
    def blob(x):
        return x.reshape(-1, *x.shape[-2:], 1, 1)

    return case(kind, SIZES | params, list(map(blob, want)), *map(blob, inputs))


def both_ways(limit):
    ahead, back = (
        ref.lstm(STEPS, H, H2, *LSTM, limit=limit),
        ref.lstm(STEPS[::-1], H2, -H, *BACK, limit=limit),
    )
    params = {
        "activationsForwardLSTM": USUAL,
        "activationsBackwardLSTM": USUAL,
        "weightParams": [lstm_gates(LSTM), lstm_gates(BACK)],
        "params": {"hasBiasVectors": True, "sequenceOutput": limit < 1, "cellClipThreshold": limit},
    }
    y = np.concatenate([ahead[0], back[0][::-1]] if limit < 1 else [ahead[1], back[1]], -1)
    return recurrent("biDirectionalLSTM", params, [y, *ahead[1:], *back[1:]], STEPS, H, H2, H2, -H)


def scaled_tanh(x):
    return 1.7159 * np.tanh(x * 2 / 3)


GENERAL = [
    recurrent(
        "simpleRecurrent",
        {
            "activation": {"ReLU": {}},
            "weightMatrix": RNN[0],
            "recursionMatrix": RNN[1],
            "sequenceOutput": True,
        },
        ref.rnn(STEPS * 60, H * 0, *RNN[:2], 0, lambda v: v.clip(0, 50))[:1],
        STEPS * 60,
    ),
    recurrent(
        "gru",
        {
            "activations": [{"sigmoidHard": {}}, {"tanh": {}}],
            "hasBiasVectors": True,
            "reverseInput": True,
            "sequenceOutput": True,
            **gates("resetGate outputGate updateGate", GRU),
        },
        ref.gru(STEPS[::-1], H, *GRU, ref.hard_sigmoid),
        STEPS,
        H,
    ),
    *(
        recurrent(
            "uniDirectionalLSTM",
            {
                "activations": [{"sigmoid": {}}, {"scaledTanh": {}}, {"linear": {}}],
                "weightParams": lstm_gates(LSTM),
                "params": {
                    "hasBiasVectors": True,
                    "hasPeepholeVectors": True,
                    "coupledInputAndForgetGate": coupled,
                    "sequenceOutput": True,
                    "cellClipThreshold": limit,
                },
            },
            ref.lstm(
                STEPS,
                H * 0,
                H * 0,
                *LSTM,
                floats(6).reshape(3, 2),
                (expit, scaled_tanh, np.positive),
                limit or 50,
                coupled,
            ),
            STEPS,
        )
        for limit in (0, 0.2, 4.5, 50000)
        for coupled in (False, True)
    ),
    both_ways(0.4),
    both_ways(50000),
    case("permute", {"axis": [3, 1, 2, 0]}, FIVE.transpose(4, 1, 2, 3, 0), FIVE),
    case("sequenceRepeat", {"nRepetitions": 2}, np.concatenate([FIVE, FIVE]), FIVE),
    case("concat", {"sequenceConcat": True}, np.concatenate([FIVE, -FIVE]), FIVE, -FIVE),
    case("reshape", {"targetShape": [4, 2, 5, 6]}, X.reshape(4, 1, 2, 5, 6), X[:, None]),
    case("pooling", {"globalPooling": True}, FIVE.max((3, 4), keepdims=True), FIVE),
    case("upsample", {"scalingFactor": [2, 1]}, X[0].repeat(2, 1), X[0]),
    case(
        "convolution",
        conv(valid={}, weights={}),
        ref.conv(X, -W, (1, 1), [(0, 0)] * 2, groups=2),
        X,
        -W,
    ),
    case(
        "convolution3d",
        {
            **CONV_3D,
            "outputChannels": 4,
            "nGroups": 2,
            "customPaddingFront": 1,
            "customPaddingRight": 2,
        },
        ref.conv(VOLUME, CUBE, (1, 2, 2), [(1, 0), (0, 0), (0, 2)], groups=2),
        VOLUME,
    ),
    case(
        "convolution3d",
        {**CONV_3D, "outputChannels": 2, "isDeconvolution": True, "paddingType": "VALID"},
        ref.deconv(VOLUME, CUBE, (1, 2, 2)),
        VOLUME,
    ),
    case(
        "pooling3d",
        {**WINDOW_3D, "type": "AVERAGE", "paddingType": "SAME", "countExcludePadding": True},
        ref.pool(np.nanmean, VOLUME, (2, 2, 3), (1, 2, 2), [(0, 1), (0, 0), (1, 1)]),
        VOLUME,
    ),
    case("globalPooling3d", {}, VOLUME.max((2, 3, 4), keepdims=True), VOLUME),
    case("loadConstant", {"shape": [4, 5, 6], "data": X[0]}, X[None, :1]),
    case(
        "embeddingND",
        {"vocabSize": 3, "embeddingSize": 4, "weights": TABLE},
        TABLE.T[np.array([[2, 0]])],
        [[[2], [0]]],
    ),
    *(
        case(
            "batchedMatmul",
            {
                "weightMatrixFirstDimension": 6,
                "weightMatrixSecondDimension": 4,
                "weights": floats(4, 6),
                "hasBias": True,
                "bias": C,
            },
            x @ floats(4, 6).T + C,
            x,
        )
        for x in (X, X[0], X[0, 0], X[0, 0, 0])
    ),
    case("batchedMatmul", {}, (M @ C)[:, None], M, C),
    case(
        "layerNormalization",
        {"normalizedShape": [5, 6], "eps": 0.1, "gamma": Z[0, 0], "beta": Z[0, 1]},
        ref.standardized(X, (2, 3), 0.1) * Z[0, 0] + Z[0, 1],
        X,
    ),
    case("acosh", {}, np.arccosh(abs(M) + 1), abs(M) + 1),
    case("asinh", {}, np.arcsinh(M), M),
    case("tanh", {}, np.tanh(M), M),
    case("softmaxND", {}, softmax(M, 0), M),
    case("powBroadcastable", {}, abs(M) ** C, abs(M), C),
    case("broadcastToDynamic", {}, [np.tile(C, (3, 1))], C, [3, 4]),
    case("broadcastToLike", {}, [np.tile(C, (3, 1))], C, M),
    case("broadcastToStatic", {"targetShape": [2, 3, 4]}, np.stack([M, M]), M),
    case("fillLike", {"value": 2}, M * 0 + 2, M),
    case("reshapeDynamic", {}, M.reshape(2, 6), M, [2, -1]),
    case("reshapeLike", {}, M.reshape(4, 3), M, TABLE),
    case("reshapeStatic", {"targetShape": [-1, 2]}, M.reshape(6, 2), M),
    case("rankPreservingReshape", {"targetShape": [0, 2, -1, 0]}, X.reshape(2, 2, 10, 6), X),
    case(
        "rangeStatic",
        {"endValue": 2, "startValue": 0.5, "stepSizeValue": 0.5},
        np.array([0.5, 1, 1.5]),
    ),
    case("gatherND", {}, M[[2, 0], [1, -1]], M, [[2, 1], [0, -1]]),
    case(
        "scatter",
        {"mode": "SCATTER_ADD"},
        ref.scattered(C, np.array([[0, 3], [3, -1]]), H, np.add),
        C,
        [[0, 3], [3, -1]],
        H,
    ),
    case("lowerTriangular", {"k": -1}, np.tril(M, -1), M),
    case("upperTriangular", {}, np.triu(M), M),
    case("sliceBySize", {"size": 2, "axis": -1}, M[:, 1:3], M, [1]),
    case(
        "sliceStatic",
        {
            "beginIds": [1, 2],
            "endIds": [0, 0],
            "strides": [1, 1],
            "beginMasks": [True, True],
            "endMasks": [False, False],
            "squeezeMasks": [True, True],
        },
        M[1, 2:3],
        M,
    ),
    case(
        "constantPad",
        {"value": 1, "padAmounts": [5, 0, 0, 2], "padToGivenOutputSizeMode": True},
        np.pad(M, [(2, 0), (0, 0)], constant_values=1),
        M,
    ),
    case("splitND", {"axis": -1, "numSplits": 4}, np.array_split(X, 4, -1), X),
    case("squeeze", {"squeezeAll": True}, C[:1], C[:1, None]),
    case("reduceMax", {"reduceAll": True}, M.max(keepdims=True)[0], M),
    case("tile", {"reps": [2]}, np.tile(M, 2), M),
    case(
        "topK", {"axis": 1, "useBottomK": True}, [np.sort(M)[:, :2], np.argsort(M)[:, :2]], M, [2]
    ),
    case("cumSum", {}, M.cumsum(1), M, [1]),
    case("oneHot", {"axis": -1, "onValue": 5}, np.array([[0, 0, 5], [0, 0, 0]]), [2, -1], [3]),
    case(
        "NonMaximumSuppression",
        {},
        ref.padded_survivors(BOXES, SCORES, 0.1, 0.8, 5, False),
        BOXES,
        SCORES,
        [0.1],
        [0.8],
        [5],
    ),
]
