"""Nets whose answers record.py takes from Caffe. It runs this under Python 3.6."""

import zlib

import numpy as np

IMAGE = (2, 4, 7, 6)


def layer(kind, params="", bottoms="x", tops="y", name=None, extra=""):
    """A layer's text. `params` is `NAME { FIELDS }`, for `NAME_param`."""
    wiring = [f'bottom: "{blob}"' for blob in bottoms.split()]
    wiring += [f'top: "{blob}"' for blob in tops.split()]
    params = params.replace(" {", "_param {", 1)
    name = name or "{}_{}".format(kind, tops.replace(" ", "_"))
    return 'layer {{ name: "{}" type: "{}" {} {} {} }}\n'.format(
        name,
        kind,
        " ".join(wiring),
        params,
        extra,
    )


def header(shapes):
    return "".join(
        f'input: "{name}" input_shape {{ dim: {list(shape)} }}\n' for name, shape in shapes.items()
    )


def feed(case, name, shape):
    """An input's name says what it holds."""
    random = np.random.RandomState(zlib.crc32((case + name).encode()))
    if name in ("ids", "flags", "ties"):
        return random.randint(0, 2 if name == "flags" else 3, shape).astype(np.float32)
    values = random.normal(size=shape).astype(np.float32)
    return {"positive": np.abs(values) + 0.1, "large": values * 100}.get(name, values)


def one(kind, params="", tops="y", **shapes):
    shapes = shapes or {"x": IMAGE}
    return shapes, layer(kind, params, " ".join(shapes), tops)


def chain(*layers, **shapes):
    return shapes or {"x": IMAGE}, "".join(layers)


def conv(fields, kind="Convolution", **rest):
    return one(kind, f"convolution {{ {fields} }}", **rest)


def pool(fields, **rest):
    return one("Pooling", f"pooling {{ {fields} }}", **rest)


def recurrent(kind, fields="", tops="y", **shapes):
    params = f"recurrent {{ num_output: 3 {fields} }}"
    return one(kind, params, tops, x=(4, 2, 3, 2), flags=(4, 2), **shapes)


def dense(bottom, top, extra):
    return layer("InnerProduct", "inner_product { num_output: 3 }", bottom, top, extra=extra)


STATE = (1, 2, 3)
SHARED = 'param { name: "w" } param { name: "b" }'
BATCH_NORM = layer("BatchNorm", "batch_norm { eps: 0.01 moving_average_fraction: 0.9 }")

