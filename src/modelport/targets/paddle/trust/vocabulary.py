"""All that modelport's code for Paddle has ever named. None of it reaches beyond tensors.

Folders of earlier releases must go on verifying, so no entry is ever taken out.
"""

from __future__ import annotations

import ast
import re


def _words(text: str, prefix: str = "") -> frozenset[str]:
    return frozenset(prefix + word for word in text.split())


_RANKS = (1, 2, 3)

FUNCTIONS = frozenset().union(
    _words(
        """abs acos acosh all amax amin any arange argmax argmin argsort as_real asin asinh assign
        atan atan2 atanh bernoulli bitwise_left_shift bitwise_right_shift broadcast_tensors ceil
        clip complex concat cos cosh cumprod cumsum einsum erf exp expm1 fft.fft fft.ifft fft.irfft
        fft.rfft float64 floor full full_like gather gather_nd in_dynamic_mode isinf isnan lgamma
        linalg.det log log1p logsumexp matmul max maximum mean min minimum moveaxis multinomial
        nonzero numel ones ones_like prod put_along_axis rand randn reciprocal round rsqrt scatter
        scatter_nd_add searchsorted sign sin sinh slice sort split sqrt stack sum take_along_axis
        tan tanh tile to_tensor topk tril triu trunc unbind uniform unique unsqueeze
        vision.ops.deform_conv2d vision.ops.nms vision.ops.roi_align where zeros zeros_like""",
        "paddle.",
    ),
    _words(
        """adaptive_avg_pool2d batch_norm celu dropout elu fold gelu grid_sample hardsigmoid
        hardswish hardtanh interpolate layer_norm leaky_relu local_response_norm log_softmax mish
        pad pixel_shuffle pixel_unshuffle relu relu6 scaled_dot_product_attention selu sigmoid silu
        softmax softplus softsign thresholded_relu""",
        "F.",
    ),
    *(_words(f"avg_pool{n}d max_pool{n}d conv{n}d conv{n}d_transpose", "F.") for n in _RANKS),
    _words("itertools.count itertools.product math.ceil math.inf math.nan math.prod"),
    _words("abs any divmod len max min sorted"),
)
# These may be called, and are never a value.
CLASSES = frozenset().union(
    _words(
        """Dropout Embedding GRU GroupNorm Identity LSTM LayerList LayerNorm Linear PReLU
        ParameterList SimpleRNN""",
        "nn.",
    ),
    *(_words(f"BatchNorm{n}D Conv{n}D Conv{n}DTranspose InstanceNorm{n}D", "nn.") for n in _RANKS),
    _words("InputSpec bool enumerate float int list range slice tuple"),
)
BASES = _words("nn.Layer nn.LayerList")
TYPES = _words("Any Callable bool float int list paddle.Tensor str tuple")

# Of tensors, lists and dicts.
ATTRIBUTES = _words(
    """T abs amax amin any append argmax astype ceil clip clone cumprod cumsum detach dtype exp
    expand expand_as flatten flip floor get is_floating_point is_integer isfinite isnan item log
    log10 max maximum mean min minimum moveaxis ndim numel prod repeat_interleave reshape round
    shape sign split sqrt square squeeze stop_gradient sum tile tolist transpose unsqueeze view"""
)
# The weights of Paddle's layers.
SLOT = re.compile(r"_?weight|bias|scale|_mean|_variance|(weight|bias)_[ih]h_l0(_reverse)?")
SWITCHES = _words("stop_gradient trainable")

# Syntax that does nothing but what its parts do.
PLAIN_SYNTAX = (
    *(ast.Assign, ast.Continue, ast.Expr, ast.For, ast.If, ast.Pass, ast.Return, ast.While),
    *(ast.BinOp, ast.BoolOp, ast.Compare, ast.Constant, ast.Dict, ast.IfExp, ast.List, ast.Slice),
    *(ast.Starred, ast.Subscript, ast.Tuple, ast.UnaryOp),
    *(ast.boolop, ast.cmpop, ast.expr_context, ast.keyword, ast.operator, ast.unaryop),
)
