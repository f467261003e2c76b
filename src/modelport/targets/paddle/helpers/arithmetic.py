import math
from typing import Any

import paddle
import paddle.nn.functional as F

from modelport.targets.paddle.helpers.indexing import is_empty


def wrap_around(x: paddle.Tensor, bits: int, signed: bool) -> paddle.Tensor:
    """Overflow as an integer of so many bits does."""
    half = 2 ** (bits - 1) if signed else 0
    return (x + half) % 2**bits - half


def round_to(x: paddle.Tensor, dtype: str) -> paddle.Tensor:
    """The nearest values of a narrower type, in which Paddle cannot compute."""
    return x.astype(dtype).astype(x.dtype)


def relu(x: paddle.Tensor) -> paddle.Tensor:
    """Unlike `F.relu`, this keeps NaN."""
    return F.hardtanh(x, 0.0, math.inf)


def exp(x: paddle.Tensor) -> paddle.Tensor:
    """Unlike `paddle.exp`, this gets down to 0."""
    lowest = -708.0 if x.dtype == paddle.float64 else -88.0
    return x.exp() * (x > lowest).astype(x.dtype)


def sqrt(x: paddle.Tensor) -> paddle.Tensor:
    """Unlike `paddle.sqrt`, this takes infinity and keeps the sign of zero."""
    return x.astype("float64").sqrt().astype(x.dtype)


def argmax(x: paddle.Tensor, axis: int, keepdim: bool = False) -> paddle.Tensor:
    """Unlike `paddle.argmax`, this tells the lowest float from minus infinity."""
    place = paddle.argmax(x, axis, keepdim)
    first = paddle.argmax((x > -math.inf).astype("int32"), axis, keepdim)
    return paddle.maximum(place, first)


def argmin(x: paddle.Tensor, axis: int, keepdim: bool = False) -> paddle.Tensor:
    return argmax(-x, axis, keepdim)


def equal(x: paddle.Tensor, y: paddle.Tensor) -> paddle.Tensor:
    """For floats, `==` overlooks a difference below 1e-8."""
    return (x >= y) & (x <= y)


def divide_integers(x: paddle.Tensor, y: paddle.Tensor) -> paddle.Tensor:
    """Round towards zero, where `//` rounds down."""
    rounded_down = (x % y != 0) & ((x < 0) != (y < 0))
    return x // y + rounded_down.astype(x.dtype)


def fmod(x: paddle.Tensor, y: paddle.Tensor) -> paddle.Tensor:
    """The remainder with the sign of `x`, where `%` has that of `y`."""
    if x.is_integer():
        return x - divide_integers(x, y) * y
    return (x.abs() % y.abs()) * x.sign()


def shift_bits(
    x: paddle.Tensor, amount: paddle.Tensor, bits: int, left: bool
) -> paddle.Tensor:
    """A shift by a negative amount or by the whole width leaves only the sign."""
    x, amount = paddle.broadcast_tensors([x, amount])
    valid = (amount >= 0) & (amount < bits)
    amount = amount * valid.astype(x.dtype)
    if left:
        return paddle.bitwise_left_shift(x, amount) * valid.astype(x.dtype)
    sign = -(x < 0).astype(x.dtype)
    return paddle.where(valid, paddle.bitwise_right_shift(x, amount), sign)


def sum_in_fours(x: paddle.Tensor, axis: int, keepdim: bool = False) -> paddle.Tensor:
    """Add four terms at a time, as ONNX Runtime does. `paddle.sum` rounds more."""
    count = x.shape[axis] // 4
    head = paddle.slice(x, [axis], [0], [4 * count])
    fours = head.reshape([*x.shape[:axis], count, 4, *x.shape[axis + 1 :]])
    rest = paddle.slice(x, [axis], [4 * count], [x.shape[axis]])
    terms = paddle.concat([fours.sum(axis + 1), rest], axis)
    return terms.sum(axis, keepdim=keepdim)


def log_sum_exp(x: paddle.Tensor, axis: Any, keepdim: bool = False) -> paddle.Tensor:
    """Unlike `paddle.logsumexp`, this takes infinities."""
    if is_empty(x):
        return x.sum(axis, keepdim=keepdim) - math.inf
    peak = x.max(axis, keepdim=True).detach()
    peak = paddle.where(peak.isfinite(), peak, paddle.zeros_like(peak))
    total = exp(x - peak).sum(axis, keepdim=keepdim)
    return total.log() + peak.sum(axis, keepdim=keepdim)


def softmax(x: paddle.Tensor, axis: int) -> paddle.Tensor:
    """Paddle's own gives nothing below 1e-28, even where `x` is masked."""
    if is_empty(x):
        return x
    powers = exp(x - x.detach().amax(axis, keepdim=True))
    return powers / powers.sum(axis, keepdim=True)


def log_softmax(x: paddle.Tensor, axis: int) -> paddle.Tensor:
    """Paddle's own gives nothing below -64."""
    shifted = x - x.max(axis, keepdim=True).detach()
    return shifted - shifted.exp().sum(axis, keepdim=True).log()


def product_of(x: paddle.Tensor, axis: Any, keepdim: bool = False) -> paddle.Tensor:
    """The gradient of `paddle.prod` divides by each factor, and is NaN at a zero."""
    is_zero = x == 0
    others = paddle.where(is_zero, paddle.ones_like(x), x).prod(axis, keepdim)
    zero = paddle.where(is_zero, x, paddle.zeros_like(x)).sum(axis, keepdim=keepdim)
    count = is_zero.sum(axis, keepdim=keepdim)
    return others * paddle.where(count == 1, zero, (count == 0).astype(x.dtype))


def extreme(
    x: paddle.Tensor, axis: Any, keepdim: bool, largest: bool, empty: float
) -> paddle.Tensor:
    """The maximum or minimum, which is `empty` where there is nothing to compare."""
    if is_empty(x):
        return paddle.full(x.sum(axis, keepdim=keepdim).shape, empty, x.dtype)
    y = x.amax(axis, keepdim) if largest else x.amin(axis, keepdim)
    if paddle.in_dynamic_mode():
        return y
    return paddle.where(x.numel() > 0, y, paddle.full_like(y, empty))


def accumulate(
    x: paddle.Tensor, axis: int, product: bool, exclusive: bool, reverse: bool
) -> paddle.Tensor:
    """A running sum or product. If `exclusive`, it stops before each element."""
    y = x.flip(axis) if reverse else x
    if exclusive:
        first = paddle.full_like(y.sum(axis, keepdim=True), int(product), x.dtype)
        y = paddle.slice(paddle.concat([first, y], axis), [axis], [0], [-1])
    y = y.cumprod(axis) if product else y.cumsum(axis).astype(x.dtype)
    return y.flip(axis) if reverse else y


def quantize(
    x: paddle.Tensor, scale: Any, zero_point: Any, low: int, high: int
) -> paddle.Tensor:
    return ((x / scale).round() + zero_point).clip(low, high).astype("int32")


def dropout_with_mask(
    x: paddle.Tensor, ratio: float, training: bool
) -> tuple[paddle.Tensor, paddle.Tensor]:
    if not training:
        return x, paddle.ones_like(x, "bool")
    kept = paddle.rand(x.shape) >= ratio
    return x * kept.astype(x.dtype) / (1 - ratio), kept
