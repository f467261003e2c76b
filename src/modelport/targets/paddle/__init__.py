"""The PaddlePaddle target: a folder with `model.py` and its weights, written without Paddle."""

from __future__ import annotations

from dataclasses import dataclass

from modelport.catalog.lazy import Lazy
from modelport.catalog.records import Target
from modelport.core.options import TargetOptions, option

FILE, WEIGHTS = "model.py", "model.pdparams"
PARTS = (FILE, WEIGHTS, "inference.json", "inference.pdiparams")


@dataclass(frozen=True)
class PaddleOptions(TargetOptions):
    inference_model: bool = option(
        "Also export the model for Paddle Inference. This needs Paddle to be installed."
    )


TARGET = Target(
    "paddle",
    "Paddle",
    "_paddle",
    is_result=lambda path: (path / FILE).is_file(),
    lower=Lazy("modelport.targets.paddle.writer", "lower"),
    write=Lazy("modelport.targets.paddle.writer", "write"),
    runner=Lazy("modelport.targets.paddle.runner", "load"),
    options=PaddleOptions,
    native=(
        *("Atan2", "Attention", "Expm1", "FloorDivide", "LeftShift", "Lgamma", "Log1p"),
        *("Remainder", "RightShift", "RMSNormalization", "Trunc"),
        *("ArgSort", "CumProd", "SearchSorted", "Sort"),
        *("PaddingRows", "SharedDropout", "StopGradient"),
    ),
    stage=Lazy("modelport.targets.paddle.writer", "stage"),
    is_folder=True,
    ends=Lazy("modelport.targets.paddle.runner", "ends"),
    require_harmless=Lazy("modelport.targets.paddle.trust.folder", "require_harmless"),
    stated_inputs=Lazy("modelport.targets.paddle.trust.folder", "stated_inputs"),
    operators="modelport.targets.paddle.ops",
)
