"""How far an output is from the original's. Lower precision and `verify` share this measure."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelport.core.errors import quoted
from modelport.ir import Array
from modelport.ir import graph as ir


@dataclass
class Deviation:
    """How far one output has moved, summed over all runs."""

    name: str
    is_float: bool = True
    squared: float = 0.0  # of the differences; for labels and indices, how many differ
    reference: float = 0.0  # the same sum for the original values; for labels, how many there are
    largest: float = 0.0
    count: int = 0  # of the original values that are finite
    has_other_shape: bool = False
    has_other_nan: bool = False  # a NaN or an infinity on one side only
    # Of the vectors along the last axis:
    vectors: int = 0
    same_top: int = 0
    lowest_cosine: float = 1.0

    def add(self, got: Any, want: Any) -> None:
        if isinstance(want, (list, dict)):
            parts = (list(x.values()) if isinstance(x, dict) else x for x in (got, want))
            self.has_other_shape |= len(got) != len(want)
            for one, other in zip(*parts, strict=False):
                self.add(one, other)
            return
        got, want = np.asarray(got), np.asarray(want)
        self.is_float = want.dtype.kind == "f"
        if got.shape != want.shape:
            self.has_other_shape, self.largest = True, math.inf
        elif self.is_float:
            self._add_floats(got.astype(np.float64), want.astype(np.float64))
        else:
            self.squared += int(np.sum(got != want))
            self.reference += want.size
            self.count += want.size

    def _add_floats(self, got: Array, want: Array) -> None:
        apart, sizes = gaps(got, want), finite_part(want)
        self.has_other_nan |= bool(np.isinf(apart).any())
        self.count += int(np.isfinite(want).sum())
        self.largest = max(self.largest, float(apart.max(initial=0)))
        with np.errstate(over="ignore"):
            self.squared += float(np.sum(apart**2))
            self.reference += float(np.sum(sizes**2))
            if want.ndim > 1 and want.shape[-1] > 1:
                self._add_vectors(finite_part(got), sizes)

    def _add_vectors(self, got: Array, want: Array) -> None:
        has_direction = want.any(-1)
        got, want = got[has_direction], want[has_direction]
        lengths = np.linalg.norm(got, axis=-1) * np.linalg.norm(want, axis=-1)
        cosines = (got * want).sum(-1) / np.where(lengths > 0, lengths, 1)
        chosen = np.take_along_axis(want, got.argmax(-1)[:, None], -1)[:, 0]
        self.vectors += len(want)
        self.same_top += int(np.sum(chosen == want.max(-1)))  # either of a tie is right
        self.lowest_cosine = min(self.lowest_cosine, float(cosines.min(initial=1)))

    @property
    def error(self) -> float:
        """The norm of the difference over the norm of the original, or the share that differs."""
        if self.has_other_shape or self.has_other_nan:
            return math.inf
        if not self.reference:
            return math.inf if self.squared else 0.0
        return (self.squared / self.reference) ** (0.5 if self.is_float else 1)

    @property
    def cosine(self) -> float | None:
        return self.lowest_cosine if self.vectors else None

    @property
    def top1_agreement(self) -> float | None:
        return self.same_top / self.vectors if self.vectors else None

    def __str__(self) -> str:
        name = quoted(self.name)
        if self.has_other_nan:
            return f"{name} has NaN or infinity in other places than the original"
        if self.has_other_shape:
            return f"{name} has another shape"
        if not self.count:
            return f"{name} has no finite value, even in the original"
        if not self.is_float:
            return f"{self.error:.2%} of {name} has changed"
        text = f"{name} has a relative error of {self.error:.2g}"
        text += f" and a largest difference of {self.largest:.2g}"
        if self.vectors:
            text += f" (lowest cosine {self.cosine:.5f}, top-1 agreement {self.top1_agreement:.1%})"
        return text


def gaps(got: Array, want: Array) -> Array:
    """The size of each difference: 0 for NaN on both sides, and infinite for NaN on one."""
    same = (got == want) | (np.isnan(got) & np.isnan(want))
    with np.errstate(all="ignore"):
        return np.where(same, 0, np.nan_to_num(np.abs(got - want), nan=np.inf, posinf=np.inf))


def finite_part(x: Array) -> Array:
    return np.where(np.isfinite(x), x, 0)


def without_padding(y: Any, port: ir.Value, feed: Mapping[str, Any]) -> Any:
    """Of an output with a place for each token, the places that the feed's mask keeps."""
    if not isinstance(y, np.ndarray) or y.ndim < 2:
        return y
    if y.ndim == 2 and (port.shape is None or isinstance(port.shape[-1], int)):
        return y  # features, of which there may happen to be as many as tokens
    masks = [x for name, x in feed.items() if _is_padding_mask(name, x) and x.shape == y.shape[:2]]
    # Two masks that fit, as of an encoder and its decoder, do not say which one the output follows.
    return y[np.any(masks, 0)] if masks else y


def _is_padding_mask(name: str, x: Any) -> bool:
    if "mask" not in name.lower() or np.ndim(x) != 2 or not x.size or not np.isin(x, (0, 1)).all():
        return False
    # Some frameworks mark the padding with 1. Ones that come first in each row mark the tokens.
    is_leading = x[:, 0].all() and (x[:, 1:] <= x[:, :-1]).all()
    return bool(is_leading or "attention_mask" in name)
