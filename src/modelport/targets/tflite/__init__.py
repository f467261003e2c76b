"""The TFLite target: a file of built-in operators for LiteRT, written without it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import Target
from modelport.precision import Precision

IDENTIFIER = b"TFL3"


@dataclass(frozen=True)
class TFLitePrecision(Precision):
    def mistakes(self) -> dict[str, object]:
        needs_data = self.int8 == "static" and self.data is None
        return super().mistakes() | {"--int8 static needs --data to calibrate on": needs_data}


def _is_result(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(8)[4:] == IDENTIFIER


TARGET = Target(
    "tflite",
    "TFLite",
    ".tflite",
    is_result=_is_result,
    lower=Lazy("modelport.targets.tflite.preparation", "prepare"),
    write=Lazy("modelport.targets.tflite.writer", "write"),
    runner=Lazy("modelport.targets.tflite.runner", "load"),
    options=TFLitePrecision,
    native=(
        *("Atan2", "BitsOfFloat32", "Float32OfBits", "FloorDivide", "LeftShift", "Log1p"),
        *("LogToBase", "Remainder", "RightShift", "SortingKey"),
    ),
    reopen=Lazy("modelport.targets.tflite.reopening", "reopen"),
    operators="modelport.targets.tflite.ops",
    registry="to-tflite",
)
