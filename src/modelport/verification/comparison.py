"""Decides whether an output agrees with the source's, and whether that shows anything."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.catalog.running import BYTES, FULL, Arithmetic
from modelport.ir import Array
from modelport.precision.deviation import Deviation, finite_part, gaps
from modelport.verification.results import OutputError

Pair = tuple[Array, Array]  # the result's values, and the source's

MARGIN, PEAK_MARGIN = 3, 4  # on the measured effect of rounding: its norm, and its largest value
APPROXIMATION = 4 * FULL.unit  # the absolute error of a runtime's Sigmoid
COLUMN_MARGIN, COLUMN_ROWS = 10, 4
# The share of an output's variation that its error may be: to agree, and to tell anything.
OF_VARIATION, TELLING = 0.01, 0.5
FINEST_SINGLE, FINEST_DOUBLE = 1e-5, 1e-10


@dataclass(frozen=True)
class Output:
    """What is known of an output before any run."""

    name: str
    arithmetic: Arithmetic = FULL
    zero_point: float | None = None  # if its integers stand for reals
    step: float = 0.0  # between the values that it can take
    is_label: bool = False  # its values are names, even if they are floats
    is_column: bool = False  # [N] and [N, 1] are the same
    is_double: bool = False  # no step on the way to it is in float32
    is_squashed: bool = False

    def read(self, got: Any, want: Any) -> Pair:
        """Both sides as float64 if they are measures, and otherwise as values that must match."""
        got, want = _plain(got), _plain(want)
        if self.is_column and got.size == want.size and got.shape[:1] == want.shape[:1]:
            got = got.reshape(want.shape)
        if object in (got.dtype, want.dtype):
            return _plain(got.astype(str)), _plain(want.astype(str))
        if self.is_label:
            return got.astype(object), want.astype(object)
        if self.zero_point is None and {got.dtype.kind, want.dtype.kind} <= set("biu"):
            return got, want
        zero = self.zero_point or 0
        return got.astype(np.float64) - zero, want.astype(np.float64) - zero


def _plain(y: Any) -> Array:
    """An array, whatever form a runtime gave it in."""
    if isinstance(y, list) and y and isinstance(y[0], dict):  # ZipMap
        y = [list(row.values()) for row in y]
    elif isinstance(y, list):
        y = np.concatenate([np.ravel(part) for part in y] or [np.zeros(0)])
    array = np.asarray(y)
    if array.dtype.kind in "OSU":
        texts = [s.decode(errors="replace") if isinstance(s, bytes) else str(s) for s in array.flat]
        return np.array(texts, object).reshape(array.shape)
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def deviation_of(pairs: Sequence[Pair]) -> Deviation:
    deviation = Deviation("")
    for got, want in pairs:
        deviation.add(got, want)
    return deviation


def compare(
    output: Output,
    pairs: Sequence[Pair],
    tolerance: float | None = None,
    rounding: Sequence[Pair] | None = None,
    overrun: float = 0.0,
) -> OutputError:
    """Judge an output by its pairs, at the user's `tolerance` or at that of its arithmetic.

    `rounding` has pairs that differ by rounding alone. `overrun` is the relative error of the
    values that were clipped to a calibrated range.
    """
    found = deviation_of(pairs)
    noise = None if rounding is None else deviation_of(rounding)
    if tolerance is not None:
        is_strict = tolerance <= FULL.ceiling
        limit = tolerance if found.is_float or not is_strict else 0.0
    else:
        is_strict = output.arithmetic == FULL
        limit = _limit(output, pairs, found, noise, overrun)
    passed = found.error <= limit
    if found.is_float and math.isfinite(found.error):
        if is_strict:  # a norm would hide one wrong value among many
            passed = passed and _is_close_everywhere(pairs, limit)
        elif tolerance is None and noise is not None and not overrun:
            last_bits = 2 * output.arithmetic.unit + FULL.ceiling
            allowed = PEAK_MARGIN * noise.largest + last_bits * _top(pairs) + output.step
            passed = passed and found.largest <= allowed
        if tolerance is None:
            passed = passed and _is_close_in_each_column(output, pairs, rounding or ())
            passed = passed or found.largest <= _resolution(output)
    return OutputError(
        output.name, found.error, found.largest, passed, limit, found.cosine, found.top1_agreement
    )


def _limit(
    output: Output, pairs: Sequence[Pair], found: Deviation, noise: Deviation | None, overrun: float
) -> float:
    ceiling = output.arithmetic.ceiling
    if output.arithmetic == FULL:
        if not found.is_float:
            return 0.0
        # Beside a large offset, 1e-4 of the whole could be all that the model computes.
        finest = FINEST_DOUBLE if output.is_double else FINEST_SINGLE
        return min(ceiling, max(OF_VARIATION * variation([want for _, want in pairs]), finest))
    if noise is None:
        return ceiling
    last = 2 * output.arithmetic.unit if found.is_float else 2 / max(found.count, 1)  # near ties
    if output.step and found.reference:  # its own rounding to steps, which spares zeros
        count = sum(np.count_nonzero(want) for _, want in pairs)
        last += output.step / 2 * (count / found.reference) ** 0.5
    return min(ceiling, max(MARGIN * (noise.error + overrun) + last, FULL.ceiling))


def _resolution(output: Output) -> float:
    return max(output.step * (1 + FULL.ceiling), APPROXIMATION * output.is_squashed)


def _top(pairs: Sequence[Pair]) -> float:
    return max(float(np.abs(finite_part(want)).max(initial=0)) for _, want in pairs)


def _is_close_everywhere(pairs: Sequence[Pair], limit: float) -> bool:
    tops = [_top([pair]) for pair in pairs]
    least = float(np.median(tops)) / 10  # a run may give nearly 0 by chance
    return all(
        gaps(*pair).max(initial=0) <= limit * max(top, least)
        for pair, top in zip(pairs, tops, strict=True)
    )


def _columns(arrays: Sequence[Array]) -> Array | None:
    """All runs as one matrix, if they have the same last axis."""
    widths = {x.shape[-1] if x.ndim > 1 else 0 for x in arrays}
    if len(widths) != 1 or (width := widths.pop()) < 2:
        return None
    return np.concatenate([x.reshape(-1, width) for x in arrays])


def _is_close_in_each_column(
    output: Output, pairs: Sequence[Pair], rounding: Sequence[Pair]
) -> bool:
    """A probability beside a price has its own scale. Integers have one scale for all columns."""
    want = _columns([finite_part(want) for _, want in pairs])
    apart = _columns([gaps(*pair) for pair in pairs])
    if want is None or apart is None or len(want) < COLUMN_ROWS or output.arithmetic >= BYTES:
        return True
    tops = np.abs(want).max(0)
    allowed = COLUMN_MARGIN * output.arithmetic.ceiling * tops
    allowed += 4 * output.arithmetic.unit * min(tops.max(), 1)  # as where a column is 1 - p
    noise = _columns([gaps(*pair) for pair in rounding if pair[0].shape == pair[1].shape])
    if noise is not None and noise.shape[1] == len(tops):
        allowed += COLUMN_MARGIN * noise.max(0, initial=0)
    is_dense = np.count_nonzero(want, 0) >= len(want) / 2  # unlike a ReLU that is seldom open
    return bool(np.all(apart.max(0) <= allowed, where=is_dense))


def variation(wants: Sequence[Array]) -> float:
    """The error that the best model which ignores its inputs would have."""
    by_shape: dict[tuple[int, ...], list[Array]] = {}
    for want in wants:
        by_shape.setdefault(want.shape, []).append(want)
    # Samples are runs of one shape, or else the rows of a run, or else its single values.
    groups = [np.stack(runs) for runs in by_shape.values() if len(runs) > 1]
    groups = groups or [want for want in wants if want.ndim and len(want) > 1]
    groups = groups or [np.concatenate([want.ravel() for want in wants])]
    best = Deviation("")
    for samples in groups:
        if samples.dtype.kind != "f":
            best.add(np.broadcast_to(samples[:1], samples.shape), samples)
        elif samples.size == 1:
            best.add(np.zeros_like(samples), finite_part(samples))
        elif samples.size:
            is_finite = np.isfinite(samples)
            # About one of the samples, so that equal values have no rounding error in their mean.
            base = np.take_along_axis(finite_part(samples), is_finite.argmax(0)[None], 0)
            offsets = np.where(is_finite, samples - base, 0)
            mean = base + offsets.sum(0) / np.maximum(is_finite.sum(0), 1)
            best.add(np.where(is_finite, mean, samples), samples)
    return best.error


def why_no_evidence(pairs: Sequence[Pair]) -> str:
    """Why these pairs would agree whatever the result computed, or "" if they are informative."""
    wants, found = [want for _, want in pairs], deviation_of(pairs)
    if not any(want.size for want in wants):
        return "is empty"
    if found.is_float and all(np.isnan(want).sum() * 2 > want.size for want in wants if want.size):
        return "is NaN"
    if not found.is_float and found.count == 1:
        return ""
    if not (spread := variation(wants)):
        return "is always the same"
    if found.is_float and found.error > TELLING * spread:
        return "varies no more than it is rounded"
    return ""
