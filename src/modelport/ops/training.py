"""What only training notices. For inference each of these is its input."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.ir import Builder, Val
from modelport.ir.annotations import Annotation
from modelport.ir.composites import composite
from modelport.ir.traits import Trait

# Of a running variance: training adds the batch's variance with Bessel's correction.
IS_UNBIASED = Annotation("is_unbiased", False)


def _stop_gradient(b: Builder, x: Val) -> Val:
    return x


def _padding_rows(b: Builder, rows: Val, indices: Val, *, index: int) -> Val:
    return rows


def _shared_dropout(b: Builder, x: Val, *, rate: float, axes: Sequence[int]) -> Val:
    return x


STOP_GRADIENT = composite("StopGradient", Trait.UNARY)(_stop_gradient)
# The rows of an embedding pass no gradient back where they were looked up for this index.
PADDING_ROWS = composite("PaddingRows")(_padding_rows)
# Its mask varies along `axes`, and is the same along the others.
SHARED_DROPOUT = composite("SharedDropout", Trait.RANDOM)(_shared_dropout)
HINTS = (STOP_GRADIENT, PADDING_ROWS, SHARED_DROPOUT)


def stop_gradient(b: Builder, x: Val) -> Val:
    is_float = x.value.dtype is not None and x.dtype.is_floating_point()
    return STOP_GRADIENT(b, x) if is_float else x


def shared_dropout(b: Builder, x: Val, rate: float, axes: Sequence[int]) -> Val:
    """Dropout of whole channels or steps: one draw for each place along `axes`."""
    if not 0 < rate < 1 or not axes or not x.dtype.is_floating_point():
        return x
    return SHARED_DROPOUT(b, x, rate=float(rate), axes=sorted(axes))


def unbiased(variance: Val) -> Val:
    """Say that training applies Bessel's correction to what it adds to this running variance."""
    IS_UNBIASED.set(variance.value, True)
    return variance
