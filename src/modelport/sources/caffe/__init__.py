"""Caffe: a `.prototxt`, with its weights in a `.caffemodel`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import CUTS, Source
from modelport.catalog.signs import VARINT, Certainty, InText, Start
from modelport.core.options import Options, option

_NETWORK = r"^[^#\n]*\b(layers?|input_shape)\s*+:?\s*[{<]|^[ \t]*(input|net|train_net)\s*:"


@dataclass(frozen=True)
class CaffeOptions(Options):
    weights: Path | None = option(
        "The .caffemodel file that holds the weights for a .prototxt.", "FILE", parse=Path
    )
    caffe_proto: Path | None = option(
        "The caffe.proto file of the Caffe fork that the model was made with.", "FILE", parse=Path
    )


SOURCE = Source(
    "caffe",
    "Caffe",
    signs=(
        Start(b"", name=r".*\.caffemodel", is_binary=True),
        Start(rb"\x0a%b[ -~]{0,200}\xa2\x06|\xa2\x06" % VARINT, Certainty.POSSIBLE, is_binary=True),
        InText(_NETWORK, Certainty.POSSIBLE),
    ),
    read=Lazy("modelport.sources.caffe.reader", "read"),
    honours=CUTS,
    options=CaffeOptions,
    operators="modelport.sources.caffe.reader",
)
