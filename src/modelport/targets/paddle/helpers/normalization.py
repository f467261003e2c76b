import paddle
import paddle.nn.functional as F


def rms_norm(
    x: paddle.Tensor, scale: paddle.Tensor, axes: list[int], epsilon: float
) -> paddle.Tensor:
    """`F.rms_norm` has no kernel for a CPU."""
    return x * paddle.rsqrt(x.square().mean(axes, keepdim=True) + epsilon) * scale


def unbiased_batch_norm(
    x: paddle.Tensor,
    mean: paddle.Tensor,
    variance: paddle.Tensor,
    weight: paddle.Tensor,
    bias: paddle.Tensor,
    training: bool,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
) -> paddle.Tensor:
    """`F.batch_norm`, with Bessel's correction of what it adds to the variance."""
    added = paddle.zeros_like(variance) if training else variance
    y = F.batch_norm(x, mean, added, weight, bias, training, momentum, epsilon)
    if training:
        count = (x.numel() / x.shape[1]).astype(variance.dtype)
        added = added * count / (count - 1).clip(min=1)
        paddle.assign(variance * momentum + added.detach(), variance)
    return y
