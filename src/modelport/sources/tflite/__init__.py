"""TensorFlow Lite (LiteRT): float, float16, dynamic-range and integer models."""

from __future__ import annotations

from dataclasses import dataclass

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import EMBEDS_TENSORFLOW, Source
from modelport.catalog.signs import Start
from modelport.core.options import Options, option


@dataclass(frozen=True)
class TFLiteOptions(Options):
    dequantize: bool = option(
        "Turn a quantised TFLite model into a float32 model, with float32 inputs and outputs."
    )
    zero_state: bool = option(
        "Start a TFLite model's recurrent layers from zero in each run, instead of making their "
        "state an input and an output."
    )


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
