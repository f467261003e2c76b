"""What follows a convolution or a product in the operators that graph optimisers fuse."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.core.errors import Refusal, quoted
from modelport.ir import Builder, Val
from modelport.ops.activations import relu6
from modelport.ops.normalization import normalize
from modelport.sources.tensorflow.interpreter import op


@op("Prelu")
def prelu(b: Builder, x: Val, slope: Val) -> Val:
    """TensorFlow.js adds this operator."""
    return b.PRelu(x, slope)


def apply_fused(
    b: Builder, y: Val, args: Sequence[Val], names: Sequence[str], epsilon: float, alpha: float
) -> Val:
    """Apply the steps in turn to a channels-last tensor. Each takes what it needs from `args`."""
    rest = list(args)
    for name in names:
        if name in ("BiasAdd", "Add"):
            y += rest.pop(0)
        elif name == "FusedBatchNorm":
            scale, offset, mean, variance, *rest = rest
            y = normalize(b, y, mean, variance, epsilon) * scale + offset
        elif name == "Prelu":
            y = prelu(b, y, rest.pop(0))
        elif name in ("Relu", "Elu", "Sigmoid", "Tanh"):
            [y] = b.node(name, y)
        elif name == "Relu6":
            y = relu6(b, y)
        elif name == "LeakyRelu":
            y = b.LeakyRelu(y, alpha=alpha)
        elif name in ("GeluApproximate", "GeluExact"):
            y = b.Gelu(y, approximate="none" if name == "GeluExact" else "tanh")
        elif name != "NoOp":
            raise Refusal(f"the fused step {quoted(name)} is not supported")
    if rest:
        raise Refusal("it has more inputs than its fused steps take")
    return y
