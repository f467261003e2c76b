"""Graph in, nearly the same function out: float16 and integer arithmetic.

This module holds only the settings. The work starts in `reduction`, which is imported on demand.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from modelport.core.errors import ModelportError, quoted
from modelport.core.options import Names, option, parse_names
from modelport.precision import Precision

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
class OnnxPrecision(Precision):
    fp16_io: bool = option(
        "Like --fp16, but the inputs and outputs become float16 too.", is_lossy=True
    )
    int4: bool = option(
        "Store weight matrices in 4 bits, and the other weights in 8 bits.", is_lossy=True
    )
    scales: Scales = option(
        "Your own scales and uint8 zero points for --int8 static, in place of calibrated ones.",
        "TENSOR=SCALE:ZERO,...",
        parse=parse_scales,
        default={},
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "fp16", self.fp16 or self.fp16_io)
        super().__post_init__()

    def mistakes(self) -> dict[str, object]:
        return super().mistakes() | {
            "choose one of --int8 and --int4": self.int8 and self.int4,
            "--scales goes with --int8 static": self.scales and self.int8 != "static",
            "--int8 static needs --data to calibrate on, or --scales": (
                self.int8 == "static" and self.data is None and not self.scales
            ),
        }

    @property
    def is_reduced(self) -> bool:
        return super().is_reduced or self.int4

    @property
    def least_opset(self) -> int:
        """The opset from which the result has the operators that make it small and fast."""
        return (
            21
            if self.int4
            else {"dynamic": 11, "static": 13, "weights": 13}.get(self.int8 or "", 0)
        )
