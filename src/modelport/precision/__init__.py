"""What lower precision needs for any target: the settings, the user's data and the error.

This module holds only the settings, so that a target's record stays light to import.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from modelport.core.errors import ModelportError, listing
from modelport.core.options import TargetOptions, option, parse_names

INT8_MODES = ("dynamic", "static", "weights")


@dataclass(frozen=True)
class Precision(TargetOptions):
    fp16: bool = option(
        "Use float16 wherever that is safe, which halves the size. Inputs and outputs keep their "
        "types.",
        is_lossy=True,
    )
    int8: str | None = option(
        "Quantise to 8 bits. The mode is dynamic for transformers, static for convolutional "
        "networks (it needs --data), or weights to make the file smaller and nothing else.",
        "MODE",
        choices=INT8_MODES,
        is_lossy=True,
    )
    keep_float32: tuple[str, ...] = option(
        "Operators or layers to keep in float32 under --fp16, --int8 or --int4.",
        "NAME,...",
        parse=parse_names,
        default=(),
    )
    data: Any = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        if mistake := next((text for text, is_made in self.mistakes().items() if is_made), None):
            raise ModelportError(mistake)

    def mistakes(self) -> dict[str, object]:
        """Each message, with whether these settings call for it."""
        computes_in_int8 = self.int8 in ("dynamic", "static")
        return {
            f"--int8 takes one of {listing(INT8_MODES)}": self.int8 not in (None, *INT8_MODES),
            f"--fp16 does not go with --int8 {self.int8}": self.fp16 and computes_in_int8,
            "--keep-float32 goes with --fp16, --int8 or --int4": (
                not self.is_reduced and self.keep_float32
            ),
            "--tolerance needs --data to measure the error on": (
                self.tolerance is not None and self.data is None
            ),
            "--tolerance takes a relative error of 0 or more, such as 0.01": (
                self.tolerance is not None and not self.tolerance >= 0
            ),
        }

    @property
    def is_reduced(self) -> bool:
        return bool(self.fp16 or self.int8)
