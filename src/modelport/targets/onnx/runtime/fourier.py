"""Short Fourier transforms as matrix products, which ONNX Runtime computes faster."""

from __future__ import annotations

from modelport.ir import Builder, Node, Val
from modelport.ir.editing import Rules
from modelport.ops.fourier import Complex, dft_matrix
from modelport.passes.matching import const_axes, made_by, number

MAX_MATRIX = 1024  # up to this length the product wins, unless the length is a power of two

rules = Rules()


@rules.on("DFT")
def _short_transform(b: Builder, node: Node) -> Val | None:
    x, axis, attrs = node.inputs[0], number(node.input(2)), node.attrs
    inverse, onesided = bool(attrs.get("inverse")), bool(attrs.get("onesided"))
    parts = _stacked_parts(x)
    if parts is None or axis is None or node.input(1) is not None or (inverse and onesided):
        return None
    along = int(axis) % x.rank
    size = x.dims[along]
    if not isinstance(size, int) or size > MAX_MATRIX or (size != 1 and size.bit_count() <= 1):
        return None
    y = _by_matrix(b, parts, along - parts[0].rank, size, inverse, onesided)
    return b.stack([y.real, y.imag], -1)


@rules.on("Gather")
def _part_of_a_pair(b: Builder, node: Node) -> Val | None:
    """The real and imaginary parts need not be joined just to be taken apart."""
    pair, index = node.inputs
    parts = _stacked_parts(pair) if node.attrs.get("axis") == -1 and index.shape == () else None
    place = number(index)
    return None if parts is None or place not in range(len(parts)) else parts[int(place or 0)]


def _stacked_parts(x: Val) -> list[Val] | None:
    """The tensors that `x` holds side by side, on a last axis of their own."""
    joined = made_by(x, "Concat")
    if not x.shape or (joined and joined.attrs["axis"] != -1):
        return None
    lifts = [made_by(part, "Unsqueeze") for part in (joined.inputs if joined else [x])]
    parts = [
        lift.inputs[0] for lift in lifts if lift and const_axes(lift, 1, x.rank) == [x.rank - 1]
    ]
    return parts if len(parts) == len(lifts) else None


def _by_matrix(
    b: Builder, parts: list[Val], axis: int, size: int, inverse: bool, onesided: bool
) -> Complex:
    basis = dft_matrix(size, size, inverse, onesided)[:, 0]
    cos, sin = (b.const(basis[..., part], parts[0].dtype) for part in (0, 1))
    first, *second = (b.move_axis(part, axis, -1) for part in parts)
    real, imag = first @ cos, first @ sin
    if second:
        real, imag = real - second[0] @ sin, imag + second[0] @ cos
    return Complex(b.move_axis(real, -1, axis), b.move_axis(imag, -1, axis))
