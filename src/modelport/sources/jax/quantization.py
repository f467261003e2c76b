"""StableHLO's quantised types. A tensor of one is held as the integers that it stores."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from modelport.ir import Array

_TYPE = re.compile(
    r"!quant\.uniform<(?P<sign>[iu])(?P<bits>\d+)(?:<(?P<low>-?\d+):(?P<high>\d+)>)?"
    r":(?P<real>b?f\d+)(?::(?P<axis>\d+))?, \{?(?P<steps>[-+.:,e\d ]+)\}?>"
)


@dataclass(frozen=True)
class Quantization:
    storage: str  # NumPy's name of the integers' type
    real: str  # and of the type that they stand for
    steps: tuple[tuple[float, int], ...]  # each scale, with its zero point
    axis: int | None
    limits: tuple[int, int]

    @property
    def scales(self) -> Array:
        return np.array([scale for scale, _ in self.steps])

    @property
    def zero_points(self) -> Array:
        return np.array([zero_point for _, zero_point in self.steps])


def parse(element: str) -> Quantization | None:
    """From MLIR's text, such as `!quant.uniform<i8:f32, 0.5:3>`."""
    found = _TYPE.fullmatch(element)
    if found is None:
        return None
    bits, is_signed = int(found["bits"]), found["sign"] == "i"
    lowest = -(2 ** (bits - 1)) * is_signed
    pairs = (step.partition(":") for step in found["steps"].split(","))
    return Quantization(
        f"{'u' * (not is_signed)}int{bits}",
        found["real"].replace("f", "float"),
        tuple((float(scale), int(zero_point or 0)) for scale, _, zero_point in pairs),
        int(found["axis"]) if found["axis"] else None,
        (int(found["low"] or lowest), int(found["high"] or lowest + 2**bits - 1)),
    )
