import paddle


def rms_norm(
    x: paddle.Tensor, scale: paddle.Tensor, axes: list[int], epsilon: float
) -> paddle.Tensor:
    """`F.rms_norm` has no kernel for a CPU."""
    return x * paddle.rsqrt(x.square().mean(axes, keepdim=True) + epsilon) * scale
