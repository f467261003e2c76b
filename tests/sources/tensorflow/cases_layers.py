"""Convolution, pooling, normalisation, images, detection, quantisation and gradients."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import test_util

from tests.sources.tensorflow.harness import Const, Fixed, batch, case, i32, ints, raw
from tests.support import floats, ties

f32 = np.float32
IMAGE, VOLUME, RGB = floats(2, 7, 8, 4), floats(1, 4, 5, 6, 2), np.abs(floats(2, 5, 6, 3)) / 4
KERNEL, KERNEL3, X = Const(floats(3, 2, 4, 6)), Const(floats(2, 3, 2, 2, 3)), floats(3, 4)
STATS = [Const(np.abs(floats(4, seed=s)) + 0.1) for s in range(4)]
PADDINGS = ("SAME", "VALID")
CORNERS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
BOXES, SCORES = np.abs(floats(12, 4)) / 2, np.abs(floats(12)) / 2
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 0, 1, 1, 0, 0]}
LSTM = [Const(floats(*shape, seed=i)) for i, shape in enumerate([(7, 12), (3,), (3,), (3,), (12,)])]
KERNELS = (
    "lanczos1",
    "lanczos3",
    "lanczos5",
    "gaussian",
    "box",
    "triangle",
    "keyscubic",
    "mitchellcubic",
)


def step(*sizes):
    return [1, *sizes, 1]


def gradient(function):
    def build(*xs):
        y = function(*xs)
        weights = tf.reshape(tf.sin(tf.cast(tf.range(tf.size(y)), tf.float32)), tf.shape(y))
        return tf.gradients(y, list(xs), weights)

    return build


def batch_norm(is_training):
    means = {} if is_training else {"mean": STATS[2].array, "variance": STATS[3].array}
    return lambda x, s, o: tf.compat.v1.nn.fused_batch_norm(
        x, s, o, is_training=is_training, **means
    )[0]


def early_batch_norm(is_scaled):
    def build(x):
        test_util.set_producer_version(tf.compat.v1.get_default_graph(), 8)
        m, v, beta, gamma = abs(floats(4, 3))
        return tf.raw_ops.BatchNormWithGlobalNormalization(
            t=x,
            m=m,
            v=v,
            beta=beta,
            gamma=gamma,
            variance_epsilon=0.01,
            scale_after_normalization=is_scaled,
        )

    return case("BatchNormWithGlobalNormalization", build, floats(2, 4, 5, 3))


CASES = [
    *map(early_batch_norm, [False, True]),
    *(
        # One image: in a batch, TensorFlow's kernel repeats the result of the first.
        raw(
            name,
            Fixed(floats(1, 5, 6, 3)),
            *size,
            np.int32([[0, 0], [1, 2], [2, 0], [0, 0]]).tolist(),
            Const(floats(3, 2, 3, 4)),
            mode=mode,
            strides=[1, 2, 2, 1],
            padding="SAME",
            **attrs,
        )
        for name, size, mode, attrs in [
            ("FusedPadConv2D", [], "REFLECT", {}),
            ("FusedResizeAndPadConv2D", [[7, 4]], "SYMMETRIC", {}),
            ("FusedResizeAndPadConv2D", [i32(7, 9)], "REFLECT", {"resize_align_corners": True}),
        ]
    ),
    raw("AudioSpectrogram", floats(100, 2), window_size=24, stride=7),
    raw("AudioSpectrogram", floats(64, 1), window_size=16, stride=16, magnitude_squared=True),
    raw("Mfcc", floats(2, 3, 257) ** 2, 16000),
    raw(
        "Mfcc",
        floats(1, 2, 33) ** 2,
        np.int32(8000),
        lower_frequency_limit=300,
        upper_frequency_limit=3700,
        filterbank_channel_count=10,
        dct_coefficient_count=7,
    ),
    *(
        raw("Conv2D", IMAGE, KERNEL, strides=step(*s), padding=p)
        for p in PADDINGS
        for s in ((1, 1), (2, 3), (4, 5))
    ),
    raw("Conv2D", IMAGE, KERNEL, strides=step(1, 2), **EXPLICIT),
    *(
        raw("Conv2D", IMAGE, KERNEL, strides=step(s, s), dilations=step(2, 3), padding="SAME")
        for s in (1, 2)
    ),
    raw(
        "Conv2D",
        batch(IMAGE),
        Const(floats(3, 3, 2, 6)),
        strides=step(1, 1),
        padding="SAME",
        needs_sizes=True,
    ),
    raw("Conv2D", IMAGE, Fixed(KERNEL.array), strides=step(1, 1), padding="SAME"),
    raw("Conv2D", ints(1, 4, 4, 2), Const(ints(2, 2, 2, 1)), strides=step(1, 1), padding="VALID"),
    *(raw("Conv3D", VOLUME, KERNEL3, strides=step(2, 1, 2), padding=p) for p in PADDINGS),
    raw("Conv", floats(2, 1, 5, 6, 4), KERNEL, strides=step(1, 2), padding="SAME", batch_dims=2),
    *(raw("DepthwiseConv2dNative", IMAGE, KERNEL, strides=step(2, 2), padding=p) for p in PADDINGS),
    case("conv1d", lambda x: tf.nn.conv1d(x, floats(3, 4, 2), 2, "SAME"), floats(2, 9, 4)),
    case("atrous", lambda x: tf.nn.atrous_conv2d(x, KERNEL.array, 2, "SAME"), IMAGE),
    *(
        case(
            "dilated 1d",
            lambda x, p=p: tf.nn.convolution(x, floats(2, 4, 2), padding=p, dilations=3),
            floats(2, 11, 4),
        )
        for p in PADDINGS
    ),
    case("dilated pool", lambda x: tf.nn.pool(x, [2, 2], "MAX", dilations=[2, 3]), IMAGE),
    *(
        raw("Conv2DBackpropInput", z, KERNEL, floats(2, 3, 3, 6), strides=step(2, 3), padding=p)
        for p, n in (("SAME", (5, 9)), ("SAME", (6, 7)), ("VALID", (8, 8)), ("VALID", (7, 10)))
        for z in ([2, *n, 4], i32(2, *n, 4))
    ),
    raw(
        "Conv2DBackpropInput",
        [2, 6, 7, 4],
        KERNEL,
        floats(2, 3, 4, 6),
        strides=step(2, 2),
        **EXPLICIT,
    ),
    raw(
        "Conv3DBackpropInputV2",
        [1, 4, 5, 6, 2],
        KERNEL3,
        floats(1, 2, 5, 3, 3),
        strides=step(2, 1, 2),
        padding="SAME",
    ),
    raw("SpaceToBatchND", IMAGE, [2, 3], Fixed(np.int32([[1, 0], [0, 1]]))),
    raw("BatchToSpaceND", floats(6, 2, 3), [3], [[1, 2]]),
    raw("SpaceToBatch", IMAGE, [[1, 0], [2, 0]], block_size=2),
    raw("BatchToSpace", floats(4, 2, 3, 1), [[0, 1], [1, 0]], block_size=2),
    raw("SpaceToDepth", ints(1, 4, 6, 3), block_size=2),
    raw("DepthToSpace", floats(1, 2, 3, 8), block_size=2),
    *(
        raw(
            "ExtractImagePatches",
            IMAGE,
            ksizes=step(2, 3),
            strides=step(*s),
            rates=step(*r),
            padding=p,
        )
        for s, r, p in (((2, 3), (1, 1), "VALID"), ((2, 1), (2, 2), "SAME"))
    ),
    raw(
        "ExtractVolumePatches", VOLUME, ksizes=step(2, 2, 3), strides=step(1, 2, 2), padding="SAME"
    ),
    *(
        raw(
            "Dilation2D",
            IMAGE,
            Const(floats(2, 3, 4)),
            strides=step(2, 1),
            rates=step(1, 2),
            padding=p,
        )
        for p in PADDINGS
    ),
    *(
        raw(n, IMAGE, ksize=step(*k), strides=step(2, 3), padding=p)
        for n in ("MaxPool", "AvgPool")
        for p in PADDINGS
        for k in ((3, 4), (1, 2))
    ),
    raw("MaxPool", IMAGE, ksize=step(2, 2), strides=step(1, 2), **EXPLICIT),
    raw("MaxPool", IMAGE, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID"),
    raw("MaxPool", ints(1, 5, 5, 2), ksize=step(2, 2), strides=step(2, 2), padding="SAME"),
    raw("MaxPoolV2", IMAGE, step(2, 2), step(2, 1), padding="SAME"),
    *(
        raw(n, VOLUME, ksize=step(2, 3, 2), strides=step(2, 2, 1), padding="SAME")
        for n in ("MaxPool3D", "AvgPool3D")
    ),
    case("pool1d", lambda x: tf.nn.avg_pool1d(x, 3, 2, "SAME"), floats(2, 8, 3)),
    *(
        raw(
            "MaxPoolWithArgmax",
            np.round(IMAGE),
            ksize=step(3, 2),
            strides=step(2, 2),
            padding="SAME",
            include_batch_in_index=i,
        )
        for i in (False, True)
    ),
    *(
        raw(n, IMAGE, *STATS, is_training=t, epsilon=0.01, take=3)
        for n in ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
        for t in (False, True)
    ),
    raw(
        "FusedBatchNormV3",
        floats(2, 4, 3, 3),
        *STATS,
        data_format="NCHW",
        exponential_avg_factor=0.1,
        take=3,
    ),
    raw("LRN", IMAGE, depth_radius=1, bias=2.0, alpha=0.3, beta=0.7),
    raw("LRN", IMAGE, depth_radius=1, bias=2.0, alpha=0.0, beta=0.7),
    raw("SoftmaxCrossEntropyWithLogits", X * 20, np.abs(floats(3, 4, seed=1))),
    raw("SparseSoftmaxCrossEntropyWithLogits", X * 20, np.int32([3, 0, 1])),
    *(
        raw(
            "LSTMBlockCell",
            floats(2, 4),
            floats(2, 3),
            floats(2, 3, seed=1),
            *LSTM,
            cell_clip=c,
            use_peephole=c > 0,
        )
        for c in (-1, 0.5)
    ),
    *(
        raw(
            n,
            np.int64(5),
            floats(5, 2, 4),
            floats(2, 3),
            floats(2, 3, seed=1),
            *LSTM,
            use_peephole=True,
        )
        for n in ("BlockLSTM", "BlockLSTMV2")
    ),
    raw(
        "GRUBlockCell",
        floats(2, 4),
        floats(2, 3),
        *(Const(floats(*s)) for s in ((7, 6), (7, 3), (6,), (3,))),
    ),
    # Images
    *(
        raw(n, IMAGE, size, **c)
        for n in ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic")
        for c in CORNERS
        for size in ([14, 16], [1, 5], i32(10, 3))
    ),
    raw("ResizeBilinear", ints(1, 3, 3, 1, low=0, dtype=np.uint8), [5, 4]),
    *(raw("ResizeArea", IMAGE, size, **c) for c in CORNERS[:2] for size in ([3, 5], i32(9, 4))),
    *(
        raw(
            "ScaleAndTranslate",
            IMAGE,
            [4, 11],
            [0.6, 1.3],
            [0.4, -2.0],
            kernel_type=k,
            antialias=len(k) % 2 == 0,
        )
        for k in KERNELS
    ),
    *(raw(n, batch(RGB)) for n in ("RGBToHSV", "HSVToRGB")),
    *(
        raw(n, batch(np.round(RGB, 1)), f32(v))
        for n, v in (("AdjustHue", -0.3), ("AdjustSaturation", 1.7), ("AdjustContrastv2", 0.4))
    ),
    *(
        raw(
            "CropAndResize",
            IMAGE,
            BOXES,
            ints(12, low=0, high=2),
            size,
            method=m,
            extrapolation_value=9,
        )
        for m in ("bilinear", "nearest")
        for size in ([3, 4], i32(1, 2))
    ),
    raw(
        "ImageProjectiveTransformV2",
        IMAGE,
        f32([[0.91, 0.23, -1.1, 0.1, 1.2, 0.31, 0.01, 0]]),
        [6, 9],
        interpolation="NEAREST",
    ),
    *(
        raw(
            "ImageProjectiveTransformV3",
            IMAGE,
            f32([[1.71, 0.23, -9.13, -0.61, 2.23, -3.3, 0, 0.01]] * 2),
            [9, 12],
            2.0,
            interpolation="BILINEAR",
            fill_mode=m,
        )
        for m in ("CONSTANT", "REFLECT", "WRAP", "NEAREST")
    ),
    raw("NonMaxSuppression", BOXES, SCORES - 1, 5, iou_threshold=0.1),
    raw("NonMaxSuppressionV2", BOXES, SCORES, np.int32(20), f32(0.1)),
    *(raw("NonMaxSuppressionV3", BOXES[:n], SCORES[:n], 20, 0.1, 0.3) for n in (12, 0)),
    raw("NonMaxSuppressionV4", BOXES, SCORES, 10, 0.1, 0.3, pad_to_max_output_size=True),
    *(
        raw("NonMaxSuppressionV5", BOXES, SCORES, 10, 0.1, 0.2, s, pad_to_max_output_size=True)
        for s in (0.0, 0.05, f32(0))
    ),
    *(
        raw(
            "CombinedNonMaxSuppression",
            Fixed(np.abs(floats(2, 9, q, 4)), 2),
            floats(2, 9, 3),
            3,
            12,
            0.1,
            0.2,
            pad_per_class=q > 1,
            clip_boxes=q == 1,
        )
        for q in (1, 3)
    ),
    # Quantisation
    *(
        raw("FakeQuantWithMinMaxArgs", X * 3, min=-1.3, max=2.1, num_bits=n, narrow_range=r)
        for n, r in ((8, False), (8, True), (4, False), (12, False))
    ),
    *(raw("FakeQuantWithMinMaxVars", X, *r) for r in ((0.1, 1.0), (f32(-1), f32(0.7)), (0.0, 0.0))),
    raw(
        "FakeQuantWithMinMaxVarsPerChannel",
        X,
        [-1.0, -2, 0, -0.3],
        [1.1, 0, 3, 0.7],
        narrow_range=True,
    ),
    *(
        raw("QuantizeAndDequantizeV2", X, -1.0, 0.8, range_given=g, signed_input=s, round_mode=m)
        for g, s, m in (
            (True, True, "HALF_TO_EVEN"),
            (False, True, "HALF_UP"),
            (False, False, "HALF_TO_EVEN"),
        )
    ),
    *(
        raw(
            name,
            ties(low, high, 2**bits - 1 - narrow),
            *ends,
            num_bits=bits,
            narrow_range=narrow,
            **attrs,
        )
        for low, high, bits, narrow in (
            (0.0, 255.0, 8, False),
            (-1.3, 2.1, 8, True),
            (-6.0, 6.0, 5, False),
        )
        for name, ends, attrs in (
            ("FakeQuantWithMinMaxArgs", (), {"min": low, "max": high}),
            ("FakeQuantWithMinMaxVars", (low, high), {}),
            ("FakeQuantWithMinMaxVarsPerChannel", ([low] * 3, [high] * 3), {}),
        )
    ),
    *(
        raw(
            "QuantizeAndDequantizeV2",
            ties(0, 0.8, 127).astype(t),
            t(-0.7),
            t(0.8),
            range_given=True,
            round_mode=m,
        )
        for t in (f32, np.float64)
        for m in ("HALF_TO_EVEN", "HALF_UP")
    ),
    raw("QuantizeAndDequantizeV2", X, -1.0, 0.8, num_bits=20),
    raw("QuantizeAndDequantizeV3", X, -1.0, 0.8, 5, narrow_range=True),
    raw("QuantizeAndDequantizeV4", X, -1.0, 0.8, range_given=True, signed_input=False),
    raw("QuantizeAndDequantizeV2", X, [0.0] * 3, [0.0] * 3, axis=0),
    *(
        case(
            "Dequantize",
            lambda x, t=t, m=m: tf.quantization.dequantize(tf.bitcast(x, t), -1.5, 4.0, m),
            ints(9, low=-128, high=128, dtype=np.int8),
        )
        for t in (tf.qint8, tf.quint8)
        for m in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
    ),
    # Gradients
    *(
        case(f.__name__, gradient(f), X * 4)
        for f in (
            tf.nn.relu,
            tf.nn.relu6,
            tf.nn.leaky_relu,
            tf.nn.elu,
            tf.nn.selu,
            tf.sigmoid,
            tf.tanh,
            tf.nn.softsign,
            tf.math.reciprocal,
        )
    ),
    *(case(f.__name__, gradient(f), np.abs(X)) for f in (tf.sqrt, tf.math.rsqrt)),
    *(raw(n, X, floats(3, 4, seed=1)) for n in ("EluGrad", "InvGrad", "SeluGrad", "SoftplusGrad")),
    case("bias", gradient(tf.nn.bias_add), IMAGE, floats(4)),
    case(
        "broadcast",
        gradient(lambda x, y: tf.reduce_mean(tf.concat([x * y, x], 0), 0)),
        X,
        floats(1, 4),
    ),
    *(
        raw("BroadcastGradientArgs", *s)
        for s in ((i32(2, 1, 1), i32(3, 1)), (i32(1, 3), i32(1, 3)), (i32(1, 3), i32(3)))
    ),
    case("slice", gradient(lambda x: x[::-2, None, 1]), IMAGE),
    *(
        case("mirror", gradient(lambda x, m=m: tf.pad(x, [[2, 1], [0, 3]], m)), X)
        for m in ("REFLECT", "SYMMETRIC")
    ),
    *(
        case(m, gradient(lambda x, m=m: tf.image.resize(x, [10, 5], m)), IMAGE)
        for m in ("nearest", "bilinear")
    ),
    *(
        case(f.__name__, gradient(lambda x, f=f: f(x, 3, 2, "SAME")), x)
        for f in (tf.nn.max_pool, tf.nn.avg_pool)
        for x in (IMAGE, VOLUME)
    ),
    case(
        "conv",
        gradient(lambda x, k: tf.nn.conv2d(x, k, 2, "SAME")),
        batch(IMAGE),
        Fixed(KERNEL.array),
    ),
    case(
        "depthwise",
        gradient(lambda x, k: tf.nn.depthwise_conv2d(x, k, step(2, 2), "SAME")),
        batch(IMAGE),
        Fixed(KERNEL.array),
    ),
    *(
        case("batch norm", gradient(batch_norm(t)), IMAGE, floats(4), floats(4, seed=1))
        for t in (False, True)
    ),
]
