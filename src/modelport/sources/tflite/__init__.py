"""TensorFlow Lite (LiteRT): float, float16, dynamic-range and integer models."""

from __future__ import annotations

from dataclasses import dataclass

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import EMBEDS_TENSORFLOW, Source
from modelport.catalog.signs import Start
from modelport.core.options import Options, option


@dataclass(frozen=True)
class TFLiteOptions(Options):
    dequantize: bool = option("Make a float model from a quantised TFLite one.")
    zero_state: bool = option("Start a TFLite model's recurrent cells from zero in each run.")


SOURCE = Source(
    "tflite",
    "TFLite",
    signs=(Start(rb"....TFL3"),),
    read=Lazy("modelport.sources.tflite.reader", "read"),
    honours=EMBEDS_TENSORFLOW | {"signature"},
    options=TFLiteOptions,
    runner=Lazy("modelport.sources.tflite.runner", "load"),
    signatures=Lazy("modelport.sources.tflite.reader", "signatures"),
    operators="modelport.sources.tflite.reader",
)
