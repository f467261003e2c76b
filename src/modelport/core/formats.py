"""The source formats: one row each. A format's reader is `modelport.sources.NAME`."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType


@dataclass(frozen=True)
class Format:
    name: str
    title: str
    options: frozenset[str]  # the fields of `Options` that its reader honours

    def reader(self) -> ModuleType:
        """The module with `read(source, options)`. It is imported only now."""
        return import_module(f"modelport.sources.{self.name}")


_CUT = frozenset({"inputs", "outputs"})
_EMBEDS_TENSORFLOW = _CUT | {"custom_ops", "extra_opset", "drop_asserts"}
_TABULAR = frozenset({"sample", "zipmap", "raw_scores", "float32"})

FORMATS = {
    row.name: row
    for row in (
        Format("tensorflow", "TensorFlow", _EMBEDS_TENSORFLOW | {"signature", "tags", "sample"}),
        Format("keras", "Keras", _EMBEDS_TENSORFLOW | {"sample"}),
        Format("tflite", "TFLite", _EMBEDS_TENSORFLOW | {"signature", "dequantize", "zero_state"}),
        Format("tfjs", "TensorFlow.js", _EMBEDS_TENSORFLOW),
        Format("caffe", "Caffe", _CUT | {"weights", "caffe_proto"}),
        Format("coreml", "Core ML", _CUT | {"signature", "zipmap"}),
        Format("onnx", "ONNX", _CUT),
        Format("sklearn", "scikit-learn", _TABULAR),
        Format("xgboost", "XGBoost", _TABULAR),
        Format("lightgbm", "LightGBM", _TABULAR),
        Format("catboost", "CatBoost", _TABULAR),
        Format("libsvm", "LIBSVM", _TABULAR),
        Format("sparkml", "Spark ML", _TABULAR | {"outputs"}),
        Format("h2o", "H2O", _TABULAR),
    )
}
# These have a registry. A format that is one algorithm, or that embeds another, has none.
WITH_OPERATORS = (
    "tensorflow",
    "keras",
    "tflite",
    "caffe",
    "coreml",
    "sklearn",
    "sparkml",
    "paddle",
)
