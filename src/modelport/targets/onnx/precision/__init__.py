"""Graph in, nearly the same function out: float16 and integer arithmetic.

This module holds only the settings. The work starts in `reduction`, which is imported on demand.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from modelport.core.errors import ModelportError, listing, quoted
from modelport.core.options import Names, TargetOptions, option, parse_names

INT8_MODES = ("dynamic", "static", "weights")

Scales = dict[str, tuple[float, int]]


def parse_scales(given: Mapping[str, tuple[float, int]] | Names | None) -> Scales:
    """`name=0.02:128,...`, or a dict of pairs, as a dict of pairs."""
    pairs: Mapping[str, Any]
    if isinstance(given, Mapping):
        pairs = given
    else:
        parts = (text.rpartition("=") for text in parse_names(given))
        pairs = {name.strip(): numbers.split(":") for name, _, numbers in parts}
    return {name: _scale_and_zero(name, pair) for name, pair in pairs.items()}


def _scale_and_zero(name: str, pair: Any) -> tuple[float, int]:
    try:
        scale, zero = map(float, pair)
    except (TypeError, ValueError):
        scale = zero = math.nan
    if not name or not 1e-36 < scale < 1e36 or zero not in range(256):
        raise ModelportError(
            f"--scales needs a positive scale and a zero point from 0 to 255 for {quoted(name)}, "
            "as in name=0.02:128. Add 128 to a zero point that is meant for int8."
        )
    return scale, int(zero)


@dataclass(frozen=True)
class Precision(TargetOptions):
    fp16: bool = option("Store and compute in float16 where it is safe.", is_lossy=True)
    fp16_io: bool = option("As --fp16, with float16 inputs and outputs too.", is_lossy=True)
    int8: str | None = option(
        "Quantise: dynamic for transformers, static for CNNs, weights for size alone.",
        "MODE",
        choices=INT8_MODES,
        is_lossy=True,
    )
    int4: bool = option("Store the weights of matrix products in 4 bits.", is_lossy=True)
    keep_float32: tuple[str, ...] = option(
        "Operators or layers that --fp16, --int8 and --int4 leave alone.",
        "NAME,...",
        parse=parse_names,
        default=(),
    )
    scales: Scales = option(
        "Scales and zero points for --int8 static.",
        "TENSOR=SCALE:ZERO,...",
        parse=parse_scales,
        default={},
    )
    data: Any = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "fp16", self.fp16 or self.fp16_io)
        has_data, computes_in_int8 = self.data is not None, self.int8 in ("dynamic", "static")
        mistakes = {
            f"--int8 takes one of {listing(INT8_MODES)}": self.int8 not in (None, *INT8_MODES),
            "choose one of --int8 and --int4": self.int8 and self.int4,
            f"--fp16 does not go with --int8 {self.int8}": self.fp16 and computes_in_int8,
            "--scales goes with --int8 static": self.scales and self.int8 != "static",
            "--keep-float32 goes with --fp16, --int8 or --int4": (
                not self.is_reduced and self.keep_float32
            ),
            "--int8 static needs --data to calibrate on, or --scales": (
                self.int8 == "static" and not has_data and not self.scales
            ),
            "--tolerance needs --data to measure the error on": (
                self.tolerance is not None and not has_data
            ),
            "--tolerance takes a relative error of 0 or more, such as 0.01": (
                self.tolerance is not None and not self.tolerance >= 0
            ),
        }
        if mistake := next((text for text, is_made in mistakes.items() if is_made), None):
            raise ModelportError(mistake)

    @property
    def is_reduced(self) -> bool:
        return bool(self.fp16 or self.int8 or self.int4)

    @property
    def least_opset(self) -> int:
        """The opset from which the result has the operators that make it small and fast."""
        return (
            21
            if self.int4
            else {"dynamic": 11, "static": 13, "weights": 13}.get(self.int8 or "", 0)
        )
