"""The ONNX target: opsets, lower precision, and what is done for ONNX Runtime's sake."""

from __future__ import annotations

from dataclasses import dataclass

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import Target
from modelport.core.errors import ModelportError, quoted
from modelport.core.options import option
from modelport.targets.onnx.precision import OnnxPrecision

OLDEST_OPSET, NEWEST_OPSET = 7, 28  # what ONNX Runtime loads


@dataclass(frozen=True)
class OnnxOptions(OnnxPrecision):
    opset: int | None = option(
        "The ONNX operator set to write. Use a lower one for an older runtime. Default: 21, or "
        "the opset of an ONNX source.",
        "N",
        from_text=int,
    )
    ml_ops: bool = option(
        "Write trees and lookups with plain tensor operators, for runtimes such as OpenVINO that "
        "lack the ai.onnx.ml operators.",
        default=True,
    )
    signed_weights: bool = option(
        "Keep the weights of a quantised source in int8 instead of uint8. This is faster, but "
        "gives wrong results on x86 processors without VNNI."
    )
    extra_opset: tuple[str, ...] = ()  # as the source was read

    def __post_init__(self) -> None:
        super().__post_init__()
        is_number = isinstance(self.opset, int) and OLDEST_OPSET <= self.opset <= NEWEST_OPSET
        if self.opset is not None and not is_number:
            raise ModelportError(
                f"--opset takes a number from {OLDEST_OPSET} to {NEWEST_OPSET}, "
                f"the newest that ONNX Runtime loads, not {quoted(self.opset)}"
            )


TARGET = Target(
    "onnx",
    "ONNX",
    ".onnx",
    is_result=lambda path: True,
    lower=Lazy("modelport.targets.onnx.preparation", "prepare"),
    write=Lazy("modelport.targets.onnx.writer", "write"),
    runner=Lazy("modelport.sources.onnx.runner", "load"),
    options=OnnxOptions,
    native=("Attention", "CumProd", "RMSNormalization", "RotaryEmbedding"),  # at some opsets
    stage=Lazy("modelport.targets.onnx.writer", "stage"),
    sidecars=(".data",),
    reopen=Lazy("modelport.targets.onnx.writer", "reopen"),
    runtime=Lazy("modelport.targets.onnx.runtime.releases", "oldest"),
)
