"""Holds a model in lower precision to the tolerance."""

from __future__ import annotations

from collections.abc import Sequence

from modelport.core.errors import ModelportError
from modelport.ir.program import Program
from modelport.precision import measuring
from modelport.precision.deviation import Deviation
from modelport.precision.samples import Feed

LOST = 0.5  # the relative error that is refused even without a tolerance


def require_close(
    original: Program,
    model: Program,
    feeds: Sequence[Feed],
    tolerance: float | None,
    *,
    in_floats: bool = False,
) -> None:
    """Note in `model` how far each output has moved on the data, or refuse it."""
    for deviation in measuring.deviations(original, model, feeds, in_floats):
        if fault := _fault(deviation, tolerance):
            raise ModelportError(f"on the data, {deviation}{fault}")
        model.note(f"On the data, {deviation}.")


def _fault(deviation: Deviation, tolerance: float | None) -> str:
    """The end of a sentence on why the result is refused, or "" if it is not."""
    advice = "--keep-float32 spares operators or layers."
    if deviation.has_other_nan:
        return f". {advice}"
    if tolerance is None:
        is_lost = deviation.is_float and not deviation.has_other_shape and deviation.error > LOST
        return f", so little of it is left. {advice} --tolerance accepts more." if is_lost else ""
    if deviation.error > tolerance:
        return f", which is beyond the tolerance of {tolerance:g}. {advice}"
    return "" if deviation.count else ", so the data cannot show that it is within the tolerance."