RECORDED = {
    "abs": one("AbsVal"),
    "argmax": one("ArgMax", ties=IMAGE),
    "argmax_axis": one("ArgMax", "argmax { axis: -3 top_k: 3 }", ties=IMAGE),
    "argmax_axis_values": one("ArgMax", "argmax { axis: 2 out_max_val: true }"),
    "argmax_pairs": one("ArgMax", "argmax { top_k: 3 out_max_val: true }", ties=(3, 9)),
    "batch_norm": chain(BATCH_NORM),
    "batch_norm_batch": one("BatchNorm", "batch_norm { use_global_stats: false }"),
    "batch_norm_scale": chain(
        BATCH_NORM, layer("Scale", "scale { bias_term: true }", "y"), layer("ReLU", "", "y")
    ),
    "batch_norm_scale_branch": chain(
        BATCH_NORM,
        layer("Scale", "", "y", "z"),
        layer("Scale", "", "z", "v"),
        layer("TanH", "", "y", "w"),
        x=(3, 4),
    ),
    "batch_reindex": one("BatchReindex", x=(3, 2, 2), ids=(5,)),
    "bias": one("Bias", "bias { axis: -2 num_axes: -1 }"),
    "bias_scalar": one("Bias", "bias { num_axes: 0 }"),
    "bias_bottom": one("Bias", "bias { axis: 0 }", x=IMAGE, z=(2, 4)),
    "bnll": one("BNLL", large=IMAGE),
    "concat": one("Concat", "concat { axis: -1 }", x=(2, 3), z=(2, 1)),
    "concat_dim": one("Concat", "concat { concat_dim: 0 }", x=(2, 3), z=(1, 3)),
    "conv": conv("num_output: 6 kernel_size: 3 stride: 2 pad: 1 group: 2 engine: CAFFE"),
    "conv_sides": conv("num_output: 2 kernel_h: 3 kernel_w: 1 pad_w: 2 stride_h: 2 stride_w: 1"),
    "conv_dilated": conv("num_output: 2 kernel_size: [3, 2] dilation: [2, 3] bias_term: false"),
    "conv_1d_axis": conv("num_output: 2 kernel_size: 3 axis: 2"),
    "conv_axis_0": conv("num_output: 2 kernel_size: 2 axis: 0"),
    "conv_two": conv("num_output: 2 kernel_size: 2", tops="y w", x=IMAGE, z=IMAGE),
    "crop": one("Crop", "crop { axis: 1 offset: [1, 0, 2] }", x=IMAGE, z=(1, 2, 5, 3)),
    "crop_default": one("Crop", x=IMAGE, z=(1, 1, 5, 3)),
    "deconv": conv("num_output: 6 kernel_size: 4 stride: 2 pad: 1 group: 2", "Deconvolution"),
    "deconv_dilated": conv("num_output: 1 kernel_size: 2 dilation: 2 stride: 3", "Deconvolution"),
    "dropout": one("Dropout", "dropout { dropout_ratio: 0.3 }"),
    "dummy": chain(
        layer("DummyData", "dummy_data { shape { dim: 3 } data_filler { value: 2 } }", "", "c"),
        layer("Bias", "", "x c"),
        x=(2, 3),
    ),
    "eltwise": one("Eltwise", "eltwise { coeff: [-1, -1, 0.5] }", x=(2, 3), z=(2, 3), w=(2, 3)),
    "eltwise_max": one("Eltwise", "eltwise { operation: MAX }", x=(2, 3), z=(2, 3)),
    "eltwise_prod": one("Eltwise", "eltwise { operation: PROD }", x=(2, 3), z=(2, 3)),
    "elu": one("ELU", "elu { alpha: 0.3 }"),
    "embed": one("Embed", "embed { num_output: 2 input_dim: 3 }", ids=(4, 2)),
    "exp": one("Exp", "exp { base: 2 scale: 0.5 shift: -1 }"),
    "filter": one("Filter", "", "y w", x=(6, 2), z=(6, 1, 3), flags=(6, 1)),
    "flatten": one("Flatten"),
    "flatten_axes": one("Flatten", "flatten { axis: 0 end_axis: -3 }"),
    "im2col": conv("kernel_size: [2, 3] stride: 2 pad: 1 dilation: [2, 1]", "Im2col"),
    "in_place_input": chain(layer("ReLU", "", "x", "x"), layer("Power", "power { shift: 1 }")),
    "inner": one("InnerProduct", "inner_product { num_output: 3 }"),
    "inner_axis": one("InnerProduct", "inner_product { num_output: 3 axis: -2 }"),
    "inner_axis_0": one("InnerProduct", "inner_product { num_output: 2 axis: 0 transpose: true }"),
    "log": one("Log", "log { base: 10 scale: 2 shift: 1 }", positive=IMAGE),
    "lrn": one("LRN", "lrn { local_size: 3 alpha: 2 k: 3 }"),
    "lrn_zero": one("LRN", "lrn { alpha: 0 k: 3 }"),
    "lrn_within": one("LRN", "lrn { local_size: 3 k: 2 norm_region: WITHIN_CHANNEL }"),
    "lstm": recurrent("LSTM"),
    "lstm_states": recurrent("LSTM", "expose_hidden: true", "y h c", z=(2, 5), h0=STATE, c0=STATE),
    "lstm_unit": one("LSTMUnit", "", "c h", c0=STATE, x=(1, 2, 12), flags=(1, 2)),
    "mvn": one("MVN", "mvn { eps: 0.1 }"),
    "mvn_across": one("MVN", "mvn { across_channels: true normalize_variance: false }"),
    "parameter": chain(
        layer("Parameter", "parameter { shape { dim: 4 } }", "", "p"), layer("Scale", "", "x p")
    ),
    "pool_max": pool("kernel_size: 3 stride: 2"),
    "pool_mask": pool("kernel_size: 3 stride: 2 pad: 1", tops="y mask"),
    "pool_dropped": pool("kernel_size: 2 stride: 2 pad: 1"),
    "pool_outside": pool("kernel_size: 1 stride: 2"),
    "pool_large": pool("kernel_size: 7 stride: 2"),
    "pool_mean": pool("pool: AVE kernel_size: 3 stride: 2 pad: 1"),
    "pool_mean_sides": pool(
        "pool: AVE kernel_h: 2 kernel_w: 3 stride_h: 2 stride_w: 2 pad_h: 1 pad_w: 1"
    ),
    "pool_global": pool("pool: AVE global_pooling: true"),
    "power": one("Power", "power { power: 1.5 scale: 2 shift: 1 }", positive=IMAGE),
    "power_flat": one("Power", "power { power: 3 scale: 0 shift: -2 }"),
    "prelu": one("PReLU"),
    "prelu_shared": one("PReLU", "prelu { channel_shared: true }"),
    "reduce_all": one("Reduction", "reduction { operation: MEAN coeff: 3 }"),
    "reduce_squares": one("Reduction", "reduction { operation: SUMSQ axis: -1 }"),
    "reduce_sizes": one("Reduction", "reduction { operation: ASUM axis: 1 }"),
    "relu": one("ReLU", "relu { negative_slope: -0.2 }"),
    "reshape": one("Reshape", "reshape { shape { dim: [0, 2, -1, 0] } }"),
    "reshape_span": one("Reshape", "reshape { shape { dim: [2, 2] } axis: 1 num_axes: 1 }"),
    "reshape_end": one("Reshape", "reshape { shape { dim: 1 } axis: -1 }"),
    "rnn": recurrent("RNN"),
    "rnn_states": recurrent("RNN", "expose_hidden: true", "y h", z=(2, 5), h0=STATE),
    "scale": one("Scale", "scale { num_axes: 2 bias_term: true }"),
    "scale_bottom": one("Scale", "scale { axis: 2 bias_term: true }", x=IMAGE, z=(7,)),
    "shared": chain(dense("x", "y", SHARED), dense("z", "w", SHARED), x=(2, 4), z=(3, 4)),
    "sigmoid": one("Sigmoid", large=IMAGE),
    "slice": one("Slice", "slice { axis: -2 slice_point: [1, 5] }", "y z w"),
    "slice_even": one("Slice", "slice { slice_dim: 3 }", "y z"),
    "softmax": one("Softmax", large=IMAGE),
    "split": chain(layer("Split", "", "x", "y z w"), layer("Silence", "", "z", "")),
    "spp": one("SPP", "spp { pyramid_height: 3 pool: AVE }", x=(2, 2, 13, 10)),
    "spp_one": one("SPP", "spp { pyramid_height: 1 }"),
    "tanh": one("TanH"),
    "threshold": one("Threshold", "threshold { threshold: 1 }", ties=IMAGE),
    "tile": one("Tile", "tile { axis: -2 tiles: 3 }"),
    "v1": chain(
        'layers { name: "c" type: CONVOLUTION bottom: "x" top: "c" blobs_lr: 1 blobs_lr: 2\n'
        "  convolution_param { num_output: 2 kernel_size: 3 } }\n"
        'layers { name: "r" type: TANH bottom: "c" top: "c" }\n'
        'layers { name: "f" type: INNER_PRODUCT bottom: "c" top: "y"\n'
        "  inner_product_param { num_output: 2 } }\n"
    ),
}
