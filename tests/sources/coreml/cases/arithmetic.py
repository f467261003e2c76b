"""Cases for arithmetic, reductions, convolutions and pooling."""

import numpy as np
from scipy.special import softmax

from tests.sources.coreml import references as ref
from tests.sources.coreml.cases.common import (
    AWKWARD,
    DIVISORS,
    REDUCTIONS,
    SMOOTH,
    STEPS,
    W1,
    W3,
    WHOLE,
    C,
    D,
    Fed,
    M,
    W,
    X,
    c,
    case,
    d,
    image,
    m,
    x,
)
from tests.support import floats

CASES = [
    *(case(name, x=Fed(AWKWARD, True)) for name in SMOOTH.split()),
    *(case(name, x=Fed(np.tanh(M), True)) for name in ("acos", "asin", "atanh")),
    *(case(name, x=Fed(abs(M), True)) for name in ("log", "sqrt", "rsqrt")),
    *(case(name, x=m, alpha=0.3) for name in ("elu", "leaky_relu", "threshold")),
    case("thresholded_relu", AWKWARD * (AWKWARD >= 1), x=Fed(AWKWARD), alpha=1.0),
    *(
        case(name, x=m, alpha=0.3, beta=0.8)
        for name in ("clamped_relu", "clip", "linear_activation", "scaled_tanh", "sigmoid_hard")
    ),
    *(
        case("gelu", x=m, mode=mode)
        for mode in ("EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION")
    ),
    image("prelu", np.where(X > 0, X, X * c), alpha=C),
    image("softplus_parametric", c * np.log1p(np.exp(d * X)), alpha=C, beta=D),
    *(
        case(
            "softplus_parametric",
            np.moveaxis(C * np.log1p(np.exp(D * v)), -1, 1),
            x=Fed(np.moveaxis(v, -1, 1)),
            alpha=C,
            beta=D,
        )
        for v in (floats(4, 3, 4), floats(2, 4, 3, 2, 4))
    ),
    case("log", np.log(abs(M) + 0.1), x=Fed(abs(M)), epsilon=0.1),
    image("softmax", axis=1),
    image("silu", X / (1 + np.exp(-X))),
    case("cast", x=Fed(AWKWARD), dtype="int32"),
    *(
        case(name, x=Fed(WHOLE.astype(dtype), True), y=Fed(DIVISORS.astype(dtype)))
        for name in ("add", "sub", "mul", "maximum", "minimum", "floor_div", "mod")
        for dtype in (np.int32, np.float32)
    ),
    *(
        case(name, x=Fed(AWKWARD, True), y=np.float32(0.5))
        for name in (
            "real_div",
            "equal",
            "not_equal",
            "greater",
            "greater_equal",
            "less",
            "less_equal",
        )
    ),
    case("pow", x=Fed(abs(M), True), y=C),
    *(case(f"logical_{name}", x=Fed(M > 0, True), y=C > 0) for name in ("and", "or", "xor")),
    case("logical_not", x=Fed(M > 0)),
    case("select", cond=Fed(M > 0, True), a=m, b=C),
    *(
        case(f"reduce_{name}", x=Fed(abs(X), True), axes=[-1, 1], keep_dims=len(name) % 2 == 0)
        for name in REDUCTIONS.split()
    ),
    image("reduce_sum", keep_dims=True),
    image("reduce_argmax", axis=1),
    image("reduce_argmin", keep_dims=True),
    image("argsort", axis=1),
    image("topk", k=2, axis=-2, ascending=True),
    image("topk", -np.sort(-X), k=6, return_indices=False),
    image("cumsum", axis=2, reverse=True),
    image("cumsum", X.cumsum(1) - X, axis=1, exclusive=True),
    image("batch_norm", (X - c) / np.sqrt(d + 0.1), mean=C, variance=D, epsilon=0.1),
    image("instance_norm", ref.standardized(X, (2, 3), 1e-5) * c + d, gamma=C, beta=D),
    image(
        "layer_norm", ref.standardized(X, 1, 0.1) * c + d, axes=[1], gamma=C, beta=D, epsilon=0.1
    ),
    image("layer_norm", axes=[-2, -1]),
    image("l2_norm", X / ref.l2(X, (1, 2, 3))[:, None, None, None]),
    image("local_response_norm", ref.lrn(X, 4, 2, 0.75, 1), size=4, alpha=2.0),
    image("local_response_norm", ref.lrn(X, 3, 2, 0.75, 3), size=3, alpha=2.0, k=3.0),
    case(
        "local_response_norm",
        ref.lrn(X[..., 0], 3, 2, 0.75, 1),
        x=Fed(X[..., 0]),
        size=3,
        alpha=2.0,
    ),
    image(
        "conv",
        ref.conv(X, W, (2, 1), [(1, 0), (2, 3)], (1, 2), 2) + floats(6)[:, None, None],
        weight=W,
        bias=floats(6),
        strides=[2, 1],
        dilations=[1, 2],
        groups=2,
        pad_type="custom",
        pad=[1, 0, 2, 3],
    ),
    case(
        "conv",
        ref.conv(X[..., 0], W1, [1], [(1, 0)]),
        x=Fed(X[..., 0], True),
        weight=Fed(W1),
        pad_type="same_lower",
    ),
    image(
        "conv_transpose",
        ref.deconv(X, W3, (2, 2))[..., :-1],
        weight=W3,
        strides=[2, 2],
        pad_type="same",
    ),
    case(
        "conv_transpose",
        np.pad(ref.deconv(X, W3, (2, 2)), [(0, 0), (0, 0), (0, 1), (0, 0)])[..., 1:, 1:],
        x=Fed(X),
        weight=W3,
        strides=[2, 2],
        pad_type="custom",
        pad=[1, 0, 1, 1],
        output_shape=[2, 3, 10, 12],
    ),
    image(
        "max_pool",
        ref.pool(np.nanmax, X, (2, 3), (2, 2), [(0, 1), (0, 1)]),
        kernel_sizes=[2, 3],
        strides=[2, 2],
        pad_type="valid",
        ceil_mode=True,
    ),
    image(
        "avg_pool",
        ref.pool(np.mean, X, (2, 3), (2, 2), [(0, 1), (0, 1)], 0),
        kernel_sizes=[2, 3],
        strides=[2, 2],
        pad_type="same",
    ),
    image(
        "avg_pool",
        ref.pool(np.nanmean, X, (2, 3), (2, 2), [(1, 0), (1, 2)]),
        kernel_sizes=[2, 3],
        strides=[2, 2],
        pad_type="custom",
        pad=[1, 1, 1, 1],
        ceil_mode=True,
        exclude_padding_from_average=True,
    ),
    image(
        "l2_pool",
        ref.pool(ref.l2, X, (2, 2), (1, 1), [(0, 1), (0, 1)]),
        kernel_sizes=[2, 2],
        pad_type="same",
    ),
    case("linear", x=m, weight=floats(2, 4), bias=floats(2)),
    case("linear", x=Fed(STEPS, True), weight=floats(2, 3)),
    image("matmul", y=Fed(floats(3, 5)), transpose_x=True, transpose_y=True),
    case(
        "einsum",
        np.einsum("nchw,nwhu->nchu", X, floats(2, 6, 1, 3)),
        values=[x, Fed(floats(2, 6, 1, 3), True)],
        equation="nchw,nwhu->nchu",
    ),
    *(
        case(
            "scaled_dot_product_attention",
            softmax(X @ X.swapaxes(2, 3) / 6**0.5 + added, -1) @ -X,
            query=x,
            key=x,
            value=Fed(-X, True),
            attn_mask=mask,
        )
        for mask, added in (
            (floats(5, 5), floats(5, 5)),
            (np.tri(5, dtype=bool), np.where(np.tri(5), 0, -np.inf)),
        )
    ),
]
